/* When optimised, one function ends in a tail call and the other frees its locals before it returns. */
#define OPAQUE __attribute__((noipa))

OPAQUE int inner(volatile int *value) {
    return value ? *value : 1;
}

OPAQUE int with_locals(int value) {
    volatile int copies[4] = {value};
    return inner(copies) + 1;
}

OPAQUE int next(int value) {
    return value + 1;
}

OPAQUE int passes_on(int value) {
    return next(value + inner(0));
}

int main(void) {
    int sum = 0;
    for (volatile int i = 0; i < 3; i++) sum += passes_on(i) + with_locals(i);
    return sum != 15;
}

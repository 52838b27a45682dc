#include <stdio.h>

#define OPAQUE __attribute__((noinline))

volatile int seen, limit = 4;

OPAQUE void note(int n) { seen += n; }
OPAQUE void other(int n) { seen -= n; }
static void small(void) { seen++; }

OPAQUE void forward(int n) {
    other(n);
    note(n + 1);
}

OPAQUE void either(int n) {
    if (n & 1) {
        seen = 1;
        note(7);
    } else {
        other(0);
        note(7);
    }
    small();
}

OPAQUE void count_down(int n) {
    if (n == 0)
        return;
    seen++;
    count_down(n - 1);
}

OPAQUE void drain(volatile int *n) {
    do
        --*n;
    while (*n > 0);
}

int main(void) {
    for (int n = 0; n < limit; n++) {
        forward(n);
        either(n);
    }
    count_down(limit);
    drain(&limit);
    printf("%d\n", seen);
}

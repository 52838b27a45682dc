// Functions of which an optimiser tells their callers, although it does not inline them.

#include <stdio.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline))

volatile int polls;

NOINLINE int is_ready(void) {
    polls++;
    return 1;
}

NOINLINE int *checked(int *value) {
    polls++;
    return value;
}

// Its caller has no use for the result, which is no reason to refuse a stub.
NOINLINE int poll_device(void) {
    return polls++;
}

// Callers may be told that this is never negative.
NOINLINE int level(void) {
    return polls & 0xff;
}

// A caller may drop what it stored in `*out` before.
NOINLINE void fetch(int *out) {
    *out = polls;
}

// Callers are told that this returns its argument.
NOINLINE int logged(int value) {
    printf("%d\n", value);
    return value;
}

NOINLINE int scaled(int value) {
    printf("%d\n", value);
    return value * 3;
}

int mode;

NOINLINE _Noreturn void give_up(void) {
    exit(1);
}

NOINLINE void spin(void) {
    for (;;)
        polls++;
}

int main(int count, char **words) {
    poll_device();
    printf("%d %d\n", is_ready(), checked(&count) != NULL);
    fetch(&count);
    printf("%d %d\n", level() < 0, mode);
    printf("%d %d\n", logged(polls), scaled(polls));
    if (count == 2)
        give_up();
    if (count == 3)
        spin();
}

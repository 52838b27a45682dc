// What misled.c sees only with link-time optimisation.

#include <stdio.h>

#define NOINLINE __attribute__((noinline))

volatile int zero, motor;
int door;

NOINLINE int step(int number) {
    puts("step");
    return number + zero;
}

NOINLINE void out(unsigned number) {
    printf("%u\n", number);
}

NOINLINE void log_error(int code) {
    printf("error %d\n", code);
}

void set_door(int is_closed) {
    door = is_closed;
}

NOINLINE void start_motor(void) {
    motor = 1;
}

// Its name starts like those of the library's functions on strings.
NOINLINE void stream_send(const int *pair) {
    motor = pair[0];
}

void relay(int on) {
    out(1);
    if (on)
        out(2);
}

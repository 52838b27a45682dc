/* The workload for the cost of a checked write: duty WRITES
 * One write is too high. Prints the time spent in the loop. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

volatile int duty;

static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

int main(int argc, char **argv) {
    long writes = argc > 1 ? atol(argv[1]) : 1000, start = now();
    /* Each value is new, since gdb judges no other. */
    for (long write = 0; write < writes; write++) duty = write == writes / 2 ? 95 : 1 + write % 80;
    printf("loop_ns=%ld\n", now() - start);
}

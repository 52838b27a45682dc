/* The workload for the cost of a checked call: work CALLS
 * One call breaks the precondition and one the postcondition. Prints the time spent in the loop. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

struct tank { long serial; int level, leak; };

__attribute__((noipa)) int fill(struct tank *tank, int litres) {
    tank->level += litres - tank->leak;
    return tank->level;
}

static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

int main(int argc, char **argv) {
    long calls = argc > 1 ? atol(argv[1]) : 1000, idle = calls / 4, leaky = calls / 2;
    struct tank tank = {0};
    long start = now();
    for (long call = 0; call < calls; call++) {
        tank.leak = call == leaky;
        fill(&tank, call != idle);
    }
    printf("loop_ns=%ld\n", now() - start);
    return tank.level != calls - 2;
}

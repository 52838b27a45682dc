/* `survey` does next to nothing itself, but the pads of what it calls have much to do. The program
 * prints the median of its durations in nanoseconds. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { CELLS = 1000, ROUNDS = 21 };
int cells[CELLS];

void look(int n) {}

void survey(int round) {
    for (int i = 0; i < 2000; i++) look(CELLS);
}

long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

int compare(const void *a, const void *b) { return *(long *)a < *(long *)b ? -1 : 1; }

int main(void) {
    long taken[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        long start = now();
        survey(round);
        taken[round] = now() - start;
    }
    qsort(taken, ROUNDS, sizeof *taken, compare);
    printf("%ld\n", taken[ROUNDS / 2]);
}

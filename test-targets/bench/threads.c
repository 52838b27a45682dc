/* The workload for threads on one probe: threads COUNT CALLS
 * Prints the processor time that the slowest thread spent in its loop. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

struct tank { long serial; int level, leak; };
static long calls;

__attribute__((noipa)) int fill(struct tank *tank, int litres) {
    tank->level += litres - tank->leak;
    return tank->level;
}

static void *pour(void *unused) {
    struct tank tank = {0};
    struct timespec time;
    for (long call = 0; call < calls; call++)
        fill(&tank, 1);
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    (void)unused;
    return (void *)(time.tv_sec * 1000000000L + time.tv_nsec);
}

int main(int argc, char **argv) {
    int count = argc == 3 ? atoi(argv[1]) : 0;
    if (count < 1) return 2;
    calls = atol(argv[2]);
    pthread_t threads[count];
    for (int n = 0; n < count; n++)
        pthread_create(&threads[n], NULL, pour, NULL);
    long slowest = 0;
    for (int n = 0; n < count; n++) {
        void *time;
        pthread_join(threads[n], &time);
        slowest = (long)time > slowest ? (long)time : slowest;
    }
    printf("loop_ns=%ld\n", slowest);
}

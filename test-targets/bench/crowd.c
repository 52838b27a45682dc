/* The workload for many threads that all live at once: crowd COUNT CALLS */
#include <pthread.h>
#include <stdlib.h>

struct tank { long serial; int level, leak; };
static pthread_barrier_t everyone;
static long calls;

__attribute__((noipa)) int fill(struct tank *tank, int litres) {
    tank->level += litres - tank->leak;
    return tank->level;
}

static void *pour(void *unused) {
    struct tank tank = {0};
    pthread_barrier_wait(&everyone);
    for (long call = 0; call < calls; call++)
        fill(&tank, 1);
    pthread_barrier_wait(&everyone);
    return unused;
}

int main(int argc, char **argv) {
    int count = argc == 3 ? atoi(argv[1]) : 0;
    if (count < 1) return 2;
    calls = atol(argv[2]);
    pthread_barrier_init(&everyone, NULL, count);
    pthread_t threads[count];
    for (int n = 0; n < count; n++)
        if (pthread_create(&threads[n], NULL, pour, NULL)) return 1;
    for (int n = 0; n < count; n++)
        pthread_join(threads[n], NULL);
}

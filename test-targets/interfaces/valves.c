/* Opens valves on one thread and closes them on another; one stays open. */
#include <pthread.h>
#include <stdio.h>

struct valve { int flow; } valves[3];

void valve_open(struct valve *valve, int flow) { valve->flow = flow; }
void valve_close(struct valve *valve) { valve->flow = 0; }

void *close_two(void *unused) {
    valve_close(&valves[2]);
    valve_close(&valves[1]);
    return unused;
}

int main(void) {
    for (int i = 0; i < 3; i++)
        valve_open(&valves[i], 10 + i);
    pthread_t closer;
    pthread_create(&closer, NULL, close_two, NULL);
    pthread_join(closer, NULL);
    valve_close(&valves[1]);
    printf("%d\n", valves[0].flow);
}

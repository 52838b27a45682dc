/* Threads that call `step` under a lock, so that `turn` is the number of its execution. Each has a
 * name for the time of its work, and another one right after. */
#define _GNU_SOURCE
#include <pthread.h>

pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
pthread_barrier_t lap;
long turns;

long step(long turn) { return turn; }

void *work(void *unused) {
    for (int laps = 0; laps < 10; laps++) {
        pthread_setname_np(pthread_self(), "working");
        for (int n = 0; n < 100; n++) {
            pthread_mutex_lock(&lock);
            step(++turns);
            pthread_mutex_unlock(&lock);
        }
        pthread_setname_np(pthread_self(), "resting");
        pthread_barrier_wait(&lap);
    }
    return unused;
}

int main(void) {
    pthread_t threads[3];
    pthread_barrier_init(&lap, NULL, 3);
    for (int n = 0; n < 3; n++) pthread_create(&threads[n], NULL, work, NULL);
    for (int n = 0; n < 3; n++) pthread_join(threads[n], NULL);
}

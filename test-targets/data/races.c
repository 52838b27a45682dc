/* Threads that write the same statics at the same moment. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

enum { THREADS = 3, ROUNDS = 300 };
atomic_long tickets;
atomic_int swapped;
volatile int duty;
long locked;
pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
pthread_barrier_t start;

static void *work(void *index) {
    pthread_barrier_wait(&start);
    for (int round = 0; round < ROUNDS; round++) {
        atomic_fetch_add(&tickets, 1);
        duty = index ? 80 : 95;
        for (int seen = swapped; !atomic_compare_exchange_weak(&swapped, &seen, seen + 1);) {}
        pthread_mutex_lock(&lock);
        locked++;
        pthread_mutex_unlock(&lock);
    }
    return NULL;
}

int main(void) {
    pthread_t threads[THREADS];
    pthread_barrier_init(&start, NULL, THREADS);
    for (long index = 0; index < THREADS; index++) pthread_create(&threads[index], NULL, work, (void *)index);
    for (long index = 0; index < THREADS; index++) pthread_join(threads[index], NULL);
    printf("%ld %d %ld\n", (long)tickets, (int)swapped, locked);
}

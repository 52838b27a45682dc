/* Threads that take turns under a lock, for many times what a log holds. Then one more breaks the
 * rule and kills the process at once. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
long number;

void take(long turn) {}
void give(void) {}

void *work(void *unused) {
    for (int n = 0; n < 20000; n++) {
        pthread_mutex_lock(&lock);
        take(++number);
        give();
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

void break_the_rule(int times) {
    for (int n = 0; n < times; n++) {
        if (n < times - 1) take(++number);
        give();
    }
}

void *last(void *unused) {
    pthread_setname_np(pthread_self(), "last");
    break_the_rule(50);
    kill(getpid(), SIGKILL);
    return unused;
}

int main(void) {
    pthread_t threads[3];
    for (int n = 0; n < 3; n++) pthread_create(&threads[n], NULL, work, NULL);
    for (int n = 0; n < 3; n++) pthread_join(threads[n], NULL);
    pthread_create(&threads[0], NULL, last, NULL);
    pthread_join(threads[0], NULL);
}

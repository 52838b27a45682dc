/* A C thread is cancelled, and its clean-up handlers run by longjmp rather than at landing pads. */
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

sem_t inside;
int held;

void release(void *unused) { (void)unused, held = 0; }

void inner(void) {
    held = 1;
    sem_post(&inside);
    for (;;)
        pause();
}

void outer(void) {
    pthread_cleanup_push(release, 0);
    inner();
    pthread_cleanup_pop(1);
}

void *worker(void *unused) { return outer(), unused; }

int main(void) {
    pthread_t thread;
    sem_init(&inside, 0, 0);
    pthread_create(&thread, 0, worker, 0);
    sem_wait(&inside);
    pthread_cancel(thread);
    return pthread_join(thread, 0);
}

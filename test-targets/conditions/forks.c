/* Locks on both sides of a fork. The first owner of `robust` ends without unlocking it. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

pthread_mutex_t mine = PTHREAD_MUTEX_INITIALIZER, theirs = PTHREAD_MUTEX_INITIALIZER, robust, *shared;
pthread_mutex_t checked = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
pthread_rwlock_t written = PTHREAD_RWLOCK_INITIALIZER;

void in_parent(void) {}
void in_child(void) {}
void in_grandchild(void) {}
void *beside_child(void *unused) { return unused; }

void *take(void *lock) {
    pthread_mutex_lock(lock);
    return 0;
}

void on_thread(void *(*work)(void *), void *argument) {
    pthread_t thread;
    pthread_create(&thread, 0, work, argument);
    pthread_join(thread, 0);
}

void *forks(void *unused) {
    take(&mine), take(&checked), take(shared), take(&robust);
    pthread_rwlock_wrlock(&written);
    in_parent();
    if (fork() == 0) {
        in_child();
        on_thread(beside_child, 0);
        if (fork() == 0)
            in_grandchild();
        wait(0);
        _exit(0);
    }
    wait(0);
    return unused;
}

int main(void) {
    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
    shared = mmap(0, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_mutex_init(shared, &kind);
    pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&robust, &kind);
    on_thread(take, &robust);
    take(&theirs);
    on_thread(forks, 0);
}

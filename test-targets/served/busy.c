/* Calls `add` from threads, a signal handler, a forked child and a second copy of itself. */
#define _GNU_SOURCE
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 4, ROUNDS = 25 };

static _Atomic int total;
static _Thread_local int own;
static jmp_buf escape;

int add(int amount) {
    total += amount;
    own += amount;
    return amount * 2;
}

int read_sensor(void) {
    return 0;
}

void give_up(void) {
    longjmp(escape, 1);
}

static void on_signal(int signal) {
    (void)signal;
    add(3);
}

static void *work(void *unused) {
    pthread_setname_np(pthread_self(), "worker");
    for (int round = 0; round < ROUNDS; round++) add(1);
    return unused;
}

int main(int count, char **arguments) {
    if (count > 1) return add(0);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
    signal(SIGTRAP, on_signal);
#ifdef __x86_64__
    __asm__ volatile("int3");
#else
    raise(SIGTRAP);
#endif
    if (fork() == 0) {
        add(3);
        execl(arguments[0], arguments[0], "again", NULL);
    }
    int status;
    if (wait(&status) < 0 || status != 0 || system("exit 0") != 0) return 1;
    if (!setjmp(escape)) give_up();
    printf("total %d, sensor %d\n", total, read_sensor());
    return 7;
}

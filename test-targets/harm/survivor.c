/* Busy threads that check their own sums, in a process that also forks, starts threads and signals
 * itself. It answers each byte of its input once all of that has gone on, and ends at the first fault. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WORKERS = 3 };
pthread_t workers[WORKERS];
_Atomic long rounds[WORKERS + 1], received, checks;

double weigh(long n, double weight) { return n * weight; }

void check(long round) {
    double sum = 0;
    for (long n = 1; n <= 8; n++)
        sum += weigh(round + n, 0.5);
    if (sum != 4 * round + 18)
        abort();
    checks++;
}

void *work(void *index) {
    for (;; sched_yield())
        check(rounds[(long)index]++);
}

void *brief(void *unused) { return check(7), unused; }

void on_signal(int number) { received += number == SIGRTMIN; }

void *churn(void *unused) {
    for (long sent = 1;; sent++, rounds[WORKERS]++) {
        pthread_t thread;
        pthread_create(&thread, NULL, brief, unused);
        pthread_join(thread, NULL);
        pid_t child = fork();
        if (child == 0)
            check(9), _exit(0);
        int status;
        if (waitpid(child, &status, 0) != child || status != 0)
            abort();
        pthread_kill(workers[0], SIGRTMIN);
        while (received < sent)
            sched_yield();
    }
}

int main(void) {
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    signal(SIGRTMIN, on_signal);
    for (long index = 0; index < WORKERS; index++)
        pthread_create(&workers[index], NULL, work, (void *)index);
    pthread_t churner;
    pthread_create(&churner, NULL, churn, NULL);
    for (char byte; read(0, &byte, 1) == 1; write(1, &byte, 1))
        for (int index = 0; index <= WORKERS; index++)
            for (long before = rounds[index]; rounds[index] < before + 2;)
                sched_yield();
}

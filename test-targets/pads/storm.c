/* Threads that run through a probe while signals rain on them, whose handler runs through it too.
 * Prints how many calls it made, and aborts if a register or an address looks wrong. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>

#define SIGNALS 500

struct gauge { long count; double level; };
atomic_long calls, handled;
atomic_int done;
extern char __executable_start, etext;

__attribute__((noinline)) double fill(struct gauge *gauge, long amount, double level) {
    gauge->count += amount;
    return gauge->level = level + 1;
}

void handle(int signal, siginfo_t *info, void *context) {
    char *pc = (char *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    struct gauge gauge = {0, 0};
    if (pc < &__executable_start || pc >= &etext || fill(&gauge, 1, 2) != 3) abort();
    calls++;
    handled++;
}

void *work(void *ready) {
    struct gauge gauge = {0, 0};
    long made = 0;
    for (++*(atomic_int *)ready; !done; made++)
        if (fill(&gauge, 3, made) != made + 1) abort();
    if (gauge.count != 3 * made) abort();
    calls += made;
    return NULL;
}

int main(void) {
    sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = handle, .sa_flags = SA_SIGINFO}, NULL);
    pthread_t thread;
    atomic_int ready = 0;
    pthread_create(&thread, NULL, work, &ready);
    while (!ready) sched_yield();
    for (long n = 0; n < SIGNALS; n++) {
        pthread_kill(thread, SIGUSR1);
        while (handled == n) nanosleep(&(struct timespec){0, 20000}, NULL);
    }
    done = 1;
    pthread_join(thread, NULL);
    printf("%ld\n", calls);
}

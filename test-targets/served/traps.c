/* Handles, blocks and ignores SIGTRAP around calls of `work`, and prints what it finds after each. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>

static volatile sig_atomic_t handled;

void work(void) {}

static void on_trap(int signal) {
    (void)signal;
    work(); /* The signal is blocked in its own handler. */
    handled++;
}

static void show(const char *when) {
    sigset_t mask;
    struct sigaction action;
    work();
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    sigaction(SIGTRAP, NULL, &action);
    const char *does = action.sa_handler == on_trap ? "handles" : action.sa_handler == SIG_IGN ? "ignores" : "dies";
    printf("%s: %s, blocked %d, handled %d\n", when, does, sigismember(&mask, SIGTRAP), handled);
}

static void *worker(void *mask) {
    pthread_sigmask(SIG_SETMASK, mask, NULL);
    for (int i = 0; i < 60; i++) work();
    sigset_t now;
    pthread_sigmask(SIG_BLOCK, NULL, &now);
    printf("in a worker: blocked %d\n", sigismember(&now, SIGTRAP));
    return NULL;
}

int main(void) {
    sigset_t all, trap;
    sigfillset(&all);
    sigemptyset(&trap);
    sigaddset(&trap, SIGTRAP);

    pthread_sigmask(SIG_BLOCK, &all, NULL);
    show("with all blocked");
    pthread_sigmask(SIG_UNBLOCK, &all, NULL);

    signal(SIGTRAP, on_trap);
    pthread_sigmask(SIG_BLOCK, &trap, NULL);
    show("with a handler");
    pthread_sigmask(SIG_UNBLOCK, &trap, NULL);
    __asm__ volatile("int3");
    show("after its own trap");

    pthread_t thread;
    pthread_create(&thread, NULL, worker, &all);
    for (int i = 0; i < 40; i++) raise(SIGTRAP);
    pthread_join(thread, NULL);

    signal(SIGTRAP, SIG_IGN);
    show("with it ignored");
    raise(SIGTRAP);
    show("at the end");
}

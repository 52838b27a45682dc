/* Runs until its input ends. Its threads are busy, come and go, wait, and signal each other. */
#include "common.h"
#include <sys/epoll.h>
#include <sys/prctl.h>

volatile int done;
_Atomic long received;
pthread_t workers[3];

void on_signal(void) { received++; }

void *work(void *unused) {
    while (!done) probe(), sched_yield();
    return NULL;
}

void *work_deafly(void *unused) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    while (!done) probe(), CHECK(blocks(SIGTRAP)), sched_yield();
    return NULL;
}

void *brief(void *unused) { return probe(), NULL; }

void *churn(void *unused) {
    for (long sent = 1; !done; sent++) {
        pthread_join(start(brief), NULL);
        pid_t child = sent % 2 ? fork() : vfork();
        if (child == 0) probe(), _exit(0);
        reap(child);
        sent % 4 ? pthread_kill(workers[0], SIGRTMIN) : raise(SIGTRAP);
        while (received < sent && !done) sched_yield();
        CHECK(received <= sent);
    }
    return NULL;
}

void *serve(void *unused) {
    struct epoll_event event = {EPOLLIN};
    int watcher = epoll_create1(0);
    char byte;
    epoll_ctl(watcher, EPOLL_CTL_ADD, 0, &event);
    /* Each byte is answered once another signal has arrived. */
    for (; CHECK(epoll_wait(watcher, &event, 1, -1) == 1), read(0, &byte, 1) == 1; write(1, &byte, 1))
        for (long before = received; received == before;) sched_yield();
    _exit(0);
}

int main(int argc, char **argv) {
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    sigblock(sigmask(SIGCHLD));
    handle(SIGRTMIN, on_signal, 0);
    handle(SIGTRAP, on_signal, 0);
    workers[0] = start(work);
    workers[1] = start(work_deafly);
    workers[2] = start(churn);
    if (argc == 1) serve(NULL);
    start(serve);
    pthread_exit(NULL);
}

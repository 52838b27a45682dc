/* Threads that block all signals, and call `weigh` faster than a log can be judged. It answers each
 * byte of its input once they have gone on for many times what a log holds. At a `t` it starts two
 * more threads first. It ends at the first wrong sum. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

_Atomic long rounds[8];

double weigh(long n, double weight) { return n * weight; }

void *work(void *index) {
    for (;;) {
        long round = rounds[(long)index]++;
        if (weigh(2 * round, 0.5) != round) abort();
    }
}

int main(void) {
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    pthread_t thread;
    long workers = 0;
    pthread_create(&thread, NULL, work, (void *)workers++);
    for (char byte; read(0, &byte, 1) == 1; write(1, &byte, 1)) {
        for (int n = 0; byte == 't' && n < 2; n++)
            pthread_create(&thread, NULL, work, (void *)workers++);
        for (int index = 0; index < workers; index++)
            for (long before = rounds[index]; rounds[index] < before + 12000;) usleep(200);
    }
}

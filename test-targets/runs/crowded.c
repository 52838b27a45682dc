/* Shares one processor with two busy threads, so it has to wait for that after many a stop. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>

void quick(void) {}
void *spin(void *unused) { for (;;) {} }

int main(void) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    pthread_t thread;
    for (int n = 0; n < 2; n++) pthread_create(&thread, NULL, spin, NULL);
    for (int n = 0; n < 300; n++) quick();
}

/* Limits its address space to 128 MiB once `work` is hot, and then allocates half of that.
 * Its argument says by which call. A second thread is inside `work` meanwhile. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

pthread_barrier_t meeting;

int work(int n) {
    if (n == 0) pthread_barrier_wait(&meeting), pthread_barrier_wait(&meeting);
    return n + 1;
}

void *beside(void *unused) {
    for (int n = 500; n >= 0; n--) work(n);
    return unused;
}

int main(int count, char **words) {
    pthread_t thread;
    pthread_barrier_init(&meeting, NULL, 2);
    pthread_create(&thread, NULL, beside, NULL);
    pthread_barrier_wait(&meeting);
    struct rlimit limit = {128 << 20, 128 << 20};
    int is_raw = !strcmp(words[1], "raw");
    if (is_raw) syscall(SYS_prlimit64, 0, RLIMIT_AS, &limit, NULL);
    if (!strcmp(words[1], "setrlimit")) setrlimit(RLIMIT_AS, &limit);
    if (!strcmp(words[1], "prlimit")) prlimit(getpid(), RLIMIT_AS, &limit, NULL);
    /* A limit that passes the C library by is noticed only after a moment. */
    void *memory = malloc(64 << 20);
    for (time_t end = time(NULL) + 20; is_raw && !memory && time(NULL) < end; usleep(1000))
        memory = malloc(64 << 20);
    if (!memory) return 1;
    pthread_barrier_wait(&meeting);
    pthread_join(thread, NULL);
    for (int n = 1; n < 100; n++) work(n);
}

/* The workload for events: events CALLS [THREADS]
 * Each thread opens, writes and closes 64 files of its own in turn, with CALLS calls in all.
 * Once, it writes to a file that is closed. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

struct file { int id, size; };
static long rounds;

__attribute__((noipa)) void file_open(struct file *f) { f->size = 0; }
__attribute__((noipa)) void file_write(struct file *f, int bytes) { f->size += bytes; }
__attribute__((noipa)) void file_close(struct file *f) { f->id++; }

static void *work(void *unused) {
    struct file files[64] = {0};
    for (long round = 0; round < rounds; round++) {
        struct file *f = &files[round % 64];
        file_open(f);
        file_write(f, 8);
        file_close(f);
        if (round == rounds / 2) file_write(f, 1);
    }
    return unused;
}

static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

int main(int argc, char **argv) {
    int others = argc > 2 ? atoi(argv[2]) - 1 : 0;
    rounds = (argc > 1 ? atol(argv[1]) : 3000) / 3;
    pthread_t threads[others + 1];
    long start = now();
    for (int n = 0; n < others; n++) pthread_create(&threads[n], NULL, work, NULL);
    work(NULL);
    for (int n = 0; n < others; n++) pthread_join(threads[n], NULL);
    printf("loop_ns=%ld\n", now() - start);
}

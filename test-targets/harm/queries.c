// One query needs more stack than its fibre has. Another waits for a thread that stands at a probe.
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <ucontext.h>

static struct { char below[8192], stack[2048]; } fibre;
static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
static volatile int held, asked;
int items;

int deep(void) {
    volatile char buffer[4096];
    for (int at = 0; at < 4096; at++)
        buffer[at] = 1;
    return buffer[7];
}
void on_fibre(void) {}

int size(void) {
    asked = 1;
    pthread_rwlock_rdlock(&lock);
    int count = items;
    pthread_rwlock_unlock(&lock);
    return count;
}
void grow(void) { items++; }
void report(void) { asked = 1; }

static void *writer(void *unused) {
    for (int turn = 0; turn < 2; turn++) {
        pthread_rwlock_wrlock(&lock);
        for (held = 1; !asked;) {}
        grow();
        pthread_rwlock_unlock(&lock);
    }
    return 0;
}

int main(void) {
    ucontext_t home, context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = fibre.stack, .ss_size = sizeof fibre.stack};
    context.uc_link = &home;
    makecontext(&context, on_fibre, 0);
    swapcontext(&home, &context);

    pthread_t thread;
    pthread_create(&thread, 0, writer, 0);
    while (!held) {}
    report();
    pthread_join(thread, 0);
    printf("%d items, damaged: %d\n", items, memchr(fibre.below, 1, sizeof fibre.below) != 0);
}

/* Functions that are suspended on a stack of their own, and then break their postcondition. */
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>

enum { CALLS = 300, SUSPENDED = 200, STACK = 1 << 16 };
static ucontext_t home, coroutine;
static jmp_buf home_jump, coroutine_jump;

int swaps(int n) {
    if (n != SUSPENDED) return n + 1;
    swapcontext(&coroutine, &home);
    return n;
}

int jumps(int n) {
    if (n != SUSPENDED) return n + 1;
    if (!_setjmp(coroutine_jump)) _longjmp(home_jump, 1);
    return n;
}

int migrates(int n) {
    if (n != SUSPENDED) return n + 1;
    swapcontext(&coroutine, &home);
    return n;
}

static int (*job)(int);

static void body(void) {
    for (int n = 0; n < CALLS; n++) job(n);
}

static void start(int (*function)(int)) {
    job = function;
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = malloc(STACK), .ss_size = STACK};
    coroutine.uc_link = &home;
    makecontext(&coroutine, body, 0);
    swapcontext(&home, &coroutine);
}

static void *resume(void *unused) {
    swapcontext(&home, &coroutine);
    return unused;
}

static void finish_jumps(void) {
    volatile int resumed = 0;
    getcontext(&home);
    if (!resumed++) _longjmp(coroutine_jump, 1);
}

int main(void) {
    start(swaps);
    resume(NULL);

    if (!_setjmp(home_jump)) start(jumps);
    finish_jumps();

    start(migrates);
    pthread_t thread;
    pthread_create(&thread, NULL, resume, NULL);
    pthread_join(thread, NULL);
    puts("done");
}

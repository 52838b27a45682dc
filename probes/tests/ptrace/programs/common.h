/* Each program counts its calls of `probe` itself, prints the count, and checks that it is unharmed. */
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), _exit(99)))
#define SCENE(name) \
    if (strcmp(argv[1], #name) == 0) name()

_Atomic long calls;

__attribute__((noinline)) void probe(void) { calls++; }

static inline void repeat(int times) {
    while (times--) probe();
}

static inline int tell_calls(void) {
    dprintf(1, "%ld\n", calls);
    return 0;
}

static inline pthread_t start(void *(*work)(void *)) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, work, NULL) == 0);
    return thread;
}

static inline void handle(int number, void *handler, int flags) {
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};
    CHECK(sigaction(number, &action, NULL) == 0);
}

static inline int blocks(int number) {
    unsigned long mask;
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &mask, sizeof mask);
    return mask >> (number - 1) & 1;
}

static inline void reap(pid_t child) {
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

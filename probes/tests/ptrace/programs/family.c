#include "common.h"
#include <sched.h>
#include <spawn.h>
#include <sys/prctl.h>

char *self;
pthread_t first;
pthread_barrier_t everyone;

void *together(void *unused) {
    pthread_barrier_wait(&everyone);
    repeat(20);
    return NULL;
}

static void crowd(void) {
    pthread_t threads[300];
    pthread_barrier_init(&everyone, NULL, 300);
    for (int n = 0; n < 300; n++) threads[n] = start(together);
    for (int n = 0; n < 300; n++) pthread_join(threads[n], NULL);
}

void *outlive(void *unused) {
    pthread_join(first, NULL);
    repeat(10);
    exit(tell_calls());
}

static void first_ends(void) {
    first = pthread_self();
    start(outlive);
    probe();
    pthread_exit(NULL);
}

static void three(void) { repeat(3); }

int cloned(void *unused) { return probe(), 0; }

static void children(void) {
    static char stack[65536];
    pid_t child = fork();
    if (child == 0) repeat(2), _exit(0);
    reap(child);
    calls += 2;
    if ((child = vfork()) == 0) probe(), _exit(0);
    reap(child);
    reap(clone(cloned, stack + sizeof stack, CLONE_VM | SIGCHLD, NULL));
    CHECK(posix_spawn(&child, self, NULL, NULL, (char *[]){self, "three", NULL}, environ) == 0);
    reap(child);
    CHECK(system("exit 5") == 5 << 8);
    probe();
}

void *replace(void *unused) {
    probe();
    tell_calls();
    execl(self, self, "three", NULL);
    abort();
}

__attribute__((noinline)) void spin(void) { __asm__ volatile(""); }

void *keep_spinning(void *unused) {
    for (;;) spin();
}

static void thread_execs(void) {
    start(keep_spinning);
    start(replace);
    keep_spinning(NULL);
}

static void exit_amid_threads(void) {
    for (int n = 0; n < 8; n++) start(keep_spinning);
    repeat(50);
}

static void forks_amid_threads(void) {
    start(keep_spinning);
    for (int n = 0; n < 40; n++) {
        pid_t child = fork();
        if (child == 0) spin(), probe(), _exit(0);
        reap(child);
        calls++;
    }
}

static void daemonise(void) {
    int ends[2];
    pipe(ends);
    if (fork() != 0) _exit(4);
    close(ends[1]);
    read(ends[0], ends, 1);
    repeat(7);
}

static void nap(void) {
    probe();
    usleep(50000);
    probe();
}

/* Answers each byte once a child has ended, which takes a while to give up its memory. */
static void slow_children(void) {
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    for (char byte; read(0, &byte, 1) == 1; write(1, &byte, 1)) {
        pid_t child = fork();
        int flags = MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE;
        if (child == 0) _exit(mmap(NULL, 64 << 20, PROT_WRITE, flags, -1, 0) == MAP_FAILED);
        reap(child);
    }
}

int main(int argc, char **argv) {
    self = argv[0];
    SCENE(crowd);
    SCENE(first_ends);
    SCENE(three);
    SCENE(children);
    SCENE(thread_execs);
    SCENE(exit_amid_threads);
    SCENE(forks_amid_threads);
    SCENE(daemonise);
    SCENE(nap);
    SCENE(slow_children);
    return tell_calls();
}

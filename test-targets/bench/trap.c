/* The least that a watchpoint can cost: a tracer that only lets its child go on. trap WRITES
 * Prints the time spent in the loop. */
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

volatile int duty;

int main(int argc, char **argv) {
    int status, writes = argc > 1 ? atoi(argv[1]) : 1000, stops = 0, child = fork();
    if (child == 0) {
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        raise(SIGSTOP);
        while (writes--) duty = writes;
        _exit(0);
    }
    waitpid(child, &status, 0);
    ptrace(PTRACE_POKEUSER, child, offsetof(struct user, u_debugreg[0]), &duty);
    ptrace(PTRACE_POKEUSER, child, offsetof(struct user, u_debugreg[7]), 0xd0001); /* Writes of four bytes. */
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    while (ptrace(PTRACE_CONT, child, 0, 0) == 0 && waitpid(child, &status, 0) > 0 && WIFSTOPPED(status)) stops++;
    clock_gettime(CLOCK_MONOTONIC, &end);
    if (stops == writes) printf("loop_ns=%ld\n", (end.tv_sec - start.tv_sec) * 1000000000L + end.tv_nsec - start.tv_nsec);
}

// Writes its registers and stack from inside a signal handler: rip, rsp, rbp, then the stack.
#define _GNU_SOURCE
#include <signal.h>
#include <ucontext.h>
#include <unistd.h>

char *stack_top;

__attribute__((noinline)) void dump(int number) {
    ucontext_t context;
    if (getcontext(&context) != 0) return;
    greg_t *all = context.uc_mcontext.gregs, registers[] = { all[REG_RIP], all[REG_RSP], all[REG_RBP] };
    write(1, registers, sizeof registers);
    write(1, (char *)all[REG_RSP], stack_top - (char *)all[REG_RSP]);
    _exit(0);
}

static inline __attribute__((always_inline)) void interrupt(void) { raise(SIGUSR1); }

__attribute__((noinline)) int realigned(int n) {
    _Alignas(64) volatile char fixed[8];
    volatile char sized[n];
    interrupt();
    return fixed[0] + sized[0];
}

int main(int argc, char **argv) {
    stack_top = (char *)argv;
    signal(SIGUSR1, dump);
    return realigned(argc) + 1;
}

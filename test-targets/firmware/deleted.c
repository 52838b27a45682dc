/* A task is given up in a tail call, and another on the same stack returns from the same call. */
#include "board.h"

static uint32_t stack[128];
static volatile int last;

__attribute__((noipa)) static void run(int (*job)(int)) {
    last = job(1);
    board_exit(0);
}

__attribute__((naked, noipa)) static void start(int (*job)(int), uint32_t *top, void (*task)(int (*)(int))) {
    __asm__ volatile("mov sp, r1; bx r2");
}

__attribute__((noipa)) int quick(int n) { return n + 5; }

__attribute__((noipa)) int wait(int n) {
    if (n) start(quick, &stack[128], run);
    return n;
}

__attribute__((noipa)) int slow(int n) { return wait(n); }

int main(void) {
    start(slow, &stack[128], run);
    return 1;
}

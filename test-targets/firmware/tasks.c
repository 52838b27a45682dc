/* Two tasks on stacks of their own, and an interrupt, all inside `work` at once. */
#include "board.h"

enum { ROUNDS = 5, STACK_WORDS = 128, PEND_SWITCH = 1 << 28 };

static uint32_t stacks[3][STACK_WORDS];
static uint32_t *saved[3];
static int current = 2;
static volatile int finished, totals[3];

static void yield(void) {
    REGISTER(0xe000ed04) = PEND_SWITCH;
    __asm__ volatile("dsb; isb" ::: "memory");
}

int work(int who, int amount) {
    if (who != 2) yield();
    totals[who] += amount;
    return who * 100 + amount;
}

uint32_t *switch_task(uint32_t *stack) {
    if (current != 2 && totals[2] < 3) work(2, 1);
    saved[current] = stack;
    current = current == 0;
    return saved[current];
}

__attribute__((naked)) void PendSV_Handler(void) {
    __asm__ volatile(
        ".syntax unified\n"
        "mrs r0, psp; subs r0, #16; stmia r0!, {r4-r7}; subs r0, #16\n"
        "bl switch_task\n"
        "ldmia r0!, {r4-r7}; msr psp, r0\n"
        "movs r0, #2; mvns r0, r0; bx r0"); /* Return to thread mode, on the process stack. */
}

static void task(int who) {
    for (int round = 1; round <= ROUNDS; round++) work(who, round);
    finished++;
    while (finished < 2) yield();
#ifdef CRASH
    __builtin_trap();
#endif
    board_print_number(totals[0] + totals[1] + totals[2]);
    board_exit(0);
}

static void task_returned(void) { board_exit(1); }

int main(void) {
    for (int who = 0; who < 2; who++) {
        /* Four saved registers, then an exception frame. */
        uint32_t *frame = saved[who] = &stacks[who][STACK_WORDS - 12];
        frame[4] = who;
        frame[9] = (uint32_t)task_returned;
        frame[10] = (uint32_t)task & ~1u;
        frame[11] = 1 << 24;
    }
    __asm__ volatile("msr psp, %0" : : "r"(&stacks[2][STACK_WORDS]));
    yield();
    return 1;
}

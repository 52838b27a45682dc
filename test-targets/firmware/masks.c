/* Critical sections and sleep, both of which a debugger can spoil. Prints how often it did. */
#include "board.h"

volatile uint32_t ticks;

void SysTick_Handler(void) {
    ticks++;
}

#ifdef VECTORS_IN_RAM
void HardFault_Handler(void);

/* The ELF file's own table does not know this handler. */
static void tick(void) {
    ticks++;
}

static void (*vectors[16])(void) __attribute__((aligned(128))) = {[3] = HardFault_Handler, [15] = tick};
#endif

static uint32_t primask(void) {
    uint32_t mask;
    __asm__ volatile("mrs %0, primask" : "=r"(mask));
    return mask;
}

/* As a query, this ends whatever critical section the firmware is in. */
uint32_t ticks_now(void) {
    __asm__ volatile("cpsid i" ::: "memory");
    uint32_t now = ticks;
    __asm__ volatile("cpsie i" ::: "memory");
    return now;
}

void critical_work(void) {}

/* Each of these has a probe on the very instruction that matters. */
__attribute__((noinline, optimize("O2"))) void lock(void) {
    __asm__ volatile("cpsid i" ::: "memory");
}

__attribute__((noinline, optimize("O2"))) void idle(void) {
    __asm__ volatile("wfi" ::: "memory");
}

int main(void) {
    uint32_t left_open = 0, woke_early = 0;
#ifdef VECTORS_IN_RAM
    REGISTER(0xe000ed08) = (uintptr_t)vectors;
#endif
    board_start_timer(20);
    ticks_now();
    for (int i = 0; i < 3; i++) {
        lock();
        critical_work();
        left_open += !primask();
        /* Under the mask, only a tick that is pending ends the sleep. */
        uint32_t before = ticks;
        idle();
        __asm__ volatile("cpsie i\nisb" ::: "memory");
        woke_early += ticks == before;
    }
    board_print_number(left_open);
    board_print(" ");
    board_print_number(woke_early);
    return 0;
}

#include "board.h"

extern uint32_t data_image[], data_start[], data_end[], bss_start[], bss_end[];
int main(void);

uint32_t SystemCoreClock = CLOCK;

void Reset_Handler(void) {
#ifdef __ARM_FP
    REGISTER(0xe000ed88) |= 0xf << 20; /* CPACR: switch the floating-point unit on. */
#endif
    for (volatile uint32_t *to = data_start, *from = data_image; to < data_end;) *to++ = *from++;
    for (volatile uint32_t *to = bss_start; to < bss_end;) *to++ = 0;
#ifdef EARLY
    void board_before_main(void);
    board_before_main();
#endif
    board_exit(main());
}

void HardFault_Handler(void) {
    for (;;) board_sleep();
}

void Default_Handler(void) {
    for (;;) {}
}

void UsageFault_Handler(void) __attribute__((weak, alias("Default_Handler")));
void PendSV_Handler(void) __attribute__((weak, alias("Default_Handler")));
void SysTick_Handler(void) __attribute__((weak, alias("Default_Handler")));

/* The linker script puts the initial stack pointer in front. */
__attribute__((section(".vectors"), used)) static void (*const vectors[15])(void) = {
    Reset_Handler, Default_Handler, HardFault_Handler,
    [5] = UsageFault_Handler, [13] = PendSV_Handler, SysTick_Handler,
};

void board_start_timer(uint32_t hertz) {
    REGISTER(0xe000e014) = SystemCoreClock / hertz - 1;
    REGISTER(0xe000e018) = 0;
    REGISTER(0xe000e010) = 7; /* Count the core's clock, with an interrupt. */
}

void board_sleep(void) {
    __asm__ volatile("wfi" ::: "memory");
}

static void semihost(uint32_t operation, const void *argument) {
    register uint32_t r0 __asm__("r0") = operation;
    register const void *r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

void board_print(const char *text) {
    semihost(0x04, text);
}

void board_print_number(uint32_t number) {
    char digits[11], *first = &digits[10];
    *first = 0;
    do *--first = '0' + number % 10;
    while (number /= 10);
    board_print(first);
}

void board_exit(int status) {
    const uint32_t application_exit[] = {0x20026, status};
    semihost(0x20, application_exit);
    for (;;) board_sleep();
}

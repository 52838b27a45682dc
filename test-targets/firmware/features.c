/* What is particular to a chip: code in RAM, peripherals, the calling convention, and queries. */
#include "board.h"

struct port {
    uint32_t data, status;
};

struct handle {
    volatile struct port *instance;
};

static int level;
int endless_tries;

__attribute__((section(".ramfunc"), long_call, noinline)) int in_ram(int value) {
    return value + 1;
}

void configure(struct port *port) {
    (void)port;
}

void identify(struct handle *handle) {
    (void)handle;
}

float scale(float value, int64_t wide, double factor, int8_t last) {
    return (float)(value * factor) + (wide >> 32) + last;
}

int64_t widen(int32_t value) {
    return (int64_t)value << 33;
}

/* GCC describes no epilogue on ARMv6-M, and this one is the longest. */
int sum(int count, ...) {
    __builtin_va_list values;
    __builtin_va_start(values, count);
    int total = 0;
    while (count--) total += __builtin_va_arg(values, int);
    __builtin_va_end(values);
    return total;
}

int level_plus(int extra) {
    return level + extra;
}

int broken(void) {
    __builtin_trap();
}

int endless(void) {
    endless_tries++;
    for (;;) {}
}

void UsageFault_Handler(void) {
    for (;;) board_sleep();
}

void raise_level(int by) {
    level += by;
}

#ifdef EARLY
void board_before_main(void) {
    in_ram(99);
}
#endif

int main(void) {
    __asm__ volatile("" : : "r"(broken), "r"(endless), "r"(level_plus));
    for (int i = 0; i < 3; i++) level = in_ram(level);
#ifdef RECOPY
    extern char data_image[], data_start[];
    volatile char *code = (char *)((uintptr_t)in_ram & ~1u);
    for (int i = 0; i < 16; i++) code[i] = data_image[code + i - data_start];
#endif
    configure((struct port *)0x40004000);
    configure((struct port *)0x3f000000);
    configure(0);
    identify(&(struct handle){(struct port *)0x400fe000});
    raise_level(sum(3, 1, 2, 3));
#ifdef USAGE_FAULT
    REGISTER(0xe000ed24) = 1 << 18; /* SHCSR: the fault has a handler of its own. */
    broken();
#endif
#ifdef CRASH
    broken();
#endif
#ifdef RESET
    for (REGISTER(0xe000ed0c) = 0x05fa0004;;) {}
#endif
    board_print_number(level + (int)scale(1.5f, widen(2), 4.0, -1));
    return 3;
}

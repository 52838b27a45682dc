/* Writes after which other things happen before a core with late watchpoints halts. */
#include "board.h"

volatile struct { int level, limit, spare; } tank = {0, 50, 7};
volatile int mode, cells[2];

__attribute__((naked)) void PendSV_Handler(void) {
    __asm__ volatile("ldr r0, =mode; movs r1, #7; str r1, [r0]; bx lr");
}

int main(void) {
    __asm__ volatile("str %0, [%2]; str %1, [%2, #4]; nop; nop" : : "l"(95), "l"(100), "l"(&tank));
    /* The first store goes to an address that cannot be worked out, and the second starts the handler. */
    __asm__ volatile("str %0, [%1, %0, lsl #2]; str %2, [%3]; isb; nop; nop; nop"
                     : : "l"(1), "l"(cells), "l"(1 << 28), "l"(0xe000ed04));
    return 0;
}

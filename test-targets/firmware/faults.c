/* A fault with a handler of its own, which recovers or resets the chip. */
#include "board.h"

#define SHCSR REGISTER(0xe000ed24)
#define RESET() for (REGISTER(0xe000ed0c) = 0x05fa0004;;)

int work(int n) { return n; }

#ifdef RECOVERS
/* Returns behind the instruction that has faulted. */
__attribute__((naked)) void UsageFault_Handler(void) {
    __asm__ volatile("ldr r0, [sp, #24]; adds r0, #2; str r0, [sp, #24]; bx lr");
}
#else
void UsageFault_Handler(void) { RESET(); }
#endif

void broken(void) { __asm__ volatile("udf #0"); }

int main(void) {
    SHCSR = 1 << 18;
    work(1);
    broken();
    work(2);
    RESET();
}

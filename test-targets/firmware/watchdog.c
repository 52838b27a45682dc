/* An LM3S6965 whose watchdog nobody feeds. It prints how often it has started, once that is six. */
#include "board.h"

/* This outlasts a reset. */
#define STARTS REGISTER(0x2000b000)

void poll(void) {}

int main(void) {
    if (++STARTS == 6) {
        board_print_number(STARTS);
        return 0;
    }
    REGISTER(0x40000000) = 2500;
    REGISTER(0x40000008) = 3;
    for (;;) {
        poll();
        for (volatile int i = 0; i < 300; i++) {}
    }
}

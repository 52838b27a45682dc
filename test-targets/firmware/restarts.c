/* Opens a valve and resets the chip, and in its second life also closes it. */
#include "board.h"

/* The start-up code leaves this word alone, and the test sets it. */
#define RESETS_ITSELF REGISTER(0x20002000)

volatile int pressure = 5;

void open_valve(void) { pressure = 3; }
void close_valve(void) { pressure = 4; }

int main(void) {
    open_valve();
    if (RESETS_ITSELF) {
        RESETS_ITSELF = 0;
        REGISTER(0xe000ed0c) = 0x05fa0004; /* AIRCR: reset the chip. */
        for (;;) board_sleep();
    }
    close_valve();
    return 0;
}

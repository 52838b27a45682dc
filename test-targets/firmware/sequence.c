/* Twenty statements in a row, for a verification with more steps than any core has comparators. */
#include "board.h"

static volatile int stage;

int main(void) {
    stage += 1;
    stage += 2;
    stage += 3;
    stage += 4;
    stage += 5;
    stage += 6;
    stage += 7;
    stage += 8;
    stage += 9;
    stage += 10;
    stage += 11;
    stage += 12;
    stage += 13;
    stage += 14;
    stage += 15;
    stage += 16;
    stage += 17;
    stage += 18;
    stage += 19;
    stage += 20;
    board_print_number(stage);
    return 0;
}

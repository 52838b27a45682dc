/* The timer interrupt runs the world and the control loop. Between missions, main saves the log. */
#include "board.h"
#include "rover.h"
#include "world.h"

static struct rover rover;
/* While this is set, the rover and the world belong to the interrupt. */
static volatile bool under_way;
volatile uint32_t missions;

void SysTick_Handler(void) {
    if (!under_way) return;
#ifdef TIMING_FAULTS
    /* Planted: after a bump the control loop misses 200 turns. */
    static int missed;
    if (rover.bumps > 0 && missed++ < 200) return;
#endif
    world_tick();
    rover_step(&rover);
    under_way = rover.phase != DONE;
}

int main(void) {
    board_start_timer(200);
    for (;;) {
        world_reset();
        rover_start(&rover);
        under_way = true;
        while (under_way) board_sleep();
        rover_save_log(&rover);
        missions++;
#ifdef BENCH
        board_print("balls launched: ");
        board_print_number(world.balls_launched);
        board_print("\n");
        return 0;
#endif
    }
}

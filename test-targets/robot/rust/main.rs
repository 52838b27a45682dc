//! The timer interrupt runs the world and the control loop. Between missions, `main` saves the log.

#![no_std]
#![no_main]

#[path = "../board/board.rs"]
mod board;
mod devices;
mod rover;
mod world;

use core::sync::atomic::{AtomicBool, Ordering};

use rover::{Phase, Rover};
use world::WORLD;

static mut ROVER: Rover = Rover::AT_START;
/// While this is set, the rover and the world belong to the interrupt.
static UNDER_WAY: AtomicBool = AtomicBool::new(false);

extern "C" fn on_tick() {
    if UNDER_WAY.load(Ordering::Acquire) {
        // SAFETY: see `UNDER_WAY`.
        let rover = unsafe { &mut *&raw mut ROVER };
        WORLD.tick();
        rover.step();
        UNDER_WAY.store(rover.phase != Phase::Done, Ordering::Release);
    }
}

fn main() -> u32 {
    board::start_timer(200);
    loop {
        WORLD.reset();
        UNDER_WAY.store(true, Ordering::Release);
        while UNDER_WAY.load(Ordering::Acquire) {
            board::sleep();
        }
        // SAFETY: see `UNDER_WAY`.
        let rover = unsafe { &mut *&raw mut ROVER };
        rover.save_log();
        *rover = Rover::AT_START;
        if cfg!(bench) {
            board::print(c"balls launched: ");
            board::print_number(WORLD.balls_launched.get());
            board::print(c"\n");
            return 0;
        }
    }
}

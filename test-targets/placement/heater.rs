//! Inlined functions and statements that rustc leaves only their calls and stores.

use std::hint::black_box;

pub struct Heater {
    duty: u32,
    peak: u32,
}

#[inline(never)]
fn drive(duty: u32) {
    println!("{duty}");
}

impl Heater {
    fn set(&mut self, duty: u32) {
        drive(duty);
        self.duty = duty;
    }

    fn stop(&mut self) {
        self.duty = 0;
    }

    /// The store can be moved out of the loop, and is then made whether or not the statement ran.
    #[inline(never)]
    fn scan(&mut self, readings: &[u32]) {
        for &reading in readings {
            if reading > self.peak {
                self.peak = reading;
            }
        }
    }
}

trait Device {
    fn is_ready(&self) -> bool;
}

impl Device for Heater {
    fn is_ready(&self) -> bool {
        true
    }
}

#[inline(never)]
fn cycle(heater: &mut Heater, wanted: u32) {
    assert!(heater.is_ready());
    heater.set(wanted);
    drive(black_box(&*heater).duty);
    heater.stop();
}

fn main() {
    let mut heater = Heater { duty: 0, peak: 100 };
    for wanted in black_box([20, 60, 90]) {
        cycle(black_box(&mut heater), wanted);
    }
    black_box(&mut heater).scan(black_box(&[1, 2, 3]));
}

// Each function has a name of its own that a static elsewhere shares.
use std::num::Wrapping;
use std::time::Duration;

static CAP: u32 = 100;

mod disk {
    pub static LIMIT: u32 = 100;
}
mod settings {
    pub static CAP: u32 = 5;
}
mod queue {
    use crate::settings::CAP;

    pub fn push(n: u32) -> bool {
        n <= CAP
    }
}
mod net {
    const LIMIT: u32 = 5;

    pub fn send(n: u32) -> bool {
        n <= LIMIT
    }
}

#[derive(Clone, Copy)]
enum Wire {
    TX = 1,
    RX,
    BAUD,
    IDLE,
}
mod counters {
    pub static SENT: u32 = 100;
    pub static IDLE: u32 = 100;
}
mod uart {
    use std::cell::Cell;

    thread_local! {
        static TX: Cell<u32> = Cell::new(7);
        static SENT: Cell<u32> = const { Cell::new(8) };
    }
    const BAUD: u32 = 9600;

    pub fn transmit(wire: super::Wire) -> u32 {
        TX.get() + SENT.get() + BAUD + wire as u32
    }
}
mod line {
    use super::Wire::{self, IDLE};

    pub fn rest() -> Wire {
        IDLE
    }
}

fn reckon(mask: u8, a: Wrapping<u8>, b: Wrapping<u8>, long: Duration, short: Duration) {
    std::hint::black_box((mask, a, b, long, short));
}

fn main() {
    std::hint::black_box((&disk::LIMIT, &CAP, queue::push(50), net::send(50)));
    std::hint::black_box((uart::transmit(Wire::RX), line::rest(), &counters::SENT, &counters::IDLE));
    reckon(15, Wrapping(200), Wrapping(100), Duration::from_millis(1900), Duration::from_secs(1));
}

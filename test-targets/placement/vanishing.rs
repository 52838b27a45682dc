// Calls that LLVM removes, moves or inlines to nothing. See `vanishing.c`.
use std::hint::black_box;

#[inline(never)]
fn out(value: u32) {
    /*@out*/ println!("{value}");
}

#[inline(never)]
fn to_millivolts(raw: u32, result: &mut u32) {
    /*@to_millivolts*/ *result = raw * 3300 / 4096;
}

#[inline(never)]
fn to_percent(raw: u32, full: u32, empty: u32) -> u32 {
    /*@to_percent*/ raw * 100 + full - empty
}

#[inline(never)]
fn charge(raw: u32) -> u32 {
    /*@charge*/ to_percent(raw, raw / 3, raw / 7) + 5
}

#[inline(never)]
fn tick(raw: u32, is_shown: bool) {
    let (mut used, mut unused) = (0, 0);
    to_millivolts(raw, &mut used);
    to_millivolts(raw + 5000, &mut unused);
    let level = charge(raw);
    if is_shown {
        out(level + used);
    }
}

struct Counter(u32);

impl Counter {
    #[inline(never)]
    fn bump(&mut self, by: u32) {
        /*@bump*/ self.0 += by;
        black_box(self.0);
    }
}

impl std::ops::AddAssign<u32> for Counter {
    #[inline(never)]
    fn add_assign(&mut self, by: u32) {
        self.0 += by;
        black_box(self.0);
    }
}

#[inline(never)]
fn log_error(code: u32) {
    black_box(code + 9);
}

#[inline(never)]
fn log_warning(code: u32) {
    /*@log_warning*/ black_box(code + 9);
}

use log_error as fail;

macro_rules! port {
    ($name:ident, $($count:tt)*) => {
        mod $name {
            #[inline(never)]
            pub fn open(rate: u32) {
                $($count)*
                println!("rate {rate}");
            }
        }
    };
}
port!(first, /*@open*/);
port!(second,);

fn main() {
    for n in 0..black_box(4) {
        tick(n, n % 2 == 1);
        let mut counter = Counter(n);
        black_box(&mut counter).bump(n);
        *black_box(&mut counter) += n;
        log_warning(n);
        fail(n);
        first::open(n);
        second::open(n);
    }
}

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

fn main() {
    for n in 0..black_box(4) {
        tick(n, n % 2 == 1);
    }
}

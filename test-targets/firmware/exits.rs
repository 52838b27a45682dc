//! When optimised, one function ends in a tail call and the other frees its locals before it returns.

#![no_std]
#![no_main]

#[path = "../robot/board/board.rs"]
mod board;

use core::hint::black_box;

#[inline(never)]
fn inner(value: Option<&i32>) -> i32 {
    *black_box(value).unwrap_or(&1)
}

#[inline(never)]
fn with_locals(value: i32) -> i32 {
    inner(black_box([value; 4]).first()) + 1
}

#[inline(never)]
fn next(value: i32) -> i32 {
    black_box(value) + 1
}

#[inline(never)]
fn passes_on(value: i32) -> i32 {
    next(value + inner(None))
}

extern "C" fn on_tick() {}

#[inline(never)]
fn main() -> u32 {
    let mut sum = 0;
    for i in 0..black_box(3) {
        sum += passes_on(black_box(i)) + with_locals(black_box(i));
    }
    u32::from(sum != 15)
}

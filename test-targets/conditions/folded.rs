// Variables that LLVM describes by the values which it has put in their place.

use std::hint::black_box;

#[inline(never)]
fn out(number: u32) {
    println!("{number}");
}

#[inline(never)]
fn read(number: u32) -> u32 {
    println!("read");
    black_box(number)
}

#[inline(never)]
fn chosen(is_set: u32, number: u32) {
    let w = if is_set == 0 { 0 } else { number };
    if number < 7 {
        out(w + 1);
    }
}

#[inline(never)]
fn divided(tenths: i32) {
    let whole = tenths / 10;
    read(1);
    out(tenths as u32);
    read(tenths as u32);
}

#[inline(always)]
fn report(code: u32, twice: u32) {
    out(code);
    read(code + twice);
}

#[inline(never)]
fn plain(number: u32) {
    let answer = read(number);
    let sum = answer + number;
    out(sum);
    report(answer, 2 * number);
    read(answer);
}

fn main() {
    chosen(black_box(1), black_box(5));
    divided(black_box(-125));
    plain(black_box(4));
}

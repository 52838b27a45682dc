//! Enums whose tags are signed.

use std::hint::black_box;

#[repr(i32)]
#[expect(dead_code)]
enum Reply {
    Lost(u8) = -70_000,
    Bad(u8) = -1,
    Good(u8) = 0,
    Odd(u8) = 255,
}

fn look(replies: &[Reply; 4]) {
    black_box(replies);
}

fn main() {
    look(&[Reply::Lost(1), Reply::Bad(2), Reply::Good(3), Reply::Odd(4)]);
}

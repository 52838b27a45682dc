//! Prints what its functions return, which the stubs in stubs.req.toml decide.
#![allow(dead_code)]

use std::hint::black_box;

#[derive(Debug)]
enum Fault {
    Busy,
    Code(i16),
}

trait Scale {
    fn weigh(&self, load: u32, tare: u32) -> u32;
}

struct Swapped;

impl Scale for Swapped {
    #[inline(never)]
    fn weigh(&self, tare: u32, _load: u32) -> u32 {
        black_box(tare)
    }
}

#[inline(never)]
fn small() -> i8 { black_box(0) }
#[inline(never)]
fn ratio() -> Option<f32> { black_box(None) }
#[inline(never)]
fn flag() -> Option<bool> { black_box(Some(true)) }
#[inline(never)]
fn packed() -> Result<u32, Fault> { black_box(Ok(0)) }
#[inline(never)]
fn wide(path: &str, n: u8) -> Result<u64, Fault> { black_box(Ok(path.len() as u64 + u64::from(n))) }
#[inline(never)]
fn text() -> Option<String> { black_box(Some(String::new())) }
#[inline(never)]
fn fill(out: &mut (u8, Option<u16>)) -> Result<(), Fault> { black_box(out); black_box(Err(Fault::Busy)) }

fn main() {
    let mut out = (0, None);
    let filled = fill(&mut out);
    println!("{} {:?} {:?} {:?}", small(), ratio(), flag(), packed());
    println!("{:?} {:?} {filled:?} {out:?}", wide(black_box("a"), black_box(1)), text());
    black_box(&Swapped as &dyn Scale).weigh(9, 2);
}

//! The forms of constants, and the scopes of their names. Each argument is the compiler's own value.
#![allow(dead_code, unused_variables, unused_parens, unused_imports)]

use std::time::Duration;

type Word = u16;

const K0: u8 = !0;
const K1: u32 = !0u8 as u32;
const K2: i32 = -7 / 2;
const K3: i32 = -7 % 3;
const K4: u8 = 300u32 as u8;
const K5: u32 = 0x1f32;
const K6: u32 = 1 << 2 + 3;
const K7: i8 = 1 << 7;
const K8: Word = !0;
const K9: u8 = 0xF0 << 2;
const K10: u64 = (!0u32 >> 4) as u64;
const K11: u32 = 010;
const K12: u64 = (1 << 31) as u64;
const K13: u32 = -1i32 as u32;
const K14: u32 = !K0 as u32;
const K15: u32 = (K0 << 4) as u32;
const K16: u8 = b'\n';
const K17: u32 = 'é' as u32;
const K18: u8 = 300.7 as u8;
const K19: u32 = 6 | 1 ^ 3 & 2;
const K20: i64 = (!0) as i64;
const K21: u32 = (!1 & K4) as u32;
const K22: u64 = ((1 << 7) as i8 >> 1) as u64;
const K23: u32 = (!0 >> 1) as u32;
const K24: u32 = ((!0 >> 1) & K0) as u32;
const K25: u64 = 0xFFFF_FFFF as u64;
const K26: usize = !(8 - 1);
const K27: u64 = 2u64.pow(40) + u32::BITS as u64;
const K28: usize = size_of::<u16>() * RAW.len();
const K29: u128 = WAIT.as_millis();
const K30: i128 = i128::MIN + 1;
const K31: u32 = a::TWICE + a::UP + b::VIA + a::deep::DEEP;
const K32: u32 = Frame::DOUBLE + Renamed::SIZE;
const K33: u32 = b::MOST;
const K34: u8 = b'}' - 1;
const THIRD: f32 = 1.0 / 3.0;
const WIDENED: f64 = 0.1f32 as f64 + 1e-3 * std::f64::consts::PI;
const JOINED: &'static str = "a{\
    b\x41\u{e9}\t";
const RAW: &str = r#"a\n"b"#;
const WAIT: Duration = Duration::new(1, 500_000_000);
const LETTER: char = 'x';
const USUAL: Level = Level::High;
const LIMIT: u32 = 10;
const N: usize = 99;

#[derive(Clone, Copy)]
enum Level {
    Low,
    High,
}

mod a {
    pub const LIMIT: u32 = 20;
    pub const TWICE: u32 = LIMIT * 2;
    pub const UP: u32 = super::LIMIT + 1;
    pub const CAP: u32 = 5;
    pub const MAX: u32 = 77;
    const GIVEN: u32 = 1;

    pub mod deep {
        use crate::*;
        pub const DEEP: u32 = LIMIT;
    }
}

mod b {
    use crate::a::{self, CAP as N, LIMIT};
    use std::u16::*;
    pub const VIA: u32 = LIMIT + a::CAP;
    pub const MOST: u32 = std::u16::MAX as u32;

    pub fn imports(limit: u32, cap: u32, most: u16) {}

    pub fn call() {
        imports(LIMIT, N, MAX);
    }
}

mod c {
    macro_rules! define {
        ($name:ident) => {
            const $name: u32 = 2;
        };
    }
    define!(GIVEN);

    pub fn made() -> u32 {
        GIVEN
    }
}

struct Frame;
struct Packet;
use Packet as Renamed;

impl Frame {
    const SIZE: u32 = 8;
    const DOUBLE: u32 = Self::SIZE * 2;
}

impl Packet {
    const SIZE: u32 = 16;

    fn method(size: u32) {}
}

fn generic<const N: usize>(size: usize) {}

fn see(limit: u32) {}

fn nested() {
    const LIMIT: u32 = 30;
    see(LIMIT);
    {
        const LIMIT: u32 = 40;
        see(LIMIT + 0);
    }
}

fn integers(all: &[i128]) {}

fn others(third: f32, widened: f64, joined: &str, raw: &str, wait: Duration, letter: char, level: Level) {}

fn main() {
    macro_rules! widened {
        ($($name:ident)*) => { [$($name as i128),*] };
    }
    integers(&widened!(
        K0 K1 K2 K3 K4 K5 K6 K7 K8 K9 K10 K11 K12 K13 K14 K15 K16 K17
        K18 K19 K20 K21 K22 K23 K24 K25 K26 K27 K28 K29 K30 K31 K32 K33 K34
    ));
    others(THIRD, WIDENED, JOINED, RAW, WAIT, LETTER, USUAL);
    b::call();
    c::made();
    Packet::method(Packet::SIZE);
    generic::<3>(3);
    nested();
}

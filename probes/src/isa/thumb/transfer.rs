//! The memory that a load or store accesses (ARMv7-M Architecture Reference Manual, A5.2.4 and
//! A5.3.5 to A5.3.10).

use super::operation::{LR, PC, SP, bits};
use super::values::array;
use crate::isa::{Image, Terms};
use crate::machine::Register;

/// A load or store of consecutive memory.
pub struct Transfer {
    pub loads: bool,
    pub shape: Shape,
    pub start: Terms,
    /// The size of each element, and the general register that it comes from or goes to.
    pub elements: Vec<(u32, Option<u8>)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// Of one general register.
    Single,
    /// Of a list, of a pair, or of floating-point registers.
    Several,
    /// `LDREX`, `STREX` and their kin. Such a store may fail.
    Exclusive,
}

impl Transfer {
    /// That of the instruction at `address`, unless it loads a literal or the program counter alone.
    pub fn at(image: &dyn Image, address: u32) -> Option<Self> {
        let halfword = |address| array(image, address).map(u16::from_le_bytes);
        match halfword(address)? {
            first if super::wide::begins(first) => wide(first, halfword(address.checked_add(2)?)?),
            code => narrow(code),
        }
    }
}

pub fn register(number: impl Into<u32>) -> Register {
    Register(number.into() as u16)
}

fn list(loads: bool, base: u32, registers: u32, is_below: bool) -> Transfer {
    let elements: Vec<_> =
        (0..=PC).filter(|it| registers >> it & 1 == 1).map(|it| (4, Some(it))).collect();
    let offset = if is_below { -4 * elements.len() as i64 } else { 0 };
    Transfer { loads, shape: Shape::Several, start: Terms::of(register(base), offset), elements }
}

fn narrow(code: u16) -> Option<Transfer> {
    let (low, loads) = (|from| bits(code, from, 3), bits(code, 11, 1) == 1);
    let single = |loads, size: u32, number: u32, start| {
        Some(Transfer {
            loads,
            shape: Shape::Single,
            start,
            elements: vec![(size, Some(number as u8))],
        })
    };
    let near = |size: u32| {
        single(loads, size, low(0), Terms::of(register(low(3)), (size * bits(code, 6, 5)).into()))
    };
    match code >> 8 {
        0x50..=0x5f => {
            let start =
                Terms { index: Some((register(low(6)), false)), ..Terms::of(register(low(3)), 0) };
            single(low(9) >= 3, [4, 2, 1, 1, 4, 2, 1, 2][low(9) as usize], low(0), start)
        }
        0x60..=0x6f => near(4),
        0x70..=0x7f => near(1),
        0x80..=0x8f => near(2),
        0x90..=0x9f => {
            single(loads, 4, low(8), Terms::of(register(SP), (4 * bits(code, 0, 8)).into()))
        }
        0xb4..=0xb5 => {
            Some(list(false, SP.into(), bits(code, 0, 8) | bits(code, 8, 1) << LR, true))
        }
        0xbc..=0xbd => Some(list(true, SP.into(), bits(code, 0, 8), false)),
        0xc0..=0xcf => Some(list(loads, low(8), bits(code, 0, 8), false)),
        _ => None,
    }
}

fn wide(first: u16, second: u16) -> Option<Transfer> {
    use Shape::*;
    let flag = |bit| bits(first, bit, 1) == 1;
    let (base, loads, byte) = (bits(first, 0, 4), flag(4), i64::from(bits(second, 0, 8)));
    let (rt, rt2) = (Some(bits(second, 12, 4) as u8), Some(bits(second, 8, 4) as u8));
    let at = |shape, offset, elements| {
        Some(Transfer { loads, shape, start: Terms::of(register(base), offset), elements })
    };
    // Pairs and floating-point registers: the offset counts words, and applies first if bit 8 is set.
    let words = if flag(8) { 4 * if flag(7) { byte } else { -byte } } else { 0 };
    match first >> 8 {
        _ if base == PC.into() => None,
        0xe8..=0xe9 if !flag(6) => Some(list(loads, base, second.into(), flag(8))),
        0xe8..=0xe9 if flag(8) || flag(5) => at(Several, words, vec![(4, rt), (4, rt2)]),
        // Exclusive accesses.
        0xe8 if !flag(7) => at(Exclusive, 4 * byte, vec![(4, rt)]),
        0xe8 => at(Exclusive, 0, vec![(1 << bits(second, 4, 2), None)]),
        0xec..=0xed if bits(first, 5, 4) == 0b0010 || bits(second, 9, 3) != 0b101 => None,
        0xec..=0xed if flag(8) && !flag(5) => {
            at(Several, words, vec![(4 << bits(second, 8, 1), None)])
        }
        0xec..=0xed => at(Several, words, vec![(4 * byte as u32, None)]),
        0xf8..=0xf9 if rt == Some(PC) && loads => None,
        0xf8..=0xf9 => {
            let elements = vec![(1 << bits(first, 5, 2), rt)];
            match (flag(7), bits(second, 8, 4)) {
                (true, _) => at(Single, bits(second, 0, 12).into(), elements),
                (_, 0b1100..=0b1101) => at(Single, -byte, elements),
                (_, 0b1110..) => at(Single, byte, elements),
                (_, 0b1000..) => at(Single, 0, elements),
                _ => {
                    let index = Some((register(bits(second, 0, 4)), bits(second, 4, 2) != 0));
                    Some(Transfer {
                        loads,
                        shape: Single,
                        start: Terms { index, ..Terms::of(register(base), 0) },
                        elements,
                    })
                }
            }
        }
        _ => None,
    }
}

//! The data flow of Thumb instructions (ARMv7-M Architecture Reference Manual, A5.2.4 and A5.3.5 to A5.3.10).

use std::ops::Range;

use super::operation::{Control, LR, PC, SP, Source, bits};
use super::values::{array, word};
use super::{address, decode};
use crate::address::FileAddress;
use crate::isa::{Image, Step, Terms};
use crate::machine::Register;

/// A load or store of consecutive memory.
struct Transfer {
    loads: bool,
    start: Terms,
    /// The size of each element, and the general register that it comes from or goes to.
    elements: Vec<(u32, Option<u8>)>,
}

fn register(number: impl Into<u32>) -> Register {
    Register(number.into() as u16)
}

pub fn is_branch(image: &dyn Image, at: FileAddress) -> bool {
    let control = decode(image, at.0 as u32).map(|(operation, _)| operation.control);
    matches!(control, Some(Control::Call(_) | Control::Jump(_)))
}

pub fn references(image: &dyn Image, range: Range<FileAddress>) -> Vec<(FileAddress, FileAddress)> {
    let data = image.data_in_code(range.clone());
    let (mut found, mut at) = (Vec::new(), range.start.0 as u32 & !1);
    while address(at) < range.end {
        let is_data = data.iter().any(|data| data.contains(&address(at)));
        let (operation, length) =
            decode(image, at).filter(|_| !is_data).unwrap_or((Default::default(), 2));
        let target = match (operation.control, operation.result) {
            (Control::Call(target) | Control::Jump(target), _) => Some(target),
            (_, Some((_, Source::Literal(literal)))) => word(image, literal).map(|it| it & !1),
            _ => None,
        };
        found.extend(
            target.map(address).filter(|it| !range.contains(it)).map(|it| (it, address(at))),
        );
        let Some(next) = at.checked_add(length.into()) else { break };
        at = next;
    }
    found
}

pub fn steps(image: &dyn Image, at: FileAddress) -> Vec<Step> {
    let at = at.0 as u32;
    let Some((operation, length)) = decode(image, at) else { return Vec::new() };
    let halfword = |at| array(image, at).map(u16::from_le_bytes).unwrap_or_default();
    let transfer = match length {
        2 => narrow(halfword(at)),
        _ => wide(halfword(at), halfword(at + 2)),
    };
    let (mut steps, mut loaded) = (Vec::new(), 0_u16);
    if let Some(Transfer { loads, mut start, elements }) = transfer {
        for (bytes, number) in elements {
            let (whole, width) = (number.filter(|&it| bytes == 4 && it != PC), bytes.into());
            loaded |= whole.filter(|_| loads).map_or(0, |number| 1 << number);
            steps.push(match loads {
                true => Step::Load { to: whole.map(register), from: start, width },
                false => Step::Store { from: whole.map(register), to: start, width },
            });
            start.offset += i64::from(bytes);
        }
    }
    let mut clobbers = operation.clobbers;
    if let Some((to, source)) = operation.result {
        let sum = |base: u8, index: u8, is_scaled| Terms {
            index: Some((register(index), is_scaled)),
            ..Terms::of(register(base), 0)
        };
        let from = match source {
            Source::Constant(value) => Some(Terms::constant(value.into())),
            Source::Literal(at) => word(image, at).map(|value| Terms::constant(value.into())),
            Source::Offset(base, offset) => Some(Terms::of(register(base), offset.into())),
            Source::Shifted(base, 0) => Some(Terms::of(register(base), 0)),
            Source::Sum(base, index) => Some(sum(base, index, false)),
            Source::Indexed(base) => Some(sum(base, base, true)),
            // `MOVT` follows the `MOVW` that left the upper half zero.
            Source::Top(base, top) => Some(Terms::of(register(base), i64::from(top) << 16)),
            _ => None,
        };
        match from {
            Some(from) => steps.push(Step::Set { to: register(to), from }),
            None => clobbers |= 1 << to,
        }
    }
    steps.extend(operation.write_back.map(|(base, by)| Step::Set {
        to: register(base),
        from: Terms::of(register(base), by.into()),
    }));
    let clobbered = (0..=LR).filter(|number| (clobbers & !loaded) >> number & 1 == 1);
    steps.extend(clobbered.map(|number| Step::Clobber(register(number))));
    let is_cps = halfword(at) & 0xffe0 == 0xb660;
    let is_msr = halfword(at) & 0xffe0 == 0xf380 && halfword(at + 2) & 0xd000 == 0x8000;
    steps.extend((is_cps || is_msr).then_some(Step::Clobber(Register::MASKS)));
    steps
}

fn list(loads: bool, base: u32, registers: u32, is_below: bool) -> Transfer {
    let elements: Vec<_> =
        (0..=PC).filter(|it| registers >> it & 1 == 1).map(|it| (4, Some(it))).collect();
    let offset = if is_below { -4 * elements.len() as i64 } else { 0 };
    Transfer { loads, start: Terms::of(register(base), offset), elements }
}

fn narrow(code: u16) -> Option<Transfer> {
    let (low, loads) = (|from| bits(code, from, 3), bits(code, 11, 1) == 1);
    let single = |loads, size: u32, number: u32, start| {
        Some(Transfer { loads, start, elements: vec![(size, Some(number as u8))] })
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
    let flag = |bit| bits(first, bit, 1) == 1;
    let (base, loads, byte) = (bits(first, 0, 4), flag(4), i64::from(bits(second, 0, 8)));
    let (rt, rt2) = (Some(bits(second, 12, 4) as u8), Some(bits(second, 8, 4) as u8));
    let at = |offset, elements| {
        Some(Transfer { loads, start: Terms::of(register(base), offset), elements })
    };
    // Pairs and floating-point registers: the offset counts words, and applies first if bit 8 is set.
    let words = if flag(8) { 4 * if flag(7) { byte } else { -byte } } else { 0 };
    match first >> 8 {
        _ if base == PC.into() => None,
        0xe8..=0xe9 if !flag(6) => Some(list(loads, base, second.into(), flag(8))),
        0xe8..=0xe9 if flag(8) || flag(5) => at(words, vec![(4, rt), (4, rt2)]),
        // Exclusive accesses.
        0xe8 if !flag(7) => at(4 * byte, vec![(4, rt)]),
        0xe8 => at(0, vec![(1 << bits(second, 4, 2), None)]),
        0xec..=0xed if bits(first, 5, 4) == 0b0010 || bits(second, 9, 3) != 0b101 => None,
        0xec..=0xed if flag(8) && !flag(5) => at(words, vec![(4 << bits(second, 8, 1), None)]),
        0xec..=0xed => at(words, vec![(4 * byte as u32, None)]),
        0xf8..=0xf9 if rt == Some(PC) && loads => None,
        0xf8..=0xf9 => {
            let elements = vec![(1 << bits(first, 5, 2), rt)];
            match (flag(7), bits(second, 8, 4)) {
                (true, _) => at(bits(second, 0, 12).into(), elements),
                (_, 0b1100..=0b1101) => at(-byte, elements),
                (_, 0b1110..) => at(byte, elements),
                (_, 0b1000..) => at(0, elements),
                _ => {
                    let index = Some((register(bits(second, 0, 4)), bits(second, 4, 2) != 0));
                    Some(Transfer {
                        loads,
                        start: Terms { index, ..Terms::of(register(base), 0) },
                        elements,
                    })
                }
            }
        }
        _ => None,
    }
}

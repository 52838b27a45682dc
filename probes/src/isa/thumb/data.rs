//! The data flow of Thumb instructions.

use std::ops::Range;

use super::operation::{Control, LR, PC, Source};
use super::transfer::{Shape, Transfer, register};
use super::values::{array, word};
use super::{address, decode};
use crate::address::FileAddress;
use crate::isa::{Image, ShortCopy, Step, Terms};
use crate::machine::Register;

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
    let Some((operation, _)) = decode(image, at) else { return Vec::new() };
    let halfword = |at| array(image, at).map(u16::from_le_bytes).unwrap_or_default();
    let (mut steps, mut loaded) = (Vec::new(), 0_u16);
    if let Some(Transfer { loads, mut start, elements, .. }) = Transfer::at(image, at) {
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

pub fn short_copy(image: &dyn Image, at: FileAddress) -> Option<ShortCopy> {
    let at = at.0 as u32;
    let halfword = |at| array(image, at).map(u16::from_le_bytes);
    let first = halfword(at)?;
    let from = match Transfer::at(image, at) {
        Some(Transfer { shape: Shape::Single, loads: true, .. }) => return Some(ShortCopy::Memory),
        Some(Transfer { shape: Shape::Single, elements, .. }) => elements.first()?.1?.into(),
        // `SXTH`, `SXTB`, `UXTH` and `UXTB`, in the wide form only without a rotation.
        _ if first >> 8 == 0xb2 => first >> 3 & 7,
        _ if first & 0xffaf == 0xfa0f => halfword(at + 2).filter(|it| it & 0xf0f0 == 0xf080)? & 15,
        _ => return None,
    };
    Some(ShortCopy::Register(register(from)))
}

//! The encodings of A64, by the groups of the Arm Architecture Reference Manual, C4.1.

use super::memory;
use super::operation::{Control, LR, Operation, SP, Source, Word};
use crate::isa::Guard;
use crate::machine::Register;

/// What the instruction `word` does at the address `pc`.
pub fn decode(word: Word, pc: u64) -> Operation {
    match word.bits(25, 4) {
        0b1000 | 0b1001 => with_immediate(word, pc),
        0b1010 | 0b1011 => branch_or_system(word, pc),
        0b0101 | 0b1101 => with_registers(word),
        0b0111 | 0b1111 => with_vectors(word),
        0b0100 | 0b0110 | 0b1100 | 0b1110 => memory::decode(word, pc),
        0b0010 if word.flag(31) => memory::scalable(word),
        // Of the scalable instructions, only `addvl` and its kin can write the stack pointer.
        0b0010 if word.is(0xffa0_f000, 0x0420_5000) => {
            Operation::default().writing(Some(word.register_or_sp(0)))
        }
        0b0010 => Operation::default().writing(word.register(0)).writing(word.vector(0)),
        // The matrix extension.
        0b0000 if word.flag(31) => {
            Operation::of(Control::System).writing(word.register(0)).writing(word.vector(0))
        }
        _ => Operation::of(Control::Trap),
    }
}

fn with_immediate(word: Word, pc: u64) -> Operation {
    let (is_wide, sets_flags) = (word.flag(31), word.flag(29));
    let (to, to_or_sp) = (word.register(0), Some(word.register_or_sp(0)));
    let constant = |value: u64| Source::Constant(if is_wide { value } else { value & 0xffff_ffff });
    let (plain, first) = (Operation::default(), Operation::default().reading(word.register(5)));
    match word.bits(23, 3) {
        0b000 | 0b001 => {
            let distance = word.signed(5, 19) << 2 | i64::from(word.bits(29, 2));
            let source = match word.flag(31) {
                true => Source::Page((pc & !0xfff).wrapping_add_signed(distance << 12)),
                false => Source::Near(pc.wrapping_add_signed(distance)),
            };
            plain.setting(to, Some(source))
        }
        0b010 => {
            let (from, amount) =
                (word.register_or_sp(5), word.bits(10, 12) << (12 * word.bits(22, 1)));
            let by = if word.flag(30) { -i64::from(amount) } else { amount.into() };
            let source = is_wide.then_some(Source::Offset(from, by));
            plain.reading(Some(from)).setting(if sets_flags { to } else { to_or_sp }, source)
        }
        // `addg` and `subg`, or else a minimum or a maximum.
        0b011 => first.writing(if word.flag(22) { to } else { to_or_sp }),
        0b100 => {
            let is_move = word.bits(29, 2) == 0b01 && word.register(5).is_none();
            let source = bit_mask(word).filter(|_| is_move).map(constant);
            first.setting(if word.bits(29, 2) == 0b11 { to } else { to_or_sp }, source)
        }
        0b101 => {
            let value = u64::from(word.bits(5, 16)) << (16 * word.bits(21, 2));
            match word.bits(29, 2) {
                0b00 => plain.setting(to, Some(constant(!value))),
                0b10 => plain.setting(to, Some(constant(value))),
                _ => plain.reading(to).writing(to),
            }
        }
        // `bfm` keeps a part of its destination.
        0b110 => first.reading(to.filter(|_| word.bits(29, 2) == 0b01)).writing(to),
        _ => first.reading(word.register(16)).writing(to),
    }
}

/// The constant of a logical instruction: a rotated run of ones, repeated.
fn bit_mask(word: Word) -> Option<u64> {
    let size = 1_u32 << (word.bits(22, 1) << 6 | !word.bits(10, 6) & 0x3f).checked_ilog2()?;
    let (ones, rotation) = (word.bits(10, 6) % size + 1, word.bits(16, 6) % size);
    let element = u64::MAX >> (64 - ones);
    let repeated = (0..64).step_by(size as usize).fold(0, |all, shift| all | element << shift);
    Some(u64::rotate_right(repeated, rotation))
}

fn branch_or_system(word: Word, pc: u64) -> Operation {
    let guarded = |guard, target| Operation { guard, ..Operation::of(Control::Jump(target)) };
    let tests = |mask, target| match (word.register(0), word.flag(24)) {
        (Some(number), negated) => {
            let guard = Guard::Zero { register: Register(number.into()), mask, negated };
            guarded(Some(guard), target).reading(Some(number))
        }
        (None, false) => guarded(None, target),
        (None, true) => Operation::of(Control::Padding),
    };
    match word.bits(24, 8) {
        0x14..=0x17 => Operation::of(Control::Jump(word.relative(pc, 0, 26))),
        0x94..=0x97 => Operation::of(Control::Call(word.relative(pc, 0, 26))).writing(Some(LR)),
        0x34 | 0x35 => tests(u32::MAX.into(), word.relative(pc, 5, 19)),
        0xb4 | 0xb5 => tests(u64::MAX, word.relative(pc, 5, 19)),
        0x36 | 0x37 | 0xb6 | 0xb7 => {
            tests(1 << (word.bits(31, 1) << 5 | word.bits(19, 5)), word.relative(pc, 5, 14))
        }
        0x54 => guarded(Guard::of_arm(word.bits(0, 4) as u8), word.relative(pc, 5, 19)),
        // `retaasppc` and `retabsppc`.
        0x55 => Operation::of(Control::Return),
        0xd4 if word.bits(21, 3) == 0 => Operation::of(Control::System).writing(Some(0)),
        0xd5 => system(word),
        0xd6 | 0xd7 => {
            let from = word.register_or_sp(5);
            match word.bits(21, 3) {
                0b000 if from != LR => Operation::of(Control::JumpTo(from)).reading(Some(from)),
                0b001 => Operation::of(Control::CallTo(from)).reading(Some(from)).writing(Some(LR)),
                0b000 | 0b010 => Operation::of(Control::Return),
                _ => Operation::of(Control::Trap),
            }
        }
        _ => Operation::of(Control::Trap),
    }
}

fn system(word: Word) -> Operation {
    if word.is(0xffff_f01f, 0xd503_201f) {
        // Some hints sign or check a pointer, in `x17` or in the link register.
        let signed = match word.bits(5, 7) {
            7 | 24..=31 => Some(LR),
            8 | 10 | 12 | 14 => Some(17),
            _ => None,
        };
        Operation::of(Control::Padding).writing(signed)
    } else if word.is(0xffff_ffe0, 0xd53b_d040) {
        Operation::default().setting(word.register(0), Some(Source::ThreadPointer))
    } else {
        Operation::of(Control::System).writing(word.register(0).filter(|_| word.flag(21)))
    }
}

fn with_registers(word: Word) -> Operation {
    let (to, first, second) = (word.register(0), word.register(5), word.register(16));
    let both = Operation::default().reading(first).reading(second);
    let is_wide_sum = word.bits(30, 2) == 0b10;
    match (word.flag(28), word.bits(21, 4)) {
        (false, 0b0000..=0b0111) => {
            let is_move = word.is(0x7fe0_ffe0, 0x2a00_03e0);
            let copy =
                |from| if word.flag(31) { Source::Offset(from, 0) } else { Source::Low(from) };
            both.setting(to, is_move.then(|| second.map_or(Source::Constant(0), copy)))
        }
        // A sum or difference with an extended register, which may use the stack pointer.
        (false, _) if word.flag(21) => {
            let (base, shift) = (word.register_or_sp(5), word.bits(10, 3) as u8);
            let sum = |index| Source::Sum { base, index, shift, is_signed: word.flag(15) };
            let to = if word.flag(29) { to } else { Some(word.register_or_sp(0)) };
            both.reading(Some(base).filter(|&it| it == SP))
                .setting(to, second.filter(|_| is_wide_sum).map(sum))
        }
        (false, _) => {
            let (shift, is_left) = (word.bits(10, 6) as u8, word.bits(22, 2) == 0);
            let sum = |(base, index)| Source::Sum { base, index, shift, is_signed: false };
            both.setting(to, first.zip(second).filter(|_| is_wide_sum && is_left).map(sum))
        }
        // `rmif` and `setf` write only flags.
        (true, 0b0000) if word.bits(10, 3) != 0 && !word.flag(13) => both,
        // A conditional comparison, with a register or a constant.
        (true, 0b0010) => {
            Operation::default().reading(first).reading(second.filter(|_| !word.flag(11)))
        }
        // With one operand. Those of pointer authentication also read their destination.
        (true, 0b0110) if word.flag(30) => {
            Operation::default().reading(first).reading(to.filter(|_| word.flag(16))).writing(to)
        }
        (true, 0b1000..) => {
            // `madd` and its kin find an element of an array, whose size need be no power of two.
            let is_element = is_wide_sum && !word.flag(15) && word.bits(21, 2) < 2;
            let sum = |(base, index)| Source::Sum { base, index, shift: u8::MAX, is_signed: false };
            let source = word.register(10).zip(first).filter(|_| is_element).map(sum);
            both.reading(word.register(10)).setting(to, source)
        }
        (true, _) => both.writing(to),
    }
}

fn with_vectors(word: Word) -> Operation {
    let plain = Operation::default();
    let (from, to) = (plain.reading(word.vector(5)), word.vector(0));
    if word.is(0x5f20_fc00, 0x1e20_0000) || word.is(0x5f20_0000, 0x1e00_0000) {
        // A conversion, or a move, between a general register and a vector register.
        match word.bits(16, 3) {
            0b010 | 0b011 | 0b111 => plain.reading(word.register(5)).writing(to),
            _ => from.writing(word.register(0)),
        }
    } else if word.is(0xbfe0_ec00, 0x0e00_2c00) {
        // `smov` and `umov`.
        from.writing(word.register(0))
    } else if word.is(0xbfe0_ec00, 0x0e00_0c00) {
        // `dup` and `ins` from a general register.
        plain.reading(word.register(5)).writing(to)
    } else if word.is(0x5f20_1c00, 0x1e20_1000) || word.is(0x9ff8_0400, 0x0f00_0400) {
        plain.setting(to, Some(Source::Float(word.0 >> 5)))
    } else if word.is(0x5f20_3c00, 0x1e20_2000) {
        from.reading(word.vector(16).filter(|_| !word.flag(3)))
    } else if word.is(0x5f20_0c00, 0x1e20_0400) {
        from.reading(word.vector(16))
    } else if word.is(0x5f20_0800, 0x1e20_0800) {
        from.reading(word.vector(16)).writing(to)
    } else if word.is(0x5f00_0000, 0x1f00_0000) {
        from.reading(word.vector(16)).reading(word.vector(10)).writing(to)
    } else {
        from.writing(to)
    }
}

//! The 16-bit instructions (ARMv7-M Architecture Reference Manual, A5.2).

use super::operation::{Control, LR, Operation, PC, SP, Source, bits, relative};
use crate::isa::Guard;
use crate::machine::Register;

/// `pc` is what the instruction reads as the program counter: its address plus four.
pub fn decode(code: u16, pc: u32) -> Operation {
    let low = |from| bits(code, from, 3) as u8;
    let (byte, loads) = (bits(code, 0, 8), bits(code, 11, 1) == 1);
    let transfer = |size, register, base, index| match loads {
        true => Operation::assign(register, Source::Load { size, base, index }),
        false => Operation::store(base),
    };
    match code >> 8 {
        0x00..=0x07 => Operation::assign(low(0), Source::Shifted(low(3), bits(code, 6, 5))),
        0x18..=0x19 => Operation::assign(low(0), Source::Sum(low(3), low(6))),
        0x1a..=0x1b => Operation::assign(low(0), Source::Difference(low(3), low(6))),
        0x1c..=0x1d => Operation::assign(low(0), Source::Offset(low(3), low(6).into())),
        0x1e..=0x1f => Operation::assign(low(0), Source::Offset(low(3), -i32::from(low(6)))),
        0x20..=0x27 => Operation::assign(low(8), Source::Constant(byte)),
        0x30..=0x37 => Operation::assign(low(8), Source::Offset(low(8), byte as i32)),
        0x38..=0x3f => Operation::assign(low(8), Source::Offset(low(8), -(byte as i32))),
        // Comparisons.
        0x28..=0x2f | 0x45 => Operation::default(),
        0x42 if bits(code, 6, 2) != 1 => Operation::default(),
        0x08..=0x17 | 0x40..=0x43 | 0xb2 | 0xba => Operation::clobber(&[low(0)]),
        0x44 | 0x46 | 0x47 => high_registers(code),
        0x48..=0x4f => {
            let address = (pc & !3).wrapping_add(4 * byte);
            let load = Operation::assign(low(8), Source::Literal(address));
            Operation { literal: Some((address, 4)), ..load }
        }
        0x50..=0x55 => Operation::store(low(3)),
        0x56..=0x57 | 0x5e..=0x5f => Operation::clobber(&[low(0)]),
        0x58..=0x5d => transfer(4 >> bits(code, 9, 2), low(0), low(3), Some(low(6))),
        0x60..=0x6f => transfer(4, low(0), low(3), None),
        0x70..=0x7f => transfer(1, low(0), low(3), None),
        0x80..=0x8f => transfer(2, low(0), low(3), None),
        0x90..=0x9f => transfer(4, low(8), SP, None),
        0xa0..=0xa7 => {
            Operation::assign(low(8), Source::Constant((pc & !3).wrapping_add(4 * byte)))
        }
        0xa8..=0xaf => Operation::assign(low(8), Source::Offset(SP, 4 * byte as i32)),
        0xb0 => {
            let amount = 4 * bits(code, 0, 7) as i32;
            Operation::assign(SP, Source::Offset(SP, if byte < 0x80 { amount } else { -amount }))
        }
        0xb1 | 0xb3 | 0xb9 | 0xbb => {
            let target = pc.wrapping_add(bits(code, 9, 1) << 6 | bits(code, 3, 5) << 1);
            let (register, mask) = (Register(low(0).into()), u32::MAX.into());
            let guard = Some(Guard::Zero { register, mask, negated: loads });
            Operation { guard, ..Operation::control(Control::Jump(target)) }
        }
        0xb4..=0xb5 => {
            Operation::multiple(SP, (byte | bits(code, 8, 1) << LR) as u16, false, Some(-4))
        }
        0xbc..=0xbd => {
            Operation::multiple(SP, (byte | bits(code, 8, 1) << PC) as u16, true, Some(4))
        }
        0xbf if byte == 0 => Operation::control(Control::Padding),
        0xbf if byte & 0xf != 0 => Operation::control(Control::IfThen(byte as u8)),
        // `CPS`, `BKPT`, the hints that wait, and `SVC`. The last two may return a result.
        0xb6 | 0xbf => Operation::control(Control::System),
        0xbe | 0xdf => Operation { control: Control::System, ..Operation::clobber(&[0, 1, 2, 3]) },
        0xc0..=0xcf => {
            let writes_back = !loads || byte >> low(8) & 1 == 0;
            Operation::multiple(low(8), byte as u16, loads, writes_back.then_some(4))
        }
        0xd0..=0xdd => {
            let jump = Operation::control(Control::Jump(relative(pc, byte << 1, 9)));
            Operation { guard: Guard::of_arm(bits(code, 8, 4) as u8), ..jump }
        }
        0xe0..=0xe7 => Operation::control(Control::Jump(relative(pc, bits(code, 0, 11) << 1, 12))),
        _ => Operation::control(Control::Trap),
    }
}

fn high_registers(code: u16) -> Operation {
    let (to, from) = ((bits(code, 7, 1) << 3 | bits(code, 0, 3)) as u8, bits(code, 3, 4) as u8);
    match code >> 8 {
        0x44 if to == PC => Operation::control(Control::JumpBy(from)),
        0x44 => Operation::assign(to, Source::Sum(to, from)),
        0x46 if to == from => Operation::control(Control::Padding),
        0x46 => Operation::assign(to, Source::Offset(from, 0)),
        _ if bits(code, 7, 1) == 1 => Operation::control(Control::CallTo(from)),
        _ => Operation::assign(PC, Source::Offset(from, 0)),
    }
}

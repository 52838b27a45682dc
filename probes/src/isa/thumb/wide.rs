//! The 32-bit instructions (ARMv7-M Architecture Reference Manual, A5.3).

use super::operation::{Control, Operation, PC, SP, Source, bits, relative};
use crate::isa::Guard;

const ADD: u32 = 0b1000;
const SUB: u32 = 0b1101;
const ORR: u32 = 0b0010;

/// Whether an instruction that begins with this halfword has a second one.
pub fn begins(first: u16) -> bool {
    first >= 0xe800
}

/// `pc` is the instruction's address plus four. `None` for the loop instructions of ARMv8.1-M,
/// which jump without a branch being run.
pub fn decode(first: u16, second: u16, pc: u32) -> Option<Operation> {
    let wide = Wide { first, second, pc };
    Some(match first >> 8 {
        0xe8..=0xe9 if !wide.flag(6) => wide.multiple(),
        0xe8..=0xe9 => wide.dual(),
        0xea..=0xeb => wide.with_register(),
        0xf0..=0xf7 if second >> 15 == 1 => wide.branch()?,
        0xf0..=0xf7 if wide.flag(9) => wide.with_plain_constant(),
        0xf0..=0xf7 => wide.with_constant(),
        0xf8..=0xf9 => wide.single(),
        0xfb if wide.flag(7) => Operation::clobber(&[wide.rt(), wide.rd()]),
        0xfa..=0xfb => Operation::clobber(&[wide.rd()]),
        _ => wide.coprocessor(),
    })
}

struct Wide {
    first: u16,
    second: u16,
    pc: u32,
}

impl Wide {
    fn flag(&self, bit: u32) -> bool {
        bits(self.first, bit, 1) == 1
    }

    fn loads(&self) -> bool {
        self.flag(4)
    }

    fn rn(&self) -> u8 {
        bits(self.first, 0, 4) as u8
    }

    fn rt(&self) -> u8 {
        bits(self.second, 12, 4) as u8
    }

    fn rd(&self) -> u8 {
        bits(self.second, 8, 4) as u8
    }

    fn rm(&self) -> u8 {
        bits(self.second, 0, 4) as u8
    }

    /// An offset with the sign that the instruction gives it.
    fn signed(&self, offset: u32) -> i32 {
        if self.flag(7) { offset as i32 } else { -(offset as i32) }
    }

    fn literal(&self, offset: u32) -> u32 {
        (self.pc & !3).wrapping_add_signed(self.signed(offset))
    }

    /// Where the destination is the program counter, only the flags are set.
    fn compute(&self, source: Source) -> Operation {
        if self.rd() == PC { Operation::default() } else { Operation::assign(self.rd(), source) }
    }

    fn multiple(&self) -> Operation {
        let step = self.flag(5).then_some(self.signed(4));
        Operation::multiple(self.rn(), self.second, self.loads(), step)
    }

    fn dual(&self) -> Operation {
        if self.first & 0xfff0 == 0xe8d0 && self.second & 0xffe0 == 0xf000 {
            return Operation::control(match self.rn() {
                PC => Control::TableBranch(1 << bits(self.second, 4, 1)),
                _ => Control::JumpTo(Source::Unknown),
            });
        }
        match (self.flag(8) || self.flag(5), self.loads()) {
            (true, _) => self.block(&[self.rt(), self.rd()], 8),
            (false, true) => Operation::clobber(&[self.rt()]),
            // An exclusive store leaves its status in a register.
            (false, false) => {
                let status = if self.flag(7) { self.rm() } else { self.rd() };
                Operation { store: Some(self.rn()), ..Operation::clobber(&[status]) }
            }
        }
    }

    /// A load or store of a pair of registers, or of floating-point registers.
    fn block(&self, loaded: &[u8], size: u32) -> Operation {
        let offset = 4 * bits(self.second, 0, 8);
        let access =
            if self.loads() { Operation::clobber(loaded) } else { Operation::store(self.rn()) };
        match self.rn() {
            PC => Operation {
                literal: (!self.flag(5)).then(|| (self.literal(offset), size)),
                ..access
            },
            base => Operation {
                write_back: self.flag(5).then_some((base, self.signed(offset))),
                ..access
            },
        }
    }

    fn coprocessor(&self) -> Operation {
        match (self.flag(9), self.loads()) {
            (true, true) if bits(self.second, 4, 1) == 1 => Operation::clobber(&[self.rt()]),
            (true, _) => Operation::default(),
            (false, _) if bits(self.first, 5, 4) != 0b0010 => {
                self.block(&[], 4 << bits(self.second, 8, 1))
            }
            (false, true) => Operation::clobber(&[self.rt(), self.rn()]),
            (false, false) => Operation::default(),
        }
    }

    fn single(&self) -> Operation {
        let (size, base) = (1 << bits(self.first, 5, 2), self.rn());
        let has_short_offset = base != PC && !self.flag(7) && bits(self.second, 11, 1) == 1;
        let write_back = (has_short_offset && bits(self.second, 8, 1) == 1).then(|| {
            let offset = bits(self.second, 0, 8) as i32;
            (base, if bits(self.second, 9, 1) == 1 { offset } else { -offset })
        });
        let literal = (base == PC).then(|| (self.literal(bits(self.second, 0, 12)), size));
        let index = (!self.flag(7) && !has_short_offset).then_some(self.rm());
        let access = match (self.rt(), literal) {
            _ if !self.loads() => Operation::store(base),
            // A hint to preload.
            (PC, _) if size != 4 => return Operation::default(),
            (PC, _) if matches!(write_back, Some((SP, 1..))) => Operation::control(Control::Pop),
            (to, Some((address, 4))) => Operation::assign(to, Source::Literal(address)),
            (to, Some(_)) => Operation::clobber(&[to]),
            (to, None) => Operation::assign(to, Source::Load { size, base, index }),
        };
        Operation { write_back, literal, ..access }
    }

    fn with_register(&self) -> Operation {
        let shift = bits(self.second, 12, 3) << 2 | bits(self.second, 6, 2);
        self.compute(match (bits(self.first, 5, 4), bits(self.second, 4, 2), shift) {
            (ADD, 0, 0) => Source::Sum(self.rn(), self.rm()),
            (ADD, 0, _) => Source::Indexed(self.rn()),
            (SUB, 0, 0) => Source::Difference(self.rn(), self.rm()),
            (ORR, 0, _) if self.rn() == PC => Source::Shifted(self.rm(), shift),
            _ => Source::Unknown,
        })
    }

    fn twelve_bits(&self) -> u32 {
        bits(self.first, 10, 1) << 11 | bits(self.second, 12, 3) << 8 | bits(self.second, 0, 8)
    }

    fn with_constant(&self) -> Operation {
        let (packed, byte) = (self.twelve_bits(), bits(self.second, 0, 8));
        let constant = match packed >> 8 {
            0 => byte,
            1 => byte * 0x0001_0001,
            2 => byte * 0x0100_0100,
            3 => byte * 0x0101_0101,
            _ => (byte | 0x80).rotate_right(packed >> 7),
        };
        self.compute(match bits(self.first, 5, 4) {
            ADD => Source::Offset(self.rn(), constant as i32),
            SUB => Source::Offset(self.rn(), (constant as i32).wrapping_neg()),
            ORR if self.rn() == PC => Source::Constant(constant),
            _ => Source::Unknown,
        })
    }

    fn with_plain_constant(&self) -> Operation {
        let (short, long) = (self.twelve_bits(), u32::from(self.rn()) << 12 | self.twelve_bits());
        let offset = if self.flag(7) { -(short as i32) } else { short as i32 };
        self.compute(match (bits(self.first, 4, 5), self.rn()) {
            (0b00000 | 0b01010, PC) => Source::Constant((self.pc & !3).wrapping_add_signed(offset)),
            (0b00000 | 0b01010, base) => Source::Offset(base, offset),
            (0b00100, _) => Source::Constant(long),
            (0b01100, _) => Source::Top(self.rd(), long),
            _ => Source::Unknown,
        })
    }

    fn branch(&self) -> Option<Operation> {
        let (sign, low) = (bits(self.first, 10, 1), bits(self.second, 0, 11) << 1);
        let (j1, j2) = (bits(self.second, 13, 1), bits(self.second, 11, 1));
        let high = sign << 24 | (j1 ^ sign ^ 1) << 23 | (j2 ^ sign ^ 1) << 22;
        let far = relative(self.pc, high | bits(self.first, 0, 10) << 12 | low, 25);
        let condition = Guard::of_arm(bits(self.first, 6, 4) as u8);
        Some(match self.second & 0x5000 {
            0x5000 => Operation::control(Control::Call(far)),
            0x1000 => Operation::control(Control::Jump(far)),
            0x4000 => return None,
            _ if condition.is_some() => {
                let distance =
                    sign << 20 | j2 << 19 | j1 << 18 | bits(self.first, 0, 6) << 12 | low;
                let jump = Operation::control(Control::Jump(relative(self.pc, distance, 21)));
                Operation { guard: condition, ..jump }
            }
            _ if sign == 1 => Operation::control(Control::Trap),
            _ if (self.first, self.second) == (0xf3af, 0x8000) => {
                Operation::control(Control::Padding)
            }
            // `MRS`
            _ if self.first & 0xffe0 == 0xf3e0 => Operation::clobber(&[self.rd()]),
            _ => Operation::control(Control::System),
        })
    }
}

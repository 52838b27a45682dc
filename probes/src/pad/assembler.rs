//! Encodes the few x86-64 instructions that checks are made of.

use std::ops::Range;

/// Registers by their numbers in an instruction.
pub const RAX: u8 = 0;
pub const RCX: u8 = 1;
pub const RDX: u8 = 2;
const RSP: u8 = 4;

/// How many temporaries a check may have.
pub const TEMPORARIES: u16 = 96;

/// Which word of the thread's area a temporary is. The stack is no place for one, since a fibre's
/// may have no byte to spare. No signal handler's check can overwrite it, since a thread is taken
/// out of its pad before it gets a signal.
pub const fn temporary_word(index: u16) -> usize {
    1 + index as usize
}

#[derive(Clone, Copy)]
pub enum Operand {
    Register(u8),
    Temporary(u16),
    /// `[rax + offset]`
    Pointee(i32),
    /// `gs:[offset]`, in the thread's area.
    Area(i32),
    /// `gs:[rcx + offset]`
    Record(i32),
}

/// A condition code.
#[derive(Clone, Copy)]
pub struct Flag(u8);

impl Flag {
    pub const OVERFLOW: Self = Self(0x0);
    pub const BELOW: Self = Self(0x2);
    pub const ABOVE_OR_EQUAL: Self = Self(0x3);
    pub const EQUAL: Self = Self(0x4);
    pub const NOT_EQUAL: Self = Self(0x5);
    pub const BELOW_OR_EQUAL: Self = Self(0x6);
    pub const ABOVE: Self = Self(0x7);
    pub const SIGN: Self = Self(0x8);
    pub const NO_PARITY: Self = Self(0xb);
    pub const LESS: Self = Self(0xc);
    pub const GREATER_OR_EQUAL: Self = Self(0xd);
    pub const LESS_OR_EQUAL: Self = Self(0xe);

    /// The low four bits of an opcode that tests it.
    pub fn code(self) -> u8 {
        self.0
    }

    fn opposite(self) -> Self {
        Self(self.0 ^ 1)
    }
}

/// An operation of the form `register = register op operand`.
#[derive(Clone, Copy)]
pub enum Arithmetic {
    Add = 0,
    Or = 1,
    And = 4,
    Subtract = 5,
    Xor = 6,
    Compare = 7,
}

#[derive(Clone, Copy)]
pub enum Shift {
    Left = 4,
    Right = 5,
    RightSigned = 7,
}

/// A jump that waits for [`Assembler::land`].
#[must_use]
pub struct Forward(usize);

#[derive(Default)]
pub struct Assembler {
    pub code: Vec<u8>,
    /// The latest code that made `rax` from a flag, unless a jump lands behind it.
    last_set: Option<(Range<usize>, Flag)>,
}

impl Assembler {
    pub fn bytes(&mut self, bytes: &[u8]) {
        self.code.extend(bytes);
    }

    /// An instruction with a ModRM byte. `field` is a register, or the rest of the opcode.
    pub fn encode(&mut self, prefix: &[u8], wide: bool, opcode: &[u8], field: u8, at: Operand) {
        if matches!(at, Operand::Area(_) | Operand::Record(_) | Operand::Temporary(_)) {
            self.code.push(0x65);
        }
        self.bytes(prefix);
        let extension = if let Operand::Register(register) = at { register >> 3 } else { 0 };
        let rex = u8::from(wide) << 3 | (field >> 3) << 2 | extension;
        if rex != 0 {
            self.code.push(0x40 | rex);
        }
        self.bytes(opcode);
        let field = (field & 7) << 3;
        let (form, offset): (&[u8], _) = match at {
            Operand::Register(register) => return self.code.push(0xc0 | field | register & 7),
            Operand::Temporary(index) => (&[field | RSP, 0x25], 8 * temporary_word(index) as i32),
            Operand::Pointee(offset) if let Ok(short) = i8::try_from(offset) => {
                return self.bytes(&[0x40 | field | RAX, short.cast_unsigned()]);
            }
            Operand::Pointee(offset) => (&[0x80 | field | RAX], offset),
            Operand::Area(offset) => (&[field | RSP, 0x25], offset),
            Operand::Record(offset) => (&[0x80 | field | RCX], offset),
        };
        self.bytes(form);
        self.bytes(&offset.to_le_bytes());
    }

    pub fn wide(&mut self, opcode: &[u8], field: u8, at: Operand) {
        self.encode(&[], true, opcode, field, at);
    }

    pub fn load(&mut self, register: u8, from: Operand) {
        self.wide(&[0x8b], register, from);
    }

    pub fn store(&mut self, to: Operand, register: u8) {
        self.wide(&[0x89], register, to);
    }

    pub fn store_constant(&mut self, to: Operand, value: i32) {
        self.wide(&[0xc7], 0, to);
        self.bytes(&value.to_le_bytes());
    }

    /// Compares the byte at an offset from `rax`.
    pub fn compare_byte(&mut self, offset: i32, byte: u8) {
        self.encode(&[], false, &[0x80], Arithmetic::Compare as u8, Operand::Pointee(offset));
        self.bytes(&[byte]);
    }

    /// Sets one of the first eight registers, and leaves the flags alone.
    pub fn constant(&mut self, register: u8, bits: u64) {
        if let Ok(small) = u32::try_from(bits) {
            self.bytes(&[0xb8 | register]);
            self.bytes(&small.to_le_bytes());
        } else {
            self.bytes(&[0x48, 0xb8 | register]);
            self.bytes(&bits.to_le_bytes());
        }
    }

    pub fn apply(&mut self, op: Arithmetic, register: u8, operand: Operand) {
        self.wide(&[(op as u8) << 3 | 3], register, operand);
    }

    /// The other way round: `operand = operand op register`.
    pub fn apply_to(&mut self, op: Arithmetic, operand: Operand, register: u8) {
        self.wide(&[(op as u8) << 3 | 1], register, operand);
    }

    pub fn apply_constant(&mut self, op: Arithmetic, operand: Operand, value: i32) {
        let (opcode, length) = if i8::try_from(value).is_ok() { (0x83, 1) } else { (0x81, 4) };
        self.wide(&[opcode], op as u8, operand);
        self.bytes(&value.to_le_bytes()[..length]);
    }

    pub fn test(&mut self, register: u8) {
        self.wide(&[0x85], register, Operand::Register(register));
    }

    /// Shifts `rax`.
    pub fn shift(&mut self, shift: Shift, amount: u8) {
        if amount > 0 {
            self.wide(&[0xc1], shift as u8, Operand::Register(RAX));
            self.code.push(amount);
        }
    }

    /// Shifts `rax` by `cl`.
    pub fn shift_by_rcx(&mut self, shift: Shift) {
        self.wide(&[0xd3], shift as u8, Operand::Register(RAX));
    }

    /// Makes one of the first four registers one or zero, and leaves the flags alone.
    pub fn set(&mut self, register: u8, flag: Flag) {
        let start = self.code.len();
        self.encode(&[], false, &[0x0f, 0x90 | flag.code()], 0, Operand::Register(register));
        self.encode(&[], false, &[0x0f, 0xb6], register, Operand::Register(register));
        self.last_set = (register == RAX).then_some((start..self.code.len(), flag));
    }

    /// Gives a flag that is set if `rax` is zero, and may spoil `rax`. Where that was only just made
    /// from a flag, the code for it is taken back.
    pub fn zero_flag(&mut self) -> Flag {
        match self.last_set.take().filter(|(code, _)| code.end == self.code.len()) {
            Some((code, flag)) => {
                self.code.truncate(code.start);
                flag.opposite()
            }
            None => {
                self.test(RAX);
                Flag::EQUAL
            }
        }
    }

    /// An operation on two vector registers.
    pub fn vector(&mut self, prefix: u8, opcode: u8, to: u8, from: u8) {
        self.encode(&[prefix], false, &[0x0f, opcode], to, Operand::Register(from));
    }

    pub fn move_to_vector(&mut self, vector: u8, register: u8) {
        self.encode(&[0x66], true, &[0x0f, 0x6e], vector, Operand::Register(register));
    }

    pub fn move_from_vector(&mut self, register: u8, vector: u8) {
        self.encode(&[0x66], true, &[0x0f, 0x7e], vector, Operand::Register(register));
    }

    /// Jumps, if `flag` is set or there is none, to `target` bytes from the start of the code.
    pub fn jump(&mut self, flag: Option<Flag>, target: i32) {
        match flag {
            Some(flag) => self.bytes(&[0x0f, 0x80 | flag.code()]),
            None => self.code.push(0xe9),
        }
        self.bytes(&(target - self.here() - 4).to_le_bytes());
    }

    pub fn jump_forward(&mut self, flag: Option<Flag>) -> Forward {
        self.jump(flag, 0);
        Forward(self.code.len())
    }

    pub fn land(&mut self, Forward(end): Forward) {
        self.last_set = None;
        let distance = (self.code.len() - end) as i32;
        self.code[end - 4..end].copy_from_slice(&distance.to_le_bytes());
    }

    /// Drops the code from `start` on.
    pub fn take_back(&mut self, start: i32) {
        self.code.truncate(start as usize);
        self.last_set = None;
    }

    pub fn here(&self) -> i32 {
        self.code.len() as i32
    }
}

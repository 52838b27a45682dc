//! Compiles the operators on integers and floats.

use super::{ARITHMETIC, Class, Compiled, Compiler, TEXT, VECTORS};
use crate::pad::assembler::{Arithmetic, Flag, Operand, RAX, RCX, RDX, Shift};
use crate::plan::{BinaryOp, Expr, FloatFormat, UnaryOp};

impl Compiler {
    /// Moves a number into a vector register, unless it would be rounded.
    fn make_float(&mut self, vector: u8, register: u8, class: Class) -> Compiled<()> {
        self.uses_floats = true;
        if class == Class::Float {
            self.out.move_to_vector(vector, register);
            return Ok(());
        }
        self.make_signed(register, class)?;
        self.out.encode(&[0xf2], true, &[0x0f, 0x2a], vector, Operand::Register(register));
        self.truncate(RDX, vector);
        self.out.apply(Arithmetic::Compare, RDX, Operand::Register(register));
        self.give_up(Flag::NOT_EQUAL);
        Ok(())
    }

    fn truncate(&mut self, register: u8, vector: u8) {
        self.out.encode(&[0xf2], true, &[0x0f, 0x2c], register, Operand::Register(vector));
    }

    pub(super) fn unary(&mut self, op: UnaryOp, value: &Expr) -> Compiled {
        const CONVERT: u8 = 0x5a;
        let (class, [vector, _]) = (self.value(value)?, VECTORS);
        match (op, class) {
            (UnaryOp::Not, _) => {
                class.integer()?;
                let is_zero = self.out.zero_flag();
                self.out.set(RAX, is_zero);
                return Ok(Class::Natural);
            }
            (UnaryOp::Negate | UnaryOp::Abs, Class::Float) => {
                let flip_or_clear = if op == UnaryOp::Negate { 7 } else { 6 };
                self.out.wide(&[0x0f, 0xba], flip_or_clear, Operand::Register(RAX));
                self.out.bytes(&[63]);
                return Ok(Class::Float);
            }
            (UnaryOp::Negate | UnaryOp::Abs, _) => {
                self.make_signed(RAX, class)?;
                self.out.load(RCX, Operand::Register(RAX));
                self.out.wide(&[0xf7], 3, Operand::Register(RAX));
                self.give_up(Flag::OVERFLOW);
                if op == UnaryOp::Abs {
                    self.out.wide(&[0x0f, 0x40 | Flag::SIGN.code()], RAX, Operand::Register(RCX));
                }
                return Ok(Class::Signed);
            }
            (UnaryOp::Truncate, Class::Float) => {
                self.make_float(vector, RAX, class)?;
                self.truncate(RAX, vector);
                // What is out of range gives the least integer, from which one cannot be taken.
                self.out.apply_constant(Arithmetic::Compare, Operand::Register(RAX), 1);
                self.give_up(Flag::OVERFLOW);
                return Ok(Class::Signed);
            }
            (UnaryOp::Truncate, _) => return class.integer(),
            (UnaryOp::FromBits(_), Class::Float) => return Err(ARITHMETIC),
            (UnaryOp::FromBits(FloatFormat::Double), _) => return Ok(Class::Float),
            (UnaryOp::FromBits(FloatFormat::Single), _) => {
                self.make_float(vector, RAX, Class::Float)?;
                self.out.vector(0xf3, CONVERT, vector, vector);
            }
            (UnaryOp::ToDouble, _) => self.make_float(vector, RAX, class)?,
            (UnaryOp::ToSingle, _) => {
                self.make_float(vector, RAX, class)?;
                self.out.vector(0xf2, CONVERT, vector, vector);
                self.out.vector(0xf3, CONVERT, vector, vector);
            }
            (UnaryOp::Length | UnaryOp::Character | UnaryOp::Byte, _) => return Err(TEXT),
            _ => return Err(ARITHMETIC),
        }
        self.out.move_from_vector(RAX, vector);
        Ok(Class::Float)
    }

    pub(super) fn binary(&mut self, op: BinaryOp, left: &Expr, right: &Expr) -> Compiled {
        let (left, right) = self.pair(left, right)?;
        if left == Class::Float || right == Class::Float {
            return self.on_floats(op, left, right);
        }
        let can_go_negative = matches!(
            op,
            BinaryOp::Add | BinaryOp::Subtract | BinaryOp::Multiply | BinaryOp::ShiftLeft
        );
        let unsigned = left.is_unsigned() && right.is_unsigned() && !can_go_negative;
        if !unsigned {
            self.make_signed(RAX, left)?;
            self.make_signed(RCX, right)?;
        }
        self.on_integers(op, unsigned)?;
        Ok(match op {
            BinaryOp::Equal | BinaryOp::NotEqual | BinaryOp::Less | BinaryOp::LessOrEqual => {
                Class::Natural
            }
            _ if !unsigned => Class::Signed,
            _ if left == Class::Natural && right == Class::Natural => Class::Natural,
            _ => Class::Unsigned,
        })
    }

    fn on_integers(&mut self, op: BinaryOp, unsigned: bool) -> Compiled<()> {
        let right = Operand::Register(RCX);
        let (less, at_most, at_least) = match unsigned {
            true => (Flag::BELOW, Flag::BELOW_OR_EQUAL, Flag::ABOVE_OR_EQUAL),
            false => (Flag::LESS, Flag::LESS_OR_EQUAL, Flag::GREATER_OR_EQUAL),
        };
        let mut compare = |flag| {
            self.out.apply(Arithmetic::Compare, RAX, right);
            self.out.set(RAX, flag);
        };
        match op {
            BinaryOp::Equal => compare(Flag::EQUAL),
            BinaryOp::NotEqual => compare(Flag::NOT_EQUAL),
            BinaryOp::Less => compare(less),
            BinaryOp::LessOrEqual => compare(at_most),
            BinaryOp::BitAnd => self.out.apply(Arithmetic::And, RAX, right),
            BinaryOp::BitOr => self.out.apply(Arithmetic::Or, RAX, right),
            BinaryOp::BitXor => self.out.apply(Arithmetic::Xor, RAX, right),
            BinaryOp::Add | BinaryOp::Subtract | BinaryOp::Multiply => {
                match op {
                    BinaryOp::Add => self.out.apply(Arithmetic::Add, RAX, right),
                    BinaryOp::Subtract => self.out.apply(Arithmetic::Subtract, RAX, right),
                    _ => self.out.wide(&[0x0f, 0xaf], RAX, right),
                }
                self.give_up(Flag::OVERFLOW);
            }
            BinaryOp::Min | BinaryOp::Max => {
                let take_right = if op == BinaryOp::Min { at_least } else { less };
                self.out.apply(Arithmetic::Compare, RAX, right);
                self.out.wide(&[0x0f, 0x40 | take_right.code()], RAX, right);
            }
            BinaryOp::Divide | BinaryOp::Remainder => {
                // The processor would fault on zero, and on -1 with the least integer.
                for divisor in [0, -1] {
                    self.out.apply_constant(Arithmetic::Compare, right, divisor);
                    self.give_up(Flag::EQUAL);
                }
                const SIGN_INTO_RDX: [u8; 2] = [0x48, 0x99];
                if unsigned {
                    self.out.constant(RDX, 0)
                } else {
                    self.out.bytes(&SIGN_INTO_RDX)
                }
                self.out.wide(&[0xf7], if unsigned { 6 } else { 7 }, right);
                if op == BinaryOp::Remainder {
                    self.out.load(RAX, Operand::Register(RDX));
                }
            }
            BinaryOp::ShiftLeft | BinaryOp::ShiftRight => {
                self.out.apply_constant(Arithmetic::Compare, right, 63);
                self.give_up(Flag::ABOVE);
                if op == BinaryOp::ShiftRight {
                    self.out.shift_by_rcx(if unsigned { Shift::Right } else { Shift::RightSigned });
                    return Ok(());
                }
                self.out.load(RDX, Operand::Register(RAX));
                self.out.shift_by_rcx(Shift::Left);
                self.out.shift_by_rcx(Shift::RightSigned);
                self.out.apply(Arithmetic::Compare, RAX, Operand::Register(RDX));
                self.give_up(Flag::NOT_EQUAL);
                self.out.shift_by_rcx(Shift::Left);
            }
            BinaryOp::Contains
            | BinaryOp::StartsWith
            | BinaryOp::EndsWith
            | BinaryOp::ComparePaths => return Err(TEXT),
        }
        Ok(())
    }

    fn on_floats(&mut self, op: BinaryOp, left: Class, right: Class) -> Compiled {
        let [first, second] = VECTORS;
        self.make_float(first, RAX, left)?;
        self.make_float(second, RCX, right)?;
        let opcode = match op {
            BinaryOp::Add => 0x58,
            BinaryOp::Multiply => 0x59,
            BinaryOp::Subtract => 0x5c,
            BinaryOp::Divide => {
                // Doubling drops the sign, and leaves zero of a zero.
                self.out.apply(Arithmetic::Add, RCX, Operand::Register(RCX));
                self.give_up(Flag::EQUAL);
                0x5e
            }
            _ => return self.compare_floats(op),
        };
        self.out.vector(0xf2, opcode, first, second);
        self.out.move_from_vector(RAX, first);
        Ok(Class::Float)
    }

    /// The right side is compared with the left, since a NaN counts as below, equal and of parity.
    fn compare_floats(&mut self, op: BinaryOp) -> Compiled {
        self.out.vector(0x66, 0x2e, VECTORS[1], VECTORS[0]);
        match op {
            BinaryOp::Less => self.out.set(RAX, Flag::ABOVE),
            BinaryOp::LessOrEqual => self.out.set(RAX, Flag::ABOVE_OR_EQUAL),
            BinaryOp::Equal | BinaryOp::NotEqual => {
                self.out.set(RAX, Flag::EQUAL);
                self.out.set(RCX, Flag::NO_PARITY);
                self.out.apply(Arithmetic::And, RAX, Operand::Register(RCX));
                if op == BinaryOp::NotEqual {
                    self.out.apply_constant(Arithmetic::Xor, Operand::Register(RAX), 1);
                }
            }
            _ => return Err(ARITHMETIC),
        }
        Ok(Class::Natural)
    }
}

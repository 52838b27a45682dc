//! Compiles a plan into code that leaves its value in `rax`.
//!
//! The code works on 64 bits and knows no unknown. Wherever that would not give what the
//! interpreter gives, it gives up.

mod arithmetic;
mod record;
mod search;
mod text;

pub use record::Cursor;

use super::Obstacle;
use super::assembler::{Arithmetic, Assembler, Flag, Operand, RAX, RCX, RDX, Shift};
use crate::address::LoadBias;
use crate::machine::Register;
use crate::plan::{BinaryOp, Expr, Local, Op, Scalar, UnaryOp, When};

/// The registers that a check uses. It keeps the program's values in its first temporaries.
pub const SCRATCH: [u8; 3] = [RAX, RCX, RDX];
/// The vector registers that it uses for floats.
pub const VECTORS: [u8; 2] = [14, 15];
/// Where the trap that gives up lies, from the start of the compiled code.
pub const GIVE_UP: i32 = -6;

/// The general registers in the order of their DWARF numbers.
const GENERAL: [u8; 16] = [0, 2, 1, 3, 6, 7, 5, 4, 8, 9, 10, 11, 12, 13, 14, 15];
const FIRST_VECTOR: u16 = 17;
const MOST_NODES: u32 = 2_000;
/// A signal makes a check start again, so none may take long.
const MOST_TURNS: i32 = 1024;
/// An offset that wraps an address around by less than this leads to a page that is never mapped.
const PAGE: i32 = 4096;

const TOO_COMPLEX: Obstacle = "a condition takes too many steps";
const TOO_WIDE: Obstacle = "a condition works on more than 64 bits";
const TEXT: Obstacle = "a condition reads UTF-16, or compares texts within a look-up";
const ARITHMETIC: Obstacle = "a condition uses an operation on floats that pads lack";

type Compiled<T = Class> = Result<T, Obstacle>;

/// What the 64 bits of a value mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Signed,
    Unsigned,
    /// Below 2^63, so it is both.
    Natural,
    /// The low half of a vector register.
    Low,
    Float,
    /// The code has given up before.
    Never,
}

impl Class {
    pub fn scalar(self, bits: u64) -> Scalar {
        match self {
            Self::Signed => Scalar::Integer(bits.cast_signed().into()),
            Self::Float => Scalar::Float(f64::from_bits(bits)),
            _ => Scalar::Integer(bits.into()),
        }
    }

    /// Itself, unless its 64 bits are only a part of the value.
    pub fn whole(self) -> Compiled {
        if self == Self::Low { Err(TOO_WIDE) } else { Ok(self) }
    }

    fn is_unsigned(self) -> bool {
        matches!(self, Self::Unsigned | Self::Natural | Self::Never)
    }

    fn integer(self) -> Compiled {
        if matches!(self, Self::Low | Self::Float) { Err(TOO_WIDE) } else { Ok(self) }
    }

    fn either(self, other: Self) -> Compiled {
        match (self, other) {
            (Self::Never, class) | (class, Self::Never) => Ok(class),
            (Self::Natural, class) | (class, Self::Natural) => class.integer(),
            _ if self == other => Ok(self),
            _ => Err(TOO_WIDE),
        }
    }
}

/// Where [`Op::Slot`] is: in the record that a temporary points to, from an offset on.
#[derive(Default)]
pub struct Slots {
    pub record: u16,
    pub offset: i32,
    /// A slot without a class is one that only the tracer can fill.
    pub classes: Vec<Option<Class>>,
}

#[derive(Default)]
pub struct Compiler {
    pub out: Assembler,
    pub bias: LoadBias,
    pub slots: Slots,
    /// How far the module's thread-locals lie from the thread pointer, if that is fixed.
    pub thread_block: Option<i64>,
    /// Where the check writes its record, if it has one.
    pub cursor: Option<Cursor>,
    /// Whether each reading of memory goes into the record.
    pub logs_readings: bool,
    /// Whether the state on entering is the present one.
    pub entering: bool,
    pub uses_floats: bool,
    /// How many temporaries are taken.
    temporaries: u16,
    locals: Vec<(Local, u16, Class)>,
    in_loop: bool,
}

impl Compiler {
    /// One that leaves the first `reserved` temporaries alone.
    pub fn new(reserved: u16) -> Self {
        Self { temporaries: reserved, ..Self::default() }
    }

    pub fn give_up(&mut self, flag: Flag) {
        self.out.jump(Some(flag), GIVE_UP);
    }

    /// Puts `rax` in a new temporary.
    pub fn keep(&mut self) -> Compiled<u16> {
        if self.temporaries == super::assembler::TEMPORARIES {
            return Err(TOO_COMPLEX);
        }
        self.out.store(Operand::Temporary(self.temporaries), RAX);
        self.temporaries += 1;
        Ok(self.temporaries - 1)
    }

    /// Makes `local` stand for `rax`.
    fn define(&mut self, local: Local, class: Class) -> Compiled<()> {
        let temporary = self.keep()?;
        self.locals.push((local, temporary, class));
        Ok(())
    }

    /// Whether that state is the one in which the check runs.
    fn is_present(&self, when: When) -> bool {
        when == When::Now || self.entering
    }

    /// Sets the zero flag if `plan` is false.
    fn truth(&mut self, plan: &Expr) -> Compiled<()> {
        self.value(plan)?.integer()?;
        self.out.test(RAX);
        Ok(())
    }

    /// Gives a flag that is set if `plan` is false.
    pub fn falsity(&mut self, plan: &Expr) -> Compiled<Flag> {
        self.value(plan)?.integer()?;
        Ok(self.out.zero_flag())
    }

    /// Gives up unless `plan` is true.
    pub fn demand(&mut self, plan: &Expr) -> Compiled<()> {
        if let Op::And(left, right) = plan.op()
            && plan.nodes() <= MOST_NODES
        {
            return self.demand(left).and_then(|()| self.demand(right));
        }
        let is_false = self.falsity(plan)?;
        self.give_up(is_false);
        Ok(())
    }

    pub fn value(&mut self, plan: &Expr) -> Compiled {
        if plan.nodes() > MOST_NODES {
            return Err(TOO_COMPLEX);
        }
        if plan.op().reads().is_some_and(|when| !self.is_present(when)) {
            return Err("`old` needs a copy of more than single values");
        }
        let (temporaries, locals) = (self.temporaries, self.locals.len());
        let class = self.operation(plan.op())?;
        self.temporaries = temporaries;
        self.locals.truncate(locals);
        Ok(class)
    }

    fn operation(&mut self, op: &Op) -> Compiled {
        match op {
            Op::Integer(value) => self.integer(RAX, *value),
            Op::Address(address) => self.integer(RAX, self.bias.loaded(*address).0.into()),
            Op::Float(bits) => {
                self.out.constant(RAX, *bits);
                Ok(Class::Float)
            }
            Op::Unknown(_) | Op::IsCopyOf { .. } => {
                self.out.jump(None, GIVE_UP);
                Ok(Class::Never)
            }
            Op::Slot(index) => self.slot(RAX, *index),
            Op::Local(local) => {
                let found = self.locals.iter().rfind(|(name, ..)| name == local);
                let &(_, temporary, class) = found.ok_or(TOO_COMPLEX)?;
                self.out.load(RAX, Operand::Temporary(temporary));
                Ok(class)
            }
            Op::Register { depth: 0, register, .. } => self.register(*register),
            Op::Register { .. } => Err("a condition reads the calling frame"),
            Op::Load { address, size, signed, .. } => self.load(address, *size, *signed),
            Op::Bits { value, shift, width, signed } => self.bits(value, *shift, *width, *signed),
            Op::Unary(UnaryOp::Length, text) => self.text_length(text),
            Op::Binary(op, text, literal) if let Op::Text(literal) = literal.op() => {
                self.match_text(*op, text, literal)
            }
            Op::Binary(op @ (BinaryOp::Equal | BinaryOp::NotEqual), literal, text)
                if let Op::Text(literal) = literal.op() =>
            {
                self.match_text(*op, text, literal)
            }
            Op::Unary(op, value) => self.unary(*op, value),
            Op::Binary(op, left, right) => self.binary(*op, left, right),
            Op::And(left, right) => self.short_circuit(Flag::EQUAL, left, right),
            Op::Or(left, right) => self.short_circuit(Flag::NOT_EQUAL, left, right),
            Op::Select { condition, then, otherwise } => self.select(condition, then, otherwise),
            Op::NonNull { pointer, .. } => {
                let class = self.value(pointer)?.integer()?;
                self.out.test(RAX);
                self.give_up(Flag::EQUAL);
                Ok(class)
            }
            Op::Within { index, length } => {
                let (index, length) = self.pair(index, length)?;
                index.integer().and(length.integer())?;
                self.give_up_if_negative(RCX);
                self.out.apply(Arithmetic::Compare, RAX, Operand::Register(RCX));
                self.give_up(Flag::ABOVE_OR_EQUAL);
                Ok(Class::Natural)
            }
            Op::Let { local, value, body } => {
                let class = self.value(value)?;
                self.define(*local, class)?;
                self.value(body)
            }
            Op::Search(search) => self.search(search),
            Op::Text(_) | Op::ReadText { .. } | Op::Bytes(..) => Err(TEXT),
            Op::Extended(_) => Err(TOO_WIDE),
            Op::Input(_) => Err("a condition reads memory by way of a `$` value"),
            Op::Ask { .. } => Err("a condition reads `$thread` or `$caller`"),
            Op::ThreadLocal(offset) => self.thread_local(*offset),
            Op::Call(_) | Op::Function(_) | Op::Reserve { .. } => Err("a condition calls a query"),
            Op::Touch(_) | Op::Downcast { .. } => Err(TOO_COMPLEX),
        }
    }

    fn integer(&mut self, register: u8, value: i128) -> Compiled {
        self.out.constant(register, value as u64);
        match (i64::try_from(value).is_ok(), u64::try_from(value).is_ok()) {
            (true, true) => Ok(Class::Natural),
            (true, false) => Ok(Class::Signed),
            (false, true) => Ok(Class::Unsigned),
            (false, false) => Err(TOO_WIDE),
        }
    }

    /// Also spoils `rcx`.
    fn slot(&mut self, register: u8, index: usize) -> Compiled {
        let class = self.slots.classes.get(index).copied().flatten().ok_or(TOO_COMPLEX)?;
        self.out.load(RCX, Operand::Temporary(self.slots.record));
        self.out.load(register, Operand::Record(self.slots.offset + 8 * index as i32));
        Ok(class)
    }

    fn thread_local(&mut self, offset: u64) -> Compiled {
        /// `mov rax, fs:[0]`. The word at the thread pointer holds its own address.
        const LOAD_THREAD_POINTER: [u8; 9] = [0x64, 0x48, 0x8b, 0x04, 0x25, 0, 0, 0, 0];
        let distance = self.thread_block.and_then(|block| block.checked_add_unsigned(offset));
        let distance = distance.and_then(|distance| distance.try_into().ok());
        let distance =
            distance.ok_or("a condition reads a thread-local of a library that was loaded late")?;
        self.out.bytes(&LOAD_THREAD_POINTER);
        self.out.apply_constant(Arithmetic::Add, Operand::Register(RAX), distance);
        Ok(Class::Unsigned)
    }

    pub fn register(&mut self, Register(number): Register) -> Compiled {
        if let Some(&register) = GENERAL.get(usize::from(number)) {
            let saved = SCRATCH.iter().position(|&scratch| scratch == register);
            let place =
                saved.map_or(Operand::Register(register), |at| Operand::Temporary(at as u16));
            self.out.load(RAX, place);
            return Ok(Class::Unsigned);
        }
        let vector = number.checked_sub(FIRST_VECTOR).filter(|&it| it < VECTORS[0].into());
        let vector = vector.ok_or("a value is in a register that pads do not read")?;
        self.out.move_from_vector(RAX, vector as u8);
        Ok(Class::Low)
    }

    fn load(&mut self, address: &Expr, size: u8, signed: bool) -> Compiled {
        let small = |offset: &Expr| {
            i32::try_from(offset.as_integer()?).ok().filter(|it| (-PAGE..PAGE).contains(it))
        };
        let (base, offset) = match address.op() {
            Op::Binary(BinaryOp::Add, base, offset) => {
                small(offset).map_or((address, 0), |offset| (base, offset))
            }
            _ => (address, 0),
        };
        self.value(base)?.integer()?;
        let (wide, opcode): (_, &[u8]) = match (size, signed) {
            (1, false) => (false, &[0x0f, 0xb6]),
            (1, true) => (true, &[0x0f, 0xbe]),
            (2, false) => (false, &[0x0f, 0xb7]),
            (2, true) => (true, &[0x0f, 0xbf]),
            (4, false) => (false, &[0x8b]),
            (4, true) => (true, &[0x63]),
            (8, _) => (true, &[0x8b]),
            _ => return Err("a condition reads a value that has not 1, 2, 4 or 8 bytes"),
        };
        if self.logs_readings {
            const LOAD_ADDRESS: u8 = 0x8d;
            self.out.wide(&[LOAD_ADDRESS], RDX, Operand::Pointee(offset));
        }
        self.out.encode(&[], wide, opcode, RAX, Operand::Pointee(offset));
        if self.logs_readings {
            self.log_load(size)?;
        }
        Ok(class_of(size * 8, signed))
    }

    fn bits(&mut self, value: &Expr, shift: u8, width: u8, signed: bool) -> Compiled {
        let spare = 64u8.checked_sub(shift.saturating_add(width)).filter(|_| width > 0);
        let spare = spare.ok_or(TOO_WIDE)?;
        if self.value(value)? == Class::Float {
            return Err(ARITHMETIC);
        }
        self.out.shift(Shift::Left, spare);
        self.out.shift(if signed { Shift::RightSigned } else { Shift::Right }, 64 - width);
        Ok(class_of(width, signed))
    }

    fn select(&mut self, condition: &Expr, then: &Expr, otherwise: &Expr) -> Compiled {
        let is_false = self.falsity(condition)?;
        let to_otherwise = self.out.jump_forward(Some(is_false));
        let first = self.value(then)?;
        let mut to_end = self.out.jump_forward(None);
        self.out.land(to_otherwise);
        let class = match (first, self.value(otherwise)?) {
            (Class::Signed, Class::Unsigned) => {
                self.give_up_if_negative(RAX);
                Class::Signed
            }
            (Class::Unsigned, Class::Signed) => {
                let from_first = std::mem::replace(&mut to_end, self.out.jump_forward(None));
                self.out.land(from_first);
                self.give_up_if_negative(RAX);
                Class::Signed
            }
            (first, second) => first.either(second)?,
        };
        self.out.land(to_end);
        Ok(class)
    }

    fn short_circuit(&mut self, decisive: Flag, left: &Expr, right: &Expr) -> Compiled {
        // The code gives up here, so it need not be able to do the rest.
        if let Op::Unknown(_) = left.op() {
            return self.value(left);
        }
        self.truth(left)?;
        let decided = self.out.jump_forward(Some(decisive));
        self.truth(right)?;
        self.out.land(decided);
        self.out.set(RAX, Flag::NOT_EQUAL);
        Ok(Class::Natural)
    }

    /// Leaves `left` in `rax` and `right` in `rcx`.
    fn pair(&mut self, left: &Expr, right: &Expr) -> Compiled<(Class, Class)> {
        const EXCHANGE_RAX_AND_RCX: [u8; 2] = [0x48, 0x91];
        let is_leaf = |plan: &Expr| matches!(plan.op(), Op::Integer(_) | Op::Slot(_));
        if is_leaf(left) && !is_leaf(right) {
            let (right, left) = self.pair(right, left)?;
            self.out.bytes(&EXCHANGE_RAX_AND_RCX);
            return Ok((left, right));
        }
        let left = self.value(left)?;
        match *right.op() {
            Op::Integer(constant) => return Ok((left, self.integer(RCX, constant)?)),
            Op::Slot(index) => return Ok((left, self.slot(RCX, index)?)),
            _ => {}
        }
        let kept = self.keep()?;
        let right = self.value(right)?;
        self.out.load(RCX, Operand::Register(RAX));
        self.out.load(RAX, Operand::Temporary(kept));
        Ok((left, right))
    }

    fn give_up_if_negative(&mut self, register: u8) {
        self.out.test(register);
        self.give_up(Flag::SIGN);
    }

    fn make_signed(&mut self, register: u8, class: Class) -> Compiled<()> {
        if class.integer()? == Class::Unsigned {
            self.give_up_if_negative(register);
        }
        Ok(())
    }
}

fn class_of(width: u8, signed: bool) -> Class {
    match (signed, width) {
        (true, _) => Class::Signed,
        (false, 64) => Class::Unsigned,
        (false, _) => Class::Natural,
    }
}

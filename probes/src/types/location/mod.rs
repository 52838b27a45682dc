//! Turns DWARF location descriptions into places.

mod stack;
mod word;

use std::rc::Rc;

use gimli::{AttributeValue, Operation, UnitOffset, constants as dw};
pub(super) use stack::prologue_end;
use word::{Sort, Word};

use super::{Piece, Place, call_site, layout};
use crate::address::FileAddress;
use crate::architecture::Abi;
use crate::binary::{Architecture, Compiler, Die, Expression, Language, Reader};
use crate::machine::{FrameRule, Register};
use crate::plan::{Expr, Op, When};

/// Descriptions refer to one another no deeper than this.
const MAX_DEPTH: usize = 4;
/// Sound descriptions have far fewer operations than this.
const MAX_OPERATIONS: usize = 400;

/// A frame at one instruction, in which variables are looked for.
#[derive(Clone, Copy, Debug)]
pub struct Frame {
    /// The instruction; in a calling frame, the last byte of the call.
    pub pc: FileAddress,
    /// How many frames it lies above the current one.
    pub depth: usize,
    /// The state whose registers are the frame's.
    pub registers: When,
    /// The state in which pointers that lead to a variable are read.
    pub pointers: When,
    /// The state in which a variable in memory is read.
    pub memory: When,
    /// The rule for the frame's address, where the binary's own may not do.
    pub rule: Option<FrameRule>,
    /// How much of the frame exists.
    pub stage: Stage,
    /// Whether a call has just returned to `pc`, and what follows the call has not begun.
    pub is_after_call: bool,
    /// Where it returns to, if that is known.
    pub return_address: Option<FileAddress>,
}

/// How much of a frame exists at an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// The function's first instruction: only what the caller passed.
    Called,
    /// All of it.
    Built,
    /// It is being built or taken down.
    Changing,
}

impl Frame {
    /// The finished frame at `pc`, read wholly in one state.
    pub fn at(pc: FileAddress, when: When) -> Self {
        Self {
            pc,
            depth: 0,
            registers: when,
            pointers: when,
            memory: when,
            rule: None,
            stage: Stage::Built,
            is_after_call: false,
            return_address: None,
        }
    }

    fn register(&self, register: Register) -> Expr {
        Expr::new(Op::Register { when: self.registers, depth: self.depth, register })
    }
}

/// Why a description gives no place. It completes a sentence about the variable.
type Lost = &'static str;
const OPTIMISED_OUT: Lost = "is optimised out here";
const ASK_CALLER: Lost = "is optimised out here, and the caller cannot be found";
const UNSUPPORTED: Lost = "has a location that reqprobe cannot follow";
const NO_FRAME: Lost = "lies in a stack frame that is not set up at this instruction";

impl Place {
    /// Whether more of the value could be found in a frame whose return address is known.
    pub fn needs_caller(&self) -> bool {
        match self {
            Self::Missing(reason) => reason.ends_with(ASK_CALLER),
            Self::Pieces(pieces) => pieces.iter().any(|piece| piece.place.needs_caller()),
            _ => false,
        }
    }
}

/// Where `variable` is in `frame`.
pub(super) fn locate(variable: Die, frame: &Frame) -> Place {
    locate_nested(variable, frame, 0)
}

fn locate_nested(variable: Die, frame: &Frame, depth: usize) -> Place {
    let found = match expression_in(variable, frame) {
        Some(expression) => {
            let is_exact = variable.is_location_list(dw::DW_AT_location);
            Evaluation { variable, frame, is_exact, depth, stack: Vec::new() }.place(expression)
        }
        None => {
            let in_thread =
                |offset| Place::Memory(frame.memory, Expr::new(Op::ThreadLocal(offset)));
            constant(variable)
                .or_else(|| variable.thread_local_offset().map(in_thread))
                .ok_or(OPTIMISED_OUT)
        }
    };
    found.unwrap_or_else(|lost| missing(variable, lost))
}

/// The location at a return address may already show a later assignment that needs no instruction.
/// The one during the call still holds, unless it is in a register that the call changes.
fn expression_in<'b>(variable: Die<'b>, frame: &Frame) -> Option<Expression<'b>> {
    let here = variable.expression(dw::DW_AT_location, frame.pc);
    let during = variable.expression(dw::DW_AT_location, frame.pc.offset(-1));
    if !frame.is_after_call || here.map(|it| it.bytes) == during.map(|it| it.bytes) {
        return here;
    }
    let architecture = variable.binary().architecture();
    let stack = crate::isa::of(architecture).map(|isa| isa.stack_pointer().0);
    let survives = |operation| match operation {
        Ok(Operation::Register { register } | Operation::RegisterOffset { register, .. }) => {
            architecture.preserves(register.0) || Some(register.0) == stack
        }
        other => other.is_ok(),
    };
    let is_unchanged_argument = |it: &Expression<'_>| {
        let mut operations = it.operations();
        matches!(operations.next(), Ok(Some(Operation::EntryValue { .. })))
            && matches!(operations.next(), Ok(Some(Operation::StackValue)))
    };
    during.filter(|it| it.operations().all(survives)).or(here.filter(is_unchanged_argument))
}

fn missing(variable: Die, lost: Lost) -> Place {
    Place::missing(format!("`{}` {lost}", variable.name().unwrap_or("the value")))
}

fn constant(variable: Die) -> Option<Place> {
    if let Some(AttributeValue::Block(bytes)) = variable.attr(dw::DW_AT_const_value) {
        return Some(Place::of_bytes(bytes.slice()));
    }
    if let Some(bits) = layout::constant(variable, dw::DW_AT_const_value) {
        return Some(Place::Bits(Expr::integer(bits.cast_signed())));
    }
    Some(Place::of_bytes(&[variable.string(dw::DW_AT_const_value)?.as_bytes(), &[0]].concat()))
}

struct Evaluation<'a> {
    variable: Die<'a>,
    frame: &'a Frame,
    /// Whether the description is for this very instruction, as against the whole of a scope.
    is_exact: bool,
    depth: usize,
    stack: Vec<Word>,
}

impl<'a> Evaluation<'a> {
    fn word_size(&self) -> u8 {
        self.variable.binary().address_size()
    }

    fn generic(&self, value: Expr, is_reduced: bool) -> Word {
        Word {
            value,
            width: self.word_size().saturating_mul(8),
            sort: Sort::Generic,
            is_reduced,
            raised_by: 0,
        }
    }

    fn pop(&mut self) -> Result<Word, Lost> {
        self.stack.pop().ok_or(UNSUPPORTED)
    }

    fn place(&mut self, expression: Expression<'a>) -> Result<Place, Lost> {
        let mut operations = expression.operations();
        let (mut pieces, mut start) = (Vec::new(), 0u64);
        let mut current = None;
        for _ in 0..MAX_OPERATIONS {
            match operations.next().map_err(|_| UNSUPPORTED)? {
                None if pieces.is_empty() => return current.unwrap_or_else(|| self.in_memory()),
                None => return Ok(Place::Pieces(pieces.into())),
                Some(Operation::Piece { size_in_bits: width, bit_offset }) => {
                    let place = current.take().unwrap_or_else(|| self.in_memory());
                    let place = place.unwrap_or_else(|lost| missing(self.variable, lost));
                    pieces.push(Piece {
                        start,
                        width,
                        place: place.slice(bit_offset.unwrap_or(0), width),
                    });
                    start = start.saturating_add(width);
                    self.stack.clear();
                }
                Some(_) if matches!(current, Some(Err(_))) => {}
                Some(_) if current.is_some() => current = Some(Err(UNSUPPORTED)),
                Some(operation) => current = self.step(operation, expression).transpose(),
            }
        }
        Err(UNSUPPORTED)
    }

    fn in_memory(&mut self) -> Result<Place, Lost> {
        Ok(Place::Memory(self.frame.memory, self.stack.pop().ok_or(OPTIMISED_OUT)?.unsigned()))
    }

    /// Does one operation; some end the description with a place.
    fn step(
        &mut self,
        operation: Operation<Reader<'a>>,
        within: Expression<'a>,
    ) -> Result<Option<Place>, Lost> {
        let word = match operation {
            Operation::Register { register } => return self.in_register(register.0).map(Some),
            Operation::StackValue => return Ok(Some(Place::Bits(self.pop()?.value))),
            Operation::ImplicitValue { data } => return Ok(Some(Place::of_bytes(data.slice()))),
            Operation::ImplicitPointer { value, byte_offset } => {
                let target =
                    within.unit.die_at_section_offset(value).filter(|_| self.depth < MAX_DEPTH);
                let start = u64::try_from(byte_offset).map_err(|_| UNSUPPORTED)?.saturating_mul(8);
                let whole = locate_nested(target.ok_or(UNSUPPORTED)?, self.frame, self.depth + 1);
                return Ok(Some(Place::PointerTo(Rc::new(whole.slice(start, u64::MAX - start)))));
            }
            Operation::Nop => return Ok(None),
            Operation::Drop => return self.pop().map(|_| None),
            Operation::Swap | Operation::Rot => {
                let count = if operation == Operation::Swap { 2 } else { 3 };
                let first = self.stack.len().checked_sub(count).ok_or(UNSUPPORTED)?;
                self.stack[first..].rotate_right(1);
                return Ok(None);
            }
            Operation::Pick { index } => {
                self.stack.iter().rev().nth(index.into()).ok_or(UNSUPPORTED)?.clone()
            }
            Operation::UnsignedConstant { value } => self.generic(Expr::integer(value), false),
            Operation::SignedConstant { value } => self.generic(Expr::integer(value), false),
            Operation::Address { address } => self.address(address)?,
            Operation::AddressIndex { index } => {
                self.address(within.unit.indexed_address(index).ok_or(UNSUPPORTED)?)?
            }
            Operation::ConstantIndex { index } => self.generic(
                Expr::integer(within.unit.indexed_address(index).ok_or(UNSUPPORTED)?),
                true,
            ),
            Operation::TLS => {
                let offset = match self.pop()?.value.op() {
                    Op::Integer(offset) => u64::try_from(*offset).map_err(|_| UNSUPPORTED)?,
                    Op::Address(offset) => offset.0,
                    _ => return Err(UNSUPPORTED),
                };
                self.generic(Expr::new(Op::ThreadLocal(offset)), true)
            }
            Operation::RegisterOffset { register, offset, base_type } => {
                // A register that passes an argument may later be the base of a sanitizer's frame.
                let is_passed = self.is_argument(register.0)
                    && (offset == 0 || self.variable.unit().language() == Language::Rust);
                if !self.is_exact && self.frame.stage != Stage::Built && !is_passed {
                    return Err(NO_FRAME);
                }
                // LLVM goes on describing a slot by a register that the epilogue has restored.
                let is_restored = register.0 == self.abi().stack_pointer.0
                    || self.abi().preserved.contains(&register.0);
                let is_by_gcc = self.variable.unit().compiler() == Compiler::Gcc;
                if self.frame.stage == Stage::Changing && is_restored && !is_by_gcc {
                    return Err(NO_FRAME);
                }
                let is_whole = base_type.0 == 0 && !self.is_vector(register.0);
                let value = if is_whole {
                    self.frame.register(Register(register.0))
                } else {
                    self.wide(register.0)
                };
                Word {
                    is_reduced: is_whole,
                    ..self.typed(value.offset(offset), base_type, within)?
                }
            }
            Operation::FrameOffset { offset } => self.generic(self.in_frame(offset)?, true),
            Operation::CallFrameCFA => self.generic(self.frame_address()?, true),
            Operation::Deref { base_type, size: size @ 1..=16, space: false } => {
                let value = self.pop()?.unsigned().load(self.frame.pointers, size, false);
                Word { is_reduced: true, ..self.typed(value, base_type, within)? }
            }
            Operation::EntryValue { expression } => {
                self.entry_value(within.nested(expression.slice()))?
            }
            Operation::TypedLiteral { base_type, value } if value.len() <= 16 => self.typed(
                Expr::integer(layout::little_endian(value.slice()).cast_signed()),
                base_type,
                within,
            )?,
            Operation::Reinterpret { base_type } => {
                let bits = self.pop()?.value;
                self.typed(bits, base_type, within)?
            }
            Operation::Convert { base_type } => {
                let from = self.pop()?;
                from.with(Expr::integer(0))?;
                let value = if from.sort == Sort::Signed { from.signed() } else { from.unsigned() };
                self.typed(Expr::integer(0), base_type, within)?.with(value)?
            }
            Operation::ParameterRef { .. } | Operation::Uninitialized => return Err(OPTIMISED_OUT),
            other => self.arithmetic(other)?,
        };
        self.stack.push(word);
        Ok(None)
    }

    fn typed(&self, value: Expr, base_type: UnitOffset, within: Expression) -> Result<Word, Lost> {
        if base_type.0 == 0 {
            return Ok(self.generic(value, false));
        }
        let ty = within.unit.die_at(base_type).ok_or(UNSUPPORTED)?;
        let sort = match ty.attr(dw::DW_AT_encoding) {
            Some(AttributeValue::Encoding(dw::DW_ATE_signed | dw::DW_ATE_signed_char)) => {
                Sort::Signed
            }
            Some(AttributeValue::Encoding(dw::DW_ATE_float)) => Sort::Float,
            _ => Sort::Unsigned,
        };
        // LLVM gives its one-bit type no bytes.
        let size =
            ty.unsigned(dw::DW_AT_byte_size).filter(|size| *size <= 16).ok_or(UNSUPPORTED)?;
        let width = if ty.name().is_some_and(|name| name.ends_with("signed_1")) {
            1
        } else {
            8 * size as u8
        };
        Ok(Word { value, width, sort, is_reduced: false, raised_by: 0 })
    }

    /// A linker that discards a variable leaves its address as zero or all ones, give or take an offset.
    fn address(&self, address: u64) -> Result<Word, Lost> {
        let binary = self.variable.binary();
        let highest = u64::MAX >> (64 - 8 * u32::from(binary.address_size().clamp(1, 8)));
        // A chip has its vector table at 0, which is where linkers put what they have dropped.
        let name = self.variable.linkage_name().or_else(|| self.variable.name());
        let is_at_zero = || {
            binary
                .symbols_starting_at(FileAddress(0))
                .iter()
                .any(|symbol| Some(symbol.name) == name)
        };
        let is_discarded = (address == 0 && !is_at_zero()) || address >= highest - 1;
        match is_discarded {
            true => Err("was removed by the linker, as nothing uses it"),
            false => Ok(self.generic(Expr::new(Op::Address(FileAddress(address))), true)),
        }
    }

    fn abi(&self) -> &'static Abi {
        self.variable.binary().architecture().abi()
    }

    /// Whether each double register is a pair of single ones, which have numbers of their own.
    fn has_paired_floats(&self) -> bool {
        match self.variable.binary().architecture() {
            Architecture::X86_64 | Architecture::Aarch64 => false,
            Architecture::Arm => true,
        }
    }

    fn is_vector(&self, register: u16) -> bool {
        register > self.abi().general_registers
    }

    /// Whether the register holds an argument at this instruction.
    fn is_argument(&self, register: u16) -> bool {
        let abi = self.abi();
        let passes = abi.arguments.contains(&Register(register))
            || abi.result_pointer.0 == register
            || abi.float_arguments.contains(&register)
            || self.has_paired_floats() && matches!(register, 256..=263);
        passes && self.frame.stage == Stage::Called
    }

    /// A register's bits. Arm's double registers are read as the two single ones that they overlap.
    fn wide(&self, register: u16) -> Expr {
        match register {
            256..=271 if self.has_paired_floats() => {
                let half = |half| self.frame.register(Register(64 + 2 * (register - 256) + half));
                half(0).indexed(half(1), 1 << 32)
            }
            _ => self.frame.register(Register(register)),
        }
    }

    fn in_register(&self, register: u16) -> Result<Place, Lost> {
        if !self.is_exact && self.frame.stage == Stage::Called && !self.is_argument(register) {
            return Err(OPTIMISED_OUT);
        }
        // gcc describes a double by the first of its two single registers.
        if self.has_paired_floats() && matches!(register, 64..=95) && register.is_multiple_of(2) {
            let half = |start, register| Piece {
                start,
                width: 32,
                place: Place::Bits(self.wide(register)),
            };
            return Ok(Place::Pieces([half(0, register), half(32, register + 1)].into()));
        }
        let bits = Place::Bits(self.wide(register));
        Ok(match self.is_vector(register) {
            true => bits,
            false => Place::Pieces(
                [Piece { start: 0, width: 8 * u64::from(self.word_size()), place: bits }].into(),
            ),
        })
    }

    /// A register's value on entry. Past the first instruction, only the caller can tell.
    fn entry_value(&self, inner: Expression<'a>) -> Result<Word, Lost> {
        let mut operations = inner.operations();
        let (register, base_type) = match (operations.next(), operations.next()) {
            (Ok(Some(Operation::Register { register })), Ok(None)) => (register.0, UnitOffset(0)),
            (Ok(Some(Operation::RegisterOffset { register, offset: 0, base_type })), Ok(None)) => {
                (register.0, base_type)
            }
            _ => return Err(OPTIMISED_OUT),
        };
        if self.frame.stage == Stage::Called {
            return self.typed(self.wide(register), base_type, inner);
        }
        let back = self.frame.return_address.ok_or(if self.depth == 0 {
            ASK_CALLER
        } else {
            OPTIMISED_OUT
        })?;
        let passed = call_site::passed_in(self.function()?, back, register).ok_or(OPTIMISED_OUT)?;
        let binary = self.variable.binary();
        let caller = binary.function_at(back.offset(-1)).and_then(|caller| binary.die(caller.die));
        let frame = Frame {
            depth: self.frame.depth + 1,
            ..Frame::at(back.offset(-1), self.frame.registers)
        };
        let (variable, depth) = (caller.ok_or(OPTIMISED_OUT)?, self.depth + 1);
        let mut nested =
            Evaluation { variable, frame: &frame, is_exact: true, depth, stack: Vec::new() };
        let mut operations = passed.operations();
        while let Some(operation) = operations.next().map_err(|_| UNSUPPORTED)? {
            // What the caller loaded may have changed since.
            if matches!(operation, Operation::Deref { .. })
                || nested.step(operation, passed)?.is_some()
            {
                return Err(OPTIMISED_OUT);
            }
        }
        self.typed(nested.pop()?.value, base_type, inner)
    }

    /// The out-of-line function in whose frame the variable lies.
    fn function(&self) -> Result<Die<'a>, Lost> {
        let mut owners = std::iter::successors(Some(self.variable), |die| die.parent());
        owners.find(|die| die.tag() == dw::DW_TAG_subprogram).ok_or(UNSUPPORTED)
    }
}

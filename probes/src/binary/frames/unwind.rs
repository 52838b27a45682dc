//! One step from a frame to its caller's.

use gimli::{CfaRule, EvaluationResult, RegisterRule, Value};

use super::Rules;
use crate::address::{Address, FileAddress};
use crate::architecture::{Abi, Architecture, Linux};
use crate::binary::Binary;
use crate::isa::{Isa, Thumb, WayOut};
use crate::machine::{Machine, ReadError, Register};

/// Cortex-M's `PSP`, which has no DWARF number. It leads from a handler to the thread that it interrupted.
pub const PROCESS_STACK_POINTER: Register = Register(u16::MAX - 2);

const MAX_EXPRESSION_STEPS: u32 = 1000;

/// Why a frame's caller cannot be told.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum UnwindError {
    /// The binary says nothing usable about that instruction.
    #[error("there is no call frame information for {0}")]
    NoFrameInfo(FileAddress),
    /// The frame is the first of its thread.
    #[error("the frame has no caller")]
    Outermost,
    /// The stack or a register could not be read.
    #[error(transparent)]
    Read(#[from] ReadError),
}

/// What is known of the frame that called another.
#[derive(Clone, Debug)]
pub struct CallerFrame {
    /// Where the caller goes on.
    pub pc: Address,
    /// The canonical frame address of the frame that it called.
    pub callee_frame: Address,
    /// Whether a signal or an exception stopped it, so that `pc` does not follow a call.
    pub interrupted: bool,
    registers: Vec<(Register, u64)>,
}

impl CallerFrame {
    /// The caller as a machine: the registers that could be recovered, and the memory of `memory`.
    pub fn on<'a>(&'a self, memory: &'a mut dyn Machine) -> impl Machine + 'a {
        CallerMachine { frame: self, memory }
    }

    /// The frame that a signal has interrupted, if this one stands in the code by which AArch64's
    /// handlers return. That code is the kernel's, so no file describes it.
    pub fn behind_signal(&self, memory: &mut dyn Machine) -> Option<Self> {
        /// `mov x8, #139` and `svc #0`.
        const SIGRETURN: u64 = 0xd400_0001_d280_1168;
        let mut word = |address: Address| {
            let mut bytes = [0; 8];
            memory.read(address, &mut bytes).ok().map(|()| u64::from_le_bytes(bytes))
        };
        word(self.pc).filter(|&code| code == SIGRETURN)?;
        // The registers lie in the order of their numbers, up to the stack pointer and the program counter.
        let first = self.callee_frame.offset(Linux::AARCH64.saved_pc.cast_signed() - 8 * 32);
        let saved = (0..=32)
            .map(|number| Some((Register(number), word(first.offset(8 * i64::from(number)))?)));
        let registers: Vec<_> = saved.collect::<Option<_>>()?;
        let (pc, callee_frame) = (Address(registers[32].1), Address(registers[31].1));
        Some(Self { pc, callee_frame, interrupted: true, registers })
    }

    fn set(&mut self, register: Register, value: u64) {
        self.registers.retain(|(known, _)| *known != register);
        self.registers.push((register, value));
    }
}

struct CallerMachine<'a> {
    frame: &'a CallerFrame,
    memory: &'a mut dyn Machine,
}

impl Machine for CallerMachine<'_> {
    fn register(&mut self, register: Register) -> Result<u128, ReadError> {
        match self.frame.registers.iter().find(|(known, _)| *known == register) {
            Some(&(_, value)) => Ok(value.into()),
            None if register == Register::PC => Ok(self.frame.pc.0.into()),
            None if [PROCESS_STACK_POINTER, Register::SIGNATURE_BITS].contains(&register) => {
                self.memory.register(register)
            }
            None => Err(ReadError::Register(register)),
        }
    }

    fn read(&mut self, address: Address, buffer: &mut [u8]) -> Result<(), ReadError> {
        self.memory.read(address, buffer)
    }
}

/// The frame's address, the return address, and the caller's registers.
type Unwound = (u64, u64, Vec<(Register, u64)>);

struct Step<'a> {
    machine: &'a mut dyn Machine,
    rules: Rules,
    pc: FileAddress,
    word_size: u8,
}

impl Step<'_> {
    fn register(&mut self, register: gimli::Register) -> Result<u64, UnwindError> {
        Ok(self.machine.register(Register(register.0))? as u64)
    }

    fn load(&mut self, address: u64, size: u8) -> Result<u64, UnwindError> {
        let mut bytes = [0; 8];
        self.machine.read(Address(address), &mut bytes[..usize::from(size).min(8)])?;
        Ok(u64::from_le_bytes(bytes))
    }

    fn frame(&mut self) -> Result<u64, UnwindError> {
        match *self.rules.row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => {
                Ok(self.register(register)?.wrapping_add_signed(offset))
            }
            CfaRule::Expression(place) => self.evaluate(place, None),
        }
    }

    fn recover(&mut self, register: gimli::Register, frame: u64) -> Result<u64, UnwindError> {
        match self.rules.row.register(register).unwrap_or(RegisterRule::SameValue) {
            RegisterRule::SameValue => self.register(register),
            RegisterRule::Register(other) => self.register(other),
            RegisterRule::Offset(offset) => {
                self.load(frame.wrapping_add_signed(offset), self.word_size)
            }
            RegisterRule::ValOffset(offset) => Ok(frame.wrapping_add_signed(offset)),
            RegisterRule::Expression(place) => {
                let address = self.evaluate(place, Some(frame))?;
                self.load(address, self.word_size)
            }
            RegisterRule::ValExpression(place) => self.evaluate(place, Some(frame)),
            RegisterRule::Constant(value) => Ok(value),
            RegisterRule::Undefined | RegisterRule::Architectural => {
                Err(ReadError::Register(Register(register.0)).into())
            }
        }
    }

    fn evaluate(
        &mut self,
        place: gimli::UnwindExpression<usize>,
        frame: Option<u64>,
    ) -> Result<u64, UnwindError> {
        let unusable = UnwindError::NoFrameInfo(self.pc);
        let expression = self.rules.expression(place).ok_or(unusable.clone())?;
        let mut evaluation = expression.evaluation(self.rules.description.cie().encoding());
        evaluation.set_max_iterations(MAX_EXPRESSION_STEPS);
        frame.into_iter().for_each(|frame| evaluation.set_initial_value(frame));
        let mut state = evaluation.evaluate();
        loop {
            state = match state {
                Ok(EvaluationResult::Complete) => break,
                Ok(EvaluationResult::RequiresMemory { address, size, .. }) => {
                    evaluation.resume_with_memory(Value::Generic(self.load(address, size)?))
                }
                Ok(EvaluationResult::RequiresRegister { register, .. }) => {
                    evaluation.resume_with_register(Value::Generic(self.register(register)?))
                }
                _ => return Err(unusable),
            };
        }
        match evaluation.as_result() {
            [gimli::Piece { location: gimli::Location::Address { address }, .. }] => Ok(*address),
            _ => Err(unusable),
        }
    }

    fn by_rules(
        &mut self,
        architecture: Architecture,
        link: gimli::Register,
    ) -> Result<Unwound, UnwindError> {
        let (frame, mut registers) = (self.frame()?, Vec::new());
        let interrupted = self.rules.description.is_signal_trampoline();
        let general = 0..architecture.abi().general_registers;
        for register in general.map(gimli::Register).filter(|register| *register != link) {
            if (architecture.preserves(register.0)
                || interrupted && self.rules.row.register(register).is_some())
                && let Ok(value) = self.recover(register, frame)
            {
                registers.push((Register(register.0), value));
            }
        }
        for register in architecture.abi().preserved_floats.clone().map(gimli::Register) {
            let saved =
                self.rules.row.register(register).and_then(|_| self.recover(register, frame).ok());
            registers.extend(saved.map(|value| (Register(register.0), value)));
        }
        Ok((frame, self.recover(link, frame)?, registers))
    }

    fn by_instruction(&mut self, abi: &Abi, way_out: WayOut) -> Result<Unwound, UnwindError> {
        let stack = self.register(gimli::Register(abi.stack_pointer.0))?;
        let list = if let WayOut::Pops(list) = way_out { list } else { 0 };
        let slot = |number: u16| {
            stack.wrapping_add(4 * u64::from((list & ((1 << number) - 1)).count_ones()))
        };
        let mut registers = Vec::new();
        for &number in abi.preserved {
            let value = match u32::from(list) >> number & 1 {
                1 => self.load(slot(number), 4),
                _ => self.register(gimli::Register(number)),
            };
            registers.extend(value.map(|value| (Register(number), value)));
        }
        Ok(match way_out {
            WayOut::Pops(_) => (slot(15).wrapping_add(4), self.load(slot(15), 4)?, registers),
            WayOut::Through(link) => (stack, self.register(gimli::Register(link.0))?, registers),
        })
    }

    /// Goes on through the registers that a Cortex-M core pushed when it entered a handler.
    fn leave_exception(
        &mut self,
        caller: &mut CallerFrame,
        exc_return: u64,
    ) -> Result<(), UnwindError> {
        const ON_PROCESS_STACK: u64 = 1 << 2;
        const WITHOUT_FLOATS: u64 = 1 << 4;
        const XPSR_PADDED: u64 = 1 << 9;
        let stack = match exc_return & ON_PROCESS_STACK {
            0 => caller.callee_frame.0,
            _ => self.machine.register(PROCESS_STACK_POINTER)? as u64,
        };
        let mut words = [0; 8];
        for (word, offset) in words.iter_mut().zip((0..).step_by(4)) {
            *word = self.load(stack.wrapping_add(offset), 4)?;
        }
        let [r0, r1, r2, r3, r12, lr, pc, xpsr] = words;
        let size = if exc_return & WITHOUT_FLOATS == 0 { 0x68 } else { 0x20 }
            + if xpsr & XPSR_PADDED == 0 { 0 } else { 4 };
        for (number, value) in [
            (0, r0),
            (1, r1),
            (2, r2),
            (3, r3),
            (12, r12),
            (13, stack.wrapping_add(size)),
            (14, lr),
        ] {
            caller.set(Register(number), value);
        }
        caller.set(Register::FLAGS, xpsr);
        caller.pc = Address(pc & !1);
        caller.interrupted = true;
        Ok(())
    }
}

impl Binary {
    /// Finds the caller of the frame that `machine` shows, which stands at `pc` in this binary.
    ///
    /// A return address may lie past the end of its function, so it is looked up one byte earlier.
    pub fn unwind(
        &self,
        machine: &mut dyn Machine,
        pc: FileAddress,
        is_return_address: bool,
    ) -> Result<CallerFrame, UnwindError> {
        let (architecture, abi) = (self.architecture(), self.architecture().abi());
        let rules = self
            .frame_rules(pc.offset(-i64::from(is_return_address)))
            .ok_or(UnwindError::NoFrameInfo(pc))?;
        let link = rules.description.cie().return_address_register();
        let interrupted = rules.description.is_signal_trampoline();
        match rules.row.register(link) {
            Some(RegisterRule::Undefined) => return Err(UnwindError::Outermost),
            // A function that made a call without saving its link register never returns.
            None if is_return_address || abi.link_register != Some(Register(link.0)) => {
                return Err(UnwindError::Outermost);
            }
            _ => {}
        }
        let mut step = Step { machine, rules, pc, word_size: self.address_size() };
        let way_out = match architecture {
            _ if is_return_address => None,
            Architecture::X86_64 => None,
            Architecture::Aarch64 => match self.frame_rule(pc) {
                Some(rule)
                    if rule == abi.frame_at_entry()
                        && self.described_frame_rule(pc) != Some(rule) =>
                {
                    abi.link_register.map(WayOut::Through)
                }
                Some(rule) if rule.frame(step.machine)?.0 == step.frame()? => None,
                // The frame is half built or half down, and nothing says where its registers are.
                _ => return Err(UnwindError::NoFrameInfo(pc)),
            },
            // Compilers for Thumb describe few epilogues, so there the instruction itself is asked.
            Architecture::Arm => self.frame_range(pc).and_then(|it| Thumb.way_out(self, it, pc)),
        };
        let (frame, return_address, registers) = match way_out {
            Some(way_out) => step.by_instruction(abi, way_out)?,
            None => step.by_rules(architecture, link)?,
        };
        let return_address = architecture.without_signature(return_address, step.machine);
        let mut caller = CallerFrame {
            pc: Address(self.code_address(return_address).0),
            callee_frame: Address(frame),
            interrupted,
            registers,
        };
        caller.set(abi.stack_pointer, frame);
        match (architecture, return_address) {
            (_, 0) | (Architecture::Arm, 0xffff_ffff) => return Err(UnwindError::Outermost),
            (Architecture::Arm, 0xffff_ff00..) => {
                step.leave_exception(&mut caller, return_address)?
            }
            (Architecture::Arm, _) if self.is_planted(self.code_address(return_address)) => {
                return Err(UnwindError::Outermost);
            }
            (Architecture::X86_64 | Architecture::Aarch64 | Architecture::Arm, _) => {}
        }
        caller.set(abi.program_counter, caller.pc.0);
        Ok(caller)
    }

    /// An RTOS starts a task with a function of its own as the return address, though nothing called.
    fn is_planted(&self, return_address: FileAddress) -> bool {
        Thumb.call_before(self, return_address).is_none()
            && !self.symbols_starting_at(return_address).is_empty()
    }
}

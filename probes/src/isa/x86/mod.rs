//! x86-64.

mod data;
mod indirect;
mod moves;
#[cfg(test)]
mod tests;
mod update;

use std::ops::Range;

use capstone::arch::x86::{ArchMode, X86Insn, X86OpMem, X86Operand, X86OperandType, X86Reg};
use capstone::prelude::*;

use self::indirect::{Memory, Operand, Step};
use super::{Condition, DecodeError, Destination, Effect, Flow, Guard, Image, Instruction, Isa};
use crate::address::FileAddress;
use crate::architecture::{Abi, Architecture};
use crate::machine::{Machine, Register};

/// The x86-64 instruction set, as System V uses it.
#[derive(Clone, Copy, Debug)]
pub struct X86_64;

// DWARF register numbers.
const RCX: usize = 2;
const RSI: usize = 4;
const RDI: usize = 5;
const RBP: usize = 6;
const RSP: usize = 7;

impl Isa for X86_64 {
    fn abi(&self) -> &'static Abi {
        Architecture::X86_64.abi()
    }

    fn update(
        &self,
        image: &dyn Image,
        at: FileAddress,
        machine: &mut dyn Machine,
    ) -> Option<super::Update> {
        update::update(image, at, machine)
    }

    fn decode(
        &self,
        image: &dyn Image,
        ranges: &[Range<FileAddress>],
    ) -> Result<Vec<Instruction>, DecodeError> {
        let Some(entry) = ranges.first().map(|range| range.start) else { return Ok(Vec::new()) };
        let capstone = Capstone::new()
            .x86()
            .mode(ArchMode::Mode64)
            .detail(true)
            .build()
            .map_err(|_| DecodeError(entry))?;
        let mut sorted = ranges.to_vec();
        sorted.sort_by_key(|range| range.start);
        let (mut instructions, mut steps) = (Vec::new(), Vec::new());
        for range in &sorted {
            let size = range.end.0.saturating_sub(range.start.0) as usize;
            let bytes = image.bytes_from(range.start).and_then(|bytes| bytes.get(..size));
            let bytes = bytes.ok_or(DecodeError(range.start))?;
            let mut decoder =
                capstone.disasm_iter(bytes, range.start.0).map_err(|_| DecodeError(range.start))?;
            let mut next = range.start;
            while let Some(raw) = decoder.next() {
                let (instruction, step) = describe(&capstone, &raw).ok_or(DecodeError(next))?;
                next = instruction.end();
                instructions.push(instruction);
                steps.push(step);
            }
            if next < range.end {
                return Err(DecodeError(next));
            }
        }
        indirect::resolve(image, &mut instructions, &steps, entry);
        Ok(instructions)
    }

    fn moves(&self, image: &dyn Image, address: FileAddress) -> Option<Vec<super::Move>> {
        moves::decode(image.bytes_from(address)?)
    }

    fn direct_calls(
        &self,
        start: FileAddress,
        bytes: &[u8],
        target: FileAddress,
    ) -> Vec<FileAddress> {
        const CALL: u8 = 0xe8;
        let calls = memchr::memchr_iter(CALL, bytes).filter_map(|offset| {
            let distance = i32::from_le_bytes(*bytes.get(offset + 1..)?.first_chunk()?);
            let after = start.offset(offset as i64 + 5);
            (after.offset(distance.into()) == target).then_some(after)
        });
        calls.collect()
    }

    fn steps(&self, image: &dyn Image, address: FileAddress) -> Vec<super::Step> {
        data::steps(image, address)
    }

    fn references(
        &self,
        image: &dyn Image,
        range: Range<FileAddress>,
    ) -> Vec<(FileAddress, FileAddress)> {
        data::references(image, range)
    }

    fn is_branch(&self, image: &dyn Image, address: FileAddress) -> bool {
        data::is_branch(image, address)
    }

    fn slot_of_stub(&self, image: &dyn Image, stub: FileAddress) -> Option<FileAddress> {
        let whole = image.bytes_from(stub)?;
        let mut code = whole;
        loop {
            code = match code {
                // endbr64, mold's `mov r11d, index`, and the `bnd` prefix.
                [0xf3, 0x0f, 0x1e, 0xfa, rest @ ..]
                | [0x41, 0xbb, _, _, _, _, rest @ ..]
                | [0xf2, rest @ ..] => rest,
                // jmp [rip + distance]
                [0xff, 0x25, rest @ ..] => {
                    let (distance, rest) = rest.split_first_chunk()?;
                    let next = stub.offset(i64::try_from(whole.len() - rest.len()).ok()?);
                    return Some(next.offset(i32::from_le_bytes(*distance).into()));
                }
                _ => return None,
            };
        }
    }
}

fn describe(capstone: &Capstone, raw: &capstone::Insn) -> Option<(Instruction, Step)> {
    use X86Insn::*;
    let detail = capstone.insn_detail(raw).ok()?;
    let architecture = detail.arch_detail();
    let operands: Vec<X86Operand> = architecture.x86()?.operands().collect();
    let id = X86Insn::from(raw.id().0);
    let end = raw.address().wrapping_add(raw.len() as u64);
    let operand =
        |index: usize| operands.get(index).map_or(Operand::Other, |operand| simplify(operand, end));

    let guard = guard(id);
    let destination = match operand(0) {
        Operand::Constant(address) => Destination::Direct(FileAddress(address)),
        _ => Destination::Unknown,
    };
    let flow = match id {
        X86_INS_CALL => Flow::Call(destination),
        X86_INS_JMP => Flow::Jump(destination),
        X86_INS_RET => Flow::Return,
        X86_INS_UD0 | X86_INS_UD1 | X86_INS_UD2 | X86_INS_HLT => Flow::Trap,
        _ if guard.is_some() => Flow::Jump(destination),
        _ => Flow::Next,
    };
    let effect = if flow == Flow::Next { effect(id, &operands) } else { Effect::Nothing };
    let step = match (id, operand(0)) {
        (X86_INS_CALL | X86_INS_JMP, target) => Step::Transfer(target),
        (X86_INS_CDQE, _) => Step::Clobber(0),
        (X86_INS_LEA, Operand::Register(to)) => Step::Address(to, operand(1)),
        (X86_INS_MOV | X86_INS_MOVABS | X86_INS_MOVSXD, Operand::Register(to)) => {
            Step::Move(to, operand(1))
        }
        (X86_INS_ADD, Operand::Register(to)) => Step::Add(to, operand(1)),
        _ => {
            let named = match operands.first().map(|operand| &operand.op_type) {
                Some(X86OperandType::Reg(register)) if !only_reads(id, operands.len()) => {
                    Some(register)
                }
                _ => None,
            };
            let written =
                detail.regs_write().iter().chain(named).filter_map(|&register| number(register));
            Step::Clobber(written.fold(0, |mask, register| mask | 1 << register))
        }
    };
    Some((
        Instruction {
            address: FileAddress(raw.address()),
            length: raw.len() as u8,
            flow,
            guard,
            effect,
        },
        step,
    ))
}

fn guard(id: X86Insn) -> Option<Guard> {
    use X86Insn::*;
    let flags = |condition, negated| Guard::Flags { condition, negated, bits: [0, 6, 7, 11] };
    let zero = |register, mask, negated| Guard::Zero { register, mask, negated };
    Some(match id {
        X86_INS_JB | X86_INS_JAE => flags(Condition::Carry, id == X86_INS_JAE),
        X86_INS_JE | X86_INS_JNE => flags(Condition::Zero, id == X86_INS_JNE),
        X86_INS_JS | X86_INS_JNS => flags(Condition::Sign, id == X86_INS_JNS),
        X86_INS_JO | X86_INS_JNO => flags(Condition::Overflow, id == X86_INS_JNO),
        X86_INS_JBE | X86_INS_JA => flags(Condition::CarryOrZero, id == X86_INS_JA),
        X86_INS_JL | X86_INS_JGE => flags(Condition::Less, id == X86_INS_JGE),
        X86_INS_JLE | X86_INS_JG => flags(Condition::LessOrEqual, id == X86_INS_JG),
        X86_INS_JP | X86_INS_JNP => zero(Register::FLAGS, 1 << 2, id == X86_INS_JP),
        X86_INS_JRCXZ => zero(Register(RCX as u16), u64::MAX, false),
        X86_INS_JECXZ => zero(Register(RCX as u16), u32::MAX.into(), false),
        // `loop` decrements before it tests, so it falls through for a count of 1.
        X86_INS_LOOP => zero(Register(RCX as u16), !1, true),
        _ => return None,
    })
}

fn effect(id: X86Insn, operands: &[X86Operand]) -> Effect {
    use X86Insn::*;
    let first = operands.first().map(|operand| &operand.op_type);
    let writes_stack_pointer =
        matches!(first, Some(X86OperandType::Reg(register)) if number(*register) == Some(RSP));
    match (id, first) {
        (X86_INS_NOP | X86_INS_ENDBR64 | X86_INS_FNOP, _) => Effect::Nothing,
        (X86_INS_POP | X86_INS_LEAVE | X86_INS_VZEROUPPER, _) => Effect::Teardown,
        (X86_INS_ADD | X86_INS_MOV | X86_INS_LEA, _) if writes_stack_pointer => Effect::Teardown,
        (X86_INS_PUSH, _) => Effect::Frame,
        (X86_INS_SYSCALL | X86_INS_INT | X86_INS_INT3 | X86_INS_OUT | X86_INS_MFENCE, _) => {
            Effect::Memory
        }
        (_, Some(X86OperandType::Mem(memory))) if !only_reads(id, operands.len()) => {
            if matches!(number(memory.base()), Some(RSP | RBP)) {
                Effect::Frame
            } else {
                Effect::Memory
            }
        }
        (X86_INS_XCHG, _) => Effect::Memory,
        _ => Effect::Registers,
    }
}

/// Whether the first operand is only read. Capstone's own access flags call some stores reads.
fn only_reads(id: X86Insn, operands: usize) -> bool {
    use X86Insn::*;
    matches!(
        id,
        X86_INS_CMP | X86_INS_TEST | X86_INS_BT | X86_INS_PUSH | X86_INS_FLD | X86_INS_FILD
    ) || operands == 1 && matches!(id, X86_INS_MUL | X86_INS_IMUL | X86_INS_DIV | X86_INS_IDIV)
}

fn simplify(operand: &X86Operand, end: u64) -> Operand {
    match &operand.op_type {
        X86OperandType::Reg(register) => {
            number(*register).map_or(Operand::Other, Operand::Register)
        }
        X86OperandType::Imm(value) => Operand::Constant(*value as u64),
        X86OperandType::Mem(memory) if memory.segment().0 == 0 => {
            Operand::Memory(place(memory, operand.size, end))
        }
        _ => Operand::Other,
    }
}

fn place(memory: &X86OpMem, size: u8, end: u64) -> Memory {
    let origin = if u32::from(memory.base().0) == X86Reg::X86_REG_RIP { end } else { 0 };
    Memory {
        base: number(memory.base()),
        index: number(memory.index()),
        scale: memory.scale(),
        displacement: origin.wrapping_add_signed(memory.disp()),
        size,
    }
}

/// The DWARF number of the general register that `register` is, or is part of.
fn number(register: RegId) -> Option<usize> {
    use X86Reg::*;
    let register = u32::from(register.0);
    Some(match register {
        X86_REG_RAX | X86_REG_EAX | X86_REG_AX | X86_REG_AL | X86_REG_AH => 0,
        X86_REG_RDX | X86_REG_EDX | X86_REG_DX | X86_REG_DL | X86_REG_DH => 1,
        X86_REG_RCX | X86_REG_ECX | X86_REG_CX | X86_REG_CL | X86_REG_CH => RCX,
        X86_REG_RBX | X86_REG_EBX | X86_REG_BX | X86_REG_BL | X86_REG_BH => 3,
        X86_REG_RSI | X86_REG_ESI | X86_REG_SI | X86_REG_SIL => RSI,
        X86_REG_RDI | X86_REG_EDI | X86_REG_DI | X86_REG_DIL => RDI,
        X86_REG_RBP | X86_REG_EBP | X86_REG_BP | X86_REG_BPL => RBP,
        X86_REG_RSP | X86_REG_ESP | X86_REG_SP | X86_REG_SPL => RSP,
        _ => {
            let mut firsts = [X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B].into_iter();
            8 + (register - firsts.find(|first| (*first..first + 8).contains(&register))?) as usize
        }
    })
}

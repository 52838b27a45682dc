//! What an instruction does to control, and what [`indirect`](super::indirect) must know of it.

use iced_x86::{
    Instruction as Decoded, InstructionInfo, Mnemonic, OpAccess, OpKind, Register as Named,
};

use super::indirect::{Memory, Operand, Step};
use super::{RBP, RCX, RSP};
use crate::address::FileAddress;
use crate::isa::{Condition, Destination, Effect, Flow, Guard, Instruction};
use crate::machine::Register;

pub(super) fn describe(decoded: &Decoded, info: &InstructionInfo) -> (Instruction, Step) {
    use Mnemonic::*;
    let (mnemonic, first) = (decoded.mnemonic(), operand(decoded, 0));
    let guard = guard(mnemonic);
    let destination = match first {
        Operand::Constant(address) => Destination::Direct(FileAddress(address)),
        _ => Destination::Unknown,
    };
    let flow = match mnemonic {
        Call => Flow::Call(destination),
        Jmp => Flow::Jump(destination),
        Ret => Flow::Return,
        Ud0 | Ud1 | Ud2 | Hlt => Flow::Trap,
        _ if guard.is_some() => Flow::Jump(destination),
        _ => Flow::Next,
    };
    let effect = if flow == Flow::Next { effect(mnemonic, first, info) } else { Effect::Nothing };
    let step = match (mnemonic, first) {
        (Call | Jmp, target) => Step::Transfer(target),
        // It only widens a table's entry, which stays that entry.
        (Cdqe, _) => Step::Clobber(0),
        (Lea, Operand::Register(to)) => Step::Address(to, operand(decoded, 1)),
        (Mov | Movsxd, Operand::Register(to)) => Step::Move(to, operand(decoded, 1)),
        (Add, Operand::Register(to)) => Step::Add(to, operand(decoded, 1)),
        _ => {
            let written = info.used_registers().iter().filter(|used| writes(used.access()));
            let numbers = written.filter_map(|used| number(used.register()));
            Step::Clobber(numbers.fold(0, |mask, register| mask | 1 << register))
        }
    };
    let (address, length) = (FileAddress(decoded.ip()), decoded.len() as u8);
    (Instruction { address, length, flow, guard, effect }, step)
}

fn guard(mnemonic: Mnemonic) -> Option<Guard> {
    use Mnemonic::*;
    let flags = |condition, negated| Guard::Flags { condition, negated, bits: [0, 6, 7, 11] };
    let zero = |register, mask, negated| Guard::Zero { register, mask, negated };
    Some(match mnemonic {
        Jb | Jae => flags(Condition::Carry, mnemonic == Jae),
        Je | Jne => flags(Condition::Zero, mnemonic == Jne),
        Js | Jns => flags(Condition::Sign, mnemonic == Jns),
        Jo | Jno => flags(Condition::Overflow, mnemonic == Jno),
        Jbe | Ja => flags(Condition::CarryOrZero, mnemonic == Ja),
        Jl | Jge => flags(Condition::Less, mnemonic == Jge),
        Jle | Jg => flags(Condition::LessOrEqual, mnemonic == Jg),
        Jp | Jnp => zero(Register::FLAGS, 1 << 2, mnemonic == Jp),
        Jrcxz => zero(Register(RCX as u16), u64::MAX, false),
        Jecxz => zero(Register(RCX as u16), u32::MAX.into(), false),
        // `loop` decrements before it tests, so it falls through for a count of 1.
        Loop => zero(Register(RCX as u16), !1, true),
        _ => return None,
    })
}

fn effect(mnemonic: Mnemonic, first: Operand, info: &InstructionInfo) -> Effect {
    use Mnemonic::*;
    let stored = info.used_memory().iter().find(|used| writes(used.access()));
    match (mnemonic, first, stored.map(|memory| number(memory.base()))) {
        (Nop | Endbr64 | Fnop, ..) => Effect::Nothing,
        (Pop | Leave | Vzeroupper, ..) => Effect::Teardown,
        (Add | Mov | Lea, Operand::Register(RSP), _) => Effect::Teardown,
        (.., Some(Some(RSP | RBP))) => Effect::Frame,
        (.., Some(_)) | (Syscall | Int | Int3 | Out | Mfence | Xchg, ..) => Effect::Memory,
        _ => Effect::Registers,
    }
}

fn writes(access: OpAccess) -> bool {
    use OpAccess::*;
    matches!(access, Write | CondWrite | ReadWrite | ReadCondWrite)
}

fn operand(decoded: &Decoded, index: u32) -> Operand {
    let is_thread_local = matches!(decoded.segment_prefix(), Named::FS | Named::GS);
    match decoded.op_kind(index) {
        _ if index >= decoded.op_count() => Operand::Other,
        OpKind::Register => {
            number(decoded.op_register(index)).map_or(Operand::Other, Operand::Register)
        }
        OpKind::NearBranch64 => Operand::Constant(decoded.near_branch64()),
        // The displacement from the instruction pointer has been added to that already.
        OpKind::Memory if !is_thread_local => Operand::Memory(Memory {
            base: number(decoded.memory_base()),
            index: number(decoded.memory_index()),
            scale: decoded.memory_index_scale() as i32,
            displacement: decoded.memory_displacement64(),
            size: decoded.memory_size().size() as u8,
        }),
        _ => decoded.try_immediate(index).map_or(Operand::Other, Operand::Constant),
    }
}

/// The DWARF number of the general register that `register` is, or is part of.
fn number(register: Named) -> Option<usize> {
    super::data::number(register).map(|register| register.0.into())
}

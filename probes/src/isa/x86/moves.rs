//! The [`Move`]s of an instruction.

use iced_x86::Register as Named;
use iced_x86::{
    Code, Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory, Mnemonic,
    OpAccess, OpKind, UsedMemory, UsedRegister,
};

use super::{RDI, RSP};
use crate::isa::{Move, Sum};
use crate::machine::Register;

/// The DWARF number of `xmm0`.
const FIRST_VECTOR: u16 = 17;

/// What System V lets a call change.
fn scratch() -> impl Iterator<Item = u16> {
    [0, 1, 2, 4, 5, 8, 9, 10, 11].into_iter().chain(FIRST_VECTOR..FIRST_VECTOR + 16)
}

/// The general or vector register that holds `part`.
pub fn whole(part: Named) -> Option<Register> {
    use Named::{R8, R9, R10, R11, R12, R13, R14, R15, RAX, RBP, RBX, RCX, RDI, RDX, RSI, RSP};
    if part.is_vector_register() {
        return (part.number() < 16).then(|| Register(FIRST_VECTOR + part.number() as u16));
    }
    let in_dwarf_order =
        [RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8, R9, R10, R11, R12, R13, R14, R15];
    Some(Register(in_dwarf_order.iter().position(|own| *own == part.full_register())? as u16))
}

/// The operand at `index`, if it is all of a general register.
fn operand(instruction: &Instruction, index: u32) -> Option<Register> {
    let is_register =
        index < instruction.op_count() && instruction.op_kind(index) == OpKind::Register;
    whole(is_register.then(|| instruction.op_register(index)).filter(|it| it.is_gpr64())?)
}

fn sum(base: Named, index: Named, displacement: u64) -> Option<Sum> {
    let base = whole(base).filter(|_| base.is_gpr64() && index == Named::None)?;
    Some(Sum::of(base, displacement.cast_signed()))
}

fn is_write(access: OpAccess) -> bool {
    !matches!(access, OpAccess::None | OpAccess::NoMemAccess | OpAccess::Read | OpAccess::CondRead)
}

fn is_thread_local(segment: Named) -> bool {
    matches!(segment, Named::FS | Named::GS)
}

fn store(instruction: &Instruction, memory: &UsedMemory) -> Option<Move> {
    let address = sum(memory.base(), memory.index(), memory.displacement())
        .filter(|_| is_write(memory.access()) && !is_thread_local(memory.segment()))?;
    let from = match instruction.code() {
        Code::Mov_rm64_r64 => operand(instruction, 1),
        Code::Push_r64 => operand(instruction, 0),
        _ => None,
    };
    Some(match instruction.has_rep_prefix() {
        true => Move::Fill(address),
        false => Move::Store(address, memory.memory_size().size() as u64, from),
    })
}

/// The move that gives the first operand a value that can be followed.
fn result(instruction: &Instruction) -> Option<Move> {
    let to = operand(instruction, 0)?;
    let address = || {
        let (base, index) = (instruction.memory_base(), instruction.memory_index());
        sum(base, index, instruction.memory_displacement64())
            .filter(|_| !is_thread_local(instruction.memory_segment()))
    };
    let constant = || instruction.try_immediate(1).ok().map(u64::cast_signed);
    Some(match (instruction.mnemonic(), instruction.op1_kind()) {
        (Mnemonic::Mov, OpKind::Register) => Move::Set(to, Sum::of(operand(instruction, 1)?, 0)),
        (Mnemonic::Mov, OpKind::Memory) => Move::Load(to, address()?),
        (Mnemonic::Lea, _) => Move::Set(to, address()?),
        (Mnemonic::Add, _) => Move::Set(to, Sum::of(to, constant()?)),
        (Mnemonic::Sub, _) => Move::Set(to, Sum::of(to, constant()?.wrapping_neg())),
        _ => return None,
    })
}

/// Those of the instruction that `bytes` start with.
pub(super) fn decode(bytes: &[u8]) -> Option<Vec<Move>> {
    let instruction = Decoder::new(64, bytes, DecoderOptions::NONE).decode();
    if instruction.is_invalid() {
        return None;
    }
    if matches!(instruction.flow_control(), FlowControl::Call | FlowControl::IndirectCall) {
        return Some(Move::of_call(Register(RDI as u16), scratch()));
    }
    let mut factory = InstructionInfoFactory::new();
    let info = factory.info(&instruction);
    // A push may only align the stack, and a vector register may only have its upper half kept.
    let is_use = |used: &&UsedRegister| match used.access() {
        OpAccess::Read => instruction.mnemonic() != Mnemonic::Push,
        OpAccess::ReadWrite => used.register().is_gpr() && instruction.mnemonic() != Mnemonic::Sbb,
        _ => false,
    };
    let used = info.used_registers().iter().filter(is_use);
    let mut moves: Vec<_> = used.filter_map(|used| whole(used.register())).map(Move::Use).collect();
    moves.extend(info.used_memory().iter().filter_map(|memory| store(&instruction, memory)));
    let stack_pointer = Register(RSP as u16);
    let followed = result(&instruction).or_else(|| {
        let step = instruction.stack_pointer_increment();
        (step != 0).then_some(Move::Set(stack_pointer, Sum::of(stack_pointer, step.into())))
    });
    moves.extend(followed);
    let written = info.used_registers().iter().filter(|used| is_write(used.access()));
    let others = written
        .filter_map(|used| whole(used.register()))
        .filter(|register| followed.and_then(Move::target) != Some(*register));
    moves.extend(others.map(Move::Clobber));
    Some(moves)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stores_and_addresses_are_followed() {
        let (rax, rdi, rbp, rsp) = (Register(0), Register(5), Register(6), Register(7));
        let moves = |bytes: &[u8]| -> Vec<_> {
            decode(bytes).unwrap().into_iter().filter(|it| !matches!(it, Move::Use(_))).collect()
        };
        // test eax, eax; xor eax, eax
        assert!(decode(&[0x85, 0xc0]).unwrap().contains(&Move::Use(rax)));
        assert_eq!(decode(&[0x31, 0xc0]).unwrap(), [Move::Clobber(rax)]);
        // push rbp
        assert_eq!(
            moves(&[0x55]),
            [Move::Store(Sum::of(rsp, -8), 8, Some(rbp)), Move::Set(rsp, Sum::of(rsp, -8))]
        );
        // mov [rbp-0x14], edi
        assert_eq!(moves(&[0x89, 0x7d, 0xec]), [Move::Store(Sum::of(rbp, -0x14), 4, None)]);
        // lea rax, [rsp+8]
        assert_eq!(moves(&[0x48, 0x8d, 0x44, 0x24, 8]), [Move::Set(rax, Sum::of(rsp, 8))]);
        // mov edi, esi
        assert_eq!(moves(&[0x89, 0xf7]), [Move::Clobber(rdi)]);
        // mov rax, fs:[rdi]
        assert_eq!(moves(&[0x64, 0x48, 0x8b, 0x07]), [Move::Clobber(rax)]);
    }
}

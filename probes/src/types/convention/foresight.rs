//! What an optimiser lets callers take for granted of a function that it has not inlined.
//!
//! No debug information records this, yet a stub that contradicts it is ignored, or does harm.

use std::collections::HashSet;

use iced_x86::{
    Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess,
    OpKind, Register,
};

use crate::address::FileAddress;
use crate::binary::{Architecture, Binary, Die, Function};
use crate::isa::{self, Destination, Flow};

/// How many instructions after a call are searched for a use of its result.
const LOOK_AHEAD: usize = 200;

/// Whether the source says so, in which case no code follows its calls.
pub fn is_declared_noreturn(function: Die<'_>) -> bool {
    function.flag(gimli::DW_AT_noreturn)
}

/// Whether no instruction of the function leads back to its caller.
pub fn never_returns(binary: &Binary, function: &Function) -> bool {
    let is_inside = |address| function.ranges.iter().any(|range| range.contains(address));
    let code =
        isa::of(binary.architecture()).and_then(|it| it.decode(binary, &function.ranges).ok());
    code.as_ref().is_some_and(|code| {
        code.iter().all(|instruction| match &instruction.flow {
            Flow::Jump(Destination::Direct(target)) => is_inside(target),
            Flow::Jump(_) | Flow::Return => false,
            Flow::Next | Flow::Table(_) | Flow::Call(_) | Flow::Trap => true,
        })
    })
}

/// Whether the function always returns one constant or one argument, and a caller does not look at
/// the result. Only x86-64 code is examined.
pub fn has_foreseen_result(binary: &Binary, function: &Function) -> bool {
    binary.architecture() == Architecture::X86_64
        && [Register::RAX, Register::XMM0.full_register()].into_iter().any(|result| {
            always_returns_the_same(binary, function, result)
                && return_addresses(binary, function.entry)
                    .any(|address| !is_read(binary, address.0, result))
        })
}

/// What a function puts in its result register without computing it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Given {
    Number(u64),
    At(u64),
    Argument(Register),
}

fn given(instruction: &Instruction) -> Option<Given> {
    use Register::{R8, R9, RCX, RDI, RDX, RSI};
    let source = instruction.op1_register().full_register();
    match instruction.mnemonic() {
        _ if clears(instruction) => Some(Given::Number(0)),
        Mnemonic::Mov if instruction.op1_kind() == OpKind::Register => {
            [RDI, RSI, RDX, RCX, R8, R9].contains(&source).then_some(Given::Argument(source))
        }
        Mnemonic::Mov => instruction.try_immediate(1).ok().map(Given::Number),
        Mnemonic::Lea | Mnemonic::Movss | Mnemonic::Movsd => (instruction
            .is_ip_rel_memory_operand())
        .then(|| Given::At(instruction.ip_rel_memory_address())),
        _ => None,
    }
}

fn clears(instruction: &Instruction) -> bool {
    matches!(instruction.mnemonic(), Mnemonic::Xor | Mnemonic::Xorps | Mnemonic::Pxor)
        && instruction.op1_kind() == OpKind::Register
        && instruction.op0_register() == instruction.op1_register()
}

fn always_returns_the_same(binary: &Binary, function: &Function, result: Register) -> bool {
    let (mut facts, mut latest, mut returned) = (InstructionInfoFactory::new(), None, Vec::new());
    for range in function.ranges.iter() {
        let code = binary.bytes(range.clone()).unwrap_or_default();
        for instruction in Decoder::with_ip(64, code, range.start.0, DecoderOptions::NONE) {
            match instruction.flow_control() {
                FlowControl::Return => returned.push(latest),
                FlowControl::Call | FlowControl::IndirectCall => latest = None,
                // It may lead to a return that another path shares.
                FlowControl::UnconditionalBranch | FlowControl::ConditionalBranch => {
                    returned.extend(latest.map(Some));
                }
                _ if accesses(&mut facts, &instruction, result).any(is_write) => {
                    latest = given(&instruction);
                }
                _ => {}
            }
        }
    }
    matches!(returned.first(), Some(first @ Some(_)) if returned.iter().all(|each| each == first))
}

fn accesses<'a>(
    facts: &'a mut InstructionInfoFactory,
    instruction: &Instruction,
    register: Register,
) -> impl Iterator<Item = OpAccess> + use<'a> {
    let used = facts.info(instruction).used_registers().iter();
    used.filter(move |used| used.register().full_register() == register).map(|used| used.access())
}

fn is_write(access: OpAccess) -> bool {
    !matches!(access, OpAccess::Read | OpAccess::CondRead)
}

/// The addresses after the direct calls of `entry`.
pub(in crate::types) fn return_addresses(
    binary: &Binary,
    entry: FileAddress,
) -> impl Iterator<Item = FileAddress> {
    binary.segments().iter().flat_map(move |segment| {
        let (isa, bytes) = (isa::of(binary.architecture()), binary.bytes_from(segment.address));
        let calls =
            isa.zip(bytes).map(|(isa, bytes)| isa.direct_calls(segment.address, bytes, entry));
        calls.into_iter().flatten().filter(|after| binary.is_code(*after))
    })
}

/// Whether the code at `address` may read `register` before it writes it.
fn is_read(binary: &Binary, address: u64, register: Register) -> bool {
    let (mut facts, mut seen, mut open) =
        (InstructionInfoFactory::new(), HashSet::new(), vec![address]);
    while let Some(address) = open.pop() {
        if !seen.insert(address) {
            continue;
        }
        let code = binary.bytes_from(FileAddress(address)).unwrap_or_default();
        let instruction = Decoder::with_ip(64, code, address, DecoderOptions::NONE).decode();
        let own: Vec<_> = accesses(&mut facts, &instruction, register).collect();
        let reads = !clears(&instruction) && own.iter().any(|access| *access != OpAccess::Write);
        match instruction.flow_control() {
            _ if reads || seen.len() > LOOK_AHEAD => return true,
            _ if !own.is_empty() => {}
            FlowControl::Next => open.push(instruction.next_ip()),
            FlowControl::UnconditionalBranch => open.push(instruction.near_branch_target()),
            FlowControl::ConditionalBranch => {
                open.extend([instruction.next_ip(), instruction.near_branch_target()]);
            }
            // A call takes no argument in `rax`, but may in `xmm0`.
            FlowControl::Call | FlowControl::IndirectCall if register == Register::RAX => {}
            _ => return true,
        }
    }
    false
}

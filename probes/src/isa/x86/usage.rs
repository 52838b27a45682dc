//! The [`Usage`] of an instruction.

use iced_x86::{FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind};

use super::data::{decoder, number};
use super::moves::whole;
use crate::address::FileAddress;
use crate::isa::{Destination, Flow, Given, Image, Usage};
use crate::machine::Register;

pub fn usage(image: &dyn Image, address: FileAddress, register: Register) -> Option<Usage> {
    let instruction = Some(decoder(image, address).decode()).filter(|it| !it.is_invalid())?;
    let mut factory = InstructionInfoFactory::new();
    let used = factory.info(&instruction).used_registers().iter();
    let own: Vec<_> =
        used.filter(|it| whole(it.register()) == Some(register)).map(|it| it.access()).collect();
    let target = Destination::Direct(FileAddress(instruction.near_branch_target()));
    let flow = match instruction.flow_control() {
        FlowControl::Next => Flow::Next,
        FlowControl::UnconditionalBranch | FlowControl::ConditionalBranch => Flow::Jump(target),
        FlowControl::IndirectBranch => Flow::Jump(Destination::Unknown),
        FlowControl::Call | FlowControl::IndirectCall => Flow::Call(Destination::Unknown),
        FlowControl::Return => Flow::Return,
        _ => Flow::Trap,
    };
    Some(Usage {
        flow,
        is_conditional: instruction.flow_control() == FlowControl::ConditionalBranch,
        next: FileAddress(instruction.next_ip()),
        reads: !clears(&instruction) && own.iter().any(|access| *access != OpAccess::Write),
        writes: own.iter().any(|access| !matches!(access, OpAccess::Read | OpAccess::CondRead)),
        given: given(&instruction),
    })
}

fn given(instruction: &Instruction) -> Option<Given> {
    match instruction.mnemonic() {
        _ if clears(instruction) => Some(Given::Number(0)),
        Mnemonic::Mov if instruction.op1_kind() == OpKind::Register => {
            number(instruction.op1_register()).map(Given::Argument)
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

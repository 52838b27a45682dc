//! The data flow of x86-64 instructions.

use std::ops::Range;

use iced_x86::{
    Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess,
    OpKind, Register as Named, UsedMemory,
};

use crate::address::FileAddress;
use crate::isa::{Image, ShortCopy, Step, Terms, Width};
use crate::machine::Register;

/// The general registers, in the order of their DWARF numbers.
const GENERAL: [Named; 16] = {
    use Named::*;
    [RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8, R9, R10, R11, R12, R13, R14, R15]
};

pub fn number(register: Named) -> Option<Register> {
    let position = GENERAL.iter().position(|&general| general == register.full_register())?;
    Some(Register(position as u16))
}

pub fn decoder(image: &dyn Image, address: FileAddress) -> Decoder<'_> {
    let bytes = image.bytes_from(address).unwrap_or_default();
    Decoder::with_ip(64, bytes, address.0, DecoderOptions::NONE)
}

pub fn is_branch(image: &dyn Image, address: FileAddress) -> bool {
    decoder(image, address).decode().flow_control() != FlowControl::Next
}

pub fn references(image: &dyn Image, range: Range<FileAddress>) -> Vec<(FileAddress, FileAddress)> {
    let instructions =
        decoder(image, range.start).into_iter().take_while(|it| it.ip() < range.end.0);
    let reference = |instruction: Instruction| {
        let last = instruction.op_count().saturating_sub(1);
        let target = match (instruction.near_branch_target(), instruction.op_kind(last)) {
            (target @ 1.., _) => Some(target).filter(|&it| !range.contains(&FileAddress(it)))?,
            _ if instruction.is_ip_rel_memory_operand() => instruction.ip_rel_memory_address(),
            // Code at a fixed address has addresses as constants.
            (_, OpKind::Immediate32 | OpKind::Immediate32to64 | OpKind::Immediate64) => {
                instruction.immediate(last)
            }
            _ if instruction.memory_displ_size() >= 4 => instruction.memory_displacement64(),
            _ => return None,
        };
        Some((FileAddress(target), FileAddress(instruction.ip())))
    };
    instructions.filter_map(reference).collect()
}

pub fn steps(image: &dyn Image, address: FileAddress) -> Vec<Step> {
    let instruction = decoder(image, address).decode();
    // What a call or a return does to the stack is the convention's business.
    let is_branch = instruction.flow_control() != FlowControl::Next;
    let mut factory = InstructionInfoFactory::new();
    let facts = factory.info(&instruction);
    let whole = |operand: u32| {
        let register = instruction.op_register(operand);
        number(register)
            .filter(|_| instruction.op_kind(operand) == OpKind::Register && register.size() == 8)
    };
    let (loaded, stored) = match instruction.mnemonic() {
        Mnemonic::Mov => (whole(0), whole(1)),
        Mnemonic::Pop => (whole(0), None),
        Mnemonic::Push => (None, whole(0)),
        _ => (None, None),
    };
    let mut steps = Vec::new();
    for memory in facts.used_memory().iter().filter(|it| !is_branch || it.base() != Named::RSP) {
        let (sum, is_repeated) = (
            address_of(memory),
            instruction.is_string_instruction() && instruction.has_rep_prefix(),
        );
        let count = number(Named::RCX).filter(|_| is_repeated);
        let size = if is_repeated { instruction.memory_size() } else { memory.memory_size() };
        let width = Width { bytes: size.size() as u32, count };
        if !matches!(memory.access(), OpAccess::Write | OpAccess::CondWrite | OpAccess::NoMemAccess)
        {
            steps.push(Step::Load { to: loaded, from: sum, width });
        }
        if !matches!(memory.access(), OpAccess::Read | OpAccess::CondRead | OpAccess::NoMemAccess) {
            steps.push(Step::Store { from: stored, to: sum, width });
        }
    }
    let result = computed(&instruction).zip(number(instruction.op0_register()));
    let stack = Some(instruction.stack_pointer_increment()).filter(|&it| it != 0 && !is_branch);
    let written = facts
        .used_registers()
        .iter()
        .filter(|used| !is_branch && !matches!(used.access(), OpAccess::Read | OpAccess::CondRead));
    for to in written.filter_map(|used| number(used.register())) {
        steps.extend(match (result, stack) {
            (Some((from, register)), _) if register == to => Some(Step::Set { to, from }),
            (_, Some(by)) if Some(to) == number(Named::RSP) => {
                Some(Step::Set { to, from: Terms::of(to, by.into()) })
            }
            _ if loaded == Some(to) && !facts.used_memory().is_empty() => None,
            _ => Some(Step::Clobber(to)),
        });
    }
    steps
}

pub fn short_copy(image: &dyn Image, address: FileAddress) -> Option<ShortCopy> {
    use Mnemonic::{Mov, Movsx, Movsxd, Movzx};
    let instruction = decoder(image, address).decode();
    match (instruction.mnemonic(), instruction.op1_kind(), instruction.op1_register()) {
        (_, _, Named::AH | Named::BH | Named::CH | Named::DH) => None,
        (Mov | Movsx | Movsxd | Movzx, OpKind::Register, from) => {
            number(from).map(ShortCopy::Register)
        }
        (Mov | Movsx | Movsxd | Movzx, OpKind::Memory, _) => Some(ShortCopy::Memory),
        _ => None,
    }
}

fn address_of(memory: &UsedMemory) -> Terms {
    Terms {
        base: number(memory.base()),
        index: number(memory.index()).map(|index| (index, memory.scale() > 1)),
        offset: memory.displacement().cast_signed(),
        is_thread_local: memory.segment() == Named::FS,
    }
}

/// What the first operand gets, if that is a register and the value may be a pointer.
fn computed(instruction: &Instruction) -> Option<Terms> {
    let register = |operand| {
        Some(instruction.op_register(operand))
            .filter(|_| instruction.op_kind(operand) == OpKind::Register)
    };
    let (to, constant) = (register(0)?, instruction.try_immediate(1).ok().map(u64::cast_signed));
    if instruction.mnemonic() == Mnemonic::Mov && to.size() >= 4 && constant.is_some() {
        return constant.map(Terms::constant);
    }
    let to = number(to).filter(|_| to.size() == 8)?;
    Some(match (instruction.mnemonic(), constant) {
        (Mnemonic::Lea, _) if instruction.is_ip_rel_memory_operand() => {
            Terms::constant(instruction.ip_rel_memory_address().cast_signed())
        }
        (Mnemonic::Lea, _) => Terms {
            base: number(instruction.memory_base()),
            index: number(instruction.memory_index())
                .map(|it| (it, instruction.memory_index_scale() > 1)),
            ..Terms::constant(instruction.memory_displacement64().cast_signed())
        },
        (Mnemonic::Mov, _) => Terms::of(number(register(1)?)?, 0),
        (Mnemonic::Add, Some(by)) => Terms::of(to, by),
        (Mnemonic::Sub, Some(by)) => Terms::of(to, by.wrapping_neg()),
        (Mnemonic::Inc, _) => Terms::of(to, 1),
        (Mnemonic::Dec, _) => Terms::of(to, -1),
        (Mnemonic::Add, None) => {
            Terms { index: Some((number(register(1)?)?, false)), ..Terms::of(to, 0) }
        }
        _ => return None,
    })
}

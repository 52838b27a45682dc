//! Works back from the registers to what an instruction has written.

use iced_x86::{Instruction, Mnemonic, OpKind, Register as Named};

use super::data::{decoder, number};
use crate::address::FileAddress;
use crate::isa::{Image, Operation, Update};
use crate::machine::{Machine, Register};

const ZERO_FLAG: u128 = 1 << 6;
const FIRST_VECTOR: u16 = 17;

pub fn update(image: &dyn Image, at: FileAddress, machine: &mut dyn Machine) -> Option<Update> {
    use Mnemonic::*;
    let instruction = decoder(image, at).decode();
    let bytes = instruction.memory_size().size();
    if instruction.op0_kind() != OpKind::Memory || !(1..=8).contains(&bytes) {
        return None;
    }
    let mut source = || operand(&instruction, machine);
    let (found, operation) = match instruction.mnemonic() {
        Mov | Movnti | Movd | Movq | Movss | Movsd | Vmovd | Vmovq | Vmovss | Vmovsd => {
            (None, Operation::Store(source()?))
        }
        Add => (None, Operation::Add(source()?)),
        Sub => (None, Operation::Add(source()?.wrapping_neg())),
        Inc => (None, Operation::Add(1)),
        Dec => (None, Operation::Add(u64::MAX)),
        And => (None, Operation::And(source()?)),
        Or => (None, Operation::Or(source()?)),
        Xor => (None, Operation::Xor(source()?)),
        Xchg | Xadd => (Some(source()?), Operation::Unknown),
        Cmpxchg => {
            let stored = Operation::Store(source()?);
            let has_failed = machine.register(Register::FLAGS).ok()? & ZERO_FLAG == 0;
            (Some(read(Named::RAX, machine)?), if has_failed { Operation::Nothing } else { stored })
        }
        _ => return None,
    };
    let update = Update { bytes, found, operation };
    Some(Update { found: found.map(|found| update.truncate(found)), ..update })
}

fn operand(instruction: &Instruction, machine: &mut dyn Machine) -> Option<u64> {
    match instruction.op1_kind() {
        OpKind::Register => read(instruction.op1_register(), machine),
        _ => instruction.try_immediate(1).ok(),
    }
}

fn read(register: Named, machine: &mut dyn Machine) -> Option<u64> {
    let is_high = matches!(register, Named::AH | Named::BH | Named::CH | Named::DH);
    let whole = match register.is_xmm() {
        true => {
            (register.number() < 16).then(|| Register(FIRST_VECTOR + register.number() as u16))?
        }
        false => number(register)?,
    };
    Some(machine.register(whole).ok()? as u64 >> if is_high { 8 } else { 0 })
}

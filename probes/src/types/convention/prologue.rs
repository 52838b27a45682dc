//! Follows a register's value through a prologue, which may move it about.
//!
//! The address at which a function is to put its result is in no debug information.

use capstone::arch::arm::ArchMode;
use capstone::prelude::{BuildsCapstone, Capstone};
use iced_x86::{
    Code, Decoder, DecoderOptions, FlowControl, InstructionInfoFactory, OpAccess, OpKind,
};

use crate::address::FileAddress;
use crate::binary::{Architecture, Binary};
use crate::machine::Register;
use crate::plan::{Expr, When};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Holder {
    Register(u16),
    /// The word at this offset from that register.
    Stack(u16, i64),
}

/// What one instruction does to whole words.
struct Step {
    /// From a register to a holder.
    copy: Option<(u16, Holder)>,
    overwritten: Vec<u16>,
}

/// What `register` held at `entry`, for a thread that has run from there straight to `pc`.
pub(super) fn value_from_entry(
    binary: &Binary,
    register: Register,
    entry: FileAddress,
    pc: FileAddress,
    when: When,
) -> Option<Expr> {
    let steps = match binary.architecture() {
        _ if entry == pc => Vec::new(),
        Architecture::X86_64 => x86_steps(binary.bytes(entry..pc)?)?,
        Architecture::Arm => thumb_steps(binary.bytes(entry..pc)?)?,
    };
    let read = |register| Expr::register(when, Register(register));
    Some(match *holders(register.0, &steps).first()? {
        Holder::Register(register) => read(register),
        Holder::Stack(base, offset) => {
            read(base).offset(offset).load(when, binary.address_size(), false)
        }
    })
}

fn holders(register: u16, steps: &[Step]) -> Vec<Holder> {
    let mut holders = vec![Holder::Register(register)];
    for step in steps {
        let copied = step.copy.filter(|(from, _)| holders.contains(&Holder::Register(*from)));
        holders.retain(|holder| {
            let (Holder::Register(own) | Holder::Stack(own, _)) = holder;
            !step.overwritten.contains(own) && step.copy.is_none_or(|(_, to)| to != *holder)
        });
        holders.extend(copied.map(|(_, to)| to));
    }
    holders
}

fn x86_steps(code: &[u8]) -> Option<Vec<Step>> {
    use iced_x86::Register::{
        R8, R9, R10, R11, R12, R13, R14, R15, RAX, RBP, RBX, RCX, RDI, RDX, RSI, RSP,
    };
    let in_dwarf_order =
        [RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8, R9, R10, R11, R12, R13, R14, R15];
    let number = |register: iced_x86::Register| {
        Some(in_dwarf_order.iter().position(|own| *own == register.full_register())? as u16)
    };
    let mut facts = InstructionInfoFactory::new();
    let step = |instruction: iced_x86::Instruction| {
        let overwritten = match instruction.flow_control() {
            // A branch in a prologue is the loop that probes a large frame's pages.
            FlowControl::Next | FlowControl::ConditionalBranch => {
                let used = facts.info(&instruction).used_registers().iter();
                let written = used
                    .filter(|used| !matches!(used.access(), OpAccess::Read | OpAccess::CondRead));
                written.filter_map(|used| number(used.register())).collect()
            }
            FlowControl::Call | FlowControl::IndirectCall => vec![0, 1, 2, 4, 5, 8, 9, 10, 11],
            _ => return None,
        };
        let is_move = matches!(instruction.code(), Code::Mov_rm64_r64 | Code::Mov_r64_rm64)
            && instruction.op1_kind() == OpKind::Register;
        let to = match instruction.op0_kind() {
            OpKind::Register => number(instruction.op0_register()).map(Holder::Register),
            _ if matches!(instruction.memory_base(), RSP | RBP)
                && instruction.memory_index() == iced_x86::Register::None =>
            {
                number(instruction.memory_base()).map(|base| {
                    Holder::Stack(base, instruction.memory_displacement64().cast_signed())
                })
            }
            _ => None,
        };
        Some(Step {
            copy: number(instruction.op1_register()).zip(to).filter(|_| is_move),
            overwritten,
        })
    };
    Decoder::new(64, code, DecoderOptions::NONE).into_iter().map(step).collect()
}

fn thumb_steps(code: &[u8]) -> Option<Vec<Step>> {
    let decoder = Capstone::new().arm().mode(ArchMode::Thumb).build().ok()?;
    let instructions = decoder.disasm_all(code, 0).ok()?;
    let is_whole =
        instructions.iter().map(|instruction| instruction.len()).sum::<usize>() == code.len();
    instructions
        .iter()
        .map(|instruction| thumb_step(instruction.mnemonic()?, instruction.op_str()?))
        .collect::<Option<_>>()
        .filter(|_| is_whole)
}

fn thumb_step(mnemonic: &str, operands: &str) -> Option<Step> {
    const STACK_POINTER: u16 = 13;
    let number =
        |name: &str| match ["sb", "sl", "fp", "ip", "sp", "lr"].iter().position(|own| *own == name)
        {
            Some(index) => Some(9 + index as u16),
            None => name.strip_prefix('r')?.parse().ok(),
        };
    let words: Vec<_> = operands
        .split([',', ' ', '[', ']', '{', '}', '!'])
        .filter(|word| !word.is_empty())
        .collect();
    let named: Vec<u16> = words.iter().filter_map(|word| number(word)).collect();
    let moves_base = operands.contains('!') || operands.contains("], ");
    let (copy, overwritten) = match (mnemonic.trim_end_matches(".w"), named.as_slice()) {
        ("mov" | "movs", &[to, from]) if words.len() == 2 => {
            (Some((from, Holder::Register(to))), Vec::new())
        }
        ("str", &[from, base @ (7 | STACK_POINTER)]) if !moves_base => {
            let offset = words.get(2).map_or(Some(0), |word| immediate(word))?;
            (Some((from, Holder::Stack(base, offset))), Vec::new())
        }
        ("push" | "vpush", _) => (None, vec![STACK_POINTER]),
        ("bl" | "blx", _) => (None, vec![0, 1, 2, 3, 12, 14]),
        (name, _)
            if ["str", "stm", "vstr"].iter().any(|store| name.starts_with(store))
                && !moves_base =>
        {
            (None, Vec::new())
        }
        ("add" | "adds" | "addw" | "sub" | "subs" | "subw" | "ldr", &[to, ..]) if !moves_base => {
            (None, vec![to])
        }
        _ => (None, named),
    };
    Some(Step { copy, overwritten })
}

fn immediate(word: &str) -> Option<i64> {
    let (sign, digits) =
        word.strip_prefix("#-").map_or((1, word.strip_prefix('#')?), |digits| (-1, digits));
    Some(
        sign * digits
            .strip_prefix("0x")
            .map_or_else(|| digits.parse(), |hex| i64::from_str_radix(hex, 16))
            .ok()?,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_followed_through_moves_and_stores() {
        // mov [rsp+8], rdi; mov rax, rdi; mov edi, esi; xor eax, eax; sub rsp, 8
        let x86 = [
            0x48, 0x89, 0x7c, 0x24, 8, 0x48, 0x89, 0xf8, 0x89, 0xf7, 0x31, 0xc0, 0x48, 0x83, 0xec,
            8,
        ];
        let after = |length| holders(5, &x86_steps(&x86[..length]).unwrap());
        assert!(after(10) == [Holder::Stack(7, 8), Holder::Register(0)]);
        assert!(after(12) == [Holder::Stack(7, 8)]);
        assert!(after(16).is_empty());

        // push {r7}; str r0, [sp, #16]; mov r2, r0; mov r0, r1
        let thumb = thumb_steps(&[0x80, 0xb4, 0x04, 0x90, 0x02, 0x46, 0x08, 0x46]).unwrap();
        assert!(holders(0, &thumb) == [Holder::Stack(13, 16), Holder::Register(2)]);
    }
}

//! Finds out whether the program needs the flags that it has at some instruction.

use std::collections::HashSet;

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Register, RflagsBits};

use super::super::instruction::LONGEST;

const ARITHMETIC: u32 = RflagsBits::OF
    | RflagsBits::SF
    | RflagsBits::ZF
    | RflagsBits::AF
    | RflagsBits::CF
    | RflagsBits::PF;
/// How many instructions are followed before the flags are taken to be needed.
const MOST_INSTRUCTIONS: usize = 2048;

/// Whether every path from `start` sets each flag before it reads it. None outlives a call or a return.
pub fn are_dead(start: u64, read: impl Fn(u64, &mut [u8])) -> bool {
    let (mut open, mut seen) = (vec![(start, ARITHMETIC)], HashSet::new());
    while let Some((address, flags)) = open.pop() {
        if flags == 0 || !seen.insert((address, flags)) {
            continue;
        }
        let mut code = [0; LONGEST];
        read(address, &mut code);
        let it = Decoder::with_ip(64, &code, address, DecoderOptions::NONE).decode();
        if it.is_invalid() || it.rflags_read() & flags != 0 || seen.len() > MOST_INSTRUCTIONS {
            return false;
        }
        let flags = if may_leave_flags(&it) { flags } else { flags & !it.rflags_modified() };
        match it.flow_control() {
            FlowControl::Next | FlowControl::Interrupt => open.push((it.next_ip(), flags)),
            FlowControl::UnconditionalBranch => open.push((it.near_branch_target(), flags)),
            FlowControl::ConditionalBranch => {
                open.extend([(it.next_ip(), flags), (it.near_branch_target(), flags)]);
            }
            FlowControl::Call | FlowControl::IndirectCall => {}
            FlowControl::Return | FlowControl::Exception => {}
            // A jump through a fixed word is a tail call, as in the procedure linkage table.
            FlowControl::IndirectBranch if it.is_ip_rel_memory_operand() => {}
            _ if flags == 0 => {}
            _ => return false,
        }
    }
    true
}

/// A shift by `cl` and a repeated comparison change no flag if their count is zero.
fn may_leave_flags(instruction: &Instruction) -> bool {
    let last = instruction.op_count().saturating_sub(1);
    instruction.is_string_instruction() || instruction.op_register(last) == Register::CL
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_are_dead_only_if_no_path_reads_them() {
        for (code, expected) in [
            (&b"\x48\x89\xc1\xc3"[..], true),         // mov; ret
            (b"\x85\xc0\x74\x00\xc3", true),          // test; je
            (b"\x48\x89\xc1\x74\x00\xc3", false),     // mov; je
            (b"\xff\xc0\x74\x01\xc3\x11\xc0", false), // inc; je to adc
            (b"\xd3\xe0\x74\x00\xc3", false),         // shl cl; je
            (b"\xeb\xfe", true),                      // a loop without end
        ] {
            let read = |at: u64, buffer: &mut [u8]| {
                buffer.iter_mut().zip(&code[at as usize..]).for_each(|(to, from)| *to = *from);
            };
            assert_eq!(are_dead(0, read), expected, "{code:x?}");
        }
    }
}

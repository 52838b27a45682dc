//! Where a thread's locals can be read. In unoptimised code, debug information describes a frame
//! that is set up, and says the same of the prologue and the epilogue, where that is wrong.

use reqprobe_probes::address::FileAddress;
use reqprobe_probes::binary::Binary;
use reqprobe_probes::machine::{Machine, Register};

pub(super) enum FrameState {
    /// The debug information holds.
    Sound,
    /// The frame is being taken down. Its locals read as at `body`, with this register as it was there.
    Leaving { body: FileAddress, register: Register, value: u128 },
    /// They are not stored yet, or may be overwritten.
    Frameless,
}

impl FrameState {
    /// `keeps_stack`: whether what lies below the stack pointer stays, as it does without interrupts.
    pub fn of(
        binary: &Binary,
        address: FileAddress,
        machine: &mut dyn Machine,
        keeps_stack: bool,
    ) -> Self {
        let Some((entry, body, is_optimised)) = prologue(binary, address) else {
            return Self::Sound;
        };
        if !is_optimised && (entry..body).contains(&address) {
            return Self::Frameless;
        }
        let rules = binary.frame_rule(address).zip(binary.frame_rule(body));
        let Some((here, usual)) = rules.filter(|(here, usual)| here != usual) else {
            return Self::Sound;
        };
        if is_optimised {
            let is_taken_down = address > body && binary.frame_rule(entry) == Some(here);
            return if is_taken_down { Self::Frameless } else { Self::Sound };
        }
        match here.frame(machine) {
            Ok(frame) if keeps_stack && usual.load.is_none() => {
                let value = frame.offset(usual.offset.saturating_neg()).0.into();
                Self::Leaving { body, register: usual.register, value }
            }
            _ => Self::Frameless,
        }
    }
}

/// The start and the end of the prologue of the function at `address`, and whether that is optimised.
fn prologue(binary: &Binary, address: FileAddress) -> Option<(FileAddress, FileAddress, bool)> {
    let function = binary.function_at(address)?;
    let rows = binary.line_rows(function.ranges.first()?.clone());
    let marked = rows.iter().find(|row| row.prologue_end);
    let body = marked.or_else(|| rows.iter().find(|row| row.address > function.entry))?;
    Some((function.entry, body.address, binary.die(function.die)?.is_optimised()))
}

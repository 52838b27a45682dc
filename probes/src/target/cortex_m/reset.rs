//! Where the firmware starts, and how each further reset is seen.
//!
//! A probe reads a reset off the debug unit. A GDB server keeps that sign to itself, and its core
//! goes on from a vector catch that came during a halt. So there a breakpoint stands on the
//! firmware's entry, which every reset must pass.

use std::time::{Duration, Instant};

use super::CortexM;
use super::breakpoints::Purpose;
use super::faults::HANDLED_FAULTS;
use super::link::{CoreRegister, LinkError, Status};
use super::stops::Hold;
use super::system::{
    DEMCR, FP_CTRL, FP_ENABLE, HARD_FAULT, RESET, VC_CORERESET, VC_FAULTS, VC_HARDERR, VTOR,
};
use crate::address::LoadBias;
use crate::target::{End, Module, Stop, TargetError};

/// What a reset leaves in the link register.
const NO_CALLER: u32 = u32::MAX;
/// How long a boot loader is waited for, before the flash is compared all the same.
const LONGEST_BOOT: Duration = Duration::from_secs(5);
pub const LOST_BREAKPOINTS: &str = "the chip lost its breakpoints in a reset, and ran without them";

/// What halts the core at a reset and at a fault, besides breakpoints.
#[derive(Default)]
pub struct Catches {
    /// Whether the debug unit's vector catch does.
    vectors: bool,
    /// Whether it or a breakpoint halts at each fault that has a handler of its own.
    pub sees_all_faults: bool,
    /// Whether the breakpoint unit was seen to stay on through a halt, which is up to a server.
    unit_stays_on: bool,
}

impl CortexM {
    /// Whether the halted core has not run an instruction since a reset.
    pub(super) fn stands_at_reset(&mut self, pc: u32) -> Result<bool, LinkError> {
        if self.firmware.holds(pc) {
            return Ok(Some(pc) == self.firmware.entry());
        }
        // A boot loader comes before the firmware's own entry.
        let vector = self.core.word(VTOR)?.wrapping_add(4 * RESET);
        Ok(self.core.get(CoreRegister::LR)? == NO_CALLER
            || self.core.array(vector)?.map(u32::from_le_bytes) == Some(pc | 1))
    }

    /// Takes a core that stands at its reset to the firmware's entry, since only a boot loader
    /// settles what the flash shows. Returns whether none of the firmware has run meanwhile.
    pub(super) fn boot(&mut self) -> Result<bool, TargetError> {
        self.catch_vectors()?;
        self.core.excuse_halt();
        let pc = self.core.get(CoreRegister::PC)?;
        let Some(entry) = self.firmware.entry().filter(|_| !self.firmware.holds(pc)) else {
            return Ok(true);
        };
        match self.place(entry, Purpose::Catch) {
            // No breakpoint can stand there yet, and the comparison will say why.
            Err(TargetError::Breakpoint { .. }) => return Ok(true),
            placed => placed?,
        }
        self.core.run()?;
        let start = Instant::now();
        while self.core.status() == Status::Running && start.elapsed() < LONGEST_BOOT {
            self.core.wait()?;
        }
        let pc = self.core.get(CoreRegister::PC)?;
        self.core.excuse_halt();
        self.breakpoints.clear_all(&mut self.core)?;
        Ok(pc == entry || !self.firmware.holds(pc))
    }

    /// Announces a new address space, and catches its end.
    pub(super) fn start_space(&mut self, at_reset: bool) -> Result<(), TargetError> {
        self.catch_vectors()?;
        self.is_booting = false;
        if at_reset {
            self.core.excuse_halt();
            self.hold = Some(Hold::Reset);
            let pc = self.core.get(CoreRegister::PC)?;
            self.is_booting = !self.firmware.holds(pc);
        }
        let catches_faults = self.catches.vectors || !self.core.may_halt();
        let unseen = [(RESET, !self.core.is_live()), (HARD_FAULT, !catches_faults)];
        for (exception, _) in unseen.into_iter().filter(|&(_, is_unseen)| is_unseen) {
            if let Some(handler) = self.firmware.handler(exception) {
                self.place(handler, Purpose::Catch)?;
            }
        }
        let is_emulated = self.core.comparators().is_none();
        self.catches.sees_all_faults =
            catches_faults || is_emulated || !self.core.is_main_line()?;
        for fault in HANDLED_FAULTS.filter(|_| is_emulated && !catches_faults) {
            // Some vendors keep a checksum in a vector that their core lacks.
            let is_code = |at: &u32| self.firmware.is_in_function((*at).into());
            if let Some(handler) = self.firmware.handler(fault).filter(is_code) {
                self.place(handler, Purpose::Catch)?;
            }
        }
        let path = self.firmware.path.clone();
        let module = Module { image: path.clone(), path, bias: LoadBias(0), is_program: true };
        self.stops.push_back(Stop::Modules { thread: self.thread(), modules: vec![module] });
        Ok(())
    }

    pub(super) fn is_at_reset(&self) -> bool {
        matches!(self.hold, Some(Hold::Reset))
    }

    /// Whether a core behind a server, halted at `pc`, has been reset since the last look.
    pub(super) fn shows_reset(&mut self, pc: u32, halted_by_us: bool) -> Result<bool, LinkError> {
        if self.core.is_live() {
            return Ok(false);
        }
        // While the boot loader runs, its first instruction and the entry belong to a known reset.
        let is_known = self.is_booting && (halted_by_us || self.firmware.holds(pc));
        Ok(!is_known && self.stands_at_reset(pc)? || !self.has_kept_catches()?)
    }

    /// Whether the step from `from` through a server has run the firmware's first instruction, or
    /// stands before it. `link_register` is what that register held before.
    pub(super) fn stepped_out_of_reset(
        &mut self,
        from: u32,
        link_register: u32,
    ) -> Result<bool, LinkError> {
        let (pc, now) = (self.core.get(CoreRegister::PC)?, self.core.get(CoreRegister::LR)?);
        let Some(entry) = self.firmware.entry().filter(|&entry| entry != from) else {
            return Ok(false);
        };
        // That instruction may be a call.
        let is_fresh = now != link_register && [NO_CALLER, entry.wrapping_add(5)].contains(&now);
        Ok(pc == entry || is_fresh && !matches!(pc.wrapping_sub(from), 2 | 4))
    }

    /// Whether the debug unit is still as we set it, which it is not after a loss of power.
    pub(super) fn has_kept_catches(&mut self) -> Result<bool, LinkError> {
        if self.catches.vectors {
            return Ok(self.core.word(DEMCR)? & VC_CORERESET != 0);
        }
        if self.core.comparators().is_none() || self.breakpoints.catches() == 0 {
            return Ok(true);
        }
        let is_on = self.core.word(FP_CTRL)? & FP_ENABLE != 0;
        Ok(!std::mem::replace(&mut self.catches.unit_stays_on, is_on) || is_on)
    }

    pub(super) fn restart(&mut self) -> Result<(), TargetError> {
        if !self.core.may_halt() {
            self.core.take_reset();
            self.end_space();
            return self.start_space(false);
        }
        self.core.halt()?;
        self.core.take_reset();
        self.core.settle_reset()?;
        let pc = self.core.get(CoreRegister::PC)?;
        let at_reset = if self.core.is_live() {
            self.has_kept_catches()?
        } else {
            self.lost_hit || self.stands_at_reset(pc)?
        };
        self.breakpoints.clear_all(&mut self.core)?;
        self.clear_watchpoints()?;
        (self.unfinished, self.catches.unit_stays_on) = Default::default();
        if let Ok(clock) = &mut self.clock {
            clock.restart(&mut self.core)?;
        }
        if !at_reset {
            self.stops.push_back(Stop::Missed(LOST_BREAKPOINTS.to_owned()));
        }
        if std::mem::take(&mut self.lost_hit) {
            let reason = "the chip was reset at a probe, before its values were read";
            self.stops.push_back(Stop::Missed(reason.to_owned()));
        }
        if let Some(end) = self.end_by_fault() {
            return self.conclude(end);
        }
        self.end_space();
        if self.firmware.entry().is_some_and(|at| self.is_in_ram(at)) && !self.firmware.holds(pc) {
            let reason = "the firmware runs from RAM, and a reset has started another program";
            self.stops.push_back(Stop::Missed(reason.to_owned()));
            return self.conclude(End::Detached);
        }
        self.start_space(at_reset)
    }

    fn end_space(&mut self) {
        self.stops.extend([Stop::SpaceEnded(self.space), Stop::Reset]);
        (self.space.0, self.resets) = (self.space.0 + 1, self.resets + 1);
    }

    pub(super) fn clear_catches(&mut self) -> Result<(), LinkError> {
        // A catch that was set before we came would only halt the core with no debugger to see it.
        if self.catches.vectors {
            self.core.modify(DEMCR, VC_CORERESET | VC_FAULTS, 0)?;
        }
        Ok(())
    }

    fn catch_vectors(&mut self) -> Result<(), LinkError> {
        if self.core.keeps_catches() {
            self.catches.vectors = true;
            let faults = if self.core.is_main_line()? { VC_FAULTS } else { VC_HARDERR };
            self.core.modify(DEMCR, VC_CORERESET | faults, u32::MAX)?;
        }
        Ok(())
    }
}

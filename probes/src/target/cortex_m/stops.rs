//! Why the core halted.

use super::CortexM;
use super::breakpoints::{self, Purpose};
use super::exception::{self, ExceptionFrame};
use super::link::{CoreRegister, LinkError, Status};
use super::system::{BKPT, EXCEPTION_NUMBER, HARD_FAULT, LAST_FAULT};
use crate::address::Address;
use crate::target::{End, Stop, TargetError};

/// A core that is locked up shows a program counter from here on.
const LOCK_UP_ADDRESS: u32 = 0xefff_fffe;

/// A stop that was reported and not yet resumed.
pub enum Hold {
    Reset,
    Breakpoint(u32),
    /// The program counter was set since, so no breakpoint is to be stepped over.
    Moved,
    /// A watchpoint has fired. Whatever else may have halted the core is yet to be looked at.
    Written,
    Fault {
        /// Its name, if it ends the run.
        end: Option<&'static str>,
        frame: Option<ExceptionFrame>,
    },
}

impl Hold {
    pub fn move_away(&mut self) {
        if !matches!(self, Self::Fault { .. }) {
            *self = Self::Moved;
        }
    }
}

impl CortexM {
    /// Looks at the core once, and queues a stop if there is one.
    pub(super) fn watch(&mut self) -> Result<(), TargetError> {
        let halted_by_us = self.core.status() == Status::Halted;
        if self.core.status() == Status::Running {
            self.core.wait()?;
        }
        if self.core.take_reset() {
            return self.restart();
        }
        match self.core.status() {
            Status::Halted => self.examine(halted_by_us),
            Status::LockedUp if !self.core.may_halt() => {
                self.conclude(End::Signalled("lock-up".to_owned()))
            }
            Status::LockedUp => self.lock_up(),
            Status::Exited(status) => self.conclude(End::Exited(status)),
            Status::Running if self.core.is_live() => {
                if let Ok(clock) = &mut self.clock {
                    clock.follow(&mut self.core, self.clock_was_wanted)?;
                }
                self.look_at_blocks()?;
                Ok(self.follow_fault()?)
            }
            Status::Running => Ok(self.follow_fault()?),
        }
    }

    pub(super) fn go_on(&mut self, hold: Hold) -> Result<(), TargetError> {
        match hold {
            Hold::Breakpoint(_) | Hold::Moved | Hold::Written
                if self.lost_hit || self.core.was_reset() =>
            {
                self.restart()
            }
            Hold::Reset => {
                self.watch_copying()?;
                let pc = self.core.get(CoreRegister::PC)?;
                self.arrive(pc)
            }
            Hold::Breakpoint(address) => self.leave(address),
            Hold::Moved => self.run(),
            Hold::Written | Hold::Fault { end: None, .. } => Ok(()),
            // The firmware's own handler gets its turn: it may have motors to stop.
            Hold::Fault { end: Some(name), .. } => self.conclude(End::Signalled(name.to_owned())),
        }
    }

    pub(super) fn admit_lapses(&mut self) {
        for reason in self.breakpoints.lapses.drain(..) {
            self.stops.push_front(Stop::Missed(reason));
        }
    }

    fn examine(&mut self, halted_by_us: bool) -> Result<(), TargetError> {
        let pc = self.core.get(CoreRegister::PC)?;
        if self.shows_reset(pc, halted_by_us)? {
            return self.restart();
        }
        self.review_fault()?;
        if !self.catches.sees_all_faults {
            self.survey_faults()?;
        }
        if self.report_write(None)? {
            return Ok(());
        }
        // If we halted the core at a breakpoint, that fires as soon as it runs, unless it is skipped.
        let has_arrived = !halted_by_us || self.core.skips_breakpoints();
        let trapped = has_arrived && self.breakpoints.stands_at(pc);
        let is_at_handler =
            (HARD_FAULT..=LAST_FAULT).any(|it| self.firmware.handler(it) == Some(pc));
        if !trapped || is_at_handler {
            let at_entry = !halted_by_us || is_at_handler;
            if self.enter_fault(at_entry)? {
                return Ok(());
            }
            if self.exception()? == HARD_FAULT {
                let frame = if at_entry { ExceptionFrame::read(&mut self.core)? } else { None };
                return self.fault("HardFault", frame);
            }
            if !halted_by_us && self.core.has_unwound_fault() {
                return self.fault("HardFault", None);
            }
        }
        if trapped {
            return self.arrive(pc);
        }
        if !has_arrived {
            return self.run();
        }
        match self.instruction(pc)? {
            Some([_, BKPT]) => self.leave(pc),
            // A run that lost its connection has left this behind.
            Some(original) if self.core.array(pc)? == Some(breakpoints::TRAP) => {
                self.core.write(pc, &original)?;
                self.run()
            }
            _ => self.run(),
        }
    }

    /// Reports the breakpoint at which the core stands, or passes it if it is none of the engine's.
    fn arrive(&mut self, pc: u32) -> Result<(), TargetError> {
        self.is_booting &= !self.firmware.holds(pc);
        self.place_deferred(pc)?;
        self.wake(pc)?;
        if !self.breakpoints.serves(pc, Purpose::Probe) || self.returns_to_hit(pc)? {
            return self.leave(pc);
        }
        (self.hold, self.watchpoints.earlier_stop) = (Some(Hold::Breakpoint(pc)), Some(pc));
        self.stops
            .push_back(Stop::Breakpoint { thread: self.thread(), address: Address(pc.into()) });
        Ok(())
    }

    fn lock_up(&mut self) -> Result<(), TargetError> {
        self.core.halt()?;
        let lost = self.core.get(CoreRegister::PC)? >= LOCK_UP_ADDRESS;
        let frame = if lost { ExceptionFrame::of_lost_core(&mut self.core)? } else { None };
        self.fault("lock-up", frame)
    }

    pub(super) fn fault(
        &mut self,
        name: &'static str,
        frame: Option<ExceptionFrame>,
    ) -> Result<(), TargetError> {
        let description = match name {
            "BKPT" => "a BKPT instruction, which is a HardFault without a debugger".to_owned(),
            _ => exception::describe(&mut self.core, name)?,
        };
        self.hold = Some(Hold::Fault { end: Some(name), frame });
        self.stops.push_back(Stop::Fault { thread: self.thread(), description });
        Ok(())
    }

    /// The number of the exception that the core is in, or 0 in thread mode.
    pub(super) fn exception(&mut self) -> Result<u32, LinkError> {
        Ok(self.core.get(CoreRegister::Xpsr)? & EXCEPTION_NUMBER)
    }

    /// The first halfword of the instruction at `address`, without our own `BKPT`.
    pub(super) fn instruction(&mut self, address: u32) -> Result<Option<[u8; 2]>, LinkError> {
        match self.firmware.bytes(address) {
            None => self.core.array(address),
            known => Ok(known),
        }
    }
}

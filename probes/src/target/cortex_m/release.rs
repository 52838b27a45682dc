//! How a run ends: with the chip running, and nothing of ours left in it.

use std::time::Duration;

use super::link::{CoreRegister, LinkError, Status};
use super::reset::LOST_BREAKPOINTS;
use super::system::{EXCEPTION_NUMBER, HARD_FAULT, ICSR, LAST_FAULT, exception_name};
use super::{CortexM, exception, semihosting};
use crate::target::{End, TargetError};

/// How long the handler of a fault is given to return.
const RECOVERY: Duration = Duration::from_millis(100);

impl CortexM {
    /// Ends a run that has come to its end by itself.
    pub(super) fn conclude(&mut self, end: End) -> Result<(), TargetError> {
        self.end = Some(end);
        Ok(self.release()?)
    }

    /// Ends a run early.
    pub(super) fn detach(&mut self) -> Result<End, TargetError> {
        let is_connected = self.core.check().is_ok();
        let end = if is_connected { self.last_look() } else { Ok(End::Detached) };
        self.conclude(end.as_ref().map_or(End::Detached, End::clone))?;
        Ok(end?)
    }

    /// Finds what has gone wrong without halting the core.
    fn last_look(&mut self) -> Result<End, LinkError> {
        if !self.has_begun || self.is_at_reset() {
            return Ok(End::Detached);
        }
        if !self.core.is_live() {
            self.core.halt()?;
            if let Status::Exited(status) = self.core.status() {
                return Ok(End::Exited(status));
            }
            if !self.has_kept_catches()? {
                return Err(LinkError::Disobeyed(LOST_BREAKPOINTS.to_owned()));
            }
        }
        if self.is_booting {
            self.note("no probe was hit after the reset; the boot loader may not start this image");
        }
        let exception = self.core.word(ICSR)? & EXCEPTION_NUMBER;
        if !(HARD_FAULT..=LAST_FAULT).contains(&exception) {
            return Ok(End::Detached);
        }
        // A handler that recovers is soon done.
        self.breakpoints.clear_all(&mut self.core)?;
        self.core.run()?;
        std::thread::sleep(RECOVERY);
        self.core.wait()?;
        if self.core.word(ICSR)? & EXCEPTION_NUMBER != exception {
            return Ok(End::Detached);
        }
        let name = exception_name(exception);
        let description = exception::describe(&mut self.core, &name)?;
        self.note(format!("at the end, the core was in the handler of {description}"));
        Ok(End::Signalled(name))
    }

    /// A connection that is lost is made again, since the core would halt at its next breakpoint.
    fn release(&mut self) -> Result<(), LinkError> {
        self.hold = None;
        let released = self.undo_changes();
        let is_settled = released.is_ok() || self.core.check().is_ok();
        if !self.core.may_halt() {
            // Nothing was changed, so a lost connection leaves nothing behind.
            return Ok(());
        } else if is_settled || self.core.reconnect().is_err() {
            return released;
        }
        self.undo_changes()?;
        self.note("the connection was made again to clear the breakpoints");
        Ok(())
    }

    fn undo_changes(&mut self) -> Result<(), LinkError> {
        if !self.core.is_live() || self.used_semihosting {
            self.core.halt()?;
        }
        // A server that has served the exit is gone, and its machine with it.
        if matches!(self.core.status(), Status::Exited(_)) {
            return Ok(());
        }
        self.return_registers()?;
        self.breakpoints.clear_all(&mut self.core)?;
        self.release_watchpoints()?;
        self.clear_catches()?;
        // Firmware that has started under our eyes may have set up the counter too.
        if let Ok(clock) = &self.clock
            && self.joined_late
            && self.resets == 0
        {
            clock.stop(&mut self.core)?;
        }
        if self.core.status() == Status::Halted && self.end == Some(End::Detached) {
            // The firmware may have made this request only because it saw a debugger.
            let pc = self.core.get(CoreRegister::PC)?;
            let is_left_to_server =
                self.core.serves_semihosting() && !self.core.skips_breakpoints();
            if self.core.array(pc)? == Some(semihosting::INSTRUCTION) && !is_left_to_server {
                semihosting::serve(&mut self.core, &self.map)?;
            }
        }
        self.core.release()
    }

    /// Gives the registers that we have changed their own values back.
    pub(super) fn return_registers(&mut self) -> Result<(), LinkError> {
        while let Some(&(register, value)) = self.borrowed.last() {
            self.core.set(register, value)?;
            self.borrowed.pop();
        }
        Ok(())
    }
}

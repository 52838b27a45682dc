//! Sets the breakpoints in RAM as soon as the start-up code has copied their code there.
//!
//! Firmware may call such code before `main`. Code is copied upwards, so a watchpoint on the last
//! byte that needs a breakpoint tells when all are in place.

use super::CortexM;
use super::link::LinkError;
use crate::address::Address;
use crate::target::{Extent, TargetError};

impl CortexM {
    /// Of a core that is about to leave its reset. Data is watched only from `main` on, so a comparator is free.
    pub(super) fn watch_copying(&mut self) -> Result<(), TargetError> {
        let Some(last) = self.breakpoints.deferred().pop() else { return Ok(()) };
        let byte = Extent { start: Address(u64::from(last) + 1), length: 1 };
        let is_free =
            self.watchpoints.is_idle() && self.watchpoints.limits.is_some_and(|it| it.count > 0);
        match is_free.then(|| self.watch_blocks(&[byte])) {
            Some(Ok(())) => self.watchpoints.is_for_copying = true,
            None | Some(Err(TargetError::Watchpoint(_))) => {
                self.breakpoints.lapses.push(
                    "no watchpoint tells when the code is in RAM, and it may run before `main`"
                        .into(),
                );
            }
            Some(Err(error)) => return Err(error),
        }
        Ok(())
    }

    /// After a write to that byte, which may also have only cleared it.
    pub(super) fn on_copying(&mut self) -> Result<(), LinkError> {
        let Some(last) = self.breakpoints.deferred().pop() else { return self.clear_watchpoints() };
        if self.core.array::<2>(last)? == self.firmware.bytes(last) {
            self.clear_watchpoints()?;
            self.patch_deferred()?;
        }
        Ok(())
    }
}

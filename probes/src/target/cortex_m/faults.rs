//! Faults that have a handler of their own, such as a BusFault.
//!
//! Firmware may recover from one, so the run goes on. It is red if a reset ends that handler, be it
//! the handler's own or a watchdog's.

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use super::CortexM;
use super::breakpoints::Purpose;
use super::exception::{self, ExceptionFrame};
use super::link::LinkError;
use super::stops::Hold;
use super::system::{HARD_FAULT, LAST_FAULT, SHCSR, exception_name};
use crate::target::{End, Stop};

pub const HANDLED_FAULTS: RangeInclusive<u32> = HARD_FAULT + 1..=LAST_FAULT;
/// A server halts the core for each look at a handler, so the handler gets this long in between.
const TURN: Duration = Duration::from_millis(10);
const UNSEEN: &str = "the chip was reset, and this GDB server cannot show whether a fault's \
    handler did that; use `reqprobe swd`";

#[derive(Default)]
pub struct Faults {
    /// The one whose handler has not been seen to return, and when that was last looked at.
    open: Option<(u32, Instant)>,
    /// Those that were reported. Firmware that recovers may take any number.
    reported: Vec<u32>,
    /// Whether the firmware has enabled one that nothing catches.
    may_pass_unseen: bool,
}

/// The bits of `SHCSR` that say that a fault is being handled, and that it is enabled.
fn bits(fault: u32) -> (u32, u32) {
    let index = fault - HANDLED_FAULTS.start();
    (1 << (index + index / 2), 1 << (16 + index))
}

impl CortexM {
    /// Notes that the halted core is in the handler of such a fault. Returns whether it is held for a report.
    pub(super) fn enter_fault(&mut self, is_at_entry: bool) -> Result<bool, LinkError> {
        let fault = self.exception()?;
        if !HANDLED_FAULTS.contains(&fault) {
            return Ok(false);
        }
        self.faults.open = Some((fault, Instant::now()));
        if self.faults.reported.contains(&fault) {
            return Ok(false);
        }
        self.faults.reported.push(fault);
        let frame = if is_at_entry { ExceptionFrame::read(&mut self.core)? } else { None };
        let description = exception::describe(&mut self.core, &exception_name(fault))?;
        self.hold = Some(Hold::Fault { end: None, frame });
        self.stops.push_back(Stop::Fault { thread: self.thread(), description });
        Ok(true)
    }

    /// Finds out whether the handler has returned, while the core runs. Behind a server that takes
    /// a halt, and the next look at the core does the rest.
    pub(super) fn follow_fault(&mut self) -> Result<(), LinkError> {
        match self.faults.open {
            Some((fault, _)) if self.core.is_live() => {
                let (state, (active, enabled)) = (self.core.word(SHCSR)?, bits(fault));
                // A reset clears both bits.
                if state & active == 0 && (state & enabled != 0 || self.core.is_still_running()?) {
                    self.faults.open = None;
                }
            }
            Some((_, looked)) if looked.elapsed() >= TURN => self.core.halt()?,
            _ => {}
        }
        Ok(())
    }

    /// The same for a core that is halted, and has not been reset.
    pub(super) fn review_fault(&mut self) -> Result<(), LinkError> {
        if let Some((fault, _)) = self.faults.open {
            let is_active = self.core.word(SHCSR)? & bits(fault).0 != 0;
            self.faults.open = is_active.then(|| (fault, Instant::now()));
        }
        Ok(())
    }

    /// Where no vector catch stands, finds out whether a fault could pass without a breakpoint.
    pub(super) fn survey_faults(&mut self) -> Result<(), LinkError> {
        let state = self.core.word(SHCSR)?;
        let is_caught = |at| self.breakpoints.serves(at, Purpose::Catch);
        self.faults.may_pass_unseen |= { HANDLED_FAULTS }
            .any(|it| state & bits(it).1 != 0 && !self.firmware.handler(it).is_some_and(is_caught));
        Ok(())
    }

    /// At a reset: the end of the run, if that reset has come out of a fault's handler.
    pub(super) fn end_by_fault(&mut self) -> Option<End> {
        if std::mem::take(&mut self.faults.may_pass_unseen) {
            self.stops.push_back(Stop::Missed(UNSEEN.to_owned()));
        }
        let name = exception_name(self.faults.open.take()?.0);
        self.note(format!(
            "the chip was reset before the handler of the {name} was seen to return"
        ));
        Some(End::Signalled(name))
    }
}

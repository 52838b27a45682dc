//! Unwinds a function that we called and that throws or panics, so that it gives back its locks.
//!
//! Nothing catches the exception, since the stack ends at our call. The runtime would end the
//! process without running a destructor, so it is sent into `_Unwind_ForcedUnwind` instead.

use super::cpu::General;
use super::space::{Purpose, Space};
use crate::target::CallError;

/// The unwinder asks this function at each frame whether to go on. Calling it faults, and we answer.
const STOP_FUNCTION: u64 = 8;
const END_OF_STACK: u64 = 16;

/// The unwinding of one call.
pub struct Unwinding {
    forced_unwind: Option<u64>,
    /// Room above the call's frame for the exception that stands in for a panic.
    spare: u64,
    /// The latest C++ exception, and where the attempt to throw it returns if nothing catches it.
    thrown: Option<(u64, u64)>,
    uncaught: Option<u64>,
    has_begun: bool,
    has_ended: bool,
}

impl Unwinding {
    /// More than any runtime's `_Unwind_Exception` takes.
    pub const SPARE_EXCEPTION: u64 = 64;

    pub fn new(forced_unwind: Option<u64>, spare: u64) -> Self {
        Self {
            forced_unwind,
            spare,
            thrown: None,
            uncaught: None,
            has_begun: false,
            has_ended: false,
        }
    }

    pub fn has_begun(&self) -> bool {
        self.has_begun
    }

    /// The C++ exception that has come out of the function.
    pub fn uncaught(&self) -> Option<u64> {
        self.uncaught.filter(|_| self.has_ended)
    }

    /// At the entry of `_Unwind_RaiseException`. The function may catch the exception itself.
    pub fn on_throw(&mut self, at: &General, space: &mut Space) -> Result<(), CallError> {
        let (way_back, _) = at.way_back(&space.memory)?;
        space.arm(way_back, Purpose::CutOff)?;
        self.thrown = Some((at.arguments::<1>()[0], way_back));
        Ok(())
    }

    /// Says whether the thread stands where a throw has failed, and then starts the unwinding.
    pub fn on_failed_throw(&mut self, at: &mut General, space: &Space) -> Result<bool, CallError> {
        let Some((exception, way_back)) = self.thrown.take_if(|(_, it)| *it == at.pc()) else {
            return Ok(false);
        };
        at.enter(way_back, way_back, &space.memory)?;
        self.uncaught = Some(exception);
        self.begin(exception, at).map(|()| true)
    }

    /// At the entry of a function that starts a panic. The thread does not count as panicking yet,
    /// so no message is printed and no lock is poisoned.
    pub fn on_panic(&mut self, at: &mut General, space: &Space) -> Result<(), CallError> {
        // A frame that may not unwind answers with another panic.
        if self.has_begun {
            return Err(CallError::Threw);
        }
        space.memory.write(self.spare, &[0; Self::SPARE_EXCEPTION as usize])?;
        self.begin(self.spare, at)
    }

    /// For a thread that stands as at a function's first instruction.
    fn begin(&mut self, exception: u64, at: &mut General) -> Result<(), CallError> {
        self.has_begun = true;
        at.set_pc(self.forced_unwind.ok_or(CallError::Threw)?);
        at.set_arguments(&[exception, STOP_FUNCTION, 0]);
        Ok(())
    }

    /// Says whether the thread has called the stop function, and then lets it go on to the end of the stack.
    pub fn answer_stop_function(
        &mut self,
        at: &mut General,
        space: &Space,
    ) -> Result<bool, CallError> {
        if !self.has_begun || at.pc() != STOP_FUNCTION {
            return Ok(false);
        }
        let [_version, actions] = at.arguments();
        self.has_ended = actions & END_OF_STACK != 0;
        if self.has_ended {
            return Err(CallError::Threw);
        }
        let (pc, sp) = at.way_back(&space.memory)?;
        at.set_pc(pc);
        at.set_sp(sp);
        at.set_result(0);
        Ok(true)
    }
}

//! Runs a function of the firmware on the halted core, and puts the core back as it was.
//!
//! Interrupts are masked meanwhile, so nothing else runs unseen while the breakpoints are lifted.

use std::time::{Duration, Instant};

use super::exception::{self, Frame};
use super::link::{CoreRegister, LinkError, Status};
use super::stops::Hold;
use super::system::{
    BKPT, CFSR, DEMCR, EXCEPTION_NUMBER, HARD_FAULT, HFSR, RESET, THUMB_STATE, VC_FAULTS,
    exception_name,
};
use super::{CortexM, THREAD};
use crate::machine::Register;
use crate::target::{CallError, Target, TargetError};

/// `bx lr`
const RETURN: [u8; 2] = [0x70, 0x47];
const LAST_FAULT: u32 = 7;
/// How much longer a function may take that is inside a handler when its time is up.
const GRACE: Duration = Duration::from_secs(2);
const RESETS: &str = "reset the chip";

pub struct Call<'a> {
    pub function: u32,
    pub arguments: &'a [(Register, u128)],
    pub results: &'a [Register],
    pub limit: Duration,
}

impl From<LinkError> for CallError {
    fn from(error: LinkError) -> Self {
        Self::Target(error.into())
    }
}

impl CortexM {
    pub(super) fn call_function(&mut self, call: &Call<'_>) -> Result<Vec<u128>, CallError> {
        // The function returns to the vector table, where no code ever runs.
        let (Some(trap), Some(Hold::Breakpoint(_) | Hold::Moved)) =
            (self.firmware.vector_table, &self.hold)
        else {
            return Err(TargetError::Unsupported("call a function here").into());
        };
        let saved = self.save_registers()?;
        self.breakpoints.lift_all(&mut self.core, true)?;
        let catches = self.core.modify(DEMCR, VC_FAULTS, VC_FAULTS)?;
        let outcome = match self.core.set_comparator(trap, true)? {
            true => self.execute(call, trap),
            false => Err(TargetError::Unsupported("catch the return of a function").into()),
        };
        self.core.set_comparator(trap, false)?;
        self.core.modify(DEMCR, VC_FAULTS, catches)?;
        self.breakpoints.lift_all(&mut self.core, false)?;
        self.loaded.clear();
        if matches!(outcome, Err(CallError::Forbidden(RESETS))) {
            self.hold = Some(Hold::Moved);
        } else if !matches!(self.hold, Some(Hold::Fault { .. })) {
            for (register, value) in saved {
                self.core.set(register, value)?;
            }
        }
        outcome
    }

    fn save_registers(&mut self) -> Result<Vec<(CoreRegister, u32)>, LinkError> {
        let mut registers: Vec<_> =
            (0..16).map(CoreRegister::General).chain([CoreRegister::Xpsr]).collect();
        if self.has_floats()? {
            registers.extend((0..32).map(CoreRegister::Single).chain([CoreRegister::Fpscr]));
        }
        let mut saved = Vec::new();
        for register in registers {
            saved.extend(self.core.register(register)?.map(|value| (register, value)));
        }
        Ok(saved)
    }

    fn execute(&mut self, call: &Call<'_>, trap: u32) -> Result<Vec<u128>, CallError> {
        let context = self.exception()?;
        let stack = self.core.get(CoreRegister::SP)? & !7;
        for &(register, value) in call.arguments {
            self.set_register(THREAD, register, value)?;
        }
        self.core.set(CoreRegister::SP, stack)?;
        self.core.set(CoreRegister::LR, trap | 1)?;
        self.core.set(CoreRegister::PC, call.function)?;
        // This also ends the `IT` block that the core may stand in.
        self.core.set(CoreRegister::Xpsr, THUMB_STATE | context)?;
        let start = Instant::now();
        loop {
            self.core.advance()?;
            if self.core.status() != Status::Halted {
                return Err(CallError::Crashed("a lock-up".to_owned()));
            }
            let pc = self.core.get(CoreRegister::PC)?;
            if pc == trap {
                let results = call.results.iter().map(|&register| self.register(THREAD, register));
                return Ok(results.collect::<Result<_, _>>().map_err(TargetError::from)?);
            }
            if Some(pc) == self.firmware.handler(RESET) {
                return Err(CallError::Forbidden(RESETS));
            }
            let exception = self.exception()?;
            if exception == context && matches!(self.firmware.halfword(pc), Some([_, BKPT])) {
                return Err(CallError::Forbidden("call the debugger"));
            } else if exception == context && start.elapsed() > call.limit {
                return Err(CallError::TimedOut(call.limit));
            } else if exception != context && (HARD_FAULT..=LAST_FAULT).contains(&exception) {
                let description = exception::describe(&mut self.core, &exception_name(exception))?;
                self.leave_handler(context, trap)?;
                return Err(CallError::Crashed(description));
            } else if start.elapsed() > call.limit + GRACE {
                return Err(self.abandon("a query is stuck in a handler").into());
            }
        }
    }

    /// Only an exception return ends a fault, so the core is made to run one.
    fn leave_handler(&mut self, context: u32, trap: u32) -> Result<(), LinkError> {
        if let Some(frame) = Frame::read(&mut self.core)? {
            frame.redirect(&mut self.core, trap, context)?;
            let below = self.core.get(CoreRegister::SP)?.wrapping_sub(4);
            let instruction = match self.firmware.find_instruction(RETURN) {
                Some(address) => address,
                None => self.core.write(below, &RETURN).map(|_| below)?,
            };
            self.core.set(CoreRegister::PC, instruction)?;
            self.core.step()?;
        }
        if self.exception()? != context {
            return Err(self.abandon("a query has faulted, and the fault cannot be undone"));
        }
        if self.core.is_main_line()? {
            for status in [CFSR, HFSR] {
                let bits = self.core.word(status)?;
                self.core.write(status, &bits.to_le_bytes())?;
            }
        }
        Ok(())
    }

    /// The core cannot be put back, so the run ends and the firmware's handler takes its course.
    fn abandon(&mut self, reason: &'static str) -> LinkError {
        self.hold = Some(Hold::Fault { name: "HardFault", frame: None });
        LinkError::Disobeyed(reason.to_owned())
    }

    fn exception(&mut self) -> Result<u32, LinkError> {
        Ok(self.core.get(CoreRegister::Xpsr)? & EXCEPTION_NUMBER)
    }
}

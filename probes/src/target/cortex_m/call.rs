//! Runs a function of the firmware on the halted core, and puts the core back as it was.
//!
//! Interrupts are masked meanwhile, so nothing else runs unseen while the breakpoints are lifted.

use std::time::{Duration, Instant};

use super::breakpoints::Purpose;
use super::exception::{self, ExceptionFrame};
use super::link::{CoreRegister, LinkError, Status};
use super::stops::Hold;
use super::system::{
    BKPT, CFSR, CPUID, DEMCR, HARD_FAULT, HFSR, LAST_FAULT, THUMB_STATE, VC_FAULTS, exception_name,
    lets_interrupts_into_steps,
};
use super::{CortexM, THREAD};
use crate::machine::Register;
use crate::target::{CallError, Stop, Target, TargetError};

/// `bx lr`
const RETURN: [u8; 2] = [0x70, 0x47];
/// A function that is run step by step gets so many, however slow the link or busy the host.
const LEAST_STEPS: u32 = 200;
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
        let (Some(trap), Some(Hold::Breakpoint(_) | Hold::Moved | Hold::Written)) =
            (self.firmware.vector_table, &self.hold)
        else {
            return Err(TargetError::Unsupported("call a function here").into());
        };
        // Each further try would halt the machine for as long again.
        if self.timed_out.contains(&call.function) {
            return Err(CallError::TimedOut(call.limit));
        }
        self.borrow_registers()?;
        self.breakpoints.lift_all(&mut self.core, true)?;
        let catches = self.core.modify(DEMCR, VC_FAULTS, VC_FAULTS)?;
        let outcome = match self.place(trap, Purpose::Return) {
            Ok(()) => self.execute(call, trap),
            Err(_) => Err(TargetError::Unsupported("catch the return of a function").into()),
        };
        self.breakpoints.clear(&mut self.core, trap, Purpose::Return)?;
        self.core.modify(DEMCR, VC_FAULTS, catches)?;
        self.breakpoints.lift_all(&mut self.core, false)?;
        self.loaded.clear();
        // What the function has written is no write of the firmware's own.
        self.find_write(None)?;
        match outcome {
            Err(CallError::TimedOut(_)) => self.timed_out.push(call.function),
            Err(CallError::Forbidden(RESETS)) => {
                (self.hold, self.lost_hit) = (Some(Hold::Moved), true)
            }
            _ => {}
        }
        if self.lost_hit || matches!(self.hold, Some(Hold::Fault { .. })) {
            self.borrowed.clear();
        }
        self.return_registers()?;
        outcome
    }

    fn borrow_registers(&mut self) -> Result<(), CallError> {
        // A getter that ends its critical section would otherwise end the firmware's.
        let masks = self.core.register(CoreRegister::Masks)?;
        masks.ok_or(TargetError::Unsupported("save the interrupt masks for a query"))?;
        // They are put back in reverse, and `CONTROL` must choose the stack pointer first.
        let mut registers: Vec<_> = (0..16).map(CoreRegister::General).collect();
        registers.extend([CoreRegister::Xpsr, CoreRegister::Masks]);
        if self.has_floats()? {
            registers.extend((0..32).map(CoreRegister::Single).chain([CoreRegister::Fpscr]));
        }
        for register in registers {
            self.borrowed.extend(self.core.register(register)?.map(|value| (register, value)));
        }
        Ok(())
    }

    fn execute(&mut self, call: &Call<'_>, trap: u32) -> Result<Vec<u128>, CallError> {
        let has_erratum = lets_interrupts_into_steps(self.core.word(CPUID)?);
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
        let (start, mut steps, mut pc) = (Instant::now(), 0, call.function);
        let mut has_entered_handler = false;
        loop {
            let shielded = has_erratum || self.leaks_interrupts;
            let was_reset = if self.core.is_live() && !shielded {
                steps = LEAST_STEPS;
                self.core.advance().map(|()| self.core.was_reset())?
            } else {
                steps += 1;
                self.step(pc, shielded)?
            };
            if self.core.status() != Status::Halted {
                return Err(CallError::Crashed("a lock-up".to_owned()));
            }
            if was_reset {
                return Err(CallError::Forbidden(RESETS));
            }
            pc = self.core.get(CoreRegister::PC)?;
            if pc == trap {
                let results = call.results.iter().map(|&register| self.register(THREAD, register));
                return Ok(results.collect::<Result<_, _>>().map_err(TargetError::from)?);
            }
            let exception = self.exception()?;
            let late_by = start.elapsed().checked_sub(call.limit).filter(|_| steps >= LEAST_STEPS);
            if exception == context {
                if matches!(self.firmware.bytes(pc), Some([_, BKPT])) {
                    return Err(CallError::Forbidden("call the debugger"));
                } else if late_by.is_some() {
                    return Err(CallError::TimedOut(call.limit));
                }
            } else if (HARD_FAULT..=LAST_FAULT).contains(&exception) {
                let description = exception::describe(&mut self.core, &exception_name(exception))?;
                self.leave_handler(context, trap)?;
                return Err(CallError::Crashed(description));
            } else if late_by.is_some_and(|late_by| late_by > GRACE) {
                return Err(self.abandon("a query is stuck in a handler").into());
            } else if !std::mem::replace(&mut has_entered_handler, true) {
                self.leaks_interrupts = true;
                let name = exception_name(exception);
                let reason = format!("the handler of {name} ran during a query, with no probes");
                self.stops.push_back(Stop::Missed(reason));
            }
        }
    }

    /// Only an exception return ends a fault, so the core is made to run one.
    fn leave_handler(&mut self, context: u32, trap: u32) -> Result<(), LinkError> {
        if let Some(frame) = ExceptionFrame::read(&mut self.core)? {
            frame.redirect(&mut self.core, trap, context)?;
            let below = self.core.get(CoreRegister::SP)?.wrapping_sub(4);
            let instruction = match self.firmware.find_instruction(RETURN) {
                Some(address) => address,
                None => self.core.write(below, &RETURN).map(|_| below)?,
            };
            self.core.set(CoreRegister::PC, instruction)?;
            self.step(instruction, true)?;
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
        self.hold = Some(Hold::Fault { end: Some("HardFault"), frame: None });
        LinkError::Disobeyed(reason.to_owned())
    }
}

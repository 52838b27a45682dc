//! How the core gets past a breakpoint, with no other code running while that is lifted.

use super::breakpoints::Purpose;
use super::exception::ExceptionFrame;
use super::link::{CoreRegister, LinkError, STEP_ATTEMPTS, Status};
use super::system::{BKPT, HARD_FAULT, mask_for};
use super::{CortexM, semihosting};
use crate::target::{End, Stop, TargetError};

/// `b .`
const JUMP_TO_ITSELF: [u8; 2] = [0xfe, 0xe7];
/// How many times in a row the core may come back to a breakpoint without having got past it.
const MOST_RETURNS: u32 = 16;

/// What is known of the breakpoints that the core has not got past yet.
#[derive(Default)]
pub struct Unfinished {
    /// Breakpoints, with their stack pointers, whose hit was reported before an exception took the
    /// core away. It will come back to them.
    interrupted: Vec<(u32, u32)>,
    /// How many steps in a row have not run their instruction.
    failures: u32,
    sleepers: Vec<Sleeper>,
}

/// Code that waits in a `WFI`, a `WFE` or a request to the server, whose breakpoint is lifted.
struct Sleeper {
    address: u32,
    next: u32,
    stack_pointer: u32,
}

impl CortexM {
    /// Runs the instruction at `pc`, whatever would halt the core there, and lets the core run on.
    pub(super) fn leave(&mut self, pc: u32) -> Result<(), TargetError> {
        let instruction = self.instruction(pc)?;
        match instruction {
            // A step through the request could pass the breakpoint after it.
            Some(semihosting::INSTRUCTION)
                if self.core.serves_semihosting() && !self.core.skips_breakpoints() =>
            {
                if !self.breakpoints.stands_at(pc) {
                    return self.run();
                }
                self.breakpoints.lift(&mut self.core, pc, true)?;
                return self.sleep(pc, pc.wrapping_add(2));
            }
            Some(semihosting::INSTRUCTION) => {
                self.used_semihosting = true;
                return match semihosting::serve(&mut self.core, &self.map)? {
                    Some(status) => self.conclude(End::Exited(status)),
                    None => self.run(),
                };
            }
            // Without a debugger, this is a HardFault.
            Some([_, BKPT]) => return self.fault("BKPT", None),
            _ if !self.breakpoints.stands_at(pc) => return self.run(),
            _ => {}
        }
        self.breakpoints.lift(&mut self.core, pc, true)?;
        if let Some(length) = length_of_wait(self.code(pc)) {
            return self.sleep(pc, pc.wrapping_add(length));
        }
        let (mut after, jumps_to_itself) = (pc, instruction == Some(JUMP_TO_ITSELF));
        for _ in 0..if jumps_to_itself { 1 } else { STEP_ATTEMPTS } {
            let was_reset = self.step(pc, self.leaks_interrupts)?;
            if self.core.status() != Status::Halted {
                return Ok(());
            }
            if was_reset {
                // A server does not tell when the reset came, so it may have been before the reads.
                self.lost_hit |= !self.core.is_live();
                return self.restart();
            }
            after = self.core.get(CoreRegister::PC)?;
            if after != pc {
                break;
            }
        }
        self.breakpoints.lift(&mut self.core, pc, false)?;
        match after.wrapping_sub(pc) {
            0 if jumps_to_itself => return Ok(self.core.run()?),
            0 => return self.retry_later(pc, None),
            2 | 4 => {}
            // An NMI cannot be masked, some cores and servers let any interrupt into a step, and
            // the instruction itself may have faulted.
            _ => match ExceptionFrame::read(&mut self.core)? {
                Some(frame) if self.exception()? == HARD_FAULT => {
                    return self.fault("HardFault", Some(frame));
                }
                Some(frame) if frame.register(CoreRegister::PC) == Some(pc) => {
                    self.enter_fault(true)?;
                    return self.retry_later(pc, frame.register(CoreRegister::SP));
                }
                _ => {}
            },
        }
        self.unfinished.failures = 0;
        if self.report_write(Some(pc))? { Ok(()) } else { self.run() }
    }

    /// Runs the one instruction at `pc`. Returns whether the chip turns out to have been reset.
    ///
    /// With `shielded`, interrupts are also held off by a mask of the core's own, for a core that
    /// does not obey the debug unit's.
    pub(super) fn step(&mut self, pc: u32, shielded: bool) -> Result<bool, LinkError> {
        let link_register =
            if self.core.is_live() { 0 } else { self.core.get(CoreRegister::LR)? };
        let mask = if shielded { mask_for(self.code(pc)) } else { 0 };
        let found = if mask != 0 { self.core.register(CoreRegister::Masks)? } else { None };
        if let Some(found) = found.filter(|found| found & mask == 0) {
            self.borrowed.push((CoreRegister::Masks, found));
            self.core.set(CoreRegister::Masks, found | mask)?;
            self.core.step()?;
            // The instruction may have changed the other parts of that register.
            let masks = self.core.get(CoreRegister::Masks)?;
            self.core.set(CoreRegister::Masks, masks & !mask)?;
            self.borrowed.pop();
        } else {
            self.core.step()?;
        }
        if self.core.is_live() || self.core.status() != Status::Halted {
            return Ok(self.core.was_reset());
        }
        self.stepped_out_of_reset(pc, link_register)
    }

    /// Lets the core run, unless a server would take it past a breakpoint or a `BKPT` unseen. The
    /// next look at the core then finds it there.
    pub(super) fn run(&mut self) -> Result<(), TargetError> {
        if self.core.skips_breakpoints() && self.core.status() == Status::Halted {
            let pc = self.core.get(CoreRegister::PC)?;
            if self.breakpoints.stands_at(pc) || matches!(self.instruction(pc)?, Some([_, BKPT])) {
                return Ok(());
            }
        }
        if !self.paused && self.hold.is_none() {
            self.core.run()?;
        }
        Ok(())
    }

    /// Whether the core has come back to a hit that was reported already.
    pub(super) fn returns_to_hit(&mut self, pc: u32) -> Result<bool, LinkError> {
        if self.unfinished.interrupted.is_empty() {
            return Ok(false);
        }
        let hit = (pc, self.core.get(CoreRegister::SP)?);
        Ok(self.unfinished.interrupted.extract_if(.., |other| *other == hit).count() > 0)
    }

    /// Puts back the breakpoint on the `WFI` that comes just before `pc`, if there is one.
    pub(super) fn wake(&mut self, pc: u32) -> Result<(), LinkError> {
        let Some(sleeper) = self.end_sleep(|sleeper| sleeper.next == pc)? else { return Ok(()) };
        if self.core.get(CoreRegister::SP)? != sleeper.stack_pointer {
            self.stops.push_back(Stop::Missed(format!(
                "other code passed the probe at {:#010x} while one task slept there",
                sleeper.address
            )));
        }
        Ok(())
    }

    /// Forgets what the core had yet to do at a breakpoint that is no longer wanted.
    pub(super) fn forget_hits(&mut self, address: u32) -> Result<(), LinkError> {
        self.unfinished.interrupted.retain(|&(hit, _)| hit != address);
        self.end_sleep(|sleeper| sleeper.address == address).map(drop)
    }

    /// A step would end the sleep early, or never. So the breakpoint moves on to the next
    /// instruction, where it still sees whoever passes, and the core sleeps with its interrupts.
    fn sleep(&mut self, address: u32, next: u32) -> Result<(), TargetError> {
        let stack_pointer = self.core.get(CoreRegister::SP)?;
        self.place(next, Purpose::Wake)?;
        self.unfinished.sleepers.push(Sleeper { address, next, stack_pointer });
        self.run()
    }

    fn end_sleep(&mut self, is: impl Fn(&Sleeper) -> bool) -> Result<Option<Sleeper>, LinkError> {
        let Some(index) = self.unfinished.sleepers.iter().position(is) else { return Ok(None) };
        let sleeper = self.unfinished.sleepers.swap_remove(index);
        self.breakpoints.clear(&mut self.core, sleeper.next, Purpose::Wake)?;
        self.breakpoints.lift(&mut self.core, sleeper.address, false)?;
        Ok(Some(sleeper))
    }

    /// The step has not run the instruction at `pc`. If an exception came first, `interrupted` is
    /// the stack pointer with which the core will return.
    fn retry_later(&mut self, pc: u32, interrupted: Option<u32>) -> Result<(), TargetError> {
        self.leaks_interrupts |= interrupted.is_some();
        let stack_pointer = interrupted.map_or_else(|| self.core.get(CoreRegister::SP), Ok)?;
        self.unfinished.interrupted.push((pc, stack_pointer));
        self.unfinished.failures += 1;
        if self.unfinished.failures > MOST_RETURNS {
            // The firmware must go on, so this breakpoint stays lifted.
            self.breakpoints.lift(&mut self.core, pc, true)?;
            let reason = format!("no step gets the core past the probe at {pc:#010x}");
            self.stops.push_back(Stop::Missed(reason));
        }
        self.run()
    }

    /// Both halfwords that an instruction may have, or zeros for those outside the firmware.
    fn code(&self, address: u32) -> [u16; 2] {
        [address, address.wrapping_add(2)]
            .map(|at| self.firmware.bytes(at).map_or(0, u16::from_le_bytes))
    }
}

/// The length of the instruction, if it is `WFE` or `WFI`.
fn length_of_wait(code: [u16; 2]) -> Option<u32> {
    match code {
        [0xbf20 | 0xbf30, _] => Some(2),
        [0xf3af, 0x8002 | 0x8003] => Some(4),
        _ => None,
    }
}

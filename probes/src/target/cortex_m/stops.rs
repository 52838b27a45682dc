//! Why the core halted, and how it goes on from there.

use super::core::Core;
use super::exception::{self, Frame};
use super::link::{CoreRegister, LinkError, Status};
use super::system::{
    BKPT, DEMCR, EXCEPTION_NUMBER, HARD_FAULT, ICSR, RESET, VC_CORERESET, VC_HARDERR,
};
use super::{CortexM, breakpoints, semihosting};
use crate::address::{Address, LoadBias};
use crate::target::{End, Module, Stop, TargetError};

const CATCHES: u32 = VC_CORERESET | VC_HARDERR;
/// `b .`
const JUMP_TO_ITSELF: [u8; 2] = [0xfe, 0xe7];
/// How often a step that went nowhere is tried.
const STEP_ATTEMPTS: usize = 4;
/// A core that is locked up shows a program counter from here on.
const LOCK_UP_ADDRESS: u32 = 0xefff_fffe;

/// A stop that was reported and not yet resumed.
pub enum Hold {
    Reset,
    Breakpoint(u32),
    /// The program counter was set since, so no breakpoint is to be stepped over.
    Moved,
    Fault {
        name: &'static str,
        frame: Option<Frame>,
    },
}

impl Hold {
    pub fn move_away(&mut self) {
        if !matches!(self, Self::Fault { .. }) {
            *self = Self::Moved;
        }
    }
}

/// What halts the core at a reset and at a HardFault.
#[derive(Default)]
pub enum Catches {
    #[default]
    Nothing,
    /// The debug unit's vector catch.
    Vectors,
    /// So many breakpoints on the handlers, where a server keeps the debug unit from us.
    Handlers(usize),
}

impl Catches {
    pub fn comparators(&self) -> usize {
        if let Self::Handlers(count) = self { *count } else { 0 }
    }

    pub fn clear(&mut self, core: &mut Core) -> Result<(), LinkError> {
        // A catch that was set before we came would only halt the core with no debugger to see it.
        if let Self::Vectors = self {
            core.modify(DEMCR, CATCHES, 0)?;
        }
        Ok(())
    }
}

impl CortexM {
    /// Announces a new address space, and catches its end.
    pub(super) fn start_space(&mut self, at_reset: bool) -> Result<(), TargetError> {
        self.core.modify(DEMCR, CATCHES, CATCHES)?;
        if self.core.word(DEMCR)? & CATCHES != CATCHES {
            let handlers = [RESET, HARD_FAULT].map(|exception| self.firmware.handler(exception));
            self.catches = Catches::Handlers(handlers.iter().flatten().count());
            for handler in handlers.into_iter().flatten() {
                self.breakpoints.set_own(&mut self.core, handler)?;
            }
        } else {
            self.catches = Catches::Vectors;
        }
        if at_reset {
            self.core.excuse_halt();
            (self.hold, self.saw_start) = (Some(Hold::Reset), true);
        }
        let path = self.firmware.path.clone();
        let module = Module { image: path.clone(), path, bias: LoadBias(0), is_program: true };
        self.stops.push_back(Stop::Modules { thread: self.thread(), modules: vec![module] });
        Ok(())
    }

    /// Takes up firmware that is at work, or that crashed before we came.
    pub(super) fn join(&mut self) -> Result<(), LinkError> {
        if self.core.word(ICSR)? & EXCEPTION_NUMBER == HARD_FAULT {
            // The next look at the core finds the fault.
            self.core.halt()
        } else {
            self.core.run()
        }
    }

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
            Status::LockedUp => self.lock_up(),
            Status::Exited(status) => self.conclude(End::Exited(status)),
            Status::Running => {
                if let Some(clock) = self.clock.as_mut().filter(|clock| clock.is_due())
                    && self.core.is_live()
                {
                    clock.sample(&mut self.core)?;
                }
                Ok(())
            }
        }
    }

    pub(super) fn go_on(&mut self, hold: Hold) -> Result<(), TargetError> {
        match hold {
            Hold::Breakpoint(_) | Hold::Moved if self.core.was_reset() => self.restart(),
            Hold::Reset => {
                let pc = self.core.get(CoreRegister::PC)?;
                if self.breakpoints.is_wanted(pc) { self.hit(pc) } else { self.leave(pc) }
            }
            Hold::Breakpoint(address) => self.leave(address),
            Hold::Moved => self.run(),
            // The firmware's own handler gets its turn: it may have motors to stop.
            Hold::Fault { name, .. } => self.conclude(End::Signalled(name.to_owned())),
        }
    }

    pub(super) fn admit_lapses(&mut self) {
        for address in self.breakpoints.lapsed.drain(..) {
            let reason = format!("the firmware changed the code in RAM at {address:#010x}");
            self.stops.push_front(Stop::Missed(reason));
        }
    }

    fn examine(&mut self, halted_by_us: bool) -> Result<(), TargetError> {
        let pc = self.core.get(CoreRegister::PC)?;
        // A breakpoint that the core stood at when we halted it fires as soon as it runs.
        let trapped = !halted_by_us && self.breakpoints.stands_at(pc);
        if !halted_by_us && Some(pc) == self.firmware.handler(RESET) {
            return self.restart();
        }
        if !trapped || Some(pc) == self.firmware.handler(HARD_FAULT) {
            let exception = self.core.get(CoreRegister::Xpsr)? & EXCEPTION_NUMBER;
            if exception == HARD_FAULT {
                let at_entry = !halted_by_us || self.firmware.is_handler(pc);
                let frame = if at_entry { Frame::read(&mut self.core)? } else { None };
                return self.fault("HardFault", frame);
            }
        }
        if trapped {
            self.breakpoints.arrive(&mut self.core, &self.firmware, pc)?;
            let is_news = self.breakpoints.is_wanted(pc) && !self.returns_to_hit(pc)?;
            return if is_news { self.hit(pc) } else { self.leave(pc) };
        }
        if halted_by_us {
            return self.run();
        }
        match self.instruction(pc)? {
            Some([_, BKPT]) => self.leave(pc),
            // A run that lost its connection has left this behind.
            Some(original) if self.core.array(pc)? == Some(breakpoints::TRAP) => {
                self.core.write(pc, &original)?;
                self.run()
            }
            // A boot loader comes before the firmware's own reset handler.
            _ if self.core.get(CoreRegister::LR)? == u32::MAX && !self.is_firmware(pc) => {
                self.restart()
            }
            _ => self.run(),
        }
    }

    fn hit(&mut self, address: u32) -> Result<(), TargetError> {
        self.hold = Some(Hold::Breakpoint(address));
        let address = Address(address.into());
        self.stops.push_back(Stop::Breakpoint { thread: self.thread(), address });
        Ok(())
    }

    fn returns_to_hit(&mut self, pc: u32) -> Result<bool, LinkError> {
        if self.interrupted_hits.is_empty() {
            return Ok(false);
        }
        let (hit, before) = ((pc, self.core.get(CoreRegister::SP)?), self.interrupted_hits.len());
        self.interrupted_hits.retain(|&other| other != hit);
        Ok(self.interrupted_hits.len() < before)
    }

    /// Runs the instruction at `pc`, whatever would halt the core there, and lets the core run on.
    fn leave(&mut self, pc: u32) -> Result<(), TargetError> {
        let instruction = self.instruction(pc)?;
        match instruction {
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
        let mut after = pc;
        // Emulators sometimes report a step that they did not make.
        for _ in 0..if instruction == Some(JUMP_TO_ITSELF) { 1 } else { STEP_ATTEMPTS } {
            self.core.step()?;
            if self.core.status() != Status::Halted {
                return Ok(());
            }
            after = self.core.get(CoreRegister::PC)?;
            if after != pc {
                break;
            }
        }
        self.breakpoints.lift(&mut self.core, pc, false)?;
        if self.core.take_reset() {
            return self.restart();
        }
        if after.wrapping_sub(pc) > 4 && self.firmware.is_handler(after) {
            return self.stepped_into_handler(pc);
        }
        self.run()
    }

    /// An NMI cannot be masked, some cores and servers let any interrupt into a step, and the
    /// instruction itself may have faulted.
    fn stepped_into_handler(&mut self, from: u32) -> Result<(), TargetError> {
        let Some(frame) = Frame::read(&mut self.core)? else { return self.run() };
        if self.core.get(CoreRegister::Xpsr)? & EXCEPTION_NUMBER == HARD_FAULT {
            return self.fault("HardFault", Some(frame));
        }
        if frame.register(CoreRegister::PC) == Some(from) {
            self.interrupted_hits.extend(frame.register(CoreRegister::SP).map(|sp| (from, sp)));
        }
        self.run()
    }

    fn run(&mut self) -> Result<(), TargetError> {
        if !self.paused {
            self.core.run()?;
        }
        Ok(())
    }

    fn restart(&mut self) -> Result<(), TargetError> {
        self.core.halt()?;
        self.core.take_reset();
        let lost_catch = matches!(self.catches, Catches::Vectors)
            && self.core.is_live()
            && self.core.word(DEMCR)? & VC_CORERESET == 0;
        self.breakpoints.clear_all(&mut self.core)?;
        self.interrupted_hits.clear();
        if let Some(clock) = &mut self.clock {
            clock.restart(&mut self.core)?;
        }
        if lost_catch {
            let reason = "the chip lost its breakpoints in a reset, and ran without them";
            self.stops.push_back(Stop::Missed(reason.to_owned()));
        }
        if std::mem::take(&mut self.lost_hit) {
            let reason = "the chip was reset at a probe, before its values were read";
            self.stops.push_back(Stop::Missed(reason.to_owned()));
        }
        self.stops.push_back(Stop::SpaceEnded(self.space));
        (self.space.0, self.resets, self.saw_start) = (self.space.0 + 1, self.resets + 1, true);
        self.start_space(!lost_catch)
    }

    fn lock_up(&mut self) -> Result<(), TargetError> {
        self.core.halt()?;
        let lost = self.core.get(CoreRegister::PC)? >= LOCK_UP_ADDRESS;
        let frame = if lost { Frame::of_lost_core(&mut self.core)? } else { None };
        self.fault("lock-up", frame)
    }

    fn fault(&mut self, name: &'static str, frame: Option<Frame>) -> Result<(), TargetError> {
        let description = match name {
            "BKPT" => "a BKPT instruction, which is a HardFault without a debugger".to_owned(),
            _ => exception::describe(&mut self.core, name)?,
        };
        self.hold = Some(Hold::Fault { name, frame });
        self.stops.push_back(Stop::Fault { thread: self.thread(), description });
        Ok(())
    }

    fn conclude(&mut self, end: End) -> Result<(), TargetError> {
        self.end = Some(end);
        // A server that has served the exit is gone, and its machine with it.
        if !matches!(self.core.status(), Status::Exited(_)) {
            self.release()?;
        }
        Ok(())
    }

    fn is_firmware(&self, address: u32) -> bool {
        self.firmware.halfword(address).is_some()
    }

    /// The first halfword of the instruction at `address`, without our own `BKPT`.
    fn instruction(&mut self, address: u32) -> Result<Option<[u8; 2]>, LinkError> {
        match self.firmware.halfword(address) {
            None => self.core.array(address),
            known => Ok(known),
        }
    }
}

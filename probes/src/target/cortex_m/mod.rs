//! A Cortex-M chip as a target, whatever [`link`] leads to it.
//!
//! The chip has one thread, and each reset begins a new address space. Between stops the core
//! runs; whatever halts it only in passing, such as a read over a GDB server, is undone by the next
//! [`Target::next_stop`].

mod access;
mod breakpoints;
mod call;
mod clock;
mod core;
mod exception;
mod firmware;
pub(super) mod link;
mod memory_map;
mod semihosting;
mod stops;
pub(super) mod system;

use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

pub use firmware::Firmware;
pub use link::LinkError;
pub(super) use semihosting::print;

use self::core::Core;
use super::{
    CallError, End, Halts, SpaceId, Stop, Target, TargetError, Thread, ThreadId, Time, Waker,
};
use crate::address::Address;
use crate::machine::{ReadError, Register};
use breakpoints::Breakpoints;
use clock::{Clock, Frequency};
use link::{Access, CoreRegister, Link, Status};
use memory_map::MemoryMap;
use stops::{Catches, Hold};
use system::{EXCEPTION_NUMBER, ICSR, RESET};

const THREAD: ThreadId = ThreadId(1);

/// Why a chip cannot be verified.
#[derive(Debug, thiserror::Error)]
pub enum BoardError {
    /// The ELF file is of no use.
    #[error("cannot use {} as firmware: {reason}", path.display())]
    Firmware {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
    /// The chip holds something else than the ELF file.
    #[error("the chip does not hold {}: {section} differs at {address:#010x}", path.display())]
    OtherFirmware {
        /// The file.
        path: PathBuf,
        /// The first section that differs.
        section: String,
        /// The first byte that differs.
        address: u32,
    },
    /// The way to the chip failed.
    #[error(transparent)]
    Link(#[from] LinkError),
    /// The chip could not be prepared for the run.
    #[error(transparent)]
    Target(#[from] TargetError),
}

/// What is known of a chip before it is asked.
#[derive(Default)]
pub(super) struct Chip {
    /// Its flash and RAM, or nothing if they are not known.
    pub memories: Vec<Range<u64>>,
    /// The frequency of its core's clock.
    pub hertz: Option<u32>,
}

/// Firmware on a Cortex-M.
pub struct CortexM {
    core: Core,
    firmware: Firmware,
    map: MemoryMap,
    hertz: Option<u32>,
    breakpoints: Breakpoints,
    catches: Catches,
    clock: Option<Clock>,
    space: SpaceId,
    stops: VecDeque<Stop>,
    /// Why the core stays halted until it is resumed.
    hold: Option<Hold>,
    /// Breakpoints, with their stack pointers, whose hit was reported before an exception took the
    /// core away. It will come back to them.
    interrupted_hits: Vec<(u32, u32)>,
    /// What was read during the hold, by address and size. A second read would lengthen the halt,
    /// and of a peripheral it could give another value.
    loaded: HashMap<(Address, usize), Vec<u8>>,
    paused: bool,
    woken: Arc<AtomicBool>,
    end: Option<End>,
    /// Whether the firmware has started up under our eyes, and so may have set up what we did.
    saw_start: bool,
    resets: u64,
    /// Whether a reset came before all was read at a hit.
    lost_hit: bool,
    used_semihosting: bool,
    deferred_breakpoints: bool,
}

impl CortexM {
    /// Checks that the chip holds `firmware`. Nothing else happens until [`CortexM::begin`].
    pub(super) fn check(
        link: Box<dyn Link>,
        halted: bool,
        firmware: Firmware,
        chip: &Chip,
    ) -> Result<Self, BoardError> {
        let mut target = Self {
            core: Core::new(link, halted),
            map: MemoryMap::new(&chip.memories, firmware.memory()),
            firmware,
            hertz: chip.hertz,
            breakpoints: Breakpoints::default(),
            catches: Catches::default(),
            clock: None,
            space: SpaceId(0),
            stops: VecDeque::new(),
            hold: None,
            interrupted_hits: Vec::new(),
            loaded: HashMap::new(),
            paused: false,
            woken: Arc::default(),
            end: None,
            saw_start: false,
            resets: 0,
            lost_hit: false,
            used_semihosting: false,
            deferred_breakpoints: false,
        };
        target.firmware.compare(&mut target.core)?;
        Ok(target)
    }

    /// Prepares the run. A core at its reset waits for the breakpoints; any other runs meanwhile.
    pub(super) fn begin(mut self, reset: bool) -> Result<Self, BoardError> {
        if reset {
            self.core.reset()?;
        }
        self.core.take_reset();
        self.breakpoints = Breakpoints::new(&mut self.core)?;
        let variable = self.firmware.clock_variable.map(Frequency::Variable);
        if let Some(frequency) = self.hertz.map(Frequency::Hertz).or(variable) {
            self.clock = Clock::start(&mut self.core, frequency)?;
        }
        let at_reset = reset
            || self.core.status() == Status::Halted
                && Some(self.core.get(CoreRegister::PC)?) == self.firmware.handler(RESET);
        self.start_space(at_reset)?;
        if !at_reset {
            self.join()?;
        }
        Ok(self)
    }

    fn thread(&self) -> Thread {
        Thread { id: THREAD, space: self.space }
    }

    /// Undoes every change to the chip, and lets it run.
    fn release(&mut self) -> Result<(), LinkError> {
        let cleared = self.breakpoints.clear_all(&mut self.core);
        let uncaught = self.catches.clear(&mut self.core);
        let stopped = match self.clock.as_ref().filter(|_| !self.saw_start) {
            Some(clock) => clock.stop(&mut self.core),
            None => Ok(()),
        };
        self.hold = None;
        self.core.release().and(cleared).and(uncaught).and(stopped)
    }
}

impl Target for CortexM {
    fn next_stop(&mut self) -> Result<Stop, TargetError> {
        loop {
            self.core.check()?;
            self.admit_lapses();
            if let Some(stop) = self.stops.pop_front() {
                return Ok(stop);
            }
            if let Some(end) = &self.end {
                return Ok(Stop::Ended(end.clone()));
            }
            if self.woken.swap(false, Ordering::Acquire) {
                self.breakpoints.inspect(&mut self.core)?;
                self.admit_lapses();
                self.stops.push_back(Stop::Woken);
            } else if self.hold.is_some() || self.paused {
                std::thread::park();
            } else {
                self.watch()?;
            }
        }
    }

    fn waker(&self) -> Waker {
        let (woken, thread) = (Arc::clone(&self.woken), std::thread::current());
        Arc::new(move || {
            woken.store(true, Ordering::Release);
            thread.unpark();
        })
    }

    fn resume(&mut self, _thread: ThreadId) -> Result<(), TargetError> {
        self.loaded.clear();
        self.hold.take().map_or(Ok(()), |hold| self.go_on(hold))
    }

    fn register(&mut self, _thread: ThreadId, register: Register) -> Result<u128, ReadError> {
        let mut value = None;
        for part in self.parts(register)?.into_iter().rev() {
            let bits = self.core_register(part)?.ok_or(ReadError::Register(register))?;
            value = Some(value.unwrap_or(0) << 32 | u128::from(bits));
        }
        self.vouch()?;
        value.ok_or(ReadError::Register(register))
    }

    fn set_register(
        &mut self,
        _thread: ThreadId,
        register: Register,
        value: u128,
    ) -> Result<(), TargetError> {
        let mut done = false;
        for (index, part) in self.parts(register)?.into_iter().enumerate() {
            let mut bits = (value >> (32 * index)) as u32;
            if part == CoreRegister::PC {
                bits &= !1;
                self.hold.iter_mut().for_each(Hold::move_away);
            }
            done = self.core.set(part, bits)?;
        }
        if done { Ok(()) } else { Err(ReadError::Register(register).into()) }
    }

    fn read(&mut self, _: SpaceId, address: Address, buffer: &mut [u8]) -> Result<(), ReadError> {
        self.read_with(address, buffer, self.map.access(address.0, buffer.len()))
    }

    fn read_named(&mut self, _: SpaceId, at: Address, buffer: &mut [u8]) -> Result<(), ReadError> {
        self.read_with(at, buffer, self.map.access(at.0, buffer.len()).or(Some(Access::Exact)))
    }

    fn write(&mut self, _: SpaceId, address: Address, bytes: &[u8]) -> Result<(), TargetError> {
        self.loaded.clear();
        let is_memory = self.map.access(address.0, bytes.len()).is_some();
        let written = is_memory && self.core.write(address.0 as u32, bytes)?;
        if written { Ok(()) } else { Err(ReadError::Memory(address).into()) }
    }

    fn set_breakpoint(&mut self, space: SpaceId, address: Address) -> Result<(), TargetError> {
        let (address, at_reset) = (code_address(address), matches!(self.hold, Some(Hold::Reset)));
        if space == self.space && self.end.is_none() {
            self.breakpoints.set(&mut self.core, &self.firmware, address, at_reset)?;
            self.deferred_breakpoints |= self.breakpoints.defers();
        }
        Ok(())
    }

    fn clear_breakpoint(&mut self, space: SpaceId, address: Address) -> Result<(), TargetError> {
        if space == self.space {
            self.interrupted_hits.retain(|&(hit, _)| hit != code_address(address));
            let hit = Stop::Breakpoint { thread: self.thread(), address };
            if self.stops.contains(&hit) {
                self.stops.retain(|stop| *stop != hit);
                self.hold = None;
            }
            self.breakpoints.clear(&mut self.core, code_address(address))?;
        }
        Ok(())
    }

    fn pause(&mut self) -> Result<Vec<Thread>, TargetError> {
        self.core.halt()?;
        self.paused = true;
        Ok(vec![self.thread()])
    }

    fn unpause(&mut self) -> Result<(), TargetError> {
        self.paused = false;
        Ok(())
    }

    fn finish(&mut self) -> Result<End, TargetError> {
        if self.end.is_none() {
            self.end = Some(End::Detached);
            self.release()?;
        }
        Ok(self.end.clone().unwrap_or(End::Detached))
    }

    fn call(
        &mut self,
        _thread: ThreadId,
        function: Address,
        arguments: &[(Register, u128)],
        results: &[Register],
        limit: Duration,
    ) -> Result<Vec<u128>, CallError> {
        let function = code_address(function);
        self.call_function(&call::Call { function, arguments, results, limit })
    }

    fn breakpoint_budget(&self) -> Option<usize> {
        let count = self.core.comparators()?.count;
        Some(count.saturating_sub(self.catches.comparators()))
    }

    fn takes_from_budget(&self, address: Address) -> bool {
        self.breakpoints.needs_comparator(&self.firmware, code_address(address))
    }

    fn halts(&self) -> Option<Halts> {
        Some(self.core.halts())
    }

    fn thread_name(&mut self, _thread: ThreadId) -> Option<String> {
        let status = match self.hold {
            Some(Hold::Fault { .. }) => self.core_register(CoreRegister::Xpsr).ok()??,
            // This takes fewer transfers than a register of the core.
            _ => self.core.word(ICSR).ok()?,
        };
        Some(system::exception_name(status & EXCEPTION_NUMBER))
    }

    fn clock(&mut self) -> Option<Time> {
        let clock = self.clock.as_mut().filter(|_| self.end.is_none())?;
        clock.read(&mut self.core).ok()?.map(Time::exact)
    }

    fn joined_late(&self) -> bool {
        !self.saw_start
    }

    fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if self.core.check().is_err() {
            notes.push(
                "the breakpoints could not be cleared, so the core may be halted; \
                 connect again, or cycle its power"
                    .into(),
            );
        }
        if self.resets > 0 {
            let times =
                if self.resets == 1 { "once".into() } else { format!("{} times", self.resets) };
            notes.push(format!(
                "the chip was reset {times} during the run, and the probes were armed again; \
                 a watchdog may bite while the core is halted"
            ));
        }
        if self.deferred_breakpoints {
            notes.push("code in RAM was watched from the start of `main` on".into());
        }
        if self.used_semihosting && self.end == Some(End::Detached) {
            notes.push(
                "the firmware uses semihosting, and cannot go on from its next request \
                 without a debugger"
                    .into(),
            );
        }
        if self.clock.as_ref().is_some_and(Clock::was_missed) {
            notes.push(
                "the cycle counter disagreed with the host's clock, so time is unknown; \
                 it may stop in sleep, or the frequency may be wrong"
                    .into(),
            );
        }
        notes
    }
}

impl Drop for CortexM {
    fn drop(&mut self) {
        // Whoever wants to know of a failure calls `finish`.
        let _ = self.finish();
    }
}

fn code_address(address: Address) -> u32 {
    address.0 as u32 & !1
}

//! A Cortex-M chip as a target, whatever `link` leads to it.
//!
//! The chip has one thread, and each reset begins a new address space. Between stops the core
//! runs; whatever halts it only in passing, such as a read over a GDB server, is undone by the next
//! [`Target::next_stop`].

mod access;
mod breakpoints;
mod call;
mod clock;
mod compare;
mod copying;
mod core;
mod exception;
mod faults;
mod firmware;
pub(super) mod link;
mod memory_map;
mod release;
mod reset;
mod sampling;
mod semihosting;
mod setup;
mod step;
mod stops;
pub(super) mod system;
mod tasks;
mod watchpoints;

use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

pub use firmware::Firmware;
#[cfg(feature = "swd")]
pub(super) use firmware::joined;
pub use link::LinkError;
#[cfg(feature = "swd")]
pub(super) use memory_map::covers;
pub(super) use semihosting::print;
pub use setup::{BoardError, Phase, Progress, Settings};

use self::core::Core;
use super::{
    CallError, End, Extent, Halts, SpaceId, Stop, Target, TargetError, Thread, ThreadId, Time,
    Waker, WatchLimits, Write,
};
use crate::address::Address;
use crate::machine::{ReadError, Register};
use breakpoints::{Breakpoints, Purpose};
use clock::{Clock, Frequency};
use faults::Faults;
use link::{Access, CoreRegister, Link};
use memory_map::MemoryMap;
use reset::Catches;
use sampling::Sleep;
use step::Unfinished;
use stops::Hold;
use system::{CLIDR, EXCEPTION_NUMBER, HARD_FAULT, ICSR};
use watchpoints::Watchpoints;

const THREAD: ThreadId = ThreadId(1);

/// What is known of a chip before it is asked.
#[derive(Default)]
pub(super) struct Chip {
    /// This and `ram` are empty if its memories are not known.
    pub flash: Vec<Range<u64>>,
    pub ram: Vec<Range<u64>>,
    pub settings: Settings,
}

/// How a core is found.
#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(feature = "swd"), expect(dead_code, reason = "a server only gives a halted core"))]
pub(super) enum Found {
    Running,
    Halted,
    /// We have reset it, and it is halted before its first instruction.
    Reset,
}

/// Firmware on a Cortex-M.
pub struct CortexM {
    core: Core,
    firmware: Firmware,
    map: MemoryMap,
    breakpoints: Breakpoints,
    watchpoints: Watchpoints,
    sleep: Sleep,
    catches: Catches,
    faults: Faults,
    /// Or why there is none.
    clock: Result<Clock, &'static str>,
    clock_was_wanted: bool,
    space: SpaceId,
    stops: VecDeque<Stop>,
    /// Why the core stays halted until it is resumed.
    hold: Option<Hold>,
    unfinished: Unfinished,
    /// Whether an interrupt has got into a step, although the debug unit was to mask it.
    leaks_interrupts: bool,
    /// The registers that we have changed for the moment, with their own values.
    borrowed: Vec<(CoreRegister, u32)>,
    /// The queries that have run into their time limit.
    timed_out: Vec<u32>,
    /// What was read during the hold, by address and size. A second read would lengthen the halt,
    /// and of a peripheral it could give another value.
    loaded: HashMap<(Address, usize), Vec<u8>>,
    paused: bool,
    /// Whether the core was looked at since the last waking. Frequent ones must not leave it halted.
    was_polled: bool,
    woken: Arc<AtomicBool>,
    /// Whether the chip is known to hold the firmware.
    has_begun: bool,
    end: Option<End>,
    joined_late: bool,
    /// Whether the firmware has not been seen to run since a reset that began in a boot loader.
    is_booting: bool,
    resets: u64,
    /// Whether a reset came before all was read at a hit.
    lost_hit: bool,
    used_semihosting: bool,
    notes: Vec<String>,
}

impl CortexM {
    /// Checks that the chip holds `firmware`, and prepares the run. A core at its reset waits for
    /// the breakpoints; any other runs meanwhile.
    pub(super) fn new(
        link: Box<dyn Link>,
        found: Found,
        firmware: Firmware,
        chip: &Chip,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Self, BoardError> {
        let mut target = Self {
            core: Core::new(link, found != Found::Running),
            map: MemoryMap::new(chip, firmware.memory(), firmware.ram()),
            firmware,
            breakpoints: Breakpoints::default(),
            watchpoints: Watchpoints::default(),
            sleep: Sleep::default(),
            catches: Catches::default(),
            faults: Faults::default(),
            clock: Err(""),
            clock_was_wanted: false,
            space: SpaceId(0),
            stops: VecDeque::new(),
            hold: None,
            unfinished: Unfinished::default(),
            leaks_interrupts: false,
            borrowed: Vec::new(),
            timed_out: Vec::new(),
            loaded: HashMap::new(),
            paused: false,
            was_polled: true,
            woken: Arc::default(),
            has_begun: false,
            end: None,
            joined_late: true,
            is_booting: false,
            resets: 0,
            lost_hit: false,
            used_semihosting: false,
            notes: Vec::new(),
        };
        target.begin(found, chip.settings.hertz, progress)?;
        Ok(target)
    }

    fn begin(
        &mut self,
        found: Found,
        hertz: Option<u32>,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<(), BoardError> {
        self.core.take_reset();
        self.breakpoints.has_cache = self.core.is_main_line()? && self.core.word(CLIDR)? != 0;
        let at_reset = match found {
            Found::Running => false,
            Found::Halted => {
                self.core.get(CoreRegister::PC).and_then(|pc| self.stands_at_reset(pc))?
            }
            Found::Reset => true,
        };
        self.joined_late = !(at_reset && self.boot()?);
        // An emulator's time stands still in a halt.
        let is_at_work = self.joined_late && self.core.comparators().is_some();
        self.notes = compare::compare(&mut self.firmware, &mut self.core, is_at_work, progress)?;
        self.core.take_reset();
        self.has_begun = true;
        let variable = self.firmware.clock_variable.map(Frequency::Variable);
        self.clock = Clock::start(&mut self.core, hertz.map(Frequency::Hertz).or(variable))?;
        self.survey_watchpoints()?;
        self.start_space(!self.joined_late)?;
        let can_catch = self.joined_late && self.core.may_halt();
        if can_catch && self.core.word(ICSR)? & EXCEPTION_NUMBER == HARD_FAULT {
            // The firmware crashed before we came, which the next look at the core finds.
            self.core.halt()?;
        } else if self.joined_late {
            self.run()?;
        }
        Ok(())
    }

    fn thread(&self) -> Thread {
        Thread { id: THREAD, space: self.space }
    }

    fn note(&mut self, note: impl Into<String>) {
        let note = note.into();
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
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
            let is_held = self.hold.is_some() || self.paused;
            let owes_poll =
                !self.was_polled && !is_held && self.core.is_live() && self.core.may_halt();
            if !owes_poll && self.woken.swap(false, Ordering::Acquire) {
                self.was_polled = false;
                self.breakpoints.inspect(&mut self.core)?;
                self.admit_lapses();
                self.stops.push_back(Stop::Woken);
            } else if is_held {
                std::thread::park();
            } else {
                self.was_polled = true;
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
        self.read_with(address, buffer, self.map.follow(address, buffer.len())?)
    }

    fn read_named(&mut self, _: SpaceId, at: Address, buffer: &mut [u8]) -> Result<(), ReadError> {
        if at.0.saturating_add(buffer.len() as u64) > 1 << 32 {
            return Err(ReadError::Memory(at));
        }
        self.read_with(at, buffer, self.map.follow(at, buffer.len()).unwrap_or(Access::Exact))
    }

    fn write(&mut self, _: SpaceId, address: Address, bytes: &[u8]) -> Result<(), TargetError> {
        self.loaded.clear();
        let is_memory = self.map.access(address.0, bytes.len()).is_some();
        let written = is_memory && self.core.write(address.0 as u32, bytes)?;
        if written { Ok(()) } else { Err(ReadError::Memory(address).into()) }
    }

    fn set_breakpoint(&mut self, space: SpaceId, address: Address) -> Result<(), TargetError> {
        if space == self.space && self.end.is_none() {
            self.place(code_address(address), Purpose::Probe)?;
        }
        Ok(())
    }

    fn clear_breakpoint(&mut self, space: SpaceId, address: Address) -> Result<(), TargetError> {
        if space == self.space {
            self.forget_hits(code_address(address))?;
            let hit = Stop::Breakpoint { thread: self.thread(), address };
            if self.stops.contains(&hit) {
                self.stops.retain(|stop| *stop != hit);
                self.hold = None;
            }
            self.breakpoints.clear(&mut self.core, code_address(address), Purpose::Probe)?;
        }
        Ok(())
    }

    fn watch_limits(&self) -> Option<WatchLimits> {
        self.watchpoints.limits
    }

    fn set_watchpoints(&mut self, space: SpaceId, blocks: &[Extent]) -> Result<(), TargetError> {
        if space == self.space && self.end.is_none() { self.watch_blocks(blocks) } else { Ok(()) }
    }

    fn take_writes(&mut self, space: SpaceId) -> Result<Vec<Write>, TargetError> {
        let is_current = space == self.space && self.end.is_none();
        if is_current { self.gather_writes() } else { Err(ReadError::Gone.into()) }
    }

    fn take_missed_write(&mut self) -> Option<String> {
        self.watchpoints.missed.take()
    }

    fn sample(
        &mut self,
        space: SpaceId,
        address: Address,
        buffer: &mut [u8],
        is_named: bool,
    ) -> Result<bool, ReadError> {
        if space != self.space || self.end.is_some() || !self.core.is_live() {
            return Ok(false);
        }
        let access = self.map.follow(address, buffer.len());
        let access = access.or_else(|error| is_named.then_some(Access::Exact).ok_or(error))?;
        self.sample_memory(address, buffer, access)
    }

    fn pause(&mut self) -> Result<Vec<Thread>, TargetError> {
        if !self.core.may_halt() {
            return Ok(Vec::new());
        }
        self.core.halt()?;
        self.paused = true;
        Ok(vec![self.thread()])
    }

    fn unpause(&mut self) -> Result<(), TargetError> {
        self.paused = false;
        Ok(())
    }

    fn finish(&mut self) -> Result<End, TargetError> {
        self.end.clone().map_or_else(|| self.detach(), Ok)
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
        Some(count.saturating_sub(self.breakpoints.catches()))
    }

    fn takes_from_budget(&self, address: Address) -> bool {
        self.needs_comparator(code_address(address))
    }

    fn note_start(&mut self) {
        self.core.excuse_halt();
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
        let exception = status & EXCEPTION_NUMBER;
        let task = if exception == 0 { self.task_name() } else { None };
        Some(task.unwrap_or_else(|| system::exception_name(exception)))
    }

    fn clock(&mut self) -> Option<Time> {
        self.clock_was_wanted = true;
        self.clock.as_mut().ok().filter(|_| self.end.is_none())?.read(&mut self.core).ok()?
    }

    fn why_no_clock(&self) -> Option<&'static str> {
        self.clock.as_ref().map_or_else(|&why| Some(why), Clock::lapse)
    }

    fn joined_late(&self) -> bool {
        self.joined_late
    }

    fn notes(&self) -> Vec<String> {
        let mut notes = self.notes.clone();
        if self.core.check().is_err() && self.core.may_halt() {
            notes.push(
                "the breakpoints could not be cleared, so the core may be halted; \
                 connect again, or cycle its power"
                    .into(),
            );
        }
        if self.resets > 0 {
            let times =
                if self.resets == 1 { "once".into() } else { format!("{} times", self.resets) };
            let probes =
                ", and the probes were armed again; a watchdog may bite while the core is halted";
            let probes = if self.core.may_halt() { probes } else { "" };
            notes.push(format!("the chip was reset {times} during the run{probes}"));
        }
        if self.used_semihosting && self.end == Some(End::Detached) {
            notes.push(
                "the firmware uses semihosting; without a debugger, a request is a HardFault"
                    .into(),
            );
        }
        let why = self.why_no_clock().filter(|_| self.clock_was_wanted);
        notes.extend(why.map(|why| format!("time is unknown: {why}")));
        if self.clock.as_ref().is_ok_and(Clock::stops_in_sleep) {
            notes.push(
                "the cycle counter stops in sleep, so the host's clock bounds the time".into(),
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

//! A core behind a link: whether it is halted, its registers, and an account of its halts.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::link::{Access, Comparators, CoreRegister, Link, LinkError, Status, WatchHit};
use super::system::{CPUID, PRIVATE_BUS, is_main_line};
use crate::target::{Extent, Halts};

/// For how long a connection that was lost is tried again, and how often.
const RECONNECTING: Duration = Duration::from_secs(5);
const RECONNECTING_PAUSE: Duration = Duration::from_millis(200);

/// How long the core has run by the host's clock, which sees a halt only at the next look.
#[derive(Clone, Copy, Default)]
pub struct TimeRunning {
    pub at_least: Duration,
    pub at_most: Duration,
    /// The time since the last look, which the next look may add to `at_least`.
    pub unseen: Duration,
}

pub struct Core {
    link: Box<dyn Link>,
    /// The first failure. It repeats, so that one which a read swallowed still ends the run.
    broken: Option<LinkError>,
    status: Status,
    registers: HashMap<CoreRegister, u32>,
    resumed: Instant,
    /// When the core was last known to run. `None` while it has not run since its reset.
    seen_running: Option<Instant>,
    before_resume: TimeRunning,
    halts: Halts,
}

impl Core {
    pub fn new(link: Box<dyn Link>, halted: bool) -> Self {
        Self {
            link,
            broken: None,
            status: if halted { Status::Halted } else { Status::Running },
            registers: HashMap::new(),
            resumed: Instant::now(),
            seen_running: Some(Instant::now()),
            before_resume: TimeRunning::default(),
            halts: Halts::default(),
        }
    }

    pub fn status(&self) -> Status {
        self.status
    }

    pub fn check(&self) -> Result<(), LinkError> {
        self.broken.clone().map_or(Ok(()), Err)
    }

    pub fn comparators(&self) -> Option<Comparators> {
        self.link.comparators()
    }

    pub fn is_live(&self) -> bool {
        self.link.is_live()
    }

    pub fn may_halt(&self) -> bool {
        self.link.may_halt()
    }

    pub fn is_asleep(&mut self) -> Result<bool, LinkError> {
        self.with(|link| link.is_asleep())
    }

    pub fn set_watchpoint(&mut self, block: Extent, set: bool) -> Result<bool, LinkError> {
        self.halt()?;
        self.with(|link| link.set_watchpoint(block, set))
    }

    pub fn take_watch_hit(&mut self) -> Option<WatchHit> {
        self.link.take_watch_hit()
    }

    pub fn keeps_catches(&self) -> bool {
        self.link.keeps_catches()
    }

    pub fn skips_breakpoints(&self) -> bool {
        self.link.skips_breakpoints()
    }

    pub fn serves_semihosting(&self) -> bool {
        self.link.serves_semihosting()
    }

    pub fn has_unwound_fault(&self) -> bool {
        self.link.has_unwound_fault()
    }

    pub fn was_reset(&self) -> bool {
        self.link.was_reset()
    }

    pub fn take_reset(&mut self) -> bool {
        self.link.take_reset()
    }

    pub fn settle_reset(&mut self) -> Result<(), LinkError> {
        self.registers.clear();
        self.with(|link| link.settle_reset())
    }

    pub fn halts(&self) -> Halts {
        self.halts
    }

    /// Leaves the present halt out of the account: the firmware has not begun its work.
    pub fn excuse_halt(&mut self) {
        self.seen_running = None;
    }

    pub fn time_running(&self) -> TimeRunning {
        let mut time = self.before_resume;
        if self.status == Status::Running {
            let seen = self.seen_running.unwrap_or(self.resumed);
            // A server may take any time to let the core go, and to tell of its halt.
            time.at_least += if self.is_live() { seen - self.resumed } else { Duration::ZERO };
            time.unseen = seen.elapsed();
            time.at_most += self.resumed.elapsed();
        }
        time
    }

    /// Gives the running core a moment to halt.
    pub fn wait(&mut self) -> Result<(), LinkError> {
        let asked = Instant::now();
        let status = self.with(|link| link.wait())?;
        // A server tells of a halt by itself, but a probe only when it is asked.
        if !self.is_live() {
            self.seen_running = Some(Instant::now());
        } else if status == Status::Running {
            self.seen_running = Some(asked);
        }
        self.enter(status);
        Ok(())
    }

    /// Asks a live link, and leaves a halt or a reset for [`Core::wait`] to find.
    pub fn is_still_running(&mut self) -> Result<bool, LinkError> {
        Ok(self.with(|link| link.wait())? == Status::Running && !self.was_reset())
    }

    pub fn halt(&mut self) -> Result<(), LinkError> {
        if matches!(self.status, Status::Running | Status::LockedUp) {
            let status = self.with(|link| link.halt())?;
            self.enter(status);
        }
        Ok(())
    }

    pub fn run(&mut self) -> Result<(), LinkError> {
        if self.status == Status::Halted {
            let asked = Instant::now();
            self.with(|link| link.run())?;
            self.before_resume.at_most += asked.elapsed();
            self.end_halt();
        }
        Ok(())
    }

    pub fn step(&mut self) -> Result<(), LinkError> {
        self.registers.clear();
        self.status = self.with(|link| link.step())?;
        Ok(())
    }

    pub fn advance(&mut self) -> Result<(), LinkError> {
        self.registers.clear();
        self.status = self.with(|link| link.advance())?;
        Ok(())
    }

    /// Leaves the core halted.
    pub fn reconnect(&mut self) -> Result<(), LinkError> {
        let start = Instant::now();
        while let Err(error) = self.link.reconnect() {
            if start.elapsed() > RECONNECTING {
                return Err(error);
            }
            std::thread::sleep(RECONNECTING_PAUSE);
        }
        self.broken = None;
        self.registers.clear();
        self.enter(Status::Halted);
        Ok(())
    }

    pub fn release(&mut self) -> Result<(), LinkError> {
        let halted = self.status == Status::Halted;
        if halted {
            self.end_halt();
        }
        self.with(|link| link.release(halted))
    }

    /// Halts the core if need be.
    pub fn register(&mut self, register: CoreRegister) -> Result<Option<u32>, LinkError> {
        self.halt()?;
        if let Some(&value) = self.registers.get(&register) {
            return Ok(Some(value));
        }
        let value = self.with(|link| link.register(register))?;
        self.registers.extend(value.map(|value| (register, value)));
        Ok(value)
    }

    /// Reads a register that every core has.
    pub fn get(&mut self, register: CoreRegister) -> Result<u32, LinkError> {
        self.register(register)?.ok_or_else(|| LinkError::Disobeyed(format!("no {register:?}")))
    }

    /// Returns whether there is such a register.
    pub fn set(&mut self, register: CoreRegister, value: u32) -> Result<bool, LinkError> {
        self.halt()?;
        self.registers.remove(&register);
        self.with(|link| link.set_register(register, value))
    }

    /// Halts the core for anything but its own registers, since some chips read as zeros and
    /// ignore writes while they sleep.
    pub fn read(&mut self, at: u32, buffer: &mut [u8], access: Access) -> Result<bool, LinkError> {
        self.reach(PRIVATE_BUS.contains(&at))?;
        self.with(|link| link.read(at, buffer, access))
    }

    /// Reads without a halt where the link can, and so may give zeros for a chip that sleeps.
    pub fn peek(&mut self, at: u32, buffer: &mut [u8], access: Access) -> Result<bool, LinkError> {
        self.reach(true)?;
        self.with(|link| link.read(at, buffer, access))
    }

    /// Whether memory holds `expected`. The core is halted only if it seems not to.
    pub fn holds<const N: usize>(&mut self, at: u32, expected: [u8; N]) -> Result<bool, LinkError> {
        let mut seen = [0; N];
        Ok(self.peek(at, &mut seen, Access::Exact)? && seen == expected
            || self.array(at)? == Some(expected))
    }

    pub fn write(&mut self, address: u32, bytes: &[u8]) -> Result<bool, LinkError> {
        self.reach(PRIVATE_BUS.contains(&address))?;
        self.with(|link| link.write(address, bytes))
    }

    pub fn write_known_word(&mut self, address: u32, value: u32) -> Result<bool, LinkError> {
        self.halt()?;
        self.with(|link| link.write_known_word(address, value))
    }

    pub fn array<const N: usize>(&mut self, address: u32) -> Result<Option<[u8; N]>, LinkError> {
        let mut bytes = [0; N];
        Ok(self.read(address, &mut bytes, Access::Exact)?.then_some(bytes))
    }

    /// Reads a system register. One that the core lacks reads as zero.
    pub fn word(&mut self, address: u32) -> Result<u32, LinkError> {
        Ok(self.array(address)?.map_or(0, u32::from_le_bytes))
    }

    /// Changes some bits of a system register, and returns what it held.
    pub fn modify(&mut self, address: u32, mask: u32, bits: u32) -> Result<u32, LinkError> {
        let old = self.word(address)?;
        if old & mask != bits & mask {
            self.write(address, &(old & !mask | bits & mask).to_le_bytes())?;
        }
        Ok(old)
    }

    pub fn set_comparator(&mut self, address: u32, set: bool) -> Result<bool, LinkError> {
        self.reach(true)?;
        self.with(|link| link.set_comparator(address, set))
    }

    pub fn is_main_line(&mut self) -> Result<bool, LinkError> {
        self.word(CPUID).map(is_main_line)
    }

    fn reach(&mut self, may_run: bool) -> Result<(), LinkError> {
        if may_run && self.is_live() { Ok(()) } else { self.halt() }
    }

    fn enter(&mut self, status: Status) {
        self.before_resume = match status {
            Status::Running => self.before_resume,
            _ => TimeRunning { unseen: Duration::ZERO, ..self.time_running() },
        };
        self.status = status;
    }

    fn end_halt(&mut self) {
        self.resumed = Instant::now();
        if let Some(start) = self.seen_running.replace(self.resumed) {
            let length = self.resumed - start;
            self.halts.count += 1;
            self.halts.total += length;
            self.halts.longest = self.halts.longest.max(length);
        }
        self.registers.clear();
        self.status = Status::Running;
    }

    fn with<T>(
        &mut self,
        operation: impl FnOnce(&mut dyn Link) -> Result<T, LinkError>,
    ) -> Result<T, LinkError> {
        self.check()?;
        operation(&mut *self.link).inspect_err(|error| self.broken = Some(error.clone()))
    }
}

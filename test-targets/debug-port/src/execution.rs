//! Halting, stepping and running, as a Cortex-M core does them, on a QEMU that knows only GDB.

use std::collections::BTreeSet;
use std::io;
use std::ops::Range;
use std::time::{Duration, Instant};

use crate::layout::VTOR;
use crate::qemu::{HeldBack, PC, Qemu, SP, XPSR};
use crate::{Board, Layout, Quirk, Quirks};

/// How much of the flash is searched for `BKPT` instructions.
const SEARCHED_FLASH: usize = 32 * 1024;
/// How many instructions a core with masked interrupts runs between two looks at it.
const MASKED_BURST: usize = 100;
/// How many instructions run after a write before a core with late watchpoints halts.
const LATENESS: usize = 2;
const SYST_CSR: u32 = 0xe000_e010;
pub const ICSR: u32 = 0xe000_ed04;
const PENDSTSET: u32 = 1 << 26;
const WFI: u32 = 0xbf30;
const SEMIHOSTING: u32 = 0xbeab;

/// Why the core halted, as the bit that the Debug Fault Status Register has for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// A halt request, or a step.
    Request = 1,
    /// A comparator, or a `BKPT` instruction.
    Breakpoint = 2,
    /// A comparator of the DWT.
    Watchpoint = 4,
    /// A reset or a fault that the debugger asked to catch.
    VectorCatch = 8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Running,
    /// QEMU holds back interrupts only in a step, so this state advances step by step.
    RunningMasked,
    Halted,
    /// QEMU aborts at a real lock-up, so this state is entered from outside.
    LockedUp,
}

/// Where the debug unit wants the core to halt.
#[derive(Default)]
pub struct Traps {
    /// Whether halting debug is on. Without it a `BKPT` is a fault, as it always is to QEMU.
    pub enabled: bool,
    pub comparators: Vec<u32>,
    pub watchpoints: Vec<Range<u32>>,
    /// The exceptions whose first instruction halts, by number. Reset is 1.
    pub caught: Vec<u32>,
}

pub struct Core {
    pub qemu: Qemu,
    pub state: State,
    /// The causes of halts since the debugger last cleared them.
    pub causes: u32,
    pub last_cause: Cause,
    pub was_reset: bool,
    /// Whether `C_MASKINTS` lets a pending interrupt in.
    pub has_erratum: bool,
    has_late_watchpoints: bool,
    /// The watched addresses that were written, for the DWT to take.
    pub written: Vec<u32>,
    pub board: Board,
    pub layout: Layout,
    traps: Traps,
    /// The handlers of [`Traps::caught`], each with its exception's number.
    catches: Vec<(u32, u32)>,
    /// The halfwords that look like `BKPT`. Those that are data are never reached.
    bkpts: BTreeSet<u32>,
    in_qemu: BTreeSet<u32>,
    /// QEMU's core stays in `WFI` through a halt, where a real one wakes.
    pub asleep: bool,
    resumed: Instant,
    time_running: Duration,
}

impl Core {
    pub fn new(board: Board, quirks: Quirks, qemu: Qemu) -> Self {
        Self {
            qemu,
            state: State::Halted,
            causes: 0,
            last_cause: Cause::Request,
            was_reset: false,
            has_erratum: quirks.has(Quirk::PendingInterruptEntersStep) && board != Board::CORTEX_M0,
            has_late_watchpoints: quirks.has(Quirk::LateWatchpoints),
            written: Vec::new(),
            board,
            layout: Layout::new(board, quirks),
            traps: Traps::default(),
            catches: Vec::new(),
            bkpts: BTreeSet::new(),
            in_qemu: BTreeSet::new(),
            asleep: false,
            resumed: Instant::now(),
            time_running: Duration::ZERO,
        }
    }

    /// How long the core has run, by the host's clock.
    pub fn time_running(&self) -> Duration {
        let current = (self.state == State::Running).then(|| self.resumed.elapsed());
        self.time_running + current.unwrap_or_default()
    }

    /// Brings [`Core::state`] up to date.
    pub fn poll(&mut self) -> io::Result<()> {
        match self.state {
            State::Running => {
                if self.qemu.has_stopped()? && !self.halt_if_trapped()? {
                    self.qemu.run()?;
                }
                Ok(())
            }
            State::RunningMasked => {
                for _ in 0..MASKED_BURST {
                    if self.halt_if_trapped()? || !self.wake()? {
                        break;
                    }
                    self.step_masked()?;
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// Does something to QEMU's stub, which answers only while the machine stands still.
    pub fn unnoticed<T>(&mut self, f: impl FnOnce(&mut Self) -> io::Result<T>) -> io::Result<T> {
        if self.state == State::Running {
            self.stop_qemu()?;
        }
        let result = f(self)?;
        if self.state == State::Running {
            self.qemu.run()?;
        }
        Ok(result)
    }

    pub fn is_sleeping(&mut self) -> io::Result<bool> {
        self.unnoticed(|core| Ok(core.state == State::Running && core.asleep))
    }

    /// Whether the halted core stands at a semihosting request.
    pub fn asks_the_host(&mut self) -> io::Result<bool> {
        let pc = self.qemu.pc()?;
        Ok(self.bkpts.contains(&pc) && self.qemu.read_value(pc, 2)? == Some(SEMIHOSTING))
    }

    pub fn halt(&mut self) -> io::Result<()> {
        self.unnoticed(|core| {
            if core.state != State::Halted {
                core.enter_halt(Cause::Request);
            }
            Ok(())
        })
    }

    pub fn step(&mut self) -> io::Result<()> {
        if self.at_breakpoint()? {
            self.enter_halt(Cause::Breakpoint);
            return Ok(());
        }
        if self.wake()? && !self.let_interrupt_in()? {
            self.step_masked()?;
        }
        self.halt_if_written()?;
        self.causes |= Cause::Request as u32;
        Ok(())
    }

    pub fn resume(&mut self, masked: bool) -> io::Result<()> {
        // A vector catch halts on taking the exception, not on going on from there.
        let pc = self.qemu.pc()?;
        if self.catches.iter().any(|&(handler, _)| handler == pc) && !self.at_breakpoint()? {
            self.qemu.step()?;
        }
        if masked && !self.at_breakpoint()? && self.wake()? {
            self.let_interrupt_in()?;
        }
        (self.asleep, self.resumed) = (self.asleep && masked, Instant::now());
        self.state = if masked { State::RunningMasked } else { State::Running };
        if masked { Ok(()) } else { self.qemu.run() }
    }

    /// Starts an image in RAM, as the debugger that loaded it would.
    pub fn start_in_ram(&mut self) -> io::Result<()> {
        self.halt()?;
        let table = self.layout.vector_table();
        self.store(VTOR, table)?;
        for (register, vector) in [(SP, table), (PC, table + 4)] {
            let value = self.qemu.read_value(vector, 4)?.unwrap_or(0) & !1;
            self.qemu.set_register(register, &value.to_le_bytes())?;
        }
        self.resume(false)
    }

    pub fn reset(&mut self) -> io::Result<()> {
        self.halt()?;
        self.qemu.reset()?;
        (self.asleep, self.was_reset) = (false, true);
        // The flash may have been programmed by the core itself, out of our sight.
        self.bkpts.clear();
        let image = self.qemu.read(self.layout.start, SEARCHED_FLASH)?.unwrap_or_default();
        self.note_bkpts(self.layout.start, &image);
        self.place_traps()?;
        if self.traps.enabled && self.traps.caught.contains(&1) {
            self.enter_halt(Cause::VectorCatch);
            Ok(())
        } else {
            self.resume(false)
        }
    }

    pub fn lock_up(&mut self, address: u32) -> io::Result<()> {
        self.halt()?;
        self.qemu.set_register(PC, &address.to_le_bytes())?;
        self.state = State::LockedUp;
        Ok(())
    }

    pub fn set_traps(&mut self, traps: Traps) -> io::Result<()> {
        self.unnoticed(|core| {
            core.traps = traps;
            core.place_traps()
        })
    }

    /// Returns whether the bus took the bytes.
    pub fn write(&mut self, address: u32, bytes: &[u8]) -> io::Result<bool> {
        self.unnoticed(|core| {
            let written = core.qemu.write(address, bytes)?;
            if written && core.note_bkpts(address, bytes) {
                core.place_traps()?;
            }
            Ok(written)
        })
    }

    /// A `WFI` does not wait here, since QEMU holds back its timers in a step.
    fn step_masked(&mut self) -> io::Result<()> {
        let pc = self.qemu.pc()?;
        match self.qemu.read_value(pc, 2)? {
            Some(WFI) => self.qemu.set_register(PC, &(pc + 2).to_le_bytes()),
            _ => self.qemu.step(),
        }
    }

    /// The erratum at its worst: the timer ran out during the halt. Returns whether the core has
    /// entered its handler.
    fn let_interrupt_in(&mut self) -> io::Result<bool> {
        if !self.has_erratum
            || self.qemu.register(XPSR)? & 0x1ff != 0
            || self.qemu.read_value(SYST_CSR, 4)?.unwrap_or(0) & 3 != 3
            || self.masks()? & 0x00ff_00ff != 0
        {
            return Ok(false);
        }
        self.store(ICSR, PENDSTSET)?;
        self.qemu.hold_back(HeldBack::Timers)?;
        self.qemu.step()?;
        self.qemu.hold_back(HeldBack::Both).map(|()| true)
    }

    fn stop_qemu(&mut self) -> io::Result<()> {
        if self.qemu.interrupt()? {
            self.halt_if_trapped()?;
        } else {
            let before = self.qemu.pc()?.wrapping_sub(2);
            self.asleep = self.qemu.read_value(before, 2)? == Some(WFI);
            if !self.asleep && self.qemu.uncover_write()? {
                self.halt_if_written()?;
            }
        }
        Ok(())
    }

    fn halt_if_written(&mut self) -> io::Result<bool> {
        self.qemu.finish_write()?;
        if self.qemu.written.is_empty() {
            return Ok(false);
        }
        let is_late = self.has_late_watchpoints && self.state == State::Running;
        for _ in 0..if is_late { LATENESS } else { 0 } {
            let pc = self.qemu.pc()?;
            if !self.in_qemu.contains(&pc) && self.qemu.read_value(pc, 2)? != Some(WFI) {
                self.qemu.step()?;
            }
        }
        self.written.append(&mut self.qemu.written);
        self.enter_halt(Cause::Watchpoint);
        self.asleep = false;
        Ok(true)
    }

    fn halt_if_trapped(&mut self) -> io::Result<bool> {
        if self.halt_if_written()? {
            return Ok(true);
        }
        let pc = self.qemu.pc()?;
        if let Some(&(_, exception)) = self.catches.iter().find(|(handler, _)| *handler == pc) {
            self.was_reset |= exception == 1;
            self.enter_halt(Cause::VectorCatch);
        } else if self.at_breakpoint()? {
            self.enter_halt(Cause::Breakpoint);
        } else {
            return Ok(false);
        }
        self.asleep = false;
        Ok(true)
    }

    fn at_breakpoint(&mut self) -> io::Result<bool> {
        let pc = self.qemu.pc()?;
        // The firmware may have written over a `BKPT` in RAM.
        if self.bkpts.contains(&pc) && self.qemu.read_value(pc + 1, 1)? != Some(0xbe) {
            self.bkpts.remove(&pc);
            self.place_traps()?;
        }
        Ok(self.traps.enabled && (self.bkpts.contains(&pc) || self.traps.comparators.contains(&pc)))
    }

    fn enter_halt(&mut self, cause: Cause) {
        self.time_running = self.time_running();
        (self.state, self.last_cause) = (State::Halted, cause);
        self.causes |= cause as u32;
    }

    /// Returns whether anything changed.
    fn note_bkpts(&mut self, address: u32, bytes: &[u8]) -> bool {
        let mut changed = false;
        for (address, halfword) in (address..=u32::MAX).step_by(2).zip(bytes.chunks_exact(2)) {
            changed |= match halfword {
                [_, 0xbe] => self.bkpts.insert(address),
                _ => self.bkpts.remove(&address),
            };
        }
        changed
    }

    fn place_traps(&mut self) -> io::Result<()> {
        let mut wanted = BTreeSet::new();
        self.catches.clear();
        if self.traps.enabled {
            for &exception in &self.traps.caught {
                let table =
                    if exception == 1 { self.board.flash } else { self.layout.vector_table() };
                let handler = self.qemu.read_value(table + 4 * exception, 4)?;
                self.catches.extend(handler.map(|handler| (handler & !1, exception)));
            }
            wanted.extend(self.catches.iter().map(|&(handler, _)| handler));
            wanted.extend(self.bkpts.iter().chain(&self.traps.comparators));
        }
        for &address in wanted.symmetric_difference(&self.in_qemu) {
            self.qemu.set_breakpoint(address, wanted.contains(&address))?;
        }
        self.in_qemu = wanted;
        self.qemu.watch(if self.traps.enabled { &self.traps.watchpoints } else { &[] })
    }
}

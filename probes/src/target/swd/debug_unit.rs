//! Halting, stepping, registers and comparators, by the core's debug registers.
//!
//! Names are those of the ARMv7-M Architecture Reference Manual, part C.

use std::time::{Duration, Instant};

use probe_rs::architecture::arm::dp::DpAddress;
use probe_rs::architecture::arm::{ApV2Address, ArmError, FullyQualifiedApAddress};
use probe_rs::config::DebugSequence;
use probe_rs::{Error, Session};
use probe_rs_target::{ApAddress, CoreAccessOptions};

use super::port::Port;
use super::watchdogs::Frozen;
use crate::target::cortex_m::link::{Comparators, CoreRegister, Status};
use crate::target::cortex_m::system::{DEMCR, FP_CTRL, FP_ENABLE, THUMB_STATE, TRCENA};

const FP_COMP0: u32 = 0xe000_2008;
const FP_KEY: u32 = 2;
pub const DFSR: u32 = 0xe000_ed30;
pub const DHCSR: u32 = 0xe000_edf0;
const DCRSR: u32 = 0xe000_edf4;
const DCRDR: u32 = 0xe000_edf8;
const DCRSR_WRITE: u32 = 1 << 16;

const DBGKEY: u32 = 0xa05f << 16;
const C_DEBUGEN: u32 = 1;
const C_HALT: u32 = 1 << 1;
const C_STEP: u32 = 1 << 2;
const C_MASKINTS: u32 = 1 << 3;
const S_REGRDY: u32 = 1 << 16;
pub const S_HALT: u32 = 1 << 17;
pub const S_SLEEP: u32 = 1 << 18;
pub const S_LOCKUP: u32 = 1 << 19;
pub const S_RESET_ST: u32 = 1 << 25;

/// How long the core may take to obey, or the chip to come out of a reset.
pub const PATIENCE: Duration = Duration::from_secs(2);
/// How long the core runs with its interrupts masked before we halt it. A `WFI` would never end.
pub const MASKED_RUN: Duration = Duration::from_millis(100);

pub struct DebugUnit {
    pub port: Port,
    frozen: Frozen,
    comparators: Comparators,
    /// The address that each comparator matches.
    slots: Vec<Option<u32>>,
    masked: bool,
    was_reset: bool,
    /// Whether the breakpoint unit is known to be on, and to hold `slots`.
    armed: bool,
}

impl DebugUnit {
    pub fn new(mut session: Session) -> Result<Self, Error> {
        let address = session.target().cores.first().and_then(port_of);
        let address = address.ok_or(ArmError::NoArmTarget)?;
        // This gives the port the bus attributes that its kind needs.
        drop(session.core(0)?);
        let mut port = Port::new(session, address)?;
        let comparators = Comparators::from_control(port.read_banked(FP_CTRL)?);
        // A run that lost its connection in a step has left the interrupts masked.
        let masked = port.read_banked(DHCSR)? & C_MASKINTS != 0;
        let slots = vec![None; comparators.count];
        let frozen = Frozen::new(&mut port)?;
        Ok(Self { port, frozen, comparators, slots, masked, was_reset: false, armed: false })
    }

    /// The session, for probe-rs to use as it likes.
    pub fn session(&mut self) -> &mut Session {
        self.port.forget();
        self.armed = false;
        &mut self.port.session
    }

    pub fn comparators(&self) -> Comparators {
        self.comparators
    }

    pub fn take_reset(&mut self) -> bool {
        std::mem::take(&mut self.was_reset)
    }

    pub fn status(&mut self) -> Result<Status, Error> {
        let status = match self.read_status() {
            Ok(status) => status,
            Err(error) => self.reconnect().ok_or(error)?,
        };
        Ok(if status & S_HALT != 0 {
            Status::Halted
        } else if status & S_LOCKUP != 0 {
            Status::LockedUp
        } else {
            Status::Running
        })
    }

    pub fn halt(&mut self) -> Result<Status, Error> {
        self.control(C_HALT)?;
        self.await_status(S_HALT, PATIENCE)?.ok_or(Error::Timeout)?;
        Ok(Status::Halted)
    }

    pub fn run(&mut self) -> Result<(), Error> {
        self.mask(false)?;
        self.control(0)?;
        Ok(self.port.flush()?)
    }

    pub fn is_sleeping(&mut self) -> Result<bool, Error> {
        Ok(self.read_status()? & S_SLEEP != 0)
    }

    /// Runs one instruction without interrupts.
    pub fn step(&mut self) -> Result<Status, Error> {
        self.leave_halt(C_STEP, MASKED_RUN)
    }

    /// Runs without interrupts until a breakpoint, or for `limit` at most, and halts again.
    pub fn run_masked(&mut self, limit: Duration) -> Result<Status, Error> {
        self.leave_halt(0, limit)
    }

    fn leave_halt(&mut self, bits: u32, limit: Duration) -> Result<Status, Error> {
        self.mask(true)?;
        self.control(bits)?;
        match self.await_status(S_HALT | S_LOCKUP, limit)? {
            Some(status) if status & S_HALT != 0 => Ok(Status::Halted),
            Some(_) => Ok(Status::LockedUp),
            None => self.halt(),
        }
    }

    pub fn register(&mut self, register: CoreRegister) -> Result<u32, Error> {
        self.transfer(selector(register))?;
        if self.was_reset {
            // After a loss of power the core runs, and has not answered.
            self.halt()?;
            self.transfer(selector(register))?;
        }
        Ok(self.port.read_banked(DCRDR)?)
    }

    pub fn set_register(&mut self, register: CoreRegister, value: u32) -> Result<(), Error> {
        self.port.write_banked(DCRDR, value)?;
        self.transfer(selector(register) | DCRSR_WRITE)
    }

    pub fn set_comparator(&mut self, address: u32, set: bool) -> Result<bool, Error> {
        let (old, new) = if set { (None, Some(address)) } else { (Some(address), None) };
        if self.slots.contains(&Some(address)) == set {
            return Ok(true);
        }
        let Some((index, slot)) = self.slots.iter_mut().enumerate().find(|(_, slot)| **slot == old)
        else {
            return Ok(false);
        };
        *slot = new;
        if std::mem::replace(&mut self.armed, true) {
            self.write_comparator(index)?;
        } else {
            (0..self.slots.len()).try_for_each(|index| self.write_comparator(index))?;
            self.port.write_word(FP_CTRL, FP_KEY | FP_ENABLE)?;
        }
        Ok(self.port.flush().map(|()| true)?)
    }

    pub fn reset(&mut self) -> Result<(), Error> {
        self.session().core(0)?.reset_and_halt(PATIENCE)?;
        self.masked = self.read_status()? & C_MASKINTS != 0;
        Ok(())
    }

    /// Makes a core that stands at its reset start from a vector table in RAM.
    pub fn start_from(&mut self, vector_table: u32) -> Result<(), Error> {
        self.session().prepare_running_on_ram(vector_table.into(), 0)?;
        // A blank flash has left the core in a state in which it cannot run anything.
        self.set_register(CoreRegister::Xpsr, THUMB_STATE)?;
        self.masked = self.read_status()? & C_MASKINTS != 0;
        Ok(())
    }

    /// Leaves the core running, and without halting debug, as if no debugger had come.
    ///
    /// Dropping the session would halt the core once more, and on an STM32 leave it halting at each
    /// `BKPT`. It would also stop the cycle counter, by which firmware often waits.
    pub fn release(mut self) -> Result<(), Error> {
        self.port.write_word(FP_CTRL, FP_KEY)?;
        self.port.write_word(DFSR, 0x1f)?;
        self.frozen.undo(&mut self.port)?;
        if self.masked {
            self.halt()?;
            self.mask(false)?;
        }
        let (demcr, chip) = (self.port.read_banked(DEMCR)?, self.port.session.target().clone());
        let DebugSequence::Arm(sequence) = chip.debug_sequence else { return Ok(()) };
        for (core, address) in chip.cores.iter().filter_map(|core| Some((core, port_of(core)?))) {
            let is_ours = address == self.port.address;
            let memory = self.session().get_arm_interface()?.memory_interface(&address);
            let stopped =
                memory.and_then(|mut it| sequence.debug_core_stop(&mut *it, core.core_type));
            // Another core may be switched off.
            stopped.or_else(|error| if is_ours { Err(error) } else { self.port.clear_errors() })?;
        }
        self.port.write_banked(DEMCR, demcr & TRCENA)?;
        self.port.write_banked(DHCSR, DBGKEY)?;
        self.port.flush()?;
        let interface = self.port.session.get_arm_interface()?;
        if let Some(probe) = interface.try_dap_probe_mut().filter(|_| demcr & TRCENA == 0) {
            // The core runs already, and only draws more current if this fails.
            let _ = sequence.debug_port_stop(probe, self.port.address.dp());
        }
        std::mem::forget(self.port.session);
        Ok(())
    }

    fn write_comparator(&mut self, index: usize) -> Result<(), ArmError> {
        let value = match self.slots.get(index).copied().flatten() {
            None => 0,
            Some(address) if self.comparators.reach_ram => address | 1,
            // The first revision matches a word, and is told which of its halves to break on.
            Some(address) => address & 0x1fff_fffc | 1 << (30 + address / 2 % 2) | 1,
        };
        self.port.write_word(FP_COMP0 + 4 * index as u32, value)
    }

    /// The mask may change only in a write that keeps the core halted.
    pub fn mask(&mut self, masked: bool) -> Result<(), ArmError> {
        if std::mem::replace(&mut self.masked, masked) != masked {
            self.control(C_HALT)?;
        }
        Ok(())
    }

    fn control(&mut self, bits: u32) -> Result<(), ArmError> {
        let mask = if self.masked { C_MASKINTS } else { 0 };
        self.port.write_banked(DHCSR, DBGKEY | C_DEBUGEN | mask | bits)
    }

    fn transfer(&mut self, request: u32) -> Result<(), Error> {
        self.port.write_banked(DCRSR, request)?;
        self.await_status(S_REGRDY | S_RESET_ST, PATIENCE)?.map(drop).ok_or(Error::Timeout)
    }

    /// Returns the status once it has one of `bits`, or `None` if it never does.
    fn await_status(&mut self, bits: u32, patience: Duration) -> Result<Option<u32>, ArmError> {
        let start = Instant::now();
        loop {
            let late = start.elapsed() > patience;
            let status = self.read_status()?;
            if status & bits != 0 || late {
                return Ok(Some(status).filter(|status| status & bits != 0));
            }
        }
    }

    /// Reading clears the sign of a reset, so every read goes through here.
    fn read_status(&mut self) -> Result<u32, ArmError> {
        let status = self.port.read_banked(DHCSR)?;
        if status & S_RESET_ST != 0 {
            (self.was_reset, self.armed) = (true, false);
        }
        Ok(status)
    }

    /// Some chips drop off the wire while they reset.
    fn reconnect(&mut self) -> Option<u32> {
        let start = Instant::now();
        while start.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_millis(20));
            let connected = self.session().get_arm_interface().and_then(|port| port.reinitialize());
            if connected.is_ok()
                && self.session().core(0).is_ok()
                && let Ok(status) = self.read_status()
            {
                // probe-rs may have read the sign of the reset away, but a loss of power shows.
                self.was_reset |= status & C_DEBUGEN == 0;
                return Some(status);
            }
        }
        None
    }
}

/// The access port behind which a core's debug registers lie.
pub fn port_of(core: &probe_rs_target::Core) -> Option<FullyQualifiedApAddress> {
    let CoreAccessOptions::Arm(options) = &core.core_access_options else { return None };
    let dp = options.targetsel.map_or(DpAddress::Default, DpAddress::Multidrop);
    Some(match options.ap {
        ApAddress::V1(index) => FullyQualifiedApAddress::v1_with_dp(dp, index),
        ApAddress::V2(base) => FullyQualifiedApAddress::v2_with_dp(dp, ApV2Address::new(base)),
    })
}

fn selector(register: CoreRegister) -> u32 {
    match register {
        CoreRegister::General(number) => number.into(),
        CoreRegister::Xpsr => 16,
        CoreRegister::Psp => 18,
        CoreRegister::Masks => 20,
        CoreRegister::Fpscr => 0x21,
        CoreRegister::Single(number) => 0x40 + u32::from(number),
    }
}

//! The serial wire debug port and its one memory access port, after the ARM Debug Interface v5.

use std::io;

use crate::debug_unit::DebugUnit;
use crate::execution::{Cause, State};
use crate::rom_table;

const DPIDR: u32 = 0x2ba0_1477;
const AHB_AP_IDR: u32 = 0x2477_0011;
const POWER_UP_REQUESTS: u32 = 1 << 30 | 1 << 28;
const STICKYERR: u32 = 1 << 5;
const STKERRCLR: u32 = 1 << 2;
const DEVICE_ENABLED: u32 = 1 << 6;
/// The bits of `SELECT` that choose an access port, and a bank of its registers.
const SELECTION: u32 = 0xff00_00f0;

/// One SWD transfer.
#[derive(Clone, Copy)]
pub struct Transfer {
    pub access_port: bool,
    /// Bits 3 and 2 of the register's address.
    pub address: u32,
    /// What to write, or `None` to read.
    pub data: Option<u32>,
}

impl Transfer {
    pub const CLEAR_ERROR: Self = Self { access_port: false, address: 0, data: Some(STKERRCLR) };
    pub const READ_BUFFER: Self = Self { access_port: false, address: 0xc, data: None };
}

/// One time that the core was halted.
#[derive(Clone, Copy, Debug)]
pub struct Halt {
    /// Whether a breakpoint caused it. A semihosting request is none.
    pub at_breakpoint: bool,
    /// The SWD transfers from the one that found the core halted to the one that let it run.
    pub transfers: usize,
    /// How often the debugger had to wait for an answer of its probe meanwhile.
    pub round_trips: usize,
}

pub struct Port {
    pub unit: DebugUnit,
    pub halts: Vec<Halt>,
    pub current_halt: Option<Halt>,
    pub transfers: u64,
    control: u32,
    select: u32,
    /// Reads of the access port are posted: each returns what the one before it fetched.
    read_buffer: u32,
    csw: u32,
    tar: u32,
}

impl Port {
    pub fn new(unit: DebugUnit) -> Self {
        let (halts, current_halt) = (Vec::new(), None);
        Self {
            unit,
            halts,
            current_halt,
            transfers: 0,
            control: 0,
            select: 0,
            read_buffer: 0,
            csw: 2,
            tar: 0,
        }
    }

    /// Returns the value that was read, or `None` for a FAULT acknowledgement.
    pub fn transfer(&mut self, transfer: Transfer) -> io::Result<Option<u32>> {
        self.transfers += 1;
        let result = self.execute(transfer)?;
        let core = &mut self.unit.core;
        if core.state == State::Halted && self.current_halt.is_none() {
            let at_breakpoint = core.last_cause == Cause::Breakpoint && !core.asks_the_host()?;
            self.current_halt = Some(Halt { at_breakpoint, transfers: 0, round_trips: 0 });
        }
        if let Some(halt) = &mut self.current_halt {
            halt.transfers += 1;
        }
        if core.state != State::Halted {
            self.halts.extend(self.current_halt.take());
        }
        Ok(result)
    }

    /// Reaches a register of the debug port as a probe's firmware does, which clears any fault.
    pub fn debug_port(&mut self, address: u32, data: Option<u32>) -> io::Result<Option<u32>> {
        let result =
            self.transfer(Transfer { access_port: false, address: address & 0xc, data })?;
        self.clear_fault(result)
    }

    /// The same for a register of an access port, which has the port's number in its top byte.
    pub fn selected(&mut self, register: u32, data: Option<u32>) -> io::Result<Option<u32>> {
        if self.select != register & SELECTION {
            self.debug_port(8, Some(register & SELECTION))?;
        }
        let mut result =
            self.transfer(Transfer { access_port: true, address: register & 0xc, data })?;
        if data.is_none() {
            result = self.transfer(Transfer::READ_BUFFER)?;
        }
        self.clear_fault(result)
    }

    fn clear_fault(&mut self, result: Option<u32>) -> io::Result<Option<u32>> {
        if self.control & STICKYERR == 0 {
            return Ok(result);
        }
        self.transfer(Transfer::CLEAR_ERROR).map(|_| None)
    }

    fn execute(&mut self, transfer: Transfer) -> io::Result<Option<u32>> {
        let Transfer { access_port, address, data } = transfer;
        match (access_port, address, data) {
            (false, 0, None) => return Ok(Some(DPIDR)),
            (false, 4, None) => {
                return Ok(Some(self.control | (self.control & POWER_UP_REQUESTS) << 1));
            }
            (false, 0, Some(abort)) if abort & STKERRCLR != 0 => self.control &= !STICKYERR,
            (false, 0, Some(_)) => {}
            _ if self.control & STICKYERR != 0 => return Ok(None),
            (false, 4, Some(value)) => self.control = value & POWER_UP_REQUESTS,
            (false, 8, Some(value)) => self.select = value,
            (false, _, _) => return Ok(Some(self.read_buffer)),
            (true, _, _) => {
                let value = self.access_port(self.select & 0xf0 | address, data)?;
                if value.is_none() {
                    self.control |= STICKYERR;
                }
                if data.is_none() {
                    return Ok(Some(std::mem::replace(&mut self.read_buffer, value.unwrap_or(0))));
                }
            }
        }
        Ok(Some(0))
    }

    fn access_port(&mut self, register: u32, data: Option<u32>) -> io::Result<Option<u32>> {
        if self.select >> 24 != 0 {
            return Ok(Some(0));
        }
        match (register, data) {
            (0x00, Some(value)) => self.csw = value,
            (0x00, None) => return Ok(Some(self.csw | DEVICE_ENABLED)),
            (0x04, Some(value)) => self.tar = value,
            (0x04, None) => return Ok(Some(self.tar)),
            (0x0c, _) => {
                let (address, size) = (self.tar, 1 << (self.csw & 7).min(2));
                if self.csw & 0x30 != 0 {
                    let within = self.unit.board.block - 1;
                    self.tar = address & !within | address.wrapping_add(size) & within;
                }
                return self.bus(address, size as usize, data);
            }
            (0x10..=0x1c, _) => return self.bus(self.tar & !0xf | register & 0xc, 4, data),
            (0xf8, None) => return Ok(Some(rom_table::ENTRY)),
            (0xfc, None) => return Ok(Some(AHB_AP_IDR)),
            _ => {}
        }
        Ok(Some(0))
    }

    /// A byte or a halfword travels in its own lane of the word.
    fn bus(&mut self, address: u32, size: usize, data: Option<u32>) -> io::Result<Option<u32>> {
        let lane = address % 4 * 8;
        Ok(match data {
            Some(value) => self.unit.write(address, size, value >> lane)?.then_some(0),
            None => self.unit.read(address, size)?.map(|value| value << lane),
        })
    }
}

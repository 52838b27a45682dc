//! The system bus as a debugger sees it: QEMU's memory, and the debug registers that QEMU lacks.
//!
//! Names are those of the ARMv7-M Architecture Reference Manual, part C.

use std::io;

use crate::dwt::Dwt;
use crate::execution::{Core, State, Traps};
use crate::layout::VTOR;
use crate::qemu::{D0, FPSCR, XPSR};
use crate::{Board, Quirk, Quirks, rom_table};

const DWT_CTRL: u32 = 0xe000_1000;
const DWT_CYCCNT: u32 = 0xe000_1004;
const FP_CTRL: u32 = 0xe000_2000;
const FP_COMP0: u32 = 0xe000_2008;
const CPUID: u32 = 0xe000_ed00;
const AIRCR: u32 = 0xe000_ed0c;
const DFSR: u32 = 0xe000_ed30;
const DHCSR: u32 = 0xe000_edf0;
const DCRSR: u32 = 0xe000_edf4;
const DCRDR: u32 = 0xe000_edf8;
const DEMCR: u32 = 0xe000_edfc;
const SYSTEM: u32 = 0xe000_0000;
/// From here on lie the vendor's debug registers, which ignore us but for the next one.
const VENDOR_DEBUG: u32 = 0xe004_0000;
/// Which of an STM32F4's timers and watchdogs stop during a halt.
const DBGMCU_APB1_FZ: u32 = 0xe004_2008;

const CORTEX_M7_R0P1: u32 = 0x410f_c271;
/// The size of a page of the flash that can be programmed, the M0's.
const PAGE: u32 = 1024;

const C_DEBUGEN: u32 = 1;
const C_HALT: u32 = 1 << 1;
const C_STEP: u32 = 1 << 2;
const C_MASKINTS: u32 = 1 << 3;
const S_REGRDY: u32 = 1 << 16;
const S_HALT: u32 = 1 << 17;
const S_SLEEP: u32 = 1 << 18;
const S_LOCKUP: u32 = 1 << 19;
const S_RESET_ST: u32 = 1 << 25;
const TRCENA: u32 = 1 << 24;
const NOCYCCNT: u32 = 1 << 25;

/// The bits of `DEMCR` that catch each exception: reset, HardFault, MemManage, BusFault, UsageFault.
const VECTOR_CATCHES: [(u32, u32); 5] = [(1, 1), (0x400, 3), (0x10, 4), (0x100, 5), (0xe0, 6)];
/// Looking for sleep stops QEMU, so only one in so many reads of `DHCSR` does.
const SLEEP_SAMPLING: u32 = 16;

/// The registers that only a loss of power resets.
#[derive(Default)]
struct Registers {
    dhcsr: u32,
    dcrdr: u32,
    demcr: u32,
    dwt_ctrl: u32,
    dwt: Dwt,
    frozen: u32,
    fpb_enabled: bool,
    comparators: Vec<u32>,
}

impl Registers {
    fn new(board: Board) -> Self {
        Self { comparators: vec![0; board.comparators], dwt: Dwt::new(board), ..Self::default() }
    }
}

/// A reset that the debugger did not ask for.
#[derive(Clone, Copy, Debug)]
pub struct Mishap {
    /// Whether the debug unit is reset too, as by a dip in the supply and unlike by a watchdog.
    pub loses_power: bool,
    /// When it comes.
    pub moment: Moment,
}

/// A moment in the course of a hit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    /// The debugger reads the registers.
    Reading,
    /// It lifts the breakpoint, to step past it.
    BeforeStep,
    /// It puts the breakpoint back.
    AfterStep,
    /// The core has gone on.
    Running,
}

pub struct DebugUnit {
    /// The one that is still to come.
    pub mishap: Option<Mishap>,
    pub core: Core,
    /// The addresses in the peripheral region that the debugger has read.
    pub peripheral_reads: Vec<u32>,
    pub reported_sleep: bool,
    /// Whether the cycle counter reads the same for as long as the core sleeps.
    pub counter_stops_in_sleep: bool,
    cycles: u64,
    pub board: Board,
    quirks: Quirks,
    registers: Registers,
    status_reads: u32,
}

impl DebugUnit {
    pub fn new(board: Board, quirks: Quirks, core: Core) -> Self {
        let registers = Registers::new(board);
        let peripheral_reads = Vec::new();
        Self {
            mishap: None,
            core,
            peripheral_reads,
            reported_sleep: false,
            counter_stops_in_sleep: false,
            cycles: 0,
            board,
            quirks,
            registers,
            status_reads: 0,
        }
    }

    fn suffer_mishap(&mut self, moment: Moment) -> io::Result<()> {
        let Some(mishap) = self.mishap.take_if(|it| it.moment == moment) else {
            return Ok(());
        };
        if mishap.loses_power {
            self.registers = Registers::new(self.board);
            self.update_traps()?;
        }
        self.core.reset()
    }

    pub fn masks_interrupts(&self) -> bool {
        self.registers.dhcsr & C_MASKINTS != 0
    }

    pub fn is_enabled(&self) -> bool {
        self.registers.dhcsr & C_DEBUGEN != 0
    }

    pub fn frozen(&self) -> u32 {
        self.registers.frozen
    }

    /// How many comparators, watchpoints and vector catches are set.
    pub fn traps_set(&self) -> usize {
        let traps = self.traps();
        traps.comparators.len() + self.registers.dwt.watched().len() + traps.caught.len()
    }

    /// `None` stands for a bus error.
    pub fn read(&mut self, address: u32, size: usize) -> io::Result<Option<u32>> {
        if let Some(comparator) = self.comparator(address) {
            return Ok(Some(*comparator));
        }
        self.core.written.drain(..).for_each(|it| self.registers.dwt.note_write(it));
        if let Some(word) = self.registers.dwt.read(address).or_else(|| rom_table::read(address)) {
            return Ok(Some(word));
        }
        let Board { comparators, second_revision, cycle_counter, clock, .. } = self.board;
        let counting = self.registers.dwt_ctrl & 1 != 0 && self.registers.demcr & TRCENA != 0;
        Ok(Some(match address {
            DHCSR => self.status()?,
            DCRDR => self.registers.dcrdr,
            DEMCR => self.registers.demcr,
            DFSR => self.core.causes,
            FP_CTRL => {
                u32::from(second_revision) << 28
                    | (comparators as u32) << 4
                    | u32::from(self.registers.fpb_enabled)
            }
            DWT_CTRL if cycle_counter => self.registers.dwt_ctrl | self.registers.dwt.count(),
            DWT_CTRL => NOCYCCNT | self.registers.dwt.count(),
            DWT_CYCCNT if cycle_counter && counting => {
                let asleep = self.counter_stops_in_sleep && self.core.is_sleeping()?;
                if !asleep {
                    self.cycles =
                        (self.core.time_running().as_secs_f64() * f64::from(clock)) as u64;
                }
                self.cycles as u32
            }
            CPUID if self.core.has_erratum => CORTEX_M7_R0P1,
            DBGMCU_APB1_FZ => self.registers.frozen,
            DWT_CYCCNT | VENDOR_DEBUG.. => 0,
            _ => {
                if (0x4000_0000..0x6000_0000).contains(&address) {
                    self.peripheral_reads.push(address);
                }
                let quirks = self.quirks;
                return self.core.unnoticed(|core| read_memory(core, quirks, address, size));
            }
        }))
    }

    /// Returns whether the bus took the value.
    pub fn write(&mut self, address: u32, size: usize, value: u32) -> io::Result<bool> {
        if let Some(comparator) = self.comparator(address) {
            *comparator = value;
            self.update_traps()?;
            let moment = if value & 1 == 0 { Moment::BeforeStep } else { Moment::AfterStep };
            return self.suffer_mishap(moment).map(|()| true);
        }
        if self.registers.dwt.write(address, value).is_some() {
            return self.update_traps().map(|()| true);
        }
        if address == DCRSR && value < 15 {
            self.suffer_mishap(Moment::Reading)?;
        }
        match address {
            DHCSR if value >> 16 == 0xa05f => self.control(value & 0xf)?,
            DCRSR if self.core.state == State::Halted => self.transfer_register(value)?,
            DCRDR => self.registers.dcrdr = value,
            DEMCR => {
                self.registers.demcr = value;
                self.update_traps()?;
            }
            DFSR => self.core.causes &= !value,
            FP_CTRL if value & 2 != 0 => {
                self.registers.fpb_enabled = value & 1 != 0;
                self.update_traps()?;
            }
            DWT_CTRL => self.registers.dwt_ctrl = value & 1,
            AIRCR if value >> 16 == 0x05fa && value & 4 != 0 => self.core.reset()?,
            DBGMCU_APB1_FZ => self.registers.frozen = value,
            VTOR if self.core.state == State::Halted => self.core.store(VTOR, value)?,
            SYSTEM.. => {}
            _ if self.core.layout.is_flash(address) => return Ok(false),
            _ if self.quirks.has(Quirk::ZerosInSleep) && self.core.is_sleeping()? => {}
            _ => return self.core.write(address, &value.to_le_bytes()[..size]),
        }
        Ok(true)
    }

    fn comparator(&mut self, address: u32) -> Option<&mut u32> {
        self.registers.comparators.get_mut(address.checked_sub(FP_COMP0)? as usize / 4)
    }

    fn status(&mut self) -> io::Result<u32> {
        self.core.poll()?;
        self.status_reads = self.status_reads.wrapping_add(1);
        let sleeping =
            self.status_reads.is_multiple_of(SLEEP_SAMPLING) && self.core.is_sleeping()?;
        self.reported_sleep |= sleeping;
        let state = match self.core.state {
            State::Halted => C_HALT | S_HALT | S_REGRDY,
            State::LockedUp => S_LOCKUP,
            _ if sleeping => S_SLEEP,
            _ => 0,
        };
        let reset = if std::mem::take(&mut self.core.was_reset) { S_RESET_ST } else { 0 };
        Ok(self.registers.dhcsr & !C_HALT | state | reset)
    }

    fn control(&mut self, bits: u32) -> io::Result<()> {
        let bits = if bits & C_DEBUGEN == 0 { 0 } else { bits };
        let changed = std::mem::replace(&mut self.registers.dhcsr, bits) ^ bits;
        if changed & C_DEBUGEN != 0 {
            self.update_traps()?;
        }
        if bits & C_HALT != 0 {
            return self.core.halt();
        }
        match self.core.state {
            State::Halted if bits & C_STEP != 0 => self.core.step(),
            State::Halted => {
                self.core.resume(bits & C_MASKINTS != 0)?;
                self.suffer_mishap(Moment::Running)
            }
            _ => Ok(()),
        }
    }

    fn transfer_register(&mut self, request: u32) -> io::Result<()> {
        let (selector, writes) = (request & 0x7f, request & 1 << 16 != 0);
        let (number, size, shift) = match selector {
            0..=15 => (selector, 4, 0),
            16 => (XPSR, 4, 0),
            0x21 => (FPSCR, 4, 0),
            0x40..=0x5f => (D0 + (selector - 0x40) / 2, 8, selector % 2 * 32),
            20 if writes => return self.core.set_masks(self.registers.dcrdr),
            20 => return self.core.masks().map(|masks| self.registers.dcrdr = masks),
            // The two stack pointers can only be read.
            17 | 18 if !writes => {
                self.registers.dcrdr = self.core.special_register(selector as u8 - 9)?;
                return Ok(());
            }
            _ => return Ok(()),
        };
        let whole = self.core.qemu.register(number)?;
        if writes {
            let whole = whole & !(0xffff_ffff << shift) | u64::from(self.registers.dcrdr) << shift;
            self.core.qemu.set_register(number, &whole.to_le_bytes()[..size])
        } else {
            self.registers.dcrdr = (whole >> shift) as u32;
            Ok(())
        }
    }

    fn traps(&self) -> Traps {
        let Registers { dhcsr, demcr, fpb_enabled, ref comparators, .. } = self.registers;
        let mut traps = Traps { enabled: dhcsr & C_DEBUGEN != 0, ..Traps::default() };
        for &comparator in comparators.iter().filter(|&&bits| fpb_enabled && bits & 1 != 0) {
            if self.board.second_revision {
                traps.comparators.push(comparator & !1);
                continue;
            }
            for (bit, offset) in [(1 << 30, 0), (1 << 31, 2)] {
                if comparator & bit != 0 {
                    traps.comparators.push((comparator & 0x1fff_fffc) + offset);
                }
            }
        }
        if demcr & TRCENA != 0 {
            traps.watchpoints = self.registers.dwt.watched();
        }
        let caught = VECTOR_CATCHES.iter().filter(|(bits, _)| demcr & bits != 0);
        traps.caught.extend(caught.map(|&(_, exception)| exception));
        traps
    }

    fn update_traps(&mut self) -> io::Result<()> {
        self.core.set_traps(self.traps())
    }
}

/// `None` stands for a bus error.
fn read_memory(core: &mut Core, quirks: Quirks, at: u32, size: usize) -> io::Result<Option<u32>> {
    if quirks.has(Quirk::ZerosInSleep) && at < SYSTEM && core.state == State::Running && core.asleep
    {
        return Ok(Some(0));
    }
    let boot_rom = core.layout.boot_rom_addresses();
    let is_flash = core.layout.is_flash(at) && !boot_rom.contains(&at);
    if is_flash && quirks.has(Quirk::BootRom) && boot_rom.contains(&core.qemu.pc()?) {
        return Ok(Some(0));
    }
    let value = core.qemu.read_value(at, size)?;
    if is_flash
        && quirks.has(Quirk::ErasedFlashFaults)
        && value.is_some_and(|value| value as u8 == 0xff)
        && core.qemu.read(at - at % PAGE, PAGE as usize)? == Some(vec![0xff; PAGE as usize])
    {
        return Ok(None);
    }
    Ok(value)
}

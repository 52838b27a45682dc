//! Breakpoints: comparators for code in flash, `BKPT` instructions for code in RAM.

use std::collections::{BTreeMap, BTreeSet};

use super::core::Core;
use super::firmware::Firmware;
use super::link::LinkError;
use super::system::{BKPT, CLIDR, CODE_END};
use crate::address::Address;
use crate::target::TargetError;

pub const TRAP: [u8; 2] = [0, BKPT];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Comparator,
    /// A `BKPT` in the place of these bytes.
    Instruction([u8; 2]),
    /// For code that the start-up has yet to copy into RAM, which would wipe a `BKPT`.
    Deferred,
}

#[derive(Default)]
pub struct Breakpoints {
    wanted: BTreeMap<u32, Kind>,
    /// The comparators that the target sets for ends of its own.
    own: BTreeSet<u32>,
    /// Where deferred breakpoints are set: at `main`.
    deferred_until: Option<u32>,
    patches_ram: bool,
    /// The addresses at which a breakpoint was wanted and did not stand.
    pub lapsed: Vec<u32>,
}

impl Breakpoints {
    pub fn new(core: &mut Core) -> Result<Self, LinkError> {
        let patches_ram = match core.comparators() {
            None => false,
            // A cache would go on serving the instruction that a `BKPT` replaced.
            Some(comparators) => !comparators.reach_ram || core.word(CLIDR)? == 0,
        };
        Ok(Self { patches_ram, ..Self::default() })
    }

    pub fn defers(&self) -> bool {
        self.deferred_until.is_some()
    }

    pub fn is_wanted(&self, address: u32) -> bool {
        self.wanted.contains_key(&address)
    }

    /// Whether the core would halt here.
    pub fn stands_at(&self, address: u32) -> bool {
        self.is_wanted(address) || self.own.contains(&address)
    }

    pub fn needs_comparator(&self, firmware: &Firmware, address: u32) -> bool {
        !(self.patches_ram && (firmware.is_copied(address) || address >> 29 == CODE_END >> 29))
    }

    pub fn set(
        &mut self,
        core: &mut Core,
        firmware: &Firmware,
        address: u32,
        at_reset: bool,
    ) -> Result<(), TargetError> {
        let refuse = |reason: &str| TargetError::Breakpoint {
            address: Address(address.into()),
            reason: reason.to_owned(),
        };
        if self.is_wanted(address) {
            return Ok(());
        }
        let kind = if self.needs_comparator(firmware, address) {
            if address >= CODE_END && core.comparators().is_some_and(|units| !units.reach_ram) {
                return Err(refuse("this core's comparators reach only its code region"));
            }
            take_comparator(core, address)?;
            Kind::Comparator
        } else if at_reset && firmware.is_copied(address) {
            let main = firmware.main.filter(|&main| !firmware.is_copied(main));
            let main = main.ok_or_else(|| refuse("no `main` marks when this code is in RAM"))?;
            self.set_own(core, main)?;
            self.deferred_until = Some(main);
            Kind::Deferred
        } else {
            patch(core, firmware, address)?
                .ok_or_else(|| refuse("the RAM does not hold this code"))?
        };
        self.wanted.insert(address, kind);
        Ok(())
    }

    pub fn clear(&mut self, core: &mut Core, address: u32) -> Result<(), LinkError> {
        match self.wanted.remove(&address) {
            Some(Kind::Comparator) if !self.own.contains(&address) => {
                core.set_comparator(address, false)?;
            }
            Some(Kind::Instruction(original)) => match core.array(address)? {
                Some(TRAP) => drop(core.write(address, &original)?),
                _ => self.lapsed.push(address),
            },
            _ => {}
        }
        Ok(())
    }

    pub fn set_own(&mut self, core: &mut Core, address: u32) -> Result<(), TargetError> {
        take_comparator(core, address)?;
        self.own.insert(address);
        Ok(())
    }

    pub fn clear_own(&mut self, core: &mut Core, address: u32) -> Result<(), LinkError> {
        if self.own.remove(&address) && self.wanted.get(&address) != Some(&Kind::Comparator) {
            core.set_comparator(address, false)?;
        }
        Ok(())
    }

    pub fn clear_all(&mut self, core: &mut Core) -> Result<(), LinkError> {
        self.deferred_until = None;
        while let Some(&address) = self.own.first() {
            self.clear_own(core, address)?;
        }
        while let Some(&address) = self.wanted.keys().next() {
            self.clear(core, address)?;
        }
        Ok(())
    }

    /// Sets the deferred breakpoints, if the core has come to where that can be done.
    pub fn arrive(
        &mut self,
        core: &mut Core,
        firmware: &Firmware,
        pc: u32,
    ) -> Result<(), LinkError> {
        if self.deferred_until.take_if(|main| *main == pc).is_none() {
            return Ok(());
        }
        self.clear_own(core, pc)?;
        for (&address, kind) in self.wanted.iter_mut().filter(|(_, kind)| **kind == Kind::Deferred)
        {
            match patch(core, firmware, address)? {
                Some(patched) => *kind = patched,
                None => self.lapsed.push(address),
            }
        }
        Ok(())
    }

    /// Notes each `BKPT` that the firmware has written over.
    pub fn inspect(&mut self, core: &mut Core) -> Result<(), LinkError> {
        for (&address, kind) in &mut self.wanted {
            if matches!(kind, Kind::Instruction(_)) && core.array(address)? != Some(TRAP) {
                *kind = Kind::Deferred;
                self.lapsed.push(address);
            }
        }
        Ok(())
    }

    /// Takes the breakpoint at `address` out of the core's way, or puts it back.
    pub fn lift(&self, core: &mut Core, address: u32, lifted: bool) -> Result<(), LinkError> {
        let kind = self.wanted.get(&address);
        let done = match kind {
            Some(Kind::Instruction(original)) => {
                core.write(address, if lifted { original } else { &TRAP })?
            }
            Some(Kind::Comparator) => core.set_comparator(address, !lifted)?,
            _ => !self.own.contains(&address) || core.set_comparator(address, !lifted)?,
        };
        let disobeyed = || LinkError::Disobeyed(format!("the breakpoint at {address:#x} is stuck"));
        done.then_some(()).ok_or_else(disobeyed)
    }

    /// [`Breakpoints::lift`] for every breakpoint.
    pub fn lift_all(&self, core: &mut Core, lifted: bool) -> Result<(), LinkError> {
        (self.wanted.keys().chain(&self.own)).try_for_each(|&at| self.lift(core, at, lifted))
    }

    /// Puts the firmware's own bytes in the place of ours, in what was read from `start`.
    pub fn conceal(&self, start: u32, buffer: &mut [u8]) {
        for (&address, kind) in &self.wanted {
            let Kind::Instruction(original) = kind else { continue };
            for (address, &byte) in (address..=u32::MAX).zip(original) {
                if let Some(slot) = buffer.get_mut(address.wrapping_sub(start) as usize) {
                    *slot = byte;
                }
            }
        }
    }
}

fn take_comparator(core: &mut Core, address: u32) -> Result<(), TargetError> {
    if core.set_comparator(address, true)? {
        return Ok(());
    }
    Err(TargetError::OutOfBreakpoints(core.comparators().map_or(0, |units| units.count)))
}

fn patch(core: &mut Core, firmware: &Firmware, address: u32) -> Result<Option<Kind>, LinkError> {
    let found = core.array(address)?;
    let Some(original) = found.filter(|_| found == firmware.halfword(address)) else {
        return Ok(None);
    };
    let stands = core.write(address, &TRAP)? && core.array(address)? == Some(TRAP);
    Ok(stands.then_some(Kind::Instruction(original)))
}

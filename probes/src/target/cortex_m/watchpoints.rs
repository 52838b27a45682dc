//! Watchpoints, in the comparators of the DWT (ARMv7-M Architecture Reference Manual, C1.8).
//!
//! Behind a server they are the server's to set, but the DWT still says which of them have matched.

use std::time::{Duration, Instant};

use super::link::{Access, CoreRegister, LinkError, Status};
use super::stops::Hold;
use super::system::{DEMCR, DWT_COMP0, DWT_CTRL, DWT_DEVARCH, DWT_FUNCTION0, DWT_MASK0, TRCENA};
use super::{CortexM, THREAD};
use crate::address::Address;
use crate::machine::ReadError;
use crate::target::{Extent, Origin, Stop, TargetError, WatchLimits, Write};

/// From one comparator's registers to the next one's.
const STRIDE: u32 = 16;
/// In `DWT_FUNCTION`. Reading that clears it.
const MATCHED: u32 = 1 << 24;
/// What a comparator does, which is nothing if this is 0.
const FUNCTION: u32 = 0xf;
const V7_WATCH_WRITES: u32 = 0b0110;
/// `MATCH` for a write to a data address, and `ACTION` for a debug event. The size goes into bits 10 and 11.
const V8_WATCH_WRITES: u32 = 0b01_0101;
/// `PRESENT` and `ARCHPART` in the `DWT_DEVARCH` of an ARMv8-M.
const V8_DWT: (u32, u32) = (0x0010_0fff, 0x0010_0a02);
const EMULATED: WatchLimits = WatchLimits { count: 32, ..WatchLimits::ARMV7_M };
const SWITCHED_OFF: &str = "the firmware has changed the DWT, whose comparators watch the data";
const NOT_BY_CORE: &str = "watched memory changed with no watchpoint firing, as when DMA writes it";
/// How often watched memory is read while the core runs, and how much of each block.
const LOOK_PERIOD: Duration = Duration::from_millis(2);
const LOOK_LENGTH: u64 = 64;

#[derive(Default)]
pub struct Watchpoints {
    pub limits: Option<WatchLimits>,
    is_v8: bool,
    /// On a live link, each is in the comparator with its index.
    blocks: Vec<Extent>,
    /// Whether we have switched the DWT on for them.
    has_enabled: bool,
    untold: Option<Write>,
    /// Where the core stood at the latest stop that was reported.
    pub earlier_stop: Option<u32>,
    pub missed: Option<String>,
    /// What the blocks held at the latest look since the core last halted, and when that was.
    seen: Option<(Vec<u8>, Instant)>,
    /// Whether the one block is ours, and tells when code has been copied into RAM.
    pub is_for_copying: bool,
}

impl Watchpoints {
    pub fn is_idle(&self) -> bool {
        self.blocks.is_empty() || self.is_for_copying
    }
}

impl CortexM {
    /// Finds out how many comparators there are, which shows only while the DWT is on.
    pub(super) fn survey_watchpoints(&mut self) -> Result<(), LinkError> {
        if self.core.comparators().is_none() || !self.core.may_halt() {
            self.watchpoints.limits = self.core.may_halt().then_some(EMULATED);
            return Ok(());
        }
        let found = self.core.modify(DEMCR, TRCENA, TRCENA)?;
        let count = (self.core.word(DWT_CTRL)? >> 28) as usize;
        let is_v8 = self.core.word(DWT_DEVARCH)? & V8_DWT.0 == V8_DWT.1;
        self.core.modify(DEMCR, TRCENA, found)?;
        let widest = if is_v8 { 4 } else { WatchLimits::ARMV7_M.widest };
        self.watchpoints.limits = Some(WatchLimits { count, widest });
        self.watchpoints.is_v8 = is_v8;
        Ok(())
    }

    pub(super) fn watch_blocks(&mut self, blocks: &[Extent]) -> Result<(), TargetError> {
        self.core.halt()?;
        self.clear_watchpoints()?;
        if self.core.is_live() && !blocks.is_empty() {
            self.watchpoints.has_enabled |= self.core.modify(DEMCR, TRCENA, TRCENA)? & TRCENA == 0;
        }
        for (index, &block) in (0..).zip(blocks) {
            let is_set = match self.core.is_live() {
                true => self.program_comparator(index, block)?,
                false => self.core.set_watchpoint(block, true)?,
            };
            if !is_set {
                let Extent { start, length } = block;
                let reason = format!("no comparator takes the {length} bytes at {start}");
                return Err(TargetError::Watchpoint(reason));
            }
            self.watchpoints.blocks.push(block);
        }
        Ok(())
    }

    /// Returns whether the comparator could be given that size.
    fn program_comparator(&mut self, index: u32, block: Extent) -> Result<bool, LinkError> {
        let (offset, size) = (STRIDE * index, block.length.ilog2());
        self.core.write(DWT_COMP0 + offset, &(block.start.0 as u32).to_le_bytes())?;
        let function = if self.watchpoints.is_v8 {
            V8_WATCH_WRITES | size << 10
        } else {
            self.core.write(DWT_MASK0 + offset, &size.to_le_bytes())?;
            if self.core.word(DWT_MASK0 + offset)? != size {
                return Ok(false);
            }
            V7_WATCH_WRITES
        };
        self.core.write(DWT_FUNCTION0 + offset, &function.to_le_bytes())?;
        // This also clears a match from before our time.
        Ok(self.core.word(DWT_FUNCTION0 + offset)? & FUNCTION == function & FUNCTION)
    }

    pub(super) fn clear_watchpoints(&mut self) -> Result<(), LinkError> {
        // Each is forgotten only once it is gone, since the connection may have to be made again.
        while let Some(&block) = self.watchpoints.blocks.last() {
            let offset = STRIDE * (self.watchpoints.blocks.len() as u32 - 1);
            match self.core.is_live() {
                true => self.core.write(DWT_FUNCTION0 + offset, &[0; 4])?,
                false => self.core.set_watchpoint(block, false)?,
            };
            self.watchpoints.blocks.pop();
        }
        (self.watchpoints.untold, self.watchpoints.seen) = (None, None);
        self.watchpoints.is_for_copying = false;
        Ok(())
    }

    /// Also switches the DWT off again, if it was on only for them.
    pub(super) fn release_watchpoints(&mut self) -> Result<(), LinkError> {
        let is_in_use = self.core.is_live() && !self.watchpoints.blocks.is_empty();
        if is_in_use && self.core.word(DEMCR)? & TRCENA == 0 {
            self.watchpoints.missed = Some(SWITCHED_OFF.to_owned());
        }
        self.clear_watchpoints()?;
        // Firmware that has started under our eyes may have come to need it.
        if self.watchpoints.has_enabled && self.joined_late && self.resets == 0 {
            self.core.modify(DEMCR, TRCENA, 0)?;
        }
        Ok(())
    }

    /// Only the core's own writes halt it. So what changes while it runs on was written by DMA or
    /// another core, which may put the old value back before the next halt.
    pub(super) fn look_at_blocks(&mut self) -> Result<(), LinkError> {
        let is_early =
            self.watchpoints.seen.as_ref().is_some_and(|it| it.1.elapsed() < LOOK_PERIOD);
        if self.watchpoints.is_idle() || is_early {
            return Ok(());
        }
        let mut now = Vec::new();
        for Extent { start, length } in self.watchpoints.blocks.clone() {
            let mut bytes = vec![0; length.min(LOOK_LENGTH) as usize];
            // A peripheral may change by being read.
            if self.map.follow(start, bytes.len()) == Ok(Access::Bulk)
                && self.sample_memory(start, &mut bytes, Access::Bulk) != Ok(true)
            {
                return self.core.check();
            }
            now.extend(bytes);
        }
        let has_changed = self.watchpoints.seen.as_ref().is_some_and(|(before, _)| *before != now);
        if has_changed && self.core.is_still_running()? {
            self.watchpoints.missed = Some(NOT_BY_CORE.to_owned());
        }
        self.watchpoints.seen = Some((now, Instant::now()));
        Ok(())
    }

    /// Asks the halted core whether it has written. `stepped` is the one instruction that it has run.
    pub(super) fn find_write(&mut self, stepped: Option<u32>) -> Result<Option<Write>, LinkError> {
        self.watchpoints.seen = None;
        let named = self.core.take_watch_hit();
        let mut starts = Vec::from_iter(named.map(|hit| hit.address));
        let mut fired = Vec::new();
        let is_live = self.core.is_live();
        let comparators = match self.watchpoints.limits {
            _ if self.watchpoints.blocks.is_empty() => return Ok(None),
            _ if is_live => self.watchpoints.blocks.len(),
            Some(limits) if self.core.comparators().is_some() => limits.count,
            _ => 0,
        };
        for index in 0..comparators {
            let offset = STRIDE * index as u32;
            let function = self.core.word(DWT_FUNCTION0 + offset)?;
            if function & MATCHED != 0 && is_live {
                fired.push(self.watchpoints.blocks[index]);
            } else if function & MATCHED != 0 {
                starts.push(self.core.word(DWT_COMP0 + offset)?);
            } else if is_live && function & FUNCTION == 0 {
                self.watchpoints.missed = Some(SWITCHED_OFF.to_owned());
            }
        }
        let address = |address: u32| Address(address.into());
        let is_named = |block: &&Extent| starts.iter().any(|&it| block.contains(address(it)));
        fired.extend(self.watchpoints.blocks.iter().filter(is_named));
        let origin = match stepped.or(named.and_then(|hit| hit.instruction)) {
            Some(instruction) => Origin::At(address(instruction)),
            None => Origin::Recent { earlier_stop: self.watchpoints.earlier_stop.map(address) },
        };
        Ok((!fired.is_empty()).then_some(Write {
            thread: THREAD,
            fired,
            unsure: Vec::new(),
            origin,
        }))
    }

    /// Reports a write if the halted core has made one, and returns whether it has.
    pub(super) fn report_write(&mut self, stepped: Option<u32>) -> Result<bool, LinkError> {
        let Some(write) = self.find_write(stepped)? else { return Ok(false) };
        if self.watchpoints.is_for_copying {
            return self.on_copying().map(|()| false);
        }
        self.watchpoints.untold = Some(write);
        self.watchpoints.earlier_stop = Some(self.core.get(CoreRegister::PC)?);
        self.hold = Some(Hold::Written);
        self.stops.push_back(Stop::Written(self.thread()));
        Ok(true)
    }

    pub(super) fn gather_writes(&mut self) -> Result<Vec<Write>, TargetError> {
        let was_running = self.core.status() == Status::Running;
        self.core.halt()?;
        if self.core.status() != Status::Halted || self.core.was_reset() {
            return Err(ReadError::Gone.into());
        }
        // A halt that was reported has been looked at already.
        let write = match self.watchpoints.untold.take() {
            None if was_running || self.hold.is_none() => self.find_write(None)?,
            untold => untold,
        };
        Ok(Vec::from_iter(write))
    }
}

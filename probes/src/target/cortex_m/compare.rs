//! Whether the chip holds the firmware.
//!
//! The bytes of functions must match. Others may have been filled in after linking, as a checksum or
//! a boot loader's header is: they are noted, and taken from the chip.

use std::time::{Duration, Instant};

use super::core::Core;
use super::link::{Access, CoreRegister, LinkError, Status};
use super::system::BKPT;
use super::{BoardError, Firmware, Phase, Progress};

const CHUNK: u32 = 1024;
/// How often a chunk that reads as zeros is tried, where the core cannot be halted to wake it.
const READS_IN_SLEEP: usize = 4;
/// Firmware that is at work gets its turn after a halt of this length.
const LONGEST_HALT: Duration = Duration::from_millis(10);

/// Returns a note for each section that differs outside its functions.
pub fn compare(
    firmware: &mut Firmware,
    core: &mut Core,
    is_at_work: bool,
    report: &mut dyn FnMut(Progress),
) -> Result<Vec<String>, BoardError> {
    let total = firmware.stored().map(|range| range.end - range.start).sum();
    let mut progress = Progress { phase: Phase::Comparing, done: 0, total };
    let mut reader = Reader { core, is_at_work, halted: None };
    let (mut notes, mut adopted) = (Vec::new(), Vec::new());
    for (index, section) in firmware.sections.iter().enumerate() {
        let stored_at = |offset: usize| section.stored_at.wrapping_add(offset as u32);
        let is_code =
            |&offset: &usize| firmware.is_in_function(section.addresses.start + offset as u64);
        let (mut differences, mut start) = (Vec::new(), 0);
        while start < section.bytes.len() {
            let end = section.bytes.len().min(start + (CHUNK - stored_at(start) % CHUNK) as usize);
            let expected = &section.bytes[start..end];
            if section.is_constant() || (start..end).any(|offset| is_code(&offset)) {
                let found = reader.read(stored_at(start), expected)?;
                let differs = |&offset: &usize| {
                    found
                        .as_ref()
                        .is_none_or(|found| found[offset - start] != section.bytes[offset])
                };
                if let Some(offset) = (start..end).filter(differs).find(is_code) {
                    return Err(BoardError::OtherFirmware {
                        path: firmware.path.clone(),
                        section: section.name.clone(),
                        address: stored_at(offset),
                        is_unsigned: firmware.has_blank_header(),
                    });
                }
                differences.extend((start..end).filter(|at| section.is_constant() && differs(at)));
                adopted
                    .extend(found.filter(|found| found != expected).map(|it| (index, start, it)));
            }
            progress.done += expected.len() as u64;
            report(progress);
            start = end;
        }
        notes.extend(differences.first().map(|&first| {
            format!(
                "the chip differs from the ELF file in {} of the bytes of {}, from {:#010x} on; \
                 no function does, and conditions read the chip",
                differences.len(),
                section.name,
                stored_at(first),
            )
        }));
    }
    for (index, start, bytes) in adopted {
        firmware.sections[index].bytes[start..][..bytes.len()].copy_from_slice(&bytes);
    }
    Ok(notes)
}

struct Reader<'a> {
    core: &'a mut Core,
    is_at_work: bool,
    /// Since when we have kept the core halted.
    halted: Option<Instant>,
}

impl Reader<'_> {
    /// `None` stands for a bus error.
    fn read(&mut self, address: u32, expected: &[u8]) -> Result<Option<Vec<u8>>, LinkError> {
        if !self.core.may_halt() {
            return self.read_in_passing(address, expected);
        }
        if self.core.status() == Status::Running {
            // Some chips read as zeros while they sleep, so only a match is believed.
            if self.core.is_live()
                && self.fetch(address, expected.len())?.as_deref() == Some(expected)
            {
                return Ok(Some(expected.to_vec()));
            }
            self.core.wait()?;
            self.is_at_work &= self.core.status() == Status::Running;
        }
        let halted = *self.halted.get_or_insert_with(Instant::now);
        self.core.halt()?;
        let found = self.fetch(address, expected.len())?;
        if self.is_at_work && halted.elapsed() > LONGEST_HALT && !self.stands_at_bkpt()? {
            self.core.run()?;
            self.halted = None;
        }
        Ok(found)
    }

    /// A word of zeros may be that of a chip that sleeps, and so says nothing against the file.
    fn read_in_passing(&mut self, at: u32, expected: &[u8]) -> Result<Option<Vec<u8>>, LinkError> {
        let is_blank = |bytes: &[u8]| bytes.iter().all(|&byte| byte == 0);
        let mut found = expected.to_vec();
        for _ in 0..READS_IN_SLEEP {
            let Some(seen) = self.fetch(at, expected.len())? else { return Ok(None) };
            let first = seen.len().min(4 - at as usize % 4);
            let (head, tail) = found.split_at_mut(first);
            let words = [head].into_iter().chain(tail.chunks_mut(4));
            let seen_words = [&seen[..first]].into_iter().chain(seen[first..].chunks(4));
            for (word, seen) in words.zip(seen_words).filter(|(_, seen)| !is_blank(seen)) {
                word.copy_from_slice(seen);
            }
            if !is_blank(&seen) || is_blank(expected) {
                break;
            }
        }
        Ok(Some(found))
    }

    fn fetch(&mut self, address: u32, length: usize) -> Result<Option<Vec<u8>>, LinkError> {
        let mut found = vec![0; length];
        // A file for another chip may lie where this one has nothing, and some probes do not
        // survive an error in the middle of a block. So one byte is tried first.
        let is_there = !self.core.is_live() || self.core.peek(address, &mut [0], Access::Exact)?;
        Ok((is_there && self.core.peek(address, &mut found, Access::Constant)?).then_some(found))
    }

    /// A server would skip such an instruction, and with it a semihosting request.
    fn stands_at_bkpt(&mut self) -> Result<bool, LinkError> {
        let pc = self.core.get(CoreRegister::PC)?;
        Ok(matches!(self.core.array(pc)?, Some([_, BKPT])))
    }
}

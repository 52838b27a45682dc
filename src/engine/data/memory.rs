//! Memory as the conditions on data see it.

use reqprobe_probes::address::Address;
use reqprobe_probes::machine::{Machine, ReadError, Register};
use reqprobe_probes::target::{Extent, Stopped};
use reqprobe_probes::watch::Lost;

/// Bytes that count in place of the target's own.
#[derive(Default)]
pub(in crate::engine) struct Overlay {
    /// The place as one write has left it, or all that a sample has read.
    pub known: Vec<(Extent, Vec<u8>)>,
    /// Whether the target runs on, so that all else is sampled, and then kept.
    pub is_sampling: bool,
    /// Whether a sampled read could not be believed.
    pub is_void: bool,
    /// What may have changed since the write.
    pub lost: Lost,
}

impl Overlay {
    pub fn vouch_for(&self, register: Register) -> Result<(), ReadError> {
        if self.lost.registers.contains(&register) { Err(ReadError::Overtaken) } else { Ok(()) }
    }

    pub fn read(
        &mut self,
        thread: &mut Stopped,
        start: Address,
        buffer: &mut [u8],
        is_named: bool,
    ) -> Result<(), ReadError> {
        let wanted = Extent { start, length: buffer.len() as u64 };
        if self.known.iter().all(|(extent, _)| extent.overlap(wanted) != Some(wanted)) {
            if self.lost.memory.iter().any(|it| it.overlap(wanted).is_some()) {
                return Err(ReadError::Overtaken);
            }
            match (self.is_sampling, is_named) {
                (true, _) => self.sample(thread, wanted, buffer, is_named)?,
                (false, true) => thread.read_named(start, buffer)?,
                (false, false) => thread.read(start, buffer)?,
            }
        }
        // The first reading of a byte stands.
        for (extent, bytes) in self.known.iter().rev() {
            if let Some(shared) = extent.overlap(wanted) {
                buffer[wanted.indices(shared)].copy_from_slice(&bytes[extent.indices(shared)]);
            }
        }
        Ok(())
    }

    fn sample(
        &mut self,
        thread: &mut Stopped,
        wanted: Extent,
        buffer: &mut [u8],
        is_named: bool,
    ) -> Result<(), ReadError> {
        // A condition that walks a large container would make the search through `known` slow.
        const MOST_READS: usize = 4096;
        let outcome = match self.known.len() {
            MOST_READS.. => Ok(false),
            _ => thread.target.sample(thread.thread.space, wanted.start, buffer, is_named),
        };
        if matches!(outcome, Ok(false) | Err(ReadError::Gone)) {
            self.is_void = true;
            return Err(ReadError::Gone);
        }
        outcome.map(|_| self.known.push((wanted, buffer.to_vec())))
    }
}

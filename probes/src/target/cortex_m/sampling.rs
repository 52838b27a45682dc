//! Reads memory while the core runs.
//!
//! Some chips read as zeros while they sleep, so a zero must be vouched for. The witness is the
//! reset vector, which is never zero.

use std::collections::BTreeSet;

use super::CortexM;
use super::link::{Access, LinkError};
use super::system::RESET;
use crate::address::Address;
use crate::machine::ReadError;

/// A chip whose witness was read in so many sleeps, and never as zero, answers in sleep.
const PROOFS: u32 = 16;
/// The most addresses that are remembered to hold zeros.
const MOST_ZEROS: usize = 1024;

#[derive(Default)]
pub struct Sleep {
    /// How often the witness was read between two signs of sleep.
    answers: u32,
    has_read_zeros: bool,
    /// Where zeros were believed at the latest look.
    zeros: BTreeSet<u32>,
}

impl CortexM {
    pub(super) fn sample_memory(
        &mut self,
        address: Address,
        buffer: &mut [u8],
        access: Access,
    ) -> Result<bool, ReadError> {
        let at = u32::try_from(address.0).map_err(|_| ReadError::Memory(address))?;
        let has_answered = self.core.peek(at, buffer, access)?;
        // This also shows a reset, before which the value may not have been the firmware's.
        let is_asleep = self.core.is_asleep()?;
        if self.core.was_reset() || !has_answered && is_asleep {
            return Ok(false);
        } else if !has_answered {
            return Err(ReadError::Memory(address));
        }
        let (first, rest) = buffer.split_at(buffer.len().min(4 - at as usize % 4));
        if [first].into_iter().chain(rest.chunks(4)).all(|word| word.iter().any(|&it| it != 0)) {
            self.sleep.zeros.remove(&at);
            return Ok(true);
        }
        let is_as_before = !is_asleep && self.sleep.zeros.contains(&at);
        let is_believed = !self.sleep.has_read_zeros
            && (is_as_before || self.sleep.answers >= PROOFS)
            || self.confirm_zeros(at, buffer, access, is_asleep)?;
        if is_believed && self.sleep.zeros.len() < MOST_ZEROS {
            self.sleep.zeros.insert(at);
        }
        Ok(is_believed)
    }

    /// Whether memory reads the same twice more, each time between two readings of the witness.
    fn confirm_zeros(
        &mut self,
        at: u32,
        seen: &[u8],
        access: Access,
        was_asleep: bool,
    ) -> Result<bool, LinkError> {
        let Some(witness) = self.firmware.vector_table.map(|table| table + 4 * RESET) else {
            return Ok(!was_asleep);
        };
        let (mut again, mut vector) = (seen.to_vec(), [0; 4]);
        for round in 0..3 {
            // A peripheral may change by being read, so it is not read again.
            if round > 0 && access != Access::Exact {
                self.core.peek(at, &mut again, access)?;
            }
            if !self.core.peek(witness, &mut vector, Access::Exact)? || vector == [0; 4] {
                self.sleep.has_read_zeros = true;
                return Ok(false);
            } else if again != seen {
                return Ok(false);
            }
        }
        let is_asleep = self.core.is_asleep()?;
        self.sleep.answers += u32::from(was_asleep && is_asleep && self.sleep.answers < PROOFS);
        Ok(!self.core.was_reset())
    }
}

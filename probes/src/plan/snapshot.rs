//! A copy of what was read from the target on entering a node.

use std::collections::HashMap;

use super::{Evaluated, Local};
use crate::machine::Register;

const BLOCK: u64 = 64;
/// Four mebibytes.
const MAX_BLOCKS: usize = 1 << 16;

/// A reading that is made once, and kept whole.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Reading {
    Register(usize, Register),
    Call(u64, Vec<(Register, u128)>),
    Reservation(Local),
    Named(u64, u8),
}

#[derive(Debug, Default)]
pub(super) struct Snapshot {
    /// Each block's bytes, and a bit for each of them that was copied.
    blocks: HashMap<u64, ([u8; BLOCK as usize], u64)>,
    pub readings: HashMap<Reading, Evaluated<Vec<u128>>>,
}

impl Snapshot {
    /// Keeps `bytes`, as far as there is room.
    pub fn write(&mut self, address: u64, mut bytes: &[u8]) {
        for (key, start, length) in blocks(address, bytes.len()) {
            if self.blocks.len() >= MAX_BLOCKS && !self.blocks.contains_key(&key) {
                return;
            }
            let (block, copied) = self.blocks.entry(key).or_insert(([0; BLOCK as usize], 0));
            let (part, rest) = bytes.split_at(length);
            block[start..start + length].copy_from_slice(part);
            *copied |= mask(start, length);
            bytes = rest;
        }
    }

    /// Fills `buffer`, if all of it was copied.
    pub fn read(&self, address: u64, mut buffer: &mut [u8]) -> Option<()> {
        for (key, start, length) in blocks(address, buffer.len()) {
            let wanted = mask(start, length);
            let (block, _) =
                self.blocks.get(&key).filter(|(_, copied)| copied & wanted == wanted)?;
            let (part, rest) = buffer.split_at_mut(length);
            part.copy_from_slice(&block[start..start + length]);
            buffer = rest;
        }
        Some(())
    }
}

fn mask(start: usize, length: usize) -> u64 {
    u64::MAX >> (BLOCK as usize - length) << start
}

/// Cuts a range of memory into each block's number, and the start and length within it.
fn blocks(mut address: u64, mut left: usize) -> impl Iterator<Item = (u64, usize, usize)> {
    std::iter::from_fn(move || {
        let start = (address % BLOCK) as usize;
        let length = left.min(BLOCK as usize - start);
        let part = (length > 0).then_some((address / BLOCK, start, length));
        address = address.wrapping_add(length as u64);
        left -= length;
        part
    })
}

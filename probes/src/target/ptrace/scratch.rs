//! Executable memory of ours in the target, near the code that needs it.

use std::collections::BTreeMap;
use std::path::Path;

use nix::libc;

use super::PtraceTarget;
use super::cpu;
use super::error::Result;
use super::memory::Memory;
use super::proc::{self, Mapping};
use super::remote::has_own_filter;
use super::sys::Tid;

/// Pages that are never written cost nothing.
pub const CHUNK: u64 = 256 * 1024;
/// The usual `vm.mmap_min_addr`.
const LOWEST: u64 = 0x1_0000;
/// What an instruction can reach from anywhere in a chunk.
const REACH: u64 = cpu::REACH - 2 * CHUNK;
/// Room for the longest instruction and the jump back.
const SLOT: u64 = 32;

#[derive(Clone)]
struct Chunk {
    start: u64,
    used: u64,
}

/// Nothing in here is used twice, since a thread may be in it without our knowing.
#[derive(Clone, Default)]
pub struct Scratch {
    chunks: Vec<Chunk>,
    /// For each slot, the address and length of the instruction that it copies.
    origins: BTreeMap<u64, (u64, u64)>,
    /// The target may not map any more.
    refused: bool,
}

impl Scratch {
    pub fn is_empty(&self) -> bool {
        self.chunks.is_empty()
    }

    fn take(&mut self, near: Option<u64>, size: u64) -> Option<u64> {
        let chunk = self.chunks.iter_mut().find(|chunk| {
            chunk.used + size <= CHUNK && near.is_none_or(|near| near.abs_diff(chunk.start) < REACH)
        })?;
        chunk.used += size;
        Some(chunk.start + chunk.used - size)
    }

    pub fn note_origin(&mut self, slot: u64, address: u64, length: u64) {
        self.origins.insert(slot, (address, length));
    }

    /// The program's address for one in a slot, and whether its instruction has yet to finish.
    pub fn origin(&self, pc: u64) -> Option<(u64, bool)> {
        let (&slot, &(address, length)) = self.origins.range(..=pc).next_back()?;
        (pc - slot <= length).then(|| (address + (pc - slot), pc == slot))
    }

    /// Drops the chunks that were mapped only after this space was copied.
    pub fn keep_mapped(&mut self, memory: &Memory) {
        self.chunks.retain(|chunk| memory.byte(chunk.start).is_some());
        let chunks = &self.chunks;
        self.origins.retain(|slot, _| chunks.iter().any(|it| slot.wrapping_sub(it.start) < CHUNK));
    }
}

/// The free place nearest to `near` that lies right below a mapping, where neither the heap nor
/// the stack will grow.
fn free_place(mappings: &[Mapping], near: u64) -> Option<u64> {
    let floors = [LOWEST].into_iter().chain(mappings.iter().map(|mapping| mapping.range.end));
    floors
        .zip(mappings)
        .filter(|(_, above)| above.name != Path::new("[stack]"))
        .filter_map(|(floor, above)| above.range.start.checked_sub(CHUNK).filter(|&it| it >= floor))
        .filter(|place| place.abs_diff(near) < REACH)
        .min_by_key(|&place| (place > near, place.abs_diff(near)))
}

impl PtraceTarget {
    /// Reserves `size` bytes, with the help of the stopped thread `tid` if more must be mapped.
    /// They are within an instruction's reach of `near` if `must_reach`.
    pub(super) fn allocate_scratch(
        &mut self,
        tid: Tid,
        near: u64,
        must_reach: bool,
        size: u64,
    ) -> Result<Option<u64>> {
        let reach = must_reach.then_some(near);
        // Another thread may take the place between our look and our call.
        for _ in 0..4 {
            let scratch = &mut self.space_of(tid)?.scratch;
            let taken = scratch.take(reach, size);
            if taken.is_some() || scratch.refused || size > CHUNK {
                return Ok(taken);
            }
            if has_own_filter(tid)? {
                scratch.refused = true;
                break;
            }
            let mappings = proc::visible_mappings(tid)?;
            let Some(start) = mappings.and_then(|all| free_place(&all, near)) else { break };
            let protection = (libc::PROT_READ | libc::PROT_EXEC) as u64;
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED_NOREPLACE;
            let arguments = [start, CHUNK, protection, flags as u64, u64::MAX, 0];
            let result = self.remote_syscall(tid, libc::SYS_mmap, arguments)?;
            let space = self.space_of(tid)?;
            space.version += 1;
            match result {
                Some(start @ 0..) => {
                    let start = start as u64;
                    space.scratch.chunks.push(Chunk { start, used: 0 });
                    space.rescue.iter_mut().for_each(|it| it.add_chunk(start, &space.memory));
                }
                Some(error) if error == -i64::from(libc::EEXIST) => {}
                _ => space.scratch.refused = true,
            }
        }
        Ok(None)
    }

    /// Where the instruction at the breakpoint `address` has its copy, if it can have one.
    pub(super) fn slot_for(&mut self, tid: Tid, address: u64) -> Result<Option<u64>> {
        let Some(site) = self.space_of(tid)?.sites.get(&address) else { return Ok(None) };
        if site.slot.is_some() || !site.instruction.can_move() {
            return Ok(site.slot);
        }
        let instruction = site.instruction.clone();
        let anchor = instruction.anchor();
        let slot = self.allocate_scratch(tid, anchor.unwrap_or(address), anchor.is_some(), SLOT)?;
        let space = self.space_of(tid)?;
        Ok(slot.and_then(|slot| {
            space.memory.patch(slot, &instruction.copy_for(slot)?).ok()?;
            space.note_slot(address, slot);
            Some(slot)
        }))
    }

    /// Gives all scratch memory back, if the target may still unmap it. No thread of the space may be running.
    pub(super) fn unmap_scratch(&mut self, tid: Tid) -> Result<()> {
        let space = self.space_of(tid)?;
        if space.scratch.is_empty() || has_own_filter(tid)? {
            return Ok(());
        }
        space.sites.values_mut().for_each(|site| site.slot = None);
        for chunk in std::mem::take(&mut space.scratch).chunks {
            self.remote_syscall(tid, libc::SYS_munmap, [chunk.start, CHUNK, 0, 0, 0, 0])?;
        }
        Ok(())
    }
}

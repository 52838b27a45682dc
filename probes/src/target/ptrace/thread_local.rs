//! Finds a thread's block of thread-locals for a module, without running any code of the target.

use std::ops::Range;

use super::cpu::LINUX;
use super::image::{Image, Segment};
use super::loader::{Loader, pointer};
use super::memory::Memory;
use crate::architecture::ThreadLocals;

/// Addresses that no program can have, and that read as zeros.
pub const ZEROS: Range<u64> = 0x7e00_0000_0000_0000..0x7e00_0001_0000_0000;
/// How far from the thread pointer glibc and musl keep the address of the thread's vector of blocks.
const VECTORS: [i64; 2] = match LINUX.thread_locals {
    ThreadLocals::Below => [8, 8],
    ThreadLocals::Above => [0, -8],
};

#[derive(Clone, Copy)]
pub enum Layout {
    Glibc(Glibc),
    Musl,
    Unknown,
}

/// Offsets in private structures, which glibc publishes for `libthread_db`.
#[derive(Clone, Copy)]
pub struct Glibc {
    module_id: u64,
    static_offset: u64,
    /// The address of the pointer to the list that says when each module id was last given out.
    generations: Option<u64>,
}

enum Block {
    At(u64),
    /// The thread has not used the module's thread-locals yet.
    NotMade,
}

impl Layout {
    fn of(loader: &Loader, memory: &Memory) -> Self {
        let [module_id, static_offset, list, globals] = loader.runtime_symbols([
            "_thread_db_link_map_l_tls_modid",
            "_thread_db_link_map_l_tls_offset",
            "_thread_db_rtld_global__dl_tls_dtv_slotinfo_list",
            "_rtld_global",
        ]);
        // Each is three 32-bit numbers: size, count and offset.
        let offset = |field: Option<u64>| Some(memory.word(field?.wrapping_add(4)).ok()? >> 32);
        if let (Some(module_id), Some(static_offset)) = (offset(module_id), offset(static_offset)) {
            let generations = globals.zip(offset(list)).map(|(base, list)| base.wrapping_add(list));
            Self::Glibc(Glibc { module_id, static_offset, generations })
        } else if loader.modules.iter().any(|image| image.is_named(&["ld-musl"])) {
            Self::Musl
        } else {
            Self::Unknown
        }
    }
}

impl Glibc {
    fn block(self, memory: &Memory, thread_pointer: u64, link_map: u64) -> Option<Block> {
        let field = |base: u64, offset: u64| memory.word(base.wrapping_add(offset)).ok();
        let static_offset = field(link_map, self.static_offset)?;
        if static_offset as i64 > 0 {
            return Some(Block::At(match LINUX.thread_locals {
                ThreadLocals::Below => thread_pointer.wrapping_sub(static_offset),
                ThreadLocals::Above => thread_pointer.wrapping_add(static_offset),
            }));
        }
        let id = pointer(memory, link_map, self.module_id)?;
        let vector = pointer(memory, thread_pointer, VECTORS[0].cast_unsigned())?;
        // A vector that is older than the module is too short, or tells of one that was unloaded.
        if field(vector, 0)? < self.generation(memory, id)? {
            return Some(Block::NotMade);
        }
        Some(match field(vector, id.wrapping_mul(16))? {
            0 | u64::MAX => Block::NotMade,
            block => Block::At(block),
        })
    }

    /// Each part of the list has a length, a link, and then a generation and a map for each id.
    fn generation(self, memory: &Memory, mut id: u64) -> Option<u64> {
        let mut part = pointer(memory, self.generations?, 0)?;
        loop {
            let length = pointer(memory, part, 0)?;
            if id < length {
                return memory.word(part.wrapping_add(id.wrapping_add(1).wrapping_mul(16))).ok();
            }
            id -= length;
            part = pointer(memory, part, 8)?;
        }
    }
}

/// musl numbers the modules that have thread-locals as it loads them, and never unloads one.
fn musl_block(loader: &Loader, memory: &Memory, thread_pointer: u64, map: u64) -> Option<Block> {
    let has_locals = |map: &u64| {
        loader.modules.iter().any(|it| it.link_map == Some(*map) && it.thread_locals.is_some())
    };
    let index = loader.link_maps(memory).into_iter().filter(has_locals).position(|it| it == map)?;
    let vector = pointer(memory, thread_pointer, VECTORS[1].cast_unsigned())?;
    pointer(memory, vector, (index as u64 + 1) * 8).map(Block::At)
}

/// Where the thread's value of the thread-local at `offset` in a module's block can be read.
pub fn locate(
    loader: &mut Loader,
    memory: &Memory,
    thread_pointer: u64,
    is_module: impl Fn(&Image) -> bool,
    offset: u64,
) -> Option<u64> {
    let image = loader.modules.iter().find(|image| is_module(image))?;
    let segment = image.thread_locals.filter(|_| thread_pointer != 0)?;
    let block = if image.module.is_program {
        let Segment { address, size, alignment, .. } = segment;
        let distance = LINUX.thread_locals.program_block(address, size, alignment);
        Block::At(thread_pointer.wrapping_add_signed(distance))
    } else {
        let map = image.link_map?;
        let layout = loader.thread_local_layout.unwrap_or_else(|| Layout::of(loader, memory));
        match *loader.thread_local_layout.insert(layout) {
            Layout::Glibc(glibc) => glibc.block(memory, thread_pointer, map)?,
            Layout::Musl => musl_block(loader, memory, thread_pointer, map)?,
            Layout::Unknown => return None,
        }
    };
    // Until its block is made, a variable has its initial value.
    let base = match block {
        Block::At(base) => base,
        Block::NotMade if offset < segment.file_size => segment.address,
        Block::NotMade => ZEROS.start,
    };
    Some(base.wrapping_add(offset))
}

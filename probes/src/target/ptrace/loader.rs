//! Follows the dynamic loader, through the rendezvous that it keeps for debuggers (`<link.h>`).

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::libc;

use super::PtraceTarget;
use super::error::Result;
use super::image::Image;
use super::memory::Memory;
use super::proc;
use super::space::Purpose;
use super::sys::Tid;
use super::thread_local::Layout;
use crate::target::Stop;

const DT_DEBUG: u64 = 21;
// Offsets in `struct r_debug`, which from version 2 on links to that of the next namespace.
const R_MAP: u64 = 8;
const R_STATE: u64 = 24;
const R_NEXT: u64 = 40;
// Offsets in `struct link_map`.
const L_NAME: u64 = 8;
const L_LD: u64 = 16;
const L_NEXT: u64 = 24;
/// Lists in the target may be damaged into cycles.
const LONGEST_LIST: usize = 1 << 16;
const LOADERS: [&str; 2] = ["ld-linux", "ld-musl"];
const C_LIBRARIES: [&str; 5] = ["libc.so", "libc-", "libpthread", "ld-linux", "ld-musl"];

#[derive(Clone, Default)]
pub struct Loader {
    /// The program comes first.
    pub modules: Vec<Image>,
    /// How the C library keeps thread-locals, once that was looked up.
    pub thread_local_layout: Option<Layout>,
    /// What calls into the target need, once that was looked up.
    pub call_support: Option<super::call::Support>,
    pub entry: u64,
    is_dynamic: bool,
    /// The symbol `_r_debug`.
    rendezvous: Option<u64>,
}

impl Loader {
    /// The addresses of symbols of the C library, wherever that is.
    pub fn runtime_symbols<const N: usize>(&self, names: [&str; N]) -> [Option<u64>; N] {
        let mut addresses = [None; N];
        for image in &self.modules {
            if image.is_named(&C_LIBRARIES) || image.module.is_program && !self.is_dynamic {
                image.find_symbols(&names, &mut addresses);
            }
        }
        addresses
    }

    /// The `r_debug` of each namespace.
    fn namespaces(&self, memory: &Memory) -> Vec<u64> {
        let first = self.debug_entry(memory).or(self.rendezvous);
        let next = |&at: &u64| {
            let version = memory.word(at).ok()? as u32;
            if version < 2 { None } else { pointer(memory, at, R_NEXT) }
        };
        std::iter::successors(first, next).take(LONGEST_LIST).collect()
    }

    fn debug_entry(&self, memory: &Memory) -> Option<u64> {
        let dynamic = self.modules.first()?.dynamic?;
        let mut entries = (0..dynamic.size).step_by(16).map(|it| dynamic.address.wrapping_add(it));
        let entry =
            entries.find(|&entry| matches!(memory.word(entry), Ok(0 | DT_DEBUG) | Err(_)))?;
        pointer(memory, entry, 8)
    }

    fn is_consistent(&self, memory: &Memory) -> bool {
        let state = |at: u64| memory.word(at.wrapping_add(R_STATE)).map_or(0, |word| word as u32);
        self.namespaces(memory).into_iter().all(|at| state(at) == 0)
    }

    /// Every `link_map`, in the order of loading.
    pub fn link_maps(&self, memory: &Memory) -> Vec<u64> {
        let chain = |at| {
            std::iter::successors(pointer(memory, at, R_MAP), |&map| pointer(memory, map, L_NEXT))
        };
        self.namespaces(memory).into_iter().flat_map(chain).take(LONGEST_LIST).collect()
    }

    /// Gives each library the name by which it was asked for, which is often a symbolic link.
    fn link(&mut self, memory: &Memory) {
        let maps = self.link_maps(memory);
        let first = maps.first().copied();
        for map in maps {
            let Some(dynamic) = pointer(memory, map, L_LD) else { continue };
            let image = self.modules.iter_mut().find(|image| image.range.contains(&dynamic));
            let Some(image) = image.filter(|image| image.link_map.is_none()) else { continue };
            image.link_map = Some(map);
            let name = pointer(memory, map, L_NAME).and_then(|name| path_at(memory, name));
            if let Some(name) = name.filter(|_| !image.module.is_program) {
                match name.file_name() {
                    Some(_) if name.is_absolute() => image.module.path = name,
                    Some(file) => image.module.path.set_file_name(file),
                    None => {}
                }
            }
        }
        // Where the loader was run as a command, the program is the first thing that it loaded.
        if self.modules.iter().any(|it| it.link_map.is_some() && it.link_map == first) {
            self.modules.iter_mut().for_each(|it| it.module.is_program = it.link_map == first);
            self.modules.sort_by_key(|image| !image.module.is_program);
        }
    }
}

/// The pointer in a structure's field, unless it is null.
pub fn pointer(memory: &Memory, structure: u64, offset: u64) -> Option<u64> {
    memory.word(structure.wrapping_add(offset)).ok().filter(|&pointer| pointer != 0)
}

fn path_at(memory: &Memory, address: u64) -> Option<PathBuf> {
    let mut text = [0; libc::PATH_MAX as usize];
    let length = memory.peek(address, &mut text);
    let text = CStr::from_bytes_until_nul(&text[..length]).ok()?;
    Some(Path::new(OsStr::from_bytes(text.to_bytes())).to_owned())
}

impl PtraceTarget {
    /// Looks at a space for the first time. Says whether a loader will tell when the program's
    /// libraries are in place, which is before any constructor runs.
    pub(super) fn watch_loader(&mut self, tid: Tid) -> Result<bool> {
        let base = proc::auxiliary(tid, libc::AT_BASE)?;
        let loader = &mut self.space_of(tid)?.loader;
        loader.entry = proc::auxiliary(tid, libc::AT_ENTRY)?;
        loader.is_dynamic = base != 0;
        self.scan_modules(tid)?;
        let space = self.space_of(tid)?;
        // A static program has a loader of its own for `dlopen`.
        let inside = if base == 0 { space.loader.entry } else { base };
        let mut found = [None; 2];
        if let Some(image) = space.loader.modules.iter().find(|it| it.range.contains(&inside)) {
            space.loader.is_dynamic |= image.is_named(&LOADERS);
            image.find_symbols(&["_dl_debug_state", "_r_debug"], &mut found);
        }
        let [hook, rendezvous] = found;
        space.loader.rendezvous = rendezvous;
        let hooked = hook.is_some_and(|hook| space.arm(hook, Purpose::Loader).is_ok());
        Ok(hooked && space.loader.is_dynamic)
    }

    /// Whether there is something to tell.
    pub(super) fn on_loader_event(&mut self, tid: Tid) -> Result<bool> {
        let space = self.space_of(tid)?;
        let is_first = !space.announced;
        Ok(space.loader.is_consistent(&space.memory) && (self.scan_modules(tid)? || is_first))
    }

    /// Whether anything has changed.
    fn scan_modules(&mut self, tid: Tid) -> Result<bool> {
        let space = self.space_of(tid)?;
        let found = Image::all(tid, &space.memory, &proc::mappings(tid)?, space.loader.entry);
        let mut gone = std::mem::replace(&mut space.loader.modules, found);
        let had_c_library = gone.iter().any(|image| image.is_named(&["libc.so", "libc-"]));
        let count = gone.len();
        gone.retain(|old| !space.loader.modules.iter().any(|new| new.is_same(old)));
        for image in &gone {
            space.forget(&image.range);
        }
        space.loader.link(&space.memory);
        let changed = !gone.is_empty() || count != space.loader.modules.len();
        if changed {
            space.loader.call_support = None;
            space.mask_watch.searched &= had_c_library;
        }
        Ok(changed)
    }

    pub(super) fn announce_modules(&mut self, tid: Tid) -> Result<()> {
        let (task, space) = self.task_and_space(tid)?;
        (space.announced, space.ignored) = (true, false);
        let thread = super::thread(tid, task.space);
        let modules = space.loader.modules.iter().map(|image| image.module.clone()).collect();
        self.reports.push_back(Stop::Modules { thread, modules });
        Ok(())
    }
}

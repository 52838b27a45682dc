//! The ELF files that are mapped in a process.

use std::fs::{self, File};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use object::elf::{self, FileHeader64, ProgramHeader64};
use object::read::elf::{FileHeader, Sym};
use object::{LittleEndian as Le, pod};

use super::memory::{Memory, PAGE, page_size};
use super::proc::{self, Mapping};
use super::sys::Tid;
use crate::address::LoadBias;
use crate::file::Contents;
use crate::target::Module;

/// A program header, with the address as loaded.
#[derive(Clone, Copy)]
pub struct Segment {
    pub address: u64,
    pub file_size: u64,
    pub size: u64,
    pub alignment: u64,
}

#[derive(Clone)]
pub struct Image {
    pub module: Module,
    pub range: Range<u64>,
    pub dynamic: Option<Segment>,
    pub thread_locals: Option<Segment>,
    /// The loader's record of it.
    pub link_map: Option<u64>,
    pub code: Vec<Range<u64>>,
    /// Where each of those is in the file.
    code_offsets: Vec<u64>,
    inode: u64,
}

impl Image {
    /// Every ELF file that is mapped to be run. The one that holds `entry` was given to `exec`.
    pub fn all(tid: Tid, memory: &Memory, mappings: &[Mapping], entry: u64) -> Vec<Self> {
        let mut images = Vec::<Self>::new();
        for start in mappings.iter().filter(|it| it.offset == 0 && it.name.is_absolute()) {
            let is_new = !images.last().is_some_and(|it| it.range.contains(&start.range.start));
            // Reading a device's memory can have effects, so only files with code are looked at.
            if is_new && mappings.iter().any(|it| it.executable && it.inode == start.inode) {
                images.extend(Self::at(tid, memory, mappings, start, entry));
            }
        }
        images.sort_by_key(|image| !image.module.is_program);
        images
    }

    fn at(tid: Tid, memory: &Memory, all: &[Mapping], start: &Mapping, entry: u64) -> Option<Self> {
        let headers = program_headers(memory, start.range.start)?;
        let of_type = |kind| headers.iter().filter(move |it| it.p_type.get(Le) == kind);
        let lowest = of_type(elf::PT_LOAD).next()?.p_vaddr.get(Le);
        let bias = start.range.start.wrapping_sub(lowest & !(page_size() - 1));
        let segment = |header: &ProgramHeader64<Le>| Segment {
            address: bias.wrapping_add(header.p_vaddr.get(Le)),
            file_size: header.p_filesz.get(Le),
            size: header.p_memsz.get(Le),
            alignment: header.p_align.get(Le),
        };
        let span = |it: Segment| it.address..it.address.saturating_add(it.size);
        let (mut code, mut code_offsets) = (Vec::new(), Vec::new());
        for header in of_type(elf::PT_LOAD).filter(|it| it.p_flags.get(Le) & elf::PF_X == elf::PF_X)
        {
            // A file that is only mapped as data does not have its code where the headers say.
            let address = segment(header).address;
            let mapping = proc::mapping_at(all, address)?;
            let offset = mapping.offset.wrapping_add(address - mapping.range.start);
            if !mapping.executable || offset != header.p_offset.get(Le) {
                return None;
            }
            code.push(span(segment(header)));
            code_offsets.push(offset);
        }
        let end = of_type(elf::PT_LOAD).map(|header| span(segment(header)).end).max()?;
        let range = start.range.start..end;
        let is_program = range.contains(&entry);
        let image = openable_path(tid, start, is_program);
        Some(Self {
            module: Module { path: start.name.clone(), image, bias: LoadBias(bias), is_program },
            range,
            dynamic: of_type(elf::PT_DYNAMIC).next().map(segment),
            thread_locals: of_type(elf::PT_TLS).next().map(segment),
            link_map: None,
            code,
            code_offsets,
            inode: start.inode,
        })
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.range == other.range && self.inode == other.inode
    }

    pub fn has_code_at(&self, address: u64) -> bool {
        self.code.iter().any(|range| range.contains(&address))
    }

    pub fn is_named(&self, prefixes: &[&str]) -> bool {
        let name = self.module.path.file_name().unwrap_or_default().as_encoded_bytes();
        prefixes.iter().any(|prefix| name.starts_with(prefix.as_bytes()))
    }

    /// Calls `visit` with the name and loaded address of each symbol that the file defines.
    pub fn visit_symbols(&self, mut visit: impl FnMut(&[u8], u64)) {
        let tables = [elf::SHT_DYNSYM, elf::SHT_SYMTAB];
        self.visit_tables(&tables, |name, address| {
            address.into_iter().for_each(|it| visit(name, it))
        });
    }

    /// Whether the file uses a symbol of another.
    pub fn imports(&self, wanted: &str) -> bool {
        let mut found = false;
        self.visit_tables(&[elf::SHT_DYNSYM], |name, address| {
            found |= address.is_none() && name == wanted.as_bytes()
        });
        found
    }

    pub fn has_section(&self, name: &str) -> bool {
        Contents::for_a_look(&self.module.image).is_ok_and(|data| {
            let sections = FileHeader64::<Le>::parse(&*data).and_then(|it| it.sections(Le, &*data));
            sections.is_ok_and(|it| it.section_by_name(Le, name.as_bytes()).is_some())
        })
    }

    fn visit_tables(
        &self,
        kinds: &[elf::SectionType],
        mut visit: impl FnMut(&[u8], Option<u64>),
    ) -> Option<()> {
        let data = Contents::for_a_look(&self.module.image).ok()?;
        let sections = FileHeader64::<Le>::parse(&*data).ok()?.sections(Le, &*data).ok()?;
        for &kind in kinds {
            let table = sections.symbols(Le, &*data, kind).ok()?;
            for symbol in table.iter() {
                if let Ok(name) = table.symbol_name(Le, symbol) {
                    let address = self.module.bias.0.wrapping_add(symbol.st_value(Le));
                    visit(name, (!symbol.is_undefined(Le)).then_some(address));
                }
            }
        }
        Some(())
    }

    /// The code that the file has for the page at `page`, and where that begins.
    pub fn code_in_file(&self, page: u64) -> Option<(u64, Vec<u8>)> {
        let (mut segments, end) = (self.code.iter().zip(&self.code_offsets), page + page_size());
        let (code, offset) = segments.find(|(it, _)| it.start < end && page < it.end)?;
        let start = code.start.max(page);
        let mut bytes = vec![0; (code.end.min(end) - start) as usize];
        let file = File::open(&self.module.image).ok()?;
        file.read_exact_at(&mut bytes, offset + (start - code.start)).ok()?;
        Some((start, bytes))
    }

    /// Fills in the addresses of those `names` that the file defines and that have none yet.
    pub fn find_symbols(&self, names: &[&str], addresses: &mut [Option<u64>]) {
        self.visit_symbols(|name, address| {
            if let Some(index) = names.iter().position(|wanted| wanted.as_bytes() == name)
                && let Some(found) = addresses.get_mut(index)
            {
                found.get_or_insert(address);
            }
        });
    }
}

fn program_headers(memory: &Memory, start: u64) -> Option<Vec<ProgramHeader64<Le>>> {
    let mut page = [0u64; PAGE as usize / 8];
    let page = pod::bytes_of_slice_mut(&mut page);
    let length = memory.peek(start, page);
    let data = page.get(..length)?;
    Some(FileHeader64::<Le>::parse(data).ok()?.program_headers(Le, data).ok()?.to_vec())
}

/// The file's own path if that still leads to it from here, and else a way through `/proc`.
fn openable_path(tid: Tid, mapping: &Mapping, is_program: bool) -> PathBuf {
    let through_proc = if is_program {
        proc::path(tid, "exe")
    } else if mapping.deleted {
        proc::path(tid, &format!("map_files/{:x}-{:x}", mapping.range.start, mapping.range.end))
    } else {
        proc::path(tid, "root").join(mapping.name.strip_prefix("/").unwrap_or(&mapping.name))
    };
    let identity = |path: &Path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    match identity(&through_proc) {
        // After `chroot`, the name is right only from our side.
        None if !mapping.deleted => mapping.name.clone(),
        found if found.is_some() && found == identity(&mapping.name) => mapping.name.clone(),
        _ => through_proc,
    }
}

//! The run-time type information and virtual tables of C++, which a stripped file keeps too.
//!
//! In the Itanium ABI, a class's `type_info` holds a pointer to the virtual table of one of three
//! library classes, a pointer to its mangled name, and its bases. Each virtual table of the class
//! holds the offset to the top of the object, a pointer to that `type_info`, and the functions.

use std::collections::HashMap;
use std::ops::Range;

use super::span;
use crate::address::FileAddress;
use crate::binary::Binary;
use crate::binary::names::source_path;

/// The mangled names of the kinds of `type_info` for a class.
const KINDS: [(&str, Bases); 3] = [
    ("N10__cxxabiv117__class_type_infoE", Bases::None),
    ("N10__cxxabiv120__si_class_type_infoE", Bases::One),
    ("N10__cxxabiv121__vmi_class_type_infoE", Bases::Listed),
];
/// A longer list of bases is taken for damage.
const MAX_BASES: i64 = 1024;

#[derive(Clone, Copy)]
enum Bases {
    None,
    One,
    Listed,
}

/// A class that the file has type information for.
pub(in crate::binary) struct Class {
    /// Its path, without template arguments.
    pub name: String,
    /// The paths of its direct bases.
    pub bases: Vec<String>,
    /// The first function slot of each of its virtual tables in this file.
    tables: Vec<FileAddress>,
}

/// What a slot of a virtual table leads to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::binary) enum Slot<'b> {
    Code(FileAddress),
    /// A function of another file, by its raw name.
    Import(&'b str),
}

/// The path of the class with that mangled name. gcc marks one that is private to its unit with `*`.
pub(in crate::binary) fn class_name(mangled: &str) -> String {
    source_path(&format!("_Z{}", mangled.trim_start_matches('*'))).join("::")
}

impl Binary {
    pub(in crate::binary) fn classes(&self) -> &[Class] {
        self.classes.get_or_init(|| self.read_classes())
    }

    /// The functions in the virtual tables that this file has for `class`.
    pub(in crate::binary) fn slots(&self, class: &Class) -> Vec<Slot<'_>> {
        let table = |&first: &FileAddress| {
            // gcc leaves the destructors of an abstract class null.
            let slot = move |index| match self.slot(self.word(first, index)) {
                None if self.is_null(self.word(first, index)) => Some(None),
                slot => slot.map(Some),
            };
            (0..).map_while(slot).flatten()
        };
        class.tables.iter().flat_map(table).collect()
    }

    /// The number of slots of a class that has one virtual table, if a symbol gives its size.
    pub(in crate::binary) fn length_of_only_table(&self, class: &Class) -> Option<u64> {
        let [first] = class.tables[..] else { return None };
        let end =
            self.symbol_at(first).filter(|symbol| symbol.name.starts_with("_ZTV"))?.range().end;
        Some(end.0.checked_sub(first.0)? / u64::from(self.address_size()))
    }

    /// Whether it seems to have virtual tables, and none of them tells its class, as with `-fno-rtti`.
    pub(in crate::binary) fn has_only_nameless_tables(&self) -> bool {
        let is_table = |at| {
            self.is_null(at)
                && self.is_null(self.word(at, 1))
                && self.slot(self.word(at, 2)).is_some()
        };
        self.classes().iter().all(|class| class.tables.is_empty())
            && self.section(".data.rel.ro").into_iter().flat_map(|it| self.words(it)).any(is_table)
    }

    fn read_classes(&self) -> Vec<Class> {
        let has_symbols = self.symbols().any(|symbol| kind_of_table(symbol.name).is_some())
            || self.imports().any(|name| kind_of_table(name).is_some());
        let named_kinds = if has_symbols { Vec::new() } else { self.names_of_kinds() };
        if !has_symbols && named_kinds.is_empty() {
            return Vec::new();
        }
        let mut pointers: HashMap<FileAddress, Vec<FileAddress>> = HashMap::new();
        let mut infos = Vec::new();
        for at in self.data_ranges().into_iter().flat_map(|range| self.words(range)) {
            match (self.relocation_symbol(at).and_then(kind_of_table), self.pointer_at(at)) {
                (Some(kind), _) => infos.push((at, kind)),
                (None, Some(target)) if target.0 != 0 => {
                    pointers.entry(target).or_default().push(at)
                }
                _ => {}
            }
        }
        let pointers_to = |target| pointers.get(&target).into_iter().flatten().copied();
        let tables_of = |info| -> Vec<_> {
            let heads = pointers_to(info).filter(|&at| self.is_offset_to_top(self.word(at, -1)));
            heads.map(|at| self.word(at, 1)).collect()
        };

        // A file that has the C++ library linked in, or copies of its tables, points at those.
        let by_symbol = self
            .symbols()
            .filter_map(|symbol| Some((self.word(symbol.address, 2), kind_of_table(symbol.name)?)));
        let by_name = named_kinds.into_iter().flat_map(|(name, kind)| {
            let tables = pointers_to(name).flat_map(|at| tables_of(self.word(at, -1)));
            tables.map(move |table| (table, kind))
        });
        for (table, kind) in by_symbol.chain(by_name).collect::<HashMap<_, _>>() {
            infos.extend(pointers_to(table).map(|at| (at, kind)));
        }
        infos.sort_by_key(|&(at, _)| at);
        let class = |(info, kind)| {
            let (name, bases) = (self.name_in_info(info)?, self.bases_in_info(info, kind));
            Some(Class { name, bases, tables: tables_of(info) })
        };
        infos.into_iter().filter_map(class).collect()
    }

    /// Where the names of the three kinds are, in a file that has the C++ library linked in.
    fn names_of_kinds(&self) -> Vec<(FileAddress, Bases)> {
        let Some(section) = self.section(".rodata").filter(|_| !self.is_of_system()) else {
            return Vec::new();
        };
        let bytes = self.bytes(section.clone()).unwrap_or_default();
        let find = |(name, kind): (&str, Bases)| {
            Some((section.start.offset(memchr::memmem::find(bytes, name.as_bytes())? as i64), kind))
        };
        KINDS.into_iter().filter_map(find).collect()
    }

    fn name_in_info(&self, info: FileAddress) -> Option<String> {
        let name = self.bytes_from(self.pointer_at(self.word(info, 1))?)?;
        Some(class_name(std::ffi::CStr::from_bytes_until_nul(name).ok()?.to_str().ok()?))
    }

    fn bases_in_info(&self, info: FileAddress, kind: Bases) -> Vec<String> {
        let after_name = self.word(info, 2);
        let pointers = match kind {
            Bases::None => Vec::new(),
            Bases::One => vec![after_name],
            // Four bytes of flags and four of a count, then a pointer and an offset for each base.
            Bases::Listed => {
                let count = self.bytes_from(after_name.offset(4)).and_then(<[u8]>::first_chunk);
                let count = count.map_or(0, |bytes| u32::from_le_bytes(*bytes).into());
                let base = |index| self.word(after_name.offset(8), 2 * index);
                (0..MAX_BASES.min(count)).map(base).collect()
            }
        };
        let name = |at| {
            let symbol = self
                .relocation_symbol(at)
                .or_else(|| Some(self.symbol_at(self.pointer_at(at)?)?.name));
            match symbol.and_then(|symbol| symbol.strip_prefix("_ZTI")) {
                Some(mangled) => Some(class_name(mangled)),
                None => self.name_in_info(self.pointer_at(at)?),
            }
        };
        pointers.into_iter().filter_map(name).collect()
    }

    /// Where constants that hold pointers can be.
    pub fn data_ranges(&self) -> Vec<Range<FileAddress>> {
        let writable = self.segments().iter().filter(|segment| segment.writable);
        let constant = self.section(".rodata").filter(|_| !self.is_position_independent());
        writable.map(|segment| span(segment.address.0, segment.file_size)).chain(constant).collect()
    }

    /// The address of each whole word that the file holds in `range`.
    pub fn words(&self, range: Range<FileAddress>) -> impl Iterator<Item = FileAddress> + use<> {
        let size = u64::from(self.address_size());
        let held = self.bytes(range.clone()).map_or(0, |bytes| bytes.len() as u64);
        let first = range.start.0.checked_next_multiple_of(size).unwrap_or(u64::MAX);
        (first..range.start.0.saturating_add(held)).step_by(size as usize).map(FileAddress)
    }

    fn word(&self, start: FileAddress, index: i64) -> FileAddress {
        start.offset(index * i64::from(self.address_size()))
    }

    fn is_null(&self, at: FileAddress) -> bool {
        self.pointer_at(at) == Some(FileAddress(0))
    }

    fn is_offset_to_top(&self, at: FileAddress) -> bool {
        let size = u64::from(self.address_size());
        self.pointer_at(at).is_some_and(|value| {
            value.0 == 0 || value.0 >> (8 * size - 1) == 1 && value.0 % size == 0
        })
    }

    fn slot(&self, at: FileAddress) -> Option<Slot<'_>> {
        let Some(target) = self.pointer_at(at) else {
            let name = self.relocation_symbol(at)?;
            return (!name.starts_with("_ZTV") && !name.starts_with("_ZTI"))
                .then_some(Slot::Import(name));
        };
        let target =
            Some(self.code_address(target.0)).filter(|it| it.0 != 0 && self.is_code(*it))?;
        Some(self.import_name(target).map_or(Slot::Code(target), Slot::Import))
    }
}

fn kind_of_table(symbol: &str) -> Option<Bases> {
    let name = symbol.strip_prefix("_ZTV")?;
    KINDS.into_iter().find_map(|(own, kind)| (own == name).then_some(kind))
}

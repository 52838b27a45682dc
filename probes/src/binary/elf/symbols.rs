//! The symbol tables.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::ops::Range;

use object::{Object, ObjectSymbol, SymbolFlags, elf};

use super::span;
use crate::address::FileAddress;
use crate::binary::range_map::RangeMap;
use crate::binary::{Binary, Ranges};

/// A name that the binary defines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Symbol<'b> {
    /// As the linker knows it: mangled, without a version.
    pub name: &'b str,
    /// Where it starts; for a thread-local, its offset in the module's block.
    pub address: FileAddress,
    /// In bytes; 0 if unknown.
    pub size: u64,
    /// What it names.
    pub kind: SymbolKind,
    /// Whether other files can refer to it.
    pub global: bool,
    /// Whether the linker could have chosen another definition, as of a C++ inline function.
    pub weak: bool,
    /// Of a local symbol: the name of the file that it was compiled from.
    pub unit: Option<&'b str>,
}

/// What a symbol names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymbolKind {
    /// Code.
    Function,
    /// A variable or a constant.
    Data,
    /// A variable of each thread.
    ThreadLocal,
    /// A function that chooses the real one when the program is loaded.
    Indirect,
    /// A label.
    Other,
}

impl Symbol<'_> {
    /// The bytes that it covers.
    pub fn range(&self) -> Range<FileAddress> {
        span(self.address.0, self.size)
    }
}

#[derive(Default)]
pub(in crate::binary) struct SymbolTable {
    defined: Vec<Symbol<'static>>,
    imported: Vec<&'static str>,
    /// The names of the files that were compiled into it.
    units: Vec<&'static str>,
    /// While it is read: the compiled file whose local symbols come next.
    unit: &'static str,
    /// ARM's mapping symbols by address: whether data starts there, or else code.
    mapping: Vec<(FileAddress, bool)>,
    by_address: OnceCell<RangeMap<usize>>,
    thread_locals: OnceCell<Vec<Symbol<'static>>>,
    /// The answers so far, since many requirements name one function.
    by_fragment: RefCell<HashMap<String, Vec<Symbol<'static>>>>,
    by_name: RefCell<HashMap<String, Option<Symbol<'static>>>>,
}

impl SymbolTable {
    fn read(binary: &Binary) -> Self {
        let full = match binary.file.symbol_table() {
            Some(_) => &binary.file,
            None => binary.debug_object(),
        };
        let mut table = Self::default();
        for symbol in full.symbols().chain(binary.file.dynamic_symbols()) {
            table.add(binary, &symbol);
        }
        table.mapping.sort_unstable();
        table
    }

    fn add(&mut self, binary: &Binary, symbol: &object::Symbol<'static, '_>) {
        let (Ok(name), SymbolFlags::Elf { st_info, .. }) = (symbol.name(), symbol.flags()) else {
            return;
        };
        let name = name.split_once('@').map_or(name, |(name, _version)| name);
        let mut address = FileAddress(symbol.address());
        if st_info.st_type() == elf::STT_FILE {
            self.unit = crate::binary::last_name(name);
            return self.units.push(self.unit);
        }
        if name.is_empty() {
            return;
        }
        if symbol.is_undefined() {
            return self.imported.push(name);
        }
        if binary.architecture().abi().has_mapping_symbols
            && let Some(mapping @ ("$a" | "$t" | "$x" | "$d")) = name.split('.').next()
        {
            // Debug sections have mapping symbols too, at addresses that mean nothing.
            if symbol.section_index().is_some_and(|index| holds_code(binary, index)) {
                self.mapping.push((address, mapping == "$d"));
            }
            return;
        }
        let kind = match st_info.st_type() {
            elf::STT_FUNC => SymbolKind::Function,
            elf::STT_GNU_IFUNC => SymbolKind::Indirect,
            elf::STT_OBJECT | elf::STT_COMMON => SymbolKind::Data,
            elf::STT_TLS => SymbolKind::ThreadLocal,
            elf::STT_NOTYPE => SymbolKind::Other,
            _ => return,
        };
        if matches!(kind, SymbolKind::Function | SymbolKind::Indirect) {
            address = binary.code_address(address.0);
        }
        self.defined.push(Symbol {
            name,
            address,
            size: symbol.size(),
            kind,
            global: symbol.is_global(),
            weak: symbol.is_weak(),
            unit: Some(self.unit).filter(|unit| symbol.is_local() && !unit.is_empty()),
        });
    }

    fn covering(&self, address: FileAddress) -> impl Iterator<Item = Symbol<'_>> {
        let by_address = self.by_address.get_or_init(|| {
            let placed = self
                .defined
                .iter()
                .enumerate()
                .filter(|(_, symbol)| symbol.kind != SymbolKind::ThreadLocal);
            placed
                .map(|(index, symbol)| (span(symbol.address.0, symbol.size.max(1)), index))
                .collect()
        });
        by_address.at(address).filter_map(|&index| self.defined.get(index).copied())
    }
}

fn holds_code(binary: &Binary, index: object::SectionIndex) -> bool {
    let section = binary.file.section_by_index(index);
    section.is_ok_and(|section| object::ObjectSection::kind(&section) == object::SectionKind::Text)
}

impl Binary {
    fn symbol_table(&self) -> &SymbolTable {
        self.symbols.get_or_init(|| SymbolTable::read(self))
    }

    /// Every defined symbol. One that is exported comes twice.
    pub fn symbols(&self) -> impl Iterator<Item = Symbol<'_>> {
        self.symbol_table().defined.iter().copied()
    }

    /// The symbols of thread-locals.
    pub(in crate::binary) fn thread_local_symbols(&self) -> &[Symbol<'_>] {
        let table = self.symbol_table();
        let all = table.defined.iter().filter(|it| it.kind == SymbolKind::ThreadLocal);
        table.thread_locals.get_or_init(|| all.copied().collect())
    }

    /// The defined symbols whose raw name holds `fragment`.
    pub(in crate::binary) fn symbols_containing(&self, fragment: &str) -> Vec<Symbol<'_>> {
        let table = self.symbol_table();
        let search = || {
            let finder = memchr::memmem::Finder::new(fragment);
            table
                .defined
                .iter()
                .filter(|it| finder.find(it.name.as_bytes()).is_some())
                .copied()
                .collect()
        };
        table.by_fragment.borrow_mut().entry(fragment.to_owned()).or_insert_with(search).clone()
    }

    /// The raw names that it takes from other modules.
    pub fn imports(&self) -> impl Iterator<Item = &str> {
        self.symbol_table().imported.iter().copied()
    }

    /// The names of the files that were compiled into it, as far as its symbols tell.
    pub fn compiled_files(&self) -> impl Iterator<Item = &str> {
        self.symbol_table().units.iter().copied()
    }

    /// Whether it defines a C++ class with virtual methods.
    pub fn has_virtual_tables(&self) -> bool {
        self.symbols().any(|symbol| symbol.name.starts_with("_ZTV"))
    }

    /// Whether it has symbols for more than what it exports.
    pub fn has_local_symbols(&self) -> bool {
        self.symbols().any(|symbol| !symbol.global && symbol.kind == SymbolKind::Function)
    }

    /// The defined symbol of that raw name, a global one before a local one.
    pub fn symbol(&self, name: &str) -> Option<Symbol<'_>> {
        let table = self.symbol_table();
        let search = || {
            let namesakes = table.defined.iter().filter(|it| it.name == name);
            namesakes.min_by_key(|symbol| !symbol.global).copied()
        };
        *table.by_name.borrow_mut().entry(name.to_owned()).or_insert_with(search)
    }

    /// The symbol that covers `address`; of aliases, the most public one.
    pub fn symbol_at(&self, address: FileAddress) -> Option<Symbol<'_>> {
        self.symbol_table().covering(address).min_by_key(|symbol| {
            let underscores = symbol.name.bytes().take_while(|&byte| byte == b'_').count();
            (
                symbol.kind == SymbolKind::Other,
                address.0 - symbol.address.0,
                !symbol.global,
                underscores,
                symbol.name,
            )
        })
    }

    /// All names for `address`: aliases, and functions that were folded into one.
    pub fn symbols_starting_at(&self, address: FileAddress) -> Vec<Symbol<'_>> {
        let mut found: Vec<_> = self
            .symbol_table()
            .covering(address)
            .filter(|symbol| symbol.address == address)
            .collect();
        found.sort_by_key(|symbol| symbol.name);
        found.dedup_by_key(|symbol| symbol.name);
        found
    }

    /// Whether local functions of one name, from different units, start at `address`.
    pub(in crate::binary) fn has_namesakes_at(&self, address: FileAddress) -> bool {
        let starting = self.symbol_table().covering(address).filter(|it| it.address == address);
        let local: Vec<_> =
            starting.filter(|it| !it.global && it.kind == SymbolKind::Function).collect();
        local.iter().any(|one| local.iter().any(|it| it.name == one.name && it.unit != one.unit))
    }

    /// The parts of `range` that hold literal pools and jump tables, on ARM.
    pub fn data_in_code(&self, range: Range<FileAddress>) -> Ranges {
        let mapping = &self.symbol_table().mapping;
        let first =
            mapping.partition_point(|&(address, _)| address <= range.start).saturating_sub(1);
        (first..)
            .map_while(|index| Some((*mapping.get(index)?, mapping.get(index + 1))))
            .take_while(|((start, _), _)| *start < range.end)
            .filter(|((_, is_data), _)| *is_data)
            .map(|((start, _), next)| {
                start.max(range.start)..next.map_or(range.end, |next| next.0.min(range.end))
            })
            .filter(|data| !data.is_empty())
            .collect()
    }
}

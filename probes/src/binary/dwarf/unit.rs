//! One unit of debug information, and the tree of its entries.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use gimli::{AttributeValue, DebugInfoOffset, UnitOffset};

use super::lines::{FileTable, LineTable};
use super::optimised::Evidence;
use super::scopes::Declared;
use super::{Die, DieId, Stored, StoredValue};
use crate::binary::Binary;
use crate::binary::range_map::RangeMap;

/// Entries nested deeper than this are taken for damage, and end their unit.
const MAX_DEPTH: usize = 1000;

/// The language of a unit's source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Language {
    /// C.
    C,
    /// C++.
    Cpp,
    /// Rust.
    Rust,
    /// Assembly, or anything else.
    Other,
}

/// What compiled a unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Compiler {
    /// gcc or g++.
    Gcc,
    /// clang or clang++.
    Clang,
    /// rustc.
    Rustc,
    /// An assembler, or anything else.
    Other,
}

pub(super) struct UnitData {
    pub index: u32,
    pub sections: Arc<gimli::Dwarf<Stored>>,
    pub dwarf: gimli::Unit<Stored>,
    pub line_program: Option<gimli::DebugLineOffset>,
    /// The units that a section offset in this one can lead to.
    pub neighbours: Range<usize>,
    /// For a split unit: its half in the binary, which has the lines and the address ranges.
    pub skeleton: Option<u32>,
    /// For a skeleton: its half with the entries.
    pub split: Option<u32>,
    language: OnceCell<Language>,
    tree: OnceCell<Vec<TreeEntry>>,
    pub files: OnceCell<FileTable>,
    pub lines: OnceCell<LineTable>,
    pub subprograms: OnceCell<RangeMap<DieId>>,
    pub declared: OnceCell<Vec<Declared>>,
    pub evidence: OnceCell<Evidence>,
    pub optimised: OnceCell<bool>,
    pub optimised_functions: RefCell<HashMap<DieId, bool>>,
}

/// An entry's place in its unit. The nodes of a unit are in the order of their offsets.
#[derive(Clone, Copy)]
pub(super) struct TreeEntry {
    pub offset: u32,
    /// The root is its own parent.
    pub parent: u32,
    /// The index after its last descendant.
    pub end: u32,
    pub tag: gimli::DwTag,
}

impl UnitData {
    pub fn new(
        index: u32,
        sections: Arc<gimli::Dwarf<Stored>>,
        mut dwarf: gimli::Unit<Stored>,
    ) -> Self {
        // Thousands of type units may share one table of files: do not keep a copy for each.
        let line_program = dwarf.line_program.take().map(|program| program.header().offset());
        Self {
            index,
            sections,
            dwarf,
            line_program,
            neighbours: 0..0,
            skeleton: None,
            split: None,
            language: OnceCell::new(),
            tree: OnceCell::new(),
            files: OnceCell::new(),
            lines: OnceCell::new(),
            subprograms: OnceCell::new(),
            declared: OnceCell::new(),
            evidence: OnceCell::new(),
            optimised: OnceCell::new(),
            optimised_functions: RefCell::default(),
        }
    }

    pub fn tree(&self) -> &[TreeEntry] {
        self.tree.get_or_init(|| {
            let mut nodes: Vec<TreeEntry> = Vec::new();
            let mut open: Vec<u32> = Vec::new();
            let Ok(mut entries) = self.dwarf.entries_raw(None) else { return nodes };
            while !entries.is_empty() && open.len() < MAX_DEPTH {
                let (offset, index) = (entries.next_offset().0 as u32, nodes.len() as u32);
                match entries.read_abbreviation() {
                    Ok(Some(shape)) if entries.skip_attributes(shape.attributes()).is_ok() => {
                        let parent = open.last().copied().unwrap_or(0);
                        nodes.push(TreeEntry { offset, parent, end: index + 1, tag: shape.tag() });
                        open.extend(shape.has_children().then_some(index));
                    }
                    Ok(None) => close(&mut nodes, open.pop()),
                    _ => break,
                }
            }
            open.into_iter().for_each(|index| close(&mut nodes, Some(index)));
            nodes
        })
    }
}

fn close(nodes: &mut [TreeEntry], index: Option<u32>) {
    let end = nodes.len() as u32;
    if let Some(node) = index.and_then(|index| nodes.get_mut(index as usize)) {
        node.end = end;
    }
}

/// What the compiler wrote for one source file, or for one type.
#[derive(Clone, Copy)]
pub struct Unit<'b> {
    pub(super) binary: &'b Binary,
    pub(super) data: &'b UnitData,
}

impl<'b> Unit<'b> {
    /// The binary that holds it.
    pub fn binary(self) -> &'b Binary {
        self.binary
    }

    /// The entry that holds all others.
    pub fn root(self) -> Die<'b> {
        let offset = self.data.dwarf.header.root_offset();
        self.die_at(offset).unwrap_or(Die::unreadable(self, offset))
    }

    /// Its DWARF version and the sizes of its addresses and offsets.
    pub fn encoding(self) -> gimli::Encoding {
        self.data.dwarf.encoding()
    }

    /// The language of its source.
    pub fn language(self) -> Language {
        *self.data.language.get_or_init(|| {
            // What `dwz` shares between units names no language.
            let stated = self.stated_language();
            stated
                .or_else(|| self.binary.units().find_map(Unit::stated_language))
                .unwrap_or(Language::Other)
        })
    }

    fn stated_language(self) -> Option<Language> {
        let AttributeValue::Language(language) = self.root().own_attr(gimli::DW_AT_language)?
        else {
            return None;
        };
        Some(match language.static_string().and_then(|name| name.strip_prefix("DW_LANG_")) {
            Some("Rust") => Language::Rust,
            Some("C" | "C89" | "C99" | "C11" | "C17" | "C23") => Language::C,
            Some(name) if name.starts_with("C_plus_plus") => Language::Cpp,
            _ => Language::Other,
        })
    }

    /// The compiler's name and version, and with gcc its options.
    pub fn producer(self) -> &'b str {
        self.root().string(gimli::DW_AT_producer).unwrap_or_default()
    }

    /// What compiled it.
    pub fn compiler(self) -> Compiler {
        match self.producer() {
            producer if producer.starts_with("GNU AS") => Compiler::Other,
            producer if producer.starts_with("GNU ") => Compiler::Gcc,
            producer if producer.contains("rustc version") => Compiler::Rustc,
            producer if producer.contains("clang") => Compiler::Clang,
            _ => Compiler::Other,
        }
    }

    /// An entry of its table of addresses, as `DW_OP_addrx` and `DW_OP_constx` name them.
    pub fn indexed_address(self, index: gimli::DebugAddrIndex<usize>) -> Option<u64> {
        self.binary.unless_damaged(self.data.sections.address(&self.data.dwarf, index))
    }

    /// The entry at an offset in this unit.
    pub fn die_at(self, offset: UnitOffset) -> Option<Die<'b>> {
        Die::read(self, offset)
    }

    /// The entry at an offset in the section that holds this unit.
    pub fn die_at_section_offset(self, offset: DebugInfoOffset) -> Option<Die<'b>> {
        self.binary.die(self.resolve(AttributeValue::DebugInfoRef(offset))?)
    }

    /// The entry that a reference in this unit leads to.
    pub(in crate::binary) fn resolve(self, reference: StoredValue) -> Option<DieId> {
        let info = self.binary.debug_info();
        let (units, offset) = match reference {
            AttributeValue::UnitRef(offset) => return Some(self.id_at(offset)),
            AttributeValue::DebugTypesRef(signature) => {
                return info.signatures.get(&signature).copied();
            }
            AttributeValue::DebugInfoRef(offset) => (&self.data.neighbours, offset),
            AttributeValue::DebugInfoRefSup(offset) => (&info.supplement, offset),
            _ => return None,
        };
        let units = info.units.get(units.clone())?;
        let holder = units.get(
            units
                .partition_point(|unit| unit.dwarf.header.offset().0 <= offset.0)
                .checked_sub(1)?,
        )?;
        Some(DieId::new(holder.index, offset.to_unit_offset(&holder.dwarf.header)?))
    }

    pub(in crate::binary) fn id_at(self, offset: UnitOffset) -> DieId {
        DieId::new(self.data.index, offset)
    }

    /// Its entries in the order of the file, for one quick pass.
    pub(in crate::binary) fn entries(self) -> gimli::Result<gimli::EntriesRaw<'b, Stored>> {
        self.data.dwarf.entries_raw(None)
    }

    pub(in crate::binary) fn text(self, value: StoredValue) -> Option<&'static [u8]> {
        let text = self.data.sections.attr_string(&self.data.dwarf, value);
        Some(self.binary.unless_damaged(text)?.slice())
    }

    /// Bytes that start with the text, and may go on behind a zero. Finding them touches none of them.
    pub(in crate::binary) fn text_onwards(self, value: StoredValue) -> Option<&'static [u8]> {
        let strings = gimli::Section::reader(&self.data.sections.debug_str).slice();
        match value {
            gimli::AttributeValue::DebugStrRef(offset)
                if offset.0 < strings.len() && strings.ends_with(&[0]) =>
            {
                Some(&strings[offset.0..])
            }
            _ => self.text(value),
        }
    }

    /// The half that has the lines and the address ranges: itself, unless it is split.
    pub(super) fn linked_half(self) -> Self {
        self.data.skeleton.and_then(|index| self.binary.unit(index)).unwrap_or(self)
    }

    /// The compiler's working directory.
    pub(super) fn build_folder(self) -> &'b [u8] {
        self.linked_half().data.dwarf.comp_dir.map(|folder| folder.slice()).unwrap_or_default()
    }
}

impl PartialEq for Unit<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.data, other.data)
    }
}

impl Eq for Unit<'_> {}

impl fmt::Debug for Unit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Unit").field(&self.root().name()).finish()
    }
}

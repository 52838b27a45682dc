//! Source files, and the line tables that tie instructions to them.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashSet};
use std::fmt;
use std::ops::{Range, RangeInclusive};
use std::path::PathBuf;
use std::rc::Rc;

use super::debug_file::as_path;
use super::{Stored, Unit};
use crate::address::FileAddress;
use crate::binary::range_map::RangeMap;
use crate::binary::{Binary, last_name, path_ends_with};

/// A file that the compiler read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SourceFile {
    /// Where it was at that time.
    pub path: PathBuf,
    /// The checksum of what it held, if the compiler recorded one.
    pub md5: Option<[u8; 16]>,
}

impl SourceFile {
    /// Whether its path ends in those whole components.
    pub fn ends_with(&self, suffix: &str) -> bool {
        path_ends_with(&self.path, suffix)
    }
}

/// A point in a source file.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SourceLocation {
    /// The file.
    pub file: Rc<SourceFile>,
    /// From 1.
    pub line: u32,
    /// In bytes, from 1; 0 if the compiler gave none.
    pub column: u32,
}

impl fmt::Display for SourceLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file.path.file_name().unwrap_or_default().display(), self.line)?;
        if self.column > 0 { write!(f, ":{}", self.column) } else { Ok(()) }
    }
}

/// One row of a line table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LineRow {
    /// Its first instruction.
    pub address: FileAddress,
    /// Where the next row starts, which may be at `address` too.
    pub end: FileAddress,
    /// `None` if the table names a file that it does not list.
    pub file: Option<Rc<SourceFile>>,
    /// From 1; 0 for code that belongs to no line.
    pub line: u32,
    /// In bytes, from 1; 0 if the compiler gave none.
    pub column: u32,
    /// Whether the compiler recommends a breakpoint here.
    pub is_stmt: bool,
    /// Whether the function's frame is set up here.
    pub prologue_end: bool,
    /// Whether the function starts to take its frame down here.
    pub epilogue_begin: bool,
    /// Tells apart the blocks of one source position.
    pub discriminator: u32,
}

/// A unit's files by their number. Paths are put together when they are asked for.
#[derive(Default)]
pub(super) struct FileTable {
    program: Option<gimli::IncompleteLineProgram<Stored>>,
    files: Vec<OnceCell<Option<Rc<SourceFile>>>>,
}

/// A unit's runs of rows. The last row of each only marks its end.
pub(super) struct LineTable(RangeMap<Vec<Row>>);

struct Row {
    address: FileAddress,
    file: u32,
    line: u32,
    column: u32,
    discriminator: u32,
    is_stmt: bool,
    prologue_end: bool,
    epilogue_begin: bool,
}

impl<'b> Unit<'b> {
    fn file_table(self) -> &'b FileTable {
        let data = self.linked_half().data;
        data.files.get_or_init(|| {
            let dwarf = &data.dwarf;
            let read = |offset| {
                let (lines, size) = (&data.sections.debug_line, dwarf.address_size());
                self.binary.unless_damaged(lines.program(offset, size, dwarf.comp_dir, dwarf.name))
            };
            let Some(program) = data.line_program.and_then(read) else {
                return FileTable::default();
            };
            // Before DWARF 5 the numbers start at 1.
            let count =
                program.header().file_names().len() + usize::from(program.header().version() < 5);
            FileTable { program: Some(program), files: vec![OnceCell::new(); count] }
        })
    }

    pub(super) fn file(self, number: u64) -> Option<Rc<SourceFile>> {
        let table = self.file_table();
        let read = || {
            let header = table.program.as_ref()?.header();
            let entry = header.file(number).filter(|_| number > 0 || header.version() >= 5)?;
            let text = |value| self.linked_half().text(value);
            // Folder 0 is the build folder itself, which must not be joined twice if it is relative.
            let folder = entry.directory(header).and_then(text).unwrap_or_default();
            let is_build_folder = as_path(folder) == as_path(self.build_folder());
            let base = if is_build_folder { &[] } else { self.build_folder() };
            let path = self.binary.source_path(&[base, folder, text(entry.path_name())?]);
            let md5 = Some(*entry.md5()).filter(|md5| header.file_has_md5() && *md5 != [0; 16]);
            Some(Rc::new(SourceFile { path, md5 }))
        };
        table.files.get(usize::try_from(number).ok()?)?.get_or_init(read).clone()
    }

    /// The files that it has code or declarations from.
    pub fn source_files(self) -> Vec<Rc<SourceFile>> {
        self.files_ending_with("").into_iter().map(|(_, file)| file).collect()
    }

    /// Whether it has code or declarations from a file whose path ends in `suffix`.
    pub(in crate::binary) fn uses_file(self, suffix: &str) -> bool {
        !self.files_ending_with(suffix).is_empty()
    }

    /// The file that the compiler was given. In Rust, the name of the unit follows.
    pub(in crate::binary) fn path(self) -> PathBuf {
        let name = self.root().name().unwrap_or_default();
        self.binary.source_path(&[self.build_folder(), name.as_bytes()])
    }

    /// Of a Rust unit: the file that its crate starts in.
    pub fn crate_file(self) -> Option<PathBuf> {
        self.crate_root().map(|(folder, root)| self.binary.source_path(&[folder, root.as_bytes()]))
    }

    /// The files whose path ends in `suffix`, with their numbers.
    pub(super) fn files_ending_with(self, suffix: &str) -> Vec<(u32, Rc<SourceFile>)> {
        let table = self.file_table();
        let Some(program) = &table.program else { return Vec::new() };
        // Putting a path together is slow, so most are ruled out by their end.
        let last = last_name(suffix).as_bytes();
        let may_fit = |name: &[u8]| {
            let end = name.get(name.len().saturating_sub(last.len())..).unwrap_or_default();
            end.eq_ignore_ascii_case(last) || !last.is_ascii()
        };
        (0..table.files.len() as u32)
            .filter(|&number| {
                let name = program
                    .header()
                    .file(number.into())
                    .and_then(|entry| self.linked_half().text(entry.path_name()));
                name.is_some_and(may_fit)
            })
            .filter_map(|number| {
                Some((number, self.file(number.into()).filter(|file| file.ends_with(suffix))?))
            })
            .collect()
    }

    fn line_table(self) -> &'b LineTable {
        self.data.lines.get_or_init(|| {
            let mut sequences = Vec::new();
            let mut current: Vec<Row> = Vec::new();
            let mut rows =
                self.file_table().program.clone().map(gimli::IncompleteLineProgram::rows);
            while let Some((_, row)) =
                rows.as_mut().and_then(|it| self.binary.unless_damaged(it.next_row())?)
            {
                let narrow = |number: u64| u32::try_from(number).unwrap_or(0);
                current.push(Row {
                    address: self.binary.code_address(row.address()),
                    file: u32::try_from(row.file_index()).unwrap_or(u32::MAX),
                    line: row.line().map_or(0, |line| narrow(line.get())),
                    column: match row.column() {
                        gimli::ColumnType::LeftEdge => 0,
                        gimli::ColumnType::Column(column) => narrow(column.get()),
                    },
                    discriminator: narrow(row.discriminator()),
                    is_stmt: row.is_stmt(),
                    prologue_end: row.prologue_end(),
                    epilogue_begin: row.epilogue_begin(),
                });
                if row.end_sequence() {
                    let sequence = std::mem::take(&mut current);
                    let code = sequence
                        .first()
                        .and_then(|first| self.binary.live_code(first.address.0, row.address()));
                    sequences.extend(code.map(|code| (code, sequence)));
                }
            }
            if !current.is_empty() {
                self.binary.note_damage("a line table has no end");
            }
            LineTable(sequences.into_iter().collect())
        })
    }

    fn rows(self, range: &Range<FileAddress>) -> Vec<LineRow> {
        let mut found = Vec::new();
        for sequence in self.line_table().0.overlapping(range.clone()) {
            let after = sequence.partition_point(|row| row.address <= range.start);
            let start =
                sequence.get(after.saturating_sub(1)).map_or(range.start, |row| row.address);
            let rows = &sequence[sequence.partition_point(|row| row.address < start)..];
            let end = sequence.last().map_or(range.end, |last| last.address.min(range.end));
            let spans =
                rows.iter().zip(rows.iter().skip(1)).take_while(|(row, _)| row.address < end);
            found.extend(spans.map(|(row, next)| LineRow {
                address: row.address,
                end: next.address,
                file: self.file(row.file.into()),
                line: row.line,
                column: row.column,
                is_stmt: row.is_stmt,
                prologue_end: row.prologue_end,
                epilogue_begin: row.epilogue_begin,
                discriminator: row.discriminator,
            }));
        }
        found
    }

    /// The code of each row that lies in one of `files`, by number, and in `lines`.
    pub(super) fn code_of_lines(
        self,
        files: &[u32],
        lines: &RangeInclusive<u32>,
    ) -> Vec<Range<FileAddress>> {
        let spans =
            self.line_table().0.values().flat_map(|rows| rows.iter().zip(rows.iter().skip(1)));
        spans
            .filter(|(row, _)| lines.contains(&row.line) && files.contains(&row.file))
            .map(|(row, next)| row.address..next.address)
            .collect()
    }
}

impl Binary {
    /// The rows for `range` in address order, from those that cover its start.
    pub fn line_rows(&self, range: Range<FileAddress>) -> Vec<LineRow> {
        let mut rows = Vec::new();
        for unit in self.units_overlapping(range.clone()) {
            // A function that several units define is described by each; the first one counts.
            rows.extend(
                unit.rows(&range)
                    .into_iter()
                    .filter(|row| self.unit_at(row.address).is_none_or(|it| it == unit)),
            );
        }
        rows.sort_by_key(|row| row.address);
        rows
    }

    /// Where the instruction at `address` stands in the source.
    pub fn location(&self, address: FileAddress) -> Option<SourceLocation> {
        let row = self
            .unit_at(address)?
            .rows(&(address..address.offset(1)))
            .pop()
            .filter(|row| row.line > 0)?;
        Some(SourceLocation { file: row.file?, line: row.line, column: row.column })
    }

    /// The files that its Rust crates start in.
    pub fn crate_files(&self) -> BTreeSet<PathBuf> {
        self.units().filter_map(Unit::crate_file).collect()
    }

    /// The files whose path ends in `suffix`, each path once. An empty suffix gives all.
    pub fn source_files(&self, suffix: &str) -> Vec<Rc<SourceFile>> {
        // Most units name the same files, and comparing paths is slow.
        let mut seen = HashSet::new();
        let files: BTreeSet<_> = self
            .units()
            .flat_map(|unit| unit.files_ending_with(suffix))
            .map(|(_, file)| file)
            .filter(|file| seen.insert((file.path.as_os_str().to_owned(), file.md5)))
            .collect();
        // Of one path's entries, one with a checksum sorts last.
        let mut files: Vec<_> = files.into_iter().rev().collect();
        files.dedup_by(|later, earlier| later.path == earlier.path);
        files.reverse();
        files
    }
}

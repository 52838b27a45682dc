//! Where the functions, lines and branches of the program's own source are in its code.

use std::collections::HashSet;
use std::ops::Range;
use std::rc::Rc;

use super::Placer;
use super::code::{Code, Phase};
use crate::address::FileAddress;
use crate::binary::{
    Die, Language, LineRow, SourceFile, SourceLocation, SymbolKind, is_own_source,
};
use crate::isa::{self, Flow, Guard};

/// Parts of the symbols that a compiler's own checks call when they fail.
const FAILED_CHECKS: [&str; 6] = [
    "__stack_chk_fail",
    "panic_bounds_check",
    "panic_const_",
    "panic_misaligned_pointer_dereference",
    "panic_null_pointer_dereference",
    "_Unwind_Resume",
];

/// The most instructions that lead up to such a call.
const LONGEST_FAILURE: usize = 12;

/// The most words of a static that are searched for the addresses of functions.
const LONGEST_TABLE: usize = 4096;

/// One out-of-line copy of one of the program's own functions.
pub struct CodeMap {
    /// Its path without generic arguments.
    pub name: String,
    /// Where the source defines it.
    pub declared_at: SourceLocation,
    /// Tells the C or C++ unit that has it from the binary's others. In Rust, the name of its crate.
    pub unit: Rc<str>,
    /// Whether it is defined in the file that the C or C++ compiler was given.
    pub is_in_main_file: bool,
    /// Its first instruction. One that the linker discarded has none.
    pub entry: Option<FileAddress>,
    /// Whether its code runs just when its source says so. If not, only an entering means anything.
    pub is_exact: bool,
    /// Each instruction at which a line's code may begin to run.
    pub lines: Vec<(FileAddress, SourceLocation)>,
    /// Those that its source has, and the compiler's own that cannot be told from them.
    pub branches: Vec<Branch>,
}

/// An instruction that can pass control to several others.
pub struct Branch {
    /// The instruction.
    pub address: FileAddress,
    /// Where it stands in the source.
    pub location: SourceLocation,
    /// If this holds the first arm is taken, and else the second. A jump table has none.
    pub guard: Option<Guard>,
    /// Its ways on.
    pub arms: Vec<Arm>,
}

/// One way on from a [`Branch`].
pub struct Arm {
    /// Where it leads.
    pub target: FileAddress,
    /// Whether nothing else leads there, so that arriving there shows that it was taken.
    pub is_only_way: bool,
}

/// `usual` is one of the program's own files, and that of most rows.
fn own_location(row: &LineRow, usual: &Rc<SourceFile>) -> Option<SourceLocation> {
    let is_own = |file: &Rc<SourceFile>| Rc::ptr_eq(file, usual) || is_own_source(&file.path);
    let file = row.file.clone().filter(|file| row.line > 0 && is_own(file))?;
    Some(SourceLocation { file, line: row.line, column: row.column })
}

impl Code {
    /// Whether the instruction can be reached otherwise than from the one before it, or begins a handler.
    fn is_jumped_to(&self, index: usize) -> bool {
        let follows =
            |before: usize| before + 1 == index && self.phases[before] != Phase::Unwinding;
        !matches!(self.predecessors[index][..], [before] if follows(before))
    }

    fn fails_check(&self, start: usize) -> bool {
        let only_successor = |&index: &usize| match self.successors[index][..] {
            [next] if !self.is_call(index) => Some(next),
            _ => None,
        };
        let last = std::iter::successors(Some(start), only_successor).take(LONGEST_FAILURE).last();
        let symbol = last.and_then(|index| self.destination(index)).and_then(|to| {
            let (isa::Destination::Direct(at) | isa::Destination::Slot(at)) = to else {
                return None;
            };
            let in_slot = || self.binary.pointer_at(at).filter(|_| !self.binary.is_code(at));
            let symbol = || Some(self.binary.symbol_at(in_slot().unwrap_or(at))?.name);
            symbol().or_else(|| self.binary.import_name(at))
        });
        symbol.is_some_and(|symbol| FAILED_CHECKS.iter().any(|part| symbol.contains(part)))
    }

    fn branch(&self, index: usize, location: &SourceLocation) -> Option<Branch> {
        let instruction = &self.instructions[index];
        let mut targets = self.successors[index].clone();
        match instruction.flow {
            Flow::Table(_) => {
                targets.sort_unstable();
                targets.dedup();
            }
            _ if instruction.guard.is_none() => return None,
            _ => {}
        }
        if targets.len() < 2 || targets.iter().any(|&target| self.fails_check(target)) {
            return None;
        }
        let arm = |target: usize| Arm {
            target: self.instructions[target].address,
            is_only_way: !self.has_unknown_edges
                && target != self.entry
                && self.predecessors[target].iter().all(|&from| from == index),
        };
        Some(Branch {
            address: instruction.address,
            location: location.clone(),
            guard: instruction.guard,
            arms: targets.into_iter().map(arm).collect(),
        })
    }

    fn map(&self, map: &mut CodeMap) {
        // The lines that must have begun for the instruction at hand to run.
        let mut begun = HashSet::new();
        let dispatch = self.dispatch();
        for row in &self.rows {
            let location = own_location(row, &map.declared_at.file);
            for index in self.indices(&(row.address..row.end)) {
                let address = self.instructions[index].address;
                let is_jumped_to = self.is_jumped_to(index);
                if is_jumped_to {
                    begun.clear();
                }
                let Some(location) = location.as_ref() else { continue };
                if self.phases[index] == Phase::Unwinding {
                    continue;
                }
                // A jump in the middle of a row is often one that the compiler gave no position.
                let is_jump = self.is_loosely_positioned(index)
                    && self.instructions[index].flow != Flow::Next;
                let may_begin = address == row.address || is_jumped_to && !is_jump;
                if may_begin && begun.insert((Rc::as_ptr(&location.file), location.line)) {
                    map.lines.push((address, location.clone()));
                }
                map.branches
                    .extend(self.branch(index, location).filter(|_| Some(index) != dispatch));
            }
        }
    }
}

impl Placer {
    /// The program's own functions. Nothing of this is kept, since most of it is needed only once.
    pub fn code_maps(&self) -> Vec<CodeMap> {
        let mut entries = HashSet::new();
        let functions = self.binary.own_units().flat_map(|unit| unit.functions());
        functions.filter_map(|function| self.code_map(function, &mut entries)).collect()
    }

    /// `known` holds what has been mapped, since every unit that has an inline function describes it.
    fn code_map(
        &self,
        die: Die<'_>,
        known: &mut HashSet<(FileAddress, String)>,
    ) -> Option<CodeMap> {
        let is_lambda = die.name().is_some_and(|name| name.starts_with("operator()"));
        if die.flag(gimli::DW_AT_artificial) && !is_lambda {
            return None;
        }
        // gcc does not say where a lambda is declared.
        let declared_at =
            die.declared_at().or_else(|| self.binary.location(die.ranges().first()?.start));
        let declared_at = declared_at.filter(|at| at.line > 0 && is_own_source(&at.file.path))?;
        let function = self.binary.function(die.id());
        let unit = die.origin().unit();
        let is_rust = unit.language() == Language::Rust;
        let of_crate = is_rust.then(|| die.origin().scopes().last()?.name()).flatten();
        let main_file = unit.root().name().filter(|_| !is_rust);
        let mut map = CodeMap {
            name: die.plain_name(),
            unit: of_crate.map_or_else(|| format!("{:?}", unit.root().id()).into(), Rc::from),
            is_in_main_file: main_file.is_some_and(|name| declared_at.file.ends_with(name)),
            declared_at,
            entry: function.as_ref().map(|function| function.entry),
            is_exact: self.trust_optimised || !die.is_optimised(),
            lines: Vec::new(),
            branches: Vec::new(),
        };
        let Some(function) = function else { return Some(map) };
        if !known.insert((function.entry, map.name.clone())) {
            return None;
        }
        let is_shared = !self.trust_optimised && !self.binary.folded_with(&function).is_empty();
        if is_shared || self.is_run_by_loader(&function) {
            (map.entry, map.is_exact) = (None, false);
        }
        let ranges = function.ranges.clone();
        match map.is_exact.then(|| Code::new(&self.binary, function, &self.callees)) {
            Some(Ok(code)) => code.map(&mut map),
            _ => {
                let rows = ranges.into_iter().flat_map(|range| self.binary.line_rows(range));
                map.lines = rows
                    .filter_map(|row| {
                        Some((row.address, own_location(&row, &map.declared_at.file)?))
                    })
                    .collect();
                map.is_exact = false;
            }
        }
        Some(map)
    }

    /// The text of a source file, if it is the one that was compiled.
    pub fn compiled_text(&self, file: &Rc<SourceFile>) -> Option<String> {
        Some(String::from_utf8_lossy(self.sources.file(file).ok()?.text.bytes()).into_owned())
    }

    /// Adds to `reached` the entry of each function that `code` calls, takes the address of or uses
    /// a table with, and so on from those. Returns the names that they take from other files.
    pub fn reach(
        &self,
        mut code: Vec<Range<FileAddress>>,
        reached: &mut HashSet<FileAddress>,
    ) -> Vec<String> {
        let (binary, mut imports, mut seen) = (&*self.binary, Vec::new(), HashSet::new());
        let Some(isa) = isa::of(binary.architecture()) else { return imports };
        let mut tables = HashSet::new();
        while let Some(range) = code.pop() {
            let targets = isa.references(binary, range).into_iter().map(|(target, _)| target);
            let with_table = |target: FileAddress| {
                let table = binary.symbol_at(target).filter(|it| it.kind == SymbolKind::Data);
                let words =
                    table.filter(|it| tables.insert(it.address)).into_iter().flat_map(|it| {
                        (it.address.0..it.range().end.0).step_by(binary.address_size().into())
                    });
                words.take(LONGEST_TABLE).map(FileAddress).chain([target])
            };
            for target in targets.flat_map(with_table).filter(|&target| seen.insert(target)) {
                let called = match binary.is_code(target) {
                    true => Some(target),
                    false => binary.pointer_at(target),
                };
                let symbol = called.and_then(|address| binary.symbol_at(address));
                let function = symbol.filter(|symbol| symbol.kind == SymbolKind::Function);
                if function.is_none() {
                    imports.extend(binary.import_name(target).map(str::to_owned));
                }
                code.extend(function.filter(|it| reached.insert(it.address)).map(|it| it.range()));
            }
        }
        imports
    }
}

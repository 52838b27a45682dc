//! A function's code with the source position of each instruction, as one copy of a function sees it.

use std::rc::Rc;

use super::code::{Code, Phase};
use super::{Instance, Probe};
use crate::binary::{Binary, Compiler, Die, Function, SourceLocation};
use crate::source::SourceSpan;

/// What an instruction is to a host.
#[derive(Clone)]
pub enum Attribution {
    /// It has no line, sets up the frame, or runs only while unwinding.
    Nowhere,
    /// It belongs to the function into which the host was inlined.
    Outside,
    At(SourceLocation),
    /// It belongs to a function that was inlined by a call at that position.
    Inlined(SourceLocation),
}

/// An out-of-line function or an inlined copy.
pub struct Host {
    pub function: Function,
    /// The last part of its path, without generic arguments.
    pub name: String,
    pub code: Rc<Code>,
    pub attributions: Vec<Attribution>,
    /// The names of what was inlined into it, at any depth.
    pub inlined_names: Vec<String>,
    /// For each instruction, the one at which its row starts.
    row_starts: Vec<usize>,
}

/// `f` for `f<int>`.
pub fn plain_name(die: Die<'_>) -> &str {
    let name = die.name().unwrap_or_default();
    if name.starts_with("operator") { name } else { name.split('<').next().unwrap_or(name) }
}

impl Host {
    pub fn new(binary: &Binary, function: Function, code: Rc<Code>) -> Self {
        let die = binary.die(function.die);
        let mut host = Self {
            name: die.map(plain_name).unwrap_or_default().to_owned(),
            attributions: vec![Attribution::Nowhere; code.len()],
            row_starts: (0..code.len()).collect(),
            inlined_names: Vec::new(),
            function,
            code: Rc::clone(&code),
        };
        for row in code.rows.iter().filter(|row| row.line > 0) {
            let Some(file) = &row.file else { continue };
            let indices = code.indices(&(row.address..row.end));
            for index in indices.clone() {
                let address = code.instructions[index].address;
                host.row_starts[index] = indices.start;
                host.attributions[index] =
                    match host.function.ranges.iter().any(|range| range.contains(&address)) {
                        true => Attribution::At(SourceLocation {
                            file: Rc::clone(file),
                            line: row.line,
                            column: row.column,
                        }),
                        false => Attribution::Outside,
                    };
            }
        }
        die.into_iter().for_each(|die| host.attribute_inlined_code(die));
        let prologue = code.entry..code.body().filter(|_| !code.optimised).unwrap_or(code.entry);
        for index in (0..code.len())
            .filter(|index| code.phases[*index] != Phase::Normal || prologue.contains(index))
        {
            host.attributions[index] = Attribution::Nowhere;
        }
        if code.compiler == Compiler::Gcc && !code.optimised {
            host.disown_inherited_code();
        }
        host
    }

    /// gcc writes no row for code without a position. Where code of another position jumps into the
    /// middle of a row, the rest of it is nobody's, unless that is the test of a macro's loop.
    fn disown_inherited_code(&mut self) {
        let code = Rc::clone(&self.code);
        for index in 0..code.len() {
            let (start, Attribution::At(location)) =
                (self.row_starts[index], &self.attributions[index])
            else {
                continue;
            };
            let is_other = |&from: &usize| {
                code.phases[from] == Phase::Normal && self.location(from) != Some(location)
            };
            if start == index || !code.predecessors[index].iter().any(is_other) {
                continue;
            }
            let rest = index
                ..(index..code.len())
                    .find(|&next| self.row_starts[next] != start)
                    .unwrap_or(code.len());
            let is_alike = |other: usize| self.location(other) == Some(location);
            let goes_back =
                |from: usize| code.successors[from].iter().any(|&to| to < index && is_alike(to));
            if !(index..code.len()).take_while(|&next| is_alike(next)).any(goes_back) {
                self.attributions[rest].fill(Attribution::Nowhere);
            }
        }
    }

    fn attribute_inlined_code(&mut self, function: Die<'_>) {
        let mut pending: Vec<_> = function.children().map(|child| (child, true)).collect();
        while let Some((die, is_outermost)) = pending.pop() {
            match die.tag() {
                gimli::DW_TAG_lexical_block
                | gimli::DW_TAG_try_block
                | gimli::DW_TAG_catch_block => {
                    pending.extend(die.children().map(|child| (child, is_outermost)));
                }
                gimli::DW_TAG_inlined_subroutine => {
                    self.inlined_names.push(plain_name(die).to_owned());
                    pending.extend(die.children().map(|child| (child, false)));
                    let site = die
                        .called_at()
                        .filter(|call| call.line > 0)
                        .map_or(Attribution::Nowhere, Attribution::Inlined);
                    for index in die
                        .ranges()
                        .iter()
                        .filter(|_| is_outermost)
                        .flat_map(|range| self.code.indices(range))
                    {
                        if matches!(self.attributions[index], Attribution::At(_)) {
                            self.attributions[index] = site.clone();
                        }
                    }
                }
                _ => {}
            }
        }
    }

    pub fn location(&self, index: usize) -> Option<&SourceLocation> {
        match &self.attributions[index] {
            Attribution::At(location) | Attribution::Inlined(location) => Some(location),
            Attribution::Nowhere | Attribution::Outside => None,
        }
    }

    /// Whether an instruction of the normal course has no position.
    pub fn is_unpositioned(&self, index: usize) -> bool {
        matches!(self.attributions[index], Attribution::Nowhere)
            && self.code.phases[index] == Phase::Normal
    }

    pub fn is_inlined(&self, index: usize) -> bool {
        matches!(self.attributions[index], Attribution::Inlined(_))
    }

    /// Whether the instruction may have its position only because the code before it has. gcc
    /// writes no row for code without a position, also where other code jumps to it.
    pub fn may_inherit(&self, index: usize) -> bool {
        self.code.compiler == Compiler::Gcc && self.row_starts[index] != index
    }

    /// An instance in this host with nothing but its probes and its code filled in.
    pub fn instance(&self, location: SourceSpan, probes: Vec<Probe>, code: &[bool]) -> Instance {
        Instance {
            function: self.function.die,
            name: self
                .code
                .binary
                .die(self.function.die)
                .map(Die::written_path)
                .unwrap_or_default(),
            location,
            is_function: false,
            entry: None,
            optimised: self.code.optimised,
            probes,
            code: self.code.ranges(code),
            exits_unobservable: None,
            locals: Vec::new(),
            future: None,
            marked: None,
        }
    }
}

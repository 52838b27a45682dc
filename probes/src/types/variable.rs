//! The variables of a function, and the program's statics.

use gimli::{Operation, constants as dw};

use super::convention::Convention;
use super::{Era, Frame, Link, Object, Place, Stage, Type, Types, location};
use crate::address::FileAddress;
use crate::binary::{Compiler, Die, DieId, Language};
use crate::machine::Register;
use crate::plan::{Expr, Op};

/// Blocks nest no deeper than this; Rust opens one for each `let`.
const MAX_BLOCK_DEPTH: usize = 1_000;

/// A variable that the debug information describes.
#[derive(Clone, Copy, Debug)]
pub struct Variable<'b> {
    die: Die<'b>,
    /// The innermost block around it, unless it is at its function's top level.
    block: Option<Die<'b>>,
    /// Its name, which a parameter may lack. A part that a Rust closure captured is called `whole__part`.
    pub name: &'b str,
    /// How it gets its value.
    pub storage: Storage,
    /// How many blocks lie around it.
    pub depth: usize,
}

/// How a variable gets its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// From the caller.
    Parameter,
    /// From the closure's environment.
    Captured,
    /// From the function's own code.
    Local,
    /// It outlives the call.
    Static,
}

impl<'b> Variable<'b> {
    /// Those of a function or an inlined copy, outer blocks first, without those of code inlined into it.
    pub fn of_function(function: Die<'b>) -> Vec<Self> {
        let mut found = Vec::new();
        let mut scopes = std::collections::VecDeque::from([(function, None, 0)]);
        let name = function.name().unwrap_or_default();
        let is_closure = name.starts_with("{closure") || function.is_async_body();
        // rustc describes an argument that it has optimised as a variable, outside the block of each `let`.
        let is_inlined_by_rustc = function.unit().compiler() == Compiler::Rustc
            && function.tag() == dw::DW_TAG_inlined_subroutine
            && function.is_optimised();
        while let Some((scope, block, depth)) = scopes.pop_front() {
            let own: Vec<_> = scope.children().collect();
            // A copy leaves out statics, and variables of which nothing is left.
            let origins: Vec<_> = own.iter().filter_map(|die| die.abstract_origin()).collect();
            let inherited = scope.abstract_origin().into_iter().flat_map(Die::children);
            let inherited = inherited
                .filter(|die| !origins.contains(die) && die.tag() != dw::DW_TAG_lexical_block);
            // Link-time optimisation gives a static its place in another copy of the function.
            let inherited = inherited
                .map(|die| die.own_definition().filter(|it| is_static(*it)).unwrap_or(die));
            for die in own.iter().copied().chain(inherited) {
                let storage = match die.tag() {
                    dw::DW_TAG_lexical_block if depth < MAX_BLOCK_DEPTH => {
                        scopes.push_back((
                            die,
                            Some(die).filter(|die| !die.ranges().is_empty()).or(block),
                            depth + 1,
                        ));
                        continue;
                    }
                    dw::DW_TAG_GNU_formal_parameter_pack => {
                        scopes.push_back((die, block, depth));
                        continue;
                    }
                    dw::DW_TAG_formal_parameter => Storage::Parameter,
                    dw::DW_TAG_variable
                        if die.is_declaration()
                            || die.flag(dw::DW_AT_artificial) && !is_binding(die) =>
                    {
                        continue;
                    }
                    dw::DW_TAG_variable if is_static(die) => Storage::Static,
                    dw::DW_TAG_variable if is_closure && depth == 0 => Storage::Captured,
                    dw::DW_TAG_variable if is_inlined_by_rustc && depth == 0 => Storage::Parameter,
                    dw::DW_TAG_variable => Storage::Local,
                    _ => continue,
                };
                let name = die.name().or((storage == Storage::Parameter).then_some(""));
                found.extend(name.map(|name| Self { die, block, name, storage, depth }));
            }
        }
        found
    }

    /// The statics that answer to `name`, which may be a path.
    pub fn statics(types: &'b Types, name: &str) -> Vec<Self> {
        types.binary().find_statics(name).into_iter().filter_map(Self::of_static).collect()
    }

    pub(super) fn of_static(die: Die<'b>) -> Option<Self> {
        Some(Self { die, block: None, name: die.name()?, storage: Storage::Static, depth: 0 })
    }

    /// Its entry in the debug information.
    pub fn die(&self) -> Die<'b> {
        self.die
    }

    /// Whether its block holds `pc`.
    pub fn covers(&self, pc: FileAddress) -> bool {
        self.block.is_none_or(|block| block.contains(pc))
    }

    /// The line and column of its declaration, each zero if not known.
    pub fn position(&self) -> (u32, u32) {
        // The unnamed variable that a structured binding takes apart comes just before its names.
        let of_whole = || {
            let before = self.die.parent()?.children().take_while(|other| *other != self.die);
            before.filter_map(Die::declared_at).last()
        };
        let at = if is_binding(self.die) { of_whole() } else { self.die.declared_at() };
        at.map_or((0, 0), |at| (at.line, at.column))
    }

    /// Whether a function declares it, in C or C++.
    pub fn is_in_function(&self) -> bool {
        let parent = self.die.origin().parent().map(Die::tag);
        matches!(parent, Some(dw::DW_TAG_subprogram | dw::DW_TAG_lexical_block))
    }

    /// Whether other units can name it.
    pub fn is_external(&self) -> bool {
        self.die.flag(dw::DW_AT_external)
    }

    /// Whether the linker dropped it, as far as the symbol table tells. Its address does not, if it is thread-local.
    pub fn is_discarded(&self) -> bool {
        self.die.linkage_name().is_some_and(|name| self.die.binary().symbol(name).is_none())
    }

    /// How far its one place lies from where the only pointer on the way there leads.
    pub fn offset_behind_pointer(&self) -> Option<u64> {
        let operations = first_operations(self.die);
        let mut parts = operations.split(|it| matches!(it, Operation::Deref { .. })).skip(1);
        let (Some(after), None) = (parts.next(), parts.next()) else { return None };
        after.iter().try_fold(0, |sum: u64, operation| match operation {
            Operation::PlusConstant { value } => sum.checked_add(*value),
            _ => None,
        })
    }

    /// Whether it is said to lie on the stack at `pc`, though its type may be passed by address.
    pub fn lacks_indirection(&self, types: &Types, pc: FileAddress) -> bool {
        let is_on_stack = match operations_at(self.die, pc).take(2).collect::<Vec<_>>()[..] {
            [Operation::FrameOffset { .. }] => true,
            [Operation::RegisterOffset { register, .. }] => {
                self.is_stack_pointer(Register(register.0))
            }
            _ => false,
        };
        let convention = match self.die.unit().language() {
            Language::Rust => Convention::rust(self.die, &|_| None),
            _ => Convention::c(self.die.binary()),
        };
        is_on_stack && convention.may_pass_by_address(&types.get(self.die.type_of()))
    }

    fn is_stack_pointer(&self, register: Register) -> bool {
        let isa = crate::isa::of(self.die.binary().architecture());
        isa.is_some_and(|isa| isa.stack_pointer() == register)
    }

    /// Whether its place changes with the instruction.
    pub fn moves(&self) -> bool {
        self.die.is_location_list(dw::DW_AT_location)
    }

    /// The registers that its one place is in or is reckoned from, each with whether it is in it.
    /// The stack pointer is left out.
    pub fn fixed_registers(&self) -> Vec<(Register, bool)> {
        let named =
            first_operations(self.die).into_iter().filter_map(|operation| match operation {
                Operation::Register { register } => Some((Register(register.0), true)),
                Operation::RegisterOffset { register, .. } => Some((Register(register.0), false)),
                _ => None,
            });
        named.filter(|(register, _)| !self.is_stack_pointer(*register)).collect()
    }

    /// The registers that it is said to be in both at `first` and at `second`.
    pub fn registers_at_both(&self, first: FileAddress, second: FileAddress) -> Vec<Register> {
        let [first, second] = [first, second].map(|pc| {
            operations_at(self.die, pc)
                .filter_map(|operation| match operation {
                    Operation::Register { register } => Some(Register(register.0)),
                    _ => None,
                })
                .collect::<Vec<_>>()
        });
        first.into_iter().filter(|register| second.contains(register)).collect()
    }

    /// Its value in `frame`.
    pub fn object(&self, types: &Types, frame: &Frame, era: Era) -> Object {
        let ty = types.get(self.die.type_of());
        let place = match self.storage {
            Storage::Static => self.static_place(&ty, frame),
            _ => location::locate(self.die, frame),
        };
        Object { ty, place, era }
    }

    /// A program may hold its own copy of a library's variable. All code then finds that one through
    /// the global offset table, which also leads to variables of other modules.
    fn static_place(&self, ty: &Type, frame: &Frame) -> Place {
        let binary = self.die.binary();
        let frame = Frame { stage: Stage::Built, pointers: frame.memory, ..*frame };
        let described = location::locate(self.die, &frame);
        let is_shared = binary.interpreter().is_none() && binary.is_position_independent();
        let is_thread_local = described.address().contains(|op| matches!(op, Op::ThreadLocal(_)));
        if !self.is_external()
            || is_thread_local
            || !(is_shared || matches!(described, Place::Missing(_)))
        {
            return described;
        }
        let name = self.die.linkage_name().unwrap_or(self.name);
        let word = ty.pointer_size();
        let table = binary.section(".got").unwrap_or_default();
        let mut slots = (table.start.0..table.end.0).step_by(word.max(1).into()).map(FileAddress);
        let at = |address| Expr::new(Op::Address(address));
        let symbol =
            binary.symbol(name).filter(|symbol| symbol.kind == crate::binary::SymbolKind::Data);
        match (slots.find(|slot| binary.import_name(*slot) == Some(name)), symbol) {
            (Some(slot), _) => {
                Place::Memory(frame.memory, at(slot).load(frame.memory, word, false))
            }
            (None, Some(symbol)) => Place::Memory(frame.memory, at(symbol.address)),
            (None, None) => described,
        }
    }
}

/// The operations that give the variable's place at `pc`.
fn operations_at(
    variable: Die<'_>,
    pc: FileAddress,
) -> impl Iterator<Item = Operation<crate::binary::Reader<'_>>> {
    let mut operations = variable.expression(dw::DW_AT_location, pc).map(|it| it.operations());
    std::iter::from_fn(move || operations.as_mut()?.next().ok()?)
}

/// The first few of those, if it has only one place.
fn first_operations(variable: Die) -> Vec<Operation<crate::binary::Reader>> {
    match variable.is_location_list(dw::DW_AT_location) {
        true => Vec::new(),
        false => operations_at(variable, FileAddress(0)).take(8).collect(),
    }
}

/// Older versions of clang describe the names that a structured binding gives to a tuple's parts as
/// variables of their own making.
fn is_binding(variable: Die) -> bool {
    variable.unit().compiler() == Compiler::Clang
        && variable.tag() == dw::DW_TAG_variable
        && variable.flag(dw::DW_AT_artificial)
        && variable.name().is_some_and(|name| !name.starts_with(['_', '.']) && name != "this")
}

fn is_static(variable: Die) -> bool {
    let is_placed = match first_operations(variable).as_slice() {
        [Operation::Address { .. } | Operation::AddressIndex { .. }] | [_, Operation::TLS] => true,
        [] => variable.thread_local_offset().is_some(),
        _ => false,
    };
    is_placed && variable.unit().language() != Language::Rust
}

impl Types {
    /// How much of the frame exists at `pc`, for an instruction that no probe vouches for.
    pub fn stage_at(&self, pc: FileAddress) -> Stage {
        let binary = self.binary();
        let Some(function) = binary.function_at(pc) else { return Stage::Changing };
        let end = binary.die(function.die).and_then(location::prologue_end);
        match end {
            _ if pc == function.entry => Stage::Called,
            Some(end) if (function.entry..end).contains(&pc) => Stage::Changing,
            _ => Stage::Built,
        }
    }

    /// The functions that are at work at `pc`, innermost first: inlined copies, then their host.
    pub fn functions_at(&self, pc: FileAddress) -> Vec<DieId> {
        let scopes = self.binary().scopes_at(pc).into_iter().rev();
        scopes.filter(|die| die.tag() != dw::DW_TAG_lexical_block).map(Die::id).collect()
    }

    /// A function or an inlined copy, and then those that it is inlined into.
    pub fn functions_around(&self, function: DieId) -> Vec<DieId> {
        let outer = |die: &Die<'_>| die.tag() != dw::DW_TAG_subprogram;
        let scopes = std::iter::successors(self.binary().die(function), |die| {
            die.parent().filter(|_| outer(die))
        });
        let is_function = |die: &Die<'_>| {
            matches!(die.tag(), dw::DW_TAG_subprogram | dw::DW_TAG_inlined_subroutine)
        };
        scopes.filter(is_function).map(Die::id).collect()
    }

    /// Some functions with code that have a variable called `name`, looking in the unit of `near` first.
    pub fn functions_with(&self, name: &str, near: Die, limit: usize) -> Vec<DieId> {
        let roots =
            std::iter::once(near.unit()).chain(self.binary().units()).map(|unit| unit.root());
        let mut found = Vec::new();
        for root in roots {
            let mut pending = vec![root];
            while let Some(die) = pending.pop().filter(|_| found.len() < limit) {
                let is_function =
                    matches!(die.tag(), dw::DW_TAG_subprogram | dw::DW_TAG_inlined_subroutine);
                if is_function && !die.ranges().is_empty() && self.has_variable(die, name) {
                    found.push(die.id());
                }
                pending.extend(die.children().filter(|child| child.children().next().is_some()));
            }
            if found.len() >= limit {
                break;
            }
        }
        found
    }

    fn has_variable(&self, function: Die, name: &str) -> bool {
        Variable::of_function(function).iter().any(|variable| {
            let has_member = || {
                self.get(variable.die.type_of())
                    .target()
                    .field_names()
                    .iter()
                    .any(|own| own == name)
            };
            variable.name == name || (variable.name == "this" && has_member())
        })
    }
}

impl Object {
    /// What the pointer `this` points to.
    pub fn receiver(&self) -> Self {
        self.pointee(Link::Raw)
    }

    /// The value of a `thread_local!`, given the static that stores it.
    pub fn thread_local_value(&self) -> Self {
        if !self.ty.family().starts_with("std::sys::thread_local") {
            return self.clone();
        }
        let lazy = || {
            let state = self.field("state")?.held().0;
            let is_alive =
                match state.ty.enumerators().into_iter().find(|(name, _)| name == "Alive") {
                    Some((_, alive)) => state.number().equals(Expr::integer(alive)),
                    None => state.cases().into_iter().find(|case| case.name == "Alive")?.holds,
                };
            Some(
                self.field("value")?
                    .only_if(&is_alive, &"this thread has not used the thread-local yet".into()),
            )
        };
        let unknown = || self.retyped(self.ty.sibling(self.ty.name(), super::Kind::Unsupported, 0));
        self.field("val").or_else(lazy).unwrap_or_else(unknown)
    }
}

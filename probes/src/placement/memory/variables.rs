//! Which variables of optimised code have the value that their description gives.
//!
//! LLVM goes on describing a variable by a value that it no longer has. It loses an assignment
//! with the block that held it, so that the first value seems to last. And it changes a computation
//! to suit its uses: `w` becomes `w + 1` if only that is needed, or loses the bits that nobody tests.
//! So outside its own memory, a variable is read only if it is never assigned to, and its value is
//! either not computed at all or is needed as it is. It also names a register that it has reused, so
//! the instructions must show that the value comes from where the source has it.

use std::collections::BTreeSet;

use gimli::Operation;

use super::Memory;
use super::given::{Body, Given, MAX_DEPTH};
use super::origins::{Holder, Origin};
use crate::address::FileAddress;
use crate::binary::{Compiler, Die};
use crate::placement::Placer;
use crate::plan::Op;
use crate::source::Kind;
use crate::types::{self, Frame, Object, Place, Storage, Variable};

const ASSIGNED: &str = "may be assigned to, and LLVM's optimiser can lose track of that";
const COMPUTED: &str =
    "is worked out by code that LLVM's optimiser may have changed to suit its uses";
const ELSEWHERE: &str = "is described at a place that the code may have left another value in";
const NO_SOURCE: &str =
    "is not followed reliably by LLVM's optimiser, and its source cannot be read";

impl Placer {
    /// Why `object`, which the debug information gives for a `variable` of `function` in `frame`, may
    /// not be its value. `entry` is where the node is entered.
    pub fn doubt_of_variable(
        &self,
        function: Die<'_>,
        variable: &Variable<'_>,
        object: &Object,
        frame: &Frame,
        entry: FileAddress,
    ) -> Option<&'static str> {
        let call = if frame.depth == 0 { entry } else { frame.pc };
        let pc = frame.pc.offset(-i64::from(frame.is_after_call));
        if !function.is_optimised() || self.trust_optimised {
            return None;
        }
        let is_in_memory = matches!(object.place, Place::Memory(..));
        if is_in_memory && !self.is_spilled(variable.die(), pc) {
            return None;
        }
        let traced = self.trace(variable.die(), pc);
        if !matches!(function.unit().compiler(), Compiler::Clang | Compiler::Rustc) {
            // gcc describes an argument by its slot before the instruction that stores it there.
            let is_unset = |it: &Origin| matches!(it, Origin::Entry(Holder::Slot(..0)));
            if object.ty.is_scalar() && traced.is_some_and(|it| it.iter().any(is_unset)) {
                return Some(ELSEWHERE);
            }
            return Body::new(self, function)?.doubt_by_gcc(variable, pc, 0);
        }
        let Some(body) = Body::new(self, function) else { return Some(NO_SOURCE) };
        let name = variable.name.as_bytes();
        if !body.keeps(name) {
            return Some(ASSIGNED);
        }
        let is_pointer = matches!(object.ty.kind(), types::Kind::Pointer(_));
        let given = match variable.storage {
            Storage::Parameter => body.passed(name, 0),
            Storage::Local => body.declared(name, 0),
            Storage::Captured | Storage::Static => None,
        };
        let doubt = match (given, traced) {
            (Some(given), Some(origins)) => (!self.fits(given, &origins, pc)).then_some(ELSEWHERE),
            (Some(_), None) => None,
            (None, origins) if is_pointer && variable.storage == Storage::Parameter => {
                origins?.contains(&Origin::Choice).then_some(ELSEWHERE)
            }
            (None, _) => Some(COMPUTED),
        };
        doubt.filter(|_| !(is_in_use(&object.place) && body.passes_whole(call, variable)))
    }

    /// Whether a loop leads back to the function's first instruction, and may have changed the place of
    /// `variable` at `pc`. gcc describes that as if it were the first turn.
    pub fn is_changed_by_first_loop(&self, variable: &Variable<'_>, pc: FileAddress) -> bool {
        let code = self.binary.function_at(pc).and_then(|it| self.code(&it).ok());
        let loops = code.is_some_and(|it| it.optimised && !it.predecessors[it.entry].is_empty());
        let is_mixed =
            |all: BTreeSet<_>| all.len() > 1 && matches!(all.first(), Some(Origin::Entry(_)));
        let is_at_entry = || self.binary.function_at(pc).is_some_and(|it| it.entry == pc);
        loops
            && !self.trust_optimised
            && variable.storage != Storage::Static
            && self.trace(variable.die(), pc).map_or_else(is_at_entry, is_mixed)
    }

    /// Whether the debug information gives `parameter` one register at the first instruction of its
    /// function, and soon a copy of another. LLVM does so after it has removed a copy between the two.
    pub fn arrives_twice(&self, parameter: Die<'_>, pc: FileAddress) -> bool {
        let find = || {
            let memory = Memory::new(self)?;
            let flow = memory.flow(pc)?;
            let holder = |index: usize| memory.holder(&flow, index, parameter);
            let first = holder(flow.code.entry)?;
            let (index, next) = flow
                .code
                .straight_on(flow.code.entry)
                .find_map(|it| Some((it, holder(it).filter(|next| *next != first)?)))?;
            let origins = Vec::from_iter(memory.origins(&flow, index, next));
            Some(matches!(origins[..], [Origin::Entry(other)] if other != first))
        };
        find() == Some(true)
    }

    /// What can have made the value of `variable` at `pc`, if one register or slot holds it.
    fn trace(&self, variable: Die<'_>, pc: FileAddress) -> Option<BTreeSet<Origin>> {
        let memory = Memory::new(self)?;
        let flow = memory.flow(pc)?;
        let index = flow.code.indices(&(FileAddress(0)..pc.offset(1))).last()?;
        let holder = memory.holder(&flow, index, variable)?;
        let mut origins = memory.origins(&flow, index, holder);
        // The push that makes room for a slot may have left anything in it.
        origins
            .extend(memory.is_filled_later(&flow, index, holder).then_some(Origin::Entry(holder)));
        Some(origins)
    }

    /// Whether the code at `pc` has a value from where the source has it.
    fn fits(&self, given: Given<'_>, origins: &BTreeSet<Origin>, pc: FileAddress) -> bool {
        let arrives_in = |parameter| {
            let memory = Memory::new(self)?;
            let flow = memory.flow(pc)?;
            memory.holder(&flow, flow.code.entry, parameter)
        };
        match (given, &Vec::from_iter(origins)[..]) {
            (Given::Argument(parameter), [Origin::Entry(holder)]) => match arrives_in(parameter) {
                Some(register @ Holder::Register(_)) => register == *holder,
                _ => !matches!(holder, Holder::Slot(..0)),
            },
            (Given::Result, [Origin::Result]) => true,
            // The optimiser may have forwarded a stored value, or found that a callee returns a constant.
            (Given::Otherwise, [only]) | (Given::Result, [only @ Origin::Constant(_)]) => {
                **only != Origin::Choice
            }
            _ => false,
        }
    }

    /// Whether the variable's memory at `pc` is a slot that only stands in for a register.
    fn is_spilled(&self, variable: Die<'_>, pc: FileAddress) -> bool {
        if !variable.is_location_list(gimli::DW_AT_location) {
            return false;
        }
        let Some(flow) = Memory::new(self).and_then(|memory| memory.flow(pc)) else { return true };
        let Some(index) = flow.code.indices(&(FileAddress(0)..pc.offset(1))).last() else {
            return true;
        };
        flow.in_frame(&self.binary, index, variable).is_some_and(|it| !flow.has_taken(&it.bytes))
    }
}

/// Whether the description leads to something that the code holds, as against a constant.
fn is_in_use(place: &Place) -> bool {
    match place {
        Place::Bits(value) => value.contains(|op| matches!(op, Op::Register { .. })),
        Place::Pieces(pieces) => pieces.iter().all(|piece| is_in_use(&piece.place)),
        Place::Memory(..) | Place::Missing(_) => true,
        Place::PointerTo(_) => false,
    }
}

/// Whether the variable is worked out from what some register holds now.
fn is_formula(variable: Die<'_>, pc: FileAddress) -> bool {
    let location = variable.expression(gimli::DW_AT_location, pc);
    let has = |is: fn(Operation<_>) -> bool| {
        location.is_some_and(|it| it.operations().map_while(Result::ok).any(is))
    };
    has(|it| matches!(it, Operation::RegisterOffset { .. }))
        && has(|it| it == Operation::StackValue)
}

impl Body<'_> {
    /// Where ways meet, gcc may go on with the formula of one of them. And it may describe an inlined
    /// function's argument by a register that has changed, while it knows better for the caller's variable.
    fn doubt_by_gcc(
        &self,
        variable: &Variable<'_>,
        pc: FileAddress,
        depth: usize,
    ) -> Option<&'static str> {
        let location = |it: &Variable<'_>| {
            it.die().expression(gimli::DW_AT_location, pc).map(|it| it.bytes.to_vec())
        };
        let name = variable.name.as_bytes();
        if !self.keeps(name) && is_formula(variable.die(), pc) {
            return Some(
                "is assigned to, and gcc describes it by a formula that may be out of date",
            );
        }
        let caller = self
            .caller()
            .filter(|_| variable.storage == Storage::Parameter && depth < MAX_DEPTH)?;
        let passed = self.argument(self.call_in(&caller)?, name)?.core();
        let passed =
            passed.words().next().filter(|_| passed.kind() == Kind::Atom && self.keeps(name))?;
        let mut theirs = Variable::of_function(caller.die).into_iter();
        let theirs = theirs.rfind(|it| {
            it.name.as_bytes() == passed && it.covers(pc) && it.storage != Storage::Static
        })?;
        let places = [variable, &theirs].map(|it| (location(it), self.placer.trace(it.die(), pc)));
        match places {
            [(None, _), _] => None,
            [_, (None, _)] if !caller.keeps(passed) && is_formula(variable.die(), pc) => {
                Some(ELSEWHERE)
            }
            [_, (None, _)] => None,
            [(own, copies), (other, originals)]
                if own == other || copies.is_some() && copies == originals =>
            {
                caller.doubt_by_gcc(&theirs, pc, depth + 1).and(Some(ELSEWHERE))
            }
            _ => Some(ELSEWHERE),
        }
    }
}

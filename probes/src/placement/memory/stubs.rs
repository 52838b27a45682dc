//! What optimised callers may take for granted of a function whose body they saw, and a stub would contradict.

use std::rc::Rc;

use super::Memory;
use super::calls::Target;
use super::flow::Flow;
use super::pointer::{Place, Root};
use super::shape::{aliases, size_of};
use crate::binary::{Compiler, Die};
use crate::isa::{Given, Step};
use crate::machine::Register;
use crate::placement::code::members;

/// The first version of gcc that tells callers the range of a result.
const GCC_WITH_RANGES: u32 = 14;
/// A larger result is not one value to LLVM, and so cannot be an argument.
const MAX_SCALAR: i64 = 16;
/// Calls that only hand a result on are followed so deep.
const MAX_DEPTH: usize = 4;

/// Whether all that callers can be told of a result of this type is its one value.
fn has_no_ranges(ty: Die<'_>) -> bool {
    match ty.attr(gimli::DW_AT_encoding) {
        _ if ty.tag() == gimli::DW_TAG_enumeration_type => ty.children().count() <= 2,
        Some(gimli::AttributeValue::Encoding(kind)) => {
            matches!(kind, gimli::DW_ATE_boolean | gimli::DW_ATE_float)
        }
        _ => false,
    }
}

impl Memory<'_> {
    pub(super) fn has_seeing_callers(&self, flow: &Flow) -> bool {
        self.seeing_callers(flow).is_none_or(|callers| !callers.is_empty())
    }

    /// Whether its compiler can have told callers something about a result of `size` bytes.
    pub(super) fn may_bound_result(&self, flow: &Flow, size: u64) -> bool {
        let producer = flow.function(self.binary).map_or("", |die: Die<'_>| die.unit().producer());
        let version =
            producer.split(' ').find_map(|word| word.split_once('.')?.0.parse::<u32>().ok());
        let is_old_gcc =
            flow.code.compiler == Compiler::Gcc && version.is_some_and(|it| it < GCC_WITH_RANGES);
        let result = aliases(flow.function(self.binary).and_then(Die::type_of)).last();
        size > 0
            && !is_old_gcc
            && match result.is_some_and(has_no_ranges) {
                true => self.returns_one_constant(flow),
                false => !self.can_return_anything(flow, size, 0),
            }
    }

    fn returns_one_constant(&self, flow: &Flow) -> bool {
        let ends = (0..flow.code.len()).filter(|&index| flow.code.final_role(index).is_some());
        let mut results =
            ends.map(|end| flow.state(end)?.get(Register(0)).exactly_from(&Root::Fixed));
        results.next().is_some_and(|first| first.is_some() && results.all(|other| other == first))
    }

    /// Whether on some way the result comes straight from a variable or from an opaque call.
    fn can_return_anything(&self, flow: &Flow, size: u64, depth: usize) -> bool {
        self.result_setters(flow).into_iter().any(|index| match flow.code.is_call(index) {
            true => match self.target(flow, index) {
                Target::Seen(callee) => {
                    depth < MAX_DEPTH && self.can_return_anything(&callee, size, depth + 1)
                }
                target => matches!(target, Target::Opaque),
            },
            false => self.loads_variable(flow, index, size),
        })
    }

    /// The instructions that can be the last to set the register of an integer result.
    fn result_setters(&self, flow: &Flow) -> Vec<usize> {
        let code = &flow.code;
        let sets_result = |index: usize| code.is_call(index) || self.sets(flow, index, Register(0));
        let ends = (0..code.len()).filter(|&index| code.final_role(index).is_some());
        let last = code.backward(ends, |index| !sets_result(index));
        members(&last).filter(|&index| sets_result(index)).collect()
    }

    /// Whether LLVM may have found that the function always returns one of its arguments. Callers
    /// then use their own copy of that in place of the result.
    pub(super) fn may_return_argument(&self, flow: &Flow) -> bool {
        let result = flow.function(self.binary).and_then(Die::type_of);
        if flow.code.compiler == Compiler::Gcc || result.is_none() {
            return false;
        }
        let abi = self.isa.abi();
        let usage = |flow: &Flow, index: usize, register| {
            self.isa.usage(self.binary, flow.code.instructions[index].address, register)
        };
        let is_constant = |index: usize| {
            usage(flow, index, Register(0))
                .is_some_and(|it| matches!(it.given, Some(Given::Number(_))))
        };
        let uses_result = |(caller, call): &(Rc<Flow>, usize)| {
            // Where the first argument comes back in its own register, a caller may read its copy there.
            let registers = [Register(0), Register(abi.float_results.start)];
            registers.into_iter().filter(|_| abi.arguments[0] != Register(0)).any(|register| {
                let after = caller.code.straight_on(*call).skip(1);
                let mut after = after
                    .take_while(|&it| !caller.code.is_call(it))
                    .map_while(|it| usage(caller, it, register));
                after.find(|it| it.reads || it.writes).is_some_and(|it| it.reads)
            })
        };
        let is_in_integer_register = aliases(result).last().is_some_and(|ty| {
            ty.tag() != gimli::DW_TAG_structure_type
                && ty.tag() != gimli::DW_TAG_class_type
                && !matches!(
                    ty.attr(gimli::DW_AT_encoding),
                    Some(gimli::AttributeValue::Encoding(gimli::DW_ATE_float))
                )
        });
        let has_other_result =
            size_of(result).filter(|_| is_in_integer_register).is_some_and(|size| {
                self.result_setters(flow).into_iter().any(is_constant)
                    || self.can_return_anything(flow, size.cast_unsigned(), 0)
            });
        let is_small = size_of(result).is_none_or(|size| (1..=MAX_SCALAR).contains(&size));
        is_small
            && !has_other_result
            && !self.seeing_callers(flow).is_some_and(|all| all.iter().any(uses_result))
    }

    /// Whether the function may be compiled for just the values that its callers pass in `register`.
    pub(super) fn may_bound_argument(&self, flow: &Flow, register: Register, size: u64) -> bool {
        let entry = flow.code.function.entry;
        let is_open = self.binary.symbols_starting_at(entry).iter().any(|symbol| symbol.global)
            || self.placer.uses_of(entry).into_iter().any(|at| !self.binary.is_code(at));
        let level = flow.function(self.binary).and_then(crate::placement::markers::level);
        let passes_anything = |(caller, call): &(Rc<Flow>, usize)| {
            let mut before = caller.code.straight_back(*call).skip(1);
            let last =
                before.find(|&it| caller.code.is_call(it) || self.sets(caller, it, register));
            last.is_some_and(|index| self.loads_variable(caller, index, size))
        };
        let follows_values =
            flow.code.compiler != Compiler::Gcc || !matches!(level, Some("-Og" | "-O1"));
        !is_open
            && follows_values
            && self.seeing_callers(flow).is_none_or(|all| !all.iter().any(passes_anything))
    }

    fn sets(&self, flow: &Flow, index: usize, register: Register) -> bool {
        let is_set = |step: &Step| matches!(step, Step::Load { to: Some(to), .. } | Step::Set { to, .. } | Step::Clobber(to) if *to == register);
        self.isa.steps(self.binary, flow.code.instructions[index].address).iter().any(is_set)
    }

    /// Whether the instruction loads `size` bytes that can have any value.
    fn loads_variable(&self, flow: &Flow, index: usize, size: u64) -> bool {
        flow.loads.iter().filter(|load| load.index == index).any(|load| {
            load.place.size >= size
                && load.place.start.root != Root::Frame
                && !self.is_constant(&load.place.start)
        })
    }

    /// Whether it always overwrites something that it is given, so that a caller may have dropped its own store there.
    pub(super) fn always_overwrites(&self, flow: &Flow) -> bool {
        let given =
            flow.stores.iter().filter(|store| matches!(store.place.start.root, Root::Argument(_)));
        given.map(|store| &store.place).any(|place| {
            !self.never_changes_unseen(flow, flow.code.entry, place)
                && self.must_write(flow, place)
                && !self.may_read(flow, place)
        })
    }

    /// Whether callers must expect the function to write the place.
    pub(super) fn may_write(&self, flow: &Flow, place: &Place, depth: usize) -> bool {
        let is_written = |store: &super::flow::Access| {
            store.place.overlaps(place)
                || self.is_same_element(flow, store.index, &store.place.start, place)
        };
        let by_call = |call: usize| match self.target(flow, call) {
            Target::Seen(callee) if depth < MAX_DEPTH => {
                let mut ways = self.in_callee(flow, call, &place.start).into_iter();
                ways.any(|start| self.may_write(&callee, &place.at(start), depth + 1))
            }
            Target::Opaque => self.call_may_read(flow, call, place),
            _ => self.call_must_write(flow, call, place),
        };
        self.never_changes_unseen(flow, flow.code.entry, place)
            || flow.stores.iter().any(is_written)
            || flow.calls().any(by_call)
    }
}

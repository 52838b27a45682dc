//! Whether a function may read a place, so that its callers must have stored to it.

use super::Memory;
use super::calls::Target;
use super::flow::{Access, Flow};
use super::pointer::{Place, Pointer, Root};
use super::shape::static_symbol;
use crate::binary::Compiler;
use crate::placement::code::Set;

/// Calls that only hand a pointer on are followed so deep.
const MAX_DEPTH: usize = 4;
/// Functions of the C library that are not declared as leaves, so that compilers let them reach any static.
const NOT_LEAVES: [&str; 12] = [
    "printf", "fprintf", "puts", "putchar", "fputs", "fputc", "fwrite", "fflush", "read", "write",
    "usleep", "qsort",
];

impl Memory<'_> {
    /// Whether the function may read what `place` holds when it is entered.
    pub(super) fn may_read(&self, flow: &Flow, place: &Place) -> bool {
        self.memoised(&self.cache.reads, flow, place, false, || {
            let exposed = self.before_overwritten(flow, place);
            let loads: Vec<_> = flow.loads.iter().filter(|load| exposed[load.index]).collect();
            self.loads_tell(flow, &loads, place)
                || self.has_barrier_for(flow, &exposed, place)
                || flow.calls().any(|call| exposed[call] && self.call_may_read(flow, call, place))
        })
    }

    /// The instructions that can run while `place`, and each pointer that leads to it, is unchanged.
    pub(super) fn before_overwritten(&self, flow: &Flow, place: &Place) -> Set {
        let word = self.binary.address_size().into();
        let pointers =
            place.start.chain().skip(1).map(|start| Place { start: start.clone(), size: word });
        let changed: Vec<_> = pointers.chain([place.clone()]).collect();
        let mut stops = vec![false; flow.code.len()];
        for store in
            flow.stores.iter().filter(|it| changed.iter().any(|place| place.overlaps(&it.place)))
        {
            stops[store.index] = flow.code.instructions[store.index].guard.is_none();
        }
        for call in flow.calls() {
            stops[call] |= changed.iter().any(|place| self.call_must_write(flow, call, place));
        }
        flow.code.forward([flow.code.entry], true, |index| !stops[index])
    }

    /// gcc tells callers which bytes a function loads. LLVM only tells them through which
    /// arguments it does, and whether it loads from anywhere else.
    fn loads_tell(&self, flow: &Flow, loads: &[&Access], place: &Place) -> bool {
        let start = &place.start;
        if flow.code.compiler == Compiler::Gcc {
            return self.loads_cover(flow, loads, place);
        }
        let mut starts = loads.iter().map(|load| &load.place.start);
        let is_initialised =
            || self.may_initialise(flow, place, 0) && !self.loads_cover(flow, loads, place);
        match (&start.root, static_symbol(self.binary, start)) {
            (Root::Argument(_), _) => starts.any(|it| it.root == start.root) && !is_initialised(),
            (_, Some((symbol, bytes))) if !symbol.global => {
                starts.any(|it| it.root == start.root && bytes.contains(&it.offset))
            }
            (Root::Frame | Root::Made(..) | Root::Unknown, _) => false,
            _ => starts.any(|it| self.is_shared_memory(it)),
        }
    }

    /// Newer versions of LLVM also know which bytes of an argument are written before they are read.
    /// That is not always plain from the instructions, so any write counts.
    fn may_initialise(&self, flow: &Flow, place: &Place, depth: usize) -> bool {
        let is_given = |call: usize| {
            flow.code.callee_name(call).is_some_and(|name| name.starts_with(b"mem"))
                && self.arguments(flow, call).first().is_some_and(|it| it.root == place.start.root)
        };
        let by_callee = |call: usize| match self.target(flow, call) {
            Target::Seen(callee) if depth < MAX_DEPTH => {
                let mut ways = self.in_callee(flow, call, &place.start).into_iter();
                ways.any(|start| self.may_initialise(&callee, &place.at(start), depth + 1))
            }
            Target::Seen(_) => !self.in_callee(flow, call, &place.start).is_empty(),
            _ => is_given(call),
        };
        let whole = self.with_its_array(flow, flow.code.entry, place);
        flow.stores.iter().any(|store| whole.overlaps(&store.place)) || flow.calls().any(by_callee)
    }

    fn loads_cover(&self, flow: &Flow, loads: &[&Access], place: &Place) -> bool {
        let whole = self.with_its_array(flow, flow.code.entry, place);
        let is_like = |load: &&Access| {
            load.place.start.is_indexed
                && self.is_same_element(flow, load.index, &load.place.start, place)
        };
        !self.is_judged_by_bits(flow, flow.code.entry, place)
            && (whole.is_covered_by(loads.iter().map(|it| &it.place)) || loads.iter().any(is_like))
    }

    /// gcc follows a bit-field by its bits, so an instruction that uses its bytes says nothing of it.
    pub(super) fn is_judged_by_bits(&self, flow: &Flow, index: usize, place: &Place) -> bool {
        flow.code.compiler == Compiler::Gcc
            && flow.shape(self.binary, index, &place.start).is_bit_field
    }

    /// The place itself or, if it is some element of an array, the whole array.
    pub(super) fn with_its_array(&self, flow: &Flow, index: usize, place: &Place) -> Place {
        match flow.shape(self.binary, index, &place.start).array.filter(|_| place.start.is_indexed)
        {
            Some(array) => Place {
                start: Pointer::from(place.start.root.clone()).plus(array.start),
                size: array.end.abs_diff(array.start),
            },
            None => place.clone(),
        }
    }

    /// Whether `place` is the same member of some element of the array that `element` points into.
    pub(super) fn is_same_element(
        &self,
        flow: &Flow,
        index: usize,
        element: &Pointer,
        place: &Place,
    ) -> bool {
        if element.root != place.start.root || element.root == Root::Unknown {
            return false;
        }
        let [own, wanted] = [element, &place.start].map(|it| flow.shape(self.binary, index, it));
        let is_variable = matches!(element.root, Root::Fixed | Root::Thread | Root::Frame);
        match own.is_complete && wanted.is_complete {
            true => own.names == wanted.names && (wanted.array.is_some() || !is_variable),
            false => element.offset == place.start.offset,
        }
    }

    /// Whether it is neither in the frame, nor behind an argument, nor constant.
    fn is_shared_memory(&self, pointer: &Pointer) -> bool {
        match pointer.root {
            Root::Fixed => {
                !self.is_constant(pointer)
                    && static_symbol(self.binary, pointer).is_some_and(|(it, _)| it.global)
            }
            Root::Loaded(_) | Root::Reached(_) => true,
            _ => false,
        }
    }

    /// Whether the call may read `place`, as its own function knows that.
    pub(super) fn call_may_read(&self, flow: &Flow, call: usize, place: &Place) -> bool {
        match self.target(flow, call) {
            Target::Seen(callee) => {
                let mut ways = self.in_callee(flow, call, &place.start).into_iter();
                ways.any(|start| self.may_read(&callee, &place.at(start)))
                    || self.is_reachable_by_anyone(flow, place)
                        && self.calls_out(&callee)
                        && !self.call_must_write(flow, call, place)
            }
            Target::Known { reads } => {
                let mut arguments = self.arguments(flow, call).into_iter();
                let name = flow.code.callee_name(call).unwrap_or_default();
                // What is copied to comes first, and is not read.
                let copies = [&b"cpy"[..], b"move"]
                    .iter()
                    .any(|it| memchr::memmem::find(name, it).is_some());
                reads
                    && arguments.by_ref().skip(copies.into()).take(2 - usize::from(copies)).any(
                        |it| {
                            let is_llvm = flow.code.compiler != Compiler::Gcc;
                            is_llvm
                                && !self.may_initialise(flow, place, 0)
                                && it.root == place.start.root
                                && self.leads_to(flow, call, &it, &place.start)
                                || self.is_same_element(flow, call, &it, place)
                        },
                    )
            }
            Target::Opaque => {
                self.is_handed_over(flow, call, &place.start) || self.is_open_to(flow, call, place)
            }
            Target::Unclear => false,
        }
    }

    /// Whether an argument leads to `pointer`, also by way of a value in the frame.
    fn is_handed_over(&self, flow: &Flow, call: usize, pointer: &Pointer) -> bool {
        self.arguments(flow, call).iter().any(|handed| self.exposes(flow, call, handed, pointer))
    }

    fn exposes(&self, flow: &Flow, index: usize, handed: &Pointer, pointer: &Pointer) -> bool {
        let held = handed.exactly_from(&Root::Frame).zip(flow.state(index));
        let word = self.binary.address_size().into();
        let held = held.into_iter().flat_map(|(offset, state)| state.slots_from(offset, word));
        // A saved register may lie beside the value, so only what is known to be its start counts for gcc.
        let most = if flow.code.compiler == Compiler::Gcc { 1 } else { 4 };
        [handed]
            .into_iter()
            .chain(held.take(most))
            .any(|it| self.leads_to(flow, index, it, pointer))
    }

    /// Whether an opaque call can reach the place without being given it.
    fn is_open_to(&self, flow: &Flow, call: usize, place: &Place) -> bool {
        let origin = place.start.origin();
        match static_symbol(self.binary, origin) {
            // A leaf cannot call back into the unit, and most of the C library is declared so.
            Some((symbol, _)) if !symbol.global && flow.code.compiler == Compiler::Gcc => {
                flow.code.callees[call].as_ref().is_none_or(|callee| {
                    callee.entry.is_some()
                        || callee.symbol.starts_with("_Z")
                        || NOT_LEAVES
                            .contains(&callee.name.trim_matches('_').trim_end_matches("_chk"))
                })
            }
            Some(_) => true,
            None => self.is_reachable_by_anyone(flow, place),
        }
    }

    /// LLVM lets any function reach an object whose address is stored somewhere.
    fn is_reachable_by_anyone(&self, flow: &Flow, place: &Place) -> bool {
        flow.code.compiler != Compiler::Gcc
            && matches!(place.start.root, Root::Loaded(_) | Root::Reached(_))
    }

    /// Whether the function, or one that it calls, makes an opaque call.
    pub(super) fn calls_out(&self, flow: &Flow) -> bool {
        let anywhere = Place { start: Root::Unknown.into(), size: 0 };
        self.memoised(&self.cache.reads, flow, &anywhere, false, || {
            flow.calls().any(|call| match self.target(flow, call) {
                Target::Seen(callee) => self.calls_out(&callee),
                target => matches!(target, Target::Opaque),
            })
        })
    }

    /// Whether `black_box`, or an `asm` that clobbers memory, may read the place. Neither has an instruction.
    fn has_barrier_for(&self, flow: &Flow, exposed: &Set, place: &Place) -> bool {
        let is_global =
            static_symbol(self.binary, place.start.origin()).is_some_and(|(it, _)| it.global);
        if flow.code.compiler == Compiler::Rustc {
            let is_hidden = |index: usize| {
                let scopes = self.binary.scopes_at(flow.code.instructions[index].address);
                exposed[index]
                    && scopes
                        .iter()
                        .any(|it| it.name().is_some_and(|name| name.starts_with("black_box")))
            };
            let is_given = |store: &Access| {
                let leads_there = |it: &Pointer| self.leads_to(flow, store.index, it, &place.start);
                store.value.as_ref().is_some_and(leads_there) && is_hidden(store.index)
            };
            return flow.stores.iter().any(is_given)
                || flow.taken.iter().filter(|&&(_, index)| is_hidden(index)).any(
                    |&(offset, index)| {
                        let handed = Pointer::from(Root::Frame).plus(offset);
                        is_global
                            || self.is_reachable_by_anyone(flow, place)
                            || self.exposes(flow, index, &handed, &place.start)
                    },
                );
        }
        // The statement may stand after a store to the place.
        if self.must_write(flow, place) {
            return false;
        }
        let Some(function) = flow.function(self.binary) else { return false };
        let project = self.placer.project(function);
        let Some(definition) = self.placer.definition(&project, function) else { return false };
        let words: Vec<_> = definition.body().collect();
        let parameter = match place.start.origin().root {
            Root::Argument(register) => {
                flow.parameter_in(self.binary, register).and_then(|(it, _)| it.name())
            }
            _ => None,
        };
        words.split(|word| *word == b";").any(|statement| {
            let is_operand =
                |name: &str| statement.windows(3).any(|it| it == [b"(", name.as_bytes(), b")"]);
            statement.iter().any(|word| matches!(*word, b"asm" | b"__asm" | b"__asm__"))
                && statement.contains(&&b"\"memory\""[..])
                && (is_global || parameter.is_some_and(is_operand))
        })
    }

    /// Whether the function writes all of `place` on every way to its return.
    pub(super) fn must_write(&self, flow: &Flow, place: &Place) -> bool {
        self.memoised(&self.cache.writes, flow, place, false, || {
            let (code, whole) = (&flow.code, self.with_its_array(flow, flow.code.entry, place));
            let by_calls: Vec<_> =
                flow.calls().filter(|&call| self.call_must_write(flow, call, place)).collect();
            let is_written = |byte: Place| {
                let stores = flow.stores.iter().filter(|store| byte.overlaps(&store.place));
                let gates: Vec<_> =
                    stores.map(|store| store.index).chain(by_calls.iter().copied()).collect();
                let ends = (0..code.len())
                    .filter(|index| code.final_role(*index).is_some() && !by_calls.contains(index));
                !gates.is_empty() && ends.into_iter().all(|end| !flow.can_avoid(&gates, end, false))
            };
            // Between two stores' edges all bytes fare alike.
            let edges = flow
                .stores
                .iter()
                .filter(|it| whole.overlaps(&it.place))
                .map(|it| it.place.bytes().end);
            let mut edges =
                edges.filter(|edge| whole.bytes().contains(edge)).chain([whole.start.offset]);
            !self.is_judged_by_bits(flow, code.entry, place)
                && edges.all(|edge| {
                    is_written(Place {
                        start: whole.start.plus(edge - whole.start.offset),
                        size: 1,
                    })
                })
        })
    }

    pub(super) fn call_must_write(&self, flow: &Flow, call: usize, place: &Place) -> bool {
        match self.target(flow, call) {
            Target::Seen(callee) => {
                let mut ways = self.in_callee(flow, call, &place.start).into_iter();
                ways.any(|start| self.must_write(&callee, &place.at(start)))
            }
            Target::Known { .. } => self.filled_by(flow, call).is_some_and(|filled| {
                self.with_its_array(flow, call, place).is_covered_by([&filled].into_iter())
            }),
            Target::Opaque | Target::Unclear => false,
        }
    }

    /// What a call of `memset`, `memcpy` or `memmove` with a constant length writes.
    fn filled_by(&self, flow: &Flow, call: usize) -> Option<Place> {
        let (state, registers) = (flow.state(call)?, self.isa.all_argument_registers());
        matches!(flow.code.callee_name(call)?, b"memset" | b"memcpy" | b"memmove").then_some(())?;
        let size = state.get(*registers.get(2)?).exactly_from(&Root::Fixed)?;
        Some(Place { start: state.get(*registers.first()?), size: size.try_into().ok()? })
    }
}

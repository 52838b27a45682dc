//! Whether memory holds, at a probe, what the source says that it holds.
//!
//! An optimiser removes a store that nothing reads, and moves one past code that cannot tell. So a
//! place counts as *settled* at an instruction only if a rule vouches for it:
//!
//! 1. It is volatile or constant.
//! 2. The function that is entered or called may read it, so every store to it has been made ([`reads`]).
//! 3. The function that is left has written all of it.
//! 4. No caller could look into the function ([`calls`]). Or each that could has its own stores to
//!    the place where its source has them ([`order`]), and the place was settled when it was entered.
//!
//! At a statement's marker, [`marked`] takes the place of rules 2 and 3, and at a witness [`witnessed`] does.
//!
//! [`flow`] follows pointers through the machine code, [`shape`] names a place by the program's
//! types, and [`plans`] applies the rules to each read of a plan. [`variables`] judges what is kept outside
//! memory, by what the source ([`given`]) and the instructions ([`origins`]) say of it.

mod assignments;
mod borrowed;
mod calls;
mod flow;
mod given;
mod impacts;
mod marked;
mod order;
mod origins;
mod plans;
mod pointer;
mod reads;
mod shape;
mod stubs;
mod variables;
mod witnessed;
mod writers;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use self::calls::Target;
use self::flow::Flow;
pub(super) use self::impacts::Impact;
use self::order::Order;
pub use self::plans::Viewpoint;
use self::pointer::{Place, Pointer, Root};
use self::shape::{aliases, may_return_in_memory, static_at, static_symbol};
use super::Placer;
use crate::address::FileAddress;
use crate::binary::{Binary, Compiler, DieId};
use crate::isa::{Effect, Isa};

/// How many questions about a function and a place one read may lead to. Beyond, it is unknown.
const MAX_QUESTIONS: usize = 400;

type Answers = RefCell<HashMap<(FileAddress, Place), bool>>;

/// What is known of one binary.
#[derive(Default)]
pub(super) struct Cache {
    flows: RefCell<HashMap<FileAddress, Option<Rc<Flow>>>>,
    linked_whole: RefCell<HashMap<DieId, bool>>,
    reads: Answers,
    writes: Answers,
    courses: RefCell<HashMap<(FileAddress, Place), Rc<marked::Course>>>,
    orders: RefCell<HashMap<(FileAddress, Place), Order>>,
    read_statics: RefCell<HashMap<DieId, bool>>,
    holders: RefCell<HashMap<FileAddress, Rc<[FileAddress]>>>,
    /// By copy of a function, the names that it never assigns to.
    constants: super::Cache<Vec<String>>,
}

/// The inquiry into one read.
struct Memory<'p> {
    placer: &'p Placer,
    binary: &'p Binary,
    isa: &'static dyn Isa,
    cache: &'p Cache,
    /// These may rest on assumptions about a cycle of callers, so they are not kept.
    entries: Answers,
    questions: Cell<usize>,
}

impl<'p> Memory<'p> {
    fn new(placer: &'p Placer) -> Option<Self> {
        let (binary, entries, questions) = (&*placer.binary, Answers::default(), Cell::new(0));
        let isa = crate::isa::of(binary.architecture())?;
        Some(Self { placer, binary, isa, cache: &placer.memory, entries, questions })
    }

    /// That of the out-of-line function that holds `address`.
    fn flow(&self, address: FileAddress) -> Option<Rc<Flow>> {
        let function = self.binary.function_at(address)?;
        let analyse = || Flow::new(self.binary, self.placer.code(&function).ok()?).map(Rc::new);
        self.cache.flows.borrow_mut().entry(function.entry).or_insert_with(analyse).clone()
    }

    /// Answers a question once. While it is open, as in a recursion, its answer is `assumed`.
    fn memoised(
        &self,
        answers: &Answers,
        flow: &Flow,
        place: &Place,
        assumed: bool,
        answer: impl FnOnce() -> bool,
    ) -> bool {
        let key = (flow.code.function.entry, place.clone());
        if let Some(&known) = answers.borrow().get(&key) {
            return known;
        }
        if self.questions.replace(self.questions.get() + 1) >= MAX_QUESTIONS {
            return false;
        }
        answers.borrow_mut().insert(key.clone(), assumed);
        let answer = answer();
        match answer || self.questions.get() < MAX_QUESTIONS {
            true => answers.borrow_mut().insert(key, answer),
            false => answers.borrow_mut().remove(&key),
        };
        answer
    }

    /// Whether it lies where the program cannot write, or is a peripheral's register.
    fn is_constant(&self, pointer: &Pointer) -> bool {
        let address = FileAddress(pointer.offset.cast_unsigned());
        let holds =
            |start: FileAddress, size| address.0.checked_sub(start.0).is_some_and(|it| it < size);
        pointer.root == Root::Fixed
            && (!self.binary.segments().iter().any(|it| it.writable && holds(it.address, it.size))
                || self
                    .binary
                    .section(".data.rel.ro")
                    .is_some_and(|section| section.contains(&address)))
    }

    fn never_changes_unseen(&self, flow: &Flow, index: usize, place: &Place) -> bool {
        self.is_constant(&place.start) || flow.shape(self.binary, index, &place.start).is_volatile
    }

    /// Whether the place is settled whenever the function is entered.
    fn is_settled_on_entry(&self, flow: &Flow, place: &Place) -> bool {
        let is_argument = place.start.root == Root::Frame;
        if is_argument
            || self.never_changes_unseen(flow, flow.code.entry, place)
            || self.may_read(flow, place)
        {
            return true;
        }
        self.memoised(&self.entries, flow, place, true, || {
            let is_settled = |(caller, call): (Rc<Flow>, usize)| {
                let start = self.in_caller(&caller, call, &place.start);
                start.is_some_and(|start| self.is_settled_at_call(&caller, call, &place.at(start)))
            };
            !self.may_be_declared_const(flow)
                && !self.may_receive_result(flow, place, 0)
                && self.seeing_callers(flow).is_some_and(|it| it.into_iter().all(is_settled))
        })
    }

    /// Whether a declaration could tell callers that it uses no memory, which nothing records.
    fn may_be_declared_const(&self, flow: &Flow) -> bool {
        let is_own = |access: &flow::Access| {
            access.place.start.root == Root::Frame || self.is_constant(&access.place.start)
        };
        let Some(function) = flow.function(self.binary) else { return true };
        let project = || self.placer.project(function);
        function.type_of().is_some()
            && flow.calls().next().is_none()
            && flow.loads.iter().chain(&flow.stores).all(is_own)
            && (0..flow.code.len()).all(|index| flow.code.effect(index) < Effect::Memory)
            && project().files.iter().any(|file| file.outline.declares_const_functions())
    }

    /// Whether the place is settled just before the call at `index`.
    fn is_settled_at_call(&self, flow: &Flow, index: usize, place: &Place) -> bool {
        if self.never_changes_unseen(flow, index, place) || self.call_may_read(flow, index, place) {
            return true;
        }
        let order = match self.is_held_in_order(flow, index, place) {
            true => Order::Inherited,
            false => self.order_at(flow, index, place),
        };
        let inherits = || match place.start.origin().root {
            // What is in its own frame has no past.
            Root::Frame => {
                place.start.root == Root::Frame
                    || place.start.origin().offset >= 0 && self.is_settled_on_entry(flow, place)
            }
            Root::Made(..) | Root::Unknown => false,
            _ => self.is_settled_on_entry(flow, place),
        };
        match order {
            Order::Settled => true,
            Order::Inherited => {
                inherits()
                    || self.is_held_in_order(flow, index, place)
                        && self.order_at(flow, index, place) == Order::Settled
            }
            Order::Doubtful => false,
        }
    }

    /// Whether the call may reach any function, and the place is one that a C function must expect that to read.
    fn is_held_in_order(&self, flow: &Flow, call: usize, place: &Place) -> bool {
        let Root::Argument(register) = place.start.origin().root else { return false };
        let is_exclusive =
            flow.parameter_in(self.binary, register).is_none_or(|(parameter, part)| {
                part.is_none()
                    || aliases(parameter.type_of())
                        .any(|ty| ty.tag() == gimli::DW_TAG_restrict_type)
            });
        flow.code.compiler != Compiler::Rustc
            && !is_exclusive
            && match self.target(flow, call) {
                // What it overwrites first, no other function can have read.
                Target::Seen(callee) => {
                    self.calls_out(&callee) && !self.call_must_write(flow, call, place)
                }
                target => matches!(target, Target::Opaque),
            }
    }

    /// Whether the place is settled where the call at `index` returns.
    fn is_settled_after_call(&self, flow: &Flow, index: usize, place: &Place) -> bool {
        matches!(place.start.origin().root, Root::Made(made, _) if made == index)
            || self.is_room_for_result(flow, index, place)
            || self.call_must_write(flow, index, place)
            || self.is_settled_at_call(flow, index, place)
    }

    fn is_room_for_result(&self, flow: &Flow, call: usize, place: &Place) -> bool {
        let Target::Seen(callee) = self.target(flow, call) else { return false };
        self.in_callee(flow, call, &place.start)
            .iter()
            .any(|start| self.is_in_result(&callee, start))
    }

    /// Whether it is in a result that is returned in memory, or is reached from there.
    fn is_in_result(&self, flow: &Flow, pointer: &Pointer) -> bool {
        let register = self.isa.abi().result_pointer;
        pointer.origin().root == Root::Argument(register)
            && flow.parameter_in(self.binary, register).is_none()
            && flow.function(self.binary).is_some_and(may_return_in_memory)
    }

    /// Whether the place is settled whenever the function returns. Its own stores are done by then,
    /// since it is compiled for any caller.
    fn is_settled_on_return(&self, flow: &Flow, place: &Place) -> bool {
        if matches!(place.start.origin().root, Root::Made(..)) || self.must_write(flow, place) {
            return true;
        }
        // Where the function changes a pointer on the way to the place, what that points to counts.
        let mut is_replaced = self.is_in_result(flow, &place.start);
        for link in place.start.chain().skip(1) {
            let slot = Place { start: link.clone(), size: self.binary.address_size().into() };
            let new = flow.stores.iter().filter(|store| slot.overlaps(&store.place));
            let mut new =
                new.filter_map(|it| place.start.rebase(&link.loaded(), it.value.as_ref()?));
            let is_given =
                |start: &Pointer| matches!(start.origin().root, Root::Argument(_) | Root::Fixed);
            if new
                .any(|start| is_given(&start) && !self.is_settled_on_entry(flow, &place.at(start)))
            {
                return false;
            }
            is_replaced |= self.must_write(flow, &slot);
        }
        is_replaced || self.is_settled_on_entry(flow, place)
    }

    /// Whether the place is in an optimised unit's own static that no code reads. The stores to
    /// such a static can all be gone.
    fn is_only_written(&self, place: &Place) -> bool {
        let start = place.start.origin();
        let Some((symbol, bytes)) = static_symbol(self.binary, start).filter(|(it, _)| !it.global)
        else {
            return false;
        };
        let variable = static_at(self.binary, start).filter(|it| it.die.unit().is_optimised());
        let Some(variable) =
            variable.filter(|_| start.root == Root::Fixed && !self.is_constant(start))
        else {
            return false;
        };
        let is_within =
            |pointer: &Pointer| pointer.root == Root::Fixed && bytes.contains(&pointer.offset);
        let reads = |flow: Rc<Flow>| {
            flow.loads.iter().any(|load| is_within(&load.place.start))
                || flow.stores.iter().any(|store| store.value.as_ref().is_some_and(is_within))
                || flow.calls().any(|call| self.arguments(&flow, call).iter().any(is_within))
                || (0..flow.code.len()).filter(|&it| flow.code.final_role(it).is_some()).any(
                    |end| {
                        flow.state(end)
                            .is_some_and(|state| is_within(&state.get(crate::machine::Register(0))))
                    },
                )
        };
        let is_read = || {
            let users: Vec<_> = self.placer.references().to(symbol.range()).collect();
            // On Arm, one address in a literal pool serves several statics.
            let others =
                variable.die.unit().functions().filter_map(|it| Some(it.ranges().first()?.start));
            let shares = self.isa.abi().has_section_anchors;
            users.iter().any(|&at| !self.binary.is_code(at))
                || users
                    .into_iter()
                    .chain(others.filter(|_| shares))
                    .any(|at| self.flow(at).is_none_or(reads))
        };
        let mut known = self.cache.read_statics.borrow_mut();
        !variable.shape(start.offset).is_volatile
            && !*known.entry(variable.die.id()).or_insert_with(is_read)
    }
}

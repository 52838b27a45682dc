//! Makes unknown each read of a plan whose place is not known to be settled.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use super::Memory;
use super::calls::Target;
use super::flow::Flow;
use super::pointer::{Place, Pointer, Root};
use super::shape::thread_block;
use crate::address::FileAddress;
use crate::machine::Register;
use crate::placement::probe::Evidence;
use crate::placement::{Instance, Placer, Role};
use crate::plan::{BinaryOp, Call, Expr, Local, Op, Reason, When};

const UNSETTLED: &str = "the optimiser may have removed a store to this memory, or moved it past the node, \
    since the code there does not read it; build without optimisation, or declare it volatile";
const ONLY_WRITTEN: &str = "no code reads this static, so the optimiser may have removed the stores to it; \
    build without optimisation, or declare it volatile";
const RETURNED: &str =
    "it may always return an argument, so that an optimised caller goes on with its own copy";
/// The functions that a query calls are followed so deep.
const MAX_QUERY_DEPTH: usize = 3;

/// Where a plan runs.
#[derive(Clone, Copy)]
pub struct Viewpoint<'a> {
    /// The copy of the node.
    pub instance: &'a Instance,
    /// The probe at which it was entered.
    pub entered_at: FileAddress,
    /// Whether the plan runs when it is left.
    pub is_leaving: bool,
    /// The return addresses of the frames above, as far as the plan uses them.
    pub callers: &'a [FileAddress],
}

/// An address, as the frame so many above the node's knows it.
#[derive(Clone)]
struct Seen {
    depth: usize,
    pointer: Pointer,
}

struct Guard<'a> {
    memory: Memory<'a>,
    view: Viewpoint<'a>,
    /// The node's function and its entering instruction, if it is optimised.
    host: Option<(Rc<Flow>, usize)>,
    /// The instruction at which the plan runs.
    now: usize,
    locals: Vec<(Local, Seen)>,
    reasons: Vec<Reason>,
    /// A plan may read one place many times.
    doubts: RefCell<HashMap<Read, Option<&'static str>>>,
}

/// Whether it is made after the node, the frame's depth, the place, and for one in the frame the instruction.
type Read = (bool, usize, Place, Option<usize>);

impl Placer {
    /// `plan`, in which each read of memory that an optimiser may have left stale is unknown, and
    /// the reasons for those.
    pub fn guard_reads(&self, plan: &Expr, view: Viewpoint<'_>) -> (Expr, Vec<Reason>) {
        match self.trust_optimised {
            true => (plan.clone(), Vec::new()),
            false => self.judge_reads(plan, view),
        }
    }

    /// Whether [`Self::guard_reads`] lets a read of `plan` stand only because the user vouches for it.
    pub fn is_read_on_trust(&self, plan: &Expr, view: Viewpoint<'_>) -> bool {
        self.trust_optimised && !self.judge_reads(plan, view).1.is_empty()
    }

    fn judge_reads(&self, plan: &Expr, view: Viewpoint<'_>) -> (Expr, Vec<Reason>) {
        let Some(mut guard) = self.inquiry(view) else { return (plan.clone(), Vec::new()) };
        let ends: Vec<_> = match &guard.host {
            Some((flow, _)) if view.is_leaving && view.instance.marked.is_some() => {
                let is_exit = |role| matches!(role, Role::Leave { .. } | Role::Return);
                let exits = view.instance.probes.iter().filter(|probe| is_exit(probe.role));
                exits.filter_map(|probe| flow.code.index(probe.address)).collect()
            }
            Some((flow, call)) if view.is_leaving && !view.instance.is_function => {
                flow.code.successors[*call].first().copied().into_iter().collect()
            }
            Some((flow, _)) if view.is_leaving => {
                let returns =
                    view.instance.probes.iter().filter(|probe| probe.role == Role::Return);
                returns.filter_map(|probe| flow.code.index(probe.address)).collect()
            }
            _ => Vec::new(),
        };
        let (now, mut plan) = (guard.now, plan.clone());
        // One plan serves all returns of a function, and must hold at each.
        for now in ends.iter().copied().chain(ends.is_empty().then_some(now)) {
            guard.now = now;
            plan = guard.rewrite(&plan);
        }
        (plan, guard.reasons)
    }

    /// Why optimised callers would not follow a stub that skips the function and gives it a result of `size` bytes.
    pub fn obstacle_to_returning(&self, view: Viewpoint<'_>, size: u64) -> Option<&'static str> {
        let Guard { memory, host, .. } = self.guard(view)?;
        let (flow, _) = host.filter(|(flow, _)| memory.has_seeing_callers(flow))?;
        let why = "a caller was optimised with its body in view, and may rely on the results that it can have";
        memory.may_bound_result(&flow, size).then_some(why)
    }

    /// Why they would not follow a stub that skips the function and writes nothing.
    pub fn obstacle_to_skipping(&self, instance: &Instance) -> Option<&'static str> {
        let view =
            Viewpoint { instance, entered_at: instance.entry?, is_leaving: false, callers: &[] };
        let Guard { memory, host, .. } = self.guard(view)?;
        let (flow, _) = host.filter(|(flow, _)| memory.has_seeing_callers(flow))?;
        let why =
            "a caller was optimised with its body in view, and may rely on what it always writes";
        memory.always_overwrites(&flow).then_some(why)
    }

    /// Why optimised code would not notice that a stub writes `size` bytes at `address`.
    pub fn obstacle_to_writing(
        &self,
        view: Viewpoint<'_>,
        address: &Expr,
        size: u64,
    ) -> Option<&'static str> {
        let guard = self.guard(view)?;
        let (memory, (flow, index)) = (&guard.memory, guard.host.as_ref()?);
        let place = Place { start: guard.address(address).pointer, size };
        let is_noticed = match view.instance.is_function {
            _ if view.instance.marked.is_some() => {
                return Some("optimised code may have read that place before the node starts");
            }
            true if place.start.root == Root::Frame
                && memory.has_seeing_callers(flow)
                && memory.may_return_argument(flow) =>
            {
                return Some(RETURNED);
            }
            true => !memory.has_seeing_callers(flow) || memory.may_write(flow, &place, 0),
            false => match memory.target(flow, *index) {
                Target::Seen(callee) => {
                    let mut ways = memory.in_callee(flow, *index, &place.start).into_iter();
                    ways.any(|start| memory.may_write(&callee, &place.at(start), 0))
                }
                _ => memory.call_may_read(flow, *index, &place),
            },
        };
        let why = "the optimiser knows that the function does not write there, so its callers may keep an older value";
        (!is_noticed && !memory.never_changes_unseen(flow, *index, &place)).then_some(why)
    }

    /// Why optimised code would not follow a stub that gives an argument of `size` bytes in
    /// `register` another value.
    pub fn obstacle_to_passing(
        &self,
        view: Viewpoint<'_>,
        register: Register,
        size: u64,
        is_pointer: bool,
    ) -> Option<&'static str> {
        let Guard { memory, host, .. } = self.guard(view)?;
        let (flow, _) = host.filter(|(flow, _)| memory.has_seeing_callers(flow))?;
        if is_pointer {
            return Some(
                "a caller was optimised with its body in view, and may rely on where that pointer leads",
            );
        }
        if memory.may_return_argument(&flow) {
            return Some(RETURNED);
        }
        let why = "the optimiser has seen all its calls, and may have compiled it for the values that they pass";
        memory.may_bound_argument(&flow, register, size).then_some(why)
    }

    fn guard<'a>(&'a self, view: Viewpoint<'a>) -> Option<Guard<'a>> {
        (!self.trust_optimised).then(|| self.inquiry(view))?
    }

    fn inquiry<'a>(&'a self, view: Viewpoint<'a>) -> Option<Guard<'a>> {
        let memory = Memory::new(self)?;
        let flow = view.instance.optimised.then(|| memory.flow(view.entered_at)).flatten();
        let host =
            flow.and_then(|flow| flow.code.index(view.entered_at).map(|entry| (flow, entry)));
        let now = host.as_ref().map_or(0, |&(_, entry)| entry);
        let (locals, reasons, doubts) = Default::default();
        Some(Guard { memory, view, host, now, locals, reasons, doubts })
    }
}

impl Guard<'_> {
    fn rewrite(&mut self, plan: &Expr) -> Expr {
        let doubt = match plan.op() {
            Op::Load { when, address, size, .. } => {
                self.doubt(*when, self.address(address), (*size).into())
            }
            Op::ReadText { when, address, .. } => {
                self.doubt(*when, self.address(address).map(Pointer::indexed), 1)
            }
            Op::Search(search) if search.walk.is_in_memory() => self.doubt(
                search.walk.when,
                self.address(&search.walk.start).map(Pointer::reached),
                1,
            ),
            Op::Call(call) => self.doubt_of_query(call),
            _ => None,
        };
        if let Some(reason) = doubt.map(Reason::from) {
            self.reasons.extend((!self.reasons.contains(&reason)).then(|| reason.clone()));
            return Expr::unknown(reason);
        }
        let known = self.locals.len();
        self.locals.extend(self.bindings(plan));
        let plan = plan.map_operands(|operand| self.rewrite(operand));
        self.locals.truncate(known);
        plan
    }

    /// The variables that a step of a plan gives to its operands.
    fn bindings(&self, plan: &Expr) -> Vec<(Local, Seen)> {
        match plan.op() {
            Op::Let { local, value, .. } => vec![(*local, self.address(value))],
            Op::Search(search) if search.walk.is_in_memory() => {
                let entry = self.address(&search.walk.start).map(Pointer::reached);
                search.entry.iter().map(|&local| (local, entry.clone())).collect()
            }
            _ => Vec::new(),
        }
    }

    fn address(&self, plan: &Expr) -> Seen {
        self.address_with(plan, &self.locals)
    }

    fn address_with(&self, plan: &Expr, locals: &[(Local, Seen)]) -> Seen {
        let own = |pointer: Pointer| Seen { depth: 0, pointer };
        let of = |plan: &Expr| self.address_with(plan, locals);
        match plan.op() {
            Op::Integer(value) => own(Pointer::fixed(*value as i64)),
            Op::Address(address) => own(Pointer::fixed(address.0.cast_signed())),
            Op::ThreadLocal(offset) => {
                let block = thread_block(self.memory.binary).unwrap_or_default();
                own(Pointer::from(Root::Thread).plus(block.wrapping_add_unsigned(*offset)))
            }
            Op::Register { when, depth, register } => {
                Seen { depth: *depth, pointer: self.register(*when, *depth, *register) }
            }
            Op::Local(local) => {
                let known = locals.iter().rfind(|(own, _)| own == local);
                known.map_or(own(Root::Unknown.into()), |(_, value)| value.clone())
            }
            Op::Load { address, when, .. } => {
                let from = of(address);
                let state = self.frame(*when, from.depth);
                let state = state.as_ref().and_then(|(flow, index)| flow.state(*index));
                from.map(|from| {
                    state.map_or_else(|| from.loaded(), |it| it.resolve(&from.loaded()))
                })
            }
            Op::NonNull { pointer: inner, .. } | Op::Bits { value: inner, .. } => of(inner),
            Op::Let { local, value, body } => {
                self.address_with(body, &[locals, &[(*local, of(value))]].concat())
            }
            Op::Binary(op @ (BinaryOp::Add | BinaryOp::Subtract), left, right) => {
                match right.as_integer() {
                    Some(by) if *op == BinaryOp::Add => of(left).map(|it| it.plus(by as i64)),
                    Some(by) => of(left).map(|it| it.plus((by as i64).wrapping_neg())),
                    None => of(left).map(Pointer::indexed),
                }
            }
            Op::Select { then, otherwise, .. } => match (then.op(), otherwise.op()) {
                (Op::Unknown(_), _) => of(otherwise),
                (_, Op::Unknown(_)) => of(then),
                _ => {
                    let (one, other) = (of(then), of(otherwise));
                    let shared = one
                        .pointer
                        .chain()
                        .find(|it| other.pointer.chain().any(|own| own.root == it.root));
                    Seen {
                        depth: one.depth,
                        pointer: shared.map_or(Root::Unknown.into(), Pointer::reached),
                    }
                }
            },
            Op::Search(search) if search.walk.is_in_memory() => {
                of(&search.walk.start).map(Pointer::reached)
            }
            Op::Call(call) => call
                .arguments
                .first()
                .map_or(own(Root::Unknown.into()), |(_, it)| of(it).map(Pointer::reached)),
            _ => own(Root::Unknown.into()),
        }
    }

    /// The optimised function of a frame, and the instruction at which it stands.
    fn frame(&self, when: When, depth: usize) -> Option<(Rc<Flow>, usize)> {
        let Some(above) = depth.checked_sub(1) else {
            let (flow, entry) = self.host.clone()?;
            return Some((flow, if when == When::Now { self.now } else { entry }));
        };
        let within = self.view.callers.get(above)?.offset(-1);
        self.memory.binary.scopes_at(within).first().filter(|function| function.is_optimised())?;
        let flow = self.memory.flow(within)?;
        let call = flow.code.indices(&(FileAddress(0)..within.offset(1))).last()?;
        Some((flow, call))
    }

    fn register(&self, when: When, depth: usize, register: Register) -> Pointer {
        let state = self.frame(when, depth);
        let value =
            state.as_ref().and_then(|(flow, index)| flow.state(*index)).map(|it| it.get(register));
        value.unwrap_or(Root::Unknown.into())
    }

    /// Why the `size` bytes at an address may be stale.
    fn doubt(&self, when: When, Seen { depth, pointer }: Seen, size: u64) -> Option<&'static str> {
        let is_after = self.view.is_leaving && when == When::Now;
        let now = (pointer.root == Root::Frame).then_some(self.now);
        let read = (is_after, depth, Place { start: pointer, size }, now);
        let mut known = self.doubts.borrow_mut();
        *known
            .entry(read)
            .or_insert_with_key(|(.., place, _)| self.judge(is_after, depth, place.clone()))
    }

    fn judge(&self, is_after: bool, depth: usize, place: Place) -> Option<&'static str> {
        let memory = &self.memory;
        memory.entries.borrow_mut().clear();
        memory.questions.set(0);
        if memory.is_only_written(&place) {
            return Some(ONLY_WRITTEN);
        }
        let Some((flow, index)) = self.frame(When::Entry, depth) else {
            // Unoptimised code makes each store, and is opaque to optimised callers.
            return (depth == 0 && self.view.instance.optimised).then_some(UNSETTLED);
        };
        let is_settled = match (depth == 0 && self.view.instance.is_function, is_after) {
            _ if place.start.root == Root::Unknown => false,
            _ if let Some(marked) = self.view.instance.marked.as_ref().filter(|_| depth == 0) => {
                let at = (index, is_after);
                self.is_spill(&flow, if is_after { self.now } else { index }, &place)
                    && !flow.is_pointed_at(memory.binary, index, place.start.offset)
                    || match &marked.evidence {
                        Evidence::Markers(node) => {
                            memory.is_settled_at_marker(&flow, node, at, &place)
                        }
                        Evidence::Witnesses(all) => {
                            memory.is_settled_at_witness(&flow, all, at, &place)
                        }
                    }
            }
            (true, false) => memory.is_settled_on_entry(&flow, &place),
            (true, true) => memory.is_settled_on_return(&flow, &place),
            _ if self.is_spill(&flow, index, &place) => true,
            (false, false) => memory.is_settled_at_call(&flow, index, &place),
            (false, true) => memory.is_settled_after_call(&flow, index, &place),
        };
        let is_under_way =
            depth > 0 || !self.view.instance.is_function || self.view.instance.marked.is_some();
        (!is_settled || memory.may_be_borrowed(&flow, index, is_under_way, &place))
            .then_some(UNSETTLED)
    }

    /// Whether it is a slot that the debug information gives a value for a while, and no object.
    fn is_spill(&self, flow: &Flow, index: usize, place: &Place) -> bool {
        let offset = place.start.offset;
        place.start.root == Root::Frame
            && !flow.is_pointed_at(self.memory.binary, index, offset)
            && match flow.variable_at(self.memory.binary, index, offset) {
                Some((variable, is_lasting)) => !is_lasting && !flow.has_taken(&variable.bytes),
                // An object that is not described may reach from any lower address to here.
                None => offset >= 0 || !flow.has_taken(&(i64::MIN..offset.saturating_add(1))),
            }
    }

    /// A query reads memory as any other code does.
    fn doubt_of_query(&self, call: &Call) -> Option<&'static str> {
        self.host.as_ref()?;
        let arguments =
            call.arguments.iter().map(|(register, value)| (*register, self.address(value)));
        let arguments: Vec<_> = arguments.collect();
        let flow = match call.function.op() {
            Op::Address(entry) => self.memory.flow(self.memory.binary.code_address(entry.0)),
            _ => None,
        };
        let mut reads = Vec::new();
        let is_clear = flow.is_some_and(|flow| self.collect_reads(&flow, 0, &mut reads));
        let translate = |place: Place| match place.start.origin().root.clone() {
            Root::Argument(register) => {
                let (_, Seen { depth, pointer }) =
                    arguments.iter().find(|(own, _)| *own == register)?;
                let pointer = place.start.rebase(&Root::Argument(register).into(), pointer)?;
                Some((Seen { depth: *depth, pointer }, place.size))
            }
            _ => Some((Seen { depth: 0, pointer: place.start }, place.size)),
        };
        // What a query does that is not understood is taken to be confined to what it is given.
        let given = arguments
            .iter()
            .filter(|_| !is_clear)
            .map(|(_, it)| (it.clone().map(Pointer::reached), 1));
        let given = given.filter(|(it, _)| {
            it.pointer.root != Root::Unknown && !self.memory.is_constant(it.pointer.origin())
        });
        let mut all = reads.into_iter().filter_map(translate).chain(given);
        all.find_map(|(address, size)| self.doubt(call.when, address, size))
    }

    /// Adds what a function loads through its arguments and from statics. Says whether that is all.
    fn collect_reads(&self, flow: &Flow, depth: usize, reads: &mut Vec<Place>) -> bool {
        let mut is_clear = true;
        let mut add = |place: Place| match place.start.origin().root {
            Root::Argument(_) | Root::Fixed => reads.push(place),
            Root::Thread if place.start.offset < 0 => reads.push(place),
            Root::Frame | Root::Thread => {}
            _ => is_clear = false,
        };
        flow.loads.iter().for_each(|load| add(load.place.clone()));
        let unclear = Place { start: Root::Unknown.into(), size: 0 };
        for call in flow.calls() {
            let mut inner = Vec::new();
            let entry = flow.code.callees[call].as_ref().and_then(|callee| callee.entry);
            match (entry.and_then(|entry| self.memory.flow(entry)), self.memory.target(flow, call))
            {
                (_, Target::Known { reads: false }) => {}
                (Some(callee), _)
                    if depth < MAX_QUERY_DEPTH
                        && self.collect_reads(&callee, depth + 1, &mut inner) => {}
                _ => add(unclear.clone()),
            }
            let outer = inner
                .iter()
                .map(|it| self.memory.in_caller(flow, call, &it.start).map(|start| it.at(start)));
            outer.for_each(|place| add(place.unwrap_or(unclear.clone())));
        }
        is_clear
    }
}

impl Seen {
    fn map(self, change: impl FnOnce(&Pointer) -> Pointer) -> Self {
        Self { pointer: change(&self.pointer), ..self }
    }
}

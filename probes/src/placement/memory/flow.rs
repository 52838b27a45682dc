//! Follows pointers through the registers and the frame of one function.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::pointer::{Place, Pointer, Root};
use crate::address::FileAddress;
use crate::binary::{Binary, SymbolKind};
use crate::isa::{Flow as Control, Isa, Step, Terms, Width};
use crate::machine::Register;
use crate::placement::code::Code;

const REGISTERS: usize = 32;
/// A function whose values still change after so many passes is not understood.
const MAX_PASSES: usize = 24;
/// Nor is one of more instructions.
const MAX_INSTRUCTIONS: usize = 20_000;
/// A callee that gets an address in the frame is taken to change so many bytes from there.
const CHANGED_BY_CALLEE: i64 = 256;
/// Smaller constants are numbers, even on a chip that has memory there.
const LOWEST_ADDRESS: i64 = 4096;

/// What is known before one instruction.
#[derive(Clone, PartialEq)]
pub struct State {
    registers: [Pointer; REGISTERS],
    /// The registers that were set since the last call, and not used as an address since.
    fresh: u32,
    /// The pointers in the frame, by their offsets.
    slots: Rc<BTreeMap<i64, Pointer>>,
}

/// A load or a store.
pub struct Access {
    pub index: usize,
    pub place: Place,
    /// What a store writes, if that is one whole register.
    pub value: Option<Pointer>,
}

pub struct Flow {
    pub code: Rc<Code>,
    states: Vec<Option<State>>,
    /// Each instruction's place in an order in which only the edges that close loops lead back.
    ranks: Vec<usize>,
    pub loads: Vec<Access>,
    pub stores: Vec<Access>,
    /// The addresses in the frame that are put in a register, each with the instruction that does so.
    pub taken: BTreeSet<(i64, usize)>,
}

impl State {
    pub fn get(&self, register: Register) -> Pointer {
        self.registers.get(usize::from(register.0)).cloned().unwrap_or(Root::Unknown.into())
    }

    pub fn is_fresh(&self, register: Register) -> bool {
        self.fresh & bit(register) != 0
    }

    /// The pointers that lie one after another in the frame, from `offset` on.
    pub fn slots_from(&self, offset: i64, word: i64) -> impl Iterator<Item = &Pointer> {
        (0..).map_while(move |count| self.slots.get(&offset.wrapping_add(count * word)))
    }

    /// The same address, with each pointer that the frame is known to hold in place of its load.
    pub fn resolve(&self, pointer: &Pointer) -> Pointer {
        let root = match &pointer.root {
            Root::Loaded(from) => {
                let from = self.resolve(from);
                let slot =
                    from.exactly_from(&Root::Frame).and_then(|offset| self.slots.get(&offset));
                slot.cloned().unwrap_or_else(|| from.loaded())
            }
            Root::Reached(from) => self.resolve(from).reached(),
            _ => return pointer.clone(),
        };
        Pointer { is_indexed: root.is_indexed || pointer.is_indexed, ..root.plus(pointer.offset) }
    }

    fn set(&mut self, register: Register, value: Pointer) {
        if let Some(slot) = self.registers.get_mut(usize::from(register.0)) {
            *slot = value;
            self.fresh |= bit(register);
        }
    }

    fn forget(&mut self, offsets: std::ops::Range<i64>) {
        if !offsets.is_empty() && self.slots.range(offsets.clone()).next().is_some() {
            Rc::make_mut(&mut self.slots).retain(|offset, _| !offsets.contains(offset));
        }
    }

    /// What holds on both of two ways to the instruction `index`.
    fn join(mut self, other: &Self, index: usize) -> Self {
        for (number, (own, theirs)) in (0..).zip(self.registers.iter_mut().zip(&other.registers)) {
            if own.root != theirs.root {
                *own = Root::Made(index, Register(number)).into();
            } else if own != theirs {
                own.is_indexed = true;
            }
        }
        if self.slots != other.slots {
            Rc::make_mut(&mut self.slots)
                .retain(|offset, own| other.slots.get(offset) == Some(own));
        }
        Self { fresh: self.fresh & other.fresh, ..self }
    }
}

fn bit(register: Register) -> u32 {
    1_u32.checked_shl(register.0.into()).unwrap_or(0)
}

struct Walker<'a> {
    binary: &'a Binary,
    isa: &'static dyn Isa,
    code: &'a Code,
    steps: Vec<Vec<Step>>,
}

impl Walker<'_> {
    fn word(&self) -> i64 {
        self.binary.address_size().into()
    }

    fn is_address(&self, offset: i64) -> bool {
        let address = FileAddress(offset.cast_unsigned());
        let is_in =
            |start: FileAddress, size| address.0.checked_sub(start.0).is_some_and(|it| it <= size);
        offset >= LOWEST_ADDRESS
            && (self.binary.segments().iter().any(|it| it.writable && is_in(it.address, it.size))
                || self.binary.symbol_at(address).is_some_and(|it| it.kind == SymbolKind::Data))
    }

    /// How likely a value is the pointer of a sum, rather than its index.
    fn rank(&self, value: &Pointer) -> u8 {
        match value.root {
            Root::Frame | Root::Thread => 4,
            Root::Fixed if self.is_address(value.offset) => 3,
            Root::Argument(_) | Root::Loaded(_) | Root::Reached(_) => 2,
            Root::Made(..) => 1,
            Root::Fixed | Root::Unknown => 0,
        }
    }

    fn evaluate(&self, state: &State, sum: Terms) -> Pointer {
        let zero = if sum.is_thread_local { Root::Thread } else { Root::Fixed };
        let mut total = Pointer::from(zero).plus(sum.offset);
        // Only code at a fixed address can have an address as the constant of a sum with registers.
        let mut rank = match total.root {
            Root::Fixed if self.binary.is_position_independent() => 0,
            _ => self.rank(&total),
        };
        for (register, is_scaled) in sum.base.map(|base| (base, false)).into_iter().chain(sum.index)
        {
            let part = state.get(register);
            let constant = total.exactly_from(&Root::Fixed).filter(|_| rank == 0);
            total = match (is_scaled, constant, part.exactly_from(&Root::Fixed)) {
                (true, ..) => total.indexed(),
                (_, Some(constant), _) => part.plus(constant),
                (_, _, Some(constant)) if self.rank(&part) == 0 => {
                    // A negative constant of 32 bits has no sign here.
                    total.plus(if self.word() == 4 { (constant as i32).into() } else { constant })
                }
                _ if self.rank(&part) > rank => part.plus(sum.offset).indexed(),
                _ => total.indexed(),
            };
            rank = self.rank(&total);
        }
        match total.root {
            Root::Fixed if total.is_indexed && rank == 0 => Root::Unknown.into(),
            _ => total,
        }
    }

    fn place(&self, state: &State, sum: Terms, width: Width) -> Place {
        let start = self.evaluate(state, sum);
        let count = width.count.map_or(Some(1), |it| state.get(it).exactly_from(&Root::Fixed));
        match count.and_then(|count| u64::try_from(count).ok()?.checked_mul(width.bytes.into())) {
            Some(size) => Place { start, size },
            None => Place { start: start.indexed(), size: width.bytes.into() },
        }
    }

    fn load(&self, state: &State, from: &Pointer, made: Root) -> Pointer {
        let slot = from.exactly_from(&Root::Fixed).map(|it| FileAddress(it.cast_unsigned()));
        let linked =
            slot.and_then(|slot| self.binary.pointer_at(self.binary.linker_table_entry(slot)?));
        match linked {
            Some(target) => Pointer::fixed(target.0.cast_signed()),
            // The thread's control block starts with its own address.
            None if from.exactly_from(&Root::Thread) == Some(0) => from.clone(),
            None if from.root == Root::Unknown => made.into(),
            None => state.resolve(&from.loaded()),
        }
    }

    fn after(&self, index: usize, before: &State) -> State {
        let mut state = before.clone();
        for &step in &self.steps[index] {
            if let Step::Load { from: sum, .. } | Step::Store { to: sum, .. } = step {
                state.fresh &= !sum.base.map_or(0, bit);
            }
            match step {
                Step::Set { to, from } => state.set(to, self.evaluate(before, from)),
                Step::Clobber(to) => state.set(to, Root::Unknown.into()),
                Step::Load { to: Some(to), from, .. } => {
                    state.set(
                        to,
                        self.load(before, &self.evaluate(before, from), Root::Made(index, to)),
                    );
                }
                Step::Load { to: None, .. } => {}
                Step::Store { from, to, width } => {
                    let place = self.place(before, to, width);
                    let Some(offset) = place.start.exactly_from(&Root::Frame) else { continue };
                    state.forget(offset.saturating_sub(self.word() - 1)..place.bytes().end);
                    if let Some(from) = from {
                        Rc::make_mut(&mut state.slots).insert(offset, before.get(from));
                    }
                }
            }
        }
        let instruction = &self.code.instructions[index];
        if matches!(instruction.flow, Control::Call(_)) {
            for register in self.isa.abi().passing_registers() {
                if let Some(offset) = before.get(register).exactly_from(&Root::Frame) {
                    state.forget(offset..offset.saturating_add(CHANGED_BY_CALLEE));
                }
            }
            // Other registers keep their values: code uses one after a call only if the callee left it alone.
            for register in [Register(0), Register(1)] {
                state.set(register, Root::Made(index, register).into());
            }
            state.fresh = bit(Register(0));
        }
        if instruction.guard.is_some() { state.join(before, index) } else { state }
    }

    fn at_entry(&self) -> State {
        let registers =
            std::array::from_fn(|number| Root::Argument(Register(number as u16)).into());
        let mut state = State { registers, fresh: 0, slots: Rc::default() };
        let rule = self.isa.frame_at_entry();
        state.set(rule.register, Pointer::from(Root::Frame).plus(-rule.offset));
        state
    }
}

/// The instructions that can run, each before those that it leads to, loops aside.
fn reverse_post_order(code: &Code) -> Vec<usize> {
    let (mut order, mut seen) = (Vec::new(), vec![false; code.len()]);
    let mut path = vec![(code.entry, 0)];
    seen[code.entry] = true;
    while let Some((index, tried)) = path.pop() {
        match code.successors[index].iter().chain(&code.pads[index]).nth(tried) {
            Some(&next) => {
                path.push((index, tried + 1));
                path.extend((!std::mem::replace(&mut seen[next], true)).then_some((next, 0)));
            }
            None => order.push(index),
        }
    }
    order.reverse();
    order
}

impl Flow {
    pub fn new(binary: &Binary, code: Rc<Code>) -> Option<Self> {
        let isa =
            crate::isa::of(binary.architecture()).filter(|_| code.len() <= MAX_INSTRUCTIONS)?;
        let steps = code.instructions.iter().map(|it| isa.steps(binary, it.address)).collect();
        let (walker, order) =
            (Walker { binary, isa, code: &code, steps }, reverse_post_order(&code));
        let mut ranks = vec![usize::MAX; code.len()];
        order.iter().enumerate().for_each(|(rank, &index)| ranks[index] = rank);

        let mut states: Vec<Option<State>> = vec![None; code.len()];
        let mut afters = states.clone();
        let mut pass = || {
            let mut is_stable = true;
            for &index in &order {
                let mut ways = code.predecessors[index].clone();
                ways.sort_by_key(|&from| ranks[from]);
                let mut known = ways.into_iter().filter_map(|from| afters[from].as_ref());
                let first = (index == code.entry)
                    .then(|| walker.at_entry())
                    .or_else(|| known.next().cloned());
                let state = first.map(|first| known.fold(first, |state, it| state.join(it, index)));
                if state != states[index] {
                    afters[index] = state.as_ref().map(|state| walker.after(index, state));
                    (states[index], is_stable) = (state, false);
                }
            }
            is_stable
        };
        (0..MAX_PASSES).find(|_| pass())?;

        let (mut loads, mut stores, mut taken) = (Vec::new(), Vec::new(), BTreeSet::new());
        for (index, state) in
            states.iter().enumerate().filter_map(|(at, it)| Some((at, it.as_ref()?)))
        {
            for &step in &walker.steps[index] {
                match step {
                    Step::Load { from, width, .. } => {
                        loads.push(Access {
                            index,
                            place: walker.place(state, from, width),
                            value: None,
                        });
                    }
                    Step::Store { from, to, width } => {
                        let value = from.map(|register| state.get(register));
                        stores.push(Access { index, place: walker.place(state, to, width), value });
                    }
                    Step::Set { to, from } if to != isa.stack_pointer() => {
                        let offset = walker.evaluate(state, from).exactly_from(&Root::Frame);
                        taken.extend(offset.map(|offset| (offset, index)));
                    }
                    Step::Set { .. } | Step::Clobber(_) => {}
                }
            }
        }
        Some(Self { code, states, ranks, loads, stores, taken })
    }

    pub fn state(&self, index: usize) -> Option<&State> {
        self.states.get(index)?.as_ref()
    }

    /// The calls and tail calls that can run.
    pub fn calls(&self) -> impl Iterator<Item = usize> {
        (0..self.code.len())
            .filter(|&index| self.code.is_call(index) && self.states[index].is_some())
    }

    /// Whether `first` leads to `second` without a turn of a loop.
    pub fn precedes(&self, first: usize, second: usize) -> bool {
        let (mut seen, mut pending) = (vec![false; self.code.len()], vec![first]);
        while let Some(index) = pending.pop() {
            let onward = self.code.successors[index].iter().chain(&self.code.pads[index]);
            let between = self.ranks[index].saturating_add(1)..=self.ranks[second];
            let onward = onward.filter(|&&next| between.contains(&self.ranks[next]));
            pending.extend(onward.filter(|&&next| !std::mem::replace(&mut seen[next], true)));
        }
        seen[second]
    }

    /// Whether `index` can be reached from the entry, or with `again` from itself, without passing one of `gates`.
    pub fn can_avoid(&self, gates: &[usize], index: usize, again: bool) -> bool {
        let passes = |at: usize| !gates.contains(&at) || self.code.instructions[at].guard.is_some();
        self.code.forward([self.code.entry], true, passes)[index]
            || again && self.code.is_in_cycle(index, passes)
    }
}

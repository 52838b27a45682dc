//! Proves from a function's instructions that a variable's place holds its value.
//!
//! Without optimisation, the debug information gives a variable one place for its whole scope, and
//! that says too much. An argument gets there only some way into the function, and the line table's
//! end of the prologue may lie before that. An `async fn` is resumed in a new frame, which lacks
//! what the last one held. gcc gives a register to something else once its variable is no longer used.

mod callers;
mod state;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use state::{Base, Entry, State, Value};

use super::{
    Convention, Era, Frame, Kind, MAX_NESTING, NoSource, Object, Place, Signature, Storage,
};
use super::{Type, Types, Variable};
use crate::address::FileAddress;
use crate::binary::{Binary, Die, Language};
use crate::isa::{self, Effect, Move};
use crate::machine::{FrameRule, Register};
use crate::placement::{Code, Role};
use crate::plan::{Expr, Op, When};

/// What is certain settles within a few passes over the code, one for each level of loops.
const MAX_PASSES: usize = 16;
/// A value counts as stored once so many of its parts are.
const MAX_PARTS: usize = 64;

/// The paths through one out-of-line function.
pub struct Stores {
    types: Types,
    code: Rc<Code>,
    entry: Entry,
    states: RefCell<HashMap<usize, Option<Rc<State>>>>,
}

impl Types {
    /// The paths through the function that has an instruction at `pc`, if its code can be read.
    pub fn stores_at(&self, pc: FileAddress) -> Option<Rc<Stores>> {
        let binary = &self.binary.binary;
        let function = binary.function_at(pc)?;
        let mut known = self.stores.borrow_mut();
        let stores = known.entry(function.die).or_insert_with(|| {
            let code = Code::new(binary, function, &self.callees).ok()?;
            Stores::new(binary, Rc::new(code)).map(Rc::new)
        });
        stores.clone()
    }
}

impl Stores {
    pub(crate) fn new(binary: &Rc<Binary>, code: Rc<Code>) -> Option<Self> {
        let isa = isa::of(binary.architecture())?;
        let entry = Entry {
            word: binary.address_size(),
            stack_pointer: isa.stack_pointer(),
            caller_stack: isa.frame_at_entry().offset,
            arguments: isa.abi().passing_registers().map(|register| register.0).collect(),
        };
        Some(Self {
            types: Types::new(binary.clone(), Rc::new(NoSource)),
            code,
            entry,
            states: RefCell::default(),
        })
    }

    fn moves(&self, index: usize) -> Option<Vec<Move>> {
        let binary = self.types.binary();
        isa::of(binary.architecture())?.moves(binary, self.code.instructions.get(index)?.address)
    }

    /// The instruction that has a byte at `pc`.
    fn index(&self, pc: FileAddress) -> Option<usize> {
        self.code.instructions.partition_point(|it| it.address <= pc).checked_sub(1)
    }

    /// The instructions that can run before the one at `goal` first does, and that one.
    fn way_to(&self, goal: usize) -> Vec<usize> {
        let reached = self.code.forward([self.code.entry], true, |index| index != goal);
        let leading = self.code.backward([goal], |index| reached[index]);
        (0..self.code.len()).filter(|&index| reached[index] && leading[index]).collect()
    }

    /// What is certain when the instruction at `goal` is first reached.
    fn state_at(&self, goal: usize) -> Option<Rc<State>> {
        let mut states = self.states.borrow_mut();
        states.entry(goal).or_insert_with(|| self.follow(goal).map(Rc::new)).clone()
    }

    fn follow(&self, goal: usize) -> Option<State> {
        let (code, way) = (&self.code, self.way_to(goal));
        let moves: Vec<_> = way.iter().map(|&index| self.moves(index)).collect::<Option<_>>()?;
        // The state after each instruction that does not simply lead to the next one.
        let mut at_jumps: HashMap<usize, State> = HashMap::new();
        for _ in 0..MAX_PASSES {
            let (mut has_changed, mut found, mut running) = (false, None, None);
            for (&index, moves) in way.iter().zip(&moves) {
                let first = running.take().or_else(|| (index == code.entry).then(State::default));
                let mut others = code.predecessors[index].iter().filter_map(|it| at_jumps.get(it));
                let Some(first) = first.or_else(|| others.next().cloned()) else { continue };
                let before = others.fold(first, |state, other| state.merge(other, index));
                if index == goal {
                    found = Some(before);
                    continue;
                }
                let skipped = code.instructions[index].guard.map(|_| before.clone());
                let mut after = before;
                moves.iter().for_each(|step| after.apply(&self.entry, index, *step));
                let after = skipped.iter().fold(after, |state, other| state.merge(other, index));
                if code.successors[index] == [index + 1] && code.pads[index].is_none() {
                    running = Some(after);
                } else if at_jumps.get(&index) != Some(&after) {
                    at_jumps.insert(index, after);
                    has_changed = true;
                }
            }
            if !has_changed {
                return found;
            }
        }
        None
    }

    /// `variable` as the debug information describes it at the instruction at `index`.
    fn described(&self, variable: &Variable, index: usize) -> Object {
        let rule = self.code.probe(index, Role::Enter).ok().map(|probe| probe.frame);
        let frame = Frame { rule, ..Frame::at(self.code.instructions[index].address, When::Now) };
        variable.object(&self.types, &frame, Era::Present)
    }

    /// Whether all of an argument is in its place when `pc` is first reached.
    pub fn has_stored(&self, argument: &Variable, pc: FileAddress) -> bool {
        let holds = |index| Some(self.holds(&*self.state_at(index)?, argument, index));
        self.index(pc).and_then(holds) == Some(true)
    }

    /// How to load the pointer `argument` from the frame, if it is there when `pc` is first reached.
    pub(crate) fn pointer_in_frame(
        &self,
        argument: &Variable,
        pc: FileAddress,
    ) -> Option<FrameRule> {
        let index = self.index(pc).filter(|_| self.has_stored(argument, pc))?;
        let address = self.described(argument, index).place.address();
        // Before any instruction has run, each register stands for itself.
        let (Base::Entry(number), offset) = State::default().evaluate(&self.entry, &address)?
        else {
            return None;
        };
        Some(FrameRule { register: Register(number), offset, load: Some(self.entry.word) })
    }

    /// [`Self::has_stored`] for the instruction at `index`, of which `state` is certain.
    fn holds(&self, state: &State, argument: &Variable, index: usize) -> bool {
        let Object { ty, place, .. } = self.described(argument, index);
        let address = match place {
            _ if ty.is_empty() => return true,
            Place::Memory(_, address) => state.evaluate(&self.entry, &address),
            Place::Missing(_) => return false,
            // A location list says for each instruction what a register holds.
            _ => return argument.fixed_registers().is_empty(),
        };
        let mut parts = Vec::new();
        starts_of_parts(&ty, 0, 0, &mut parts);
        // Arm splits an argument between registers and the caller's stack.
        let is_there = |(base, start): Value, part: u64| {
            self.entry.is_passed((base, start.saturating_add_unsigned(part)))
                || state.has_written((base, start), part)
        };
        address.is_some_and(|address| parts.iter().all(|part| is_there(address, *part)))
    }

    /// The first instruction from `head` on at which an unoptimised inlined `copy` has stored its
    /// arguments, if it goes straight there and does nothing else on the way.
    pub(crate) fn after_arguments(&self, copy: Die, head: usize, inside: &[bool]) -> Option<usize> {
        let (code, mut arguments) = (&self.code, named_parameters(copy));
        arguments.retain(|argument| !self.described(argument, head).is_missing());
        let mut state = State::clone(&*self.state_at(head).filter(|_| !arguments.is_empty())?);
        for index in (head..code.len()).take_while(|&index| inside[index]) {
            if arguments.iter().all(|argument| self.holds(&state, argument, index)) {
                return Some(index);
            }
            let is_hook = code.callee_name(index) == Some(b"__cyg_profile_func_enter");
            let is_harmless = code.effect(index) <= Effect::Frame || is_hook || self.copies(index);
            let is_straight = code.successors[index] == [index + 1]
                && code.predecessors[index + 1] == [index]
                && code.instructions[index].guard.is_none();
            for step in self.moves(index).filter(|_| is_harmless && is_straight)? {
                state.apply(&self.entry, index, step);
            }
        }
        None
    }

    /// Whether the instruction calls the compiler's own function for copying.
    fn copies(&self, index: usize) -> bool {
        let name = self.code.callee_name(index).unwrap_or_default();
        name == b"memcpy" || name.starts_with(b"__aeabi_memcpy")
    }

    /// Whether `local` is in memory that the caller passed, or every path to `pc` writes to it.
    pub fn has_set(&self, local: &Variable, pc: FileAddress) -> bool {
        let proof = || {
            let index = self.index(pc)?;
            let (object, state) = (self.described(local, index), self.state_at(index)?);
            let address = state.evaluate(&self.entry, &object.place.address())?;
            // An optimiser lets variables share a slot, so that a store proves nothing.
            let is_written = !self.code.optimised && state.has_touched(address, object.ty.size()?);
            Some(object.ty.is_empty() || self.entry.is_passed(address) || is_written)
        };
        proof() == Some(true)
    }

    /// The instructions that may be the last before `pc` to write `register`, but for an unoptimised prologue.
    pub fn last_writes(&self, register: Register, pc: FileAddress) -> Option<Vec<FileAddress>> {
        let (code, goal) = (&self.code, self.index(pc)?);
        let writes = |index| {
            self.moves(index).is_none_or(|all| all.iter().any(|it| it.target() == Some(register)))
        };
        let before = code.backward(code.predecessors[goal].iter().copied(), |index| !writes(index));
        let first = if code.optimised { 0 } else { code.body()? };
        let last = (first..code.len()).filter(|&index| before[index] && writes(index));
        Some(last.map(|index| code.instructions[index].address).collect())
    }

    /// What `register` held at the first instruction, for a thread that has first reached `pc`.
    pub fn value_from_entry(
        &self,
        register: Register,
        pc: FileAddress,
        when: When,
    ) -> Option<Expr> {
        let state = self.state_at(self.index(pc)?)?;
        let registers = self.types.binary().architecture().abi().general_registers;
        let (holder, offset) = state.holder((Base::Entry(register.0), 0), registers)?;
        let value = Expr::new(Op::Register { when, depth: 0, register: holder });
        Some(match offset {
            Some(offset) => value.offset(offset).load(when, self.entry.word, false),
            None => value,
        })
    }

    /// Whether an unoptimised function is better entered at its first instruction than at `body`.
    ///
    /// It is if more arguments can be read there, by the calling convention. It also is if its
    /// prologue calls a sanitizer or a hook, since a stub would skip the call that undoes that.
    pub(crate) fn prefers_first_instruction(&self, function: Die, body: usize) -> bool {
        if function.unit().language() == Language::Rust {
            return false;
        }
        let parameters = named_parameters(function);
        let signature = Signature::of(&self.types, function);
        let passed = Convention::c(self.types.binary()).places(&signature, When::Now);
        let is_passed = |parameter: &&Variable| {
            signature.position(parameter).and_then(|at| passed.get(at)?.as_ref()).is_some()
        };
        let at_first = parameters.iter().filter(is_passed).count();
        let pc = self.code.instructions[body].address;
        let at_body = parameters.iter().filter(|it| self.has_stored(it, pc)).count();
        let is_hook = |index| index != body && self.code.is_call(index) && !self.copies(index);
        at_first > at_body
            || (at_first == parameters.len() && self.way_to(body).into_iter().any(is_hook))
    }
}

fn named_parameters(function: Die) -> Vec<Variable> {
    let mut all = Variable::of_function(function);
    all.retain(|variable| variable.storage == Storage::Parameter && !variable.name.is_empty());
    all
}

/// Lists how far into a value of `ty` at `offset` each of its parts starts. Padding is never stored.
fn starts_of_parts(ty: &Type, offset: u64, depth: usize, starts: &mut Vec<u64>) {
    match ty.kind() {
        _ if ty.is_empty() || depth > MAX_NESTING || starts.len() >= MAX_PARTS => {}
        Kind::Record => {
            for member in ty.members() {
                let start = offset.saturating_add(member.offset / 8);
                starts_of_parts(&member.ty, start, depth + 1, starts);
            }
        }
        Kind::Array { length } => {
            let last = length.unwrap_or(0).saturating_sub(1);
            let last = offset.saturating_add(last.saturating_mul(ty.target().size().unwrap_or(0)));
            for start in [offset, last].into_iter().filter(|_| length.is_some()) {
                starts_of_parts(ty.target(), start, depth + 1, starts);
            }
        }
        _ => starts.push(offset),
    }
}

//! The control-flow graph of one out-of-line function, an instruction to a vertex.

use std::ops::Range;
use std::rc::Rc;

use super::awaits::Awaits;
use super::callee::{Callee, Callees};
use super::error::Refusal;
use super::{Probe, Role};
use crate::address::FileAddress;
use crate::binary::{Binary, Compiler, Function, LineRow};
use crate::isa::{self, Destination, Effect, Flow, Instruction, Isa};

/// A straight line of instructions is followed no further.
const LONGEST_LINE: usize = 200;

/// When an instruction can run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Never,
    Normal,
    /// Only between a landing pad and a handler.
    Unwinding,
}

/// A set of instructions, by index.
pub type Set = Vec<bool>;

pub fn members(set: &[bool]) -> impl Iterator<Item = usize> {
    (0..set.len()).filter(|&index| set[index])
}

pub struct Code {
    pub binary: Rc<Binary>,
    isa: &'static dyn Isa,
    pub function: Function,
    pub compiler: Compiler,
    pub optimised: bool,
    pub instructions: Vec<Instruction>,
    pub callees: Vec<Option<Rc<Callee>>>,
    pub rows: Vec<LineRow>,
    pub entry: usize,
    pub successors: Vec<Vec<usize>>,
    /// Where an exception from a call lands.
    pub pads: Vec<Option<usize>>,
    /// Those that can run, by either kind of edge.
    pub predecessors: Vec<Vec<usize>>,
    pub phases: Vec<Phase>,
    /// Whether some jump stays in the function but its targets are not known.
    pub has_unknown_edges: bool,
    /// Set once the polls of an async body are joined.
    pub awaits: Option<Awaits>,
}

impl Code {
    pub fn new(
        binary: &Rc<Binary>,
        function: Function,
        callees: &Callees,
    ) -> Result<Self, Refusal> {
        let isa = isa::of(binary.architecture()).ok_or(Refusal::Architecture)?;
        let die = binary.die(function.die).ok_or(Refusal::NoCode)?;
        let instructions = isa.decode(binary.as_ref(), &function.ranges)?;
        let entry =
            instructions.binary_search_by_key(&function.entry, |instruction| instruction.address);
        let mut rows: Vec<_> =
            function.ranges.iter().flat_map(|range| binary.line_rows(range.clone())).collect();
        rows.sort_by_key(|row| row.address);
        let count = instructions.len();
        let mut code = Self {
            binary: Rc::clone(binary),
            isa,
            function,
            compiler: die.unit().compiler(),
            optimised: die.is_optimised(),
            instructions,
            callees: Vec::new(),
            rows,
            entry: entry.map_err(|_| Refusal::NoCode)?,
            successors: Vec::new(),
            pads: vec![None; count],
            predecessors: vec![Vec::new(); count],
            phases: Vec::new(),
            has_unknown_edges: false,
            awaits: None,
        };
        code.callees = (0..count)
            .map(|index| code.destination(index).and_then(|to| callees.get(binary, to)))
            .collect();
        code.find_pads();
        code.link()?;
        code.find_phases();
        code.has_unknown_edges |= code.may_jump_to_dead_code();
        Ok(code)
    }

    /// In a function without a frame, a jump through a table that was not found looks like a tail call.
    fn may_jump_to_dead_code(&self) -> bool {
        let is_unknown = |it: &Instruction| matches!(it.flow, Flow::Jump(Destination::Unknown));
        let acts =
            |index: usize| self.instructions[index].effect == Effect::Memory || self.is_call(index);
        self.instructions.iter().any(is_unknown)
            && (0..self.len()).any(|index| self.phases[index] == Phase::Never && acts(index))
    }

    pub fn len(&self) -> usize {
        self.instructions.len()
    }

    pub fn index(&self, address: FileAddress) -> Option<usize> {
        self.instructions.binary_search_by_key(&address, |instruction| instruction.address).ok()
    }

    /// The instructions that start in `range`.
    pub fn indices(&self, range: &Range<FileAddress>) -> Range<usize> {
        let before = |address| {
            self.instructions.partition_point(|instruction| instruction.address < address)
        };
        before(range.start)..before(range.end)
    }

    fn find_pads(&mut self) {
        for site in
            self.function.ranges.iter().flat_map(|range| self.binary.call_sites(range.start))
        {
            let pad = site.landing_pad.and_then(|pad| self.index(pad));
            for index in self.indices(&site.range) {
                if matches!(self.instructions[index].flow, Flow::Call(_)) {
                    self.pads[index] = pad;
                }
            }
        }
    }

    fn link(&mut self) -> Result<(), Refusal> {
        let mut successors = vec![Vec::new(); self.len()];
        let mut is_target = vec![false; self.len()];
        for (index, instruction) in self.instructions.iter().enumerate() {
            let targets = match &instruction.flow {
                Flow::Jump(Destination::Direct(target)) if !self.is_tail_call(index) => {
                    std::slice::from_ref(target)
                }
                Flow::Table(targets) => targets,
                _ => &[],
            };
            for &target in targets {
                let target = self.index(target).ok_or(isa::DecodeError(target))?;
                successors[index].push(target);
                is_target[target] = true;
            }
        }
        let mut is_pad = vec![false; self.len()];
        self.pads.iter().flatten().for_each(|&pad| (is_target[pad], is_pad[pad]) = (true, true));
        for (index, instruction) in self.instructions.iter().enumerate() {
            let Some(next) = self.index(instruction.end()) else { continue };
            let goes_on = match instruction.flow {
                Flow::Next => true,
                // Code that only such a call leads to was compiled without knowing that it never returns.
                Flow::Call(_) if self.never_returns(index) => !self.optimised && !is_target[next],
                Flow::Call(_) => !is_pad[next],
                _ => false,
            };
            if (goes_on || instruction.guard.is_some()) && !successors[index].contains(&next) {
                successors[index].push(next);
                is_target[next] = true;
            }
        }
        // A computed `goto` reaches at least what nothing else does.
        let orphans: Vec<usize> =
            (0..self.len()).filter(|&index| !is_target[index] && index != self.entry).collect();
        for (index, targets) in successors.iter_mut().enumerate() {
            if matches!(self.instructions[index].flow, Flow::Jump(Destination::Unknown))
                && !self.is_tail_call(index)
            {
                targets.extend(&orphans);
                self.has_unknown_edges = true;
            }
        }
        self.successors = successors;
        Ok(())
    }

    pub(super) fn remove_edges(&mut self, edges: &[(usize, usize)]) {
        edges.iter().for_each(|(from, to)| self.successors[*from].retain(|other| other != to));
        self.predecessors.iter_mut().for_each(Vec::clear);
        self.find_phases();
    }

    fn find_phases(&mut self) {
        let runs = self.forward([self.entry], true, |_| true);
        let begins_catch = |index: &usize| {
            self.callees[*index].as_ref().is_some_and(|callee| callee.symbol == "__cxa_begin_catch")
        };
        let normal =
            self.forward(members(&runs).filter(begins_catch).chain([self.entry]), false, |_| true);
        let phase = |index: usize| match (normal[index], runs[index]) {
            (true, _) => Phase::Normal,
            (_, true) => Phase::Unwinding,
            _ => Phase::Never,
        };
        self.phases = (0..self.len()).map(phase).collect();
        for from in members(&runs) {
            for &to in self.successors[from].iter().chain(&self.pads[from]) {
                self.predecessors[to].push(from);
            }
        }
    }

    /// `starts` and what they lead to, passing only through what `passes`. Those that stop the search are included.
    pub fn forward(
        &self,
        starts: impl IntoIterator<Item = usize>,
        with_pads: bool,
        passes: impl Fn(usize) -> bool,
    ) -> Set {
        self.search(starts, passes, |index| {
            self.successors[index].iter().chain(self.pads[index].iter().filter(move |_| with_pads))
        })
    }

    /// As [`Self::forward`], against the edges.
    pub fn backward(
        &self,
        starts: impl IntoIterator<Item = usize>,
        passes: impl Fn(usize) -> bool,
    ) -> Set {
        self.search(starts, passes, |index| self.predecessors[index].iter())
    }

    fn search<'a, I: Iterator<Item = &'a usize>>(
        &self,
        starts: impl IntoIterator<Item = usize>,
        passes: impl Fn(usize) -> bool,
        neighbours: impl Fn(usize) -> I,
    ) -> Set {
        let mut seen = vec![false; self.len()];
        let mut pending: Vec<usize> = starts.into_iter().collect();
        while let Some(index) = pending.pop() {
            if !std::mem::replace(&mut seen[index], true) && passes(index) {
                pending.extend(neighbours(index));
            }
        }
        seen
    }

    /// Whether the instruction can run again without passing anything that `passes` rejects.
    pub fn is_in_cycle(&self, index: usize, passes: impl Fn(usize) -> bool) -> bool {
        self.forward(self.successors[index].iter().copied(), true, passes)[index]
    }

    /// `start` and the instructions that run just as often after it.
    pub fn straight_on(&self, start: usize) -> impl Iterator<Item = usize> {
        let next = |&index: &usize| match self.successors[index][..] {
            [next] if self.predecessors[next].len() == 1 && next != self.entry => Some(next),
            _ => None,
        };
        std::iter::successors(Some(start), next).take(LONGEST_LINE)
    }

    /// `start` and the instructions that run just as often before it.
    pub fn straight_back(&self, start: usize) -> impl Iterator<Item = usize> {
        let previous = |&index: &usize| match self.predecessors[index][..] {
            [from] if !self.is_branch(from) => Some(from),
            _ => None,
        };
        std::iter::successors(Some(start), previous).take(LONGEST_LINE)
    }

    /// Where a call or a tail call goes.
    pub fn destination(&self, index: usize) -> Option<Destination> {
        match self.instructions[index].flow {
            Flow::Call(destination) => Some(destination),
            Flow::Jump(destination) if self.is_tail_call(index) => Some(destination),
            _ => None,
        }
    }

    pub fn is_call(&self, index: usize) -> bool {
        self.destination(index).is_some()
    }

    /// Whether the instruction is a call that the source can have asked for.
    pub fn is_source_call(&self, index: usize) -> bool {
        let is_helper = |name: &[u8]| {
            name.starts_with(b"__stack_chk")
                || name.starts_with(b"__aeabi_") && !name.starts_with(b"__aeabi_mem")
        };
        self.is_call(index) && !self.callee_name(index).is_some_and(is_helper)
    }

    pub fn callee_name(&self, index: usize) -> Option<&[u8]> {
        self.callees[index].as_ref().map(|callee| callee.name.as_bytes())
    }

    pub fn calls_destructor(&self, index: usize) -> bool {
        self.callee_name(index).is_some_and(|name| name.starts_with(b"~"))
    }

    fn never_returns(&self, index: usize) -> bool {
        self.callees[index].as_ref().is_some_and(|callee| !callee.returns)
    }

    pub fn is_tail_call(&self, index: usize) -> bool {
        match self.instructions[index].flow {
            Flow::Jump(Destination::Direct(target)) => {
                !self.function.ranges.iter().any(|range| range.contains(&target))
            }
            Flow::Jump(_) => {
                self.isa.frame_rule(self.binary.as_ref(), &self.instructions, index)
                    == Some(self.isa.frame_at_entry())
            }
            _ => false,
        }
    }

    /// Whether it is a branch and a tail call in one, which has the position of only one of them.
    pub fn is_conditional_tail_call(&self, index: usize) -> bool {
        self.instructions[index].guard.is_some() && self.is_tail_call(index)
    }

    /// Whether the instruction closes a loop.
    pub fn is_back_edge(&self, index: usize) -> bool {
        self.successors[index].iter().any(|&to| to <= index) && self.is_in_cycle(index, |_| true)
    }

    pub fn has_loop(&self) -> bool {
        (0..self.len()).any(|index| self.is_back_edge(index))
    }

    pub fn is_branch(&self, index: usize) -> bool {
        self.successors[index].len() > 1
    }

    /// Whether it is a jump, padding or part of an epilogue. Compilers position those loosely.
    pub fn is_loosely_positioned(&self, index: usize) -> bool {
        let instruction = &self.instructions[index];
        match instruction.flow {
            Flow::Next => instruction.effect <= Effect::Teardown,
            Flow::Jump(Destination::Direct(_)) => {
                instruction.guard.is_none() && !self.is_tail_call(index)
            }
            Flow::Return => instruction.guard.is_none(),
            Flow::Trap => true,
            _ => false,
        }
    }

    /// What the instruction may change, counting a call as anything.
    pub fn effect(&self, index: usize) -> Effect {
        if self.is_call(index) { Effect::Memory } else { self.instructions[index].effect }
    }

    /// The role of an instruction that ends the frame.
    pub fn final_role(&self, index: usize) -> Option<Role> {
        match self.instructions[index].flow {
            Flow::Return => Some(Role::Return),
            _ => self.is_tail_call(index).then_some(Role::TailCall),
        }
    }

    /// The first instruction after the prologue of an unoptimised function.
    pub fn body(&self) -> Option<usize> {
        let rows = || self.rows.iter().filter(|row| row.address >= self.function.entry);
        let marked = rows().find(|row| row.prologue_end);
        // gcc marks nothing, but gives the prologue a row of its own, also where that is empty.
        let unmarked = || match self.compiler {
            Compiler::Gcc => rows().filter(|row| row.line > 0).nth(1),
            _ => rows().find(|row| row.address > self.function.entry && row.line > 0),
        };
        let row = marked.or_else(unmarked)?;
        self.index(row.address)
    }

    /// A probe that counts whenever the instruction is reached.
    pub fn probe(&self, index: usize, role: Role) -> Result<Probe, Refusal> {
        let address = self.instructions[index].address;
        let frame = self.isa.frame_rule(self.binary.as_ref(), &self.instructions, index);
        let frame = frame.or((index == self.entry).then(|| self.isa.frame_at_entry()));
        Ok(Probe { address, role, frame: frame.ok_or(Refusal::NoFrame(address))?, guard: None })
    }

    /// A probe that counts when the instruction takes effect.
    pub fn guarded_probe(&self, index: usize, role: Role) -> Result<Probe, Refusal> {
        Ok(Probe { guard: self.instructions[index].guard, ..self.probe(index, role)? })
    }

    pub fn ranges(&self, set: &[bool]) -> Vec<Range<FileAddress>> {
        let mut ranges: Vec<Range<FileAddress>> = Vec::new();
        for instruction in members(set).map(|index| &self.instructions[index]) {
            match ranges.last_mut() {
                Some(last) if last.end == instruction.address => last.end = instruction.end(),
                _ => ranges.push(instruction.address..instruction.end()),
            }
        }
        ranges
    }
}

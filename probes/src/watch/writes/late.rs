//! Finds the stores behind a halt that came a few instructions late, as a DWT's does.
//!
//! Each way by which the core can have come to where it stands is followed backwards. The address of
//! each store on it is worked out from the registers as they are now, or from the code before it.

use super::code::Code;
use super::{Cause, Inquiry, OVERTAKEN, WriteHistory};
use crate::address::{Address, FileAddress};
use crate::binary::Binary;
use crate::isa::{self, Destination, Flow, Instruction, Isa, Step, Terms};
use crate::machine::{Machine, Register};
use crate::target::{Extent, Origin, Stopped, Thread, Write};
use crate::watch::Loaded;

/// The store and what may run after it, where a branch that is taken counts twice.
const WINDOW: u32 = 4;
/// How many instructions before those are searched for the values of registers.
const CONTEXT: usize = 12;
/// How many registers and stack slots deep a value is traced.
const DEPTH: u32 = 6;
const ALL_MEMORY: Extent = Extent { start: Address(0), length: u64::MAX };
/// The sizes of an exception's frame: with and without floating-point registers, and padding.
const FRAME_SIZES: [u32; 4] = [0x20, 0x24, 0x68, 0x6c];
/// The registers with which such a frame begins. The return address follows them.
const STACKED: [u16; 6] = [0, 1, 2, 3, 12, 14];

/// Instructions that may have run one after the other, the latest first.
#[derive(Clone, Default)]
struct Trace {
    instructions: Vec<(Instruction, Vec<Step>)>,
    /// How many of them may have written unreported.
    window: usize,
}

/// An instruction that may have written the place.
#[derive(Clone, PartialEq)]
struct Suspect {
    address: FileAddress,
    /// The parts of the place that it has surely written, each with its bytes if those are known.
    parts: Option<Vec<(Extent, Option<Vec<u8>>)>>,
}

struct Retrace<'a> {
    binary: &'a Binary,
    isa: &'static dyn Isa,
    code: &'a mut Code,
    machine: &'a mut dyn Machine,
    place: Extent,
}

impl Inquiry<'_> {
    pub(super) fn explain_late(
        &mut self,
        write: &Write,
        has_fired: bool,
        before: &[u8],
        now: &[u8],
    ) -> WriteHistory {
        let thread = Thread { id: write.thread, space: self.space };
        let by = |instruction| Cause::Write { thread, instruction };
        // A chip's firmware is never moved.
        let by_suspect = |suspect: &Suspect| by(Some(Address(suspect.address.0)));
        let (mut accounts, is_after_handler) =
            self.accounts(thread, write.origin).unwrap_or_default();
        let is_sure = |suspects: &Vec<Suspect>| suspects.iter().any(|it| it.parts.is_some());
        if !has_fired {
            // Only an emulator, which names one watchpoint of several, leaves any out.
            let is_exact = matches!(write.origin, Origin::At(_));
            accounts.retain(|it| is_exact && (is_sure(it) || !it.is_empty() && before != now));
        }
        accounts.retain(|suspects| !suspects.is_empty());
        accounts.dedup();
        match (accounts.as_slice(), write.origin) {
            ([], _) if !has_fired => Ok(Vec::new()),
            (_, Origin::At(instruction)) => Ok(vec![(by(Some(instruction)), now.to_vec())]),
            (all, _) if all.is_empty() || is_after_handler => {
                self.lost.memory.push(ALL_MEMORY);
                let is_single = all.iter().all(|suspects| suspects.len() == 1);
                is_single.then(|| vec![(by(None), now.to_vec())]).ok_or(OVERTAKEN)
            }
            ([only], _) if only.len() == 1 => Ok(vec![(by_suspect(&only[0]), now.to_vec())]),
            ([several], _) => {
                let values = replay(several, self.place, before, now).ok_or(OVERTAKEN)?;
                Ok(several.iter().map(by_suspect).zip(values).collect())
            }
            (all, _) if all.iter().any(|suspects| suspects.len() > 1) => Err(OVERTAKEN),
            (all, _) => {
                let mut addresses = all.iter().flatten().map(|it| Address(it.address.0));
                let first = addresses.next().filter(|&first| addresses.all(|it| it == first));
                Ok(vec![(by(first), now.to_vec())])
            }
        }
    }

    /// For each way to where the thread stands, the suspects on it in the order in which they ran.
    /// Also says whether the write may be that of a handler which has just returned.
    fn accounts(&mut self, thread: Thread, origin: Origin) -> Option<(Vec<Vec<Suspect>>, bool)> {
        let machine = &mut Stopped { target: self.target, thread };
        let pc = Address(machine.register(Register::PC).ok()? as u64);
        let Loaded { binary, bias } = Loaded::holding(self.modules, pc)?;
        let isa = isa::of(binary.architecture())?;
        let mut retrace = Retrace { binary, isa, code: self.code, machine, place: self.place };
        let mut traces = Vec::new();
        let earlier_stop = match origin {
            Origin::Recent { earlier_stop } => {
                retrace.extend(Trace::default(), bias.in_file(pc), WINDOW, &mut traces);
                earlier_stop.map(|stop| bias.in_file(stop))
            }
            Origin::At(at) => {
                let function = retrace.code.function(binary, bias.in_file(at));
                let store = function.iter().find(|it| it.address == bias.in_file(at))?;
                traces.push(Trace { window: 1, ..retrace.with(&Trace::default(), store) });
                None
            }
            Origin::Last => None,
        };
        let (mut accounts, mut is_after_handler) = (Vec::new(), false);
        for trace in traces {
            let trace = retrace.with_context(trace);
            let suspects = retrace.suspects(&trace, earlier_stop);
            is_after_handler |=
                matches!(origin, Origin::Recent { .. }) && retrace.follows_handler(&trace, pc);
            let is_first = |(it, _): &(Instruction, _)| {
                suspects.first().is_some_and(|first| first.address == it.address)
            };
            let since = trace.instructions[..trace.window].iter().rposition(is_first).unwrap_or(0);
            let steps = || trace.instructions[..since].iter().flat_map(|(_, steps)| steps);
            let is_changed = |it: &Register| steps().any(|step| changes(step, *it));
            let registers = [isa.stack_pointer(), Register::MASKS].into_iter().filter(is_changed);
            self.lost.registers.extend(registers);
            self.lost.memory.extend((0..since).flat_map(|index| retrace.stored(&trace, index)));
            accounts.push(suspects);
        }
        Some((accounts, is_after_handler))
    }
}

pub(super) fn changes(step: &Step, register: Register) -> bool {
    match *step {
        Step::Load { to, .. } => to == Some(register),
        Step::Set { to, .. } | Step::Clobber(to) => to == register,
        Step::Store { .. } => false,
    }
}

/// The bytes of the place after each of the suspects.
fn replay(suspects: &[Suspect], place: Extent, before: &[u8], now: &[u8]) -> Option<Vec<Vec<u8>>> {
    let parts: Vec<_> = suspects.iter().map(|it| it.parts.as_ref()).collect::<Option<_>>()?;
    let (mut bytes, mut values) = (before.to_vec(), Vec::new());
    for (index, own) in parts.iter().enumerate() {
        for (part, stored) in *own {
            let mut later = parts[index + 1..].iter().copied().flatten();
            let is_overwritten = later.any(|(other, _)| other.overlap(*part).is_some());
            let stored =
                if is_overwritten { stored.as_deref()? } else { &now[place.indices(*part)] };
            bytes[place.indices(*part)].copy_from_slice(stored);
        }
        values.push(bytes.clone());
    }
    (bytes == now).then_some(values)
}

impl Retrace<'_> {
    fn with(&self, trace: &Trace, earlier: &Instruction) -> Trace {
        let mut trace = trace.clone();
        trace.instructions.push((earlier.clone(), self.isa.steps(self.binary, earlier.address)));
        trace
    }

    /// Adds to `traces` each way to `at` that `room` allows, followed by `trace`.
    fn extend(&mut self, trace: Trace, at: FileAddress, room: u32, traces: &mut Vec<Trace>) {
        let earlier = self.predecessors(at);
        let cost = |instruction: &Instruction| if instruction.end() == at { 1 } else { 2 };
        if earlier.is_empty() || earlier.iter().any(|it| cost(it) > room) {
            traces.push(Trace { window: trace.instructions.len(), ..trace.clone() });
        }
        for instruction in earlier.iter().filter(|it| cost(it) <= room) {
            let longer = self.with(&trace, instruction);
            self.extend(longer, instruction.address, room - cost(instruction), traces);
        }
    }

    /// The instructions that are known to lead to `at`.
    fn predecessors(&mut self, at: FileAddress) -> Vec<Instruction> {
        let function = self.code.function(self.binary, at);
        let mut found = Vec::new();
        for instruction in function.iter() {
            let is_before = instruction.end() == at;
            let leads_there = match &instruction.flow {
                Flow::Jump(Destination::Direct(target)) => *target == at,
                Flow::Table(targets) => targets.contains(&at),
                Flow::Call(Destination::Direct(callee)) if is_before => {
                    let callee = self.code.function(self.binary, *callee);
                    found.extend(callee.iter().filter(|it| it.flow == Flow::Return).cloned());
                    false
                }
                flow => is_before && *flow == Flow::Next,
            };
            if leads_there || is_before && instruction.guard.is_some() {
                found.push(instruction.clone());
            }
        }
        if function.first().is_some_and(|first| first.address == at) {
            found.extend(self.call_of(at));
        }
        found
    }

    /// The call by which the function at `entry` was entered, if the link register still shows it.
    fn call_of(&mut self, entry: FileAddress) -> Option<Instruction> {
        let back = self.machine.register(self.isa.abi().link_register?).ok()?;
        let back = self.binary.code_address(back as u64);
        let caller = self.code.function(self.binary, back.offset(-1));
        let flows = [Flow::Call(Destination::Direct(entry)), Flow::Call(Destination::Unknown)];
        caller.iter().find(|it| it.end() == back && flows.contains(&it.flow)).cloned()
    }

    /// The context goes back for as long as there is only one way within the function.
    fn with_context(&mut self, mut trace: Trace) -> Trace {
        while let Some((first, _)) =
            trace.instructions.last().filter(|_| trace.instructions.len() < trace.window + CONTEXT)
        {
            let (at, earlier) = (first.address, self.predecessors(first.address));
            let [only] = earlier.as_slice() else { break };
            if only.end() != at {
                break;
            }
            trace = self.with(&trace, only);
        }
        trace
    }

    /// Whether the stack still has the frame of an exception that returned to `pc`, or into the
    /// window after its last sure store. Such a store would have halted the core before a handler ran.
    fn follows_handler(&mut self, trace: &Trace, pc: Address) -> bool {
        let is_unsure =
            |this: &mut Self, at| this.suspect(trace, at).is_none_or(|it| it.parts.is_none());
        let later = (0..trace.window).take_while(|&index| is_unsure(self, index)).count();
        [None].into_iter().chain((0..later).map(Some)).any(|point| {
            let address = point.map_or(pc.0, |index| trace.instructions[index].0.address.0);
            let value = |this: &mut Self, register| match point {
                Some(index) => this.value(trace, index, register, DEPTH),
                None => this.machine.register(register).ok().map(|it| it as u32),
            };
            let Some(top) = value(self, self.isa.stack_pointer()) else { return false };
            FRAME_SIZES.into_iter().any(|size| {
                let slot = |index: usize| top.wrapping_sub(size).wrapping_add(4 * index as u32);
                self.word(slot(STACKED.len())) == Some(address as u32)
                    && STACKED.into_iter().enumerate().all(|(index, number)| {
                        value(self, Register(number))
                            .is_none_or(|it| self.word(slot(index)) == Some(it))
                    })
            })
        })
    }

    /// What the instruction at `index` may have stored to.
    fn stored(&mut self, trace: &Trace, index: usize) -> Vec<Extent> {
        let stores = trace.instructions[index].1.iter().filter_map(|step| {
            let Step::Store { to, width, .. } = *step else { return None };
            let extent = |it: u32| Extent { start: Address(it.into()), length: width.bytes.into() };
            Some(self.sum(trace, index, to, DEPTH).map_or(ALL_MEMORY, extent))
        });
        stores.collect()
    }

    fn suspects(&mut self, trace: &Trace, earlier_stop: Option<FileAddress>) -> Vec<Suspect> {
        let mut suspects: Vec<_> = (0..trace.window).map(|it| self.suspect(trace, it)).collect();
        // If straight code leads from the stop before to a sure store, that store has caused this halt.
        let window = &trace.instructions[..trace.window];
        if let Some(stop) = window.iter().position(|(it, _)| Some(it.address) == earlier_stop)
            && let Some(store) = suspects[..=stop]
                .iter()
                .rposition(|it| it.as_ref().is_some_and(|it| it.parts.is_some()))
            && window[store..=stop].iter().all(|(it, _)| it.flow == Flow::Next)
        {
            suspects.truncate(stop + 1);
        }
        suspects.into_iter().rev().flatten().collect()
    }

    fn suspect(&mut self, trace: &Trace, index: usize) -> Option<Suspect> {
        let (instruction, steps) = &trace.instructions[index];
        let (mut parts, mut is_sure) = (Vec::new(), true);
        for step in steps {
            let Step::Store { from, to, width } = *step else { continue };
            let Some(start) = self.sum(trace, index, to, DEPTH) else {
                is_sure = false;
                continue;
            };
            let stored = Extent { start: Address(start.into()), length: width.bytes.into() };
            if let Some(part) = stored.overlap(self.place) {
                let word = from.and_then(|register| self.value(trace, index, register, DEPTH));
                parts.push((part, word.map(|it| it.to_le_bytes()[stored.indices(part)].to_vec())));
            }
        }
        let is_suspect = !is_sure || !parts.is_empty();
        let parts = Some(parts).filter(|_| is_sure && instruction.guard.is_none());
        is_suspect.then_some(Suspect { address: instruction.address, parts })
    }

    fn sum(&mut self, trace: &Trace, index: usize, terms: Terms, depth: u32) -> Option<u32> {
        let mut sum = terms.offset as u32;
        for (register, is_scaled) in
            terms.base.map(|base| (base, false)).into_iter().chain(terms.index)
        {
            sum =
                sum.wrapping_add(self.value(trace, index, register, depth).filter(|_| !is_scaled)?);
        }
        Some(sum)
    }

    /// What `register` held just before the instruction at `index` ran.
    fn value(
        &mut self,
        trace: &Trace,
        index: usize,
        register: Register,
        depth: u32,
    ) -> Option<u32> {
        let change = |(at, (instruction, steps)): (usize, &(Instruction, Vec<Step>))| {
            let step = steps.iter().find(|step| changes(step, register));
            // A change under a condition may not have been made.
            step.map(|&step| (at, Some(step).filter(|_| instruction.guard.is_none())))
        };
        let mut changes = trace.instructions.iter().enumerate().filter_map(change);
        let added =
            changes.clone().take_while(|&(at, _)| at <= index).map(|(_, step)| match step? {
                Step::Set { from, .. } if from == Terms::of(register, from.offset) => {
                    Some(from.offset)
                }
                _ => None,
            });
        if let Some(added) = added.sum::<Option<i64>>() {
            return Some((self.machine.register(register).ok()? as u32).wrapping_sub(added as u32));
        }
        let (at, step) = changes.find(|&(at, _)| at > index)?;
        match step? {
            Step::Set { from, .. } => self.sum(trace, at, from, depth.checked_sub(1)?),
            Step::Load { from, .. } => self.loaded(trace, at, from, depth.checked_sub(1)?),
            _ => None,
        }
    }

    /// The word that the instruction at `index` loaded, unless it is seen to be overwritten since.
    fn loaded(&mut self, trace: &Trace, index: usize, from: Terms, depth: u32) -> Option<u32> {
        let word =
            Extent { start: Address(self.sum(trace, index, from, depth)?.into()), length: 4 };
        let mut written = vec![self.place];
        for (later, (_, steps)) in trace.instructions[..index].iter().enumerate() {
            for step in steps {
                let Step::Store { to, width, .. } = *step else { continue };
                let start = self.sum(trace, later, to, depth / 2).map(|it| Address(it.into()));
                written.extend(start.map(|start| Extent { start, length: width.bytes.into() }));
            }
        }
        let is_intact = written.iter().all(|it| it.overlap(word).is_none());
        is_intact.then(|| self.word(word.start.0 as u32))?
    }

    fn word(&mut self, address: u32) -> Option<u32> {
        let mut bytes = [0; 4];
        self.machine.read(Address(address.into()), &mut bytes).ok()?;
        Some(u32::from_le_bytes(bytes))
    }
}

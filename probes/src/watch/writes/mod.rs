//! Turns the hits of watchpoints into writes, each with its instruction and the value before and after.
//!
//! A target stops only after a write. So a copy of each place is kept, and where several writes have
//! come before the stop, the values in between are worked out or declared unknown.

mod code;
mod late;
mod order;

use std::collections::{BTreeMap, HashMap};

use super::Loaded;
use crate::address::Address;
use crate::isa::{Operation, Step, Terms, Update};
use crate::machine::{Machine, ReadError, Register};
use crate::target::{Extent, Origin, SpaceId, Stopped, Target, TargetError, Thread, Write};
use code::Code;

const UNSEEN: &str = "its value changed with no watchpoint firing, as when the kernel, DMA or \
    another process writes it";
const CONTESTED: &str = "several threads wrote it at the same moment, and not all of their values \
    can be worked out; a lock around the writes would keep them apart";
const OVERTAKEN: &str = "the core halts a few instructions after a write, and within those it may \
    have been written again";
const UNNAMED: &str = "a store to a watched place beside it may have covered it too, and the \
    server names only one of them; verify them apart, with `--only`";

/// A place has got a value.
#[derive(Clone, Debug)]
pub struct Change {
    /// Which place.
    pub place: Extent,
    /// Its bytes until then.
    pub before: Vec<u8>,
    /// Its bytes from then on.
    pub after: Vec<u8>,
    /// How that came about.
    pub cause: Cause,
    /// What may have changed since.
    pub lost: Lost,
}

/// What the instructions between a write and a late halt may have changed.
#[derive(Clone, Debug, Default)]
pub struct Lost {
    /// Of the stack pointer, the masks and the mode in the flags.
    pub registers: Vec<Register>,
    /// What they may have stored to.
    pub memory: Vec<Extent>,
}

/// Why a place has a new value.
#[derive(Clone, Copy, Debug)]
pub enum Cause {
    /// One instruction wrote it.
    Write {
        /// Who ran it, and is still stopped.
        thread: Thread,
        /// An address within it, if it can be told.
        instruction: Option<Address>,
    },
    /// It may have had other values in between, for this reason.
    Unknown(&'static str),
}

/// The places that are watched in each address space, with their latest values.
#[derive(Default)]
pub struct Places {
    values: HashMap<SpaceId, BTreeMap<Extent, Vec<u8>>>,
    code: Code,
}

impl Places {
    /// The places that are watched in a space, in rising order.
    pub fn watched(&self, space: SpaceId) -> impl Iterator<Item = Extent> {
        self.values.get(&space).into_iter().flat_map(BTreeMap::keys).copied()
    }

    /// The latest bytes of a place, if it is watched.
    pub fn value(&self, space: SpaceId, place: Extent) -> Option<&[u8]> {
        self.values.get(&space)?.get(&place).map(Vec::as_slice)
    }

    /// Forgets an address space.
    pub fn space_ended(&mut self, space: SpaceId) {
        self.values.remove(&space);
    }

    /// Watches exactly the `wanted` places, of which the first go first. Returns those that cannot
    /// be watched, each with the reason. Writes that were not [collected](Self::collect) are lost.
    pub fn watch(
        &mut self,
        target: &mut dyn Target,
        space: SpaceId,
        wanted: &[Extent],
    ) -> Result<Vec<(Extent, String)>, TargetError> {
        let refuse_all = |why: String| wanted.iter().map(|&place| (place, why.clone())).collect();
        let Some(limits) = target.watch_limits() else {
            return Ok(refuse_all("this target has no watchpoints".to_owned()));
        };
        let (mut places, mut refused) = (Vec::new(), Vec::new());
        for &place in wanted {
            places.push(place);
            if limits.blocks(&places).len() > limits.count {
                places.pop();
                let (count, at) = (limits.count, place.start);
                let help = "watch fewer objects at once, or use `--only`";
                refused.push((place, format!("all {count} watchpoints were in use, so the place at {at} was not watched; {help}")));
            }
        }
        let values = self.values.entry(space).or_default();
        values.clear();
        match target.set_watchpoints(space, &limits.blocks(&places)) {
            Err(TargetError::Access(ReadError::Gone)) => return Ok(Vec::new()),
            Err(error @ TargetError::Watchpoint(_)) => {
                return target.set_watchpoints(space, &[]).map(|()| refuse_all(error.to_string()));
            }
            outcome => outcome?,
        }
        for place in places {
            match read(target, space, place) {
                Ok(bytes) => drop(values.insert(place, bytes)),
                Err(ReadError::Gone) => {}
                Err(error) => refused.push((place, error.to_string())),
            }
        }
        Ok(refused)
    }

    /// All that has happened to the places of a space since the last call. Its threads stay stopped
    /// until the target is next asked for a stop.
    pub fn collect(
        &mut self,
        target: &mut dyn Target,
        space: SpaceId,
        modules: &[Loaded],
    ) -> Result<Vec<Change>, TargetError> {
        let writes = match target.take_writes(space) {
            Err(TargetError::Access(ReadError::Gone)) => return Ok(Vec::new()),
            writes => writes?,
        };
        let mut changes = Vec::new();
        for (&place, known) in self.values.get_mut(&space).into_iter().flatten() {
            // Memory that is unmapped has no value to judge, and can have had no write.
            let Ok(now) = read(target, space, place) else { continue };
            let before = std::mem::replace(known, now.clone());
            let (code, lost) = (&mut self.code, Lost::default());
            let mut inquiry = Inquiry { target, space, modules, code, place, lost };
            let steps = inquiry.explain(&writes, &before, &now);
            let steps = steps.unwrap_or_else(|reason| vec![(Cause::Unknown(reason), now)]);
            steps.into_iter().fold(before, |before, (cause, after)| {
                let mut lost = inquiry.lost.clone();
                if let Cause::Write { instruction: None, .. } = cause {
                    lost.registers = inquiry.all_state();
                }
                changes.push(Change { place, before, after: after.clone(), cause, lost });
                after
            });
        }
        Ok(changes)
    }
}

fn read(target: &mut dyn Target, space: SpaceId, place: Extent) -> Result<Vec<u8>, ReadError> {
    let mut bytes = vec![0; place.length as usize];
    target.read_named(space, place.start, &mut bytes).map(|()| bytes)
}

/// Each write in turn, with the bytes that it left; or why those cannot be told.
type WriteHistory = Result<Vec<(Cause, Vec<u8>)>, &'static str>;

/// Finds out what has happened to one place.
struct Inquiry<'a> {
    target: &'a mut dyn Target,
    space: SpaceId,
    modules: &'a [Loaded],
    code: &'a mut Code,
    place: Extent,
    lost: Lost,
}

impl Inquiry<'_> {
    /// A write that cannot be found may have been made in a handler that has returned since.
    fn all_state(&self) -> Vec<Register> {
        let isa = self.modules.first().and_then(|it| crate::isa::of(it.binary.architecture()));
        isa.map(|isa| isa.stack_pointer())
            .into_iter()
            .chain([Register::MASKS, Register::FLAGS])
            .collect()
    }

    fn explain(&mut self, writes: &[Write], before: &[u8], now: &[u8]) -> WriteHistory {
        let place = self.place;
        let has_fired = |write: &&Write| write.fired.iter().any(|it| it.overlap(place).is_some());
        let history = match writes {
            [write] if write.origin != Origin::Last => {
                self.explain_late(write, has_fired(&write), before, now)?
            }
            _ => {
                let mut own = Vec::new();
                for write in writes {
                    let is_unsure = write.unsure.iter().any(|it| it.overlap(place).is_some());
                    if has_fired(&write) || is_unsure && self.has_reached(write).ok_or(UNNAMED)? {
                        own.push(write);
                    }
                }
                self.explain_exact(own, before, now)?
            }
        };
        if history.is_empty() && before != now { Err(UNSEEN) } else { Ok(history) }
    }

    /// Whether the store that the thread has just made has covered the place too.
    fn has_reached(&mut self, write: &Write) -> Option<bool> {
        let thread = Thread { id: write.thread, space: self.space };
        let machine = &mut Stopped { target: self.target, thread };
        let pc = Address(machine.register(Register::PC).ok()? as u64);
        let store = self.code.last_store(self.modules, pc);
        let Loaded { binary, bias } = Loaded::holding(self.modules, store)?;
        let steps = crate::isa::of(binary.architecture())?.steps(&**binary, bias.in_file(store));
        let stores = steps.iter().filter_map(|step| match *step {
            Step::Store { to, width, .. } => Some((to, width)),
            _ => None,
        });
        let mut has_reached = None;
        for (to, width) in stores {
            let length = width.count.is_none().then_some(u64::from(width.bytes))?;
            let base = to.base.filter(|_| to.index.is_none() && !to.is_thread_local);
            // A store may move its own base on, as a push does.
            let moved =
                match steps.iter().find(|step| base.is_some_and(|it| late::changes(step, it))) {
                    Some(&Step::Set { to, from }) if from == Terms::of(to, from.offset) => {
                        Some(from.offset)
                    }
                    Some(_) => None,
                    None => Some(0),
                };
            let by_base =
                || Some(Address(machine.register(base?).ok()? as u64).offset(to.offset - moved?));
            let reaches = match to.fixed_address().map(|it| bias.loaded(it)).or_else(by_base) {
                Some(start) => Extent { start, length }.overlap(self.place).is_some(),
                // An element of an array is aligned, so it lies within a block of its size.
                None => write.fired.iter().any(|it| it.length >= length).then_some(false)?,
            };
            *has_reached.get_or_insert(false) |= reaches;
        }
        has_reached
    }

    fn explain_exact(&mut self, writes: Vec<&Write>, before: &[u8], now: &[u8]) -> WriteHistory {
        let is_plain = writes.len() == 1 && before != now;
        let (mut causes, mut updates) = (Vec::new(), Vec::new());
        for write in writes {
            let thread = Thread { id: write.thread, space: self.space };
            let pc = self.target.register(thread.id, Register::PC).map(|pc| Address(pc as u64));
            let instruction = pc.ok().map(|pc| self.code.last_store(self.modules, pc));
            let update = instruction.filter(|_| !is_plain).and_then(|at| self.update(thread, at));
            if update.is_none_or(|update| update.operation != Operation::Nothing) {
                causes.push(Cause::Write { thread, instruction });
                updates.push(update.filter(|update| update.bytes == now.len()));
            }
        }
        if causes.len() <= 1 {
            return Ok(causes.into_iter().map(|cause| (cause, now.to_vec())).collect());
        }
        let updates: Vec<_> = updates.into_iter().collect::<Option<_>>().ok_or(CONTESTED)?;
        let number = |bytes: &[u8]| bytes.iter().rfold(0, |high, &it| high << 8 | u64::from(it));
        let order = order::find(&updates, number(before), number(now)).ok_or(CONTESTED)?;
        let bytes = |value: u64| value.to_le_bytes()[..now.len()].to_vec();
        Ok(order.into_iter().map(|(index, value)| (causes[index], bytes(value))).collect())
    }

    fn update(&mut self, thread: Thread, instruction: Address) -> Option<Update> {
        let Loaded { binary, bias } = Loaded::holding(self.modules, instruction)?;
        let machine = &mut Stopped { target: self.target, thread };
        crate::isa::of(binary.architecture())?.update(&**binary, bias.in_file(instruction), machine)
    }
}

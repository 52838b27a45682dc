//! The machines of one protocol, in each process.
//!
//! The common machine stands for every object that has none of its own, so an object that is back where the common
//! machine is takes no memory. Only transitions without `per` move the common machine.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use super::uncertain::Guess;
use crate::monitor::{Datum, Process};
use crate::protocol::automaton::Automaton;

/// How many transitions a machine remembers.
const HISTORY: u64 = 8;

/// The value of `per`; `None` for the common machine.
pub(super) type Object = Option<Datum>;

#[derive(Clone, Debug)]
pub(super) struct Machine {
    /// Where it is, unless there are `guesses`.
    pub configuration: Vec<i64>,
    /// Where it may be, as long as a late attach leaves that open.
    pub guesses: Arc<[Guess]>,
    /// The process that must bring it to a final state. A child need not do so for what it inherited.
    mover: Option<Process>,
    /// The latest transitions, each followed by the configuration that it left. Once there are
    /// [`HISTORY`], each new one takes the place of the oldest.
    history: Vec<i64>,
    steps: u64,
    /// Set once something unknown may have moved it.
    pub lost: bool,
}

impl Machine {
    fn stands_as(&self, other: &Self) -> bool {
        self.configuration.iter().eq(&other.configuration)
            && (&self.guesses, self.lost) == (&other.guesses, other.lost)
    }

    /// Whether it may end where it is, if that can be told.
    pub fn may_end(&self, automaton: &Automaton) -> Option<bool> {
        let mut finals = self.guesses.iter().map(|guess| automaton.states[guess.state].is_final);
        let Some(first) = finals.next() else {
            return Some(automaton.state(&self.configuration).is_final);
        };
        finals.all(|other| other == first).then_some(first)
    }

    /// A copy of it, in the memory of `spare` if there is one.
    fn copy(&self, spare: Option<Box<Self>>) -> Box<Self> {
        let Some(mut copy) = spare else { return Box::new(self.clone()) };
        let Self { configuration, guesses, mover, history, steps, lost } = self;
        copy.configuration.clone_from(configuration);
        copy.history.clone_from(history);
        if !Arc::ptr_eq(&copy.guesses, guesses) {
            copy.guesses = guesses.clone();
        }
        (copy.mover, copy.steps, copy.lost) = (*mover, *steps, *lost);
        copy
    }

    pub fn step(&mut self, transition: usize, configuration: &[i64]) {
        let length = 1 + configuration.len();
        let start = (self.steps % HISTORY) as usize * length;
        self.history.resize(self.history.len().max(start + length), 0);
        self.history[start] = transition as i64;
        let left = self.history[start + 1..].iter_mut();
        for ((left, own), &new) in left.zip(&mut self.configuration).zip(configuration) {
            *left = std::mem::replace(own, new);
        }
        self.steps += 1;
    }

    /// Lines that tell how it came to be where it is.
    pub fn story(&self, automaton: &Automaton) -> Vec<String> {
        if self.history.is_empty() {
            return Vec::new();
        }
        let forgotten = self.steps.saturating_sub(HISTORY);
        let mut history: Vec<_> = self.history.chunks(1 + self.configuration.len()).collect();
        history.rotate_left((forgotten % HISTORY) as usize);
        let mut lines = vec!["how it got there:".to_owned()];
        lines.extend((forgotten > 0).then(|| format!("  ({forgotten} earlier)")));
        let reached = history.iter().skip(1).map(|it| &it[1..]).chain([&*self.configuration]);
        lines.extend(history.iter().zip(reached).map(|(step, reached)| {
            let node = &automaton.protocol.transitions[step[0] as usize].node;
            format!(
                "  {node}: {} -> {}",
                automaton.describe(&step[1..]),
                automaton.describe(reached)
            )
        }));
        lines
    }
}

/// The machines of one process.
#[derive(Clone)]
struct Family {
    common: Machine,
    own: BTreeMap<Datum, Box<Machine>>,
}

impl Family {
    /// The common machine comes last, so that it moves only after those that may branch off it.
    fn machines(&self) -> impl Iterator<Item = (Object, &Machine)> {
        let own = self.own.iter().map(|(object, machine)| (Some(object.clone()), &**machine));
        own.chain([(None, &self.common)])
    }

    fn moved_by(&self, process: Process) -> impl Iterator<Item = (Object, &Machine)> {
        self.machines().filter(move |(_, machine)| machine.mover == Some(process))
    }
}

pub(super) struct Machines {
    /// What a process has that has taken no transition and inherited none.
    untouched: Family,
    /// A child shares its parent's until either moves a machine.
    by_process: BTreeMap<Process, Arc<Family>>,
    /// Those that ended processes may have left outside the final states.
    left_behind: Vec<(Object, Machine)>,
    /// The memory of one that was forgotten, for the next object.
    spare: Option<Box<Machine>>,
}

impl Machines {
    /// Each starts in `init`, unless there are `guesses`.
    pub fn new(automaton: &Automaton, guesses: Vec<Guess>) -> Self {
        let common = Machine {
            configuration: automaton.start(),
            guesses: guesses.into(),
            mover: None,
            history: Vec::new(),
            steps: 0,
            lost: false,
        };
        let untouched = Family { common, own: BTreeMap::new() };
        Self { untouched, by_process: BTreeMap::new(), left_behind: Vec::new(), spare: None }
    }

    fn family(&self, process: Process) -> &Family {
        self.by_process.get(&process).map_or(&self.untouched, Arc::as_ref)
    }

    pub fn get(&self, process: Process, object: &Object) -> &Machine {
        let family = self.family(process);
        object
            .as_ref()
            .and_then(|object| family.own.get(object))
            .map_or(&family.common, Box::as_ref)
    }

    /// The machines that a transition without `per` moves.
    pub fn objects(&self, process: Process) -> Vec<Object> {
        self.family(process).machines().map(|(object, _)| object).collect()
    }

    /// The machines that have to end in a final state. If nothing has happened, that is the common one.
    pub fn owing(&self, is_untouched: bool) -> impl Iterator<Item = (Object, &Machine)> {
        let living = self.by_process.iter().flat_map(|(&process, it)| it.moved_by(process));
        let ended = self.left_behind.iter().map(|(object, machine)| (object.clone(), machine));
        ended.chain(living).chain(is_untouched.then_some((None, &self.untouched.common)))
    }

    pub fn fork(&mut self, parent: Process, child: Process) {
        if let Some(family) = self.by_process.get(&parent).cloned() {
            self.by_process.insert(child, family);
        }
    }

    pub fn end(&mut self, process: Process, automaton: &Automaton) {
        let Some(family) = self.by_process.remove(&process) else { return };
        let owing = family.moved_by(process).filter(|(_, it)| it.may_end(automaton) != Some(true));
        self.left_behind.extend(owing.map(|(object, machine)| (object, machine.clone())));
    }

    pub fn change(
        &mut self,
        process: Process,
        object: &Object,
        automaton: &Automaton,
        change: impl FnOnce(&mut Machine),
    ) {
        let change = |machine: &mut Machine| {
            let inherited = machine.mover.filter(|&it| it != process).map(|_| machine.clone());
            change(machine);
            if inherited.is_none_or(|before| !machine.stands_as(&before)) {
                machine.mover = Some(process);
            }
        };
        let family =
            self.by_process.entry(process).or_insert_with(|| self.untouched.clone().into());
        let Family { common, own } = Arc::make_mut(family);
        let Some(object) = object else { return change(common) };
        let mut entry = match own.entry(object.clone()) {
            Entry::Occupied(entry) => entry,
            Entry::Vacant(entry) => entry.insert_entry(common.copy(self.spare.take())),
        };
        change(entry.get_mut());
        // An object outside `final` has to be remembered, to be counted at the end.
        if entry.get().stands_as(common) && entry.get().may_end(automaton) == Some(true) {
            self.spare = Some(entry.remove());
        }
    }
}

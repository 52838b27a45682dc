//! The machines of one protocol, in each process.
//!
//! The common machine stands for every object that has none of its own, so an object that is back where the common
//! machine is takes no memory. Only transitions without `per` move the common machine.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::uncertain::Guess;
use crate::monitor::{Datum, Process};
use crate::protocol::automaton::Automaton;

/// How many transitions a machine remembers.
const HISTORY: usize = 8;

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
    /// The latest transitions, each with the configuration that it left.
    history: VecDeque<(Vec<i64>, usize)>,
    forgotten: u64,
    /// Set once something unknown may have moved it.
    pub lost: bool,
}

impl Machine {
    fn stands_as(&self, other: &Self) -> bool {
        (&self.configuration, &self.guesses, self.lost)
            == (&other.configuration, &other.guesses, other.lost)
    }

    /// Whether it may end where it is, if that can be told.
    pub fn may_end(&self, automaton: &Automaton) -> Option<bool> {
        let mut finals = self.guesses.iter().map(|guess| automaton.states[guess.state].is_final);
        let Some(first) = finals.next() else {
            return Some(automaton.state(&self.configuration).is_final);
        };
        finals.all(|other| other == first).then_some(first)
    }

    pub fn step(&mut self, transition: usize, configuration: Vec<i64>) {
        if self.history.len() == HISTORY {
            self.history.pop_front();
            self.forgotten += 1;
        }
        self.history
            .push_back((std::mem::replace(&mut self.configuration, configuration), transition));
    }

    /// Lines that tell how it came to be where it is.
    pub fn story(&self, automaton: &Automaton) -> Vec<String> {
        if self.history.is_empty() {
            return Vec::new();
        }
        let mut lines = vec!["how it got there:".to_owned()];
        lines.extend((self.forgotten > 0).then(|| format!("  ({} earlier)", self.forgotten)));
        let reached =
            self.history.iter().skip(1).map(|(left, _)| left).chain([&self.configuration]);
        lines.extend(self.history.iter().zip(reached).map(|((left, transition), reached)| {
            let node = &automaton.protocol.transitions[*transition].node;
            format!("  {node}: {} -> {}", automaton.describe(left), automaton.describe(reached))
        }));
        lines
    }
}

/// The machines of one process.
#[derive(Clone)]
struct Family {
    common: Machine,
    own: BTreeMap<Datum, Machine>,
}

impl Family {
    /// The common machine comes last, so that it moves only after those that may branch off it.
    fn machines(&self) -> impl Iterator<Item = (Object, &Machine)> {
        let own = self.own.iter().map(|(object, machine)| (Some(object.clone()), machine));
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
}

impl Machines {
    /// Each starts in `init`, unless there are `guesses`.
    pub fn new(automaton: &Automaton, guesses: Vec<Guess>) -> Self {
        let common = Machine {
            configuration: automaton.start(),
            guesses: guesses.into(),
            mover: None,
            history: VecDeque::new(),
            forgotten: 0,
            lost: false,
        };
        let untouched = Family { common, own: BTreeMap::new() };
        Self { untouched, by_process: BTreeMap::new(), left_behind: Vec::new() }
    }

    fn family(&self, process: Process) -> &Family {
        self.by_process.get(&process).map_or(&self.untouched, Arc::as_ref)
    }

    pub fn get(&self, process: Process, object: &Object) -> &Machine {
        let family = self.family(process);
        object.as_ref().and_then(|object| family.own.get(object)).unwrap_or(&family.common)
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
        let mut machine = self.get(process, object).clone();
        change(&mut machine);
        if machine.mover.is_none() || !machine.stands_as(self.get(process, object)) {
            machine.mover = Some(process);
        }
        let family =
            self.by_process.entry(process).or_insert_with(|| self.untouched.clone().into());
        let Family { common, own } = Arc::make_mut(family);
        match object {
            None => *common = machine,
            // An object outside `final` has to be remembered, to be counted at the end.
            Some(object)
                if machine.stands_as(common) && machine.may_end(automaton) == Some(true) =>
            {
                own.remove(object);
            }
            Some(object) => drop(own.insert(object.clone(), machine)),
        }
    }
}

//! The machines of one protocol.
//!
//! The common machine stands for every object that has none of its own, so an object that is back where the common
//! machine is takes no memory. Only transitions without `per` move the common machine.

use std::collections::{BTreeMap, VecDeque};

use crate::monitor::{Datum, Process};
use crate::protocol::automaton::Automaton;

/// How many transitions a machine remembers.
const HISTORY: usize = 8;

/// The value of `per`; `None` for the common machine.
pub(super) type Object = Option<Datum>;

#[derive(Clone, Debug)]
pub(super) struct Machine {
    pub configuration: Vec<i64>,
    /// The latest transitions, each with the configuration that it left.
    history: VecDeque<(Vec<i64>, usize)>,
    forgotten: u64,
    /// Set once something unknown may have moved it.
    pub lost: bool,
}

impl Machine {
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

pub(super) struct Machines {
    common: Machine,
    own: BTreeMap<Datum, Machine>,
    /// Copies that a fork made, as long as they stand where they stood then. They owe no final state.
    inherited: BTreeMap<Datum, Machine>,
}

impl Machines {
    pub fn new(automaton: &Automaton) -> Self {
        let common = Machine {
            configuration: automaton.start(),
            history: VecDeque::new(),
            forgotten: 0,
            lost: false,
        };
        Self { common, own: BTreeMap::new(), inherited: BTreeMap::new() }
    }

    pub fn get(&self, object: &Object) -> &Machine {
        let of = |object| self.own.get(object).or_else(|| self.inherited.get(object));
        object.as_ref().and_then(of).unwrap_or(&self.common)
    }

    /// The common machine comes last, so that it moves only after those that may branch off it.
    pub fn objects(&self) -> impl Iterator<Item = Object> {
        self.own.keys().cloned().map(Some).chain([None])
    }

    /// The machines that a transition without `per` moves when `process` takes it.
    pub fn all_for(&self, process: Process) -> Vec<Object> {
        let inherited = self.inherited.range(Datum::objects_of(process));
        inherited.map(|(object, _)| Some(object.clone())).chain(self.objects()).collect()
    }

    pub fn fork(&mut self, parent: Process, child: Process) {
        let originals =
            [&self.own, &self.inherited].map(|machines| machines.range(Datum::objects_of(parent)));
        let copies: Vec<_> = (originals.into_iter().flatten())
            .map(|(object, machine)| (object.clone().in_process(child), machine.clone()))
            .collect();
        self.inherited.extend(copies);
    }

    pub fn forget_inherited(&mut self, process: Process) {
        self.inherited.extract_if(Datum::objects_of(process), |_, _| true).for_each(drop);
    }

    pub fn change(
        &mut self,
        object: &Object,
        automaton: &Automaton,
        change: impl FnOnce(&mut Machine),
    ) {
        let Some(object) = object else { return change(&mut self.common) };
        let inherited = self.inherited.remove(object);
        let at_fork = inherited.as_ref().map(|machine| machine.configuration.clone());
        let mut machine =
            inherited.or_else(|| self.own.remove(object)).unwrap_or_else(|| self.common.clone());
        change(&mut machine);
        if at_fork.as_ref() == Some(&machine.configuration) {
            self.inherited.insert(object.clone(), machine);
            return;
        }
        // An object outside `final` has to be remembered, to be counted at the end.
        let forgettable = machine.configuration == self.common.configuration
            && machine.lost == self.common.lost
            && automaton.state(&machine.configuration).is_final;
        if !forgettable {
            self.own.insert(object.clone(), machine);
        }
    }
}

//! Checks that calls follow a state machine.

mod explain;
mod machines;
mod uncertain;

use std::collections::BTreeMap;

use super::record::{Record, Scene, calls};
use super::{
    Datum, Execution, Lag, Moment, Monitor, Outcome, Process, Reply, Routine, Variable,
    VariableKind, Wants, Watch,
};
use crate::model::{Protocol, Transition};
use crate::protocol::automaton::{Automaton, state_of};
use crate::report::{Evidence, Kind, StepReport, Truth, Verdict, VerificationReport};
use explain::Situation;
use machines::{Machines, Object};
use uncertain::{Guess, Narrowing};

const NEVER_CERTAIN: &str = "the program had run before the attach, and no call since has been made \
    in a state that is certain; verify it from its start, or for longer";
const END_UNCERTAIN: &str = "the program had run before the attach, so it cannot be told whether it \
    ended in a final state; verify it from its start";
const CUT_OFF: &str = "the run was ended while a call was being held to each machine";

/// So many machines are moved even after the end of the run.
const FEW_MACHINES: usize = 256;

pub(super) struct ProtocolMonitor {
    automaton: Automaton,
    watches: Vec<Watch>,
    edges: Vec<Edge>,
    machines: Machines,
    /// The machines that the execution at hand concerns, each with the transition to blame while none has fitted.
    unmoved: BTreeMap<Object, Option<usize>>,
    /// The same for the machines that may be in several places.
    narrowings: BTreeMap<Object, Narrowing>,
    /// Room for the configuration that a transition leads to.
    next: Vec<i64>,
    /// Whether a transition was taken from a state that is certain.
    has_moved: bool,
    /// What belongs to no transition.
    overall: Record,
    /// Set once any machine may have moved unseen. After that, nothing can be told.
    lost_track: bool,
}

/// One transition: its questions, and what has been seen there.
struct Edge {
    when: Option<usize>,
    per: Option<usize>,
    set: Vec<usize>,
    /// Whether it reads any `$` variable.
    has_variables: bool,
    reached: u64,
    record: Record,
}

impl Edge {
    fn new(protocol: &Protocol, transition: &Transition) -> (Watch, Self) {
        let mut watch = Watch::new(&transition.node);
        watch.variables.push(Variable { name: "state".into(), kind: VariableKind::Text });
        let names = protocol.variables.iter().map(|variable| variable.name.value.clone());
        watch.variables.extend(names.map(|name| Variable { name, kind: VariableKind::Integer }));
        let when = watch.ask_on_entering("when", transition.when.as_ref(), Wants::Truth);
        let per = watch.ask_on_entering("per", transition.per.as_ref(), Wants::Identity);
        let set = transition.set.iter();
        let set = set
            .map(|set| {
                watch.ask(format!("set.{}", *set.name), &set.value, Moment::Enter, Wants::Value)
            })
            .collect();
        let has_variables = watch.variables.iter().any(|variable| watch.reads(&variable.name));
        (watch, Self { when, per, set, has_variables, reached: 0, record: Record::default() })
    }
}

impl ProtocolMonitor {
    pub fn new(protocol: &Protocol) -> Self {
        let automaton = Automaton::new(protocol);
        let (watches, edges) =
            protocol.transitions.iter().map(|transition| Edge::new(protocol, transition)).unzip();
        let machines = Machines::new(&automaton, Vec::new());
        let mut overall = Record::default();
        check_invariants(
            &Situation { automaton: &automaton, object: &None, machine: machines.get(0, &None) },
            &mut overall,
            None,
        );
        Self {
            automaton,
            watches,
            edges,
            machines,
            unmoved: BTreeMap::new(),
            narrowings: BTreeMap::new(),
            next: Vec::new(),
            has_moved: false,
            overall,
            lost_track: false,
        }
    }

    #[cfg(test)]
    pub fn machines_in_memory(&self) -> usize {
        self.machines.objects(0).len()
    }

    fn records(&self) -> impl Iterator<Item = &Record> {
        self.edges.iter().map(|edge| &edge.record).chain([&self.overall])
    }

    /// Whose machines an execution moves.
    fn process(&self, execution: &dyn Execution) -> Process {
        if self.automaton.protocol.shared { 0 } else { execution.process() }
    }

    fn was_called(&self) -> bool {
        self.records().any(|record| record.entered > 0)
    }

    fn variables(&self, index: usize, process: Process, object: &Object) -> Vec<Option<Datum>> {
        if !self.edges[index].has_variables {
            return Vec::new();
        }
        let configuration = &self.machines.get(process, object).configuration;
        let state = Datum::Text(self.automaton.state(configuration).name.clone());
        let values = configuration[1..].iter().map(|&value| Some(Datum::Integer(value.into())));
        [calls(self.edges[index].reached), Some(state)].into_iter().chain(values).collect()
    }

    /// The object whose machine transition `index` would move, if its `per` can be read.
    fn object(&mut self, index: usize, per: usize, execution: &mut dyn Execution) -> Option<Datum> {
        let (watch, edge) = (&self.watches[index], &mut self.edges[index]);
        let mut scene = Scene { watch, execution, variables: &[], number: edge.record.entered + 1 };
        let object = scene.value(per).map_err(|reason| {
            edge.record.entered += 1;
            edge.record.unknown(&mut scene, Some(per), reason);
            self.lost_track = true;
        });
        object.ok()
    }

    /// Tries transition `index` on one machine, unless an earlier one has fitted this execution.
    fn offer(&mut self, index: usize, object: Object, execution: &mut dyn Execution) {
        let machine = self.machines.get(self.process(execution), &object);
        if !machine.lost && !machine.guesses.is_empty() {
            return self.narrow(index, object, execution);
        }
        let earlier = self.unmoved.get(&object).copied();
        let Some(blamed) = earlier.unwrap_or(Some(index)) else { return };
        let starts_here = self.automaton.rules[index].starts_in(state_of(&machine.configuration));
        let settled = machine.lost || (starts_here && self.attempt(index, &object, execution));
        if !(settled && earlier.is_none() && execution.is_last()) {
            let blamed = if starts_here { index } else { blamed };
            self.unmoved.insert(object, (!settled).then_some(blamed));
        }
    }

    /// Takes transition `index` if it fits, and tells whether that settles the entering for this machine.
    fn attempt(&mut self, index: usize, object: &Object, execution: &mut dyn Execution) -> bool {
        let process = self.process(execution);
        let variables = self.variables(index, process, object);
        let (automaton, edge) = (&self.automaton, &mut self.edges[index]);
        let number = edge.record.entered + 1;
        let mut scene =
            Scene { watch: &self.watches[index], execution, variables: &variables, number };
        let machine = self.machines.get(process, object);
        let next = match scene.test(edge.when) {
            Outcome::False => return false,
            Outcome::Unknown(reason) => Err(Obstacle::Unknown(edge.when, reason)),
            Outcome::True => {
                self.next.clone_from(&machine.configuration);
                move_on(automaton, index, &edge.set, &mut self.next, &mut scene)
            }
        };
        edge.record.entered = number;
        self.has_moved |= next.is_ok();
        match next {
            Ok(()) => self.machines.change(process, object, automaton, |machine| {
                machine.step(index, &self.next);
                check_invariants(
                    &Situation { automaton, object, machine },
                    &mut edge.record,
                    Some(&mut scene),
                );
            }),
            Err(Obstacle::Range(question, what)) => {
                let situation = Situation { automaton, object, machine };
                edge.record.fail(|| {
                    situation.failure(
                        "range",
                        &what,
                        scene.evidence(Some(question), Truth::False, true),
                    )
                });
                self.machines.change(process, object, automaton, |_| {});
            }
            Err(Obstacle::Unknown(question, reason)) => {
                edge.record.unknown(&mut scene, question, reason);
                self.machines.change(process, object, automaton, |machine| machine.lost = true);
            }
        }
        true
    }

    /// Counts that no transition fitted. Only the questions of `current`, the last watch told, can still be asked.
    fn refuse(
        &mut self,
        blamed: usize,
        current: usize,
        object: &Object,
        execution: &mut dyn Execution,
    ) {
        let process = self.process(execution);
        let variables = self.variables(current, process, object);
        let situation = Situation {
            automaton: &self.automaton,
            object,
            machine: self.machines.get(process, object),
        };
        let starts_here =
            self.automaton.rules[blamed].starts_in(state_of(&situation.machine.configuration));
        let edge = &mut self.edges[blamed];
        let guard = edge.when.filter(|_| blamed == current && starts_here);
        edge.record.entered += 1;
        let mut scene = Scene {
            watch: &self.watches[current],
            execution,
            variables: &variables,
            number: edge.record.entered,
        };
        edge.record.fail(|| {
            let what = format!("{} is not allowed", self.watches[blamed].node);
            let rule = if guard.is_some() { "when" } else { "transition" };
            situation.failure_with_choices(rule, &what, scene.evidence(guard, Truth::False, true))
        });
        self.machines.change(process, object, &self.automaton, |_| {});
    }
}

/// Why a transition whose `from` fits is not taken; with the question at fault.
enum Obstacle {
    Range(usize, String),
    Unknown(Option<usize>, String),
}

/// Makes `next` the configuration that transition `index` leads to from there.
fn move_on(
    automaton: &Automaton,
    index: usize,
    questions: &[usize],
    next: &mut [i64],
    scene: &mut Scene<'_>,
) -> Result<(), Obstacle> {
    let rule = &automaton.rules[index];
    next[0] = rule.to.unwrap_or(state_of(next)) as i64;
    for (&(variable, _), &question) in rule.set.iter().zip(questions) {
        let value = integer(scene.value(question))
            .map_err(|reason| Obstacle::Unknown(Some(question), reason))?;
        next[1 + variable] = automaton
            .fit(variable, value)
            .map_err(|fault| Obstacle::Range(question, automaton.explain(fault)))?;
    }
    Ok(())
}

/// The value of a `set`.
fn integer(value: Result<Datum, String>) -> Result<i128, String> {
    match value? {
        Datum::Integer(value) => Ok(value),
        Datum::Bool(truth) => Ok(truth.into()),
        other => Err(format!("{other} is not an integer")),
    }
}

fn check_invariants(
    situation: &Situation<'_>,
    record: &mut Record,
    mut scene: Option<&mut Scene<'_>>,
) {
    let automaton = situation.automaton;
    for (term, condition) in automaton.invariants.iter().zip(&automaton.protocol.invariants) {
        match term.holds(&situation.machine.configuration) {
            Ok(true) => {}
            Ok(false) => record.fail(|| {
                let circumstances =
                    scene.as_mut().map(|scene| scene.evidence(None, Truth::False, true));
                let circumstances = Evidence {
                    text: Some(condition.to_string()),
                    ..circumstances.unwrap_or_default()
                };
                situation.failure("invariant", "the invariant does not hold", circumstances)
            }),
            Err(_) => {
                record.doubt(&format!("the invariant `{condition}` divides by zero or overflows"))
            }
        }
    }
}

impl Monitor for ProtocolMonitor {
    fn watches(&self) -> &[Watch] {
        &self.watches
    }

    fn wants(&self, _watch: usize) -> bool {
        !self.lost_track
    }

    fn generation(&self) -> u64 {
        self.lost_track.into()
    }

    fn entered(&mut self, index: usize, execution: &mut dyn Execution) -> Reply {
        self.edges[index].reached += 1;
        if self.lost_track {
            return Reply::default();
        }
        if let Some(per) = self.edges[index].per {
            if let Some(object) = self.object(index, per, execution) {
                self.offer(index, Some(object), execution);
            }
        } else {
            let objects = self.machines.objects(self.process(execution));
            for (done, object) in objects.into_iter().enumerate() {
                if done >= FEW_MACHINES && execution.is_cut_off() {
                    self.unobservable(index, CUT_OFF.to_owned());
                    break;
                }
                self.offer(index, object, execution);
            }
        }
        let is_open = !self.unmoved.is_empty() || !self.narrowings.is_empty();
        if is_open && execution.is_last() && !self.lost_track {
            self.conclude_narrowings(index, execution);
            while let Some((object, blamed)) = self.unmoved.pop_first() {
                if let Some(blamed) = blamed {
                    self.refuse(blamed, index, &object, execution);
                    if self.unmoved.len() >= FEW_MACHINES && execution.is_cut_off() {
                        self.unobservable(index, CUT_OFF.to_owned());
                        break;
                    }
                }
            }
        }
        Reply::default()
    }

    fn routine(&self, _watch: usize) -> Option<Routine> {
        Some(Routine { lag: Lag::Always, ..Routine::default() })
    }

    fn unobservable(&mut self, watch: usize, reason: String) {
        self.edges[watch].record.go_blind(reason);
        self.lost_track = true;
    }

    fn join_late(&mut self) {
        self.machines = Machines::new(&self.automaton, Guess::all(&self.automaton));
    }

    fn reset(&mut self) {
        self.machines = Machines::new(&self.automaton, Vec::new());
    }

    fn forked(&mut self, parent: Process, child: Process) {
        if !self.automaton.protocol.shared {
            self.machines.fork(parent, child);
        }
    }

    fn process_ended(&mut self, process: Process) {
        if !self.automaton.protocol.shared {
            self.machines.end(process, &self.automaton);
        }
    }

    fn awaits_end(&self) -> bool {
        !self.automaton.protocol.final_states.is_empty()
    }

    fn finish(&mut self, complete: bool) {
        if !complete || self.lost_track {
            return;
        }
        let automaton = &self.automaton;
        let has_objects = self.edges.iter().any(|edge| edge.per.is_some());
        for (object, machine) in self.machines.owing(!self.was_called()) {
            let is_unmoved = machine.configuration == automaton.start();
            if machine.lost || has_objects && object.is_none() && is_unmoved {
                continue;
            }
            match machine.may_end(automaton) {
                Some(true) => {}
                None => self.overall.doubt(END_UNCERTAIN),
                Some(false) => self.overall.fail(|| {
                    let states = automaton.protocol.final_states.iter().map(|it| it.as_str());
                    let text = Some(states.collect::<Vec<_>>().join(", "));
                    let situation = Situation { automaton, object: &object, machine };
                    let circumstances = Evidence { text, ..Evidence::default() };
                    situation.failure_with_choices("final", "the program ended", circumstances)
                }),
            }
        }
    }

    fn verdict(&self) -> Verdict {
        let verdict = Verdict::worst(self.records().map(|record| record.verdict(self.has_moved)));
        if verdict == Verdict::Pending && self.was_called() { Verdict::Unknown } else { verdict }
    }

    fn report(&self) -> VerificationReport {
        let verdict = self.verdict();
        let step = |((watch, edge), transition): ((&Watch, &Edge), &Transition)| StepReport {
            label: Some(explain::label(transition)),
            ..edge.record.report(watch, edge.record.verdict(edge.record.entered > 0))
        };
        let protocol = &self.automaton.protocol;
        let waiting = match verdict {
            Verdict::Pending => Some("waits for its first transition".to_owned()),
            Verdict::Unknown if self.records().all(|it| it.unknowns == 0) => {
                Some(NEVER_CERTAIN.to_owned())
            }
            _ => None,
        };
        let variables = protocol.variables.iter();
        let rules = (protocol.final_states.iter().map(|state| format!("final {}", **state)))
            .chain(protocol.invariants.iter().map(|it| format!("invariant {it}")))
            .chain(
                variables.map(|it| format!("var {} in {:?} from {}", *it.name, it.range, it.start)),
            )
            .chain(protocol.shared.then(|| "shared".to_owned()));
        VerificationReport {
            kind: Kind::Protocol,
            rules: rules.collect(),
            name: protocol.name.clone().unwrap_or_default(),
            written: Some(protocol.span.place()),
            verdict,
            failures: self.records().map(|record| record.failures).sum(),
            reason: self.overall.reason.clone().or(waiting),
            evidence: self.overall.log.evidence(),
            steps: self
                .watches
                .iter()
                .zip(&self.edges)
                .zip(&protocol.transitions)
                .map(step)
                .collect(),
            ..VerificationReport::default()
        }
    }
}

//! The minimal deterministic automaton of a formula.
//!
//! A state is what the rest of the trace still owes: alternatives, each a set of sub-formulas.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::Formula;
use crate::Limit;
use crate::interner::Interner;

const MAX_STATES: usize = 100_000;
/// Bounds the time and the memory of one construction, in visits to sub-formulas.
const MAX_WORK: usize = 100_000_000;

/// A state of an [`Automaton`].
pub(crate) type State = u32;

#[derive(Clone, Debug)]
pub(crate) struct Automaton {
    letters: usize,
    /// A row of `letters` successors for each state.
    table: Vec<State>,
    accepting: Vec<bool>,
    /// The states that do not accept, but would after some of the pasts that were not seen.
    turning_on_past: HashSet<State>,
}

impl Automaton {
    pub(crate) const START: State = 0;

    /// The letters are `0..=named`. The last one is skipped over, unless the formula `sees_last`.
    pub(super) fn new(formula: &Formula, named: usize, sees_last: bool) -> Result<Self, Limit> {
        let mut builder = Builder::default();
        let (root, _) = builder.normalise(formula);
        let mut states: Interner<Owed> = Interner::default();
        states.intern(vec![vec![root]]);
        let mut automaton = Self::empty(named + 1);
        let mut state = Self::START;
        while let Some(owed) = states.get(state).cloned() {
            if states.len() > MAX_STATES {
                return Err(Limit::Automaton);
            }
            let met = |all: &Vec<Id>| all.iter().all(|&id| builder.holds_on_nothing(id));
            automaton.accepting.push(owed.iter().any(met));
            for letter in 0..=named {
                let seen = letter < named || sees_last;
                let next = if seen { states.intern(builder.step(&owed, letter)?) } else { state };
                automaton.table.push(next);
            }
            state += 1;
        }
        automaton.minimised(&mut builder)
    }

    fn empty(letters: usize) -> Self {
        Self {
            letters,
            table: Vec::new(),
            accepting: Vec::new(),
            turning_on_past: HashSet::default(),
        }
    }

    /// Judges what follows any sequence of `letters` that has not broken the property for good.
    /// Each of its states is the set of those that such pasts lead to, and accepts if all of them do.
    pub(super) fn after_any(&self, letters: &[usize]) -> Result<Self, Limit> {
        let mut pasts: Interner<State> = Interner::default();
        pasts.intern(Self::START);
        let mut visited = 0;
        while let Some(&state) = pasts.get(visited) {
            let next = letters.iter().map(|&letter| self.next(state, letter));
            next.filter(|&it| self.settled(it) != Some(false)).for_each(|it| _ = pasts.intern(it));
            visited += 1;
        }
        let (mut sets, mut work) = (Interner::<Vec<State>>::default(), 0);
        let mut add = |sets: &mut Interner<_>, mut set: Vec<State>| {
            work += set.len();
            set.sort_unstable();
            set.dedup();
            let is_small = work <= MAX_WORK / 10 && sets.len() <= MAX_STATES;
            is_small.then(|| sets.intern(set)).ok_or(Limit::Automaton)
        };
        add(&mut sets, pasts.into_vec())?;
        let mut late = Self::empty(self.letters);
        while let Some(set) = sets.get(late.states().end).cloned() {
            let accepting = set.iter().filter(|&&state| self.accepts(state)).count();
            if (1..set.len()).contains(&accepting) {
                late.turning_on_past.insert(late.states().end);
            }
            late.accepting.push(accepting == set.len());
            for letter in 0..self.letters {
                let next = set.iter().map(|&state| self.next(state, letter)).collect();
                late.table.push(add(&mut sets, next)?);
            }
        }
        Ok(late)
    }

    /// Whether the property would hold here after some pasts, and not after others.
    pub(crate) fn turns_on_past(&self, state: State) -> bool {
        self.turning_on_past.contains(&state)
    }

    pub(crate) fn next(&self, state: State, letter: usize) -> State {
        self.row(state)[letter]
    }

    /// Whether the property holds if the trace ends here.
    pub(crate) fn accepts(&self, state: State) -> bool {
        self.accepting[state as usize]
    }

    /// The verdict, if no continuation can change it.
    pub(crate) fn settled(&self, state: State) -> Option<bool> {
        // In a minimal automaton, such a state has no way out.
        self.row(state).iter().all(|&next| next == state).then(|| self.accepts(state))
    }

    /// For each state, whether the property holds after any sequence of these letters.
    pub(crate) fn safe_under(&self, letters: &[usize]) -> Vec<bool> {
        let mut sources = vec![Vec::new(); self.accepting.len()];
        for state in self.states() {
            for &letter in letters {
                sources[self.next(state, letter) as usize].push(state);
            }
        }
        let mut safe = self.accepting.clone();
        let mut unsafe_states: Vec<_> = self.states().filter(|&at| !self.accepts(at)).collect();
        while let Some(state) = unsafe_states.pop() {
            for &source in &sources[state as usize] {
                if std::mem::take(&mut safe[source as usize]) {
                    unsafe_states.push(source);
                }
            }
        }
        safe
    }

    pub(crate) fn states(&self) -> std::ops::Range<State> {
        0..self.accepting.len() as State
    }

    fn row(&self, state: State) -> &[State] {
        &self.table[state as usize * self.letters..][..self.letters]
    }

    /// Moore's algorithm. Classes are numbered by their first state, so the start stays 0.
    fn minimised(self, builder: &mut Builder) -> Result<Self, Limit> {
        let mut class: Vec<State> = self.accepting.iter().map(|&yes| yes.into()).collect();
        let mut classes = 0;
        loop {
            builder.spend(self.table.len())?;
            let mut signatures: Interner<Vec<State>> = Interner::default();
            let signature = |state: State| {
                self.row(state).iter().chain([&state]).map(|&to| class[to as usize]).collect()
            };
            class = self.states().map(|state| signatures.intern(signature(state))).collect();
            if std::mem::replace(&mut classes, signatures.len()) == classes {
                break;
            }
        }
        let mut minimal = Self::empty(self.letters);
        for state in self.states() {
            if class[state as usize] == minimal.states().end {
                minimal.accepting.push(self.accepts(state));
                minimal.table.extend(self.row(state).iter().map(|&to| class[to as usize]));
            }
        }
        Ok(minimal)
    }
}

type Id = u32;

/// Any one of these sorted sets must hold entirely. No set contains another.
type Owed = Vec<Vec<Id>>;

/// A formula in negation normal form.
#[derive(Clone, PartialEq, Eq, Hash)]
enum NormalForm {
    Is(usize),
    IsNot(usize),
    All(Vec<Id>),
    Any(Vec<Id>),
    Next(Id),
    /// The trace ends with this event, or it holds at the next.
    WeakNext(Id),
    Until(Id, Id),
    /// The second holds up to and including the first place where the first does, or to the end.
    Release(Id, Id),
}

#[derive(Default)]
struct Builder {
    nodes: Interner<NormalForm>,
    steps: HashMap<(Id, usize), Rc<Owed>>,
    on_nothing: Vec<bool>,
    work: usize,
}

impl Builder {
    fn spend(&mut self, work: usize) -> Result<(), Limit> {
        self.work = self.work.saturating_add(work);
        if self.work > MAX_WORK { Err(Limit::Automaton) } else { Ok(()) }
    }

    fn add(&mut self, node: NormalForm) -> Id {
        let on_nothing = match &node {
            NormalForm::Is(_) | NormalForm::Next(_) | NormalForm::Until(..) => false,
            NormalForm::IsNot(_) | NormalForm::WeakNext(_) | NormalForm::Release(..) => true,
            NormalForm::All(parts) => parts.iter().all(|&part| self.holds_on_nothing(part)),
            NormalForm::Any(parts) => parts.iter().any(|&part| self.holds_on_nothing(part)),
        };
        let id = self.nodes.intern(node);
        self.on_nothing.resize(self.nodes.len(), on_nothing);
        id
    }

    fn holds_on_nothing(&self, id: Id) -> bool {
        self.on_nothing[id as usize]
    }

    fn constants(&mut self) -> (Id, Id) {
        (self.add(NormalForm::All(Vec::new())), self.add(NormalForm::Any(Vec::new())))
    }

    /// The formula and its negation.
    fn normalise(&mut self, formula: &Formula) -> (Id, Id) {
        let (yes, no) = self.constants();
        let (positive, negative) = match formula {
            Formula::Constant(value) => return if *value { (yes, no) } else { (no, yes) },
            Formula::Not(inner) => {
                let (inner, not_inner) = self.normalise(inner);
                return (not_inner, inner);
            }
            Formula::Is(letter) => (NormalForm::Is(*letter), NormalForm::IsNot(*letter)),
            Formula::All(parts) => {
                let (parts, negated) = parts.iter().map(|part| self.normalise(part)).unzip();
                (NormalForm::All(parts), NormalForm::Any(negated))
            }
            Formula::Any(parts) => {
                let (parts, negated) = parts.iter().map(|part| self.normalise(part)).unzip();
                (NormalForm::Any(parts), NormalForm::All(negated))
            }
            Formula::Same(left, right) => {
                let ((a, not_a), (b, not_b)) = (self.normalise(left), self.normalise(right));
                let mut both = |a, b| self.add(NormalForm::All(vec![a, b]));
                let same = NormalForm::Any(vec![both(a, b), both(not_a, not_b)]);
                (same, NormalForm::Any(vec![both(a, not_b), both(not_a, b)]))
            }
            Formula::Next(inner) => {
                let (inner, not_inner) = self.normalise(inner);
                (NormalForm::Next(inner), NormalForm::WeakNext(not_inner))
            }
            Formula::Eventually(inner) => {
                let (inner, not_inner) = self.normalise(inner);
                (NormalForm::Until(yes, inner), NormalForm::Release(no, not_inner))
            }
            Formula::Always(inner) => {
                let (inner, not_inner) = self.normalise(inner);
                (NormalForm::Release(no, inner), NormalForm::Until(yes, not_inner))
            }
            Formula::Until(left, right) => {
                let ((a, not_a), (b, not_b)) = (self.normalise(left), self.normalise(right));
                (NormalForm::Until(a, b), NormalForm::Release(not_a, not_b))
            }
            Formula::Unless(left, right) => {
                let ((a, not_a), (b, not_b)) = (self.normalise(left), self.normalise(right));
                let either = self.add(NormalForm::Any(vec![a, b]));
                let neither = self.add(NormalForm::All(vec![not_a, not_b]));
                (NormalForm::Release(b, either), NormalForm::Until(not_b, neither))
            }
        };
        (self.add(positive), self.add(negative))
    }

    /// What is owed after `letter`.
    fn step(&mut self, owed: &Owed, letter: usize) -> Result<Owed, Limit> {
        let mut alternatives = Vec::new();
        for all in owed {
            alternatives.extend(self.step_all(all, letter)?);
        }
        self.reduced(alternatives)
    }

    fn step_all(&mut self, all: &[Id], letter: usize) -> Result<Owed, Limit> {
        all.iter().try_fold(vec![Vec::new()], |so_far, &id| {
            let next = self.step_node(id, letter)?;
            self.both(&so_far, &next)
        })
    }

    fn step_node(&mut self, id: Id, letter: usize) -> Result<Rc<Owed>, Limit> {
        if let Some(known) = self.steps.get(&(id, letter)) {
            return Ok(Rc::clone(known));
        }
        // An entry of the cache weighs about as much as this many visits.
        self.spend(25)?;
        let truth = |value: bool| if value { vec![Vec::new()] } else { Vec::new() };
        let (yes, no) = self.constants();
        let alternatives = match self.nodes[id].clone() {
            NormalForm::Is(own) => truth(own == letter),
            NormalForm::IsNot(own) => truth(own != letter),
            NormalForm::All(parts) => self.step_all(&parts, letter)?,
            NormalForm::Any(parts) => {
                self.step(&parts.into_iter().map(|part| vec![part]).collect(), letter)?
            }
            NormalForm::Next(inner) => {
                let more = self.add(NormalForm::Until(yes, yes));
                self.both(&vec![vec![inner]], &vec![vec![more]])?
            }
            NormalForm::WeakNext(inner) => {
                vec![vec![inner], vec![self.add(NormalForm::Release(no, no))]]
            }
            NormalForm::Until(left, right) => {
                let (left, right) = (self.step_node(left, letter)?, self.step_node(right, letter)?);
                [self.both(&left, &vec![vec![id]])?.as_slice(), &right].concat()
            }
            NormalForm::Release(left, right) => {
                let (left, right) = (self.step_node(left, letter)?, self.step_node(right, letter)?);
                self.both(&right, &[left.as_slice(), &[vec![id]]].concat())?
            }
        };
        let owed = Rc::new(self.reduced(alternatives)?);
        self.steps.insert((id, letter), Rc::clone(&owed));
        Ok(owed)
    }

    fn both(&mut self, left: &Owed, right: &Owed) -> Result<Owed, Limit> {
        let mut alternatives = Vec::new();
        for first in left {
            for second in right {
                // An allocation weighs about as much as 16 visits.
                self.spend(16 + first.len() + second.len())?;
                let mut all = [first.as_slice(), second].concat();
                all.sort_unstable();
                all.dedup();
                alternatives.push(all);
            }
        }
        self.reduced(alternatives)
    }

    /// In one order, and without those that ask for more than another.
    fn reduced(&mut self, mut alternatives: Owed) -> Result<Owed, Limit> {
        alternatives.sort_unstable_by(|a, b| a.len().cmp(&b.len()).then_with(|| a.cmp(b)));
        let mut kept: Owed = Vec::new();
        for all in alternatives {
            let mut searches = 0;
            let asks_less = |less: &Vec<Id>| {
                less.iter().inspect(|_| searches += 1).all(|id| all.binary_search(id).is_ok())
            };
            let is_redundant = kept.iter().any(asks_less);
            self.spend(searches * (1 + all.len().max(1).ilog2() as usize))?;
            if !is_redundant {
                kept.push(all);
            }
        }
        Ok(kept)
    }
}

//! Random diagrams, each with its executions as a reading of the definitions lists them.

use std::collections::BTreeSet;

use fastrand::Rng;

/// The longest execution that is listed.
pub(super) const LENGTH: usize = 5;

/// Sets of actors have one bit each.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Sent {
    label: u8,
    actors: u8,
    /// The actors of the critical regions that have begun and have more to come after this message.
    held: u8,
}

type Language = BTreeSet<Vec<Sent>>;

/// A diagram's text and its executions of up to [`LENGTH`] messages.
pub(super) struct Random {
    pub(super) text: String,
    actors: u8,
    /// The executions that go on after it, and those that end in a `break`.
    whole: Language,
    broken: Language,
}

impl Random {
    pub(super) fn new(rng: &mut Rng, messages: usize) -> Self {
        Self::part(rng, messages, false).operand(false)
    }

    /// A `par` with a critical region, which other diagrams seldom have.
    pub(super) fn contended(rng: &mut Rng, messages: usize) -> Self {
        let in_loop = rng.bool();
        let region = Self::part(rng, messages - 2, in_loop).operand(in_loop).critical();
        let turning = if in_loop { region.looped() } else { region };
        turning.then(Self::new(rng, 1)).operand(false).beside(Self::new(rng, 2))
    }

    fn part(rng: &mut Rng, messages: usize, in_loop: bool) -> Self {
        let wrapper = rng.u8(..16);
        let in_loop = in_loop || wrapper < 2;
        let inner = Self::bare(rng, messages, in_loop);
        match wrapper {
            0 | 1 => inner.looped(),
            2 | 3 => {
                let inner = inner.operand(in_loop).framed(["opt", "alt guarded"][rng.usize(..2)]);
                Self { whole: &inner.whole | &nothing(), ..inner }
            }
            4 | 5 => {
                let inner = inner.framed("break");
                Self { whole: nothing(), broken: &inner.whole | &inner.broken, ..inner }
            }
            6 => inner.operand(in_loop).critical(),
            7 => inner.operand(in_loop).framed(["alt", "group name"][rng.usize(..2)]),
            _ => inner,
        }
    }

    fn bare(rng: &mut Rng, messages: usize, in_loop: bool) -> Self {
        if messages == 1 {
            let (from, to, label) = (rng.u8(..4), rng.u8(..4), rng.u8(..5));
            let (text, actors) = (format!("P{from} -> P{to} : m{label}\n"), 1 << from | 1 << to);
            let whole = [vec![Sent { label, actors, held: 0 }]].into();
            return Self { text, actors, whole, broken: Language::new() };
        }
        let (left, operator) = (rng.usize(1..messages), rng.u8(..5));
        let in_loop = in_loop && operator != 1;
        let [a, b] = [left, messages - left].map(|messages| Self::part(rng, messages, in_loop));
        match operator {
            0 => {
                let (a, b) = (a.operand(in_loop), b.operand(in_loop));
                let heading = ["alt guarded", "opt", "group name"][rng.usize(..3)];
                Self {
                    text: format!("{heading}\n{}else\n{}end\n", a.text, b.text),
                    actors: a.actors | b.actors,
                    whole: &a.whole | &b.whole,
                    broken: &a.broken | &b.broken,
                }
            }
            1 => a.operand(false).beside(b.operand(false)),
            _ => a.then(b),
        }
    }

    fn then(self, next: Self) -> Self {
        Self {
            text: self.text + &next.text,
            actors: self.actors | next.actors,
            broken: &self.broken | &merged(&self.whole, &next.broken, true),
            whole: merged(&self.whole, &next.whole, true),
        }
    }

    fn beside(self, other: Self) -> Self {
        Self {
            text: format!("par\n{}else\n{}end\n", self.text, other.text),
            actors: self.actors | other.actors,
            whole: merged(&self.whole, &other.whole, false),
            broken: Language::new(),
        }
    }

    fn looped(self) -> Self {
        let mut turns = nothing();
        (0..LENGTH).for_each(|_| turns = &turns | &merged(&turns, &self.whole, true));
        let whole = &turns | &merged(&turns, &self.broken, true);
        Self { whole, broken: Language::new(), ..self.framed("loop") }
    }

    fn critical(self) -> Self {
        let hold = |trace: &Vec<Sent>| {
            let mut trace = trace.clone();
            trace.iter_mut().rev().skip(1).for_each(|sent| sent.held |= self.actors);
            trace
        };
        let [whole, broken] = [&self.whole, &self.broken].map(|it| it.iter().map(hold).collect());
        Self { whole, broken, ..self.framed("critical") }
    }

    /// Outside a loop, a `break` leaves only the operand that holds it.
    fn operand(self, in_loop: bool) -> Self {
        if in_loop {
            return self;
        }
        Self { whole: &self.whole | &self.broken, broken: Language::new(), ..self }
    }

    fn framed(self, heading: &str) -> Self {
        Self { text: format!("{heading}\n{}end\n", self.text), ..self }
    }

    pub(super) fn traces(&self) -> BTreeSet<Vec<String>> {
        let labels = |trace: &Vec<Sent>| trace.iter().map(|it| format!("m{}", it.label)).collect();
        self.whole.iter().map(labels).collect()
    }
}

fn nothing() -> Language {
    [Vec::new()].into()
}

fn merged(firsts: &Language, seconds: &Language, ordered: bool) -> Language {
    let pairs = firsts.iter().flat_map(|a| seconds.iter().map(move |b| (a, b)));
    pairs
        .filter(|(a, b)| a.len() + b.len() <= LENGTH)
        .flat_map(|(a, b)| shuffles([a, b], [0, 0], ordered))
        .collect()
}

/// If `ordered`, a message of the second passes none of the first with which it shares an actor.
/// If not, neither side touches an actor that the other holds.
fn shuffles(sides: [&[Sent]; 2], held: [u8; 2], ordered: bool) -> Vec<Vec<Sent>> {
    let mut all = Vec::from_iter(sides.iter().all(|side| side.is_empty()).then(Vec::new));
    for side in [0, 1] {
        let (mut sides, mut held) = (sides, held);
        let Some(&next) = sides[side].split_off_first() else { continue };
        let passed = sides[0].iter().filter(|_| side == 1).fold(0, |all, it| all | it.actors);
        if next.actors & if ordered { passed } else { held[1 - side] } == 0 {
            held[side] = next.held;
            let first = [Sent { held: held[0] | held[1], ..next }];
            all.extend(shuffles(sides, held, ordered).iter().map(|it| [&first[..], it].concat()));
        }
    }
    all
}

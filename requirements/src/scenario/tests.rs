//! Compares the trace model and the checks with a reading of the definitions that lists every execution.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use fastrand::Rng;

use super::library::Shelf;
use super::plantuml::{Source, assemble};
use super::*;
use crate::property::Property;
use crate::property::reference::Sample;
use crate::{Diagnostic, SourceFile};

pub(crate) fn parse(text: &str) -> Result<Diagram, Diagnostic> {
    let sources = Source::all_in(&SourceFile::new("test.puml", text), "test")?;
    assemble(&sources[0], &mut Shelf::default())
}

pub(crate) fn executions(diagram: &Diagram, max_length: usize) -> Vec<Vec<String>> {
    let mut all = Vec::new();
    let keep = |labels: &[&str]| {
        all.push(labels.iter().map(|&label| label.to_owned()).collect());
        ControlFlow::Continue(())
    };
    diagram.executions(max_length, keep).unwrap();
    all
}

fn analyse(diagram: &Diagram, checks: &[Check<'_>]) -> Analysis {
    Checker::new(diagram, Bounds::default()).analyse(checks, &mut |_| {})
}

const LENGTH: usize = 5;

/// A label, and its actors as bits.
type Sent = (u8, u8);
type Language = BTreeSet<Vec<Sent>>;

/// A diagram's text and its executions of up to [`LENGTH`] messages.
struct Random {
    text: String,
    language: Language,
}

impl Random {
    fn new(rng: &mut Rng, messages: usize, loops: bool) -> Self {
        let inner = if messages == 1 {
            let (from, to, label) = (rng.u8(..4), rng.u8(..4), rng.u8(..5));
            let language = [vec![(label, 1 << from | 1 << to)]].into();
            Self { text: format!("P{from} -> P{to} : m{label}\n"), language }
        } else {
            let left = rng.usize(1..messages);
            let [a, b] = [left, messages - left].map(|messages| Self::new(rng, messages, loops));
            let framed = |operator: &str| format!("{operator}\n{}else\n{}end\n", a.text, b.text);
            match rng.u8(..5) {
                0 => Self { text: framed("alt"), language: &a.language | &b.language },
                1 => {
                    Self { text: framed("par"), language: merged(&a.language, &b.language, false) }
                }
                _ => Self {
                    text: a.text + &b.text,
                    language: merged(&a.language, &b.language, true),
                },
            }
        };
        let mut language: Language = [Vec::new()].into();
        match rng.u8(..9) {
            0 => Self {
                text: format!("opt\n{}end\n", inner.text),
                language: &language | &inner.language,
            },
            1 if loops => {
                (0..LENGTH)
                    .for_each(|_| language = &language | &merged(&language, &inner.language, true));
                Self { text: format!("loop\n{}end\n", inner.text), language }
            }
            _ => inner,
        }
    }

    fn traces(&self) -> BTreeSet<Vec<String>> {
        self.language.iter().map(|trace| labels(trace)).collect()
    }
}

fn labels(trace: &[Sent]) -> Vec<String> {
    trace.iter().map(|(label, _)| format!("m{label}")).collect()
}

fn merged(firsts: &Language, seconds: &Language, ordered: bool) -> Language {
    let pairs = firsts.iter().flat_map(|a| seconds.iter().map(move |b| (a, b)));
    pairs
        .filter(|(a, b)| a.len() + b.len() <= LENGTH)
        .flat_map(|(a, b)| shuffles(a, b, ordered))
        .collect()
}

/// If `ordered`, a message of `b` passes none of `a` with which it shares an actor.
fn shuffles(a: &[Sent], b: &[Sent], ordered: bool) -> Vec<Vec<Sent>> {
    let ([first, others @ ..], [second, rest @ ..]) = (a, b) else { return vec![[a, b].concat()] };
    let mut all: Vec<_> =
        shuffles(others, b, ordered).iter().map(|it| [&[*first][..], it].concat()).collect();
    if !ordered || a.iter().all(|(_, actors)| actors & second.1 == 0) {
        all.extend(shuffles(a, rest, ordered).iter().map(|it| [&[*second][..], it].concat()));
    }
    all
}

/// `examples` holds every counter-example of up to [`LENGTH`] messages.
fn assert_shortest(outcome: &Outcome, examples: &[Vec<String>], text: &str) {
    let right = match (&outcome.counterexample, examples.iter().map(Vec::len).min()) {
        (Some(found), Some(least)) => found.len() == least && examples.contains(found),
        (Some(found), None) => found.len() > LENGTH,
        (None, least) => least.is_none() && outcome.holds == Some(true),
    };
    assert!(right, "{text}{outcome:?}\nexpected one of the shortest of {examples:?}");
}

#[test]
fn executions_and_runs_are_those_of_the_definition() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..300 {
        let random = Random::new(&mut rng, 5, true);
        let (diagram, traces) = (parse(&random.text).unwrap(), random.traces());
        let mut found = executions(&diagram, LENGTH);
        found.sort();
        assert_eq!(found, Vec::from_iter(traces.clone()), "{}", random.text);

        let names = diagram.messages().to_vec();
        let (mut follower, start) = Follower::new(diagram).unwrap();
        let strangers: Vec<Vec<_>> = (0..20)
            .map(|length| (0..length % 5).map(|_| rng.choice(&names).unwrap().clone()).collect())
            .collect();
        for trace in traces.iter().take(20).chain(&strangers) {
            let mut position = start.clone();
            let fits = trace.iter().all(|name| {
                let label = names.iter().position(|other| other == name).unwrap();
                follower.advance(&mut position, label).unwrap().is_some()
            });
            let accepted = fits && follower.may_end(&position);
            assert_eq!(accepted, traces.contains(trace), "{}{trace:?}", random.text);
        }
    }
}

#[test]
fn ltl_finds_a_shortest_counter_example() {
    let (mut rng, mut verdicts) = (Rng::with_seed(2), [0, 0]);
    for _ in 0..400 {
        let random = Random::new(&mut rng, 4, true);
        let diagram = parse(&random.text).unwrap();
        let sample = Sample::random(&mut rng, diagram.messages(), 3);
        let property = Property::from_ltl(&sample.text).unwrap();
        let bounds = Bounds { loop_bound: LENGTH as u32, ..Bounds::default() };
        let outcome = Checker::new(&diagram, bounds).check(Check::Holds(&property), &mut |_| {});
        let examples: Vec<_> = random.traces().into_iter().filter(|it| !sample.holds(it)).collect();
        assert_shortest(&outcome, &examples, &random.text);
        verdicts[usize::from(examples.is_empty())] += 1;
    }
    assert!(verdicts.iter().all(|&count| count > 80), "{verdicts:?}");
}

#[test]
fn refinement_finds_a_shortest_counter_example() {
    let (mut rng, mut verdicts) = (Rng::with_seed(3), [0, 0]);
    for _ in 0..600 {
        let (fine, coarse) = (Random::new(&mut rng, 4, true), Random::new(&mut rng, 2, true));
        let (diagram, other) = (parse(&fine.text).unwrap(), parse(&coarse.text).unwrap());
        let mut checker =
            Checker::new(&diagram, Bounds { loop_bound: LENGTH as u32, max_states: 2_000 });
        let outcome = checker.check(Check::Refines(&other), &mut |_| {});
        // Unbounded loops within one another have more states than a quick test has time for.
        if outcome.holds.is_none() && checker.loop_bound().is_some() {
            continue;
        }
        let allowed = coarse.traces();
        let exceeds = |trace: &Vec<String>| {
            let kept = trace.iter().filter(|label| other.messages().contains(label));
            !allowed.contains(&Vec::from_iter(kept.cloned()))
        };
        let examples: Vec<_> = fine.traces().into_iter().filter(exceeds).collect();
        assert_shortest(&outcome, &examples, &format!("{}refines\n{}", fine.text, coarse.text));
        verdicts[usize::from(examples.is_empty())] += 1;
    }
    assert!(verdicts.iter().all(|&count| count > 50), "{verdicts:?}");
}

#[test]
fn a_bounded_diagram_has_finitely_many_states_and_refines_itself() {
    let mut rng = Rng::with_seed(4);
    for _ in 0..150 {
        let text = format!("loop\n{}end\n", Random::new(&mut rng, 5, true).text);
        let diagram = parse(&text).unwrap();
        let mut checker =
            Checker::new(&diagram, Bounds { max_states: 20_000, ..Bounds::default() });
        if checker.loop_bound().is_none() {
            assert!(checker.analyse(&[Check::Refines(&diagram)], &mut |_| {}).all_hold(), "{text}");
        }
    }
}

#[test]
fn all_actors_make_one_choice() {
    let diagram = parse("alt\nA -> B : a\nD -> C : b\nelse\nB -> A : c\nC -> D : d\nend").unwrap();
    assert_eq!(executions(&diagram, 9), [["a", "b"], ["b", "a"], ["c", "d"], ["d", "c"]]);
    let analysis = analyse(&diagram, &[Check::NothingImplied]);
    assert_eq!((analysis.bounded, analysis.states), (Some(true), Some(6)));
    assert_eq!(analysis.checks[0].counterexample.as_deref().unwrap(), ["a", "d"]);
}

#[test]
fn a_choice_that_everyone_learns_implies_nothing() {
    let diagram =
        parse("loop\nalt\nA -> B : a\nB -> C : b\nelse\nA -> B : c\nB -> C : d\nend\nend").unwrap();
    assert!(analyse(&diagram, &[Check::NothingImplied]).all_hold());
}

#[test]
fn an_unbounded_loop_is_named_with_its_groups_and_cut_short() {
    let text = "loop near\nA -> B : ok\nend\nloop far\nA -> B : a\nopt\nB -> C : link\nend\nC -> D : b\nend";
    let (diagram, at_most_two) = (parse(text).unwrap(), Property::from_ltl("!X X a").unwrap());
    for (loop_bound, expected) in [(2, (Some(true), Some(2))), (3, (Some(false), None))] {
        let mut checker = Checker::new(&diagram, Bounds { loop_bound, ..Bounds::default() });
        let analysis = checker.analyse(&[Check::Holds(&at_most_two)], &mut |_| {});
        assert_eq!((analysis.checks[0].holds, analysis.checks[0].loop_bound), expected);
        let told = "test.puml:4: in `loop far`, {A, B} and {C, D} can drift apart";
        assert!(analysis.render(false).contains(told) && analysis.unbounded_loops.len() == 1);
    }
}

#[test]
fn boundedness_does_not_try_every_combination_of_branches() {
    let star: String = (0..60).map(|at| format!("opt\nHub -> P{at} : m{at}\nend\n")).collect();
    let chain: String = (0..60).map(|at| format!("P{at} -> P{} : m{at}\n", at + 1)).collect();
    for body in [star, chain] {
        let diagram = parse(&format!("loop\n{body}end")).unwrap();
        assert_eq!(bounded::drifting_loops(&diagram), Ok(Vec::new()));
    }
}

#[test]
fn past_the_limit_nothing_holds_but_a_counter_example_stands() {
    let operands: Vec<_> = (0..12).map(|at| format!("opt\nA -> B : m{at}\nend\n")).collect();
    let diagram = parse(&format!("par\n{}end", operands.join("else\n"))).unwrap();
    let properties = ["G (m1 -> !X m1)", "G !m3"].map(|text| Property::from_ltl(text).unwrap());
    let mut checker = Checker::new(&diagram, Bounds { max_states: 100, ..Bounds::default() });
    let analysis = checker.analyse(&properties.each_ref().map(Check::Holds), &mut |_| {});
    let verdicts: Vec<_> = analysis.checks.iter().map(Outcome::verdict).collect();
    assert_eq!((analysis.states, &verdicts[..]), (None, &["could not finish", "fails"][..]));
}

#[test]
fn long_and_deep_diagrams_fit_the_stack() {
    let long = parse(&"A -> B : a\nB -> A : b\n".repeat(2_000)).unwrap();
    assert_eq!(analyse(&long, &[]).states, Some(4_001));
    let deep =
        parse(&("opt\nA -> B : a\n".repeat(100) + &"B -> A : b\nend\n".repeat(100))).unwrap();
    assert!(analyse(&deep, &[]).all_hold());
}

#[test]
fn following_a_drifting_run_takes_bounded_memory() {
    let diagram = parse("loop\nA -> B : x\nC -> D : y\nE -> F : z\nend").unwrap();
    let (mut follower, mut position) = Follower::new(diagram).unwrap();
    let mut rng = Rng::with_seed(5);
    let mut owed = [20_000; 3];
    while let Some(label) =
        (0..6).map(|_| rng.usize(..3).min(rng.usize(..3))).chain(0..3).find(|&it| owed[it] > 0)
    {
        owed[label] -= 1;
        assert!(follower.advance(&mut position, label).unwrap().is_some());
        follower.sweep([&mut position].into_iter()).unwrap();
        assert!(follower.size() < 51_000);
    }
    assert!(follower.may_end(&position));
}

#[test]
fn a_loop_of_independent_options_has_one_position() {
    let options: String = (0..8).map(|at| format!("opt\nA{at} -> B{at} : m{at}\nend\n")).collect();
    let (mut follower, start) =
        Follower::new(parse(&format!("loop\n{options}end")).unwrap()).unwrap();
    let mut position = start.clone();
    for label in [3, 1, 7, 7, 0, 5] {
        assert!(follower.advance(&mut position, label).unwrap().is_some());
        assert_eq!(position, start);
    }
}

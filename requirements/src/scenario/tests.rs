//! Compares the trace model and the checks with a reading of the definitions that lists every execution.

use std::ops::ControlFlow;

use fastrand::Rng;

use super::plantuml::{Files, Source, assemble};
use super::reference::{LENGTH, Random};
use super::sources::Sources;
use super::*;
use crate::property::Property;
use crate::property::reference::Sample;
use crate::{Diagnostic, SourceFile};

pub(crate) fn parse(text: &str) -> Result<Diagram, Diagnostic> {
    let sources =
        Source::all_in(&SourceFile::new("test.puml", text), "test", &mut Files::default())?;
    assemble(&sources[0], &mut Sources::default())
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
    for round in 0..600 {
        let random =
            if round % 4 == 0 { Random::contended(&mut rng, 4) } else { Random::new(&mut rng, 5) };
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
        let random = Random::new(&mut rng, 4);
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
        let (fine, coarse) = (Random::new(&mut rng, 4), Random::new(&mut rng, 2));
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
    for round in 0..150 {
        let body =
            if round % 4 == 0 { Random::contended(&mut rng, 4) } else { Random::new(&mut rng, 5) };
        let text = format!("loop\n{}end\n", body.text);
        let diagram = parse(&text).unwrap();
        let mut checker =
            Checker::new(&diagram, Bounds { max_states: 20_000, ..Bounds::default() });
        if checker.loop_bound().is_none() {
            assert!(checker.analyse(&[Check::Refines(&diagram)], &mut |_| {}).all_hold(), "{text}");
        }
    }
}

/// The executions of a diagram in which a line `x` stands for a message `x` from A to B.
fn spelt(lines: &str) -> Vec<String> {
    let line = |line: &str| {
        if line.len() == 1 { format!("A -> B : {line}\n") } else { format!("{line}\n") }
    };
    let diagram = parse(&lines.split(", ").map(line).collect::<String>()).unwrap();
    let mut all: Vec<_> = executions(&diagram, 5).iter().map(|labels| labels.concat()).collect();
    all.sort();
    all
}

#[test]
fn only_a_guarded_alt_without_else_may_be_skipped() {
    assert_eq!(spelt("alt fails, a, end, b"), ["ab", "b"]);
    assert_eq!(spelt("group alt [fails], a, end, b"), ["ab", "b"]);
    assert_eq!(spelt("alt#red #blue, a, end, b"), ["ab"]);
    assert_eq!(spelt("alt fails, a, else late, b, end"), ["a", "b"]);
    assert_eq!(spelt("group try, a, else fails, b, end"), ["a", "b"]);
}

#[test]
fn a_break_leaves_its_loop_or_else_its_operand() {
    assert_eq!(spelt("a, break, b, end, c"), ["ab", "ac"]);
    assert_eq!(spelt("group, break, a, end, b, end, c"), ["ac", "bc"]);
    assert_eq!(spelt("loop, a, break, b, end, c, end, d"), ["abd", "acabd", "acacd", "acd", "d"]);
    assert_eq!(
        spelt("loop, a, opt, b, break, end, c, end, d, end, e"),
        ["abcde", "abe", "adabe", "adade", "ade", "e"]
    );
}

#[test]
fn a_critical_region_keeps_other_operands_off_its_actors() {
    assert_eq!(spelt("par, critical, a, b, end, else, c, end"), ["abc", "cab"]);
    assert_eq!(spelt("par, critical, a, b, end, else, C -> D : c, end"), ["abc", "acb", "cab"]);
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
    let breaks = "opt\n".repeat(98)
        + &"A -> B : a\nbreak\nB -> A : b\nend\n".repeat(200)
        + &"end\n".repeat(98);
    assert!(analyse(&parse(&format!("loop\n{breaks}end")).unwrap(), &[]).all_hold());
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

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;

use super::*;
use crate::load_text;

fn protocol(body: &str) -> Protocol {
    let text = format!("[[requirement]]\nid = 'R'\n[[requirement.protocol]]\n{body}");
    load_text("p.req.toml", &text)
        .into_result()
        .unwrap()
        .remove(0)
        .requirements
        .remove(0)
        .protocols
        .remove(0)
}

fn checked(body: &str, limits: Limits) -> ProtocolCheck {
    check(&protocol(body), limits, &mut |_| {})
}

fn verdicts(check: &ProtocolCheck) -> Vec<&'static str> {
    check.rows.iter().map(|row| row.verdict.name()).collect()
}

const STACK: &str = r#"final = "init"
vars = { depth = { range = "0..=2" } }
invariant = ["$state == init ==> $depth == 0", "$depth < 2"]
transition = [
  { in = "push", from = "*", to = "used", set = { depth = "$depth + 1" } },
  { in = "pop", from = "used", when = "$depth > 1", set = { depth = "$depth - 1" } },
  { in = "pop", from = "used", when = "$depth == 1", to = "init", set = { depth = 0 } },
]"#;

#[test]
fn a_failure_comes_with_the_shortest_way_to_it() {
    let check = checked(STACK, Limits::default());
    assert_eq!(
        verdicts(&check),
        ["passed", "passed", "passed", "failed", "passed", "passed", "failed"]
    );
    let finding = &check.rows[3].findings[0];
    assert_eq!(
        finding.message,
        "at push in used ($depth = 2), $depth would become 3, outside 0..=2"
    );
    let trace: Vec<_> = finding
        .trace
        .iter()
        .map(|step| (step.state.as_str(), step.values[0].1, step.written.line))
        .collect();
    assert_eq!(trace, [("init", 0, 3), ("used", 1, 8), ("used", 2, 8)]);
}

#[test]
fn past_a_limit_nothing_has_passed() {
    let counter = r#"vars = { n = { range = "-5..1000" } }
        invariant = ["$n < 900", "$n < 200"]
        transition = [{ in = "f", from = "*", when = "$n < 999", set = { n = "$n + 1" } }]"#;
    for limits in
        [Limits { states: 500, ..Limits::default() }, Limits { moves: 500, ..Limits::default() }]
    {
        let check = checked(counter, limits);
        assert_eq!(
            verdicts(&check),
            ["unknown", "unknown", "unknown", "unknown", "unknown", "unknown", "failed"]
        );
        let trace = &check.rows[6].findings[0].trace;
        assert_eq!((trace.len(), trace[99].number), (100, 205));
    }
    assert_eq!(checked(counter, Limits { states: 1005, moves: 1004 }).unfinished, None);
}

#[test]
fn the_widest_ranges_work_until_they_no_longer_fit() {
    let wide = |names: &[&str]| {
        let range = format!("{{ range = '{}..={}', start = -7 }}", i64::MIN, i64::MAX);
        let vars: Vec<_> = names.iter().map(|name| format!("{name} = {range}")).collect();
        let body = "invariant = '$a == -7 && $b == -7'\ntransition = [{ in = 'f', from = '*' }]";
        checked(&format!("vars = {{ {} }}\n{body}", vars.join(", ")), Limits::default()).verdict()
    };
    assert_eq!((wide(&["a", "b"]), wide(&["a", "b", "c"])), (Verdict::Passed, Verdict::Unknown));
}

#[test]
fn a_value_from_the_program_may_be_anything() {
    let body = r#"vars = { a = { range = "0..3" }, b = { range = "0..4" } }
        transition = [{ in = "f", from = "*", set = { a = "x", b = "y.z" } }]"#;
    let check = checked(body, Limits::default());
    assert_eq!((check.states, check.rows[3].verdict), (12, Verdict::Unknown));
}

#[test]
fn draws_a_state_diagram() {
    let diagram = plantuml("R", &protocol(STACK));
    for line in ["state \"used\" as s1", "s1 --> s1 : push / $depth = $depth + 1", "s0 --> [*]"] {
        assert!(diagram.lines().any(|drawn| drawn == line), "{diagram}");
    }
    let hostile = plantuml(
        "a\n!include x",
        &protocol(r#"transition = [{ in = "f", from = "*", to = "\"\n@enduml" }]"#),
    );
    assert_eq!(hostile.lines().filter(|line| line.starts_with(['@', '!'])).count(), 2, "{hostile}");
}

/// A transition over one variable `n` in `0..=3`.
#[derive(Clone, Debug)]
struct Random {
    node: u8,
    from: Option<u8>,
    to: Option<u8>,
    /// 0 is none, 1 reads the program, 2 is `n < bound`, 3 is `n == bound`.
    guard: (u8, i64),
    add: i64,
}

impl Random {
    /// Whether it may fit, and whether it must.
    fn fits(&self, (state, n): (u8, i64)) -> (bool, bool) {
        let holds = [true, true, n < self.guard.1, n == self.guard.1][usize::from(self.guard.0)];
        let may = holds && self.from.is_none_or(|from| from == state);
        (may, may && self.guard.0 != 1)
    }

    fn toml(&self, index: usize) -> String {
        let (kind, bound) = self.guard;
        let when = [
            "true".into(),
            format!("data{index}"),
            format!("$n < {bound}"),
            format!("$n == {bound}"),
        ];
        let to = self.to.map(|to| format!(", to = '{}'", name(to))).unwrap_or_default();
        let (node, from, when, add) =
            (self.node, self.from.map_or("*".into(), name), &when[usize::from(kind)], self.add);
        format!(
            "{{ in = 'f{node}', from = '{from}'{to}, when = '{when}', set = {{ n = '$n + {add}' }} }},\n"
        )
    }
}

fn name(state: u8) -> String {
    if state == 0 { "init".into() } else { format!("s{state}") }
}

fn random() -> impl Strategy<Value = Random> {
    let state = || prop::option::weighted(0.75, 0..4_u8);
    (0..4_u8, state(), state(), (0..4_u8, 0..4_i64), -1..=1_i64)
        .prop_map(|(node, from, to, guard, add)| Random { node, from, to, guard, add })
}

fn firing(all: &[Random], at: (u8, i64)) -> impl Iterator<Item = (usize, (u8, i64))> {
    let shadowed = move |index: usize| {
        all[..index].iter().any(|other| other.node == all[index].node && other.fits(at).1)
    };
    let fired =
        all.iter().enumerate().filter(move |(index, each)| each.fits(at).0 && !shadowed(*index));
    fired.map(move |(index, each)| (index, (each.to.unwrap_or(at.0), at.1 + each.add)))
}

/// The distance of every configuration from `start`, by relaxing until nothing can change.
fn distances(all: &[Random], start: (u8, i64)) -> BTreeMap<(u8, i64), usize> {
    let mut distances = BTreeMap::from([(start, 0)]);
    for round in 1..=16 {
        for at in distances.clone().into_keys() {
            for (_, next) in firing(all, at).filter(|(_, next)| (0..=3).contains(&next.1)) {
                distances.entry(next).or_insert(round);
            }
        }
    }
    distances
}

proptest! {
    #![proptest_config(crate::seeded(400))]

    #[test]
    fn agrees_with_brute_force(all in prop::collection::vec(random(), 1..9), last in 0..4_u8, bound in 0..5_i64) {
        let transitions: String = all.iter().enumerate().map(|(index, each)| each.toml(index)).collect();
        let head = format!("final = '{}'\nvars.n.range = '0..=3'\ninvariant = '$state == init || $n != {bound}'", name(last));
        let check = checked(&format!("{head}\ntransition = [\n{transitions}]"), Limits::default());

        let reached = distances(&all, (0, 0));
        prop_assert_eq!(check.states, reached.len());
        let named: BTreeSet<_> = all.iter().flat_map(|each| [each.from, each.to]).flatten().chain([last]).collect();
        let unreachable = named.iter().filter(|&&state| reached.keys().all(|at| at.0 != state));
        prop_assert_eq!(check.rows[0].findings.len(), unreachable.count());
        let fired: BTreeSet<_> = reached.keys().flat_map(|&at| firing(&all, at)).map(|(index, _)| index).collect();
        let idle: Vec<_> = (0..all.len()).filter(|index| !fired.contains(index)).collect();
        let lines: Vec<_> = check.rows[1].findings.iter().map(|finding| finding.written.line as usize - 8).collect();
        prop_assert_eq!(lines, idle);

        let faults: [&dyn Fn((u8, i64)) -> bool; 4] = [
            &|at| (0..4).any(|node| all.iter().filter(|each| each.node == node && each.fits(at).0).count() > 1),
            &|at| firing(&all, at).any(|(_, next)| !(0..=3).contains(&next.1)),
            &|at| distances(&all, at).keys().all(|end| end.0 != last),
            &|at| at.0 != 0 && at.1 == bound,
        ];
        for (row, is_fault) in check.rows[2..].iter().zip(faults) {
            let nearest = reached.iter().filter(|(at, _)| is_fault(**at)).map(|(_, distance)| *distance).min();
            prop_assert_eq!(row.findings.iter().map(|finding| finding.trace.len() - 1).min(), nearest, "{}", row.check);
            prop_assert_eq!(row.verdict, if nearest.is_some() { Verdict::Failed } else { Verdict::Passed });
            for finding in &row.findings {
                let mut at = (0, 0);
                for step in &finding.trace[1..] {
                    at = firing(&all, at).find(|(index, _)| index + 8 == step.written.line as usize).unwrap().1;
                    prop_assert_eq!((&step.state, step.values[0].1), (&name(at.0), at.1));
                }
                prop_assert!(is_fault(at));
            }
        }
    }
}

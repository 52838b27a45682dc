use super::reference::Sample;
use super::*;

fn judge(property: &Property, automaton: &Automaton, trace: &[&str]) -> bool {
    let step = |state, name: &&str| automaton.next(state, property.letter(name));
    automaton.accepts(trace.iter().fold(Automaton::START, step))
}

fn traces<'a>(names: &[&'a str], longest: usize) -> Vec<Vec<&'a str>> {
    let mut all = vec![Vec::new()];
    let mut done = 0;
    while all[done].len() < longest {
        let trace = all[done].clone();
        all.extend(names.iter().map(|&name| [trace.as_slice(), &[name]].concat()));
        done += 1;
    }
    all
}

fn segments<'a>(scope: &Scope, trace: &'a [&'a str]) -> Vec<&'a [&'a str]> {
    let tails = |start: &str| -> Vec<&'a [&'a str]> {
        (0..trace.len()).filter(|&at| trace[at] == start).map(|at| &trace[at + 1..]).collect()
    };
    let closed =
        |part: &'a [&'a str], end: &str| Some(&part[..part.iter().position(|&at| at == end)?]);
    match scope {
        Scope::Everywhere => vec![trace],
        Scope::Before(end) => closed(trace, end).into_iter().collect(),
        Scope::After(start) => tails(start).into_iter().take(1).collect(),
        Scope::Between(start, end) => {
            tails(start).into_iter().filter_map(|tail| closed(tail, end)).collect()
        }
        Scope::AfterUntil(start, end) => {
            tails(start).into_iter().map(|tail| closed(tail, end).unwrap_or(tail)).collect()
        }
    }
}

fn body_holds(body: &Body, segment: &[&str]) -> bool {
    match body {
        Body::Never(name) => !segment.contains(&name.as_str()),
        Body::Eventually(name) => segment.contains(&name.as_str()),
        Body::Always(names) => segment.iter().all(|seen| names.iter().any(|name| name == seen)),
        Body::Precedes(first, second) => {
            segment.iter().take_while(|&seen| seen != first).all(|seen| seen != second)
        }
        Body::Responds(response, trigger) => (0..segment.len())
            .all(|at| segment[at] != trigger || segment[at + 1..].contains(&response.as_str())),
    }
}

#[test]
fn every_pattern_with_every_scope_means_what_its_segments_say() {
    let traces = traces(&["p", "s", "q", "r", "other"], 4);
    // Names may coincide: a delimiter can also be the subject.
    for names in ["psqr", "ppqr", "psqq", "pspr", "psqp", "pssr", "psqs", "pppp"] {
        let [p, s, q, r] = [0, 1, 2, 3].map(|at| &names[at..=at]);
        for body in [
            format!("never {p}"),
            format!("eventually {p}"),
            format!("always {p} or {s}"),
            format!("{p} precedes {s}"),
            format!("{s} responds to {p}"),
        ] {
            for scope in [
                String::new(),
                format!(" before {r}"),
                format!(" after {q}"),
                format!(" between {q} and {r}"),
                format!(" after {q} until {r}"),
            ] {
                let property = Property::from_pattern(&format!("{body}{scope}")).unwrap();
                let (pattern, automaton) =
                    (property.pattern().unwrap(), property.automaton().unwrap());
                assert_eq!(pattern.to_string(), property.to_string());
                for trace in &traces {
                    let segments = segments(&pattern.scope, trace);
                    let expected = segments.iter().all(|part| body_holds(&pattern.body, part));
                    assert_eq!(
                        judge(&property, &automaton, trace),
                        expected,
                        "{property} on {trace:?}"
                    );
                }
            }
        }
    }
}

#[test]
fn random_formulas_mean_what_the_definition_says() {
    let mut rng = fastrand::Rng::with_seed(8);
    let traces = traces(&["a", "b", "c"], 4);
    for _ in 0..250 {
        let sample = Sample::random(&mut rng, &["a", "b", "c"].map(String::from), 4);
        let property = Property::from_ltl(&sample.text).unwrap();
        let automaton = property.automaton().unwrap();
        for trace in &traces {
            let found = judge(&property, &automaton, trace);
            assert_eq!(found, sample.holds(trace), "{property} on {trace:?}");
        }
    }
}

#[test]
fn a_verdict_is_settled_as_soon_as_no_continuation_can_change_it() {
    for (text, trace, expected) in [
        ("F a & G !a", &[][..], Some(false)),
        ("G (a -> X b) & G (b -> X a)", &["a"], Some(false)),
        ("G (a -> F b)", &["a"], None),
        ("!b U a", &["a"], Some(true)),
    ] {
        let property = Property::from_ltl(text).unwrap();
        let automaton = property.automaton().unwrap();
        let step = |state, name: &&str| automaton.next(state, property.letter(name));
        assert_eq!(automaton.settled(trace.iter().fold(0, step)), expected, "{text}");
    }
}

#[test]
fn operators_bind_as_usual() {
    for (terse, full) in [
        ("!a U b & c | a->b->c", "((((!a) U b) & c) | a) -> (b -> c)"),
        ("GF a && X!b", "(G (F a)) & (X (!b))"),
        ("a U b W c", "a U (b W c)"),
        ("take-off->F \"X\"", "\"take-off\" -> (F \"X\")"),
    ] {
        let formula = |text| Property::from_ltl(text).unwrap().formula();
        assert_eq!(formula(terse), formula(full));
    }
}

#[test]
fn awkward_names_survive_being_typed() {
    for name in ["take off", "before", "say \"hi\"", "a\\ b", "f(x)", "precedes"] {
        let pattern = Pattern { body: Body::Never(name.into()), scope: Scope::After(name.into()) };
        assert_eq!(Pattern::parse(&pattern.to_string()), Ok(pattern));
    }
}

#[test]
fn errors_name_the_word_that_does_not_fit() {
    for (text, expected) in [
        ("nevr a", "did you mean `never`?"),
        ("a preceeds b", "did you mean `precedes`?"),
        ("never take off", "found `off`"),
        ("a responds b", "expected `to`"),
        ("never \"a", "not closed"),
        ("", "found the end"),
    ] {
        let error = Property::from_pattern(text).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
    for (text, expected) in
        [("a R b", "found `R`"), ("G", "after `G`"), ("(a", "`)`"), ("a ^ b", "operator `^`")]
    {
        let error = Property::from_ltl(text).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn oversized_formulas_reach_a_limit() {
    for text in [format!("{}a{}", "(".repeat(500), ")".repeat(500)), "a & ".repeat(50_000) + "a"] {
        let automaton = Property::from_ltl(&text).unwrap().automaton();
        assert!(matches!(automaton, Err(Limit::Formula { .. })));
    }
}

#[test]
fn comparing_long_alternatives_counts_as_work() {
    let deep = "G!G GGGGGG G!GGGG!GGGGGGG FFFFGGGG!G GGGGF!";
    let text = format!("{deep} a & FF b & FFFFFFFGG!GFFFFFFFFFF {deep} FFFFFGG! c");
    assert!(matches!(Property::from_ltl(&text).unwrap().automaton(), Err(Limit::Automaton)));
}

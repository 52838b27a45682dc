use std::collections::BTreeMap;

use super::super::protocol::ProtocolMonitor;
use super::*;

const FILES: &str = "[requirement.protocol]\nfinal = 'init'\ntransition = [
    { in = 'open', per = 'f', from = 'init', to = 'open' },
    { in = 'write', per = 'f', from = 'open' },
    { in = 'close', per = 'f', from = 'open', to = 'init' },
    { in = 'reset', from = '*', to = 'init' },
]";

#[test]
fn a_failure_tells_the_object_its_state_its_choices_and_its_history() {
    let mut driver = Driver::new(FILES);
    ["open", "write", "open"].iter().for_each(|call| _ = driver.call(call, &[("f", Some(7))]));
    let report = driver.finish(true);
    let evidence = &report.steps[0].evidence[0];
    assert_eq!(evidence.message.as_deref(), Some("open is not allowed in state open, for f = 7"));
    let details = [
        "allowed there: write, close, reset",
        "how it got there:",
        "  open: init -> open",
        "  write: open -> open",
    ];
    assert_eq!(evidence.details, details);
    assert_eq!(
        report.evidence[0].message.as_deref(),
        Some("the program ended in state open, for f = 7")
    );
}

#[test]
fn a_machine_that_is_back_at_its_start_takes_no_memory() {
    let mut driver =
        Driver::of(Box::new(ProtocolMonitor::new(&file(FILES).requirements[0].protocols[0])));
    for object in 0..1000 {
        driver.call("open", &[("f", Some(object))]);
        driver.call(if object < 990 { "close" } else { "write" }, &[("f", Some(object))]);
    }
    assert_eq!(driver.monitor.machines_in_memory(), 1 + 10);
    driver.call("reset", &[]);
    assert_eq!(
        (driver.monitor.machines_in_memory(), driver.finish(true).verdict),
        (1, Verdict::Passed)
    );
}

#[test]
fn an_unknown_object_leaves_all_that_follows_unknown() {
    let mut driver = Driver::new(FILES);
    driver.call("open", &[]);
    driver.call("write", &[("f", Some(7))]);
    assert_eq!(driver.finish(true).verdict, Verdict::Unknown);
}

#[test]
fn invariants_hold_at_run_time_too() {
    let mut driver = Driver::new(
        "protocol = { vars.n.range = '0..9', invariant = '$n < 2', transition = { in = 'f', from = '*', set.n = '$n + 1' } }",
    );
    assert_eq!([driver.call("f", &[]), driver.call("f", &[])], [Verdict::Passed, Verdict::Failed]);
}

/// Its node, whether that is spelt in full, `from`, `to`, its guard, and what it adds to `$n`.
type Transition = (u8, bool, Option<u8>, Option<u8>, u8, i128);

fn name(state: u8) -> String {
    if state == 0 { "init".into() } else { format!("s{state}") }
}

fn write(&(node, in_full, from, to, guard, add): &Transition, per: bool) -> String {
    let (path, from) = (if in_full { "a::" } else { "" }, from.map_or("*".into(), name));
    let to = to.map(|to| format!(", to = '{}'", name(to))).unwrap_or_default();
    let (when, per) =
        (["1", "g", "$n < 1"][usize::from(guard)], if per { ", per = 'o'" } else { "" });
    format!(
        "{{ in = '{path}f{node}', from = '{from}'{to}, when = '{when}', set.n = '$n + {add}'{per} }},"
    )
}

proptest! {
    #![proptest_config(crate::seeded(600))]

    #[test]
    fn follows_the_rules(
        transitions in prop::collection::vec(
            (0..3_u8, any::<bool>(), prop::option::of(0..3_u8), prop::option::of(0..3_u8), 0..3_u8, prop::sample::select(&[0, 0, 0, 1][..])),
            1..7,
        ),
        (per, last, complete) in (any::<bool>(), prop::option::of(0..3_u8), any::<bool>()),
        calls in prop::collection::vec((0..3_u8, 0..3_i128, truth()), 0..12),
    ) {
        let written: String = transitions.iter().map(|transition| write(transition, per)).collect();
        let ends = last.map(|last| format!("final = '{}'", name(last))).unwrap_or_default();
        let mut driver = Driver::new(&format!("[requirement.protocol]\n{ends}\nvars.n.range = '0..=2'\ntransition = [{written}]"));

        // A machine is its state and `$n`, or `None` once that is not known.
        let mut machines = BTreeMap::from_iter((!per).then_some((0, Some((0, 0)))));
        let (mut failures, mut unknowns, mut taken) = (0, 0, false);
        for &(called, object, data) in calls.iter().filter(|call| transitions.iter().any(|each| each.0 == call.0)) {
            driver.call(&format!("a::f{called}"), &[("o", Some(object)), ("g", data)]);
            let machine = machines.entry(if per { object } else { 0 }).or_insert(Some((0, 0)));
            let Some((state, n)) = *machine else { continue };
            let guard = |each: &Transition| [Some(1), data, Some((n < 1).into())][usize::from(each.4)];
            match transitions.iter().find(|each| each.0 == called && each.2.is_none_or(|from| from == state) && guard(each) != Some(0)) {
                Some(each) if guard(each).is_none() => (*machine, unknowns) = (None, unknowns + 1),
                Some(&(_, _, _, to, _, add)) if n + add <= 2 => (*machine, taken) = (Some((to.unwrap_or(state), n + add)), true),
                _ => failures += 1,
            }
        }
        failures += machines.values().flatten().filter(|(state, _)| complete && last.is_some_and(|last| last != *state)).count() as u64;
        let report = driver.finish(complete);
        prop_assert_eq!((report.verdict, report.failures), (plain_verdict(failures, unknowns, taken), failures));
    }
}

const FILE: &str = "[requirement.protocol]\nfinal = 'init'\ntransition = [
    { in = 'open', per = 'f', from = 'init', to = 'on' },
    { in = 'write', per = 'f', from = 'on' },
    { in = 'close', per = 'f', from = 'on', to = 'init' }]\n";

/// Makes the calls of a script, in which a digit names the process from there on.
fn play(driver: &mut Driver, script: &str) -> Verdict {
    for word in script.split_whitespace() {
        match (word, word.parse()) {
            (_, Ok(process)) => driver.process = process,
            ("fork", _) => driver.monitor.forked(0, 1),
            ("end", _) => driver.monitor.process_ended(driver.process),
            _ => drop(driver.call(word, &[("f", Some(3))])),
        }
    }
    driver.finish(script.ends_with("end")).verdict
}

#[test]
fn each_process_has_machines_of_its_own_unless_they_are_shared() {
    use Verdict::{Failed, Passed};
    for (script, own, shared) in [
        ("open fork 1 close end 0 end", Failed, Passed),
        ("open fork 1 close end 0 close end", Passed, Failed),
        ("open fork 1 write end 0 close end", Passed, Passed),
        ("fork 1 open end 0 end", Failed, Failed),
        ("fork open 1 write end 0 close end", Failed, Passed),
    ] {
        assert_eq!(play(&mut Driver::new(FILE), script), own, "{script}");
        let mut driver = Driver::new(&format!("{FILE}shared = true"));
        assert_eq!(play(&mut driver, script), shared, "shared: {script}");
    }
}

#[test]
fn after_a_late_attach_a_machine_may_be_anywhere() {
    use Verdict::{Failed, Passed, Pending, Unknown};
    let stack = |range: &str| {
        format!(
            "[requirement.protocol]\nvars.n = {{ range = '{range}' }}\ntransition = [
            {{ in = 'push', from = '*', set.n = '$n + 1' }},
            {{ in = 'clear', from = '*', set.n = '0' }}]"
        )
    };
    for (protocol, script, expected) in [
        (FILE, "", Pending),
        (FILE, "write", Unknown),
        (FILE, "write write close end", Passed),
        (FILE, "close write", Failed),
        (FILE, "write end", Failed),
        (&stack("0..=2"), "push", Unknown),
        (&stack("0..=2"), "push push push", Failed),
        (&stack("0..=2"), "clear push", Passed),
        (&stack("0..=1000000"), "push push push", Unknown),
        (&stack("0..=1000000"), "push clear push", Passed),
    ] {
        let mut driver = Driver::new(protocol);
        driver.monitor.join_late();
        assert_eq!(play(&mut driver, script), expected, "{script}");
    }
}

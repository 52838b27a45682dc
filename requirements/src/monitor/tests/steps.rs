use super::*;

fn steps(list: &str) -> Driver {
    Driver::new(&format!("verification.step = [{list}]"))
}

#[test]
fn only_the_step_whose_turn_it_is_is_wanted() {
    let mut driver = steps("{ in = 'f' }, { in = 'f' }, { in = 'g' }");
    for (call, wanted) in
        [("f", [false, true, false]), ("f", [false, false, true]), ("g", [false; 3])]
    {
        driver.call(call, &[]);
        assert_eq!(driver.wanted(), wanted);
    }
}

#[test]
fn each_object_has_its_own_captures_and_calls() {
    let mut driver = steps(
        "{ in = 'put', per = 'o', when = '$calls == 2', capture.sent = 'v' }, { in = 'get', per = 'o', pre = 'v == $sent' }",
    );
    for (object, value) in [(1, 10), (2, 20), (1, 11), (2, 21)] {
        driver.call("put", &[("o", Some(object)), ("v", Some(value))]);
    }
    for (object, value) in [(1, 10), (1, 21), (3, 11)] {
        assert_eq!(
            driver.call("get", &[("o", Some(object)), ("v", Some(value))]),
            Verdict::Pending
        );
    }
    let waiting = driver.monitor.report().steps.remove(1).waiting_for.unwrap();
    assert_eq!(
        waiting,
        "get to be entered while `v == $sent`, with `o` = 1 or another that came this far"
    );
    assert_eq!(driver.call("get", &[("o", Some(2)), ("v", Some(21))]), Verdict::Passed);
}

#[test]
fn a_step_without_per_is_asked_for_each_object() {
    let mut driver = steps(
        "{ in = 'put', per = 'o', capture.sent = 'o' }, { in = 'log', post = 'v == $sent' }, { in = 'get', per = 'o' }",
    );
    driver.call("put", &[("o", Some(1))]);
    driver.call("put", &[("o", Some(2))]);
    driver.call("log", &[("v", Some(2))]);
    assert_eq!(driver.call("get", &[("o", Some(1))]), Verdict::Pending);
    assert_eq!(driver.call("get", &[("o", Some(2))]), Verdict::Passed);
}

#[test]
fn what_cannot_be_read_is_unknown() {
    for list in [
        "{ in = 'f', capture.a = 'gone' }, { in = 'g', pre = '$a == 1' }",
        "{ in = 'f' }, { in = 'g', per = 'gone' }",
        "{ in = 'f' }, { in = 'g', within = '1s' }",
    ] {
        let mut driver = Driver { time: None, ..steps(list) };
        driver.call("f", &[]);
        assert_eq!(driver.call("g", &[]), Verdict::Unknown, "{list}");
    }
}

#[test]
fn a_deadline_at_an_unobservable_step_is_not_missed() {
    let mut driver = steps("{ in = 'f' }, { in = 'g', within = '1s' }");
    driver.monitor.unobservable(1, "inlined".into());
    driver.call("f", &[]);
    driver.time = Some(Duration::from_secs(2));
    assert_eq!(driver.finish(true).verdict, Verdict::Unknown);
}

#[test]
fn objects_that_may_have_begun_unseen_make_it_unknown() {
    let mut driver = steps("{ in = 'f', per = 'o' }, { in = 'g', per = 'o' }");
    driver.call("f", &[("o", Some(1))]);
    driver.monitor.unobservable(0, "no comparator is free".into());
    assert_eq!(driver.call("g", &[("o", Some(2))]), Verdict::Unknown);
    assert_eq!(driver.monitor.report().reason.as_deref(), Some("no comparator is free"));
    assert_eq!(driver.call("g", &[("o", Some(1))]), Verdict::Passed);
}

#[derive(Clone, Debug)]
struct Step {
    node: u8,
    /// `when`, `pre`, `post`, `throws`
    has: [bool; 4],
    per: bool,
    within: Option<u64>,
}

#[derive(Clone, Debug)]
enum Event {
    Enter {
        node: u8,
        object: i128,
        when: Option<i128>,
        pre: Option<i128>,
    },
    /// Ends one of the open executions, not always the latest, as threads do.
    Exit {
        which: usize,
        exit: Exit,
        holds: Option<i128>,
    },
    Wait,
}

/// One object's way through the steps, read straight from the rules.
#[derive(Clone, Default)]
struct PlainWalk {
    step: usize,
    deadline: Option<u64>,
    /// The executions that began in this turn, and whose end decides.
    open: Vec<usize>,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Counts {
    passed: bool,
    entered: u64,
    failures: u64,
    unknowns: u64,
}

impl PlainWalk {
    fn pass(&mut self, list: &[Step], counts: &mut [Counts], now: u64) {
        counts[self.step].passed = true;
        let deadline =
            list.get(self.step + 1).and_then(|next| next.within).map(|within| now + within);
        *self = Self { step: self.step + 1, deadline, open: Vec::new() };
    }

    fn see(
        &mut self,
        own: i128,
        event: &Event,
        execution: usize,
        list: &[Step],
        counts: &mut [Counts],
        now: u64,
    ) {
        let Some(step) = list.get(self.step) else { return };
        let count = &mut counts[self.step];
        match *event {
            Event::Wait if self.deadline.is_some_and(|deadline| now > deadline) => {
                count.failures += 1;
                *self = Self::default();
            }
            Event::Enter { node, object, when, pre }
                if node == step.node && (!step.per || object == own) =>
            {
                let (when, pre) = (
                    if step.has[0] { when } else { Some(1) },
                    if step.has[1] { pre } else { Some(1) },
                );
                count.entered += u64::from(when != Some(0));
                match (when, pre) {
                    (None, _) | (Some(1), None) => count.unknowns += 1,
                    (Some(1), Some(1)) if step.has[2] || step.has[3] => self.open.push(execution),
                    (Some(1), Some(1)) => self.pass(list, counts, now),
                    _ => {}
                }
            }
            Event::Exit { ref exit, holds, .. } if self.open.contains(&execution) => {
                match (exit, holds) {
                    (Exit::Left, _) if !step.has[2] => {}
                    (Exit::Threw, _) if !step.has[3] => {}
                    (Exit::Lost(_), _) | (_, None) => count.unknowns += 1,
                    (_, Some(0)) => count.failures += 1,
                    (_, Some(_)) => self.pass(list, counts, now),
                }
            }
            _ => {}
        }
    }
}

/// Gives the monitor's report, and the counts by the rules.
fn compare(list: &[Step], events: &[Event]) -> (VerificationReport, Vec<Counts>) {
    let write = |(index, step): (usize, &Step)| {
        let keys = ["when = 'when'", "pre = 'pre'", "post = 'holds'", "throws = 'holds'"]
            .into_iter()
            .zip(step.has);
        let keys: String = keys
            .chain([("per = 'o'", step.per)])
            .filter(|(_, has)| *has)
            .map(|(key, _)| format!(", {key}"))
            .collect();
        let within =
            step.within.filter(|_| index > 0).map(|within| format!(", within = '{within}s'"));
        format!("{{ in = 'f{}'{keys}{} }},", step.node, within.unwrap_or_default())
    };
    let mut driver = steps(&list.iter().enumerate().map(write).collect::<String>());
    let mut walks =
        vec![PlainWalk::default(); if list.iter().any(|step| step.per) { 2 } else { 1 }];
    let (mut counts, mut open, mut now) = (vec![Counts::default(); list.len()], Vec::new(), 0);
    for (mut execution, event) in events.iter().enumerate() {
        match *event {
            Event::Enter { node, object, when, pre } => {
                open.push((
                    execution,
                    driver.enter(
                        &format!("f{node}"),
                        &[("o", Some(object)), ("when", when), ("pre", pre)],
                    ),
                ));
            }
            Event::Exit { .. } if open.is_empty() => continue,
            Event::Exit { which, ref exit, holds } => {
                let replies;
                (execution, replies) = open.remove(which % open.len());
                // The time of an end that was missed is not known.
                driver
                    .time
                    .into_iter()
                    .filter(|_| matches!(exit, Exit::Lost(_)))
                    .for_each(|now| driver.monitor.tick(Time { least: now, most: now }));
                driver.exit(replies, exit, &[("holds", holds)]);
            }
            Event::Wait => {
                now += 1;
                driver.time = Some(Duration::from_secs(now));
            }
        }
        if !counts[list.len() - 1].passed {
            walks
                .iter_mut()
                .zip(0..)
                .for_each(|(walk, own)| walk.see(own, event, execution, list, &mut counts, now));
        }
    }
    (driver.finish(true), counts)
}

fn lists() -> impl Strategy<Value = Vec<Step>> {
    let has = prop::array::uniform4(prop::bool::weighted(0.35));
    let step = (0..2_u8, has, any::<bool>(), prop::option::weighted(0.4, 0..3_u64));
    prop::collection::vec(
        step.prop_map(|(node, has, per, within)| Step { node, has, per, within }),
        1..5,
    )
}

fn events() -> impl Strategy<Value = Vec<Event>> {
    let event = prop_oneof![
        4 => (0..2_u8, 0..2_i128, truth(), truth()).prop_map(|(node, object, when, pre)| Event::Enter { node, object, when, pre }),
        3 => (0..8_usize, exit(), truth()).prop_map(|(which, exit, holds)| Event::Exit { which, exit, holds }),
        2 => Just(Event::Wait),
    ];
    prop::collection::vec(event, 0..40)
}

proptest! {
    #![proptest_config(crate::seeded(800))]

    #[test]
    fn follows_the_rules(mut list in lists(), per in any::<bool>(), events in events()) {
        list.iter_mut().for_each(|step| step.per = per);
        let (report, counts) = compare(&list, &events);
        let count = |step: &crate::report::StepReport| {
            Counts { passed: step.verdict == Verdict::Passed, entered: step.entered, failures: step.failures, unknowns: step.unknowns }
        };
        prop_assert_eq!(&report.steps.iter().map(count).collect::<Vec<_>>(), &counts);
        let blocking = counts.iter().find(|count| !count.passed);
        prop_assert_eq!(report.verdict, blocking.map_or(Verdict::Passed, |count| plain_verdict(count.failures, count.unknowns, false)));
    }

    #[test]
    fn steps_without_per_count_for_every_object(list in lists(), events in events()) {
        let (report, counts) = compare(&list, &events);
        let passed: Vec<_> = report.steps.iter().map(|step| step.verdict == Verdict::Passed).collect();
        prop_assert_eq!(passed, counts.iter().map(|count| count.passed).collect::<Vec<_>>());
    }
}

#[test]
fn a_step_that_is_in_time_by_one_bound_only_is_unknown_and_tried_again() {
    let mut driver = Driver::new("verification.step = [{ in = 'f' }, { in = 'g', within = '1s' }]");
    driver.call("f", &[]);
    driver.stopped = Duration::from_secs(2);
    assert_eq!(driver.call("g", &[]), Verdict::Unknown);
    assert_eq!(driver.call("g", &[]), Verdict::Unknown);
    driver.call("f", &[]);
    assert_eq!(driver.call("g", &[]), Verdict::Passed);
}

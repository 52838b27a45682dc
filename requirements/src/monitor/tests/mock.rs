use super::*;

fn returned(replies: &Replies) -> Vec<usize> {
    replies.iter().filter(|(_, reply)| reply.returns.is_some()).map(|(watch, _)| *watch).collect()
}

#[test]
fn a_failure_shows_expected_beside_actual() {
    let mut driver = Driver::new(
        "mock.call = [{ in = 'ready', times = 2 }, { in = 'store' }, { in = 'flush' }]",
    );
    ["ready", "ready", "flush"].iter().for_each(|call| _ = driver.call(call, &[]));
    let evidence = driver.finish(false).steps.remove(2).evidence.remove(0);
    assert_eq!(evidence.message.as_deref(), Some("flush was called, but store was expected"));
    let table = [
        "  expected   actual",
        "  ready      ready",
        "  ready      ready",
        "> store      flush",
        "  flush",
    ];
    assert_eq!(evidence.details, table);
}

#[test]
fn a_stub_counts_calls_for_each_object_and_leaves_doubtful_ones_alone() {
    let file = file(
        "[[stub]]\nin = 'f'\nper = 'o'\nwhen = '$calls == 2'\nreturns = 1\nset = { '*out' = 7 }",
    );
    let mut driver = Driver::of(for_stub(&file.stubs[0]));
    let changed = [Some(1), Some(2), None, Some(1), Some(1), Some(2)].map(|object| {
        let (_, reply) = driver.enter("f", &[("o", object)]).remove(0);
        usize::from(reply.returns.is_some()) + reply.assignments.len()
    });
    assert_eq!(changed, [0, 0, 0, 2, 0, 2]);
    let (_, report) = driver.monitor.stubs().remove(0);
    assert_eq!(
        (report.calls, report.stubbed, report.reason.as_deref()),
        (6, 2, Some("`per` was unknown: optimised out"))
    );
}

proptest! {
    #![proptest_config(crate::seeded(600))]

    #[test]
    fn follows_the_rules(
        expected in prop::collection::vec((0..3_u8, 1..3_usize), 1..4),
        (length, strays) in (0..8_usize, prop::collection::vec((0..8_usize, 0..3_u8), 0..2)),
        (checks, complete) in (prop::collection::vec(prop_oneof![4 => Just(Some(1)), 1 => truth()], 8), any::<bool>()),
    ) {
        let write = |(node, times): &(u8, usize)| format!("{{ in = 'f{node}', times = {times}, pre = 'p', returns = 1 }},");
        let mut driver = Driver::new(&format!("mock.call = [{}]", expected.iter().map(write).collect::<String>()));
        let script: Vec<_> = expected.iter().enumerate().flat_map(|(watch, &(node, times))| vec![(node, watch); times]).collect();
        let mut calls: Vec<_> = script.iter().take(length).map(|(node, _)| *node).collect();
        strays.iter().for_each(|&(at, node)| calls.insert(at.min(calls.len()), node));

        let (mut next, mut failures, mut unknowns) = (0, 0, 0);
        for (&node, &pre) in calls.iter().zip(&checks) {
            let replies = driver.enter(&format!("f{node}"), &[("p", pre)]);
            let matched = script.get(next).filter(|(wanted, _)| *wanted == node).map(|(_, watch)| *watch);
            prop_assert_eq!(returned(&replies), Vec::from_iter(matched));
            if matched.is_some() {
                next += 1;
                failures += u64::from(pre == Some(0));
                unknowns += u64::from(pre.is_none());
            } else if script.iter().any(|(listed, _)| *listed == node) {
                failures += 1;
            }
        }
        failures += u64::from(complete && next < script.len());
        let report = driver.finish(complete);
        prop_assert_eq!((report.verdict, report.failures), (plain_verdict(failures, unknowns, next == script.len()), failures));
    }
}

#[test]
fn after_a_late_attach_only_what_no_earlier_calls_explain_is_a_failure() {
    use Verdict::{Failed, Passed, Unknown};
    for (calls, expected) in [
        ("a a b c", Passed),
        ("a b c", Unknown),
        ("c", Unknown),
        ("", Unknown),
        ("b a", Failed),
        ("a a a", Failed),
        ("a b", Failed),
    ] {
        let mut driver =
            Driver::new("mock.call = [{ in = 'a', times = 2 }, { in = 'b' }, { in = 'c' }]");
        driver.monitor.join_late();
        calls.split_whitespace().for_each(|call| _ = driver.call(call, &[]));
        assert_eq!(driver.finish(true).verdict, expected, "{calls}");
    }
}

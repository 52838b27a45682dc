use super::*;

#[test]
fn calls_counts_what_when_ignores_and_a_failure_carries_the_message() {
    let mut driver = Driver::new(
        "contract = { in = 'f', when = 'w', pre = '$calls < 3', message = 'twice at most' }",
    );
    assert_eq!(driver.call("f", &[("w", Some(0))]), Verdict::Pending);
    assert_eq!(
        driver.monitor.report().steps[0].waiting_for.as_deref(),
        Some("f to be entered when `w`")
    );
    assert_eq!(driver.call("f", &[("w", Some(1))]), Verdict::Passed);
    assert_eq!(driver.call("f", &[("w", Some(1))]), Verdict::Failed);
    let evidence = driver.finish(true).steps.remove(0).evidence.remove(1);
    assert_eq!(
        (evidence.failure, evidence.execution, evidence.message.as_deref()),
        (true, Some(2), Some("twice at most"))
    );
}

#[test]
fn a_return_meets_no_throws_but_one_that_is_plainly_false() {
    assert_eq!(
        Driver::new("contract = { in = 'f', throws = false }").call("f", &[]),
        Verdict::Passed
    );
    let mut driver = Driver::new("contract = { in = 'f', throws = 'x' }");
    assert_eq!(driver.call("f", &[("x", Some(1))]), Verdict::Pending);
    assert_eq!(driver.finish(true).steps[0].waiting_for.as_deref(), Some("f to throw"));
}

proptest! {
    #![proptest_config(crate::seeded(400))]

    #[test]
    fn follows_the_rules(
        has in any::<[bool; 4]>(),
        executions in prop::collection::vec(([truth(), truth(), truth(), truth()], prop::option::weighted(0.9, exit())), 0..6),
    ) {
        let keys = ["when", "pre", "post", "throws"];
        let written: String = keys.iter().zip(has).filter(|(_, has)| *has).map(|(key, _)| format!("{key} = '{key}'\n")).collect();
        let mut driver = Driver::new(&format!("[requirement.contract]\nin = 'f'\n{written}"));
        let [mut entered, mut left, mut thrown, mut failures, mut unknowns, mut held] = [0; 6];
        for (values, exit) in &executions {
            let data: Vec<_> = keys.into_iter().zip(*values).collect();
            let replies = driver.enter("f", &data);
            exit.iter().for_each(|exit| driver.exit(replies.clone(), exit, &data));

            let [when, pre, post, throws] = std::array::from_fn(|key| if has[key] { values[key] } else { Some(1) });
            if when == Some(0) {
                continue;
            }
            entered += 1;
            let exit = exit.as_ref().filter(|_| has[2] || has[3]);
            let at_exit = match exit {
                Some(Exit::Left) => { left += 1; post }
                Some(Exit::Threw) => { thrown += 1; throws }
                Some(Exit::Lost(_)) => None,
                None => Some(1),
            };
            match [when, pre, at_exit].into_iter().find(|value| *value != Some(1)) {
                Some(Some(_)) => failures += 1,
                Some(None) => unknowns += 1,
                None => held += u64::from(has[2] && exit == Some(&Exit::Left) || has[3] && exit == Some(&Exit::Threw)),
            }
        }
        let report = driver.finish(true);
        let step = &report.steps[0];
        prop_assert_eq!([step.entered, step.left, step.thrown, report.failures, step.unknowns], [entered, left, thrown, failures, unknowns]);
        let seen = if has[2] || has[3] { held } else { entered };
        prop_assert_eq!(report.verdict, plain_verdict(failures, unknowns, seen > 0));
    }
}

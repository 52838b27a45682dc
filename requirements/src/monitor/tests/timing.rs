use Verdict::{Failed, Passed, Pending, Unknown};

use super::*;

/// The words of a script: a number lets so many milliseconds pass, `~N` so many in our stops,
/// `(` and `)` enter and leave, and a letter is a whole execution for that object.
fn play(keys: &str, script: &str) -> VerificationReport {
    let (mut driver, mut open) =
        (Driver::new(&format!("contract = {{ in = 'f', {keys} }}")), Vec::new());
    let milliseconds = |text: &str| text.parse().ok().map(Duration::from_millis);
    for word in script.split_whitespace() {
        if let Some(time) = milliseconds(word) {
            driver.time = driver.time.map(|now| now + time);
        } else if let Some(time) = word.strip_prefix('~').and_then(milliseconds) {
            driver.stopped += time;
        } else if word == "tick" {
            driver.tick();
        } else if word == "(" {
            open.push(driver.enter("f", &[]));
        } else if word == ")" {
            driver.exit(open.pop().unwrap(), &Exit::Left, &[]);
        } else {
            driver.call("f", &[("object", Some(word.as_bytes()[0].into()))]);
        }
    }
    driver.tick();
    for (watch, reply) in open.into_iter().flatten() {
        driver.monitor.unfinished(watch, reply.follow.unwrap(), Unfinished::Open);
    }
    driver.finish(true)
}

fn assert_outcomes(keys: &str, cases: &[(&str, Verdict, u64)]) {
    for &(script, verdict, failures) in cases {
        let report = play(keys, script);
        assert_eq!((report.verdict, report.failures), (verdict, failures), "{keys}: {script}");
    }
}

#[test]
fn each_execution_takes_its_time_and_one_that_never_ends_fails_once() {
    assert_outcomes(
        "takes = '2ms..=10ms'",
        &[
            ("( 2 ) 99 ( 10 )", Passed, 0),
            ("( 1 ) ( 11 )", Failed, 2),
            ("( 11 tick 5 tick )", Failed, 1),
            ("( 5 ( 6 ) )", Failed, 1),
            ("( 5 ) ( 11", Failed, 1),
            ("( 5 ) ( 5", Passed, 0),
            ("( 5", Pending, 0),
            ("( 5 ~20 )", Unknown, 0),
            ("( 1 ~2 )", Unknown, 0),
            ("( 1 ~20 )", Unknown, 0),
            ("( 5 ) ( 5 ~20", Unknown, 0),
        ],
    );
}

#[test]
fn each_interval_is_in_range_and_a_silence_fails_once() {
    assert_outcomes(
        "every = '9ms..=11ms'",
        &[
            ("99 a 9 a 11 a 11", Passed, 0),
            ("a", Pending, 0),
            ("a 8 a 12 a", Failed, 2),
            ("a 12 tick 99 tick a 10 a", Failed, 1),
            ("a 10 a 12", Failed, 1),
            ("a 10 a 5 ~20", Unknown, 0),
            // A loop that we held up catches up with its timetable.
            ("a 10 ~15 a 0 a 5 a 10 a", Unknown, 0),
            ("a 10 ~15 a 0 a 0 a", Failed, 1),
        ],
    );
    assert_outcomes(
        "every = '9ms..=11ms', per = 'object'",
        &[("a 5 b 5 a 5 b", Passed, 0), ("a 5 b 5 a 10 a", Failed, 1)],
    );
}

#[test]
fn the_report_has_the_distribution_and_no_clock_is_unknown() {
    let takes = play("takes = '..=1s'", "( 1 ) ( 2 ) ( 9 ~1 )").steps.remove(0).takes.unwrap();
    assert_eq!(
        takes.to_string(),
        "least 1.00ms, median 2.00ms, 99% 10.00ms, greatest 10.00ms, of 3"
    );
    assert_eq!((takes.stopped_ns, takes.upper_limit_ns), (1_000_000, Some(1_000_000_000)));
    let mut driver = Driver::new("contract = { in = 'f', takes = '..=1s' }");
    driver.time = None;
    assert_eq!(driver.call("f", &[]), Unknown);
}

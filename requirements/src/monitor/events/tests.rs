use std::time::Duration;

use crate::load_text;
use crate::monitor::{Datum, Execution, Exit, Monitor, Outcome, Time, for_requirement};
use crate::report::{Evidence, Verdict};

const EVENTS: &str = r#"[event]
start = { in = "start" }
stop = { in = "stop" }
ask = { in = "ask" }
tell = { in = "tell" }
asked = { in = "asked", per = "id" }
told = { in = "told", per = "id" }
done = { in = "done", on = "leave" }
"#;

struct Fake {
    object: Result<Datum, String>,
    now: Option<Time>,
}

impl Execution for Fake {
    fn test(&mut self, _: usize, _: &[Option<Datum>]) -> Outcome {
        Outcome::True
    }
    fn value(&mut self, _: usize, _: &[Option<Datum>]) -> Result<Datum, String> {
        self.object.clone()
    }
    fn evidence(&mut self, _: usize, _: &[Option<Datum>], _: bool) -> Evidence {
        Evidence::default()
    }
    fn time(&mut self) -> Option<Time> {
        self.now
    }
    fn serial(&self) -> u64 {
        0
    }
    fn is_last(&self) -> bool {
        true
    }
}

fn build(events: &str, verification: &str, diagram: &str) -> Result<Box<dyn Monitor>, String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("d.puml"), diagram).unwrap();
    let text = format!("{events}[[requirement]]\nid = \"R\"\n{verification}");
    let file = load_text(folder.path().join("r.req.toml"), &text).into_result().unwrap().remove(0);
    let mut errors = Vec::new();
    let monitor = for_requirement(&file, &file.requirements[0], &mut errors).pop();
    monitor.ok_or_else(|| errors.iter().map(ToString::to_string).collect())
}

/// The words of a script: `NAME`, `NAME:VALUE`, `NAME!` to throw, `attach`, `exit`, `detach`, and
/// `@MILLISECONDS` or `@LEAST..MOST` for the time.
fn play(monitor: &mut dyn Monitor, script: &str) {
    let mut now = None;
    for word in script.split_whitespace() {
        if let Some(time) = word.strip_prefix('@') {
            let (least, most) = time.split_once("..").unwrap_or((time, time));
            let [least, most] = [least, most].map(|it| Duration::from_millis(it.parse().unwrap()));
            monitor.tick(*now.insert(Time { least, most }));
        } else if word == "attach" {
            monitor.join_late();
        } else if let "exit" | "detach" = word {
            monitor.finish(word == "exit");
        }
        let (name, value) =
            word.trim_end_matches('!').split_once(':').unwrap_or((word.trim_end_matches('!'), ""));
        let object = value.parse().map(Datum::Integer).map_err(|_| "optimised out".to_owned());
        let watch = monitor.watches().iter().position(|watch| watch.node.to_string() == name);
        let Some(watch) = watch.filter(|&watch| monitor.wants(watch)) else { continue };
        let mut execution = Fake { object, now };
        if let Some(ticket) = monitor.entered(watch, &mut execution).follow {
            let exit = if word.ends_with('!') { Exit::Threw } else { Exit::Left };
            monitor.exited(watch, ticket, exit, &mut execution);
        }
    }
}

fn assert_verdicts(verification: &str, diagram: &str, cases: &[(&str, Verdict)]) {
    for (script, expected) in cases {
        let mut monitor = build(EVENTS, verification, diagram).unwrap();
        play(&mut *monitor, script);
        assert_eq!(monitor.verdict(), *expected, "{verification}{diagram} after `{script}`");
    }
}

fn assert_property(keys: &str, cases: &[(&str, Verdict)]) {
    assert_verdicts(&format!("property = [{{ {keys} }}]"), "", cases);
}

const SCENARIO: &str = "scenario = [{ diagram = 'd.puml' }]";

use Verdict::{Failed, Passed, Pending, Unknown};

#[test]
fn what_is_owed_fails_at_the_end_and_is_pending_at_a_detach() {
    assert_property(
        "holds = 'tell responds to ask'",
        &[
            ("ask ask tell exit", Passed),
            ("ask tell detach", Passed),
            ("ask tell", Pending),
            ("ask exit", Failed),
            ("ask detach", Pending),
            ("tell exit", Pending),
        ],
    );
    assert_property(
        "holds = 'start precedes stop'",
        &[("start exit", Pending), ("start stop", Passed), ("stop", Failed)],
    );
    assert_property("holds = 'eventually done'", &[("done", Passed), ("done! exit", Failed)]);
    assert_property(
        "holds = 'always ask after start'",
        &[("tell start ask exit", Passed), ("start told:1", Failed)],
    );
    assert_property(
        "ltl = 'G (ask -> X tell)'",
        &[("ask stop tell exit", Passed), ("ask ask", Failed)],
    );
}

#[test]
fn each_value_has_its_own_machine_and_shared_events_go_to_all() {
    assert_property(
        "holds = 'told responds to asked between start and stop'",
        &[
            ("start asked:1 asked:2 told:2 told:1 stop exit", Passed),
            ("start asked:1 asked:2 told:2 stop", Failed),
            ("asked:1 start asked:2 told:2 stop exit", Passed),
            ("start asked:? told:1 stop exit", Unknown),
        ],
    );
    assert_property(
        "holds = 'told responds to start'",
        &[
            ("told:1 start told:1 exit", Passed),
            ("told:1 start told:2 exit", Failed),
            ("start exit", Failed),
        ],
    );
    assert_property(
        "holds = 'asked precedes stop'",
        &[("asked:1 stop exit", Passed), ("asked:1 stop asked:2", Failed)],
    );
}

#[test]
fn a_deadline_runs_from_the_oldest_trigger_in_a_segment() {
    assert_property(
        "holds = 'tell responds to ask', within = '50ms'",
        &[
            ("@0 ask @50 tell @900 ask @940 tell exit", Passed),
            ("@0 ask @40 ask @51", Failed),
            ("@0 ask @40 detach", Pending),
            ("ask tell exit", Unknown),
        ],
    );
    assert_property(
        "holds = 'tell responds to ask between start and stop', within = '50ms'",
        &[
            ("@0 ask @40 start ask @80 tell stop exit", Passed),
            ("@0 start ask @60 tell exit", Pending),
            ("@0 start ask @60 tell stop", Failed),
        ],
    );
    assert_property(
        "holds = 'told responds to asked', within = '50ms'",
        &[
            ("@0 asked:1 @40 asked:2 told:1 @80 told:2 exit", Passed),
            ("@0 asked:1 asked:2 told:1 @51", Failed),
        ],
    );
    assert_property(
        "holds = 'told responds to start', within = '50ms'",
        &[("@0 told:1 start @30 told:2 @51", Failed)],
    );
}

#[test]
fn an_event_that_cannot_be_seen_never_lets_anything_pass() {
    for verification in ["property = [{ holds = 'never ask' }]", SCENARIO] {
        let mut monitor = build(EVENTS, verification, "A -> B : ask").unwrap();
        monitor.unobservable(0, "inlined".into());
        monitor.finish(true);
        assert_eq!(monitor.verdict(), Unknown);
    }
}

#[test]
fn a_run_must_be_an_execution_of_the_diagram() {
    assert_verdicts(
        SCENARIO,
        "A -> B : start\nloop\nA -> C : ask\nC -> A : tell\nend\nA -> B : stop",
        &[
            ("start ask tell done stop exit", Passed),
            ("start ask ask", Failed),
            ("start stop stop", Failed),
            ("start ask exit", Failed),
            ("start ask detach", Pending),
            ("exit", Pending),
        ],
    );
    assert_verdicts(
        SCENARIO,
        "A -> B : start\nA -> B : asked\nB -> A : told\nA -> B : stop",
        &[
            ("start asked:1 asked:2 told:2 told:1 stop exit", Passed),
            ("start asked:1 asked:2 told:2 stop", Failed),
            ("start asked:1 told:1 stop asked:2", Failed),
            ("start stop", Failed),
        ],
    );
}

#[test]
fn a_run_that_strays_is_drawn_with_what_would_have_fitted() {
    let mut monitor = build(EVENTS, SCENARIO, "loop\nA -> B : ask\nB -> A : tell\nend").unwrap();
    play(&mut *monitor, &("ask tell ".repeat(50) + "ask ask"));
    let evidence = monitor.report().evidence.remove(0);
    assert_eq!(evidence.message.unwrap(), "`ask` does not fit the diagram");
    assert!(evidence.details[1].ends_with("77 earlier messages"), "{:#?}", evidence.details);
    let last =
        ["├─── ask ───>│", "├─── ask ───>│  ✗ does not fit", "│<╌╌ tell ╌╌╌┤  would have fitted"];
    assert_eq!(evidence.details[25..], last);
    assert!(evidence.drawing.unwrap().contains("would have fitted"));
}

#[test]
fn a_branch_is_covered_only_if_the_run_must_have_taken_it() {
    let diagram = "alt long\nA -> B : ask\nopt\nB -> A : tell\nend\nB -> A : stop\n\
        else short\nA -> B : ask\nelse\nend";
    for (script, expected) in [
        ("ask detach", &[][..]),
        ("ask exit", &["else short"]),
        ("ask stop exit", &["alt long"]),
        ("ask tell detach", &["alt long", "opt"]),
    ] {
        let mut monitor = build(EVENTS, SCENARIO, diagram).unwrap();
        play(&mut *monitor, script);
        let coverage = monitor.report().coverage;
        let covered: Vec<_> =
            coverage.iter().filter(|it| it.covered).map(|it| &it.branch).collect();
        assert_eq!((coverage.len(), covered.len()), (3, expected.len()), "{script}");
        assert_eq!(covered, expected);
    }
}

#[test]
fn names_that_do_not_exist_are_errors_with_their_line() {
    for (verification, diagram, expected) in [
        (
            "property = [{ holds = 'never tel' }]",
            "",
            "r.req.toml:11: no event is named `tel` (did you mean `tell`?)",
        ),
        (
            "property = [{ ltl = 'F ask', within = '1s' }]",
            "",
            "r.req.toml:11: `within` applies only to",
        ),
        (SCENARIO, "A -> B : ask\nA -> B : take off", "d.puml:2: no event is named `take off`"),
        ("scenario = [{ diagram = 'e.puml' }]", "", "r.req.toml:11: cannot read"),
        (
            "scenario = [{ diagram = 'd.puml', holds = ['never stop'] }]",
            "A -> B : ask",
            ":11: no message is named `stop`",
        ),
    ] {
        let error = build(EVENTS, verification, diagram).err().unwrap();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_design_without_events_is_pending() {
    assert!(build("", SCENARIO, "A -> B : ask").is_err());
    let design = "scenario = [{ diagram = 'd.puml', holds = ['eventually ask'] }]";
    let mut monitor = build("", design, "A -> B : ask").unwrap();
    monitor.finish(true);
    assert_eq!((monitor.watches().len(), monitor.verdict()), (0, Pending));
}

#[test]
fn a_pattern_is_pending_until_a_segment_has_put_it_to_the_test() {
    for (holds, untested, tested) in [
        ("never ask after start", "ask exit", "start exit"),
        ("never ask before stop", "ask exit", "stop ask exit"),
        ("never ask between start and stop", "stop start ask exit", "start stop exit"),
        ("never ask after start until stop", "stop exit", "start exit"),
        ("eventually ask after start", "exit", "start ask exit"),
        ("tell responds to ask after start", "ask tell start exit", "start ask tell exit"),
        ("tell precedes ask before stop", "stop tell ask exit", "tell ask stop exit"),
        ("never ask between stop and stop", "stop exit", "stop stop exit"),
        ("told responds to asked after start", "asked:1 start exit", "start asked:1 told:1 exit"),
        ("never ask between asked and told", "asked:1 told:2 exit", "asked:1 told:1 exit"),
    ] {
        assert_property(&format!("holds = '{holds}'"), &[(untested, Pending), (tested, Passed)]);
    }
}

#[test]
fn a_deadline_is_met_or_missed_only_by_both_bounds() {
    assert_property(
        "holds = 'tell responds to ask', within = '100ms'",
        &[
            ("@0..500 ask @10..590 tell exit", Passed),
            ("@0 ask @10..300 tell exit", Unknown),
            ("@0 ask @10..300 tell ask @20..310 tell exit", Unknown),
            ("@0 ask @10..300 tell ask @200..500 tell exit", Failed),
            ("@0 ask @10..300 detach", Pending),
        ],
    );
}

#[test]
fn after_a_late_attach_what_turns_on_the_past_is_unknown() {
    for (keys, script, expected) in [
        ("holds = 'start precedes stop'", "stop exit", Unknown),
        ("holds = 'start precedes stop'", "start stop exit", Passed),
        ("holds = 'asked precedes told'", "asked:1 told:1 told:2 exit", Unknown),
        ("holds = 'eventually ask'", "exit", Unknown),
        ("holds = 'eventually ask'", "ask", Passed),
        ("holds = 'never ask'", "detach", Passed),
        ("holds = 'never ask'", "ask", Failed),
        ("holds = 'never ask after start'", "detach", Unknown),
        ("holds = 'never ask after start'", "ask start detach", Unknown),
        ("holds = 'never ask after start'", "ask start ask", Failed),
        ("holds = 'never ask between start and stop'", "stop start stop detach", Passed),
        ("holds = 'never ask between start and stop'", "ask stop start stop detach", Unknown),
        ("holds = 'never ask before stop'", "ask stop exit", Unknown),
        ("holds = 'tell responds to ask'", "tell ask tell detach", Passed),
        ("holds = 'tell responds to ask'", "ask exit", Failed),
        ("ltl = '!stop W start'", "stop exit", Unknown),
        ("ltl = 'G (ask -> X tell)'", "tell ask tell exit", Passed),
    ] {
        let script = format!("attach {script}");
        assert_property(keys, &[(&script, expected)]);
    }
    assert_verdicts(
        SCENARIO,
        "A -> B: start\nloop\nB -> A: ask\nA -> B: tell\nend\nB -> A: stop\n",
        &[
            ("attach start ask tell stop exit", Passed),
            ("attach tell ask tell stop exit", Unknown),
            ("attach tell ask detach", Unknown),
            ("attach tell tell", Failed),
            ("attach tell ask exit", Failed),
        ],
    );
}

#[test]
fn a_property_that_can_never_hold_gets_a_warning() {
    for (keys, expected) in [
        ("holds = 'ask responds to ask', within = '5ms'", Some("every = \"..=5ms\"")),
        ("holds = 'never ask between start and stop'", None),
        ("holds = 'eventually stop between start and stop'", Some("no sequence")),
        ("ltl = 'G (ask -> F tell)'", None),
        ("ltl = 'F ask & G !ask'", Some("no sequence")),
    ] {
        let text = format!("{EVENTS}[[requirement]]\nid = 'R'\nproperty = {{ {keys} }}");
        let (file, mut said) = (load_text("r", &text).into_result().unwrap().remove(0), Vec::new());
        assert_eq!(for_requirement(&file, &file.requirements[0], &mut said).len(), 1);
        let help = said.pop().and_then(|warning| warning.help);
        assert_eq!(help.is_some(), expected.is_some(), "{keys}");
        assert!(help.unwrap_or_default().contains(expected.unwrap_or_default()), "{keys}");
    }
}

#[test]
fn a_formula_with_a_trigger_is_pending_until_that_comes() {
    let cases = [("tell exit", Verdict::Pending), ("ask tell exit", Verdict::Passed)];
    assert_property("ltl = 'G (ask -> F tell)'", &cases);
}

#[test]
fn a_scenario_fails_if_its_diagram_breaks_what_it_should_hold() {
    let diagram = "A -> B: ask\nopt\nB -> A: tell\nend";
    for (property, verdict) in
        [("ask precedes tell", Verdict::Passed), ("tell responds to ask", Verdict::Failed)]
    {
        let scenario = format!("scenario = {{ diagram = 'd.puml', holds = ['{property}'] }}");
        assert_verdicts(&scenario, diagram, &[("ask tell exit", verdict)]);
    }
}

//! Sequence diagrams: checked alone, read from Capella, and held against the running drone.

use std::fs::File;

use serde_json::{Value, json};

use crate::support::{Output, Scratch, Verified, test_target};

const RESPONSE: &str = "notify responds to request";

fn drone(path: &str) -> String {
    test_target("drone").join(path).display().to_string()
}

fn check(scratch: &Scratch, arguments: &[&str]) -> (Output, Value) {
    let output =
        scratch.reqprobe(&[&["scenario", "check", "--json", "out.json"], arguments].concat());
    assert!(scratch.path("out.json").exists(), "{output:?}");
    (output, serde_json::from_str(&scratch.read("out.json")).unwrap())
}

fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no `{part}` in:\n{text}"));
}

#[test]
fn lists_each_execution_once() {
    let scratch = Scratch::new();
    scratch.write("d.puml", "loop\nA -> B : a\nend\nopt\nC -> D : b\nend\nopt\nA -> B : a\nend");
    let output = scratch.reqprobe(&["scenario", "traces", "d.puml", "--max-length", "2"]);
    assert_eq!(output.stdout, "-\na\na, a\na, b\nb\nb, a\n");
}

#[test]
fn the_mission_holds_and_refines_its_capture() {
    let scratch = Scratch::new();
    let (mission, capture) = (drone("diagrams/mission.puml"), drone("diagrams/capture.puml"));
    let arguments =
        [&mission, "--refines", &capture, "--ltl", "F land | F descend", "--holds", RESPONSE];
    let (output, result) = check(&scratch, &arguments);
    let names = [RESPONSE, "F land | F descend", "refines Capture"];
    assert_eq!(result["checks"], json!(names.map(|name| json!({"check": name, "holds": true}))));
    assert_eq!((output.status, &result["bounded"]), (Some(0), &json!(true)));

    let output = scratch.reqprobe(&["check", "-r", &drone("")]);
    assert_eq!(
        (output.status, output.stdout.matches("  holds  ").count()),
        (Some(0), 4),
        "{output:?}"
    );
}

#[test]
fn a_dropped_request_is_drawn_in_every_format() {
    let scratch = Scratch::new();
    let faulty = drone("faulty/capture.puml");
    let (output, result) =
        check(&scratch, &[&faulty, "--holds", RESPONSE, "--draw", "why", "--html", "r.html"]);
    assert_eq!(
        (output.status, &result["checks"][0]["counterexample"]),
        (Some(1), &json!(["request"]))
    );
    assert_has(&output.stdout, &["Controller", "── request ─"]);
    let stem = "why/Capture_that_may_drop_a_request-1";
    let drawn =
        scratch.reqprobe(&["scenario", "traces", &format!("{stem}.puml"), "--max-length", "9"]);
    assert_eq!(drawn.stdout, "request\n");
    let svg = scratch.read(&format!("{stem}.svg"));
    assert!(
        roxmltree::Document::parse(&svg)
            .unwrap()
            .descendants()
            .any(|it| it.text() == Some("request"))
    );
    assert_has(&scratch.read("r.html"), &["1 of 1 diagram failed", "data:image/svg+xml,%3Csvg"]);
}

#[test]
fn a_folder_gives_a_table_even_if_one_diagram_is_refused() {
    let scratch = Scratch::new();
    scratch.write("d/drifts.puml", "loop\nA -> B : a\nC -> D : b\nend");
    scratch.write("d/sub folder/Odd.PUML", "A -> B : a\ngroup neg\nend");
    let (output, result) =
        check(&scratch, &["d", "--holds", "b responds to a", "--ltl", "F a -> F b"]);
    let row = output.stdout.lines().nth(1).unwrap().split_whitespace().collect::<Vec<_>>();
    assert_eq!(
        [row[0], row[1], row[2], row[4], row[5]],
        ["drifts.puml", "4", "no", "fails", "holds"]
    );
    assert_has(
        &output.stdout,
        &["refused: the operator `neg`", "{A, B} and {C, D}", "(up to 3 turns)"],
    );
    assert_eq!((output.status, &result["diagrams"][0]["loop_bound"]), (Some(1), &json!(3)));
}

#[test]
fn past_a_limit_nothing_holds() {
    let scratch = Scratch::new();
    let (mission, deep) = (drone("diagrams/mission.puml"), "!".repeat(1000) + "land");
    let (output, result) =
        check(&scratch, &[&mission, "--max-states", "2", "--holds", RESPONSE, "--ltl", &deep]);
    assert_eq!((output.status, output.stdout.matches("could not finish").count()), (Some(1), 3));
    assert!(result["checks"].as_array().unwrap().iter().all(|check| check["holds"].is_null()));
}

#[test]
fn an_unknown_message_is_an_error_before_any_check() {
    let output =
        Scratch::new().reqprobe(&["scenario", "check", &drone("diagrams"), "--holds", "never lnd"]);
    assert_eq!((output.status, output.stdout.as_str()), (Some(2), ""));
    assert_has(&output.stderr, &["no message is named `lnd`", "did you mean `land`?"]);
}

#[test]
fn the_wizard_saves_a_property_that_check_then_proves() {
    let scratch = Scratch::new();
    scratch.write("talk.puml", "A -> B : ask twice\nopt\nB -> A : tell\nend");
    let answers = scratch.write("answers", "9\n3\nb\n2\ntell\n1\n1\ny\ny\n1\n1\n2\n1\nn\nn\n");
    let mut command = scratch.reqprobe_command();
    command
        .args(["scenario", "check", "talk.puml", "--wizard"])
        .stdin(File::open(answers).unwrap());
    let output = scratch.execute(&mut command);
    let sentence = "In every execution, “tell” occurs only after “ask twice” has occurred.";
    let holds = "holds  \"ask twice\" precedes tell";
    assert_has(&output.stdout, &[sentence, holds, "fails  tell responds to \"ask twice\""]);
    let checked = scratch.reqprobe(&["check"]);
    assert_eq!((output.status, checked.status), (Some(1), Some(0)), "{checked:?}");
    assert_has(&checked.stdout, &[holds]);
}

#[test]
fn the_export_has_a_specification_for_each_property() {
    let arguments = [
        "scenario",
        "export",
        &drone("diagrams/mission.puml"),
        "--smv",
        "--holds",
        RESPONSE,
        "--ltl",
        "F land",
    ];
    let output = Scratch::new().reqprobe(&arguments);
    assert_eq!((output.status, output.stdout.matches("\nLTLSPEC ").count()), (Some(0), 2));
    assert_has(&output.stdout, &["MODULE main", "JUSTICE ended", "FROZENVAR choice"]);
}

/// A Capella scenario between a pilot and a drone. The words of `script` are messages, `OPERATOR{`, `|`, `}` and `@ID`.
pub fn capella_scenario(id: &str, name: &str, script: &str) -> String {
    let element = |feature: &str, class: &str, attributes: String| {
        format!(
            "<{feature} xsi:type=\"org.polarsys.capella.core.data.interaction:{class}\" {attributes}/>\n"
        )
    };
    let point = |class: &str, id: &str, roles: &str| {
        element(
            "ownedInteractionFragments",
            class,
            format!("id=\"{id}\" coveredInstanceRoles=\"{roles}\""),
        )
    };
    let [pilot, drone] = ["pilot", "drone"].map(|role| format!("#{id}-{role}"));
    let both = format!("{pilot} {drone}");
    let mut out: String = [("pilot", "The &quot;pilot&quot;"), ("drone", "Drone")]
        .map(|(role, name)| {
            element(
                "ownedInstanceRoles",
                "InstanceRole",
                format!("id=\"{id}-{role}\" name=\"{name}\""),
            )
        })
        .concat();
    let mut open = Vec::new();
    for (index, word) in script.split(' ').enumerate() {
        let at = format!("{id}{index}");
        if let Some(operator) = word.strip_suffix('{') {
            out += &(point("FragmentEnd", &at, &both)
                + &point("InteractionOperand", &format!("{at}o"), &both));
            open.push(format!(
                "operator=\"{operator}\" start=\"#{at}\" referencedOperands=\"#{at}o"
            ));
        } else if word == "|" {
            out += &point("InteractionOperand", &at, &both);
            *open.last_mut().unwrap() += &format!(" #{at}");
        } else if word == "}" {
            out += &point("FragmentEnd", &at, &both);
            out += &element(
                "ownedTimeLapses",
                "CombinedFragment",
                format!("{}\" finish=\"#{at}\"", open.pop().unwrap()),
            );
        } else if let Some(target) = word.strip_prefix('@') {
            out += &point("FragmentEnd", &at, &both);
            out += &element(
                "ownedTimeLapses",
                "InteractionUse",
                format!("start=\"#{at}\" referencedScenario=\"#{target}\""),
            );
        } else {
            out += &(point("MessageEnd", &at, &pilot)
                + &point("MessageEnd", &format!("{at}r"), &drone));
            out += &element(
                "ownedMessages",
                "SequenceMessage",
                format!("name=\"{word}\" sendingEnd=\"#{at}\" receivingEnd=\"#{at}r\""),
            );
        }
    }
    format!(
        "<ownedScenarios xsi:type=\"org.polarsys.capella.core.data.interaction:Scenario\" id=\"{id}\" name=\"{name}\">\n{out}</ownedScenarios>\n"
    )
}

pub fn capella_model(scenarios: &[String]) -> String {
    format!(
        "<org.polarsys.capella.core.data.capellamodeller:Project id=\"p\" \
         xmlns:xsi=\"http://www.w3.org/2001/XMLSchema-instance\" \
         xmlns:org.polarsys.capella.core.data.capellamodeller=\"http://www.polarsys.org/capella/core/modeller/6.0.0\">\n\
         <ownedArchitectures xsi:type=\"org.polarsys.capella.core.data.ctx:SystemAnalysis\" id=\"s\">\n{}\
         </ownedArchitectures></org.polarsys.capella.core.data.capellamodeller:Project>",
        scenarios.concat()
    )
}

#[test]
fn capella_scenarios_break_and_have_critical_regions() {
    let scratch = Scratch::new();
    let scenario =
        capella_scenario("a", "Flight", "BREAK{ abort } @gone PAR{ CRITICAL{ a b } | c }");
    scratch.write("m.capella", capella_model(&[scenario]));
    let listed = scratch.reqprobe(&["scenario", "traces", "m.capella", "--max-length", "9"]);
    assert_eq!(listed.stdout, "abort\na, b, c\nc, a, b\n", "{listed:?}");
    assert_has(&listed.stderr, &["this `ref` was left out"]);
}

#[test]
fn what_a_diagram_leaves_out_is_in_its_result() {
    let scratch = Scratch::new();
    scratch
        .write("d.puml", "A -> B : ask\nref over B : see the chapter on logging\nB -> A : serve");
    let (output, result) = check(&scratch, &["d.puml", "--holds", "serve responds to ask"]);
    let told =
        "d.puml:2: no diagram is named `see the chapter on logging`, so this `ref` was left out";
    assert_eq!((output.status, &result["left_out"]), (Some(0), &json!([told])));
    assert_has(&output.stdout, &[told]);

    let source = scratch
        .write("p.c", "void ask(void) {}\nvoid serve(void) {}\nint main(void) { ask(); serve(); }");
    let file = "[event]\nask = { in = 'ask' }\nserve = { in = 'serve' }\n[[requirement]]\nid = 'R'\nscenario.diagram = 'd.puml'";
    let run = scratch.verify(&scratch.compile("gcc", &source, &[]), file, &[]);
    let requirement = run.requirement("R");
    assert_eq!(requirement["verdict"], "passed");
    assert_has(requirement["verifications"][0]["left_out"][0].as_str().unwrap(), &[told]);
}

#[test]
fn capella_scenarios_are_converted_or_refused_by_their_operator() {
    let scratch = Scratch::new();
    let scenarios = [
        capella_scenario("a", "[ES] Flight", "up ALT{ @b | OPT{ wait } } down"),
        capella_scenario("b", "Survey", "PAR{ left | right }"),
        capella_scenario("c", "Survey", "STRICT{ up }"),
    ];
    scratch.write("m.capella", capella_model(&scenarios));
    let import =
        || scratch.reqprobe(&["import", "m.capella", "-o", "m.req.toml", "--scenarios", "out"]);
    let imported = import();
    assert_eq!(imported.status, Some(0), "{imported:?}");
    assert_has(&imported.stderr, &["the operator `strict` is not supported"]);

    let expected = "up, left, right, down\nup, right, left, down\nup, wait, down\nup, down\n";
    for subject in [&["m.capella", "--scenario", "[ES] Flight"][..], &["out/sa-ES-Flight.puml"]] {
        let listed =
            scratch.reqprobe(&[&["scenario", "traces", "--max-length", "9"], subject].concat());
        assert_eq!(listed.stdout, expected, "{listed:?}");
    }
    let (_, result) = check(&scratch, &["m.capella", "--scenario", "a"]);
    assert_eq!(result["actors"], 2);
    let ambiguous = scratch.reqprobe(&["scenario", "check", "m.capella", "--scenario", "Survey"]);
    assert_has(&ambiguous.stderr, &["sa-Survey\n", "sa-Survey--2"]);

    scratch.write("out/sa-Survey.puml", "A -> B : mine");
    assert_has(&import().stderr, &["left as it is"]);
    assert_eq!(scratch.read("out/sa-Survey.puml"), "A -> B : mine");
}

fn the_drone_is_held_to_its_diagrams(compiler: &str) {
    let scratch = Scratch::new();
    let program = scratch.compile(compiler, &test_target("drone/drone.c"), &[]);
    let fly = |day: &str| {
        let saved = format!("{day}.json");
        let options = ["run", "-r", &drone(""), "--json", &saved, "--html", "r.html", "--"];
        let output = scratch.reqprobe(&[&options[..], &[program.to_str().unwrap(), day]].concat());
        assert!(scratch.path(&saved).exists(), "{output:?}");
        Verified { report: serde_json::from_str(&scratch.read(&saved)).unwrap(), output }
    };
    for (day, covered) in [("calm", 4), ("glitch", 5), ("outage", 5)] {
        let Verified { output, .. } = fly(day);
        assert_eq!(output.status, Some(0), "{}", output.stderr);
        assert_has(&output.stderr, &[&format!("covered {covered} of 7 branches of Mission")]);
    }
    scratch.reqprobe(&["report", "calm.json", "glitch.json", "outage.json", "--html", "all.html"]);
    assert_eq!(scratch.read("all.html").matches(">covered<").count(), 7);

    let faulty = fly("full-card");
    let verdicts = ["UAV-1", "UAV-2", "UAV-3"].map(|id| &faulty.requirement(id)["verdict"]);
    assert_eq!(verdicts, ["failed", "failed", "passed"]);
    let told = [
        "`land` does not fit",
        "╌ aim ╌",
        "`notify` still owed",
        "`picture_notified` still owed for 3",
    ];
    assert_has(&faulty.output.stderr, &told);
    assert_has(&scratch.read("r.html"), &["data:image/svg+xml,%3Csvg"]);
}
each_compiler!(the_drone_is_held_to_its_diagrams: gcc, clang);

#[test]
fn events_have_moments_guards_and_deadlines() {
    crate::support::verify_fixture("gcc", "events/queue.c", &[]);
}

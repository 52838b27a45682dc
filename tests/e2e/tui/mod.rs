//! The terminal UI, driven through tmux.

mod editing;
mod limits;
mod picture;
mod stepping;
mod tmux;

use std::io::Write;
use std::process::Stdio;

use serde_json::Value;

use crate::support::{Running, Scratch, test_target};
pub use tmux::Terminal;

pub const LARGE: (u16, u16) = (140, 45);
const SMALL: (u16, u16) = (80, 24);

const TICKS: &str =
    "[[requirement]]\nid = 'TICK'\ncontract = { in = 'tick', pre = 'number != 12' }\n";

fn saved(terminal: &Terminal) -> Value {
    serde_json::from_str(&terminal.scratch.read("run.json")).unwrap()
}

#[test]
fn the_login_story() {
    let Some(terminal) = Terminal::login() else { return };
    terminal.start(LARGE, "reqprobe run --tui --json run.json -- ./login");
    terminal.shows(&[
        "before its start",
        "AUTH-4",
        "3 pending",
        "1 not linked",
        "50▎         refuse_login(ui);",
    ]);
    terminal.press(&["c", "t"]).shows(&["User:"]);
    terminal.press(&["ada", "Enter", "steam", "Enter"]);
    terminal.shows(&["✓ AUTH-1", "[!] Wrong user or password", "post is true", "2 passed"]);
    terminal.press(&["ada", "Enter", "engine", "Enter"]);
    terminal.shows(&["exited with status 0", "✗ AUTH-3", "[*] Welcome, ada"]);
    terminal.press(&["v"]).shows(&["only failed", "post is false", "from main"]);
    terminal.press(&["q"]).ends_with(1);
    assert_eq!(saved(&terminal)["requirements"][2]["verdict"], "failed");

    let browser = Terminal::new(&[]).unwrap();
    browser.scratch.write("run.json", terminal.scratch.read("run.json"));
    browser.start(SMALL, "reqprobe report run.json --tui");
    browser
        .shows(&["saved", "refuse_login(ui);"])
        .press(&["/", "count", "Enter", "Tab", "Tab", "z"]);
    browser.shows(&["old 1  →  new 2"]).press(&["q"]).ends_with(1);
}

#[test]
fn every_kind_of_verification_ends_as_in_a_headless_run() {
    for name in ["interfaces/link", "interfaces/stubs", "events/queue"] {
        let Some(terminal) = Terminal::new(&[&format!("{name}.c")]) else { return };
        let requirements =
            std::fs::read_to_string(test_target(&format!("{name}.req.toml"))).unwrap();
        let program = terminal.scratch.path(name.rsplit('/').next().unwrap());
        let headless = terminal.scratch.verify(&program, &requirements, &[]);
        terminal.start(SMALL, &format!("reqprobe run --tui --json run.json {}", program.display()));
        terminal.shows(&["paused"]).press(&["c"]).shows(&["ended"]).press(&["q"]);
        terminal.ends_with(headless.output.status.unwrap() as u8);
        assert_eq!(counts(&saved(&terminal)), counts(&headless.report), "{name}");
    }
}

/// A report's verdicts and counters, in order.
fn counts(report: &Value) -> Vec<String> {
    let keys = ["id", "verdict", "entered", "left", "failures", "unknowns", "calls", "stubbed"];
    let text = format!("{report:#}");
    let is_count = |line: &&str| keys.iter().any(|key| line.starts_with(&format!("\"{key}\": ")));
    text.lines().map(str::trim).filter(is_count).map(Into::into).collect()
}

#[test]
fn a_restart_begins_with_no_results() {
    let Some(terminal) = Terminal::login() else { return };
    terminal.start(SMALL, "reqprobe run --tui --only AUTH-1 -- ./login");
    terminal.shows(&["paused"]).press(&["c", "t", "a", "Enter", "b", "Enter"]).shows(&["1 passed"]);
    terminal.press(&["C-]", "R"]).shows(&["paused", "0 passed", "Press c to run"]);
    terminal.press(&["c", "t", "a", "Enter", "b", "Enter"]).shows(&["1 passed"]);
    // Ctrl-C is the user's doing, and so no crash.
    terminal.press(&["C-c"]).shows(&["ended"]).press(&["q"]).ends_with(0);
}

#[test]
fn an_attached_program_runs_on_and_is_left_running() {
    let Some(terminal) = Terminal::new(&["terminal/ticker.c"]) else { return };
    let scratch = &terminal.scratch;
    scratch.write("tick.req.toml", TICKS);
    let output = std::fs::File::create(scratch.path("output")).unwrap();
    let mut ticker = Running::start(
        scratch.command(scratch.path("ticker")).stdin(Stdio::piped()).stdout(output),
    );
    let mut input = ticker.0.stdin.take().unwrap();
    terminal.start(SMALL, &format!("reqprobe attach --tui --json run.json {}", ticker.pid()));
    terminal.shows(&["running", "○ TICK"]);
    input.write_all(b"...").unwrap();
    terminal.shows(&["✓ TICK", "3×"]);
    terminal.press(&["p"]).shows(&["paused", "number = 4"]).press(&["q"]).ends_with(0);
    input.write_all(b"..").unwrap();
    drop(input);
    assert!(ticker.wait().success());
    assert_eq!(scratch.read("output"), "ready\n5 ticks\n");
    assert_eq!(saved(&terminal)["target"]["end"], "detached");
}

#[test]
fn a_protocols_fault_opens_its_place() {
    let Some(terminal) = Terminal::new(&[]) else { return };
    let transitions = "{ in = 'open', from = 'init', to = 'busy' },\n{ in = 'jam', from = 'busy', to = 'stuck' },\n\
        { in = 'close', from = 'busy', to = 'init' },\n{ in = 'rattle', from = 'stuck' },";
    let file = format!(
        "[[requirement]]\nid = 'P'\n[[requirement.protocol]]\nfinal = ['init']\ntransition = [\n{transitions}\n]\n"
    );
    terminal.scratch.write("door.req.toml", file);
    terminal.start(SMALL, "EDITOR='echo >opened' reqprobe check --tui");
    terminal
        .shows(&["1 failed", "jam", "→ stuck"])
        .press(&["j", "j", "j", "j"])
        .shows(&["7▎ { in = 'jam'"]);
    terminal.press(&["Enter"]).until("the editor's mark", |screen| {
        terminal.scratch.path("opened").exists() && screen.contains("Protocols")
    });
    terminal.press(&["q"]).ends_with(1);
    assert!(terminal.scratch.read("opened").starts_with("+7 /"));
}

#[test]
fn the_wizard_checks_a_property_and_saves_it() {
    let Some(terminal) = Terminal::new(&[]) else { return };
    terminal.scratch.write("talk.puml", "A -> B : ask\nopt\nB -> A : tell\nend\n");
    terminal.start(SMALL, "reqprobe scenario check talk.puml --tui");
    terminal.shows(&["What should hold?"]).press(&["Enter", "Enter", "j", "Enter", "Enter"]);
    terminal.shows(&["every “ask” is followed by “tell”", "It fails", "counter-example: ask"]);
    terminal
        .press(&["n", "2", "2", "1", "1"])
        .shows(&["It holds"])
        .press(&["s"])
        .shows(&["Saved in"]);
    terminal.press(&["q"]).ends_with(1);
    assert!(terminal.scratch.read("talk.req.toml").contains("ask precedes tell"));
}

#[test]
fn without_a_terminal_it_is_an_error() {
    let (scratch, file) = (Scratch::new(), test_target("login/login.req.toml"));
    let output = scratch.reqprobe(&["run", "--tui", "-r", file.to_str().unwrap(), "--", "true"]);
    assert_eq!(output.status, Some(2));
    assert!(output.stderr.contains("--tui needs a terminal"), "{}", output.stderr);
}

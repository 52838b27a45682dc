//! The Windows build under Wine. `.ci/hosts` makes that build, prepares Wine, and runs these tests.

use std::fs::File;
use std::process::Command;

use debug_port::Board;
use nix::sys::signal::{Signal, kill};

use super::bench::{Bench, Way, fixture};
use super::ways_out::WATCH;
use crate::support::{Running, Scratch, TIME_OUT, test_target};
use crate::tui::{LARGE, Terminal};

/// A step that needs the source.
const STATEMENT: &str = r#"
    [[requirement]]
    id = "STATEMENT"
    contract = [{ in = "main", file = 'C\MAIN.C', at = "rover_start(...)", pre = "world.position >= 0" }]"#;

fn windows_build() -> String {
    std::env::var("REQPROBE_WINDOWS_BUILD").expect("REQPROBE_WINDOWS_BUILD must name reqprobe.exe")
}

fn wine(scratch: &Scratch) -> Command {
    let mut command = scratch.command("wine");
    command.arg(windows_build());
    command
}

/// As [`Bench::command`], for the Windows build.
fn command(bench: &Bench, requirements: &str, options: &[&str]) -> Command {
    let mut command = wine(&bench.scratch);
    command.args(bench.command(requirements, options).get_args());
    command
}

fn verify_rover(way: Way, flags: &[&str], options: &[&str]) -> Option<crate::support::Verified> {
    let folder = test_target("robot");
    let as_on_windows = format!(r"-fdebug-prefix-map={}=d:\Work\ROBOT", folder.display());
    let bench = Bench::new(Board::CORTEX_M4, way, "robot/c", &[flags, &[&as_on_windows]].concat())?;
    let moved = format!(r"D:\work\robot=Z:{}", folder.display()).replace('/', r"\");
    let requirements = fixture("robot/c/rover.req.toml") + STATEMENT;
    let mut command = command(&bench, &requirements, options);
    Some(bench.verified(bench.scratch.execute(command.args(["--source-map", &moved]))))
}

#[test]
#[ignore = "needs the Windows build"]
fn the_rover_passes_through_remote() {
    let Some(run) = verify_rover(Way::Qemu, &["-DBENCH"], &[]) else { return };
    assert!(run.output.stderr.contains("8 requirements: 8 passed"), "{}", run.output.stderr);
    assert_eq!((run.output.status, &*run.output.stdout), (Some(0), "balls launched: 2\n"));
}

#[test]
#[ignore = "needs the Windows build"]
fn the_rover_passes_through_swd_unless_it_has_faults() {
    let options = ["--flash", "--passes"];
    let Some(run) = verify_rover(Way::Swd, &["-DBENCH"], &options) else { return };
    assert!(run.output.stderr.contains("8 requirements: 8 passed"), "{}", run.output.stderr);
    assert_eq!(run.output.status, Some(0));
    let Some(run) = verify_rover(Way::Swd, &["-DBENCH", "-DFAULTS"], &options) else { return };
    assert!(run.output.stderr.contains("3 passed, 5 failed"), "{}", run.output.stderr);
    assert_eq!(run.output.status, Some(1));
}

/// Wine turns SIGINT into Ctrl-C.
#[test]
#[ignore = "needs the Windows build"]
fn the_chip_runs_on_after_ctrl_c_and_after_the_front_end_is_killed() {
    let Some(bench) = Bench::new(Board::CORTEX_M3, Way::Swd, "robot/c", &[]) else { return };
    let attach = || {
        let log = File::create(bench.scratch.path("log")).unwrap();
        let running = Running::start(command(&bench, WATCH, &["--allow-halt"]).stderr(log));
        bench.await_more_hits();
        running
    };
    let running = attach();
    kill(running.pid(), Signal::SIGINT).unwrap();
    let run = bench.finish(running);
    assert_eq!((run.output.status, &run.report["target"]["end"]), (Some(0), &"detached".into()));
    bench.assert_left_running();

    let running = attach();
    kill(running.pid(), Signal::SIGKILL).unwrap();
    assert!(bench.rig().await_disconnection(TIME_OUT));
    bench.assert_left_running();
}

#[test]
#[ignore = "needs the Windows build"]
fn the_doctor_finds_a_sound_chip() {
    let Some(bench) = Bench::new(Board::CORTEX_M3, Way::Swd, "robot/c", &[]) else { return };
    let doctor = ["doctor", "--reset", "--chip", bench.board.chip, "--probe", &bench.rig().probe()];
    let output = bench.scratch.execute(wine(&bench.scratch).args(doctor));
    assert!(output.status == Some(0) && output.stdout.contains("on windows"), "{output:?}");
    bench.assert_left_running();
}

#[test]
#[ignore = "needs the Windows build"]
fn a_model_is_imported_as_on_linux() {
    let scratch = Scratch::new();
    for name in ["login.capella", "login.aird"] {
        scratch.write(&format!("model/{name}"), fixture(&format!("login/model/{name}")));
    }
    let import = ["import", r"MODEL\login.capella", "-o", r"windows\login.req.toml"];
    let imported = scratch.execute(wine(&scratch).args(import));
    assert_eq!(imported.status, Some(0), "{}", imported.stderr);
    scratch.reqprobe(&["import", "model/login.capella", "-o", "linux/login.req.toml"]);
    assert_eq!(scratch.read("windows/login.req.toml"), scratch.read("linux/login.req.toml"));
}

#[test]
#[ignore = "needs the Windows build"]
fn what_needs_linux_names_what_works() {
    let scratch = Scratch::new();
    for words in [["run", "app"], ["attach", "12"], ["suite", "make"]] {
        let refused = scratch.execute(wine(&scratch).args(words));
        let said = ["need Linux", "this is Windows", "reqprobe remote", "reqprobe swd"];
        assert!(said.iter().all(|text| refused.stderr.contains(text)), "{}", refused.stderr);
        assert_eq!(refused.status, Some(2));
    }
}

/// Wine's console takes escape sequences for text, so the screen cannot be read, but keys work.
#[test]
#[ignore = "needs the Windows build"]
fn the_terminal_ui_steers_a_patrol() {
    let Some(bench) = Bench::new(Board::CORTEX_M4, Way::Swd, "robot/c", &[]) else { return };
    let Some(terminal) = Terminal::new(&[]) else { return };
    let command = command(&bench, WATCH, &["--reset", "--tui"]);
    let words: Vec<_> = command.get_args().map(|it| format!("'{}'", it.display())).collect();
    terminal.start(LARGE, &format!("wine {}", words.join(" ")));
    terminal.shows(&["┃"]).press(&["c"]);
    bench.await_more_hits();
    terminal.press(&["q"]).shows(&["status=0"]);
    bench.assert_left_running();
}

//! Full-screen programs, floods, signals and idleness.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use procfs::process::Process;

use super::{LARGE, SMALL, TICKS, Terminal, saved};

const WITH_PID: &str = "sh -c 'echo $$ >pid; exec reqprobe run --tui --json run.json -- \"$@\"' sh";

fn front_end(terminal: &Terminal) -> i32 {
    terminal.scratch.read("pid").trim().parse().unwrap()
}

#[test]
fn a_full_screen_program_works_and_cannot_reach_the_real_terminal() {
    let Some(terminal) = Terminal::new(&["terminal/screen.c"]) else { return };
    let file = "[[requirement]]\nid = 'A'\ntitle = \"\\u001b]2;stolen\\u0007\"\n\
        contract = { in = 'show', pre = 'greeting != \"\"' }";
    terminal.scratch.write("screen.req.toml", file);
    terminal.start(LARGE, "reqprobe run --tui -- ./screen");
    terminal.shows(&["paused"]).press(&["c", "t"]).shows(&[
        "┌─┐ size 80x10",
        "Ctrl-] or F6",
        "✓ A",
    ]);
    terminal.press(&["Tab"]).shows(&["last key 9."]).press(&["q"]).shows(&["last key 113."]);
    terminal.tmux(&["resize-window", "-x", "80", "-y", "24"]);
    terminal.shows(&["size 43x4", "last key 113."]).press(&["Q"]).shows(&["goodbye", "ended"]);
    assert_ne!(terminal.tmux(&["display", "-p", "#{pane_title}"]).trim(), "stolen");
    assert_eq!(terminal.tmux(&["list-buffers"]), "");
    terminal.press(&["q"]).ends_with(0);
}

#[test]
fn a_flood_is_counted_exactly_and_a_signal_ends_the_run_in_order() {
    let Some(terminal) = Terminal::new(&["terminal/ticker.c"]) else { return };
    terminal.scratch.write("tick.req.toml", TICKS.replace("12", "3000"));
    terminal.start(LARGE, &format!("{WITH_PID} ./ticker fast"));
    terminal.shows(&["paused"]).press(&["f"]).shows(&["1✗ 3000×", "number = 3000"]);
    terminal.press(&["c"]).shows(&["running"]);
    kill(Pid::from_raw(front_end(&terminal)), Signal::SIGTERM).unwrap();
    terminal.ends_with(1);
    assert_eq!(saved(&terminal)["target"]["end"], "stopped");
}

#[test]
fn a_terminal_that_hangs_up_still_gets_the_report_written() {
    let Some(terminal) = Terminal::login() else { return };
    terminal.start(SMALL, "reqprobe run --tui --json run.json -- ./login");
    terminal.shows(&["paused"]).press(&["c", "t", "a", "Enter", "b", "Enter", "C-]"]);
    terminal.shows(&["2 passed", "q quit"]).tmux(&["respawn-pane", "-k", "cat"]);
    terminal.until("the report", |_| terminal.scratch.path("run.json").exists());
    assert_eq!(saved(&terminal)["requirements"][0]["verdict"], "passed");
}

#[test]
fn an_idle_screen_never_wakes() {
    let Some(terminal) = Terminal::login() else { return };
    terminal.start(SMALL, &format!("{WITH_PID} ./login"));
    terminal.shows(&["paused"]).press(&["c"]).shows(&["running", "User:"]);
    let process = Process::new(front_end(&terminal)).unwrap();
    let wakings = || -> u64 {
        let threads = process.tasks().unwrap().map(|thread| thread.unwrap().status().unwrap());
        threads
            .map(|it| it.voluntary_ctxt_switches.unwrap() + it.nonvoluntary_ctxt_switches.unwrap())
            .sum()
    };
    terminal.until("a second without a waking", |_| {
        let before = wakings();
        std::thread::sleep(std::time::Duration::from_secs(1));
        wakings() == before
    });
    terminal.press(&["q"]).ends_with(1);
}

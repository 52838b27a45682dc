//! The terminal UI on a chip.

use debug_port::Board;

use super::bench::{Bench, Way, fixture};
use crate::tui::{LARGE, Terminal};

const SEQUENCE: [&str; 2] = ["firmware/sequence.c", "firmware/sequence.req.toml"];
const ROVER: [&str; 2] = ["robot/c", "robot/c/rover.req.toml"];

fn start(
    [source, requirements]: [&str; 2],
    way: Way,
    options: &[&str],
) -> Option<(Bench, Terminal)> {
    let (bench, terminal) =
        Bench::new(Board::CORTEX_M4, way, source, &[]).zip(Terminal::new(&[]))?;
    let command = bench.command(&fixture(requirements), options);
    let arguments: Vec<_> = command.get_args().map(|it| format!("'{}'", it.display())).collect();
    terminal.start(LARGE, &format!("reqprobe {} --tui", arguments.join(" ")));
    Some((bench, terminal))
}

#[test]
fn firmware_is_stepped_from_its_reset() {
    let Some((_bench, terminal)) = start(SEQUENCE, Way::Swd, &["--reset"]) else { return };
    terminal.shows(&["before its start"]).press(&["j", "j", "s"]).shows(&["entered `stage += 3`"]);
    terminal.press(&[":", "stage * 10", "Enter"]).shows(&["stage * 10 = 30"]);
    terminal.press(&["Enter", "c"]).shows(&["ended", "✓ TWENTY-STEPS", "│ 210 "]);
    terminal.press(&["q"]).ends_with(0);
}

#[test]
fn a_patrol_is_paused_and_then_left_running() {
    let Some((bench, terminal)) = start(ROVER, Way::Swd, &["--reset"]) else { return };
    terminal.shows(&["paused"]).press(&["c"]).shows(&["running", "7 passed"]);
    terminal.press(&["p"]).shows(&["paused"]);
    assert!(!bench.rig().observe().unwrap().running);
    terminal.press(&["q"]).ends_with(0);
    bench.assert_left_running();
}

#[test]
fn firmware_behind_a_gdb_server_runs_on() {
    let Some((_bench, terminal)) = start(SEQUENCE, Way::Qemu, &[]) else { return };
    terminal.shows(&["ended", "✓ TWENTY-STEPS", "40 events"]).press(&["q"]).ends_with(0);
}

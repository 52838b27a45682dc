//! Properties, deadlines and scenarios on firmware.

use debug_port::Board;

use super::bench::{Bench, Way, on_benches};
use crate::support::Scratch;

fn events_are_judged_on_a_chip(board: Board, way: Way) {
    let Some(bench) = Bench::new(board, way, "robot/c", &["-DBENCH"]) else { return };
    let scratch = Scratch::new();
    let diagram = scratch.write(
        "shots.puml",
        "Main -> Rover : start\nloop\nRover -> Launcher : arm\nRover -> Launcher : fire\nend",
    );
    let [in_time, too_late] = if way == Way::Qemu { ["unknown"; 2] } else { ["passed", "failed"] };
    let requirements = format!(
        r#"[event]
        start = {{ in = "rover_start" }}
        arm = {{ in = "launcher_arm" }}
        fire = {{ in = "launcher_fire" }}
        [[requirement]]
        id = "ORDER" # passed
        property = [{{ holds = "arm precedes fire" }}]
        scenario = [{{ diagram = {diagram:?} }}]
        [[requirement]]
        id = "IN-TIME" # {in_time}
        property = [{{ holds = "fire responds to start", within = "170s" }}]
        [[requirement]]
        id = "TOO-LATE" # {too_late}
        property = [{{ holds = "fire responds to start", within = "10ms" }}]"#
    );
    bench.verify(&requirements, &[]).assert_as_commented(&requirements);
}
on_benches!(events_are_judged_on_a_chip: m3_swd = CORTEX_M3 by Swd, qemu_has_no_clock = CORTEX_M3 by Qemu);

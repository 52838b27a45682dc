//! Futures on a chip, under Embassy's executor.

use debug_port::Board;

use super::bench::{Bench, Way, on_benches};
use crate::support::{Scratch, crates, test_target};

/// One at a time, as a chip has few comparators.
const CONTRACTS: [(&str, &str); 3] = [
    (
        "passed entered=5 left=4 thrown=1",
        r#"in = "measure", post = '$result[3] == channel * 100 && $caller == "sensor"', throws = "channel == 9""#,
    ),
    (
        "passed entered=4 left=4",
        r#"in = "sensor", at = "let reading = ...", post = "reading[0] == channel""#,
    ),
    ("passed entered=2 left=2", r#"in = "sensor", post = "FINISHED > old(FINISHED)""#),
];

fn tasks_are_told_apart(board: Board, way: Way) {
    const TARGET: &str = "thumbv7m-none-eabi";
    let scratch = Scratch::new();
    let sysroot = scratch.execute(scratch.command(test_target("robot/rust-sysroot")).arg(TARGET));
    // Without a sysroot, the bench says why the test is skipped.
    let flags = if sysroot.status == Some(0) {
        crates(Some((TARGET, sysroot.stdout.trim())))
    } else {
        Vec::new()
    };
    let flags = Vec::from_iter(flags.iter().map(String::as_str));
    let Some(bench) = Bench::in_flash(board, way, "async/embassy.rs", &flags) else { return };
    for (expected, contract) in CONTRACTS {
        let requirements =
            format!("[[requirement]]\nid = \"A\" # {expected}\ncontract = {{ {contract} }}");
        bench.verify(&requirements, &[]).assert_as_commented(&requirements);
    }
}
on_benches!(tasks_are_told_apart: m3_swd = CORTEX_M3 by Swd);

//! Results and queries under Arm's procedure call standard, with soft and with hard float.

use debug_port::Board;

use super::bench::{Bench, Way, fixture, on_benches};

fn results_and_queries(board: Board, way: Way) {
    let Some(bench) = Bench::new(board, way, "conditions/chip.c", &[]) else { return };
    let requirements = fixture("conditions/chip.req.toml");
    bench.verify(&requirements, &["--allow-changes"]).assert_as_commented(&requirements);
}
on_benches!(results_and_queries:
    soft_qemu = CORTEX_M3 by Qemu,
    hard_qemu = CORTEX_M4 by Qemu,
    #[ignore = "slow"] hard_pyocd = CORTEX_M4 by PyOcd,
);

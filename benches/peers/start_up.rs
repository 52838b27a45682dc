//! A whole run on a large program, beside gdb's way to its first breakpoint.

use std::path::PathBuf;
use std::process::Command;

use crate::measure::{Measured, ensure, gdb, measure, median, report, reqprobe};
use crate::{Result, scratch, test_target};

const SEARCH: [&str; 3] = ["-j1", "workspace", concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml")];

pub fn ripgrep() -> Result<()> {
    let program = debug_build()?;
    let ours = || {
        let measured = measure(
            reqprobe(&test_target("ripgrep.req.toml")).arg("--").arg(&program).args(SEARCH),
        )?;
        let passed = report()?["requirements"]
            .as_array()
            .is_some_and(|all| all.iter().all(|each| each["verdict"] == "passed"));
        ensure(passed, "the contracts did not pass", &measured).map(|()| measured)
    };
    // gdb is at its best without Rust's scripts. Whether its threads help depends on the machine.
    let theirs = |mut gdb: Command| {
        gdb.args(["-iex", "set auto-load off", "-iex", "set startup-with-shell off"]);
        gdb.args(["-ex", "break rg::search", "-ex", "run", "--args"]).arg(&program).args(SEARCH);
        let measured = measure(&mut gdb)?;
        ensure(measured.output.contains("Breakpoint 1, "), "gdb did not stop", &measured)
            .map(|()| measured)
    };
    let figures = |run: &dyn Fn() -> Result<Measured>| -> Result<_> {
        Ok((median(|| Ok(run()?.time.as_secs_f64()))?, run()?.memory))
    };
    let (time, memory) = figures(&ours)?;
    let on_one_core = figures(&|| theirs(gdb()))?;
    let on_all = figures(&|| {
        let mut gdb = Command::new("gdb");
        gdb.args(["-nx", "-batch"]);
        theirs(gdb)
    })?;
    let (gdb_time, gdb_memory) = if on_all.0 < on_one_core.0 { on_all } else { on_one_core };
    println!("  ripgrep, {} MB", program.metadata()?.len() / 1_000_000);
    println!(
        "  reqprobe, two contracts to the end {time:>6.2} s {memory:>5.0} MiB   1/{:.1} of gdb",
        gdb_time / time
    );
    println!("  gdb, to one breakpoint             {gdb_time:>6.2} s {gdb_memory:>5.0} MiB");
    Ok(())
}

fn debug_build() -> Result<PathBuf> {
    let (root, program) = (scratch("ripgrep"), scratch("ripgrep/bin/rg"));
    if !program.exists() {
        Command::new("cargo")
            .args(["install", "--debug", "--locked", "ripgrep@15.2.0", "--root"])
            .arg(root)
            .status()?;
    }
    Ok(program)
}

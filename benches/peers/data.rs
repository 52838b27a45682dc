//! What it costs to check each write of a static, and how much memory samples take.

use std::fs;
use std::process::Command;

use crate::calls::slope;
use crate::measure::{ensure, gcc, gdb, measure, on_one_core, report, reqprobe};
use crate::{Result, scratch, test_target};

pub fn writes() -> Result<()> {
    let program = gcc("duty", &[&test_target("duty.c")], &["-O2"])?;
    let under_reqprobe = |writes: u64| {
        let mut command = reqprobe(&test_target("duty.req.toml"));
        let measured = measure(command.arg("--").arg(&program).arg(writes.to_string()))?;
        let step = &report()?["requirements"][0]["verifications"][0]["steps"][0];
        ensure(
            step["entered"] == writes && step["failures"] == 1,
            "reqprobe miscounted",
            &measured,
        )?;
        Ok(measured)
    };
    let under_gdb = |writes: u64| {
        let commands = ["break main", "run", "watch duty if duty > 80", "continue", "continue"];
        let mut command = gdb();
        command.args(commands.into_iter().flat_map(|command| ["-ex", command]));
        let measured = measure(command.arg("--args").arg(&program).arg(writes.to_string()))?;
        let is_found = measured.output.contains("Hardware watchpoint")
            && measured.output.contains("New value = 95");
        ensure(is_found, "gdb missed the violation", &measured)?;
        Ok(measured)
    };
    let trap = gcc("trap", &[&test_target("trap.c")], &["-O2"])?;
    let only_trapped = |writes: u64| measure(Command::new(&trap).arg(writes.to_string()));
    let gdb = slope(2000, under_gdb)?;
    for (name, cost) in [
        ("the trap alone, on one core", on_one_core(|| slope(4000, only_trapped))?),
        ("reqprobe", slope(4000, under_reqprobe)?),
        ("the same, on one core as gdb is", on_one_core(|| slope(4000, under_reqprobe))?),
        ("gdb, a conditional watchpoint", gdb),
    ] {
        println!("  {name:<34} {cost:>10.1} ns a write   1/{:<9.1} of gdb", gdb / cost);
    }
    Ok(())
}

/// `REQPROBE_BENCH_SECONDS` is the length of the longer run.
pub fn samples() -> Result<()> {
    let seconds =
        std::env::var("REQPROBE_BENCH_SECONDS").map_or(Ok(100.0), |it| it.parse::<f64>())?;
    let source = "#include <unistd.h>\nvolatile int level; int main(void) { for (;; usleep(100)) level = level % 80 + 1; }";
    fs::write(scratch("level.c"), source)?;
    let program = gcc("level", &[&scratch("level.c")], &[])?;
    let contracts = ["{ sample = '10us', pre = 'level <= 80' }"; 32].join(", ");
    fs::write(
        scratch("level.req.toml"),
        format!("requirement = {{ id = 'R', contract = [{contracts}] }}"),
    )?;
    for seconds in [seconds / 100.0, seconds] {
        let mut command = reqprobe(&scratch("level.req.toml"));
        let measured = measure(
            command
                .arg(format!("--timeout={}ms", (1000.0 * seconds) as u64))
                .arg("--")
                .arg(&program),
        )?;
        let report = report()?;
        let contracts = report["requirements"][0]["verifications"].as_array().into_iter().flatten();
        let samples: u64 = contracts.filter_map(|it| it["steps"][0]["samples"].as_u64()).sum();
        ensure(report["requirements"][0]["verdict"] == "passed", "it did not pass", &measured)?;
        println!("  {samples:>10} samples {:>8.1} MiB", measured.memory);
    }
    Ok(())
}

//! How pads bear threads, and many contracts on a real library.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::calls::slope;
use crate::measure::{ensure, gcc, measure, median, report, reqprobe};
use crate::{Result, scratch, test_target};

/// A folder with SQLite's amalgamation.
const SQLITE: &str = "REQPROBE_SQLITE";

pub fn threads() -> Result<()> {
    let program = gcc("threads", &[&test_target("threads.c")], &["-O2", "-pthread"])?;
    let cost = |threads: u64, script: &str| {
        slope(10_000_000, |calls| {
            let mut command = reqprobe(&test_target("work.req.toml"));
            command.arg("--program").arg(&program).args(["--", "sh", "-c", script]);
            let measured = measure(command.arg(&program).arg(calls.to_string()))?;
            let left = &report()?["requirements"][0]["verifications"][0]["steps"][0]["left"];
            ensure(*left == threads * calls, "reqprobe miscounted", &measured)?;
            Ok(measured)
        })
    };
    let one = cost(1, r#""$0" 1 $1"#)?;
    println!("  one thread    {one:>6.1} ns a call");
    // Processes share nothing, so they show what the machine itself loses with two cores busy.
    let pairs = [("threads", r#""$0" 2 $1"#), ("processes", r#""$0" 1 $1 & "$0" 1 $1; wait"#)];
    for (name, script) in pairs {
        let two = cost(2, script)?;
        println!(
            "  two {name:<9} {two:>6.1} ns a call   {:.0}% of its rate each",
            100.0 * one / two
        );
    }
    Ok(())
}

/// Builds it at `-O0` with a workload that takes the number of rows, if its source is at hand.
pub fn build_sqlite() -> Result<Option<PathBuf>> {
    let Some(folder) = env::var_os(SQLITE).map(PathBuf::from) else {
        println!("  skipped: {SQLITE} names no folder with the amalgamation");
        return Ok(None);
    };
    let sources = [&test_target("sqlite.c"), &folder.join("sqlite3.c"), Path::new("-I"), &folder];
    gcc("sqlite", &sources, &["-O0", "-lm"]).map(Some)
}

pub fn sqlite() -> Result<()> {
    const ROWS: &str = "500000";
    let Some(program) = build_sqlite()? else { return Ok(()) };
    let mut contracts = String::new();
    for function in fs::read_to_string(test_target("sqlite.functions"))?.split_whitespace() {
        writeln!(
            contracts,
            "[[requirement]]\nid = '{function}'\n[[requirement.contract]]\nin = '{function}'\n\
             pre = 'sqlite3Config.mxStrlen > 0'\n\
             post = 'sqlite3Config.isInit >= old(sqlite3Config.isInit)'"
        )?;
    }
    fs::write(scratch("sqlite.req.toml"), contracts)?;
    let ratio = median(|| {
        let alone = measure(Command::new(&program).arg(ROWS))?;
        let checked =
            measure(reqprobe(&scratch("sqlite.req.toml")).arg("--").arg(&program).arg(ROWS))?;
        let report = report()?;
        let all = report["requirements"].as_array().ok_or("the report has no requirements")?;
        let is_done = all.iter().all(|requirement| requirement["verdict"] == "passed");
        ensure(is_done && checked.output.contains(&alone.output), "SQLite failed", &checked)?;
        let steps = || all.iter().map(|requirement| &requirement["verifications"][0]["steps"][0]);
        println!(
            "  {:.2?} alone, {:.2?} with {} calls checked; {} of {} functions have a pad",
            alone.time,
            checked.time,
            steps().filter_map(|step| step["left"].as_u64()).sum::<u64>(),
            steps().filter(|step| step["notes"].to_string().contains("by a pad")).count(),
            all.len(),
        );
        Ok(checked.time.div_duration_f64(alone.time))
    })?;
    println!("  {ratio:.2} times its own time");
    Ok(())
}

/// A contract on each of many functions, which are each called often enough to get a pad.
pub fn many() -> Result<()> {
    for count in [600, 6000] {
        let (mut source, mut calls, mut contracts) = <(String, String, String)>::default();
        for n in 0..count {
            writeln!(source, "int f{n}(int n) {{ return n + {n}; }}")?;
            writeln!(calls, "f{n}(turn);")?;
            writeln!(
                contracts,
                "[[requirement]]\nid = 'R{n}'\ncontract = {{ in = 'f{n}', pre = 'n >= 0' }}"
            )?;
        }
        writeln!(
            source,
            "int main(void) {{ for (int turn = 0; turn < 20; turn++) {{\n{calls}}} }}"
        )?;
        fs::write(scratch("hot.c"), source)?;
        fs::write(scratch("hot.req.toml"), contracts)?;
        let program = gcc("hot", &[&scratch("hot.c")], &[])?;
        let measured = measure(reqprobe(&scratch("hot.req.toml")).arg("--").arg(program))?;
        let pads = report()?.to_string().matches("by a pad").count();
        // Where the neighbours' jumps lie, a few find no room for their own.
        ensure(100 * pads >= 99 * count, "too few functions got a pad", &measured)?;
        println!("  {pads:>5} pads {:>8.2?} {:>6.0} MiB", measured.time, measured.memory);
    }
    Ok(())
}

//! Each job at its usual size and at ten times that.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::measure::{Measured, ensure, gcc, measure, report, reqprobe};
use crate::{Result, scratch, test_target};

/// Prints both sizes of a job, and how its time and memory grow.
fn tenfold(unit: &str, usual: u64, run: impl Fn(u64) -> Result<Measured>) -> Result<()> {
    let (small, large) = (run(usual)?, run(10 * usual)?);
    for (size, Measured { time, memory, .. }) in [(usual, &small), (10 * usual, &large)] {
        println!("  {size:>6} {unit:<24} {:>7.2} s {memory:>7.1} MiB", time.as_secs_f64());
    }
    let (time, memory) = (large.time.div_duration_f64(small.time), large.memory / small.memory);
    println!("  {:>31} {time:>7.1} × {memory:>7.1} ×", "");
    Ok(())
}

/// Runs a command that every requirement must pass.
fn passing(command: &mut Command) -> Result<Measured> {
    let measured = measure(command)?;
    let all = report()?["requirements"].take();
    let passed = all.as_array().is_some_and(|all| all.iter().all(|it| it["verdict"] == "passed"));
    ensure(passed, "not every requirement passed", &measured).map(|()| measured)
}

/// C with `count` functions, each on a struct of its own, and a function `all` that calls them.
fn functions(prefix: &str, count: u64) -> Result<String> {
    let (mut source, mut calls) = (String::new(), String::new());
    for n in 0..count {
        writeln!(
            source,
            "struct {prefix}{n} {{ int level, low, high; long serial; const char *name; }};\n\
             static int {prefix}{n}(struct {prefix}{n} *tank, int litres) {{\n    \
             tank->level += litres;\n    return tank->level;\n}}"
        )?;
        writeln!(calls, "    {prefix}{n}(&(struct {prefix}{n}){{0}}, 1);")?;
    }
    Ok(format!("{source}__attribute__((used)) static void all(void) {{\n{calls}}}\n"))
}

/// A program of `count` functions and `others`, and a requirement on each of those functions.
fn verified_program(count: u64, others: &[&Path]) -> Result<(PathBuf, PathBuf)> {
    let (source, file) = (scratch("tanks.c"), scratch("tanks.req.toml"));
    fs::write(&source, functions("fill", count)? + "int main(void) { all(); }\n")?;
    let mut requirements = String::new();
    for n in 0..count {
        writeln!(
            requirements,
            "[[requirement]]\nid = 'R-{n}'\ntitle = 'Tank {n} shall fill'\n\
             contract = {{ in = 'fill{n}', pre = 'litres > 0', post = '$result == tank.level' }}\n\
             [[requirement.verification]]\nstep = {{ in = 'fill{n}', at = 'tank->level += litres', \
             post = 'tank.level == old(tank.level) + litres' }}"
        )?;
    }
    fs::write(&file, requirements)?;
    Ok((gcc("tanks", &[&[&*source], others].concat(), &[])?, file))
}

pub fn requirements() -> Result<()> {
    tenfold("requirements", 1_000, |count| {
        let (program, file) = verified_program(count, &[])?;
        passing(reqprobe(&file).arg("--html").arg(scratch("report.html")).arg("--").arg(program))
    })
}

pub fn debug_information() -> Result<()> {
    // It has no global symbol, so it can be linked many times.
    fs::write(scratch("unit.c"), functions("other", 2_000)?)?;
    let unit = gcc("unit.o", &[&scratch("unit.c")], &["-c"])?;
    let size = |copies| -> Result<u64> {
        let program = verified_program(10, &vec![&*unit; copies])?.0;
        let stripped = scratch("stripped");
        Command::new("strip")
            .args(["--strip-debug", "-o"])
            .arg(&stripped)
            .arg(&program)
            .status()?;
        Ok(program.metadata()?.len() - stripped.metadata()?.len())
    };
    let each = size(2)? - size(1)?;
    tenfold("MB of debug information", 50, |megabytes| {
        let copies = (megabytes * 1_000_000).div_ceil(each) as usize;
        let (program, file) = verified_program(10, &vec![&*unit; copies])?;
        passing(reqprobe(&file).arg("--").arg(program))
    })
}

pub fn threads() -> Result<()> {
    let program = gcc("crowd", &[&test_target("crowd.c")], &["-O2", "-pthread"])?;
    tenfold("threads", 100, |threads| {
        let mut command = reqprobe(&test_target("work.req.toml"));
        let measured =
            passing(command.arg("--").arg(&program).arg(threads.to_string()).arg("100"))?;
        let left = &report()?["requirements"][0]["verifications"][0]["steps"][0]["left"];
        ensure(*left == threads * 100, "reqprobe miscounted", &measured).map(|()| measured)
    })
}

pub fn duration() -> Result<()> {
    let program = gcc("crowd", &[&test_target("crowd.c")], &["-O2", "-pthread"])?;
    tenfold("minutes at breakpoints", 1, |minutes| {
        let mut command = reqprobe(&test_target("work.req.toml"));
        command.args(["--probes", "breakpoints", "--timeout", &format!("{minutes}m"), "--"]);
        passing(command.arg(&program).args(["4", "2000000000"]))
    })
}

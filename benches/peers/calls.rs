//! What it costs to check a precondition and a postcondition on each call of a tiny function.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use crate::measure::{Measured, ensure, gcc, gdb, measure, median, on_one_core, report, reqprobe};
use crate::{Result, scratch, test_target};

/// A folder with `work.c`, `work.req.toml` and `work.gdb`, in place of ours.
const WORKLOAD: &str = "REQPROBE_BENCH_WORKLOAD";

struct Workload {
    folder: PathBuf,
    program: PathBuf,
}

impl Workload {
    fn build() -> Result<Self> {
        let folder = env::var_os(WORKLOAD).map_or_else(|| test_target(""), PathBuf::from);
        Ok(Self { program: gcc("work", &[&folder.join("work.c")], &["-O2"])?, folder })
    }

    fn alone(&self, calls: u64) -> Result<Measured> {
        measure(Command::new(&self.program).arg(calls.to_string()))
    }

    fn under_reqprobe(&self, probes: &str, calls: u64) -> Result<Measured> {
        let mut command = reqprobe(&self.folder.join("work.req.toml"));
        command.args(["--probes", probes]);
        let measured = measure(command.arg("--").arg(&self.program).arg(calls.to_string()))?;
        let step = &report()?["requirements"][0]["verifications"][0]["steps"][0];
        ensure(
            step["entered"] == calls && step["left"] == calls && step["failures"] == 2,
            "reqprobe miscounted",
            &measured,
        )?;
        Ok(measured)
    }

    /// The contract's node as a step, which passes at the first call.
    fn after_a_passed_step(&self, calls: u64) -> Result<Measured> {
        let contract = fs::read_to_string(self.folder.join("work.req.toml"))?;
        let step = contract.replace("contract = [", "[[requirement.verification]]\nstep = [");
        fs::write(scratch("step.req.toml"), step)?;
        let measured = measure(
            reqprobe(&scratch("step.req.toml")).arg("--").arg(&self.program).arg(calls.to_string()),
        )?;
        ensure(
            report()?["requirements"][0]["verdict"] == "passed",
            "the step did not pass",
            &measured,
        )?;
        Ok(measured)
    }

    /// Our script for a peer, made to name this workload's function and program.
    fn script(&self, name: &str, quote: &str) -> Result<PathBuf> {
        let contract = fs::read_to_string(self.folder.join("work.req.toml"))?;
        let function = contract.split("in = \"").nth(1).and_then(|rest| rest.split('"').next());
        let function = format!("{quote}{}{quote}", function.ok_or("the contract has no `in`")?);
        let script = fs::read_to_string(test_target(name))?.replace("FUNCTION", &function);
        fs::write(scratch(name), script.replace("PROGRAM", &self.program.to_string_lossy()))?;
        Ok(scratch(name))
    }

    fn under_frida(&self, calls: u64) -> Result<Measured> {
        let mut command = Command::new("frida");
        command.args(["-q", "-t", "inf", "-l"]).arg(self.script("work.js", "\"")?);
        finding_both(command.arg("-f").arg(&self.program).arg("--").arg(calls.to_string()))
    }

    fn under_bpftrace(&self, calls: u64) -> Result<Measured> {
        let run = format!("{} {calls}", self.program.display());
        finding_both(Command::new("bpftrace").arg("-c").arg(run).arg(self.script("work.bt", "")?))
    }

    fn under_gdb(&self, calls: u64) -> Result<Measured> {
        let mut command = gdb();
        command
            .arg("-x")
            .arg(self.folder.join("work.gdb"))
            .arg("--args")
            .arg(&self.program)
            .arg(calls.to_string());
        let measured = measure(&mut command)?;
        ensure(measured.output.contains("PRE=1 POST=1"), "gdb missed a violation", &measured)?;
        Ok(measured)
    }
}

/// Runs a peer that prints a line for each violation.
fn finding_both(command: &mut Command) -> Result<Measured> {
    let measured = measure(command)?;
    let is_once = |word| measured.output.lines().filter(|line| *line == word).count() == 1;
    ensure(is_once("PRE") && is_once("POST"), "it did not find each violation once", &measured)?;
    Ok(measured)
}

/// Nanoseconds a call: the slope between two numbers of calls, which leaves out what is paid once.
pub fn slope(calls: u64, run: impl Fn(u64) -> Result<Measured>) -> Result<f64> {
    let in_loop = |calls| -> Result<f64> {
        let output = run(calls)?.output;
        let loops = output.lines().filter_map(|line| line.strip_prefix("loop_ns=")?.parse().ok());
        Ok(loops.reduce(f64::max).ok_or("the workload did not end")?)
    };
    median(|| Ok((in_loop(5 * calls)? - in_loop(calls)?) / (4 * calls) as f64))
}

/// The nanoseconds that gdb takes for a checked call.
pub fn cost_of_gdb() -> Result<f64> {
    let workload = Workload::build()?;
    slope(500, |calls| workload.under_gdb(calls))
}

pub fn cost() -> Result<()> {
    let workload = Workload::build()?;
    let gdb = cost_of_gdb()?;
    let pad = slope(10_000_000, |calls| workload.under_reqprobe("auto", calls))?;
    let at_breakpoints = || slope(10_000, |calls| workload.under_reqprobe("breakpoints", calls));
    let mut rows = vec![
        ("alone", slope(20_000_000, |calls| workload.alone(calls))?),
        (
            "reqprobe, a step that has passed",
            slope(20_000_000, |calls| workload.after_a_passed_step(calls))?,
        ),
        ("reqprobe, by a pad", pad),
        ("reqprobe, by breakpoints", at_breakpoints()?),
        ("the same, on one core as gdb is", on_one_core(at_breakpoints)?),
        ("gdb, conditional breakpoints", gdb),
    ];
    let optional = [
        ("Frida, with a CModule", slope(200_000, |calls| workload.under_frida(calls))),
        ("bpftrace", slope(10_000, |calls| workload.under_bpftrace(calls))),
    ];
    for (name, cost) in optional {
        match cost {
            Ok(cost) => rows.push((name, cost)),
            Err(error) => println!("  skipped {name}: {error}"),
        }
    }
    for (name, cost) in rows {
        let (of_gdb, pads) = (gdb / cost, cost / pad);
        println!("  {name:<34} {cost:>10.1} ns a call   1/{of_gdb:<9.1} of gdb   {pads:>8.1} pads");
    }
    Ok(())
}

pub fn memory() -> Result<()> {
    let workload = Workload::build()?;
    // A call is two hits.
    for calls in [50_000, 5_000_000] {
        println!(
            "  {:>10} hits {:>8.1} MiB",
            2 * calls,
            workload.under_reqprobe("breakpoints", calls)?.memory
        );
    }
    Ok(())
}

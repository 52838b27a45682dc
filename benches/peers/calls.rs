//! What it costs to check a precondition and a postcondition on each call of a tiny function.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use crate::measure::{Measured, ensure, gdb, measure, median, report, reqprobe};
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
        let program = scratch("work");
        let built = Command::new("gcc")
            .args(["-O2", "-g", "-o"])
            .arg(&program)
            .arg(folder.join("work.c"))
            .status()?;
        if built.success() {
            Ok(Self { folder, program })
        } else {
            Err("the workload does not build".into())
        }
    }

    fn alone(&self, calls: u64) -> Result<Measured> {
        measure(Command::new(&self.program).arg(calls.to_string()))
    }

    fn under_reqprobe(&self, calls: u64) -> Result<Measured> {
        let mut command = reqprobe(&self.folder.join("work.req.toml"));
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

/// Nanoseconds a call: the slope between two numbers of calls, which leaves out what is paid once.
fn slope(calls: u64, run: impl Fn(u64) -> Result<Measured>) -> Result<f64> {
    let in_loop = |calls| -> Result<f64> {
        let output = run(calls)?.output;
        Ok(output
            .lines()
            .find_map(|line| line.strip_prefix("loop_ns="))
            .ok_or("the workload did not end")?
            .parse()?)
    };
    median(|| Ok((in_loop(5 * calls)? - in_loop(calls)?) / (4 * calls) as f64))
}

pub fn cost() -> Result<()> {
    let workload = Workload::build()?;
    let gdb = slope(500, |calls| workload.under_gdb(calls))?;
    let rows = [
        ("alone", slope(20_000_000, |calls| workload.alone(calls))?),
        (
            "reqprobe, a step that has passed",
            slope(20_000_000, |calls| workload.after_a_passed_step(calls))?,
        ),
        ("reqprobe, by breakpoints", slope(10_000, |calls| workload.under_reqprobe(calls))?),
        ("gdb, conditional breakpoints", gdb),
    ];
    for (name, cost) in rows {
        println!("  {name:<34} {cost:>10.1} ns a call   1/{:.1} of gdb", gdb / cost);
    }
    Ok(())
}

pub fn memory() -> Result<()> {
    let workload = Workload::build()?;
    // A call is two hits.
    for calls in [50_000, 5_000_000] {
        println!("  {:>10} hits {:>8.1} MiB", 2 * calls, workload.under_reqprobe(calls)?.memory);
    }
    Ok(())
}

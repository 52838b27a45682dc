//! What it costs to hold each call of three tiny functions to a protocol and a property.

use std::path::Path;
use std::process::Command;

use crate::calls::{cost_of_gdb, slope};
use crate::measure::{ensure, gcc, measure, median, report, reqprobe};
use crate::{Result, test_target};

/// Nanoseconds for each call of one thread, by the time of the whole run, so that no judging is left out.
fn under_reqprobe(program: &Path, calls: u64, threads: u64, options: &[&str]) -> Result<f64> {
    let run = |calls: u64| -> Result<f64> {
        let mut command = reqprobe(&test_target("events.req.toml"));
        command
            .args(options)
            .arg("--")
            .arg(program)
            .args([calls, threads].map(|it| it.to_string()));
        let measured = measure(&mut command)?;
        let is_right = |requirement: &serde_json::Value| {
            let verification = &requirement["verifications"][0];
            let failures = if requirement["id"] == "order" { threads } else { 0 };
            verification["steps"][0]["entered"] == threads * calls / 3
                && verification["failures"] == failures
        };
        let are_right =
            report()?["requirements"].as_array().is_some_and(|it| it.iter().all(is_right));
        ensure(are_right, "reqprobe miscounted", &measured)?;
        Ok(measured.time.as_nanos() as f64)
    };
    median(|| Ok((run(5 * calls)? - run(calls)?) / (4 * calls) as f64))
}

fn under_frida() -> Result<f64> {
    // Frida refuses a function that is shorter than its jump.
    let flags = ["-O2", "-pthread", "-fpatchable-function-entry=8"];
    let program = &gcc("roomy-events", &[&test_target("events.c")], &flags)?;
    slope(300_000, |calls| {
        let mut command = Command::new("frida");
        command.args(["-q", "-t", "inf", "-l"]).arg(test_target("events.js"));
        let measured = measure(command.arg("-f").arg(program).arg("--").arg(calls.to_string()))?;
        let found = measured.output.lines().filter(|line| *line == "ORDER").count();
        ensure(found == 1, "it did not find the violation once", &measured).map(|()| measured)
    })
}

fn rate_of_reelay() -> Result<f64> {
    median(|| {
        let output = measure(Command::new("python3").arg(test_target("response.py")))?.output;
        Ok(output
            .trim()
            .parse()
            .map_err(|_| output.lines().last().unwrap_or_default().to_owned())?)
    })
}

pub fn cost() -> Result<()> {
    const CALLS: u64 = 1_200_000;
    let program = gcc("events", &[&test_target("events.c")], &["-O2", "-pthread"])?;
    let (gdb, logged) = (cost_of_gdb()?, under_reqprobe(&program, CALLS, 1, &[])?);
    let stopping = under_reqprobe(&program, 3_000, 1, &["--probes", "breakpoints"])?;
    let mut rows = vec![("reqprobe, by a log", logged), ("reqprobe, by breakpoints", stopping)];
    match under_frida() {
        Ok(cost) => rows.push(("Frida, with a CModule", cost)),
        Err(error) => println!("  skipped Frida: {error}"),
    }
    for (name, cost) in rows {
        let (of_gdb, logs) = (gdb / cost, cost / logged);
        println!(
            "  {name:<26} {cost:>9.1} ns a call   1/{of_gdb:<7.1} of gdb's checked call   {logs:>6.2} logs"
        );
    }
    let two = under_reqprobe(&program, CALLS, 2, &[])?;
    println!(
        "  on two threads             {two:>9.1} ns a call   {:.0}% of one thread's rate each",
        100.0 * logged / two
    );

    // Two of three calls are events of the property.
    let ours = 2e9 / 3.0 / under_reqprobe(&program, CALLS, 1, &["--only", "closed"])?;
    println!(
        "  the property alone: reqprobe catches and judges {:.1} million events a second",
        ours / 1e6
    );
    match rate_of_reelay() {
        Ok(rate) => {
            println!("  Reelay judges {:.2} million, 1/{:.1} of that", rate / 1e6, ours / rate)
        }
        Err(error) => println!("  skipped Reelay: {error}"),
    }
    Ok(())
}

//! Runs one command and measures it.

use std::fs::{self, File};
use std::mem::MaybeUninit;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use nix::libc;
use nix::sched::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};
use nix::unistd::Pid;
use serde_json::Value;

use crate::{Result, scratch};

const REPEATS: usize = 5;

pub struct Measured {
    pub time: Duration,
    /// The peak of the largest process among the command and what it waited for, in MiB.
    pub memory: f64,
    /// Standard output and error.
    pub output: String,
}

pub fn measure(command: &mut Command) -> Result<Measured> {
    let log = File::create(scratch("output"))?;
    command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
    let start = Instant::now();
    let pid = command.spawn().map_err(|error| format!("{command:?}: {error}"))?.id().cast_signed();
    let mut usage = MaybeUninit::<libc::rusage>::zeroed();
    // SAFETY: `usage` is writable, and all zeros are a valid `rusage` should the call fail.
    let usage = unsafe {
        libc::wait4(pid, std::ptr::null_mut(), 0, usage.as_mut_ptr());
        usage.assume_init()
    };
    let time = start.elapsed();
    Ok(Measured {
        time,
        memory: usage.ru_maxrss as f64 / 1024.0,
        output: fs::read_to_string(scratch("output"))?,
    })
}

pub fn median(mut sample: impl FnMut() -> Result<f64>) -> Result<f64> {
    let mut samples = (0..REPEATS).map(|_| sample()).collect::<Result<Vec<_>>>()?;
    samples.sort_by(f64::total_cmp);
    Ok(samples[REPEATS / 2])
}

/// Builds a program with debug information.
pub fn gcc(name: &str, inputs: &[&Path], flags: &[&str]) -> Result<PathBuf> {
    let mut gcc = Command::new("gcc");
    let built = gcc.arg("-g").args(inputs).args(flags).arg("-o").arg(scratch(name)).status()?;
    if built.success() { Ok(scratch(name)) } else { Err(format!("{name} does not build").into()) }
}

/// `reqprobe run`, to be given further options, `--` and a program.
pub fn reqprobe(requirements: &Path) -> Command {
    reqprobe_by("run", requirements)
}

/// The same for another subcommand.
pub fn reqprobe_by(subcommand: &str, requirements: &Path) -> Command {
    let _ = fs::remove_file(scratch("report.json"));
    let mut command = Command::new(env!("CARGO_BIN_EXE_reqprobe"));
    command.args([subcommand, "-r"]).arg(requirements).arg("--json").arg(scratch("report.json"));
    command
}

/// The report of the last [`reqprobe`].
pub fn report() -> Result<Value> {
    Ok(serde_json::from_slice(&fs::read(scratch("report.json"))?)?)
}

/// Does `work` such that all commands that it starts share one core.
pub fn on_one_core<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let (this, mut one) = (Pid::from_raw(0), CpuSet::new());
    let all = sched_getaffinity(this)?;
    one.set(sched_getcpu()?)?;
    sched_setaffinity(this, &one)?;
    let outcome = work();
    sched_setaffinity(this, &all)?;
    outcome
}

/// gdb on one core, where it is fastest.
pub fn gdb() -> Command {
    let mut command = Command::new("taskset");
    command.args(["--cpu-list", "0", "gdb", "-nx", "-batch"]);
    command
}

/// A tool that did not do the job has no time worth quoting.
pub fn ensure(done: bool, what: &str, measured: &Measured) -> Result<()> {
    if done { Ok(()) } else { Err(format!("{what}:\n{}", measured.output).into()) }
}

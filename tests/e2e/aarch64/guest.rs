//! Builds programs for AArch64, and verifies them in an emulated machine with a real kernel.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::support::{Running, Scratch, Verified, test_target};

/// A processor without pointer authentication and the atomic instructions of ARMv8.1.
pub const OLD_CPU: &str = "cortex-a72";

/// Where reqprobe runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Way {
    /// In the guest, as its build for AArch64.
    Native,
    /// Here, with `gdbserver` in the guest.
    Remote,
}

pub fn compile(scratch: &Scratch, compiler: &str, source: &Path, flags: &[&str]) -> PathBuf {
    let mut cross = scratch.command(test_target("aarch64/cross"));
    cross.arg(compiler);
    scratch.compile_by(cross, compiler, source, flags)
}

/// The guest, to be given a command. Without a `cpu`, it has every extension.
pub fn command(scratch: &Scratch, cpu: Option<&str>) -> Command {
    let mut command = scratch.command(test_target("aarch64/guest"));
    command.env("TMPDIR", scratch.path("")).args(cpu.into_iter().flat_map(|cpu| ["--cpu", cpu]));
    command
}

/// The standard output of the result is the program's.
pub fn verify(
    scratch: &Scratch,
    way: Way,
    cpu: Option<&str>,
    program: &Path,
    requirements: &str,
) -> Verified {
    scratch.write("test.req.toml", requirements);
    let mut guest = command(scratch, cpu);
    let mut output = match way {
        Way::Native => {
            let script = r#"reqprobe run --json report.json -- "$0" >printed"#;
            scratch.execute(guest.args(["sh", "-c", script]).arg(program))
        }
        Way::Remote => {
            let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
            let (port, script) =
                (address.port().to_string(), r#"gdbserver --once ":$0" "$1" >printed"#);
            guest.args(["--port", &port, "sh", "-c", script, &port]).arg(program);
            let mut guest = Running::start(guest.stdout(Stdio::piped()));
            let mut console = BufReader::new(guest.0.stdout.take().unwrap()).lines();
            assert!(
                console.any(|line| line.unwrap().starts_with("Listening")),
                "no server started"
            );
            let mut remote = scratch.reqprobe_command();
            remote.args([
                "remote",
                "--allow-changes",
                "--json",
                "report.json",
                &address.to_string(),
            ]);
            let output = scratch.execute(remote.arg(program));
            assert!(output.status < Some(2), "{}", output.stderr);
            guest.wait();
            output
        }
    };
    output.stderr += &std::mem::replace(&mut output.stdout, scratch.read("printed"));
    assert!(scratch.path("report.json").exists(), "no report:\n{}", output.stderr);
    Verified { report: serde_json::from_str(&scratch.read("report.json")).unwrap(), output }
}

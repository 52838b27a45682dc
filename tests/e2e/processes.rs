//! `reqprobe run` on threads, children, libraries, crashes and job control.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Stdio;

use nix::sys::signal::{Signal, kill, killpg};

use crate::attach::{ECHO, Peer};
use crate::support::{Scratch, test_target, verify_fixture};

const USES: &str = r#"
[[requirement]]
id = "uses" # passed entered=2 left=2
contract = [{ in = "use_plugin", post = "true" }]
"#;

fn threads_and_children(compiler: &str) {
    verify_fixture(compiler, "processes/workers.c", &[]);
}
each_compiler!(threads_and_children: gcc, clang);

#[test]
fn a_static_program_is_verified() {
    verify_fixture("gcc", "processes/workers.c", &["-static"]);
}

#[test]
fn more_children_than_open_files_are_verified_or_refused() {
    let scratch = Scratch::new();
    let program = scratch.compile("gcc", &test_target("processes/crowd.c"), &[]);
    scratch.write("test.req.toml", "[[requirement]]\nid = 'A'\ncontract = { in = 'work' }");
    let verify = |limit| {
        let mut command = scratch.command("prlimit");
        command.args([limit, env!("CARGO_BIN_EXE_reqprobe"), "run", "--"]);
        scratch.execute(command.arg(&program))
    };
    let raised = verify("--nofile=300:");
    assert_eq!((raised.status, &*raised.stdout), (Some(0), "400 children ended well\n"));
    let refused = verify("--nofile=300:300");
    assert!(refused.status == Some(1) && refused.stderr.contains("ulimit -Hn"), "{refused:?}");
}

fn host(scratch: &Scratch) -> PathBuf {
    let plugin = scratch.compile("gcc", &test_target("processes/plugin.c"), &["-shared", "-fPIC"]);
    fs::rename(plugin, scratch.path("libplugin.so")).unwrap();
    scratch.compile("gcc", &test_target("processes/host.c"), &[])
}

fn wrapper(scratch: &Scratch, commands: &str) -> PathBuf {
    let script = scratch.write("start", format!("#!/bin/sh\n{commands}\n"));
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();
    script
}

#[test]
fn a_plugin_is_verified_from_its_constructor_on() {
    let requirements = r#"
        [[requirement]]
        id = "turns" # passed entered=4 left=4
        contract = [{ in = "turn", module = "libplugin.so", post = "turns == old(turns) + 1" }]
    "#;
    let scratch = Scratch::new();
    scratch.verify(&host(&scratch), requirements, &[]).assert_as_commented(requirements);
}

#[test]
fn a_crash_keeps_what_was_verified() {
    let scratch = Scratch::new();
    host(&scratch);
    let script = wrapper(&scratch, "ulimit -c 0; CRASH=1 exec ./host");
    let verified = scratch.verify(&script, USES, &["--program", "host"]);
    verified.assert_as_commented(USES);
    assert_eq!(verified.report["target"]["signal"], "SIGABRT");
    assert_eq!(verified.output.status, Some(1));
}

#[test]
fn a_wrapper_does_not_hide_a_crash() {
    let scratch = Scratch::new();
    host(&scratch);
    let script = wrapper(&scratch, "ulimit -c 0; CRASH=1 ./host; exit 0");
    let verified = scratch.verify(&script, USES, &["--program", "host"]);
    assert_eq!(verified.report["target"]["signal"], "SIGABRT");
    assert_eq!(verified.output.status, Some(1));
}

#[test]
fn a_child_has_its_own_copy_of_each_object() {
    let verified = verify_fixture("gcc", "processes/forks.c", &[]);
    assert_eq!(verified.report["target"]["end"], "exited");
    assert_eq!(verified.report["notes"][0], "a child process was killed by SIGABRT");
}

#[test]
fn a_wrapper_s_grandchild_is_verified_and_its_status_reported() {
    let scratch = Scratch::new();
    host(&scratch);
    let script = wrapper(&scratch, "(env ./host; echo done) | cat; exit 7");
    let verified = scratch.verify(&script, USES, &["--program", "host"]);
    verified.assert_as_commented(USES);
    assert_eq!(
        (&verified.report["target"]["status"], &*verified.output.stdout),
        (&7.into(), "done\n")
    );
}

/// `reqprobe run` on a program that answers its input.
fn conversation(scratch: &Scratch) -> Peer {
    scratch.write("echo.req.toml", ECHO);
    let program = scratch.compile("gcc", &test_target("processes/echo.c"), &[]);
    Peer::start(
        scratch
            .reqprobe_command()
            .arg("run")
            .args(crate::support::probes(&[]))
            .args(["--json", "report.json", "--"])
            .arg(program)
            .stderr(Stdio::null()),
    )
}

#[test]
fn a_job_can_be_suspended_and_continued() {
    let scratch = Scratch::new();
    let mut job = conversation(&scratch);
    killpg(job.running.pid(), Signal::SIGSTOP).unwrap();
    killpg(job.running.pid(), Signal::SIGCONT).unwrap();
    job.assert_answers();
    drop(job.running.0.stdin.take());
    assert_eq!(job.running.wait().code(), Some(0));
    assert!(scratch.read("report.json").contains("exited"));
}

#[test]
fn a_launched_program_ends_with_reqprobe() {
    for signal in [Signal::SIGTERM, Signal::SIGKILL] {
        let scratch = Scratch::new();
        let mut job = conversation(&scratch);
        // Taken, so that it stays open: the program must not end for lack of input.
        let _input = job.running.0.stdin.take();
        kill(job.running.pid(), signal).unwrap();
        assert_eq!(job.next_byte(), None);
    }
}

//! A Linux program behind `gdbserver`.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;

use super::bench::{fixture, start_server};
use crate::attach::Peer;
use crate::support::{Running, Scratch, Verified, installed, test_target};

/// Starts `program` under the server, and verifies it as if it were `claimed`.
fn verify(
    scratch: &Scratch,
    program: &Path,
    claimed: &Path,
    requirements: &str,
    options: &[&str],
) -> (Running, Verified) {
    let mut server = scratch.command("gdbserver");
    server
        .args(["--once", "127.0.0.1:0"])
        .arg(program)
        .stdout(File::create(scratch.path("printed")).unwrap());
    let (server, port) = start_server(&mut server, "Listening on port ");
    scratch.write("test.req.toml", requirements);
    let mut command = scratch.reqprobe_command();
    command
        .args(["remote", "--json", "report.json", &format!("127.0.0.1:{port}")])
        .arg(claimed)
        .args(options);
    let output = scratch.execute(&mut command);
    let saved = fs::read(scratch.path("report.json")).unwrap_or(b"null".into());
    (server, Verified { output, report: serde_json::from_slice(&saved).unwrap() })
}

#[test]
fn threads_signals_children_and_jumps_are_followed() {
    if !installed("gdbserver") {
        return;
    }
    let scratch = Scratch::new();
    let program = scratch.compile("gcc", &test_target("served/busy.c"), &["-fPIE", "-pie"]);
    let requirements = fixture("served/busy.req.toml");
    let (mut server, run) =
        verify(&scratch, &program, &program, &requirements, &["--allow-changes"]);
    run.assert_as_commented(&requirements);
    assert_eq!(run.report["target"]["status"], 7, "{}", run.output.stderr);
    server.wait();
    assert_eq!(scratch.read("printed"), "total 106, sensor 42\n");
}

#[test]
fn a_program_runs_on_after_an_early_end_or_a_refusal() {
    if !installed("gdbserver") {
        return;
    }
    let scratch = Scratch::new();
    let other =
        scratch.compile("gcc", &scratch.write("other.c", "void add(void) {} int main() {}"), &[]);
    let program = scratch.compile("gcc", &test_target("served/busy.c"), &[]);
    let requirements = r#"
        [[requirement]]
        id = "ADD"
        contract = [{ in = "add", post = "true" }]
        verification = [{ step = [{ in = "add", when = "$calls == 30" }] }]"#;
    for (claimed, status, said) in [(&program, 0, "was left running"), (&other, 2, "does not run")]
    {
        let (mut server, run) =
            verify(&scratch, &program, claimed, requirements, &["--until-passed"]);
        assert!(
            run.output.status == Some(status) && run.output.stderr.contains(said),
            "{}",
            run.output.stderr
        );
        server.wait();
        assert_eq!(scratch.read("printed"), "total 106, sensor 0\n");
    }
}

#[test]
fn a_hit_counts_once_whether_a_handler_returns_to_it_or_jumps_out() {
    if !installed("gdbserver") {
        return;
    }
    let scratch = Scratch::new();
    let program = scratch.compile("gcc", &test_target("served/faults.c"), &["-O2"]);
    let requirements = r#"
        [[requirement]]
        id = "LOAD" # passed entered=3
        contract = [{ in = "load", pre = "from != null" }]"#;
    verify(&scratch, &program, &program, requirements, &[]).1.assert_as_commented(requirements);
}

#[test]
fn the_programs_own_sigtrap_outlasts_probes() {
    if !installed("gdbserver") {
        return;
    }
    let scratch = Scratch::new();
    let program = scratch.compile("gcc", &test_target("served/traps.c"), &[]);
    let requirements = r#"
        [[requirement]]
        id = "WORK" # passed entered=106
        contract = [{ in = "work", post = "true" }]"#;
    let (mut server, run) = verify(&scratch, &program, &program, requirements, &[]);
    run.assert_as_commented(requirements);
    server.wait();
    assert_eq!(scratch.read("printed"), scratch.execute(&mut scratch.command(&program)).stdout);
}

#[test]
fn a_handler_from_before_the_attach_outlasts_probes() {
    if !installed("gdbserver") {
        return;
    }
    let scratch = Scratch::new();
    let blocks = "#include <signal.h>\n\
        static void on_trap(int signal) {}\n\
        __attribute__((constructor)) static void set_up(void) {\n\
            signal(SIGTRAP, on_trap); sigset_t set = {1 << (SIGTRAP - 1)}; sigprocmask(SIG_BLOCK, &set, 0);\n\
        }";
    let blocks = scratch.write("blocks.c", blocks);
    let program =
        scratch.compile("gcc", &test_target("processes/echo.c"), &[blocks.to_str().unwrap()]);
    let mut peer = Peer::start(&mut scratch.command(&program));
    let pid = peer.running.pid().to_string();
    let signals = || {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        let lines =
            status.lines().filter(|line| line.starts_with("SigBlk") || line.starts_with("SigCgt"));
        lines.map(str::to_owned).collect::<Vec<_>>()
    };
    let before = signals();

    let mut server = scratch.command("gdbserver");
    server.args(["--once", "--attach", "127.0.0.1:0", &pid]);
    let (_server, port) = start_server(&mut server, "Listening on port ");
    scratch.write("test.req.toml", "[[requirement]]\nid = 'A'\ncontract = { in = 'answer' }");
    let mut command = scratch.reqprobe_command();
    command.args(["remote", "--until-passed", &format!("127.0.0.1:{port}")]).arg(&program);
    let mut running = Running::start(command.stderr(Stdio::piped()));
    let mut log = BufReader::new(running.0.stderr.take().unwrap()).lines();
    assert!(log.any(|line| line.unwrap().starts_with("verifying")));
    peer.assert_answers();
    assert_eq!(running.wait().code(), Some(0));
    peer.assert_answers();
    assert_eq!(signals(), before);
}

#[test]
fn a_library_that_was_replaced_on_disk_gets_no_probes() {
    if !installed("gdbserver") {
        return;
    }
    let scratch = Scratch::new();
    let build_library = |text| {
        let built = scratch.compile("gcc", &scratch.write("value.c", text), &["-shared", "-fPIC"]);
        fs::rename(built, scratch.path("libvalue.so")).unwrap();
    };
    build_library("int value(void) { return 1; }");
    let library = scratch.path("libvalue.so");
    let flags = ["-Wl,--no-as-needed", library.to_str().unwrap()];
    let program = scratch.compile("gcc", &test_target("processes/echo.c"), &flags);
    let mut peer = Peer::start(&mut scratch.command(&program));
    build_library("int before(int n) { return n * 3; } int value(void) { return 2; }");

    let mut server = scratch.command("gdbserver");
    server.args(["--once", "--attach", "127.0.0.1:0", &peer.running.pid().to_string()]);
    let (_server, port) = start_server(&mut server, "Listening on port ");
    scratch.write("test.req.toml", "[[requirement]]\nid = 'A'\ncontract = { in = 'answer' }");
    let mut command = scratch.reqprobe_command();
    command.args(["remote", "--timeout", "1s", &format!("127.0.0.1:{port}")]).arg(&program);
    let output = scratch.execute(&mut command);
    let said = output.stdout + &output.stderr;
    assert!(said.contains("libvalue.so has been replaced"), "{said}");
    peer.assert_answers();
}

#[test]
fn writes_are_judged() {
    if !installed("gdbserver") {
        return;
    }
    let scratch = Scratch::new();
    let program = crate::data::build_places(&scratch, "gcc", "-O0");
    let alone = scratch.execute(&mut scratch.command(&program)).stdout;
    for requirements in crate::data::parts("data/places.req.toml") {
        let (mut server, run) = verify(&scratch, &program, &program, &requirements, &[]);
        run.assert_as_commented(&requirements);
        server.wait();
        assert_eq!(scratch.read("printed"), alone);
    }
}

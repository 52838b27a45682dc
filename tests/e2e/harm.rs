//! The target behaves as it would alone, whatever it does and whatever happens to us.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, Uid};

use crate::attach::{Attached, Peer};
use crate::support::{Scratch, test_target, verify_fixture};

const WORK: &str = "requirement = { id = 'R', contract = { in = 'work', post = '$result > 0' } }";

fn build(scratch: &Scratch, compiler: &str, name: &str, source: &str, flags: &[&str]) {
    scratch.compile(compiler, &scratch.write(&format!("{name}.c"), source), flags);
}

#[test]
fn pads_keep_off_a_small_stack_and_out_of_the_way_of_the_heap() {
    for flags in [&["-no-pie"][..], &["-static"], &["-pie", "-fPIE"]] {
        let verified = verify_fixture("gcc", "harm/fibre.c", &[flags, &["-Wl,-z,now"]].concat());
        assert!(verified.output.stdout.starts_with("0 bytes damaged"));
    }
}

#[test]
fn a_process_that_limits_its_address_space_gets_back_what_pads_have_taken() {
    let scratch = Scratch::new();
    scratch.compile("gcc", &test_target("harm/limited.c"), &[]);
    let contracts = "{ in = 'work', post = '$result == n + 1' }, { in = 'work', takes = '..=1h' }";
    scratch.write("p.req.toml", format!("requirement = {{ id = 'R', contract = [{contracts}] }}"));
    for how in ["setrlimit", "prlimit", "raw"] {
        let output = scratch.reqprobe(&["run", "--json", "report.json", "./limited", how]);
        assert_eq!(output.status, Some(0), "{how}: {}", output.stderr);
        let report: serde_json::Value = serde_json::from_str(&scratch.read("report.json")).unwrap();
        for verification in report["requirements"][0]["verifications"].as_array().unwrap() {
            let step = &verification["steps"][0];
            assert!(step["entered"] == 600 && step["left"] == 600, "{how}: {step}");
        }
    }
}

#[test]
fn a_time_out_ends_although_its_call_is_restarted_again_and_again() {
    verify_fixture("gcc", "harm/waits.c", &[]);
}

#[test]
fn a_blocking_transfer_is_cut_short_only_by_a_handler() {
    let output = verify_fixture("gcc", "harm/transfers.c", &[]).output;
    assert_eq!(output.stdout.matches("whole, status 0").count(), 5, "{}", output.stdout);
}

#[test]
fn a_transfer_may_finish_before_its_thread_is_let_go() {
    let scratch = Scratch::new();
    let program = scratch.compile("gcc", &test_target("harm/draining.c"), &[]);
    scratch.write("p.req.toml", WORK);
    let mut peer = Peer::start(&mut scratch.command(program));
    let mut attached = Attached::start(&scratch, &peer.running.pid().to_string(), &[]);
    attached.await_probes();
    peer.assert_answers();
    kill(attached.reqprobe.pid(), Signal::SIGINT).unwrap();
    attached.finish();
    assert_eq!(peer.next_byte(), Some(b'y'));
}

#[test]
fn a_query_harms_neither_a_small_stack_nor_a_lock_that_it_waits_for() {
    let output = verify_fixture("gcc", "harm/queries.c", &["-Wl,-z,now"]).output;
    assert_eq!(output.stdout, "2 items, damaged: 0\n");
}

#[test]
fn sigpipe_is_ignored_just_if_the_caller_ignores_it() {
    let source = "#include <signal.h>\nint work(int n) { return n; }
        int main(void) { work(1); return signal(SIGPIPE, SIG_DFL) == SIG_IGN ? 7 : 0; }";
    let scratch = Scratch::new();
    build(&scratch, "gcc", "p", source, &[]);
    scratch.write("p.req.toml", WORK);
    for (action, status) in [("''", 7), ("-", 0)] {
        let script = format!("trap {action} PIPE; \"$0\" run --pass-status -- ./p");
        let output = scratch.execute(scratch.command("sh").args([
            "-c",
            &script,
            env!("CARGO_BIN_EXE_reqprobe"),
        ]));
        assert_eq!(output.status, Some(status), "{}", output.stderr);
    }
}

#[test]
fn a_daemon_that_fails_is_red_and_a_wrapper_hides_no_status() {
    let source = r#"#include <unistd.h>
        int work(int n) { return n; }
        int main(int count, char **words) {
            int first = getpid();
            if (count > 1 && fork()) return 0;
            while (count > 1 && getppid() == first) {}
            return work(3);
        }"#;
    let scratch = Scratch::new();
    build(&scratch, "gcc", "p", source, &[]);
    scratch.write("p.req.toml", WORK);
    for (command, status) in [(&["./p", "daemon"][..], 1), (&["sh", "-c", "./p; true"], 0)] {
        let output = scratch.reqprobe(&[&["run", "--program", "p", "--"], command].concat());
        let is_told = output.stderr.contains("exited with status 3");
        assert!(output.status == Some(status) && is_told, "{}", output.stderr);
    }
}

each_compiler!(a_query_that_throws_gives_back_its_locks: gxx, clangxx, rustc);
fn a_query_that_throws_gives_back_its_locks(compiler: &str) {
    let source = if compiler == "rustc" { "harm/panics.rs" } else { "harm/locks.cpp" };
    let verified = verify_fixture(compiler, source, &[]);
    assert!(!verified.output.stderr.contains("panicked at"), "{}", verified.output.stderr);
}

each_compiler!(a_sanitized_program_checks_itself_for_leaks: gcc, clang);
fn a_sanitized_program_checks_itself_for_leaks(compiler: &str) {
    let source = r#"#include <pthread.h>
        #include <sanitizer/lsan_interface.h>
        #include <stdio.h>
        #include <stdlib.h>
        #include <unistd.h>
        int work(int n) { return n; }
        void *idle(void *unused) { for (;;) pause(); }
        void *lose(void *unused) { for (int i = 0; i < 9; i++) unused = malloc(99); return 0; }
        int main(int count, char **words) {
            pthread_t thread;
            pthread_create(&thread, 0, idle, 0);
            if (*words[1] == 'l') pthread_create(&thread, 0, lose, 0), pthread_join(thread, 0);
            if (*words[1] == 'c') __lsan_do_recoverable_leak_check();
            printf("worked %d\n", work(1));
        }"#;
    let scratch = Scratch::new();
    build(&scratch, compiler, "p", source, &["-fsanitize=address"]);
    build(&scratch, compiler, "other", source, &["-fsanitize=address", "-DOTHER", "-O1"]);
    scratch.write("p.req.toml", WORK);
    for (script, status, verdict) in [
        ("exec ./p tidy", 0, "passed "),
        ("exec ./p leaky", 1, "passed "),
        ("exec ./p checks", 0, "unknown "),
        ("./other tidy && ./p tidy", 0, "passed "),
    ] {
        let mut command = scratch.reqprobe_command();
        command.env_remove("ASAN_OPTIONS").args(["run", "--program", "p", "sh", "-c", script]);
        let output = scratch.execute(&mut command);
        let said = |part: &str| output.stderr.contains(part);
        assert!(
            said(&format!("exited with status {status}")) && said(verdict),
            "{}",
            output.stderr
        );
        assert_eq!(said("detected memory leaks"), status == 1, "{}", output.stderr);
        assert!(status == 1 || output.stdout.ends_with("worked 1\n"), "{script}");
    }
}

/// A command that runs without the privileges of root, with a copy of `reqprobe` that it can reach.
fn as_nobody(scratch: &Scratch) -> Command {
    // A program cannot be run while it is open for writing, as it would be in another test's fork.
    if !scratch.path("reqprobe").exists() {
        scratch.execute(scratch.command("cp").args([env!("CARGO_BIN_EXE_reqprobe"), "reqprobe"]));
    }
    fs::set_permissions(scratch.path(""), Permissions::from_mode(0o777)).unwrap();
    let mut command = scratch.command("env");
    if Uid::effective().is_root() {
        command.args(["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]);
    }
    command.args(["./reqprobe", "run"]);
    command
}

#[test]
fn a_program_that_closes_itself_to_us_runs_to_its_end() {
    let source = r#"#define _GNU_SOURCE
        #include <dlfcn.h>
        #include <stdio.h>
        #include <sys/prctl.h>
        #include <sys/syscall.h>
        #include <sys/wait.h>
        #include <unistd.h>
        int work(int n) { return n; }
        int main(int count, char **words) {
            int status = -1;
            for (int i = 1; i < 50; i++) work(i);
            prctl(PR_SET_DUMPABLE, 0);
            if (*words[1] == 'l' && !dlopen("libm.so.6", RTLD_NOW)) return 1;
            if ((*words[1] == 'r' ? syscall(SYS_fork) : fork()) == 0) _exit(work(7));
            wait(&status);
            printf("child %d, parent %d\n", status >> 8, work(1));
            return 3;
        }"#;
    let scratch = Scratch::new();
    build(&scratch, "gcc", "p", source, &[]);
    scratch.write("p.req.toml", WORK);
    for how in ["fork", "raw", "library"] {
        let output = scratch.execute(as_nobody(&scratch).args(["--pass-status", "./p", how]));
        assert_eq!(
            (output.stdout.as_str(), output.status),
            ("child 7, parent 1\n", Some(3)),
            "{how}"
        );
        assert!(output.stderr.starts_with("unknown "), "{}", output.stderr);
    }
}

#[test]
fn other_programs_get_their_privileges_and_may_trace() {
    let scratch = Scratch::new();
    let owner =
        "#include <unistd.h>\nint main(int count, char **_) { return geteuid() || count != 2; }";
    let debugger =
        "#include <sys/ptrace.h>\nint main(void) { return ptrace(PTRACE_TRACEME, 0, 0, 0); }";
    build(&scratch, "gcc", "owner", owner, &[]);
    build(&scratch, "gcc", "debugger", debugger, &[]);
    build(&scratch, "gcc", "p", "int work(void) { return 1; } int main(void) { work(); }", &[]);
    fs::set_permissions(scratch.path("owner"), Permissions::from_mode(0o4755)).unwrap();
    scratch.write("p.req.toml", WORK);
    let script = "./owner word; echo owner $?; ./debugger; echo debugger $?; ./p";
    let traced = scratch.execute(as_nobody(&scratch).args(["--program", "p", "sh", "-c", script]));
    let mut alone = scratch.command("env");
    alone.args(as_nobody(&scratch).get_args().take_while(|word| *word != "./reqprobe"));
    assert_eq!(traced.stdout, scratch.execute(alone.args(["sh", "-c", script])).stdout);
    assert_eq!(traced.status, Some(0), "{}", traced.stderr);
}

#[test]
fn a_debug_file_that_is_rewritten_takes_nothing_down() {
    let scratch = Scratch::new();
    scratch.compile("gcc", &test_target("processes/echo.c"), &[]);
    scratch.write(
        "echo.req.toml",
        "requirement = { id = 'R', contract = { in = 'answer', pre = false } }",
    );
    for command in ["--only-keep-debug echo small", "--strip-debug echo"] {
        scratch.execute(scratch.command("objcopy").args(command.split(' ')));
    }
    let contents = fs::read(scratch.path("small")).unwrap();
    // A large file is mapped, and a small one copied.
    for padding in [0, 9 << 20] {
        scratch.write("p.debug", [contents.clone(), vec![0; padding]].concat());
        scratch.execute(scratch.command("objcopy").args([
            "--add-gnu-debuglink=p.debug",
            "echo",
            "p",
        ]));
        let mut peer = Peer::start(&mut scratch.command("./p"));
        let mut attached = Attached::start(&scratch, &peer.running.pid().to_string(), &[]);
        attached.await_probes();
        scratch.write("p.debug", "");
        peer.assert_answers();
        kill(attached.reqprobe.pid(), Signal::SIGINT).unwrap();
        let (status, messages) = attached.finish();
        assert!(status == Some(1) && messages.contains("pre is false"), "{messages}");
        peer.assert_answers();
    }
}

fn survivor(scratch: &Scratch) -> Peer {
    if !scratch.path("survivor").exists() {
        scratch.compile("gcc", &test_target("harm/survivor.c"), &[]);
        let contract = "{ in = 'weigh', pre = 'n > 0', post = '$result == n * weight' }";
        scratch.write(
            "survivor.req.toml",
            format!("requirement = {{ id = 'R', contract = {contract} }}"),
        );
    }
    Peer::start(&mut scratch.command("./survivor"))
}

/// The tracer is reqprobe's only child.
fn tracer_of(attached: &Attached) -> Option<Pid> {
    let pid = attached.reqprobe.pid();
    let children = fs::read_to_string(Path::new(&format!("/proc/{pid}/task/{pid}/children")));
    children.ok()?.trim().parse().ok().map(Pid::from_raw)
}

#[test]
fn a_fatal_signal_to_the_tracer_restores_the_target_first() {
    let scratch = Scratch::new();
    let mut peer = survivor(&scratch);
    let code = peer.code();
    for signal in [Signal::SIGSEGV, Signal::SIGBUS, Signal::SIGABRT, Signal::SIGXCPU] {
        let mut attached = Attached::start(&scratch, &peer.running.pid().to_string(), &[]);
        attached.await_probes();
        kill(tracer_of(&attached).unwrap(), signal).unwrap();
        let (status, messages) = attached.finish();
        assert!(status == Some(1) && messages.contains(signal.as_str()), "{messages}");
        assert!(peer.code() == code, "{signal} left the code changed");
        peer.assert_answers();
    }
}

/// `REQPROBE_KILLS=200` makes the long versions of the tests that kill a tracer.
fn kills(usual: usize) -> usize {
    std::env::var("REQPROBE_KILLS").map_or(usual, |count| count.parse().unwrap())
}

fn survives_the_death_of_its_tracer(probes: &str, more: &str) {
    let (scratch, mut random, mut set_up) =
        (Scratch::new(), fastrand::Rng::with_seed(5), Duration::ZERO);
    scratch.write("more.req.toml", more);
    for turn in 0..kills(8) {
        let mut peer = survivor(&scratch);
        let (pid, code, start) = (peer.running.pid().to_string(), peer.code(), Instant::now());
        let mut attached = Attached::start(&scratch, &pid, &["--probes", probes]);
        // Every other round is cut short while the probes go in.
        if turn % 2 == 0 {
            attached.await_probes();
            set_up = start.elapsed();
            std::thread::sleep(Duration::from_micros(random.u64(..60_000)));
        } else {
            std::thread::sleep(set_up.mul_f64(0.5 + 0.6 * random.f64()));
        }
        tracer_of(&attached).into_iter().for_each(|tracer| kill(tracer, Signal::SIGKILL).unwrap());
        kill(attached.reqprobe.pid(), Signal::SIGKILL).unwrap();
        attached.finish();
        peer.assert_answers();
        let has_none = !more.contains("writes") || has_free_watchpoints(&peer);
        assert!(has_none, "turn {turn} left a watchpoint");
        if turn % 4 == 3 {
            // What the dead tracer has left does not mislead the next.
            let (status, messages) = Attached::start(&scratch, &pid, &["--until-passed"]).finish();
            assert_eq!(status, Some(0), "{messages}");
            peer.assert_answers();
        }
        // Once a thread has met one of them, no breakpoint is left.
        assert!(
            turn % 2 == 1 || peer.code().contains(&code[0]),
            "turn {turn} left the code changed"
        );
    }
}

#[test]
fn an_attached_process_survives_the_death_of_its_tracer_at_breakpoints() {
    survives_the_death_of_its_tracer("breakpoints", "");
}

#[test]
fn an_attached_process_survives_the_death_of_its_tracer_in_pads() {
    survives_the_death_of_its_tracer("pads", "");
}

const LOGGED: &str = "requirement = { id = 'L', contract = { in = 'weigh', takes = '..=1h' } }";

#[test]
fn an_attached_process_survives_the_death_of_its_tracer_in_pads_that_log() {
    survives_the_death_of_its_tracer("pads", LOGGED);
}

#[test]
fn a_process_that_blocks_all_signals_survives_the_death_of_its_tracer_with_a_full_log() {
    let (scratch, mut random) = (Scratch::new(), fastrand::Rng::with_seed(7));
    let program = scratch.compile("gcc", &test_target("harm/masked.c"), &[]);
    scratch.write("masked.req.toml", LOGGED);
    for _ in 0..kills(3) {
        let mut peer = Peer::start(&mut scratch.command(&program));
        let mut attached =
            Attached::start(&scratch, &peer.running.pid().to_string(), &["--probes", "auto"]);
        attached.await_probes();
        // After so many calls, the breakpoints have given way to a pad.
        peer.assert_answers();
        std::thread::sleep(Duration::from_micros(random.u64(..40_000)));
        kill(tracer_of(&attached).unwrap(), Signal::SIGKILL).unwrap();
        attached.finish();
        peer.assert_answers();
        // Threads that start now inherit the area of their creator.
        peer.running.0.stdin.as_mut().unwrap().write_all(b"t").unwrap();
        assert_eq!(peer.next_byte(), Some(b't'));
        peer.assert_answers();
    }
}

#[test]
fn an_attached_process_survives_the_death_of_its_tracer_at_watchpoints() {
    let contracts = "[{ writes = 'checks', post = '$value >= 0' }, { writes = 'rounds[0]' }]";
    let requirement = format!("requirement = {{ id = 'W', contract = {contracts} }}");
    survives_the_death_of_its_tracer("auto", &requirement);
}

/// Whether another run can have all four, in each thread.
fn has_free_watchpoints(peer: &Peer) -> bool {
    let scratch = Scratch::new();
    let contracts =
        [0, 1, 2, 3].map(|index| format!("{{ writes = 'rounds[{index}]' }}")).join(", ");
    scratch
        .write("all.req.toml", format!("requirement = {{ id = 'R', contract = [{contracts}] }}"));
    let pid = peer.running.pid().to_string();
    Attached::start(&scratch, &pid, &["--until-passed"]).finish().0 == Some(0)
}

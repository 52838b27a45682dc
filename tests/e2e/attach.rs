//! `reqprobe attach`: however it ends, the process goes on as it was.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigHandler, Signal, kill, signal};
use nix::unistd::Uid;
use serde_json::Value;

use crate::support::{Running, Scratch, TIME_OUT, probes, test_target};

pub const ECHO: &str = r#"
[[requirement]]
id = "waits"
contract = [{ in = "await_byte", post = "true" }]

[[requirement]]
id = "answers"
verification = [{ step = [{ in = "answer" }] }]
"#;

/// A process that answers each byte of its input.
pub struct Peer {
    pub running: Running,
}

impl Peer {
    pub fn start(command: &mut Command) -> Self {
        let running = Running::start(command.stdin(Stdio::piped()).stdout(Stdio::piped()));
        let mut peer = Self { running };
        peer.assert_answers();
        peer
    }

    pub fn next_byte(&mut self) -> Option<u8> {
        let output = self.running.0.stdout.as_mut().unwrap();
        let mut watched = [PollFd::new(output.as_fd(), PollFlags::POLLIN)];
        let limit = PollTimeout::try_from(TIME_OUT).unwrap();
        let mut attempts = std::iter::repeat_with(|| poll(&mut watched, limit));
        assert_eq!(attempts.find(|it| *it != Err(Errno::EINTR)), Some(Ok(1)), "it hangs");
        let mut byte = [0];
        output.read_exact(&mut byte).ok().map(|()| byte[0])
    }

    pub fn assert_answers(&mut self) {
        let _ = self.running.0.stdin.as_mut().unwrap().write_all(b"x");
        assert_eq!(self.next_byte(), Some(b'x'), "it ended: {}", self.running.wait());
    }

    fn file(&self, name: &str) -> String {
        format!("/proc/{}/{name}", self.running.pid())
    }

    /// The place and bytes of all executable memory.
    pub fn code(&self) -> Vec<(u64, Vec<u8>)> {
        let memory = File::open(self.file("mem")).unwrap();
        let read = |line: &str| {
            let (start, end) = line.split(' ').next().unwrap().split_once('-').unwrap();
            let [start, end] = [start, end].map(|it| u64::from_str_radix(it, 16).unwrap());
            let mut bytes = vec![0; (end - start) as usize];
            memory.read_exact_at(&mut bytes, start).unwrap();
            (start, bytes)
        };
        let maps = fs::read_to_string(self.file("maps")).unwrap();
        maps.lines().filter(|line| line.contains(" r-xp ")).map(read).collect()
    }
}

pub struct Attached {
    pub reqprobe: Running,
    messages: BufReader<std::process::ChildStderr>,
}

impl Attached {
    pub fn start(scratch: &Scratch, process: &str, options: &[&str]) -> Self {
        Self::start_with(scratch.reqprobe_command(), scratch, process, options)
    }

    fn start_with(
        mut command: Command,
        scratch: &Scratch,
        process: &str,
        options: &[&str],
    ) -> Self {
        let _ = fs::remove_file(scratch.path("report.json"));
        command
            .args(["attach", "--json", "report.json"])
            .args(options)
            .args(probes(options))
            .arg(process);
        // Under a script's `&` it would start with SIGINT ignored, and lose an early one.
        let heed_interrupts = || {
            // SAFETY: the default action runs none of our code.
            Ok(unsafe { signal(Signal::SIGINT, SigHandler::SigDfl) }.map(drop)?)
        };
        // SAFETY: the closure only makes a system call.
        unsafe { command.pre_exec(heed_interrupts) };
        let mut reqprobe = Running::start(command.stderr(Stdio::piped()));
        Self { messages: BufReader::new(reqprobe.0.stderr.take().unwrap()), reqprobe }
    }

    pub fn await_probes(&mut self) {
        let mut line = String::new();
        self.messages.read_line(&mut line).unwrap();
        assert!(line.starts_with("verifying"), "{line}");
    }

    /// The tracer shares standard error, so its end shows there even after reqprobe was killed.
    pub fn finish(mut self) -> (Option<i32>, String) {
        let status = self.reqprobe.wait().code();
        let mut messages = String::new();
        self.messages.read_to_string(&mut messages).unwrap();
        (status, messages)
    }
}

fn echo(scratch: &Scratch) -> (Peer, String) {
    scratch.write("echo.req.toml", ECHO);
    let program = scratch.compile("gcc", &test_target("processes/echo.c"), &[]);
    let peer = Peer::start(&mut scratch.command(program));
    let pid = peer.running.pid().to_string();
    (peer, pid)
}

fn report(scratch: &Scratch) -> Value {
    serde_json::from_str(&scratch.read("report.json")).unwrap()
}

#[test]
fn each_signal_ends_the_run_with_a_report() {
    let scratch = Scratch::new();
    let (mut peer, pid) = echo(&scratch);
    for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP] {
        let mut attached = Attached::start(&scratch, &pid, &[]);
        attached.await_probes();
        peer.assert_answers();
        peer.assert_answers();
        kill(attached.reqprobe.pid(), signal).unwrap();
        let (status, messages) = attached.finish();
        assert_eq!(status, Some(0), "{signal}: {messages}");
        assert_eq!(report(&scratch)["target"]["end"], "detached");
        peer.assert_answers();
    }
}

#[test]
fn a_process_that_is_no_longer_dumpable_is_let_go_before_it_forks() {
    let scratch = Scratch::new();
    let unprivileged = |program: &Path| {
        let mut command = scratch.command("env");
        if Uid::effective().is_root() {
            command.args(["setpriv", "--bounding-set=-all", "--inh-caps=-all"]);
        }
        command.arg(program);
        command
    };
    scratch.write("echo.req.toml", ECHO);
    let program = scratch.compile("gcc", &test_target("processes/private.c"), &[]);
    let mut peer = Peer::start(&mut unprivileged(&program));
    let reqprobe = unprivileged(Path::new(env!("CARGO_BIN_EXE_reqprobe")));
    let mut attached =
        Attached::start_with(reqprobe, &scratch, &peer.running.pid().to_string(), &[]);
    attached.await_probes();
    peer.assert_answers();
    let (status, messages) = attached.finish();
    assert!(status == Some(1) && messages.contains("ceased to be dumpable"), "{messages}");
    peer.assert_answers();
}

#[test]
fn a_process_that_ends_keeps_its_name_and_is_not_blamed_for_what_came_before() {
    let scratch = Scratch::new();
    let (mut peer, pid) = echo(&scratch);
    let mock = "mock = { call = [{ in = 'main' }, { in = 'answer' }] }";
    scratch.write("echo.req.toml", format!("[[requirement]]\nid = 'R'\n{mock}"));
    let mut attached = Attached::start(&scratch, &pid, &[]);
    attached.await_probes();
    peer.assert_answers();
    drop(peer.running.0.stdin.take());
    let (_, messages) = attached.finish();
    for part in ["echo exited with status 0", "unknown   R", "if others had come before it"] {
        assert!(messages.contains(part), "{messages}");
    }
}

#[test]
fn a_node_that_was_entered_before_the_attach_is_not_left() {
    let scratch = Scratch::new();
    let (mut peer, _) = echo(&scratch);
    while !fs::read_to_string(peer.file("stat")).unwrap().contains(") S ") {
        std::thread::sleep(Duration::from_millis(1));
    }
    let by_name = scratch.path("echo");
    let mut attached = Attached::start(&scratch, by_name.to_str().unwrap(), &["--until-passed"]);
    attached.await_probes();
    peer.assert_answers();
    attached.finish();
    let requirements = &report(&scratch)["requirements"];
    let waits = &requirements[0]["verifications"][0]["steps"][0];
    assert_eq!((&waits["entered"], &waits["left"]), (&0.into(), &0.into()));
    assert_eq!(requirements[1]["verdict"], "passed");
    peer.assert_answers();
}

#[test]
fn a_second_tracer_is_told_of_the_first() {
    let scratch = Scratch::new();
    let (mut peer, pid) = echo(&scratch);
    let mut first = Attached::start(&scratch, &pid, &[]);
    first.await_probes();
    let (status, messages) = Attached::start(&scratch, &pid, &[]).finish();
    assert_eq!(status, Some(2));
    assert!(messages.contains("already"), "{messages}");
    peer.assert_answers();
}

/// `REQPROBE_ATTACHES=200` makes this the long version.
#[test]
fn a_busy_process_survives_attaches_that_end_at_any_moment() {
    let attaches = std::env::var("REQPROBE_ATTACHES").map_or(16, |count| count.parse().unwrap());
    let scratch = Scratch::new();
    let requirements = r#"
        [[requirement]]
        id = "calls"
        contract = [{ in = "probe", post = "true" }, { in = "probe", takes = "..=1h" }]
        protocol.transition = [{ in = "probe", from = "*", to = "init" }]
    "#;
    scratch.write("server.req.toml", requirements);
    let source =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("probes/tests/ptrace/programs/server.c");
    let mut server = Peer::start(&mut scratch.command(scratch.compile("gcc", &source, &["-w"])));
    let (pid, code) = (server.running.pid().to_string(), server.code());
    let mut random = fastrand::Rng::with_seed(3);
    let mut set_up = Duration::ZERO;
    let endings = [None, Some(Signal::SIGINT), Some(Signal::SIGTERM), Some(Signal::SIGKILL)];
    for (turn, ending) in endings.into_iter().cycle().take(attaches).enumerate() {
        let timeout = format!("{}ms", random.u32(1..60));
        let options = if ending.is_none() { &["--timeout", &timeout][..] } else { &[] };
        let start = std::time::Instant::now();
        let mut attached = Attached::start(&scratch, &pid, options);
        if let Some(signal) = ending {
            // Every other round is cut short while reqprobe starts and its probes go in.
            if turn / 4 % 2 == 0 {
                attached.await_probes();
                set_up = start.elapsed();
                std::thread::sleep(Duration::from_micros(random.u64(..40_000)));
            } else {
                std::thread::sleep(set_up.mul_f64(random.f64()));
            }
            kill(attached.reqprobe.pid(), signal).unwrap();
        }
        let (status, messages) = attached.finish();
        assert_ne!(status, Some(2), "{messages}");
        server.assert_answers();
        assert!(server.code() == code, "attach {turn} left the code changed: {messages}");
    }
}

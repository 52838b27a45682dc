use std::io::{Read, Write};
use std::os::unix::fs::FileExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use reqprobe_probes::target::ptrace::{Launch, PtraceError, PtraceTarget, Refusal, find_process};
use reqprobe_probes::target::{End, Stop, Target};

use crate::support::{Program, Run, isolated};

struct Server {
    child: Child,
    pid: i32,
}

impl Server {
    fn start(program: &Program, arguments: &[&str]) -> Self {
        let mut command = Command::new(&program.path);
        let child =
            command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut server = Self { pid: child.id() as i32, child };
        server.assert_healthy();
        server
    }

    fn assert_healthy(&mut self) {
        self.child.stdin.as_mut().unwrap().write_all(b"x").unwrap();
        self.child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    }

    /// The place and bytes of all executable memory.
    fn code(&self) -> Vec<(u64, Vec<u8>)> {
        let memory = std::fs::File::open(format!("/proc/{}/mem", self.pid)).unwrap();
        let maps = std::fs::read_to_string(format!("/proc/{}/maps", self.pid)).unwrap();
        let read = |line: &str| {
            let (start, end) = line.split(' ').next().unwrap().split_once('-').unwrap();
            let [start, end] = [start, end].map(|it| u64::from_str_radix(it, 16).unwrap());
            let mut bytes = vec![0; (end - start) as usize];
            memory.read_exact_at(&mut bytes, start).unwrap();
            (start, bytes)
        };
        maps.lines().filter(|line| line.contains(" r-xp ")).map(read).collect()
    }

    fn await_state(&self, state: &str) {
        let stat = || std::fs::read_to_string(format!("/proc/{}/stat", self.pid)).unwrap();
        while !stat().contains(&format!(") {state} ")) {
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    /// Attaches, takes some hits, and detaches with or without a thread held.
    fn visit(&mut self, program: &Program, hits: u32) {
        let mut run = Run::new(PtraceTarget::attach(self.pid).unwrap(), program, &["probe"]);
        for remaining in (0..hits).rev() {
            let (thread, _) = run.next_hit().expect("the server lives");
            if remaining > 0 || hits.is_multiple_of(2) {
                run.target.resume(thread.id).unwrap();
            }
        }
        assert_eq!(run.target.finish().unwrap(), End::Detached);
        self.assert_healthy();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[test]
fn a_busy_process_is_left_as_it_was() {
    isolated(|| {
        let program = Program::build("server.c", &[]);
        let mut server = Server::start(&program, &[]);
        let before = server.code();
        for turn in 0..40 {
            server.visit(&program, turn * 7);
            assert!(server.code() == before);
        }
    });
}

#[test]
fn a_process_whose_first_thread_has_ended_can_be_attached() {
    isolated(|| {
        let program = Program::build("server.c", &[]);
        let mut server = Server::start(&program, &["without its first thread"]);
        server.await_state("Z");
        server.visit(&program, 100);
    });
}

#[test]
fn a_child_that_is_ending_at_the_detach_is_handed_to_its_parent() {
    isolated(|| {
        let program = Program::build("family.c", &[]);
        let mut server = Server::start(&program, &["slow_children"]);
        let mut target = PtraceTarget::attach(server.pid).unwrap();
        server.child.stdin.as_mut().unwrap().write_all(b"x").unwrap();
        loop {
            match target.next_stop().unwrap() {
                Stop::Modules { thread, .. } | Stop::Forked { child: thread, .. } => {
                    target.resume(thread.id).unwrap();
                }
                Stop::ThreadEnded(_) => break,
                _ => {}
            }
        }
        assert_eq!(target.finish().unwrap(), End::Detached);
        server.child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    });
}

#[test]
fn a_stopped_process_stays_stopped() {
    isolated(|| {
        let program = Program::build("family.c", &[]);
        let mut command = Command::new("sh");
        command.args(["-c", "echo; exec cat"]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let child = command.spawn().unwrap();
        let mut server = Server { pid: child.id() as i32, child };
        server.child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        kill(Pid::from_raw(server.pid), Signal::SIGSTOP).unwrap();
        server.await_state("T");
        let mut run = Run::new(PtraceTarget::attach(server.pid).unwrap(), &program, &[]);
        run.target.waker()();
        run.run_on();
        drop(run);
        server.await_state("T");
        kill(Pid::from_raw(server.pid), Signal::SIGCONT).unwrap();
        server.assert_healthy();
    });
}

#[test]
fn a_refusal_names_its_cause() {
    isolated(|| {
        let first = PtraceTarget::launch(Launch { program: "true".into(), ..Launch::default() });
        let pid = first.as_ref().unwrap().pid();
        let refusal = |pid| match PtraceTarget::attach(pid) {
            Err(PtraceError::Refused { reason, .. }) => reason,
            other => panic!("{:?}", other.err()),
        };
        let second = std::thread::spawn(move || refusal(pid)).join().unwrap();
        assert!(matches!(second, Refusal::Traced { .. }));
        assert!(matches!(PtraceTarget::attach(i32::MAX), Err(PtraceError::NoSuchProcess(_))));
    });
}

#[test]
fn a_name_must_fit_exactly_one_process() {
    isolated(|| {
        let program = Program::build("family.c", &[]);
        let name = program.path.file_name().unwrap().to_str().unwrap();
        assert!(matches!(find_process(name, &[]), Err(PtraceError::NoSuchName { .. })));
        let first = PtraceTarget::launch(program.launch("nap")).unwrap();
        assert_eq!(find_process(name, &[]).unwrap(), first.pid());
        assert_eq!(find_process(program.path.to_str().unwrap(), &[]).unwrap(), first.pid());
        let second = PtraceTarget::launch(program.launch("three")).unwrap();
        let listing = find_process(name, &[]).unwrap_err().to_string();
        assert!(listing.contains(&format!("{}  {} three", second.pid(), program.path.display())));
        assert_eq!(find_process(name, &[first.pid()]).unwrap(), second.pid());
    });
}

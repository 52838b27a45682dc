use std::io::Read;
use std::os::fd::AsRawFd;

use reqprobe_probes::target::ptrace::{Launch, PtraceTarget};
use reqprobe_probes::target::{End, Stop, Target};

use crate::support::{directory, isolated};

fn output_of(program: &str, arguments: &[&str], launch: Launch) -> String {
    let (mut reader, writer) = std::io::pipe().unwrap();
    let args = arguments.iter().map(Into::into).collect();
    let launch = Launch { program: program.into(), args, stdout: Some(writer.into()), ..launch };
    let mut target = PtraceTarget::launch(launch).unwrap();
    loop {
        match target.next_stop().unwrap() {
            Stop::Modules { thread, .. } | Stop::Forked { child: thread, .. } => {
                target.resume(thread.id).unwrap();
            }
            Stop::Ended(end) => break assert_eq!(end, End::Exited(0)),
            _ => {}
        }
    }
    let mut text = String::new();
    reader.read_to_string(&mut text).unwrap();
    text
}

#[test]
fn signals_are_as_the_launch_says_and_not_as_ours() {
    isolated(|| {
        let masks =
            |launch| output_of("grep", &["-E", "Sig(Blk|Ign)", "/proc/self/status"], launch);
        assert_eq!(masks(Launch::default()), format!("SigBlk:\t{0:016x}\nSigIgn:\t{0:016x}\n", 0));
        let launch = Launch { blocked_signals: 0x210, ignored_signals: 0x1, ..Launch::default() };
        assert_eq!(masks(launch), format!("SigBlk:\t{:016x}\nSigIgn:\t{:016x}\n", 0x210, 0x1));
    });
}

#[test]
fn only_the_named_descriptors_are_passed_on() {
    isolated(|| {
        let (kept, leaky) = nix::unistd::pipe().unwrap();
        let script = format!(
            "cd /proc/self/fd; test -e {} && ! test -e {} && echo ok",
            kept.as_raw_fd(),
            leaky.as_raw_fd()
        );
        let launch = Launch { descriptors: vec![kept.as_raw_fd()], ..Launch::default() };
        assert_eq!(output_of("sh", &["-c", &script], launch), "ok\n");
    });
}

#[test]
fn directory_environment_and_terminal_are_set() {
    isolated(|| {
        let terminal = nix::pty::openpty(None, None).unwrap();
        let launch = Launch {
            directory: Some(directory()),
            env: Some(vec![("GREETING".into(), "a=b c".into())]),
            stdin: Some(terminal.slave),
            controlling_terminal: true,
            ..Launch::default()
        };
        let output = output_of("sh", &["-c", ": </dev/tty && echo $PWD $GREETING $HOME"], launch);
        assert_eq!(output, format!("{} a=b c\n", directory().display()));
    });
}

#[test]
fn a_failure_to_start_names_its_cause() {
    isolated(|| {
        let error = |launch| PtraceTarget::launch(launch).err().unwrap().to_string();
        let missing = Launch { program: "./nowhere".into(), ..Launch::default() };
        assert!(error(missing).starts_with("cannot start ./nowhere: No such file"));
        let directory = Some("/nowhere".into());
        let astray = Launch { program: "true".into(), directory, ..Launch::default() };
        assert!(error(astray).contains("working directory"));
    });
}

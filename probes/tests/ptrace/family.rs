use std::collections::BTreeMap;
use std::time::Duration;

use reqprobe_probes::machine::Register;
use reqprobe_probes::target::ptrace::Launch;
use reqprobe_probes::target::{End, Target};

use crate::support::{Program, Run, isolated, scenes};

scenes! { "family.c":
    hundreds_of_threads_share_a_probe: "crowd", ["probe"];
    the_first_thread_may_end_first: "first_ends", ["probe"];
    children_of_every_kind_are_followed: "children", ["probe"];
    any_thread_may_exec: "thread_execs", ["probe", "spin"];
    a_process_may_exit_while_threads_stand_at_breakpoints: "exit_amid_threads", ["probe", "spin"];
}

fn shell(script: String) -> Launch {
    Launch { program: "sh".into(), args: vec!["-c".into(), script.into()], ..Launch::default() }
}

#[test]
fn a_daemon_is_followed_after_its_parent_has_ended() {
    isolated(|| {
        let program = Program::build("family.c", &[]);
        Run::launch(program.launch("daemonise"), &program, &["probe"])
            .expect(End::Exited(4), "probe");
    });
}

#[test]
fn a_wrapper_script_s_grandchild_is_seen() {
    isolated(|| {
        let program = Program::build("family.c", &[]);
        let script = format!("(env {} three; true) | cat; exit 6", program.path.display());
        Run::launch(shell(script), &program, &["probe"]).expect(End::Exited(6), "probe");
    });
}

#[test]
fn an_unrelated_background_program_is_left_running() {
    isolated(|| {
        let program = Program::build("family.c", &[]);
        let (input, gate) = std::io::pipe().unwrap();
        let script = "exec 3<&0; (cat <&3; echo survived) &".to_owned();
        let launch = Launch { stdin: Some(input.into()), ..shell(script) };
        let mut run = Run::launch(launch, &program, &[]);
        run.run_on();
        assert_eq!(run.end, Some(End::Exited(0)));
        drop(gate);
        assert_eq!(run.output(), "survived\n");
    });
}

#[test]
fn breakpoints_may_come_and_go_while_another_thread_forks() {
    isolated(|| {
        let program = Program::build("family.c", &[]);
        let mut run = Run::launch(program.launch("forks_amid_threads"), &program, &["spin"]);
        let mut armed = false;
        while let Some((thread, _)) = run.next_hit() {
            let probe = run.address(thread, "probe");
            armed = !armed;
            match armed {
                true => run.target.set_breakpoint(thread.space, probe).unwrap(),
                false => run.target.clear_breakpoint(thread.space, probe).unwrap(),
            }
            run.target.resume(thread.id).unwrap();
        }
        assert_eq!((run.end.take(), &*run.output()), (Some(End::Exited(0)), "40\n"));
    });
}

#[test]
fn no_thread_starves() {
    isolated(|| {
        let program = Program::build("family.c", &[]);
        let mut run =
            Run::launch(program.launch("exit_amid_threads"), &program, &["probe", "spin"]);
        let mut hits = BTreeMap::new();
        // The first thread is kept at its probe, so the others spin for as long as we like.
        while hits.len() < 9 || hits.values().filter(|&&count| count >= 100).count() < 8 {
            let (thread, address) = run.next_hit().unwrap();
            *hits.entry(thread.id).or_insert(0) += 1;
            if address == program.symbol("spin") {
                run.target.resume(thread.id).unwrap();
            }
        }
        assert_eq!(run.target.finish().unwrap(), End::Stopped);
        assert!(!std::path::Path::new(&format!("/proc/{}", run.target.pid())).exists());
    });
}

#[test]
fn pausing_loses_no_hit_and_shows_true_addresses() {
    isolated(|| {
        let program = Program::build("family.c", &[]);
        let mut run =
            Run::launch(program.launch("exit_amid_threads"), &program, &["probe", "spin"]);
        while let Some((thread, _)) = run.next_hit() {
            run.target.resume(thread.id).unwrap();
            let lowest = run.biases[&thread.space].0;
            for paused in run.target.pause().unwrap() {
                let pc = run.target.register(paused.id, Register::PC);
                assert!(pc.is_err() || pc.unwrap() > lowest.into(), "scratch lies below");
            }
            run.target.unpause().unwrap();
        }
        run.expect(End::Exited(0), "probe");
    });
}

#[test]
fn only_the_lower_bound_of_the_clock_leaves_out_stopped_time() {
    isolated(|| {
        let program = Program::build("family.c", &[]);
        let mut run = Run::launch(program.launch("nap"), &program, &["probe"]);
        let (thread, _) = run.next_hit().unwrap();
        let before = run.target.clock().unwrap();
        std::thread::sleep(Duration::from_millis(20));
        let held = run.target.clock().unwrap();
        assert_eq!(held.least, before.least);
        assert!(held.most - before.most >= Duration::from_millis(20));
        run.target.resume(thread.id).unwrap();
        run.next_hit().unwrap();
        assert!(run.target.clock().unwrap().most - held.most >= Duration::from_millis(50));
    });
}

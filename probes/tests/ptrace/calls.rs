use std::time::Duration;

use reqprobe_probes::machine::Register;
use reqprobe_probes::target::{CallError, End, Target, Thread};

use crate::support::{Program, Run, isolated};
use harness::installed;

const RAX: Register = Register(0);
const RSI: Register = Register(4);
const RDI: Register = Register(5);
const XMM0: Register = Register(17);
const AMPLE: Duration = Duration::from_secs(30);

/// The program checks afterwards that its registers, red zone and `errno` are unchanged.
fn unnoticed(calls: impl FnOnce(&mut Run, Thread)) {
    if !installed("c++") {
        return;
    }
    isolated(|| {
        let program = Program::build("queries.cpp", &[]);
        let mut run = Run::launch(program.launch(""), &program, &["stop_here", "probed"]);
        let (thread, _) = run.next_hit().unwrap();
        calls(&mut run, thread);
        run.target.resume(thread.id).unwrap();
        assert_eq!(run.next_hit(), None);
        assert_eq!(run.end, Some(End::Exited(0)));
    });
}

#[test]
fn a_call_gives_its_result_and_meets_no_breakpoint() {
    unnoticed(|run, thread| {
        let (add, halve) = (run.address(thread, "add"), run.address(thread, "halve"));
        let sum = run.target.call(thread.id, add, &[(RDI, 40), (RSI, 1)], &[RAX], AMPLE);
        assert_eq!(sum.unwrap(), [42]);
        let half =
            run.target.call(thread.id, halve, &[(XMM0, 5f64.to_bits().into())], &[XMM0], AMPLE);
        assert_eq!(f64::from_bits(half.unwrap()[0] as u64), 2.5);
    });
}

#[test]
fn a_call_that_does_not_return_is_cut_off() {
    unnoticed(|run, thread| {
        let mut failure = |name, limit| {
            let function = run.address(thread, name);
            run.target.call(thread.id, function, &[], &[], limit).unwrap_err()
        };
        for (name, signal) in
            [("crash", "SIGSEGV"), ("overflows", "SIGSEGV"), ("aborts", "SIGABRT")]
        {
            assert!(
                matches!(failure(name, AMPLE), CallError::Crashed(it) if it == signal),
                "{name}"
            );
        }
        assert!(matches!(failure("throws", AMPLE), CallError::Threw));
        assert!(matches!(failure("exits", AMPLE), CallError::Forbidden("exit")));
        assert!(matches!(failure("forks", AMPLE), CallError::Forbidden(_)));
        for (name, limit) in ["spins", "sleeps"].repeat(10).into_iter().zip(5000..) {
            assert!(matches!(failure(name, Duration::from_micros(limit)), CallError::TimedOut(_)));
        }
    });
}

#[test]
fn a_function_that_timed_out_is_not_tried_again() {
    unnoticed(|run, thread| {
        let (function, limit) = (run.address(thread, "spins_if"), Duration::from_millis(5));
        // The second call would return at once.
        for spins in [1, 0] {
            let outcome = run.target.call(thread.id, function, &[(RDI, spins)], &[], limit);
            assert!(matches!(outcome, Err(CallError::TimedOut(_))), "{outcome:?}");
        }
    });
}

#[test]
fn a_panic_is_cut_off_before_its_hook() {
    isolated(|| {
        for edition in ["--edition=2015", "--edition=2024"] {
            let program = Program::build("panics.rs", &[edition]);
            let mut run = Run::launch(program.launch(""), &program, &["panics"]);
            let (thread, _) = run.next_hit().unwrap();
            let function = run.address(thread, "panics");
            let outcome = run.target.call(thread.id, function, &[(RDI, 1)], &[], AMPLE);
            assert!(matches!(outcome, Err(CallError::Threw)), "{outcome:?}");
            run.target.resume(thread.id).unwrap();
            run.run_on();
            assert_eq!(run.output(), "panicking: false\n");
        }
    });
}

use reqprobe_probes::target::End;

use crate::support::{Program, Run, isolated, scenes};

scenes! { "signals.c":
    a_timer_loses_and_doubles_no_hit: "timer", ["probe"];
    a_fault_shows_its_true_address_and_a_retry_is_no_hit: "faults", ["load"];
    a_handler_can_skip_the_instruction: "skipped", ["illegal"];
    a_restarted_system_call_is_one_hit: "restarted", ["wait_for_byte"];
    queued_signals_keep_their_order_and_values: "queued", ["probe"];
    a_trap_handler_outlasts_threads_that_block_signals: "own_traps", ["probe"];
    a_blocked_trap_stays_blocked_and_pending: "blocked_trap", ["probe"];
    an_ignored_trap_stays_ignored: "ignored_trap", ["probe"];
    ignored_signals_neither_end_nor_prolong_a_wait: "ignored_signal", ["probe"];
    job_control_still_ends_a_wait: "stopped_in_a_wait", ["probe"];
    a_stopped_child_stays_stopped_until_continued: "job_control", ["probe"];
}

#[test]
fn a_crash_at_a_breakpoint_ends_the_run() {
    isolated(|| {
        let program = Program::build("signals.c", &[]);
        let mut run = Run::launch(program.launch("crash"), &program, &["load"]);
        run.run_on();
        assert_eq!(run.end, Some(End::Signalled("SIGSEGV".into())));
        assert_eq!(run.hits[&program.symbol("load")], 1);
    });
}

use std::io::Write;

use iced_x86::{Code, Decoder, DecoderOptions};
use reqprobe_probes::address::FileAddress;
use reqprobe_probes::machine::Register;
use reqprobe_probes::target::ptrace::Launch;
use reqprobe_probes::target::{End, Target};

use crate::support::{Program, Run, isolated};

/// Puts a breakpoint on every instruction of `tour`, once the scene has been set.
fn tour(scene: &str, flags: &[&str]) {
    let program = Program::build("instructions.c", flags);
    let (input, mut gate) = std::io::pipe().unwrap();
    let launch = Launch { stdin: Some(input.into()), ..program.launch(scene) };
    let mut run = Run::launch(launch, &program, &[]);
    let (wake, pid) = (run.target.waker(), run.target.pid());
    std::thread::spawn(move || {
        let call = || std::fs::read_to_string(format!("/proc/{pid}/syscall")).unwrap();
        while !call().starts_with("0 0x0 ") {
            std::thread::sleep(std::time::Duration::from_millis(2));
        }
        wake();
    });
    run.run_on();

    let (&space, &bias) = run.biases.first_key_value().unwrap();
    let (start, code) = (program.symbol("tour"), program.code("tour"));
    let instructions: Vec<_> =
        Decoder::with_ip(64, code, start.0, DecoderOptions::NONE).into_iter().collect();
    for address in instructions.iter().map(|it| it.ip()).chain([program.symbol("probe").0]) {
        run.target.set_breakpoint(space, bias.loaded(FileAddress(address))).unwrap();
    }
    let mut seen = vec![0; code.len()];
    run.target.read(space, bias.loaded(start), &mut seen).unwrap();
    assert_eq!(seen, code, "breakpoints are hidden from reads");
    gate.write_all(b"x").unwrap();

    run.expect(End::Exited(0), "probe");
    for instruction in instructions {
        let hits = run.hits.get(&FileAddress(instruction.ip())).copied().unwrap_or(0);
        let expected = if instruction.code() == Code::Ud2 { 0 } else { 50 };
        assert_eq!(hits, expected, "{:?} at {:#x}", instruction.code(), instruction.ip());
    }
}

#[test]
fn every_kind_of_instruction_runs_once() {
    isolated(|| tour("plain", &[]));
}

#[test]
fn every_kind_of_instruction_runs_once_amid_signals() {
    isolated(|| tour("interrupted", &["-static"]));
}

#[test]
fn a_sandbox_gets_no_system_call_of_ours() {
    isolated(|| tour("sandboxed", &["-no-pie"]));
}

#[test]
fn setting_the_program_counter_skips_the_instruction() {
    isolated(|| {
        let program = Program::build("family.c", &[]);
        let mut run = Run::launch(program.launch("three"), &program, &["probe"]);
        let (thread, _) = run.next_hit().unwrap();
        let sp = run.target.register(thread.id, Register(7)).unwrap();
        let mut caller = [0; 8];
        let top = reqprobe_probes::address::Address(sp as u64);
        run.target.read(thread.space, top, &mut caller).unwrap();
        run.target.set_register(thread.id, Register(7), sp + 8).unwrap();
        run.target
            .set_register(thread.id, Register::PC, u64::from_le_bytes(caller).into())
            .unwrap();
        run.target.resume(thread.id).unwrap();
        run.run_on();
        assert_eq!((run.hits[&program.symbol("probe")], &*run.output()), (3, "2\n"));
    });
}

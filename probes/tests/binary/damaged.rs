//! Damaged files may give errors and wrong names, but no panic and no hang.

use std::sync::mpsc;
use std::time::Duration;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use reqprobe_probes::binary::{Binary, Die};
use reqprobe_probes::machine::Register;

use crate::frames::Snapshot;
use crate::support::Workshop;
use harness::installed;

const ROUNDS: usize = 150;

fn visit(die: Die<'_>) {
    _ = (
        die.path(),
        die.declared_at(),
        die.ranges(),
        die.type_of().and_then(Die::definition),
        die.is_optimised(),
    );
    die.children().for_each(visit);
}

/// Asks everything, and tells whether there were functions to ask about.
fn exercise(binary: &Binary) -> bool {
    _ = (
        binary.require_debug_info(),
        binary.function_names(),
        binary.source_files(""),
        binary.build_id(),
    );
    _ = (
        binary.find_statics("opened"),
        binary.find_types("Disk"),
        binary.functions_in_lines("stores.cpp", 10..=40),
    );
    _ = ["put(int)", "~Disk", "larger", "nothing"].map(|name| binary.find_functions(name, None));
    let functions = binary.find_functions("*", None).unwrap_or_default();
    for function in &functions {
        let at = function.entry;
        _ = (
            binary.line_rows(function.ranges[0].clone()),
            binary.frame_rule(at),
            binary.call_sites(at),
        );
        _ = (binary.folded_with(function), binary.pointer_at(at), binary.import_name(at));
        binary.die(function.die).into_iter().for_each(visit);
        Snapshot {
            registers: vec![(Register::PC, at.0), (Register(7), 0)],
            stack_start: 0,
            stack: vec![1; 64],
        }
        .backtrace(binary);
    }
    !functions.is_empty()
}

#[test]
fn random_damage_is_survived() {
    if !installed("g++") || !installed("clang++") {
        return;
    }
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let shop = Workshop::new();
        let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
        let mut below = |limit: usize| random.next_u32() as usize % limit;
        let mut readable = 0;
        for compiler in ["g++ -g", "clang++ -gdwarf-4 -O1"] {
            shop.build(&format!("{compiler} stores.cpp"));
            let whole = std::fs::read(shop.path("program")).unwrap();
            for round in 0..ROUNDS {
                let mut bytes = whole.clone();
                for _ in 0..1 << below(7) {
                    bytes[below(whole.len())] = [0, 0xff, below(256) as u8][below(3)];
                }
                if round % 20 == 0 {
                    bytes.truncate(below(whole.len()));
                }
                std::fs::write(shop.path("damaged"), bytes).unwrap();
                readable += usize::from(
                    Binary::open(shop.path("damaged")).is_ok_and(|binary| exercise(&binary)),
                );
            }
        }
        sender.send(readable).unwrap();
    });
    assert!(receiver.recv_timeout(Duration::from_secs(300)).unwrap() > ROUNDS / 2);
}

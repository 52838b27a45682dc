//! Protocols, mocks and stubs on a real program, and protocols on their own.

use std::fs;

use crate::support::{Scratch, test_target};

each_compiler!(planted_faults_are_found_and_explained: gcc, clang);
fn planted_faults_are_found_and_explained(compiler: &str) {
    let scratch = Scratch::new();
    let program = scratch.compile(compiler, &test_target("interfaces/link.c"), &[]);
    let requirements = fs::read_to_string(test_target("interfaces/link.req.toml")).unwrap();
    let verified = scratch.verify(&program, &requirements, &[]);
    verified.assert_as_commented(&requirements);
    assert_eq!(verified.output.stdout, "100/0 -1/7 100/0 polls=2\n");
    for part in [
        "channel_send is not allowed in state init, for channel = 0x",
        "allowed there: channel_open",
        "the program ended in state open",
        "> channel_close   channel_open",
        "quality is a percentage",
        "link_quality returned -1 and set *noise = $calls + 5 in 1 of 3 calls",
        "link_ready returned false in 2 of",
    ] {
        assert!(verified.output.stderr.contains(part), "{part}\n{}", verified.output.stderr);
    }
}

const STACK: &str = r#"[[requirement]]
id = "STACK/1"

[[requirement.protocol]]
final = "init"
vars = { depth = { range = "0..=2" } }
invariant = "$state == init ==> $depth == 0"
transition = [
  { in = "push", from = "*", to = "used", set = { depth = "$depth + 1" } },
  { in = "pop", from = "used", when = "$depth > 1", set = { depth = "$depth - 1" } },
  { in = "pop", from = "used", when = "$depth == 1", to = "init", set = { depth = 0 } },
]
"#;

#[test]
fn check_prints_a_table_with_the_shortest_way_to_each_fault() {
    let scratch = Scratch::new();
    scratch.write("s.req.toml", STACK);
    let output = scratch.reqprobe(&["check", "--diagrams", "drawn"]);
    let table = "\
failed    STACK/1  protocol  3 states explored  s.req.toml:4
  passed    unreachable state
  passed    transition that never fires
  passed    two transitions that both fit
  failed    variable out of range
            at push in used ($depth = 2), $depth would become 3, outside 0..=2  s.req.toml:9
              0  (start)  -> init  $depth = 0  s.req.toml:4
              1  push     -> used  $depth = 1  s.req.toml:9
              2  push     -> used  $depth = 2  s.req.toml:9
  passed    no way to a final state
  passed    invariant $state == init ==> $depth == 0
";
    assert!(output.status == Some(1) && output.stdout.contains(table), "{output:?}");
    assert!(scratch.read("drawn/STACK_1.puml").contains("s0 --> s1 : push"));
}

#[test]
fn check_passes_a_sound_protocol_only_if_it_can_finish() {
    let scratch = Scratch::new();
    scratch.write(
        "s.req.toml",
        STACK.replace(r#"from = "*","#, r#"from = "*", when = "$depth < 2","#),
    );
    assert_eq!(scratch.reqprobe(&["check"]).status, Some(0));
    let output = scratch.reqprobe(&["check", "--max-states", "2"]);
    assert_eq!(output.status, Some(1));
    assert!(
        output.stdout.contains("could not finish") && !output.stdout.contains("passed"),
        "{output:?}"
    );
}

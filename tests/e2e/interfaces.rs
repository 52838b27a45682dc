//! Protocols on their own.

use crate::support::Scratch;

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

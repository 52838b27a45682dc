use std::path::Path;

use crate::scenario::tests::{executions, parse};
use crate::scenario::{Diagram, Library};

/// Each message as `SENDER>RECEIVER:LABEL`.
pub(super) fn messages(diagram: &Diagram) -> Vec<String> {
    let describe = |arrow: u32| {
        let name = |end: Option<usize>| end.map_or("", |actor| diagram.actors[actor].as_str());
        let ends = diagram.arrows[arrow as usize];
        format!("{}>{}:{}", name(ends.from), name(ends.to), diagram.labels[ends.label as usize])
    };
    diagram.sites.iter().map(|site| describe(site.arrow)).collect()
}

fn read(text: &str) -> Vec<String> {
    messages(&parse(text).unwrap_or_else(|error| panic!("{text}: {error}")))
}

#[test]
fn every_arrow_style_is_one_message() {
    let rightwards = r"-> --> ->> -->> -\ -\\ -/ --// ->x ->o o->o x-> -x -->X x- -_> <-> <-->o -[#red]> -[#0000FF]-> ->(10) --->";
    for arrow in rightwards.split(' ') {
        assert_eq!(read(&format!("A {arrow} B : m")), ["A>B:m"], "{arrow}");
    }
    for arrow in r"<- <-- <<- \- \\-- /- //-- x<- o<- o\\-- <-[#red]- (10)<-".split(' ') {
        assert_eq!(read(&format!("A {arrow} B : m")), ["B>A:m"], "{arrow}");
    }
}

#[test]
fn messages_are_read_as_people_write_them() {
    for (line, expected) in [
        ("A->B:m", "A>B:m"),
        ("A->other:m", "A>other:m"),
        ("x -> o : m", "x>o:m"),
        ("A ->x : m", "A>x:m"),
        ("A -> A : think", "A>A:think"),
        ("[-> A : found", ">A:found"),
        ("[o<- A : lost", "A>:lost"),
        ("A ->x] : lost", "A>:lost"),
        ("A ->[ : lost", "A>:lost"),
        ("]-> A : found", ">A:found"),
        ("A -> B [[https://example.invalid{tip}]] : m", "A>B:m"),
        ("?-> A : short", ">A:short"),
        ("A -> B ++ #gold : call(a: 1) -> b", "A>B:call(a: 1) -> b"),
        ("A --> B --++ : m", "A>B:m"),
        ("& A -> B ** : m", "A>B:m"),
        ("{start} A -> B : m", "A>B:m"),
        (
            "\"Traffic manager\" -> \"Flug\\ngerät\" as F : take\\noff",
            "Traffic manager>Flug gerät:take off",
        ),
        ("A -> B : <color:red>**stop**</color> /' why '/", "A>B:stop"),
        ("A -> B : \"it's Vec<S>\"", "A>B:it's Vec<S>"),
        ("database -> end : note", "database>end:note"),
        ("A --> B", "A>B:A->B"),
    ] {
        assert_eq!(read(line), [expected]);
    }
}

#[test]
fn decoration_changes_nothing() {
    let text = "\u{feff}words before\r\n@startuml name\r\n!theme plain\n!$tint = \"#eee\"\n\
        skinparam sequence {\n ArrowColor red\n}\nskinparam monochrome true\n<style>\nnote {\n}\n</style>\n\
        title\n A -> B : title\nend title\nheader page\ncenter footer foot\nautonumber 10\nhide footbox\n\
        box \"Ground\" #eee\n  Actor \"The pilot\" as P #red\n  participant C as \"Control\" order 1\nend box\n\
        participant D <<drone>> [\n =Drone\n]\n' P -> C : comment\n/' P -> C : one\nP -> C : two '/\n\
        == Start ==\nP -> C : go\nactivate C #gold\nnote left : P -> C : aside\n\
        note over P, C #aqua\n  P -> C : inside\n  end\nend note\n/ hnote over C : idle\n\
        note over C #back:red\n{{\nnote left\nend note\n}}\nP -> C : inside\nend note\n\
        rnote over \"a:b\"\n x\nendrnote\n...later...\n|||\nP -[hidden]> C\nGROUP handshake\n\
        \tALT#gold #blue fine\n create control X\n C -> X : make\n Else\n \"The pilot\" -> D : wave\n D ++\n D--\n end alt\nend\n\
        deactivate C\ndestroy X\n{a} <-> {b} : 5 s\nlegend right\n A -> B : key\nendlegend\nnewpage\n@enduml\nafter";
    assert_eq!(read(text), ["The pilot>Control:go", "Control>X:make", "The pilot>D:wave"]);
}

#[test]
fn only_its_alias_names_an_actor() {
    let diagram =
        parse("participant \"Pump\" as P\nP -> A : a\nPump -> B : b\nnote over C : c").unwrap();
    assert_eq!(diagram.actors, ["Pump", "A", "Pump", "B", "C"]);
    assert_eq!(executions(&diagram, 2), [["a", "b"], ["b", "a"]]);
}

#[test]
fn a_message_to_several_is_one_that_touches_them_all() {
    assert_eq!(executions(&parse("A -> B & C : a\nC -> D : b").unwrap(), 9), [["a", "b"]]);
}

#[test]
fn a_plain_group_needs_no_end() {
    assert_eq!(read("group setup\nA -> B : a"), ["A>B:a"]);
}

#[test]
fn a_guard_with_a_pointer_is_no_message() {
    assert_eq!(read("alt o->ready\nA -> B : a\nelse x->late\nA -> B : b\nend"), ["A>B:a", "A>B:b"]);
}

#[test]
fn return_answers_the_latest_open_call() {
    let text = "A -> B ++ : a\nB -> C : b\nactivate C\nC -> D : c\nalt\nreturn d\nelse\nreturn e\nend\nreturn f";
    // PlantUML draws the second operand as if it followed the first.
    assert_eq!(read(text)[3..], ["C>B:d", "B>A:e", "A>B:f"]);
    assert_eq!(read("A -> B : a\nB ++\nB -> C : b\nC ++\nC --\nreturn c")[2], "B>A:c");
    assert_eq!(read("autoactivate on\nA -> B : a\nB -> C : b\nC --> B : c\nreturn d")[3], "B>A:d");
    assert_eq!(read("A -> B : a\nreturn b")[1], "B>A:b");
}

#[test]
fn faults_are_named_with_their_line() {
    for (text, expected) in [
        ("A -> B : a\nneg oops\nend", "test.puml:2: the operator `neg` is not supported"),
        ("group strict [always]\nend", ":1: the operator `strict`"),
        ("\n\nlop 3\nend", ":3: unknown operator `lop` (did you mean `loop`?)"),
        ("alt\nloop\nend", ":1: this fragment has no `end`"),
        ("end", ":1: this `end` closes nothing"),
        ("opt\nend\nelse", ":3: this `else` is in no fragment"),
        ("group\nelse", ":1: this fragment has no `end`"),
        ("A -> B, C : m", ":1: this line cannot be read as a message"),
        ("note left\nA -> B : m", ":1: this block is not closed"),
        ("/' open\nA -> B : m", ":1: this comment is not closed"),
        ("@startuml\nA -> B : m", ":1: this diagram has no `@enduml`"),
        (&"break\nend\n".repeat(201), ":401: the diagram has more than 200 `break`s"),
        (
            &("loop\nA -> B : a\n".repeat(30) + &"break\nend\nend\n".repeat(30)),
            "than 1000000 parts",
        ),
        ("return x", ":1: this `return` has no message to answer"),
        (&"opt\n".repeat(101), ":101: the diagram has more than 100 levels"),
        (&(0..129).map(|at| format!("actor P{at}\n")).collect::<String>(), "more than 128 actors"),
    ] {
        let error = parse(text).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

pub(super) fn open(files: &[(&str, &str)], path: &str) -> Result<Diagram, String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("parts")).unwrap();
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    let library = Library::open(&folder.path().join(Path::new(path)));
    library.and_then(|mut it| it.only()).map_err(|error| error.to_string())
}

#[test]
fn a_ref_finds_its_diagram_and_joins_the_actors() {
    let main = "@startuml\n!include style.iuml\nref over C, D : Take off\nref over C\n  landing gear\nend ref\n\
        ref over C : local\n@enduml\n@startuml local\nD -> C : done\n@enduml";
    let files = [
        ("main.puml", main),
        ("style.iuml", "skinparam shadowing false\nparticipant \"Control\" as C"),
        ("start.puml", "title Take off\nparticipant Control as X\nX -> D : up"),
        ("landing_gear.puml", "C -> C : fold"),
    ];
    assert!(open(&files, "main.puml").unwrap_err().contains("main.puml#local"));
    let diagram = open(&files, "main.puml#main").unwrap();
    assert_eq!(messages(&diagram), ["Control>D:up", "Control>Control:fold", "D>Control:done"]);
    assert_eq!(executions(&diagram, 3), [["up", "fold", "done"]]);
}

#[test]
fn a_ref_in_prose_is_left_out_and_one_in_a_circle_is_an_error() {
    let files = [
        ("a.puml", "ref over A : b"),
        ("b.puml", "\nref over A : a.puml"),
        ("c.puml", "ref over A : see chapter 3\nA -> B : m"),
    ];
    let cycle = open(&files, "a.puml").unwrap_err();
    assert!(
        cycle.contains("b.puml:2: these diagrams refer to each other in a cycle: a -> b -> a"),
        "{cycle}"
    );
    let prose = open(&files, "c.puml").unwrap();
    assert_eq!(executions(&prose, 9), [["m"]]);
    assert!(
        prose.left_out()[0]
            .ends_with("c.puml:1: no diagram is named `see chapter 3`, so this `ref` was left out")
    );
}

#[test]
fn references_that_multiply_are_refused() {
    let level = |at: usize| {
        format!("@startuml d{at}\n{}@enduml\n", format!("ref over A : d{}\n", at + 1).repeat(9))
    };
    let text = (0..30).map(level).collect::<String>()
        + "@startuml d30\n== "
        + &"-".repeat(9_000)
        + "\n@enduml";
    assert!(open(&[("a.puml", &text)], "a.puml#d0").unwrap_err().contains("has more than"));
}

#[test]
fn a_pasted_space_is_named() {
    let fault = parse("A\u{200b}-> B : m").err().map(|error| error.to_string());
    assert!(fault.as_ref().is_some_and(|it| it.contains("no-break")), "{fault:?}");
}

use std::fs;

use super::*;
use crate::model::{On, States};

const EVERYTHING: &str = r#"
version = 1
queries = ["level"]

[event]
asked = { in = "request", when = "id > 0", per = "id", on = "leave" }

[[stub]]
in = "read"
returns = -1
set = { "*out" = "Some(7)" }

[[requirement]]
id = "R"
title = "All six kinds"
source = { document = "m.capella", element = "e", fingerprint = "f" }
suspect = { reason = "reworded", title = "Five kinds" }
contract = [{ line = "a.c:4", post = "level(t) == old(level(t))", message = "kept" }]
mock = [{ call = [{ in = "flush", times = 2, returns = "()" }] }]
property = [{ holds = "never asked" }, { ltl = "G asked", within = "1.5s" }]
scenario = [{ diagram = "flight.puml", holds = ["never asked"] }]

[[requirement.verification]]
step = [
  { in = "send", at = "put(...)", nth = 2, capture = { z = "a", text = "b" } },
  { in = "take", post = "$result == $text", within = "200ms" },
]

[[requirement.protocol]]
final = "init"
vars = { depth = { range = "1..4" } }
invariant = "$state == open ==> $depth > 1"
transition = [
  { in = "open", from = ["init", "open"], to = "open", set = { depth = "$depth + 1" } },
  { in = "close", from = "*", to = "init" },
]
"#;

fn faults(body: &str) -> Vec<String> {
    let loaded = load_text("t.req.toml", &format!("[[requirement]]\nid = \"R\"\n{body}"));
    loaded.diagnostics.iter().map(ToString::to_string).collect()
}

#[test]
fn reads_every_kind_however_the_file_was_saved() {
    for text in [EVERYTHING.to_owned(), format!("\u{feff}{}", EVERYTHING.replace('\n', "\r\n"))] {
        let loaded = load_text("specs/t.req.toml", &text);
        assert_eq!(loaded.diagnostics, []);
        let (file, requirement) = loaded.requirements().next().unwrap();
        assert_eq!(file.event("asked").unwrap().on, On::Leave);
        assert_eq!(*file.stubs[0].returns.as_ref().unwrap().text, "-1");
        assert_eq!(
            file.resolve(&*requirement.scenarios[0].diagram),
            Path::new("specs/flight.puml")
        );
        assert_eq!(requirement.id.span.to_string(), "specs/t.req.toml:14");
        let steps = &requirement.verifications[0].steps;
        assert_eq!(steps[0].node.to_string(), "`put(...)` #2 in send");
        assert_eq!(*steps[0].captures[0].name, "z");
        assert_eq!(steps[1].within.as_ref().unwrap().as_millis(), 200);
        let protocol = &requirement.protocols[0];
        assert_eq!((protocol.variables[0].range.clone(), protocol.variables[0].start), (1..=3, 1));
        assert!(matches!(protocol.transitions[1].from, States::All));
    }
}

#[test]
fn each_fault_is_told_once_with_its_way_out() {
    for (body, words) in [
        (r#"contract = [{ in = "f", precondition = "x" }]"#, "did you mean `pre`"),
        (r#"contract = [{ function = "f" }]"#, "did you mean `in`"),
        (r#"contract = [{ at = "x++" }]"#, "needs `in` or `line`"),
        (r#"contract = [{ in = "f", line = "a.c:1" }]"#, "cannot be combined"),
        (r#"contract = [{ line = 42 }]"#, "login.c:42"),
        (r#"contract = [{ line = "a.c:4:2" }]"#, "login.c:42"),
        (r#"contract = [{ in = "f", at = "x", nth = 0 }]"#, "1 or more"),
        (r#"contract = [{ in = "f", at = "x", post = "$result" }]"#, "`in` alone"),
        (r#"contract = [{ in = "f", pre = "old(x)" }]"#, "`post`"),
        (r#"contract = [{ in = "f", pre = "x == "a"" }]"#, "single quotes"),
        (r#"contract = ["f"]"#, "must be a table"),
        (r#"verification = [{ steps = [{ in = "f" }] }]"#, "did you mean `step`"),
        (r#"verification = [{ step = [] }]"#, "at least one"),
        (r#"verification = [{ step = [{ in = "f", within = "1s" }] }]"#, "first step"),
        (r#"verification = [{ step = [{ in = "f" }, { in = "g", within = 5 }] }]"#, "200ms"),
        (
            r#"verification = [{ step = [{ in = "f", capture = { a = "+" } }, { in = "g", pre = "$a" }] }]"#,
            "a value",
        ),
        (
            r#"verification = [{ step = [{ in = "f", capture = { time = "x" } }] }]"#,
            "already has a meaning",
        ),
        (r#"mock = [{ call = [{ in = "f", at = "x", returns = 1 }] }]"#, "whole function"),
        (r#"protocol = [{ transition = [{ in = "f" }] }]"#, "needs `from`"),
        (
            r#"protocol = [{ transition = [{ in = "f", from = "*", set = { n = 1 } }] }]"#,
            "no variable `n`",
        ),
        (
            r#"protocol = [{ transition = [{ in = "f", from = "inti" }] }]"#,
            "only once (did you mean `init`",
        ),
        (
            r#"protocol = [{ invariant = '$state != "x"', transition = [{ in = "f", from = "*" }] }]"#,
            "no state `x`",
        ),
        (r#"property = [{ holds = "a", ltl = "b" }]"#, "not both"),
        (r#"queries = ["f"]"#, "top of the file"),
        ("title =\u{a0}'x'", "no-break"),
        ("```toml", "Markdown"),
        ("title = 5", "in quotes"),
    ] {
        let faults = faults(body);
        assert!(
            faults.len() == 1
                && faults[0].starts_with("t.req.toml:3: ")
                && faults[0].contains(words),
            "{body}: {faults:?}"
        );
    }
    assert!(load_text("t", "version = 2").diagnostics[0].message.contains("not 2"));
}

#[test]
fn sound_parts_survive_so_that_their_faults_can_be_found_too() {
    let loaded = load_text(
        "t",
        "[[requirement]]\ntitel = ''\ncontract = [{ in = 'f', pre = '>', post = 'x' }]",
    );
    assert_eq!(loaded.diagnostics.len(), 3);
    assert!(loaded.files[0].requirements[0].contracts[0].conditions.post.is_some());
    assert!(loaded.into_result().is_err());
}

#[test]
fn errors_point_through_quotes_and_escapes() {
    for written in [
        r#""s == \"\u00e9\" && ?""#,
        r#"'s == "\\" && ?'"#,
        "\"\"\"\r\na && \\\r\n   b &&\r\n ?\"\"\"",
    ] {
        let text = format!(
            "[[requirement]]\nid = 'R'\n[[requirement.contract]]\nin = 'f'\npre = {written}"
        );
        let at = text.find('?').unwrap();
        let expected = SourceFile::new("t", text.as_str()).span(at..at).place();
        assert_eq!(
            load_text("t", &text).diagnostics[0].place.as_deref(),
            Some(&expected),
            "{written}"
        );
    }
}

#[test]
fn folders_are_searched_and_ids_are_unique_across_files() {
    let folder = tempfile::tempdir().unwrap();
    for (path, text) in [
        ("a.req.toml", "[[requirement]]\nid = 'A'"),
        ("deep down/B.REQ.TOML", "\n[[requirement]]\nid = 'A'"),
        (".hidden/c.req.toml", "!"),
        ("target/CACHEDIR.TAG", ""),
        ("target/d.req.toml", "!"),
        ("Cargo.toml", "!"),
    ] {
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    #[cfg(unix)]
    std::os::unix::fs::symlink(folder.path(), folder.path().join("loop")).unwrap();
    let loaded = load(&[folder.path().to_owned(), folder.path().join("a.req.toml")]);
    assert_eq!((loaded.files.len(), loaded.diagnostics.len()), (2, 1));
    let error = loaded.diagnostics[0].to_string();
    assert!(error.contains("B.REQ.TOML:3") && error.contains("a.req.toml:2"), "{error}");
}

#[test]
fn unreadable_input_names_its_cause() {
    let folder = tempfile::tempdir().unwrap();
    let fault = |name: &str| load(&[folder.path().join(name)]).diagnostics[0].to_string();
    assert!(fault("").contains("no *.req.toml"));
    assert!(fault("absent").contains("cannot read"));
    fs::write(folder.path().join("latin"), b"#\n# gr\xf6\xdfe").unwrap();
    assert!(fault("latin").contains("latin:2: the file's encoding is not UTF-8"));
    fs::write(folder.path().join("mac"), "[[requirement]]\rid = 'A'\r").unwrap();
    assert!(fault("mac").contains("carriage return alone"));
}

fn with_parents(parents: &[(&str, &str)]) -> Loaded {
    let entry = |(id, parents): &(&str, &str)| {
        format!("[[requirement]]\nid = '{id}'\nparents = {parents}\n")
    };
    load_text("a.req.toml", &parents.iter().map(entry).collect::<String>())
}

#[test]
fn a_cycle_of_parents_is_an_error_and_an_unknown_parent_a_warning() {
    let diamond = with_parents(&[("D", "['B', 'C']"), ("B", "'A'"), ("C", "['A']"), ("A", "[]")]);
    assert_eq!(diamond.diagnostics, []);

    let cycle = with_parents(&[("Z", "'A'"), ("A", "'B'"), ("B", "'C'"), ("C", "'A'")]);
    let error = cycle.into_result().unwrap_err()[0].to_string();
    assert!(
        error.starts_with("a.req.toml:12: `C` is a part of itself: C -> A -> B -> C"),
        "{error}"
    );
    assert!(with_parents(&[("A", "'A'")]).has_errors());

    let slip = with_parents(&[("SYS-1", "[]"), ("A", "'SYS1'"), ("B", "'SYS1'")]);
    let [warning] = &slip.diagnostics[..] else { panic!("{:?}", slip.diagnostics) };
    assert!(!warning.is_error() && warning.to_string().contains("did you mean `SYS-1`?"));
}

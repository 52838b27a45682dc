//! Each expected result is what PlantUML 1.2026.5 draws, unless the test says otherwise.

use crate::scenario::plantuml::tests::{messages, open};
use crate::scenario::tests::parse;

fn labels(text: &str) -> String {
    let diagram = parse(text).unwrap_or_else(|error| panic!("{text}: {error}"));
    let labels = messages(&diagram).into_iter().map(|it| it.replacen("A>B:", "", 1));
    labels.collect::<Vec<_>>().join("|")
}

#[test]
fn lines_continue_and_comments_go_first() {
    for (text, expected) in [
        ("A -> B : store the\\n\\\nvalue", "store the value"),
        ("A -> B : a\nnote over A : sent \\\nB -> A : ack", "a"),
        ("A -> B : a \\\\\nA -> B : b \\ \nA -> B : c \\\n' aside\nd", "a \\|b \\|c d"),
        ("' comment \\\nA -> B : a\nA -> B : b", "b"),
        ("/' one\ntwo '/ A -> B : a\n/' three '/\nA -> B : b /' c '/\n/' d '/ A -> B : e", "b|e"),
        ("/' a '/ A -> B : b /' c '/", ""),
        ("/// @startuml\n/// A -> B : a\n/// @enduml", "a"),
        ("' @startuml old\n@startuml\n@startuml\nA\u{a0}-> B : a\n@enduml", "a"),
    ] {
        assert_eq!(labels(text), expected, "{text}");
    }
}

#[test]
fn variables_and_macros_replace_whole_words() {
    for (text, expected) in [
        ("!define PEER B\nA -> PEER : PEER PEERS x_PEER\\nPEER", "B PEERS x_PEER B"),
        ("!define F(a, b=\"z\") a##_x b\nA -> B : F(1) F(\"u,v\", (c,d)) F", "1_x z u,v_x (c,d) F"),
        ("!$a ?= 1\n!$a ?= 2\n!$ab = 3\nA -> B : $a $ab $abc x$a $a$ab", "1 3 $abc x1 13"),
        ("!$a = 7 - 2 - -1\n!$b = 7 / 2 * (1 + 2)\n!$c = x + 1\nA -> B : $a $b $c", "6 9 x1"),
        ("!$a = 1\n!undef $a\nA -> B : $a", "$a"),
        (
            "!definelong TWO(x)\nA -> B : x\nA -> B : x again\n!enddefinelong\nTWO(go)",
            "go|go again",
        ),
        (
            "!$j = {\n\"a\": [5, {\"b\": \"c\"}]\n}\nA -> B : $j.a[0] $j.a[1].b %size($j.a).",
            "5 c 2.",
        ),
        (
            "A -> B : %upper(\"a\")%newline()%substr(\"hello\", 1, 2) %strpos(\"abc\", \"c\")",
            "A el 2",
        ),
    ] {
        assert_eq!(labels(text), expected, "{text}");
    }
}

#[test]
fn conditions_and_loops_choose_lines() {
    for (text, expected) in [
        ("!if 1 > 2\n!if 1\nA -> B : a\n!else\nA -> B : b\n!endif\n!else\nA -> B : c\n!endif", "c"),
        (
            "!$m = \"y\"\n!if $m == \"x\"\nA -> B : a\n!elseif ($m == \"y\") && 1\nA -> B : b\n!else\nA -> B : c\n!endif",
            "b",
        ),
        ("!define X\n!ifdef X && !Y\nA -> B : a\n!endif\n!ifndef X || Y\nA -> B : b\n!endif", "a"),
        (
            "!$i = 0\n!while $i < 2\n!$i = $i + 1\n!foreach $x in [\"p\", 2]\nA -> B : $i$x\n!endfor\n!endwhile",
            "1p|12|2p|22",
        ),
        ("!startsub S\nA -> B : a\n!endsub\n!includesub S\n!exit\nA -> B : b", "a|a"),
    ] {
        assert_eq!(labels(text), expected, "{text}");
    }
}

#[test]
fn procedures_have_arguments_and_variables_of_their_own() {
    let send = "procedure send($a, $b = \"d\")\nA -> B : $a $b\n!endprocedure\n";
    assert_eq!(labels(&format!("!{send}send(x)\nsend(1 + 1, $b = 3) tail")), "x d|2 3 tail");
    assert_eq!(labels(&format!("!unquoted {send}send(1 + 1, y z)")), "1 + 1 y z");
    let scopes = "!$g = 1\n!procedure p($a)\n!$g = 2\n!$l = 3\n!local $g = 4\nq()\n!endprocedure\n\
        !procedure q()\nA -> B : $a $l $g\n!endprocedure\np(0)";
    assert_eq!(labels(scopes), "$a $l 2");
    let factorial = "!function $f($n)\n!if $n == 0\n!return 1\n!endif\n!return $n * $f($n - 1)\n!endfunction\n\
        !function $next($n) !return $n + 1\nA -> B : $f($next(4))";
    assert_eq!(labels(factorial), "120");
}

/// PlantUML's manual gives the meaning of `FILE!1`, `FILE!ID` and `!include_once`.
#[test]
fn includes_are_lines_of_the_diagram() {
    let main = "!$name = \"open\"\n!include parts/$name.iuml\nA -> B : in\nend\n!include_once parts/two.puml!1\n\
        !include_once parts/two.puml\n!include parts/two.puml!first\n!includesub parts/two.puml!S";
    let two = "@startuml(id=first)\nA -> B : one\n@enduml\n@startuml\n!startsub S\nA -> B : two\n!endsub\n@enduml";
    let files = [
        ("main.puml", main),
        ("parts/open.iuml", "!include opt.iuml"),
        ("parts/opt.iuml", "opt"),
        ("parts/two.puml", two),
    ];
    let diagram = open(&files, "main.puml").unwrap();
    assert_eq!(messages(&diagram), ["A>B:in", "A>B:two", "A>B:one", "A>B:two"]);
    assert!(diagram.branches[0].span.to_string().ends_with("opt.iuml:1"));
}

#[test]
fn what_is_not_fetched_is_a_warning_and_what_it_might_draw_an_error() {
    let includes = "!include <C4/C4_Sequence>\n!includeurl https://example.invalid/style.puml\n";
    let diagram =
        parse(&format!("{includes}!$tint = %darken(\"red\", 9)\nA -[$tint]> B : a")).unwrap();
    let expected = "test.puml:1: `<C4/C4_Sequence>` is never fetched, so it was left out";
    assert_eq!((diagram.left_out().len(), &*diagram.left_out()[0]), (2, expected));
    let error = parse(&format!("{includes}Rel(a, b, \"asks\")")).unwrap_err().to_string();
    assert!(
        error.contains(":3: no procedure is named `Rel` (the include at test.puml:1"),
        "{error}"
    );
}

#[test]
fn faults_and_limits_are_named_with_their_line() {
    let doubling = format!("!$a = \"ab\"\n{}", "!$a = $a + $a\n".repeat(40));
    for (text, expected) in [
        (
            "!if %getenv(\"MODE\") == \"x\"\n!endif",
            ":1: the value of `%getenv(\"MODE\")==x` is not known",
        ),
        ("\n!else", ":2: this `!else` has no `!if`"),
        ("!procedure p()\nA -> B : a", ":1: this `!procedure` has no `!endprocedure`"),
        ("!procedure p($a)\n!endprocedure\np()", ":3: no declaration of `p` takes these arguments"),
        ("!define GO A => B\nGO", ":2: unknown operator `a`, in `A => B`"),
        ("!$a = 1 / 0", ":1: this divides by zero"),
        ("!$a = (1", ":1: `)` is missing"),
        ("!include absent.iuml", ":1: there is no file absent.iuml"),
        ("!include /dev/zero", ":1: there is no file /dev/zero"),
        ("!import styles.zip", ":1: the directive `!import` is not supported"),
        ("!define F(x) F(x)\nA -> B : F(1)", "deeper than the limit of 100"),
        (&format!("!$a = {}", "(".repeat(9_000)), "deeper than the limit of 100"),
        ("!while 1\n!endwhile", ":1: the diagram expands to more than the limit of 32 MiB"),
        (
            &format!("!while 1\n!while 0\n{}!endwhile\n!endwhile", "A -> B\n".repeat(9_000)),
            "32 MiB",
        ),
        (&doubling, "more than the limit of 32 MiB"),
    ] {
        let error = parse(text).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
    let error = open(&[("a.puml", "!include a.puml")], "a.puml").unwrap_err();
    assert!(error.contains("deeper than the limit of 100"), "{error}");
}

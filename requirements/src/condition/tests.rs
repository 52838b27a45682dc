use proptest::prelude::*;

use super::*;

fn parse(text: &str) -> Result<Condition, Diagnostic> {
    let queries =
        ["counter_value".to_owned(), "Label::isVisible".to_owned(), "Stack::len".to_owned()];
    let variables = ["calls".to_owned()];
    let context = Context {
        queries: &queries,
        variables: &variables,
        old: true,
        result: true,
        ..Context::default()
    };
    Condition::parse_text(text, context)
}

/// The text with parentheses around every part that has parts.
fn grouped(text: &str) -> String {
    fn show(text: &str, expr: &Expr) -> String {
        let (mut shown, mut at) = (String::new(), expr.range.start);
        for child in expr.children() {
            shown += &text[at..child.range.start];
            shown += &match child.children().is_empty() {
                true => show(text, child),
                false => format!("({})", show(text, child)),
            };
            at = child.range.end;
        }
        shown + &text[at..expr.range.end]
    }
    show(text, &parse(text).unwrap().expr)
}

#[test]
fn precedence_is_rusts() {
    for (text, expected) in [
        ("a + b * c - d", "(a + (b * c)) - d"),
        ("a & 1 == 0", "(a & 1) == 0"),
        ("a | b ^ c & d << 1 + 2", "a | (b ^ (c & (d << (1 + 2))))"),
        ("a ==> b || c && d ==> e", "a ==> ((b || (c && d)) ==> e)"),
        ("-a.b[1] as u8 * 2", "((-((a.b)[1])) as u8) * 2"),
        ("a - b in 2..=n + 1 && c", "((a - b) in 2..=(n + 1)) && c"),
        ("!x.y is Some || x in [A, B::C,]", "((!(x.y)) is Some) || (x in [A, B::C,])"),
        ("t.0.1 < p->q", "((t.0).1) < (p->q)"),
        ("x as u8 < 5", "(x as u8) < 5"),
        ("in + is > len - old", "(in + is) > (len - old)"),
        ("all(i in 0..n, v[i] == old(v[i]))", "all(i in 0..n, ((v[i]) == (old((v[i])))))"),
    ] {
        assert_eq!(grouped(text), expected);
    }
}

#[test]
fn literals_of_all_three_languages() {
    use ExprKind::*;
    for (text, expected) in [
        ("0xffUL", Integer(255)),
        ("1_000u32", Integer(1000)),
        ("0b101", Integer(5)),
        ("0xFFFF_FFFF_FFFF_FFFF", Integer(u64::MAX.into())),
        ("1e-9", Float(1e-9)),
        ("2s", Duration(2_000_000_000)),
        ("1.5ms", Duration(1_500_000)),
        ("1_000us", Duration(1_000_000)),
        ("10ns", Duration(10)),
        ("0.1f", Float(0.1_f32.into())),
        (r"'\n'", Char('\n')),
        ("b'a'", Char('a')),
        (r"'\xb8'", Byte(0xb8)),
        (r"'\u{b8}'", Char('¸')),
        (r#""größe \"\u{e9}\x41""#, Text("größe \"éA".into())),
        ("nullptr", Null),
        ("r#type", Name("type".into())),
        ("Pool::<int, 4>::made", Name("Pool<int, 4>::made".into())),
        ("$requirement.id", Special(super::Special::RequirementId)),
        ("$calls", Variable("calls".into())),
    ] {
        assert_eq!(parse(text).unwrap().expr.kind, expected, "{text}");
    }
}

#[test]
fn types_in_casts() {
    for (text, pointers, name) in [
        ("p as *const struct sensor", 1, "sensor"),
        ("p as **unsigned long long", 2, "unsigned long long"),
        ("p as *ns::Ring<Pair<u8>>", 1, "ns::Ring<Pair<u8>>"),
    ] {
        let ExprKind::Cast { to, .. } = parse(text).unwrap().expr.kind else { panic!("{text}") };
        assert_eq!((to.pointers, to.name.text.as_str()), (pointers, name));
    }
}

#[test]
fn calls_are_queries_only_when_listed() {
    for query in ["counter_value(c)", "label.isVisible()", "stack.len()"] {
        assert!(parse(query).unwrap().has_query(), "{query}");
    }
    for builtin in ["len(stack)", "name.starts_with(\"a\")"] {
        assert!(matches!(parse(builtin).unwrap().expr.kind, ExprKind::Call { .. }), "{builtin}");
    }
    let built =
        Condition::parse_text("Ok(())", Context { construct: true, ..Context::default() }).unwrap();
    assert!(
        matches!(built.expr.kind, ExprKind::Construct { arguments, .. } if arguments[0].kind == ExprKind::Unit)
    );
}

#[test]
fn faults_are_located_and_explained() {
    for (text, column, words) in [
        ("a >", 4, "ends where a value"),
        ("a = 1", 3, "compare with `==`"),
        ("1 < x < 5", 7, "chained"),
        ("x == 'ab'", 6, "double quotes"),
        ("x == \"ab", 6, "never closed"),
        ("mode == 0644", 9, "0o644"),
        ("(Sensor*)p", 9, "as *Type"),
        ("lenn(x)", 1, "did you mean `len`"),
        ("isOpen(x)", 1, "queries = [\"isOpen\"]"),
        ("min(1)", 1, "two arguments"),
        ("$cals", 1, "`$calls`"),
        ("old(old(x))", 5, "inside `old`"),
        ("old($result)", 5, "no old value"),
        ("x is Some(1)", 10, "x.0"),
        ("$time < 20min", 9, "the units of a duration"),
        ("delay < 0.5ns", 9, "whole number"),
    ] {
        let error = parse(text).unwrap_err();
        assert!(error.to_string().contains(words), "{text}: {error}");
        assert_eq!(error.place.unwrap().column, column, "{text}");
    }
    for text in ["old(x)", "$result"] {
        assert!(
            Condition::parse_text(text, Context::default()).unwrap_err().message.contains("`post`")
        );
    }
}

#[test]
fn depth_is_limited_however_it_is_reached() {
    for (piece, end) in [
        ("(", "x"),
        ("!", "x"),
        ("x + ", "x"),
        ("x ==> ", "x"),
        ("x.", "y"),
        ("abs(", "x"),
        ("x[", "0"),
    ] {
        let error = parse(&(piece.repeat(10_000) + end)).unwrap_err();
        assert!(error.message.contains("levels deep"), "{piece}: {error}");
    }
    assert!(parse(&format!("{}x{}", "(".repeat(100), ")".repeat(100))).is_ok());
}

proptest! {
    #![proptest_config(crate::seeded(2000))]

    #[test]
    fn no_text_panics(pieces in prop::collection::vec(prop::sample::select(vec![
        "a", "é", "0", "0x", "1e", ".", "..", "(", ")", "[", "]", "\"", "'", "b'", "\\", "u{", "}", "x", "$", "r#", " ",
        " as ", " in ", " is ", "*", "<", ">>", "::", ",", "-", "old(", "all(", "==>",
    ]), 0..12)) {
        match parse(&pieces.concat()) {
            Ok(condition) => prop_assert!(!condition.expr.any(&mut |part| condition.quote(part).is_empty())),
            Err(error) => prop_assert!(error.render(false).contains("condition:1")),
        }
    }
}

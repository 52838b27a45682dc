use std::rc::Rc;

use super::Language::{C, Cpp, Rust};
use super::*;

/// Parses the function `f` of the first line. Text with `live` in it counts as compiled.
fn parse(language: Language, source: impl AsRef<[u8]>) -> Syntax {
    let text = Rc::new(SourceText::new(source.as_ref().to_vec()));
    let extents = Extent::find(&text, language, "f", 1, &|span| text.text(span).contains("live"));
    Syntax::parse(Rc::clone(&text), language, &extents[0]).unwrap()
}

fn find(syntax: &Syntax, pattern: &str) -> Vec<String> {
    let found = Pattern::new(pattern, syntax.language).find(syntax);
    found.iter().map(|node| syntax.text.text(node.span()).into_owned()).collect()
}

#[test]
fn space_comments_and_the_semicolon_do_not_count() {
    let syntax = parse(C, "void f(void) { a += /* one */ 1; b = a+ ++c; }");
    assert_eq!(find(&syntax, "a+=1"), ["a += /* one */ 1;"]);
    assert_eq!(find(&syntax, " a +=\n1; // why"), ["a += /* one */ 1;"]);
    assert!(find(&syntax, "b = a++ + c").is_empty());
}

#[test]
fn only_whole_nodes_match() {
    let syntax = parse(C, "int f(int n) { if (n < 0) return g(n) + 1; return g(n, h(2)); }");
    assert!(find(&syntax, "if (n < 0)").is_empty());
    assert!(find(&syntax, "return g(n)").is_empty());
    assert_eq!(find(&syntax, "if (n < 0) ..."), ["if (n < 0) return g(n) + 1;"]);
    assert_eq!(find(&syntax, "g(...)"), ["g(n)", "g(n, h(2))"]);
    assert!(find(&syntax, "g(... 2)").is_empty());
}

#[test]
fn rust_nodes_are_found_in_closures_and_standard_macros_but_not_in_nested_functions() {
    let source = "fn f<'a>(v: &'a [u8]) { fn g() { h(0); } v.iter().map(|x| h(1)); println!(\"{}\", h(2)); vec![h(3); 2]; '}'; }";
    let syntax = parse(Rust, source);
    assert_eq!(find(&syntax, "h(...)"), ["h(1)", "h(2)", "h(3)"]);
    assert_eq!(find(&syntax, "println!(...)"), ["println!(\"{}\", h(2));"]);
}

#[test]
fn literals_and_comments_hide_braces() {
    let rust = parse(Rust, "fn f() { /* /* } */ } */ a(r#\"\"}\"#); b('\\''); } fn g() { c(); }");
    assert_eq!(find(&rust, "...(...)").len(), 2);
    let cpp = parse(Cpp, "void f() { a(R\"x()\"})x\", 1'000); // }\\\n }\n b('}'); }");
    assert_eq!(find(&cpp, "b(...)").len(), 1);
}

#[test]
fn member_initialisers_and_handlers_belong_to_the_function() {
    let syntax = parse(
        Cpp,
        "f::f(int x) try : a{g(1)}, b(g(2)) { g(3); } catch (...) { g(4); } void h() { g(5); }",
    );
    assert_eq!(find(&syntax, "g(...)"), ["g(1)", "g(2)", "g(3);", "g(4);"]);
}

#[test]
fn a_macro_before_a_block_is_a_loop() {
    let syntax =
        parse(C, "void f() { if (a) for_each(p, struct s) { g(); } FOREVER { g(); } h(); }");
    for pattern in ["for_each(...) ...", "FOREVER ..."] {
        assert_eq!(Pattern::new(pattern, C).find(&syntax)[0].kind(), Kind::Loop);
    }
    assert_eq!(find(&syntax, "if ..."), ["if (a) for_each(p, struct s) { g(); }"]);
}

#[test]
fn async_is_read_from_the_signature() {
    assert!(parse(Rust, "pub async unsafe fn f() {}").is_async());
    assert!(!parse(Rust, "/* async */ fn f() {}").is_async());
}

#[test]
fn old_style_parameters_are_skipped() {
    assert_eq!(find(&parse(C, "int f(a, b) int a; int b; { return a; }"), "return a").len(), 1);
}

#[test]
fn unbalanced_conditionals_take_the_branch_that_has_code() {
    let syntax = parse(
        C,
        "void f() {\n#ifdef A\n if (dead) {\n#else\n if (live) {\n#endif\n g();\n }\n}\nvoid h() { g(); }",
    );
    assert_eq!(find(&syntax, "if (live) ...").len(), 1);
    assert_eq!(find(&syntax, "g()").len(), 1);
    assert!(Pattern::new("if (dead) ...", C).occurs_unparsed(&syntax).is_some());
}

#[test]
fn balanced_conditionals_keep_every_branch() {
    assert_eq!(
        find(&parse(C, "void f() {\n#if A\n g();\n#else\n g(); live();\n#endif\n}"), "g()").len(),
        2
    );
}

#[test]
fn encodings_and_line_endings_keep_positions() {
    let syntax = parse(C, b"\xef\xbb\xbfvoid f() {\r\n\t/* \xe9 */ g(\"\xe9\");\r h();\r\n}");
    let at = |pattern| syntax.text.position(Pattern::new(pattern, C).find(&syntax)[0].span().start);
    assert_eq!(at("g(\"é\")"), Position { line: 2, column: 10 });
    assert_eq!(at("h()"), Position { line: 3, column: 2 });
}

#[test]
fn a_miss_suggests_the_nearest_node() {
    let syntax = parse(C, "void f() { open_door(a); lamp->brightness--; }");
    assert_eq!(
        Pattern::new("lamp->brigthness--", C).nearest(&syntax)[0].pattern(),
        "lamp->brightness--"
    );
}

#[test]
fn every_node_matches_its_own_pattern() {
    let sources = [
        (
            C,
            "void f() { for (int i = 0; i < 3; i++) if (i) g(); else { h(\"a\\\n b\"); } do x--; while (x); switch (x) { case 1: y: z; } }",
        ),
        (Cpp, "void f() { try { auto g = [&](int a) { return a; }; } catch (...) { throw; } }"),
        (
            Rust,
            "fn f() { for i in 0.. { match i { 0 => g()?, _ if i > 1 => { h(\"a\nb\") } } } let Some(x) = y else { return }; }",
        ),
    ];
    for (language, source) in sources {
        let syntax = parse(language, source);
        for node in syntax.root().subtree().filter(|node| node.is_outermost()) {
            assert!(
                Pattern::new(&node.pattern(), language).find(&syntax).contains(&node),
                "{}",
                node.pattern()
            );
        }
    }
}

#[test]
fn locals_are_scoped_within_a_line() {
    let visible = |syntax: &Syntax, pattern: &str| -> Vec<(bool, bool)> {
        let node = Pattern::new(pattern, syntax.language).find(syntax)[0];
        node.locals().iter().map(|local| (local.before, local.after)).collect()
    };
    let rust = parse(
        Rust,
        "fn f() { let x = 1; let x = g(x); if let Some(y) = z { a(); } else { b(); } }",
    );
    assert_eq!(visible(&rust, "let x = g(x)"), [(true, true), (false, true), (false, false)]);
    assert_eq!(visible(&rust, "g(x)"), [(true, true), (false, false), (false, false)]);
    assert_eq!(
        (visible(&rust, "a()")[2], visible(&rust, "b()")[2]),
        ((true, true), (false, false))
    );
    let c = parse(C, "void f() { int a, *b = g(); for (int i = 0; ; ) h(); int c[2]; }");
    assert_eq!(
        visible(&c, "for ..."),
        [(true, true), (true, true), (false, false), (false, false)]
    );
    assert_eq!(visible(&c, "h()"), [(true, true), (true, true), (true, true), (false, false)]);
}

proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_text_panics(body in "([{}();.\"'#/*\\\\\n r!é]|if|R\"|#if|#else|vec|let x){0,24}", pattern in "[a(). ;'\"]{0,6}") {
        for language in [C, Cpp, Rust] {
            let text = Rc::new(SourceText::new(format!("f() {{ {body} }}").into_bytes()));
            for extent in Extent::find(&text, language, "f", 1, &|_| false) {
                let syntax = Syntax::parse(Rc::clone(&text), language, &extent).unwrap();
                let pattern = Pattern::new(&pattern, language);
                let nodes = [pattern.find(&syntax), pattern.nearest(&syntax)].concat();
                nodes.iter().for_each(|node| drop((node.pattern(), node.locals())));
            }
        }
    }
}

#[test]
fn a_macro_without_a_semicolon_is_a_statement_unless_it_has_a_body() {
    let source = "void f(int n) {\n  TRACE((\"a\", n))\n  n = 1;\n  ONLY( n = 2; )\n  switch (n) {\n  \
                  case 1: g(); FALL_THROUGH\n  case 2: SWAP(int *, p, q);\n  }\n}";
    let syntax = parse(C, source);
    assert!(!syntax.root().subtree().any(Node::hides_control));
    assert_eq!(find(&syntax, "n = 1"), ["n = 1;"]);
    assert_eq!(find(&syntax, "case 2: ...").len(), 1);
}

//! What the nodes of tree-sitter's three grammars mean here.

use tree_sitter::Node;

use super::{Jump, Kind, Language, Part};

/// Rust macros that take expressions and evaluate each at most once, and whose code is not positioned in their definition.
pub const STANDARD_MACROS: &[&[u8]] = &[
    b"assert",
    b"assert_eq",
    b"assert_ne",
    b"dbg",
    b"debug_assert",
    b"debug_assert_eq",
    b"debug_assert_ne",
    b"eprint",
    b"eprintln",
    b"format",
    b"format_args",
    b"panic",
    b"print",
    b"println",
    b"todo",
    b"unimplemented",
    b"unreachable",
    b"vec",
    b"write",
    b"writeln",
];

pub fn grammar(language: Language) -> tree_sitter::Language {
    match language {
        Language::C => tree_sitter_c::LANGUAGE.into(),
        Language::Cpp => tree_sitter_cpp::LANGUAGE.into(),
        Language::Rust => tree_sitter_rust::LANGUAGE.into(),
    }
}

/// Whether nothing in `node` runs as part of this function.
pub fn is_opaque(node: Node<'_>, language: Language) -> bool {
    let kind = node.kind();
    kind.ends_with("_literal") && kind != "compound_literal_expression"
        || language == Language::Rust && kind.ends_with("_item")
        || matches!(
            kind,
            "sizeof_expression"
                | "alignof_expression"
                | "decltype"
                | "field_declaration_list"
                | "enumerator_list"
                | "static_assert_declaration"
                | "template_argument_list"
                | "type_arguments"
                | "token_tree"
                | "macro_definition"
                | "const_block"
                | "use_declaration"
                | "scoped_identifier"
                | "qualified_identifier"
                | "concatenated_string"
                | "range_pattern"
        )
}

pub fn kind(node: Node<'_>) -> Kind {
    let operator = || node.child_by_field_name("operator").map(|operator| operator.kind());
    match node.kind() {
        "ERROR" => Kind::Error,
        "lambda_expression" | "closure_expression" | "async_block" | "gen_block" => Kind::Callable,
        "compound_statement" | "block" | "unsafe_block" => Kind::Block,
        "labeled_statement" | "case_statement" => Kind::Labelled,
        "if_statement" | "if_expression" => Kind::If,
        "switch_statement" | "match_expression" => Kind::Switch,
        "match_arm" => Kind::Arm,
        "for_statement" | "for_range_loop" | "while_statement" | "do_statement" => Kind::Loop,
        "for_expression" | "while_expression" | "loop_expression" => Kind::Loop,
        "try_statement" => Kind::Try,
        "return_statement" | "return_expression" => Kind::Jump(Jump::Return),
        "break_statement" | "break_expression" => Kind::Jump(Jump::Break),
        "continue_statement" | "continue_expression" => Kind::Jump(Jump::Continue),
        "goto_statement" => Kind::Jump(Jump::Goto),
        "declaration" | "let_declaration" => Kind::Declaration,
        "call_expression" => Kind::Call,
        "macro_invocation" => Kind::Macro,
        "assignment_expression" | "compound_assignment_expr" | "update_expression" => Kind::Effect,
        "new_expression" | "delete_expression" | "gnu_asm_expression" => Kind::Effect,
        "binary_expression" if matches!(operator(), Some("&&" | "||" | "and" | "or")) => {
            Kind::Choice
        }
        "conditional_expression" | "let_chain" => Kind::Choice,
        "try_expression" => Kind::Question,
        "await_expression"
        | "co_await_expression"
        | "co_yield_statement"
        | "co_return_statement" => Kind::Await,
        "parenthesized_expression" | "condition_clause" => Kind::Parentheses,
        "identifier" | "self" | "this" | "true" | "false" | "null" | "nullptr" => Kind::Atom,
        "scoped_identifier" | "qualified_identifier" | "concatenated_string" => Kind::Atom,
        "mutable_specifier" | "mut_pattern" | "ref_pattern" => Kind::Binding,
        "init_statement" | "empty_statement" => Kind::Other,
        other if other.ends_with("_statement") => Kind::Statement,
        other if other.ends_with("_expression") => Kind::Expression,
        other if other.ends_with("_literal") => Kind::Atom,
        _ => Kind::Other,
    }
}

/// What `node`, in the field `field`, is to `parent`.
pub fn part(
    node: Node<'_>,
    field: Option<&str>,
    parent: Node<'_>,
    parent_kind: Kind,
    buffer: &[u8],
) -> Part {
    let is_first = || parent.named_child(0) == Some(node);
    match (parent_kind, field) {
        (Kind::If | Kind::Switch | Kind::Loop, Some("condition"))
        | (Kind::Switch, Some("value")) => Part::Condition,
        (Kind::If, Some("consequence" | "alternative")) | (Kind::Switch, Some("body")) => {
            Part::Branch
        }
        (Kind::Loop, Some("initializer" | "value" | "right")) => Part::Initialiser,
        (Kind::Loop, Some("body")) if always_runs_its_body(parent, buffer) => Part::Plain,
        (Kind::Loop, Some("body" | "update")) => Part::Branch,
        (Kind::Choice, _) if is_first() => Part::Condition,
        (Kind::Choice, _) | (Kind::Declaration, Some("alternative")) => Part::Branch,
        (Kind::Effect, Some("right")) => Part::Assigned,
        _ if node.kind() == "catch_clause" => Part::Branch,
        _ => Part::Plain,
    }
}

fn always_runs_its_body(node: Node<'_>, buffer: &[u8]) -> bool {
    let condition = node
        .child_by_field_name("condition")
        .and_then(|condition| buffer.get(condition.byte_range()));
    match (node.kind(), condition) {
        ("do_statement" | "loop_expression", _) | ("for_statement", None) => true,
        (_, Some(condition)) => {
            let word: Vec<u8> =
                condition.iter().copied().filter(|byte| !b"() ".contains(byte)).collect();
            matches!(&word[..], b"1" | b"true" | b"TRUE")
        }
        _ => false,
    }
}

/// The last name of what a call or a macro calls: `f` in `a.b::f<T>(x)`.
pub fn callee(node: Node<'_>) -> Option<Node<'_>> {
    let mut name =
        node.child_by_field_name("function").or_else(|| node.child_by_field_name("macro"))?;
    while !matches!(name.kind(), "identifier" | "field_identifier") {
        name = match name.kind() {
            "field_expression" => name.child_by_field_name("field"),
            "generic_function" => name.child_by_field_name("function"),
            "dependent_name" => name.named_child(0),
            _ => name.child_by_field_name("name"),
        }?;
    }
    Some(name)
}

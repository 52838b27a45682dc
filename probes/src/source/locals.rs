//! The local variables that a function declares, and where each is in scope.

use std::ops::Range;

use super::lexer::Token;
use super::parse::Draft;
use super::{Kind, Language, Node, Position, Syntax};

pub(super) struct Declared {
    name: Token,
    /// From where it is initialised to the end of the construct that owns it.
    scope: Range<usize>,
    /// The index of that construct.
    owner: usize,
}

/// A local variable, seen from one node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Local {
    /// Its name.
    pub name: String,
    /// Where the declaration has the name.
    pub position: Position,
    /// Whether it is in scope when the node is entered.
    pub before: bool,
    /// Whether it is in scope after the node's normal end.
    pub after: bool,
}

type Open<'t> = (tree_sitter::Node<'t>, usize);

/// What `node` declares, if it is the name of a variable. `open` holds its ancestors, outermost first.
pub(super) fn declared(
    draft: &Draft,
    node: tree_sitter::Node<'_>,
    field: Option<&str>,
    open: &[Open<'_>],
    syntax: &Syntax,
) -> Option<Declared> {
    if !matches!(node.kind(), "identifier" | "shorthand_field_identifier") {
        return None;
    }
    let name = draft.span(node);
    let (scope, owner) = match syntax.language {
        // Constants and variants in patterns are capitalised.
        Language::Rust
            if syntax.bytes(&name).first()?.is_ascii_uppercase() || field == Some("type") =>
        {
            return None;
        }
        Language::Rust => rust_scope(draft, node, open)?,
        _ => c_scope(draft, field, open, syntax)?,
    };
    Some(Declared { name, scope, owner })
}

fn rust_scope(
    draft: &Draft,
    name: tree_sitter::Node<'_>,
    open: &[Open<'_>],
) -> Option<(Range<usize>, usize)> {
    let is_pattern =
        |kind: &str| kind.ends_with("_pattern") && kind != "match_pattern" || kind == "parameter";
    let depth = open.iter().rposition(|(node, _)| !is_pattern(node.kind()))?;
    let (holder, index) = open[depth];
    let is_in = |field: &str| {
        holder
            .child_by_field_name(field)
            .is_some_and(|part| part.byte_range().contains(&name.start_byte()))
    };
    let above = |kinds: &[&str]| {
        open[..depth].iter().rev().find(|(node, _)| kinds.contains(&node.kind())).copied()
    };
    let (from, (owner, index)) = match holder.kind() {
        "let_declaration" if is_in("pattern") => (draft.span(holder).end, above(&["block"])?),
        "for_expression" if is_in("pattern") => {
            (draft.span(holder.child_by_field_name("body")?).start, (holder, index))
        }
        "match_pattern" if !is_in("condition") => (draft.span(name).end, above(&["match_arm"])?),
        "closure_parameters" => (draft.span(holder).end, above(&["closure_expression"])?),
        "let_condition" if is_in("pattern") => {
            (draft.span(holder).end, above(&["if_expression", "while_expression", "match_arm"])?)
        }
        _ => return None,
    };
    Some((from..draft.span(owner.child_by_field_name("consequence").unwrap_or(owner)).end, index))
}

fn c_scope(
    draft: &Draft,
    field: Option<&str>,
    open: &[Open<'_>],
    syntax: &Syntax,
) -> Option<(Range<usize>, usize)> {
    let parent = open.last()?.0.kind();
    if field != Some("declarator")
        && !matches!(
            parent,
            "reference_declarator" | "structured_binding_declarator" | "parenthesized_declarator"
        )
    {
        return None;
    }
    let depth = open.iter().rposition(|(node, _)| !node.kind().ends_with("_declarator"))?;
    let holder = open[depth].0;
    let from = match holder.kind() {
        "for_range_loop" => draft.span(holder.child_by_field_name("body")?).start,
        _ => draft.span(open.get(depth + 1).map_or(holder, |(declarator, _)| *declarator)).end,
    };
    let owns = |(node, index): &&Open<'_>| {
        let kind = syntax.entries[*index].kind;
        matches!(kind, Kind::Block | Kind::If | Kind::Switch | Kind::Loop | Kind::Callable)
            || node.kind() == "catch_clause"
    };
    let (owner, index) = *open[..=depth].iter().rev().find(owns)?;
    // Any other parameter list is that of a function type.
    let has_parameters = matches!(owner.kind(), "lambda_expression" | "catch_clause");
    (index > 0 && (has_parameters || !holder.kind().contains("parameter")))
        .then(|| (from..draft.span(owner).end, index))
}

impl Node<'_> {
    /// The locals of the function or closure that holds this node, in source order.
    pub fn locals(self) -> Vec<Local> {
        let (syntax, callable) = (self.syntax, self.callable());
        let frame =
            |owner: Self| if owner.kind() == Kind::Callable { owner } else { owner.callable() };
        let own = syntax.locals.iter().filter(|local| frame(syntax.node(local.owner)) == callable);
        own.map(|local| {
            let before = local.scope.contains(&self.span().start);
            let outlives = self.holds(local.name.start) && !self.contains(syntax.node(local.owner));
            Local {
                name: syntax.text.text(local.name.clone()).into_owned(),
                position: syntax.text.position(local.name.start),
                before,
                after: before || outlives,
            }
        })
        .collect()
    }
}

impl Syntax {
    /// Whether the function declares a variable of that name.
    pub fn declares(&self, name: &str) -> bool {
        self.locals.iter().any(|local| self.bytes(&local.name) == name.as_bytes())
    }
}

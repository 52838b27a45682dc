//! Lists the nodes of a function, each with a selector that names it alone.

use std::path::Path;

use super::sources::Annotated;
use super::{PlaceError, Placer, Selector};
use crate::binary::{Die, Function};
use crate::source::{Kind, Node, Part, Pattern, SourceSpan};
use crate::types::spelling::spell;

/// A node that a requirement could name.
#[derive(Clone, Debug)]
pub struct ListedNode {
    /// Names it.
    pub selector: Selector,
    /// Where it stands.
    pub location: SourceSpan,
    /// Where the debug information has its function.
    declared_at: SourceSpan,
    /// How many listed nodes it lies in. The function has 0.
    pub depth: usize,
    /// Its text on one line, shortened.
    pub text: String,
    /// Of a function: its arguments and locals.
    pub variables: Vec<Variable>,
    /// Of a function: why its nodes cannot be listed.
    pub unlisted: Option<PlaceError>,
}

/// An argument or a local of a listed function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    /// Its name.
    pub name: String,
    /// Its type, as the source writes it.
    pub type_name: String,
    /// The line that declares it.
    pub line: Option<u32>,
    /// Whether it is an argument.
    pub is_argument: bool,
}

/// Statements, calls, and the expressions that stand for a statement in Rust.
pub fn is_worth_listing(node: Node<'_>) -> bool {
    let parent = node.parent().map(Node::kind);
    node.is_outermost()
        && match node.core().kind() {
            // A `select!` is parsed as a block, and the head of each arm as a statement.
            Kind::Block
                if node.words().take_while(|word| *word != b"{").any(|word| word == b"!") =>
            {
                true
            }
            _ if node.whole().words().last() == Some(b"=") => false,
            Kind::Block | Kind::Labelled | Kind::Arm | Kind::Callable => false,
            Kind::Call | Kind::Macro => true,
            _ if node.part() == Part::Initialiser => false,
            _ => {
                node.is_statement()
                    || matches!(parent, Some(Kind::Block | Kind::Arm | Kind::Callable))
            }
        }
}

impl Placer {
    /// Each function that `name` names, followed by its nodes in source order.
    pub fn nodes(&self, name: &str, file: Option<&str>) -> Result<Vec<ListedNode>, PlaceError> {
        let mut functions = self.functions(name, file, &[])?;
        functions.sort_by_key(|function| (super::declaration(function), function.inlined));
        functions.dedup_by_key(|function| super::declaration(function));
        let mut listed = Vec::new();
        for function in &functions {
            let selector = Selector {
                function: Some(name.to_owned()),
                file: file.map(Into::into),
                ..Selector::default()
            };
            let selector =
                if functions.len() > 1 { self.narrow(selector, function) } else { selector };
            let (location, source) = (self.written_at(function), self.annotated(function));
            listed.push(ListedNode {
                selector: selector.clone(),
                declared_at: super::declaration(function),
                depth: 0,
                text: function.path.clone(),
                variables: self
                    .binary
                    .die(function.die)
                    .map(|die| variables(die, source.as_deref().ok()))
                    .unwrap_or_default(),
                unlisted: source.clone().err().map(|refusal| refusal.at(location.clone())),
                location,
            });
            listed.extend(source.iter().flat_map(|source| nodes_in(source, &selector)));
        }
        Ok(listed)
    }

    /// The one function called `name` that is declared at `line` of `path`, followed by its nodes,
    /// each named as briefly as it can be. Empty if that function has no code.
    pub fn nodes_of(
        &self,
        name: &str,
        path: &Path,
        line: u32,
    ) -> Result<Vec<ListedNode>, PlaceError> {
        let is_meant = |listed: &&[ListedNode]| {
            listed[0].declared_at.path.as_os_str() == path
                && listed[0].declared_at.start.line == line
        };
        let mut outcome = Ok(Vec::new());
        for file in [None, path.file_name().and_then(|it| it.to_str()), path.to_str()] {
            match self.nodes(name, file) {
                Ok(listed) => {
                    if let Some(meant) = listed.chunk_by(|_, next| next.depth > 0).find(is_meant) {
                        return Ok(meant.to_vec());
                    }
                }
                Err(error) => outcome = outcome.and(Err(error)),
            }
        }
        outcome
    }

    /// A selector for `function` alone, if its path gives one.
    fn narrow(&self, wide: Selector, function: &Function) -> Selector {
        let location = super::declaration(function);
        let file = location.path.file_name().map(|name| name.to_string_lossy().into_owned());
        let is_alone = |file: &Option<String>| {
            self.functions(&function.path, file.as_deref(), &[])
                .is_ok_and(|found| found.iter().all(|other| super::declaration(other) == location))
        };
        let file = [wide.file.clone(), file].into_iter().find(is_alone);
        file.map_or(wide, |file| Selector {
            function: Some(function.path.clone()),
            file,
            ..Selector::default()
        })
    }
}

/// What names `node` alone, in the function that `function` names.
pub fn selector_of(node: Node<'_>, function: &Selector) -> Option<Selector> {
    let text = node.pattern();
    let matches = Pattern::new(&text, node.syntax.language).find(node.syntax);
    let nth = matches.iter().position(|found| *found == node)? + 1;
    Some(Selector { at: Some(text), nth: (matches.len() > 1).then_some(nth), ..function.clone() })
}

fn nodes_in(source: &Annotated, function: &Selector) -> Vec<ListedNode> {
    let list = |node: Node<'_>| {
        Some(ListedNode {
            selector: selector_of(node, function)?,
            location: source.span(node),
            declared_at: super::declaration(&source.host.function),
            depth: node.lineage().filter(|outer| is_worth_listing(*outer)).count(),
            text: node.pattern(),
            variables: Vec::new(),
            unlisted: None,
        })
    };
    source.syntax.root().subtree().filter(|node| is_worth_listing(*node)).filter_map(list).collect()
}

fn variables(function: Die<'_>, source: Option<&Annotated>) -> Vec<Variable> {
    let is_written = |name: &str| {
        source.is_none_or(|source| {
            memchr::memmem::find(source.syntax.bytes(&source.syntax.span), name.as_bytes())
                .is_some()
        })
    };
    let (mut variables, mut scopes) = (Vec::new(), vec![function]);
    while let Some(scope) = scopes.pop() {
        for die in scope.children() {
            let is_argument = die.tag() == gimli::DW_TAG_formal_parameter;
            match (die.tag(), die.name()) {
                (gimli::DW_TAG_lexical_block, _) => scopes.push(die),
                (gimli::DW_TAG_formal_parameter | gimli::DW_TAG_variable, Some(name))
                    if is_argument || is_written(name) =>
                {
                    let line = die.declared_at().map(|at| at.line);
                    variables.push(Variable {
                        name: name.to_owned(),
                        type_name: spell(die.type_of()),
                        line,
                        is_argument,
                    });
                }
                _ => {}
            }
        }
    }
    variables.sort_by_key(|variable| (!variable.is_argument).then_some(variable.line));
    variables.dedup();
    variables
}

//! What the source says of where a variable's value comes from, also through inlined calls.

use std::rc::Rc;

use super::order::has_instruction;
use super::shape::size_of;
use crate::address::FileAddress;
use crate::binary::{Die, demangle};
use crate::placement::sources::Annotated;
use crate::placement::{Placer, cached, call, markers};
use crate::source::{Kind, Language, Node, Part};
use crate::types::Variable;

/// A value is followed through so many variables and inlined calls.
pub const MAX_DEPTH: usize = 6;

/// What the source says of a value that the function does not work out.
#[derive(Clone, Copy)]
pub enum Given<'a> {
    /// It is this parameter of the function that is not inlined.
    Argument(Die<'a>),
    Result,
    /// It is written out, is an address, or comes from memory.
    Otherwise,
}

/// One copy of a function, with its source.
pub struct Body<'a> {
    pub placer: &'a Placer,
    pub die: Die<'a>,
    source: Rc<Annotated>,
    /// The names that nothing assigns to after their declaration.
    constants: Rc<Vec<String>>,
}

/// What is said of a value that is one of `all`, or is made of them.
fn only<'a>(all: impl Iterator<Item = Option<Given<'a>>>) -> Option<Given<'a>> {
    match all.collect::<Option<Vec<_>>>()?[..] {
        [given] => Some(given),
        _ => Some(Given::Otherwise),
    }
}

/// The words of `node` after its first part, if it starts with that.
fn after_first(node: Node<'_>) -> impl Iterator<Item = &[u8]> {
    let first = node.children().next().filter(|first| first.span().start == node.span().start);
    node.words().skip(first.map_or(usize::MAX, |first| first.words().count()))
}

/// Whether it is an operator that gives a new number or truth value.
fn is_arithmetic(node: Node<'_>) -> bool {
    let mut after = after_first(node);
    match (after.next(), after.next()) {
        (Some(b"-"), Some(b">")) => false,
        (Some(sign), _) => b"+-*/%&|^<>=!".contains(&sign[0]),
        (None, _) => matches!(node.words().next(), Some(b"-" | b"!" | b"~" | b"not")),
    }
}

/// Whether the word can name a variable, as against a literal, a constant or a macro.
fn is_variable(word: &[u8]) -> bool {
    (word[0].is_ascii_lowercase() || word[0] == b'_') && !matches!(word, b"true" | b"false")
}

/// The arguments of a call.
fn arguments(call: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    call.children().last().into_iter().flat_map(Node::children)
}

/// The parameters that a function's source lists.
fn parameters(function: Die<'_>) -> impl Iterator<Item = Die<'_>> {
    function.children().filter(|it| {
        it.tag() == gimli::DW_TAG_formal_parameter && !it.flag(gimli::DW_AT_artificial)
    })
}

/// Whether this use of a name in C or C++ only declares it, or copies it or one of its members.
fn is_only_read(source: &Annotated, name: Node<'_>) -> bool {
    let is_member = |it: &Node<'_>| {
        it.kind() == Kind::Expression
            && it.span().start == name.span().start
            && after_first(*it).next() == Some(b".")
    };
    let whole = name.lineage().skip(1).take_while(is_member).last().unwrap_or(name);
    let Some(parent) = whole.parent() else { return false };
    let takes_values = |call: Node<'_>| {
        let own = call::instructions_of(source, call);
        let mut callees = own.iter().filter_map(|&index| source.host.code.callees[index].as_ref());
        !own.is_empty()
            && callees.all(|callee| !demangle(&callee.symbol).replace("const&", "").contains('&'))
    };
    match (parent.kind(), parent.parent()) {
        (Kind::Effect, _) => whole.part() == Part::Assigned,
        (Kind::Expression, _) => is_arithmetic(parent) || after_first(parent).next() == Some(b"-"),
        (Kind::Jump(_), _) => true,
        _ if whole.part() == Part::Condition || parent.part() == Part::Condition => true,
        (Kind::Other, Some(call)) if call.kind() == Kind::Call => takes_values(call),
        _ => name.lineage().find(|it| it.kind() != Kind::Other && *it != name).is_some_and(|it| {
            let head: Vec<_> = it.words().take_while(|word| *word != b"=").collect();
            let is_declared = name
                .locals()
                .iter()
                .any(|local| local.position == source.syntax.text.position(name.span().start));
            let is_copy = !head.iter().any(|word| matches!(*word, b"&" | b"*" | b"(" | b"{"));
            it.kind() == Kind::Declaration && (is_declared && !head.contains(&&b"&"[..]) || is_copy)
        }),
    }
}

impl<'a> Body<'a> {
    pub fn new(placer: &'a Placer, die: Die<'a>) -> Option<Self> {
        let source = placer.annotated(&placer.binary.function(die.id())?).ok()?;
        let find = || {
            let is_read = |name: Node<'_>| is_only_read(&source, name);
            Ok(markers::constants(&placer.project(die), &source.syntax, is_read))
        };
        let constants = cached(&placer.memory.constants, die.id(), find).ok()?;
        Some(Self { placer, die, source, constants })
    }

    pub fn keeps(&self, name: &[u8]) -> bool {
        self.constants.iter().any(|it| it.as_bytes() == name)
    }

    /// `None` if the function computes something for the value of `node`.
    fn given(&self, node: Node<'_>, depth: usize) -> Option<Given<'a>> {
        match node.kind() {
            Kind::Call => has_instruction(&self.source, node).then_some(Given::Result),
            Kind::Atom => match node.words().next().filter(|name| is_variable(name)) {
                None => Some(Given::Otherwise),
                Some(name) if !self.keeps(name) => None,
                Some(name) if self.source.syntax.declares(&String::from_utf8_lossy(name)) => {
                    self.declared(name, depth + 1)
                }
                Some(name) => self.passed(name, depth + 1),
            },
            Kind::Expression if node.words().next() == Some(b"&") => Some(Given::Otherwise),
            Kind::Expression if is_arithmetic(node) => {
                (!node.words().any(is_variable)).then_some(Given::Otherwise)
            }
            Kind::Parentheses => self.all_given(node.children(), depth),
            Kind::Expression | Kind::Other | Kind::Binding => {
                self.all_given(node.children(), depth).and(Some(Given::Otherwise))
            }
            _ => None,
        }
    }

    fn all_given<'s>(
        &self,
        nodes: impl IntoIterator<Item = Node<'s>>,
        depth: usize,
    ) -> Option<Given<'a>> {
        only(nodes.into_iter().map(|it| self.given(it, depth)))
    }

    /// The same for each local of that name.
    pub fn declared(&self, name: &[u8], depth: usize) -> Option<Given<'a>> {
        let (syntax, mut locals) = (&self.source.syntax, self.source.syntax.root().locals());
        let declared: Vec<_> =
            locals.iter().filter_map(|local| syntax.text.offset(local.position)).collect();
        locals.retain(|local| local.name.as_bytes() == name);
        let given = |position| {
            let binding = syntax.node_at(syntax.text.offset(position)?)?;
            let mut around = binding.lineage().take_while(|it| it.kind() != Kind::Block);
            let declaration = around.find(|it| it.kind() == Kind::Declaration)?;
            let mut values = Vec::new();
            let mut pending = vec![declaration];
            while let Some(node) = pending.pop() {
                match declared.iter().any(|&at| node.holds(at)) {
                    true if node == declaration || node.kind() == Kind::Other => {
                        pending.extend(node.children())
                    }
                    true if matches!(node.kind(), Kind::Atom | Kind::Binding) => {}
                    _ => values.push(node),
                }
            }
            declaration.words().find(|word| matches!(*word, b"=" | b"{"))?;
            let given = self.all_given(values.iter().copied(), depth)?;
            // The parts before the name are its type.
            values.retain(|it| it.span().start > binding.span().start);
            let is_alone = declared.iter().filter(|&&at| declaration.holds(at)).count() == 1;
            self.all_given(values, depth).filter(|_| is_alone).or(Some(given))
        };
        (depth < MAX_DEPTH && !locals.is_empty()).then_some(())?;
        only(locals.iter().map(|local| given(local.position)))
    }

    /// The same for the parameter `name`, which an inlined copy has from the code around it.
    /// Where the argument for it cannot be told, all count.
    pub fn passed(&self, name: &[u8], depth: usize) -> Option<Given<'a>> {
        if !self.source.host.function.inlined {
            let mut own =
                self.die.children().filter(|it| it.tag() == gimli::DW_TAG_formal_parameter);
            let parameter = own.find(|it| it.name().map(str::as_bytes) == Some(name));
            return Some(parameter.map_or(Given::Otherwise, Given::Argument));
        }
        let caller = self.caller().filter(|_| depth < MAX_DEPTH)?;
        let call = self.call_in(&caller)?;
        match self.argument(call, name) {
            Some(value) => caller.given(value, depth + 1),
            None => {
                let object = call.children().next().filter(|_| name == b"self");
                caller
                    .all_given(arguments(call).chain(object), depth + 1)
                    .and(Some(Given::Otherwise))
            }
        }
    }

    /// The function that this copy is inlined into.
    pub fn caller(&self) -> Option<Self> {
        let mut around = std::iter::successors(self.die.parent(), |die| die.parent());
        let caller = around.find(|die| die.tag() != gimli::DW_TAG_lexical_block)?;
        Self::new(self.placer, caller).filter(|_| self.source.host.function.inlined)
    }

    pub fn call_in<'s>(&self, caller: &'s Self) -> Option<Node<'s>> {
        let is_ours = |it: &Node<'_>| {
            it.callee().is_some_and(|(callee, _)| callee == self.source.host.name.as_bytes())
        };
        caller.source.node_at(&self.die.called_at()?)?.lineage().find(is_ours)
    }

    /// What `call` passes for the parameter `name`.
    pub fn argument<'s>(&self, call: Node<'s>, name: &[u8]) -> Option<Node<'s>> {
        let names: Vec<_> =
            parameters(self.die.origin()).map(Die::name).filter(|it| *it != Some("self")).collect();
        let position = names.iter().position(|it| it.map(str::as_bytes) == Some(name))?;
        arguments(call).nth(position).filter(|_| arguments(call).count() == names.len())
    }

    /// Whether the instruction at `address` is a call that is given all bits of the variable.
    pub fn passes_whole(&self, address: FileAddress, variable: &Variable<'_>) -> bool {
        let (source, code) = (&self.source, &self.source.host.code);
        let find = || {
            let index = code.indices(&(FileAddress(0)..address.offset(1))).last()?;
            let callee = code.callees[index].as_ref()?;
            let call = source.node(index)?.lineage().find(|it| it.kind() == Kind::Call)?;
            call::instructions_of(source, call).contains(&index).then_some(())?;
            let position =
                arguments(call).position(|it| it.words().eq([variable.name.as_bytes()]))?;
            if source.syntax.language == Language::Rust {
                return Some(true);
            }
            // C cuts an argument down to its parameter's type.
            let declared = self.placer.binary.declaration_of(&callee.name, &callee.symbol)?;
            let size = size_of(variable.die().type_of())?;
            Some(
                parameters(declared)
                    .nth(position)
                    .is_none_or(|it| size_of(it.type_of()) >= Some(size)),
            )
        };
        find() == Some(true)
    }
}

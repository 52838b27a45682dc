//! Which variables of code that LLVM optimised have the value that their description gives.
//!
//! LLVM goes on describing a variable by a value that it no longer has. It loses an assignment
//! with the block that held it, so that the first value seems to last. And it changes a computation
//! to suit its uses: `w` becomes `w + 1` if only that is needed, or loses the bits that nobody tests.
//! So outside its own memory, a variable is read only if it is never assigned to, and its value is
//! either not computed at all or is needed as it is.

use std::rc::Rc;

use super::Memory;
use super::order::has_instruction;
use super::shape::size_of;
use crate::address::FileAddress;
use crate::binary::{Compiler, Die, demangle};
use crate::placement::sources::Annotated;
use crate::placement::{Placer, cached, call, markers};
use crate::plan::Op;
use crate::source::{Kind, Language, Node, Part};
use crate::types::{self, Frame, Object, Place, Storage, Variable};

const ASSIGNED: &str = "may be assigned to, and LLVM's optimiser can lose track of that";
const COMPUTED: &str =
    "is worked out by code that LLVM's optimiser may have changed to suit its uses";
const NO_SOURCE: &str =
    "is not followed reliably by LLVM's optimiser, and its source cannot be read";
/// A value is followed through so many variables and inlined calls.
const MAX_DEPTH: usize = 6;

/// One copy of a function, with its source.
struct Body<'a> {
    placer: &'a Placer,
    die: Die<'a>,
    source: Rc<Annotated>,
    /// The names that nothing assigns to after their declaration.
    constants: Rc<Vec<String>>,
}

impl Placer {
    /// Why `object`, which the debug information gives for a `variable` of `function` in `frame`, may
    /// not be its value. `entry` is where the node is entered.
    pub fn doubt_of_variable(
        &self,
        function: Die<'_>,
        variable: &Variable<'_>,
        object: &Object,
        frame: &Frame,
        entry: FileAddress,
    ) -> Option<&'static str> {
        let call = if frame.depth == 0 { entry } else { frame.pc };
        let pc = frame.pc.offset(-i64::from(frame.is_after_call));
        let is_at_risk = function.is_optimised()
            && matches!(function.unit().compiler(), Compiler::Clang | Compiler::Rustc)
            && !self.trust_optimised;
        let has_own_memory =
            || matches!(object.place, Place::Memory(..)) && !self.is_spilled(variable.die(), pc);
        if !is_at_risk || has_own_memory() {
            return None;
        }
        let Some(body) = Body::new(self, function) else { return Some(NO_SOURCE) };
        if !body.keeps(variable.name.as_bytes()) {
            return Some(ASSIGNED);
        }
        let is_given = match variable.storage {
            Storage::Parameter => {
                matches!(object.ty.kind(), types::Kind::Pointer(_))
                    || body.is_passed_as_given(variable.name.as_bytes(), 0)
            }
            Storage::Local => body.is_declared_as_given(variable.name.as_bytes(), 0),
            Storage::Captured | Storage::Static => false,
        };
        let is_needed = || is_in_use(&object.place) && body.passes_whole(call, variable);
        (!is_given && !is_needed()).then_some(COMPUTED)
    }

    /// Whether the variable's memory at `pc` is a slot that only stands in for a register.
    fn is_spilled(&self, variable: Die<'_>, pc: FileAddress) -> bool {
        if !variable.is_location_list(gimli::DW_AT_location) {
            return false;
        }
        let Some(flow) = Memory::new(self).and_then(|memory| memory.flow(pc)) else { return true };
        let Some(index) = flow.code.indices(&(FileAddress(0)..pc.offset(1))).last() else {
            return true;
        };
        flow.in_frame(&self.binary, index, variable).is_some_and(|it| !flow.has_taken(&it.bytes))
    }
}

/// Whether the description leads to something that the code holds, as against a constant.
fn is_in_use(place: &Place) -> bool {
    match place {
        Place::Bits(value) => value.contains(|op| matches!(op, Op::Register { .. })),
        Place::Pieces(pieces) => pieces.iter().all(|piece| is_in_use(&piece.place)),
        Place::Memory(..) | Place::Missing(_) => true,
        Place::PointerTo(_) => false,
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
    fn new(placer: &'a Placer, die: Die<'a>) -> Option<Self> {
        let source = placer.annotated(&placer.binary.function(die.id())?).ok()?;
        let find = || {
            let is_read = |name: Node<'_>| is_only_read(&source, name);
            Ok(markers::constants(&placer.project(die), &source.syntax, is_read))
        };
        let constants = cached(&placer.memory.constants, die.id(), find).ok()?;
        Some(Self { placer, die, source, constants })
    }

    fn keeps(&self, name: &[u8]) -> bool {
        self.constants.iter().any(|it| it.as_bytes() == name)
    }

    /// Whether the function computes nothing for the value of `node`: it is written out, is an
    /// address, or comes from memory, from a call or from the function's own caller.
    fn is_given(&self, node: Node<'_>, depth: usize) -> bool {
        let parts_are_given = || node.children().all(|part| self.is_given(part, depth));
        match node.kind() {
            Kind::Call => has_instruction(&self.source, node),
            Kind::Atom => node.words().next().is_none_or(|name| {
                !is_variable(name)
                    || self.keeps(name)
                        && match self.source.syntax.declares(&String::from_utf8_lossy(name)) {
                            true => self.is_declared_as_given(name, depth + 1),
                            false => self.is_passed_as_given(name, depth + 1),
                        }
            }),
            Kind::Expression if node.words().next() == Some(b"&") => true,
            Kind::Expression if is_arithmetic(node) => !node.words().any(is_variable),
            Kind::Expression | Kind::Parentheses | Kind::Other | Kind::Binding => parts_are_given(),
            _ => false,
        }
    }

    /// The same for each local of that name.
    fn is_declared_as_given(&self, name: &[u8], depth: usize) -> bool {
        let (syntax, mut locals) = (&self.source.syntax, self.source.syntax.root().locals());
        let declared: Vec<_> =
            locals.iter().filter_map(|local| syntax.text.offset(local.position)).collect();
        locals.retain(|local| local.name.as_bytes() == name);
        let is_given = |position| {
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
            let has_value = declaration.words().any(|word| matches!(word, b"=" | b"{"));
            Some(has_value && values.into_iter().all(|value| self.is_given(value, depth)))
        };
        depth < MAX_DEPTH
            && !locals.is_empty()
            && locals.iter().all(|local| is_given(local.position) == Some(true))
    }

    /// The same for the parameter `name`, which an inlined copy has from the code around it.
    /// Where the argument for it cannot be told, all count.
    fn is_passed_as_given(&self, name: &[u8], depth: usize) -> bool {
        let in_caller = || {
            let mut around = std::iter::successors(self.die.parent(), |die| die.parent());
            let caller = around.find(|die| die.tag() != gimli::DW_TAG_lexical_block)?;
            let caller = Self::new(self.placer, caller)?;
            let is_ours = |it: &Node<'_>| {
                it.callee().is_some_and(|(callee, _)| callee == self.source.host.name.as_bytes())
            };
            let call = caller.source.node_at(&self.die.called_at()?)?.lineage().find(is_ours)?;
            let mut values: Vec<_> = arguments(call).collect();
            let names: Vec<_> = parameters(self.die.origin())
                .map(Die::name)
                .filter(|it| *it != Some("self"))
                .collect();
            match names.iter().position(|it| it.map(str::as_bytes) == Some(name)) {
                Some(position) if names.len() == values.len() => values = vec![values[position]],
                _ => values.extend(call.children().next().filter(|_| name == b"self")),
            }
            Some(values.into_iter().all(|value| caller.is_given(value, depth + 1)))
        };
        !self.source.host.function.inlined || depth < MAX_DEPTH && in_caller() == Some(true)
    }

    /// Whether the instruction at `address` is a call that is given all bits of the variable.
    fn passes_whole(&self, address: FileAddress, variable: &Variable<'_>) -> bool {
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

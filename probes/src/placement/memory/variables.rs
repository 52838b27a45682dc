//! Which variables of optimised code have the value that their description gives.
//!
//! LLVM goes on describing a variable by a value that it no longer has. It loses an assignment
//! with the block that held it, so that the first value seems to last. And it changes a computation
//! to suit its uses: `w` becomes `w + 1` if only that is needed, or loses the bits that nobody tests.
//! So outside its own memory, a variable is read only if it is never assigned to, and its value is
//! either not computed at all or is needed as it is. It also names a register that it has reused, so
//! the instructions must show that the value comes from where the source has it.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::Memory;
use super::order::has_instruction;
use super::origins::{Holder, Origin};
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
const ELSEWHERE: &str = "is described at a place that the code may have left another value in";
const NO_SOURCE: &str =
    "is not followed reliably by LLVM's optimiser, and its source cannot be read";
/// A value is followed through so many variables and inlined calls.
const MAX_DEPTH: usize = 6;

/// What the source says of a value that the function does not work out.
#[derive(Clone, Copy)]
enum Given<'a> {
    /// It is this parameter of the function that is not inlined.
    Argument(Die<'a>),
    Result,
    /// It is written out, is an address, or comes from memory.
    Otherwise,
}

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
        if !function.is_optimised() || self.trust_optimised {
            return None;
        }
        let is_in_memory = matches!(object.place, Place::Memory(..));
        if is_in_memory && !self.is_spilled(variable.die(), pc) {
            return None;
        }
        let traced = self.trace(variable.die(), pc);
        if !matches!(function.unit().compiler(), Compiler::Clang | Compiler::Rustc) {
            // gcc describes an argument by its slot before the instruction that stores it there.
            let is_unset = |it: &Origin| matches!(it, Origin::Entry(Holder::Slot(..0)));
            let is_early = object.ty.is_scalar() && traced?.iter().any(is_unset);
            return is_early.then_some(ELSEWHERE);
        }
        let Some(body) = Body::new(self, function) else { return Some(NO_SOURCE) };
        let name = variable.name.as_bytes();
        if !body.keeps(name) {
            return Some(ASSIGNED);
        }
        let is_pointer = matches!(object.ty.kind(), types::Kind::Pointer(_));
        let given = match variable.storage {
            Storage::Parameter => body.passed(name, 0),
            Storage::Local => body.declared(name, 0),
            Storage::Captured | Storage::Static => None,
        };
        let doubt = match (given, traced) {
            (Some(given), Some(origins)) => (!self.fits(given, &origins, pc)).then_some(ELSEWHERE),
            (Some(_), None) => None,
            (None, origins) if is_pointer && variable.storage == Storage::Parameter => {
                origins?.contains(&Origin::Choice).then_some(ELSEWHERE)
            }
            (None, _) => Some(COMPUTED),
        };
        doubt.filter(|_| !(is_in_use(&object.place) && body.passes_whole(call, variable)))
    }

    /// Whether a loop leads back to the function's first instruction, and may have changed the place of
    /// `variable` at `pc`. gcc describes that as if it were the first turn.
    pub fn is_changed_by_first_loop(&self, variable: &Variable<'_>, pc: FileAddress) -> bool {
        let code = self.binary.function_at(pc).and_then(|it| self.code(&it).ok());
        let loops = code.is_some_and(|it| it.optimised && !it.predecessors[it.entry].is_empty());
        let is_mixed =
            |all: BTreeSet<_>| all.len() > 1 && matches!(all.first(), Some(Origin::Entry(_)));
        let is_at_entry = || self.binary.function_at(pc).is_some_and(|it| it.entry == pc);
        loops
            && !self.trust_optimised
            && variable.storage != Storage::Static
            && self.trace(variable.die(), pc).map_or_else(is_at_entry, is_mixed)
    }

    /// What can have made the value of `variable` at `pc`, if one register or slot holds it.
    fn trace(&self, variable: Die<'_>, pc: FileAddress) -> Option<BTreeSet<Origin>> {
        let memory = Memory::new(self)?;
        let flow = memory.flow(pc)?;
        let index = flow.code.indices(&(FileAddress(0)..pc.offset(1))).last()?;
        Some(memory.origins(&flow, index, memory.holder(&flow, index, variable)?))
    }

    /// Whether the code at `pc` has a value from where the source has it.
    fn fits(&self, given: Given<'_>, origins: &BTreeSet<Origin>, pc: FileAddress) -> bool {
        let arrives_in = |parameter| {
            let memory = Memory::new(self)?;
            let flow = memory.flow(pc)?;
            memory.holder(&flow, flow.code.entry, parameter)
        };
        match (given, &Vec::from_iter(origins)[..]) {
            (Given::Argument(parameter), [Origin::Entry(holder)]) => match arrives_in(parameter) {
                Some(register @ Holder::Register(_)) => register == *holder,
                _ => !matches!(holder, Holder::Slot(..0)),
            },
            (Given::Result, [Origin::Result]) => true,
            // The optimiser may have forwarded a stored value, or found that a callee returns a constant.
            (Given::Otherwise, [only]) | (Given::Result, [only @ Origin::Constant(_)]) => {
                **only != Origin::Choice
            }
            _ => false,
        }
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
    fn declared(&self, name: &[u8], depth: usize) -> Option<Given<'a>> {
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
    fn passed(&self, name: &[u8], depth: usize) -> Option<Given<'a>> {
        if !self.source.host.function.inlined {
            let mut own =
                self.die.children().filter(|it| it.tag() == gimli::DW_TAG_formal_parameter);
            let parameter = own.find(|it| it.name().map(str::as_bytes) == Some(name));
            return Some(parameter.map_or(Given::Otherwise, Given::Argument));
        }
        let mut around = std::iter::successors(self.die.parent(), |die| die.parent());
        let caller = around.find(|die| die.tag() != gimli::DW_TAG_lexical_block)?;
        let caller = Self::new(self.placer, caller).filter(|_| depth < MAX_DEPTH)?;
        let is_ours = |it: &Node<'_>| {
            it.callee().is_some_and(|(callee, _)| callee == self.source.host.name.as_bytes())
        };
        let call = caller.source.node_at(&self.die.called_at()?)?.lineage().find(is_ours)?;
        let values: Vec<_> = arguments(call).collect();
        let names: Vec<_> =
            parameters(self.die.origin()).map(Die::name).filter(|it| *it != Some("self")).collect();
        match names.iter().position(|it| it.map(str::as_bytes) == Some(name)) {
            Some(position) if names.len() == values.len() => {
                caller.given(values[position], depth + 1)
            }
            _ => {
                let object = call.children().next().filter(|_| name == b"self");
                caller
                    .all_given(values.into_iter().chain(object), depth + 1)
                    .and(Some(Given::Otherwise))
            }
        }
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

//! Which executions of a function an optimiser has to keep.
//!
//! A call can vanish if it does nothing that lasts: because the function only computes or fills in
//! its caller's variables, or because its arguments lead to an early return.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use super::code::{Code, members};
use super::host::{Host, plain_name};
use super::markers::{Reader, direct_copies, level};
use super::memory::Impact;
use super::sources::Annotated;
use super::{Placer, call};
use crate::binary::{Compiler, Die, DieId, Function};
use crate::source::{Kind, Language, Node, Part, Syntax};

/// Calls are followed so deep in search of an effect.
const MAX_DEPTH: usize = 12;

type Impacts = Rc<[Option<Impact>]>;
type Answers = RefCell<HashMap<DieId, bool>>;

#[derive(Default)]
pub(super) struct Cache {
    impacts: RefCell<HashMap<DieId, Option<Impacts>>>,
    deeds: RefCell<HashMap<DieId, Rc<[Deed]>>>,
    lasting: Answers,
    kept: Answers,
}

/// A call or an assignment in the source that has left code.
struct Deed {
    /// The offsets in the source that no execution comes to without also doing this.
    reach: Range<usize>,
    code: Trace,
}

enum Trace {
    Instruction(usize),
    Copy(Box<Function>),
}

/// Answers once. While the question is open, as in a recursion, the answer is no.
fn memoised(answers: &Answers, key: DieId, answer: impl FnOnce() -> bool) -> bool {
    if let Some(&known) = answers.borrow().get(&key) {
        return known;
    }
    answers.borrow_mut().insert(key, false);
    let answer = answer();
    answers.borrow_mut().insert(key, answer);
    answer
}

/// The offsets that are passed only together with `deed`.
pub(super) fn reach(deed: Node<'_>, jumps: &[Node<'_>], labels: &[Node<'_>]) -> Range<usize> {
    let is_conditional = |it: &Node<'_>| {
        it.part() == Part::Branch
            || matches!(it.kind(), Kind::Arm | Kind::Try)
            || it.kind() == Kind::Callable && it.parent().is_some()
    };
    let scope = deed.lineage().find(is_conditional).map_or(0..usize::MAX, Node::span);
    let end = deed.span().end;
    let others = jumps.iter().filter(|it| !it.contains(deed));
    let last_jump = others.map(|it| it.span().end).filter(|&it| it <= end).max();
    let is_side_entry = |label: &&Node<'_>| {
        label.span().start >= end && label.switch_of_label().is_none_or(|it| it.span().start < end)
    };
    let next_label = labels.iter().filter(is_side_entry).map(|it| it.span().start).min();
    scope.start.max(last_jump.unwrap_or(0))..scope.end.min(next_label.unwrap_or(scope.end))
}

impl Placer {
    /// Whether the code may do more than compute and write to the objects that it is given.
    pub(super) fn has_lasting_effect(&self, code: &Code) -> bool {
        self.has_lasting_effect_within(code, MAX_DEPTH)
    }

    /// Whether each execution of the function that comes to `offset` in its source leaves code that
    /// runs. Offset 0 stands for all executions.
    pub(super) fn is_kept(&self, host: &Host, offset: usize) -> bool {
        self.keeps_every_call(host, MAX_DEPTH)
            || self.is_sure_to_act(host, offset, MAX_DEPTH)
                && !self.is_pure_by_attribute(host.function.die)
    }

    pub(super) fn impacts(&self, code: &Code) -> Option<Impacts> {
        let find = || self.impacts_of(code).map(Rc::from);
        self.kept.impacts.borrow_mut().entry(code.function.die).or_insert_with(find).clone()
    }

    fn is_lasting(&self, impact: &Impact, depth: usize) -> bool {
        let Impact::Call(callee) = impact else { return true };
        self.code(callee).is_ok_and(|it| self.has_lasting_effect_within(&it, depth - 1))
    }

    fn has_lasting_effect_within(&self, code: &Code, depth: usize) -> bool {
        let lasts = |impact: &Impact| match impact {
            Impact::Static => !self.is_specialised(code),
            _ => self.is_lasting(impact, depth),
        };
        let find = || self.impacts(code).is_some_and(|it| it.iter().flatten().any(lasts));
        let find = || find() && !self.is_pure_by_attribute(code.function.die);
        depth > 0 && memoised(&self.kept.lasting, code.function.die, find)
    }

    /// Whether a constant may have taken the place of a pointer argument. A store through that looks
    /// like one to a static, although the calls that passed another pointer may be gone.
    fn is_specialised(&self, code: &Code) -> bool {
        let is_replaced = |parameter: Die<'_>| {
            let location = parameter.expression(gimli::DW_AT_location, code.function.entry);
            let is_fixed = location.is_none_or(|it| it.static_address().is_some());
            let mut types =
                std::iter::successors(parameter.type_of(), |it| it.type_of()).take(MAX_DEPTH);
            is_fixed
                && types.any(|it| {
                    matches!(it.tag(), gimli::DW_TAG_pointer_type | gimli::DW_TAG_reference_type)
                })
        };
        let symbols = self.binary.symbols_starting_at(code.function.entry);
        let mut parameters = self.binary.die(code.function.die).into_iter().flat_map(Die::children);
        symbols.iter().any(|it| it.name.contains(".constprop"))
            || symbols.iter().all(|it| !it.global)
                && parameters
                    .any(|it| it.tag() == gimli::DW_TAG_formal_parameter && is_replaced(it))
    }

    pub(super) fn is_never_inlined(&self, host: &Host) -> bool {
        let words: [&[u8]; 3] = [b"noinline", b"__noinline__", b"never"];
        let die = self.binary.die(host.function.die).filter(|_| !host.function.inlined);
        die.is_some_and(|die| self.has_attribute(die, &words) == Some(true) || self.is_sealed(die))
    }

    /// Whether gcc was told to let callers know nothing of the function. clang ignores that.
    pub(super) fn is_sealed(&self, function: Die<'_>) -> bool {
        function.unit().compiler() == Compiler::Gcc
            && self.has_attribute(function, &[b"noipa", b"__noipa__"]) == Some(true)
    }

    fn keeps_every_call(&self, host: &Host, depth: usize) -> bool {
        let (Some(die), code) = (self.binary.die(host.function.die), &host.code) else {
            return false;
        };
        // gcc at `-O3` and LLVM also make copies for constant arguments of what they may not inline.
        let is_never_copied = || {
            code.compiler == Compiler::Gcc
                && level(die).is_some_and(|it| !matches!(it, "-O3" | "-Ofast"))
                && self.is_never_inlined(host)
        };
        // The code of a local function that is only called may lack the ways that its lost calls took.
        let is_general = || {
            let symbols = self.binary.symbols_starting_at(host.function.entry);
            !host.function.inlined
                && (symbols.iter().any(|it| it.global)
                    || self.has_address_taken(host.function.entry))
        };
        let find = || {
            !code.optimised
                || die.flag(gimli::DW_AT_noreturn)
                || self.is_sealed(die)
                || (die.was_left_whole() || is_never_copied()) && self.has_lasting_effect(code)
                || self.is_sure_to_act(host, 0, depth)
                || is_general() && self.acts_on_every_way(host, depth)
        };
        let find = || find() && !self.is_pure_by_attribute(host.function.die);
        depth > 0 && memoised(&self.kept.kept, host.function.die, find)
    }

    /// Whether the instruction of `host` stays, in whatever form the function is compiled.
    fn acts(&self, host: &Host, impact: Option<&Impact>, depth: usize) -> bool {
        match impact {
            Some(Impact::Certain) => true,
            // LLVM makes one call of two that are alike, if their function only writes.
            Some(Impact::Static) => {
                self.is_never_inlined(host)
                    && !self.is_specialised(&host.code)
                    && (host.code.compiler == Compiler::Gcc || self.reads_variables(&host.code))
            }
            Some(Impact::Call(callee)) => self.is_kept_callee(callee, depth),
            Some(Impact::Indirect) | None => false,
        }
    }

    fn is_kept_callee(&self, callee: &Function, depth: usize) -> bool {
        self.host(callee).is_ok_and(|it| self.keeps_every_call(&it, depth.saturating_sub(1)))
    }

    /// Whether the machine code has no way to its end without an effect.
    pub(super) fn always_acts(&self, host: &Host) -> bool {
        self.acts_on_every_way(host, MAX_DEPTH)
    }

    fn acts_on_every_way(&self, host: &Host, depth: usize) -> bool {
        let code = &host.code;
        let Some(impacts) = self.impacts(code) else { return false };
        let acts = |index: usize| self.acts(host, impacts[index].as_ref(), depth);
        let is_idle = |index: usize| code.instructions[index].guard.is_some() || !acts(index);
        let reached = code.forward([code.entry], false, is_idle);
        members(&reached).all(|index| code.final_role(index).is_none() || acts(index))
    }

    fn deeds_of(&self, host: &Host) -> Option<(Impacts, Rc<[Deed]>)> {
        let (impacts, source) = (self.impacts(&host.code)?, self.annotated(&host.function).ok()?);
        let find = || self.deeds(&source, &impacts).unwrap_or_default().into();
        let deeds =
            Rc::clone(self.kept.deeds.borrow_mut().entry(host.function.die).or_insert_with(find));
        Some((impacts, deeds))
    }

    /// The calls and volatile stores that each execution makes, and that stay as they are wherever it is inlined.
    pub(super) fn sure_instructions(&self, host: &Host) -> Vec<usize> {
        let Some((impacts, deeds)) = self.deeds_of(host) else { return Vec::new() };
        let stays = |index: usize| match &impacts[index] {
            Some(Impact::Certain) => true,
            Some(Impact::Call(callee)) => {
                self.binary.die(callee.die).is_some_and(Die::was_left_whole)
                    && self.is_kept_callee(callee, MAX_DEPTH)
            }
            _ => false,
        };
        let of_deed = |deed: &Deed| match &deed.code {
            Trace::Instruction(index) => Vec::from_iter(stays(*index).then_some(*index)),
            Trace::Copy(copy) => {
                self.host(copy).map(|it| self.sure_instructions(&it)).unwrap_or_default()
            }
        };
        deeds.iter().filter(|it| it.reach.contains(&0)).flat_map(of_deed).collect()
    }

    fn is_sure_to_act(&self, host: &Host, offset: usize, depth: usize) -> bool {
        let Some((impacts, deeds)) = self.deeds_of(host) else { return false };
        deeds.iter().filter(|it| it.reach.contains(&offset)).any(|deed| match &deed.code {
            Trace::Instruction(index) => self.acts(host, impacts[*index].as_ref(), depth),
            Trace::Copy(copy) => self.is_kept_callee(copy, depth),
        })
    }

    fn deeds(&self, source: &Annotated, impacts: &Impacts) -> Option<Vec<Deed>> {
        let (host, root) = (&source.host, source.syntax.root());
        if root.subtree().any(Node::hides_control) {
            return None;
        }
        let (die, is_rust) =
            (self.binary.die(host.function.die)?, source.syntax.language == Language::Rust);
        let (project, mut reader) =
            (self.project(die), Reader::new(&host.code, &host.inlined_names));
        let may_jump = |node: &Node<'_>| match (node.kind(), node.callee()) {
            (Kind::Jump(_) | Kind::Question | Kind::Await, _) => true,
            (Kind::Macro, name) => !name.is_some_and(|it| Syntax::is_standard_macro(it.0)),
            (Kind::Call | Kind::Atom, _) => !is_rust && reader.read(&project, *node, &[]).may_jump,
            _ => false,
        };
        let jumps: Vec<_> = root.subtree().filter(may_jump).collect();
        let labels: Vec<_> = root.subtree().filter(|it| it.kind() == Kind::Labelled).collect();
        // A macro may do what it is given, or not.
        let is_macro = |it: Node<'_>| match (it.kind(), it.callee()) {
            (Kind::Call, Some((name, _))) if !is_rust => {
                name == b"assert" || project.macros(name).next().is_some()
            }
            (kind, _) => kind == Kind::Macro,
        };
        let of_instruction = |index: usize| {
            let node = match host.code.is_call(index) {
                true => call::owner(source, index),
                false if host.is_inlined(index) => source
                    .node(index)?
                    .lineage()
                    .find(|it| is_rust && it.callee().is_some_and(|it| it.0 == b"write_volatile")),
                false => source.node(index)?.lineage().find(|it| it.kind() == Kind::Effect),
            };
            Some((node?, Trace::Instruction(index)))
        };
        let of_copy = |copy: Die<'_>| {
            let name = plain_name(copy).as_bytes();
            let mut around = source.node_at(&copy.called_at()?)?.lineage();
            let node = around.find(|it| it.kind() == Kind::Call)?;
            let is_own = node.callee()?.0 == name && !copy.is_standard();
            Some((node, Trace::Copy(Box::new(self.binary.function(copy.id()).filter(|_| is_own)?))))
        };
        let instructions = (0..impacts.len()).filter(|&index| impacts[index].is_some());
        let copies = direct_copies(die).into_iter().filter_map(of_copy);
        let found = instructions.filter_map(of_instruction).chain(copies);
        let deeds = found
            .filter(|(node, _)| !node.lineage().any(is_macro))
            .map(|(node, code)| Deed { reach: reach(node, &jumps, &labels), code });
        Some(deeds.collect())
    }
}

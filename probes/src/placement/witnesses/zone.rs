//! Which events are a node's, and what the source says of them.

use std::cmp::Reverse;
use std::rc::Rc;

use super::events::{Action, Event, Events, Level, levels};
use super::sunk;
use crate::binary::{Compiler, Die, DieId};
use crate::placement::code::{Code, members};
use crate::placement::error::Refusal;
use crate::placement::host::plain_name;
use crate::placement::markers::Reader;
use crate::placement::sources::Annotated;
use crate::placement::{Placer, closure};
use crate::source::{Jump, Kind, Language, Node, Part, Syntax};

/// Inlined calls are followed so deep in search of an event.
const MAX_DEPTH: usize = 8;
/// The functions of Rust's library that make one ordered store.
const STORES: [&[u8]; 2] = [b"write_volatile", b"store"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Inside,
    Outside,
    Unknown,
}

/// What may run a node again in one call of the machine function.
enum Repetition {
    Never,
    /// The innermost loop around it: its level, and its node there.
    Loop(usize, usize),
    Unknown,
}

/// One copy of a node.
pub struct Zone<'a> {
    placer: &'a Placer,
    source: &'a Annotated,
    node: Node<'a>,
    pub code: &'a Code,
    pub events: &'a Events,
    /// The calls that its function is inlined by, and then that function.
    levels: Vec<Level>,
    /// By instruction, whose event it is.
    pub sides: Vec<Option<Side>>,
    repetition: Repetition,
}

/// The call or assignment at a level's position, or else its statement.
fn deed<'s>(source: &'s Annotated, level: &Level) -> Option<Node<'s>> {
    let is_deed = |it: &Node<'_>| {
        matches!(it.kind(), Kind::Call | Kind::Effect | Kind::Macro) || it.is_statement()
    };
    source.node_at(level.at.as_ref()?)?.lineage().find(is_deed)
}

fn is_destructor(name: &[u8]) -> bool {
    name.starts_with(b"~") || name.starts_with(b"drop_in_place")
}

/// The parts of `node` in the order in which they end, loops aside.
fn in_order(node: Node<'_>) -> Vec<Node<'_>> {
    let mut parts: Vec<_> = node.same_frame().collect();
    parts.sort_by_key(|it| (it.span().end, Reverse(it.index())));
    parts
}

/// `part` and what lies around it within `whole`.
fn within<'s>(part: Node<'s>, whole: Node<'s>) -> impl Iterator<Item = Node<'s>> {
    part.lineage().take_while(move |it| *it != whole)
}

impl<'a> Zone<'a> {
    /// `node` is the root of its syntax for a whole copy.
    pub fn new(
        placer: &'a Placer,
        source: &'a Annotated,
        node: Node<'a>,
        events: &'a Events,
    ) -> Result<Self, Refusal> {
        let is_within =
            |die: &Die<'a>| die.parent().filter(|_| die.tag() != gimli::DW_TAG_subprogram);
        let mut scopes: Vec<_> =
            std::iter::successors(placer.binary.die(source.host.function.die), is_within).collect();
        scopes.reverse();
        let (code, levels) = (&*source.host.code, levels(&scopes, None));
        let (sides, repetition) = (Vec::new(), Repetition::Unknown);
        let mut zone = Self { placer, source, node, code, events, levels, sides, repetition };
        for depth in 0..zone.depth() {
            if zone.levels[depth].at.as_ref().is_none_or(|at| at.column == 0) {
                return Err(Refusal::Unproven("its code was merged with that of another call"));
            }
            zone.twin_called_at(depth).map_or(Ok(()), |twin| Err(Refusal::Merged(twin)))?;
        }
        zone.sides = (0..code.len()).map(|it| Some(zone.side(it, events.get(it)?))).collect();
        zone.repetition = zone.find_repetition().unwrap_or(Repetition::Unknown);
        Ok(zone)
    }

    fn depth(&self) -> usize {
        self.levels.len().saturating_sub(1)
    }

    pub fn inside(&self) -> impl Iterator<Item = usize> {
        (0..self.code.len()).filter(|&index| self.sides[index] == Some(Side::Inside))
    }

    fn name_of(&self, level: &Level) -> &'a [u8] {
        self.placer.binary.die(level.function).map_or("", plain_name).as_bytes()
    }

    /// That of a function of the program's own.
    fn source_of(&self, function: DieId) -> Option<Rc<Annotated>> {
        let die = self.placer.binary.die(function)?;
        let is_wanted = !die.is_standard() && closure::nesting(die).0 == 0;
        self.placer.annotated(&self.placer.binary.function(function).filter(|_| is_wanted)?).ok()
    }

    /// Gives `read` the source of a function, which for the node's own may be a closure.
    fn with_source<T>(
        &self,
        function: DieId,
        read: impl FnOnce(&Annotated) -> Option<T>,
    ) -> Option<T> {
        match function == self.source.host.function.die {
            true => read(self.source),
            false => read(&*self.source_of(function)?),
        }
    }

    /// rustc may inline a function for a call of an identical one, which it has dropped.
    fn twin_called_at(&self, depth: usize) -> Option<String> {
        let level = Some(&self.levels[depth]).filter(|_| self.code.compiler == Compiler::Rustc)?;
        let (source, name) =
            (self.source_of(level.function)?, self.name_of(&self.levels[depth + 1]));
        let (written, _) = deed(&source, level)?.callee()?;
        let project = self.placer.project(self.placer.binary.die(level.function)?);
        let is_twin = written != name
            && [written, name].iter().all(|it| project.definitions(it).next().is_some());
        is_twin.then(|| String::from_utf8_lossy(written).into_owned())
    }

    fn side(&self, index: usize, event: &Event) -> Side {
        let function = |levels: &[Level], depth: usize| Some(levels.get(depth)?.function);
        let origin = |id: Option<DieId>| Some(self.placer.binary.die(id?)?.origin());
        for depth in 0..self.depth() {
            let (theirs, own) =
                (function(&event.levels, depth + 1), function(&self.levels, depth + 1));
            if theirs != own {
                let at = event.levels.get(depth).and_then(|level| level.at.as_ref());
                return match at.zip(self.levels[depth].at.as_ref()) {
                    Some((at, call)) if at.line != call.line => Side::Outside,
                    Some((at, call))
                        if at.column > 0 && (at != call || origin(theirs) != origin(own)) =>
                    {
                        Side::Outside
                    }
                    _ => Side::Unknown,
                };
            }
        }
        if self.node == self.source.syntax.root() {
            return Side::Inside;
        }
        let Some(at) = event.levels.get(self.depth()).and_then(|level| level.at.as_ref()) else {
            return Side::Unknown;
        };
        let inner = event.levels[self.depth() + 1..].iter().map(|it| self.name_of(it));
        // What ends a scope without braces is positioned on its last statement, whether that ran or not.
        let ends_scope = self.node.parent().is_some_and(|it| it.kind() != Kind::Block)
            && inner.chain(self.code.callee_name(index)).any(is_destructor);
        let lines = |node: Node<'_>| {
            let span = self.source.span(node);
            span.path == at.file.path && (span.start.line..=span.end.line).contains(&at.line)
        };
        // Code that is positioned outside the function, as that of a Rust macro is, may be anyone's.
        let is_in_function = lines(self.source.syntax.root())
            && !self.source.node_at(at).is_some_and(Node::is_macro_definition);
        match self.source.offset(at) {
            _ if !is_in_function => Side::Unknown,
            _ if !lines(self.node) => Side::Outside,
            Some(offset) if at.column > 0 && !self.node.holds(offset) => Side::Outside,
            Some(_) if at.column > 0 && !ends_scope => Side::Inside,
            _ => Side::Unknown,
        }
    }

    fn find_repetition(&self) -> Option<Repetition> {
        for (depth, level) in self.levels.iter().enumerate().rev() {
            let found = self.with_source(level.function, |source| {
                let node = match self.levels.get(depth + 1) {
                    // A macro may call it in a loop of its own.
                    Some(copy) => deed(source, level)
                        .filter(|it| it.callee().is_some_and(|it| it.0 == self.name_of(copy)))?,
                    None => self.node,
                };
                let is_earlier_label = |it: Node<'_>| {
                    it.kind() == Kind::Labelled && it.span().start <= node.span().start
                };
                let leads_back = |it: Node<'_>| {
                    it.kind() == Kind::Jump(Jump::Goto)
                        && node.callable().same_frame().any(|label| {
                            is_earlier_label(label) && label.words().next() == it.words().nth(1)
                        })
                };
                let is_obscure = node.callable().same_frame().any(leads_back)
                    || self.placer.may_recur_in_loop(source);
                let around = node.enclosing().find(|it| it.kind() == Kind::Loop);
                (!is_obscure).then(|| around.map(Node::index))
            })?;
            if let Some(around) = found {
                return Some(Repetition::Loop(depth, around));
            }
        }
        Some(Repetition::Never)
    }

    /// Whether two executions can follow each other in one call of the machine function.
    pub fn can_repeat(&self) -> bool {
        !matches!(self.repetition, Repetition::Never)
    }

    /// Whether the source is sure to have the event at `first` before that at `second`, loops aside.
    pub fn precedes(&self, first: usize, second: usize) -> bool {
        let compare = || {
            let (one, other) = (&self.events.get(first)?.levels, &self.events.get(second)?.levels);
            let shared = one.iter().zip(other).take_while(|(a, b)| a.function == b.function);
            let (one, other) = shared.last()?;
            self.with_source(one.function, |source| {
                let (one, other) = (deed(source, one)?, deed(source, other)?);
                let statement = |node| Node::lineage(node).find(|it| it.is_statement());
                let is_operand = one != other && other.contains(one) && !other.is_statement();
                // C leaves the order of operands open.
                let is_sequenced =
                    source.syntax.language == Language::Rust || statement(one) != statement(other);
                Some(is_operand || one.span().end <= other.span().start && is_sequenced)
            })
        };
        compare() == Some(true)
    }

    /// Whether a store that is not ordered shows that the node runs, and is where the source has it.
    pub fn is_true_store(&self, index: usize) -> bool {
        let (code, Some(event)) = (self.code, self.events.get(index)) else { return false };
        let Some(last) = event.levels.last().filter(|_| event.action == Action::Store) else {
            return false;
        };
        let assigns =
            |source: &Annotated| Some(source.node_at(last.at.as_ref()?)?.kind() == Kind::Effect);
        let is_positioned = last.at.as_ref().is_some_and(|at| at.column > 0)
            && (event.starts_row || self.with_source(last.function, assigns) == Some(true));
        // LLVM may keep a place in a register during a loop, and store it afterwards in any case.
        let is_in_its_loop = || match self.repetition {
            Repetition::Never => true,
            Repetition::Loop(depth, around) => {
                let stays = |source: &Annotated| {
                    Some(code.is_in_cycle(index, |at| {
                        !code.is_branch(at) && self.sides[at].is_none()
                            || source.host.is_unpositioned(at)
                            || source.is_in(at, source.syntax.node(around))
                    }))
                };
                self.with_source(self.levels[depth].function, stays) == Some(true)
            }
            Repetition::Unknown => false,
        };
        let is_near = |at: &usize| !code.is_call(*at);
        let is_rival = |at: &usize| self.sides[*at] == Some(Side::Outside) && !code.is_branch(*at);
        let mut before = code.straight_back(index).take_while(is_near).filter(is_rival);
        // Of two plain stores that have changed places, only the later one needs to be refused.
        let is_ordered = |at: &usize| self.events.action(*at) == Some(Action::Ordered);
        let mut after =
            code.straight_on(index).take_while(is_near).filter(is_rival).filter(is_ordered);
        is_positioned
            && is_in_its_loop()
            && before.all(|other| self.precedes(other, index))
            && after.all(|other| self.precedes(index, other))
            && !self.has_crossed_branch(index)
            && !self.may_be_sunk(index, event)
    }

    fn may_be_sunk(&self, index: usize, event: &Event) -> bool {
        let place = |event: &Event| event.levels.last().map(|it| (it.function, it.at.clone()));
        let is_copy = |&at: &usize| self.events.get(at).is_some_and(|it| place(it) == place(event));
        let copies: Vec<_> = (0..self.code.len()).filter(is_copy).collect();
        let mut levels = event.levels.iter().rev();
        levels.find_map(|it| {
            self.with_source(it.function, |source| sunk::is_sunk(source, index, &copies))
        }) == Some(true)
    }

    /// LLVM makes a branch of a choice between two values only after it has reordered the stores.
    fn has_crossed_branch(&self, store: usize) -> bool {
        let code = self.code;
        let is_ordered = |at: usize| self.events.action(at) == Some(Action::Ordered);
        let is_passed = |at: usize| !code.is_call(at) && !is_ordered(at);
        let is_rival = |at: &usize| {
            self.sides[*at] == Some(Side::Outside) && is_ordered(*at) && !code.is_call(*at)
        };
        let after = code.forward([store], false, |at| at >= store && is_passed(at));
        let before = code.backward([store], |at| at <= store && is_passed(at));
        // A store that was merged with another no longer says on which side it belongs.
        let is_merged = |at: usize| {
            self.sides[at] == Some(Side::Unknown) && !is_passed(at) && !code.is_call(at)
        };
        let near = [code.forward([store], false, is_passed), code.backward([store], is_passed)];
        near.iter().any(|it| members(it).any(is_merged))
            || members(&after).filter(is_rival).any(|it| it > store && self.precedes(it, store))
            || members(&before).filter(is_rival).any(|it| it < store && self.precedes(store, it))
    }

    /// The node's events that are positioned on `part` of the function at `depth`.
    fn events_of(&self, source: &Annotated, depth: usize, part: Node<'_>) -> Vec<usize> {
        let is_there = |index: &usize| {
            let level = self.events.get(*index).and_then(|it| it.levels.get(depth));
            level.is_some_and(|it| {
                it.function == source.host.function.die && deed(source, it) == Some(part)
            })
        };
        self.inside().filter(is_there).collect()
    }

    /// Whether the event is what `part` of the function at `depth` does itself.
    fn carries_out(&self, index: usize, depth: usize, part: Node<'_>) -> bool {
        let Some(event) = self.events.get(index) else { return false };
        let (name, copy) = (part.callee().map(|it| it.0), event.levels.get(depth + 1));
        match (part.kind(), self.code.is_call(index), copy) {
            (Kind::Effect, false, None) => !self.code.is_branch(index),
            (Kind::Call, true, None) => {
                self.code.callee_name(index).is_none_or(|it| Some(it) == name)
            }
            (Kind::Call, false, Some(copy)) => {
                name.is_some_and(|it| STORES.contains(&it))
                    && self.placer.binary.die(copy.function).is_some_and(Die::is_standard)
            }
            _ => false,
        }
    }

    /// The parts of `whole` that may do something, in their order, each with whether it is sure to run.
    fn deeds<'s>(&self, source: &'s Annotated, whole: Node<'s>) -> Vec<(Node<'s>, bool)> {
        let Some(die) = self.placer.binary.die(source.host.function.die) else { return Vec::new() };
        let (project, language) = (self.placer.project(die), source.syntax.language);
        let mut reader = Reader::new(self.code, &source.host.inlined_names);
        let (mut deeds, mut may_have_left) = (Vec::new(), false);
        let is_macro = |it: Node<'_>| match (it.kind(), it.callee()) {
            (Kind::Macro, _) => true,
            (Kind::Call, Some((name, _))) if language != Language::Rust => {
                name == b"assert" || project.macros(name).next().is_some()
            }
            _ => false,
        };
        for part in in_order(whole) {
            let (acts, leaves) = match part.kind() {
                Kind::Jump(_) | Kind::Question | Kind::Await => (false, true),
                Kind::Macro => {
                    (true, !part.callee().is_some_and(|it| Syntax::is_standard_macro(it.0)))
                }
                Kind::Call | Kind::Atom if language != Language::Rust => {
                    let text = reader.read(&project, part, &[]);
                    (part.kind() == Kind::Call || text.has_effects(), text.may_jump)
                }
                Kind::Declaration => {
                    (language == Language::Cpp && !part.words().any(|it| it == b"="), false)
                }
                kind => (matches!(kind, Kind::Call | Kind::Effect | Kind::Error), false),
            };
            let is_conditional = |it: Node<'_>| {
                it.part() == Part::Branch
                    || matches!(it.kind(), Kind::Arm | Kind::Try)
                    || is_macro(it)
            };
            if acts {
                let is_sure =
                    !may_have_left && !is_macro(whole) && !within(part, whole).any(is_conditional);
                deeds.push((part, is_sure));
            }
            may_have_left |= leaves;
        }
        deeds
    }

    /// An ordered event that each execution has, if not at this very instruction.
    pub fn certain_event(&self) -> Option<usize> {
        self.certain_in(self.source, self.depth(), self.node)
    }

    fn certain_in(&self, source: &Annotated, depth: usize, whole: Node<'_>) -> Option<usize> {
        self.deeds(source, whole).into_iter().filter(|it| it.1).find_map(|(part, _)| {
            let mut events = self.events_of(source, depth, part);
            events.retain(|&index| self.events.action(index) == Some(Action::Ordered));
            let (&first, name) = (events.first()?, part.callee().map(|it| it.0));
            if self.carries_out(first, depth, part) {
                let is_inlined = |it: &String| Some(it.as_bytes()) == name;
                // Where it is also inlined, that copy may have nothing left to do.
                return (!self.code.is_call(first)
                    || !source.host.inlined_names.iter().any(is_inlined))
                .then_some(first);
            }
            let copy = self.events.get(first)?.levels.get(depth + 1)?;
            let is_followed = Some(self.name_of(copy)) == name && depth < self.depth() + MAX_DEPTH;
            let inner = self.source_of(copy.function).filter(|_| is_followed)?;
            self.certain_in(&inner, depth + 1, inner.syntax.root())
        })
    }

    /// The instructions of one deed, if each does all of it.
    fn instructions_of(&self, part: Node<'_>) -> Option<Vec<usize>> {
        let events = self.events_of(self.source, self.depth(), part);
        let is_whole = |&index: &usize| {
            // A wide store takes several instructions, and so may a call that has no name.
            let is_split = self.code.callees[index].is_none()
                && self.code.straight_on(index).skip(1).any(|next| events.contains(&next));
            self.carries_out(index, self.depth(), part) && !is_split
        };
        (!events.is_empty() && events.iter().all(is_whole)).then_some(events)
    }

    /// The ordered instructions of what the node does first, and does just once in each execution.
    pub fn first_instructions(&self) -> Option<Vec<usize>> {
        let &(first, is_sure) = self.deeds(self.source, self.node).first()?;
        let recurs = first
            .lineage()
            .take_while(|it| self.node.contains(*it))
            .any(|it| it.kind() == Kind::Loop)
            || self.node.same_frame().any(|it| it.kind() == Kind::Jump(Jump::Goto));
        let own = self.instructions_of(first).filter(|_| is_sure && !recurs)?;
        let is_ordered = |&index: &usize| self.events.action(index) == Some(Action::Ordered);
        let is_later = |index: usize| own.contains(&index) || self.precedes(own[0], index);
        (own.iter().all(is_ordered) && self.inside().all(is_later)).then_some(own)
    }

    /// The instructions of what the node does last.
    pub fn last_instructions(&self) -> Option<Vec<usize>> {
        self.instructions_of(self.deeds(self.source, self.node).last()?.0)
    }
}

//! Places a statement or an expression in one copy of its function.

use super::code::members;
use super::error::Refusal;
use super::host::Attribution;
use super::region::{self, Class, Growth, Region};
use super::sources::Annotated;
use super::{Instance, Placer, Probe, call, context};
use crate::binary::Compiler;
use crate::isa::{Effect, Flow};
use crate::source::{Kind, Language, Node, Part, Syntax};

/// One node in one host.
pub struct Subject<'a> {
    source: &'a Annotated,
    node: Node<'a>,
    /// The node with the parentheses and the semicolon around it.
    whole: Node<'a>,
}

impl<'a> Subject<'a> {
    pub fn new(source: &'a Annotated, node: Node<'a>) -> Self {
        // An arm runs when its value does, not when its pattern is tried.
        let node =
            if node.kind() == Kind::Arm { node.children().last().unwrap_or(node) } else { node };
        Self { source, node, whole: node.whole() }
    }

    fn instance(&self, probes: Vec<Probe>, code: &[bool]) -> Instance {
        Instance {
            locals: self.node.locals(),
            ..self.source.host.instance(self.source.span(self.node), probes, code)
        }
    }

    fn anchored(&self, calls: &[usize]) -> Result<Instance, Refusal> {
        let code: Vec<bool> =
            (0..self.source.offsets.len()).map(|index| calls.contains(&index)).collect();
        Ok(self.instance(call::anchor(self.source, calls)?, &code))
    }

    pub fn in_optimised_code(&self, placer: &Placer) -> Result<Instance, Refusal> {
        match self.node.core() {
            call if call.kind() == Kind::Call => {
                self.anchored(&call::prove(placer, self.source, call)?)
            }
            _ => Err(Refusal::Optimised),
        }
    }

    /// As well as the line table allows.
    pub fn approximately(&self) -> Result<Instance, Refusal> {
        let calls = call::instructions_of(self.source, self.node.core());
        if !calls.is_empty() {
            return self.anchored(&calls);
        }
        let (code, classes) = (&self.source.host.code, self.classify(false));
        let loops = region::heads(code, &classes)
            .iter()
            .any(|&head| context::may_start_with_loop(self.source, self.whole, head));
        let region = Region::span(code, classes, Growth { loops, ..Growth::default() })?;
        let escapes = context::escapes(self.whole).next().is_some();
        Ok(self.instance(region.probes(|_| false, |_| escapes)?, &region.inside))
    }

    pub fn in_unoptimised_code(&self) -> Result<Instance, Refusal> {
        let (source, node, core) = (self.source, self.whole, self.node.core());
        let code = &source.host.code;
        self.check_source()?;
        let mut classes = self.classify(false);
        let is_bare_jump = matches!(core.kind(), Kind::Jump(_)) && !classes.contains(&Class::Own);
        if is_bare_jump {
            classes = self.classify(true);
        }
        let is_expression = !node.is_statement();
        let call = match core.kind() {
            Kind::Call if is_expression => call::instruction_of(source, core),
            Kind::Await if is_expression => self.last_test_of_await(core),
            _ => None,
        };
        match call {
            Some(call) if classes[call] != Class::Own && call::has_plain_arguments(core) => {
                return self.anchored(&[call]);
            }
            Some(call) if classes[call] != Class::Own => return Err(Refusal::Entangled),
            _ => {}
        }
        if !classes.contains(&Class::Own)
            && self.local_macros().next().is_some()
            && (0..code.len()).any(|index| self.is_alien(index))
        {
            return Err(Refusal::LocalMacro);
        }
        let head = region::only_head(code, &classes)?;
        context::check_head(source, node, head)?;
        // In C the name may be that of a macro with more to do after the call.
        let call = call.filter(|_| source.syntax.language != Language::C);
        if is_expression {
            self.check_expression(&classes, head, call.is_some())?;
            self.drop_outer_code(&mut classes, head, call)?;
        }

        let catches = source.syntax.language == Language::Cpp;
        let loops = context::may_start_with_loop(source, node, head);
        let region = Region::grow(
            code,
            classes,
            vec![head],
            Growth { loops, catches, completes: !is_expression },
        );
        if region.repeats_head() {
            context::check_loop_header(source, node, &region)?;
        }
        if is_bare_jump && code.compiler != Compiler::Clang {
            context::check_lone_jump(source, node, &region)?;
        }
        context::check_predecessors(source, node, &region)?;
        self.check_pieces(&region)?;
        self.check_borders(&region)?;

        let may_escape = context::escapes(node).next().is_some()
            || node.kind() == Kind::Declaration && region.exits().len() > 1;
        let is_gate = |index: usize| source.is_in(index, node) && !source.host.may_inherit(index);
        let probes = region
            .probes(is_gate, |exit| may_escape && context::is_early(source, node, &region, exit))?;
        Ok(self.instance(probes, &region.inside))
    }

    /// The branch that finds `awaited` ready, which ends it as its return ends a call.
    fn last_test_of_await(&self, awaited: Node<'_>) -> Option<usize> {
        let mut tests = self.source.host.code.awaits.as_ref()?.suspensions.iter().copied();
        tests.find(|&test| self.source.node(test) == Some(awaited))
    }

    fn check_source(&self) -> Result<(), Refusal> {
        let (source, node) = (self.source, self.whole);
        let awaits = |scope: Node<'_>| scope.same_frame().any(|inner| inner.kind() == Kind::Await);
        // A C++ coroutine is split into several functions, each with a part of its rows.
        if source.syntax.language == Language::Cpp && awaits(node.callable()) {
            return Err(Refusal::Coroutine);
        }
        if awaits(node) && (source.host.code.awaits.is_none() || source.host.function.inlined) {
            return Err(Refusal::Awaits);
        }
        // A type among a macro's arguments is an error to the grammar, but leaves the statements around it intact.
        let is_damage = |inner: Node<'_>| inner.kind() == Kind::Error && !inner.is_in_parentheses();
        if node.same_frame().any(is_damage)
            || node.enclosing().any(|outer| outer.kind() == Kind::Error)
        {
            return Err(Refusal::NotParsed);
        }
        let span = source.span(node);
        let lacks_column = |index: usize| {
            let is_here = |at: &&crate::binary::SourceLocation| {
                at.file.path == span.path && (span.start.line..=span.end.line).contains(&at.line)
            };
            source.host.location(index).filter(is_here).is_some_and(|at| at.column == 0)
        };
        // LLVM leaves single instructions without a column.
        let has_none = source.host.code.compiler == Compiler::Gcc
            || source.offsets.iter().all(Option::is_none);
        if has_none && (0..source.offsets.len()).any(lacks_column) {
            Err(Refusal::NoColumns)
        } else {
            Ok(())
        }
    }

    /// The text whose code is the node's. gcc positions the test of a condition on the keyword or the parenthesis.
    fn own_text(&self) -> std::ops::Range<usize> {
        let span = self.whole.span();
        let is_whole_condition =
            self.whole.part() == Part::Condition && self.whole.kind() == Kind::Parentheses;
        match self.whole.parent() {
            Some(parent)
                if is_whole_condition
                    && self.source.host.code.compiler == Compiler::Gcc
                    && parent.kind() != Kind::Choice
                    && parent.children().next() == Some(self.whole) =>
            {
                parent.span().start..span.end
            }
            // g++ positions what follows a `&&` or a `?:` on the last token that it has read.
            _ if self.source.host.code.compiler == Compiler::Gcc
                && self.source.syntax.language == Language::Cpp
                && self.ends_choice() =>
            {
                span.start
                    ..self
                        .source
                        .syntax
                        .tokens_in(span.clone())
                        .last()
                        .map_or(span.end, |last| last.start)
            }
            _ => span,
        }
    }

    fn ends_choice(&self) -> bool {
        let ends_alike = |outer: &Node<'_>| outer.span().end == self.whole.span().end;
        self.whole.enclosing().take_while(ends_alike).any(|outer| outer.kind() == Kind::Choice)
    }

    /// Whether the instruction is positioned in a macro's definition or otherwise outside the function's text.
    fn is_alien(&self, index: usize) -> bool {
        let source = self.source;
        source.host.location(index).is_some_and(|location| location.column > 0)
            && (source.offsets[index].is_none()
                || source.syntax.language == Language::Rust
                    && source.node(index).is_some_and(Node::is_macro_definition))
    }

    fn local_macros(&self) -> impl Iterator<Item = Node<'a>> {
        let is_local = |inner: &Node<'_>| {
            inner.kind() == Kind::Macro
                && !inner.callee().is_some_and(|(name, _)| Syntax::is_standard_macro(name))
        };
        self.whole.same_frame().filter(is_local)
    }

    fn may_have_alien_code(&self) -> bool {
        self.source.syntax.language != Language::Rust || self.local_macros().next().is_some()
    }

    fn classify(&self, with_jumps: bool) -> Vec<Class> {
        let (source, text) = (self.source, self.own_text());
        let code = &source.host.code;
        let is_positioned =
            |index: usize| source.offsets[index].is_some_and(|at| text.contains(&at));
        let is_jump = |index: usize| {
            code.instructions[index].effect == Effect::Nothing
                && !matches!(code.instructions[index].flow, Flow::Return | Flow::Trap)
        };
        let alien = if self.may_have_alien_code() { Class::Neutral } else { Class::Foreign };
        let class = |index: usize| match source.host.attributions[index] {
            Attribution::Nowhere => Class::Neutral,
            _ if with_jumps
                && is_positioned(index)
                && is_jump(index)
                && !source.host.may_inherit(index) =>
            {
                Class::Own
            }
            _ if code.is_loosely_positioned(index) => Class::Neutral,
            Attribution::Outside => Class::Foreign,
            _ if self.is_alien(index) => alien,
            _ if source.offsets[index].is_none()
                || source.only_binds(index)
                || source.only_loads_capture(index) =>
            {
                Class::Neutral
            }
            _ if is_positioned(index) => Class::Own,
            _ => Class::Foreign,
        };
        (0..code.len()).map(class).collect()
    }

    /// A row is a point, so parts of an expression can be positioned on the one around it, and the other way round.
    fn check_expression(
        &self,
        classes: &[Class],
        head: usize,
        ends_at_call: bool,
    ) -> Result<(), Refusal> {
        let (source, node) = (self.source, self.whole);
        let Some(parent) = node.parent() else { return Ok(()) };
        let code = &source.host.code;
        let shares_position = match source.syntax.language {
            Language::Rust => {
                node.part() == Part::Initialiser
                    || parent.span().start == node.span().start
                        && !matches!(parent.kind(), Kind::Choice | Kind::Other)
            }
            _ => {
                node.part() == Part::Initialiser
                    && parent.words().any(|word| word == b":")
                    && !parent.words().any(|word| word == b";")
            }
        };
        let is_condition = node.part() == Part::Condition && parent.kind() != Kind::Choice;
        let is_operand =
            !is_condition && !matches!(parent.kind(), Kind::Block | Kind::Arm | Kind::Callable);
        if shares_position && !ends_at_call || node.core().kind() == Kind::Atom && is_operand {
            return Err(Refusal::Entangled);
        }
        if code.compiler != Compiler::Gcc {
            return Ok(());
        }
        // gcc positions a test on the operator before it, and an argument on its call.
        let starts_at_operator =
            source.node(head).is_some_and(|first| first.kind() == Kind::Choice)
                && self.own_text().start == node.span().start;
        let has_effect_in = |inner: Node<'_>| {
            (0..code.len()).any(|index| {
                classes[index] == Class::Own
                    && source.is_in(index, inner)
                    && code.effect(index) >= Effect::Frame
            })
        };
        let is_outermost_effect = |inner: &Node<'_>| {
            matches!(inner.kind(), Kind::Call | Kind::Effect)
                && !inner
                    .enclosing()
                    .take_while(|outer| node.contains(*outer))
                    .any(|outer| outer.kind() == Kind::Call)
        };
        let is_argument = parent.kind() == Kind::Other
            && parent
                .parent()
                .is_some_and(|outer| matches!(outer.kind(), Kind::Call | Kind::Effect));
        let has_lost_top = is_argument
            && call::has_side_effects(node)
            && call::instruction_of(source, node.core()).is_none();
        if starts_at_operator
            || has_lost_top
            || !node.same_frame().filter(is_outermost_effect).all(has_effect_in)
        {
            return Err(Refusal::Entangled);
        }
        Ok(())
    }

    /// Takes away what the expression around the node does at the node's position, after the node.
    fn drop_outer_code(
        &self,
        classes: &mut [Class],
        head: usize,
        call: Option<usize>,
    ) -> Result<(), Refusal> {
        let code = &self.source.host.code;
        if let Some(call) = call {
            let after =
                code.forward(code.successors[call].iter().copied(), false, |index| index != head);
            for index in members(&after).filter(|&index| index != head && index != call) {
                if classes[index] == Class::Own {
                    classes[index] = Class::Foreign;
                }
            }
        } else if self.whole.part() == Part::Assigned
            && !self.whole.same_frame().any(|inner| {
                matches!(
                    inner.kind(),
                    Kind::Effect | Kind::Macro | Kind::Choice | Kind::If | Kind::Switch
                )
            })
        {
            // The store of `x = a + b` may be positioned on the sum.
            let is_work = |index: &usize| {
                classes[*index] == Class::Own
                    && (code.is_call(*index)
                        || code.is_branch(*index)
                        || self.source.host.is_inlined(*index))
            };
            let work: Vec<usize> = (0..code.len()).filter(is_work).collect();
            let before_work =
                code.backward(work, |index| index != head && classes[index] != Class::Foreign);
            if !before_work[head] && code.effect(head) >= Effect::Frame {
                return Err(Refusal::Entangled);
            }
            let is_macro = self.source.syntax.language != Language::Rust
                && self.node.core().kind() == Kind::Call
                && call::instruction_of(self.source, self.node.core()).is_none();
            for index in
                (0..code.len()).filter(|&index| !is_macro && !before_work[index] && index != head)
            {
                if classes[index] == Class::Own {
                    classes[index] = Class::Foreign;
                }
            }
        }
        Ok(())
    }

    /// Code that resumes after the node was left must change nothing that a condition could see.
    fn check_pieces(&self, region: &Region<'_>) -> Result<(), Refusal> {
        let node = self.whole;
        let assigns =
            node.same_frame().any(|inner| matches!(inner.kind(), Kind::Effect | Kind::Declaration));
        let only_spills =
            !assigns && (!node.is_statement() || matches!(node.core().kind(), Kind::Jump(_)));
        let limit = if only_spills { Effect::Frame } else { Effect::Registers };
        let code = region.code;
        // g++ may position the destruction of a variable on its declaration.
        let destroys = |index: usize| {
            code.compiler == Compiler::Gcc
                && node.kind() == Kind::Declaration
                && code.calls_destructor(index)
        };
        let ends_scope = || {
            region
                .exits()
                .into_iter()
                .any(|exit| context::is_early(self.source, node, region, exit))
        };
        if members(&region.inside).any(destroys) && ends_scope() {
            return Err(Refusal::Stray);
        }
        if region.detached().iter().any(|&index| code.effect(index) > limit && !destroys(index)) {
            Err(Refusal::Pieces)
        } else {
            Ok(())
        }
    }

    /// Code from outside the function's text may be the node's or its neighbour's.
    fn check_borders(&self, region: &Region<'_>) -> Result<(), Refusal> {
        let (code, node) = (region.code, self.whole);
        let is_rust = self.source.syntax.language == Language::Rust;
        let is_neutral = |index: usize| region.classes[index] == Class::Neutral;
        let has_alien = |set: Vec<bool>| {
            members(&set).any(|index| {
                is_neutral(index) && !code.is_loosely_positioned(index) && self.is_alien(index)
            })
        };
        let is_leading = |inner: Node<'_>| {
            !inner
                .lineage()
                .take_while(|outer| *outer != node)
                .any(|outer| outer.part() == Part::Branch)
        };
        let before = code.backward(region.approaches(), is_neutral);
        // In C++, default member initialisers run before a constructor's first statement.
        let may_lead = if is_rust {
            self.local_macros().any(is_leading)
        } else {
            node.words().any(|word| word == b"{") && !before[code.entry]
        };
        let completed = members(&region.inside).flat_map(|index| {
            code.successors[index]
                .iter()
                .copied()
                .filter(move |_| region.classes[index] == Class::Own)
        });
        let leads_back = code.backward(
            (0..code.len())
                .filter(|index| {
                    region.classes[*index] == Class::Own && !region.heads.contains(index)
                })
                .flat_map(|index| code.predecessors[index].iter().copied()),
            is_neutral,
        );
        let after = code.forward(completed.filter(|&index| is_neutral(index)), false, is_neutral);
        let trailing = (0..code.len())
            .map(|index| {
                after[index]
                    && !leads_back[index]
                    && !(region.repeats_head() && before[index] && region.inside[index])
            })
            .collect();
        if may_lead && has_alien(before) || self.may_have_alien_code() && has_alien(trailing) {
            return Err(if is_rust { Refusal::LocalMacro } else { Refusal::ForeignBorder });
        }
        Ok(())
    }
}

/// Whether the node stands in a branch of `if constexpr` that this instance of a template does not have.
pub fn is_discarded(source: &Annotated, node: Node<'_>) -> bool {
    let is_constant =
        |parent: Node<'_>| parent.kind() == Kind::If && parent.words().nth(1) == Some(b"constexpr");
    let is_empty =
        |branch: Node<'_>| !(0..source.offsets.len()).any(|index| source.is_in(index, branch));
    let has_code = |parent: Node<'_>| {
        parent.children().any(|branch| branch.part() == Part::Branch && !is_empty(branch))
    };
    let is_single = |parent: Node<'_>| {
        parent.children().filter(|branch| branch.part() == Part::Branch).count() == 1
    };
    let mut branches = node.lineage().filter(|branch| branch.part() == Part::Branch);
    branches.any(|branch| {
        branch.parent().is_some_and(|parent| {
            is_constant(parent)
                && is_empty(branch)
                && (has_code(parent) || is_single(parent) && call::has_side_effects(branch))
        })
    })
}

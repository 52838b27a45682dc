//! The variables that a condition sees.
//!
//! Addresses alone do not tell: a C block also covers what it declares later, and a node's exit
//! may lie outside the block that the node ends. So the source's order decides where it is known.

use std::cell::OnceCell;

use reqprobe_probes::address::FileAddress;
use reqprobe_probes::binary::{Die, Language};
use reqprobe_probes::placement::{Local, SourceSpan};
use reqprobe_probes::plan::When;
use reqprobe_probes::types::{Era, Frame, Kind, Object, Place, Stage, Storage, Variable};

use super::Module;
use super::site::{Exit, Extent, Site};
use super::term::Term;

/// From where a function's variables are seen.
#[derive(Clone, Copy)]
pub enum Viewpoint {
    /// On entering the node.
    Before,
    /// On leaving it.
    After(Exit),
    /// In some other frame.
    Frame(Frame),
    /// From no instruction: only their types matter.
    Anywhere,
}

pub struct Scope<'a> {
    pub module: &'a Module,
    pub function: Option<Die<'a>>,
    pub era: Era,
    pub site: &'a Site,
    pub(super) viewpoint: Viewpoint,
    /// Where the frame returns to, if that is known.
    pub return_address: Option<FileAddress>,
    pub variables: Vec<Variable<'a>>,
    /// The parameters by the names that the interface gives them.
    aliases: OnceCell<Vec<(String, Variable<'a>)>>,
}

/// What a name is to a node.
enum Sight<'a> {
    Visible(Variable<'a>),
    /// It is in scope, but has no value, for this reason.
    Lost(String),
}

impl<'a> Scope<'a> {
    pub fn new(
        module: &'a Module,
        site: &'a Site,
        function: Option<Die<'a>>,
        viewpoint: Viewpoint,
        era: Era,
    ) -> Self {
        let has_frame = |_: &Die| !matches!(site.extent, Extent::Nothing);
        let variables = function.filter(has_frame).map(Variable::of_function).unwrap_or_default();
        Self {
            module,
            function,
            era,
            site,
            viewpoint,
            return_address: None,
            variables,
            aliases: OnceCell::new(),
        }
    }

    pub fn is_rust(&self) -> bool {
        self.function.is_some_and(|function| function.unit().language() == Language::Rust)
    }

    /// A variable of the function, something that it captured, or a member of `this`.
    pub fn local(&self, name: &str) -> Option<Term> {
        let is_closure_itself =
            |object: &Object| name == "this" && object.receiver().ty.is_lambda();
        let lost = match self.sight(name) {
            Some(Sight::Visible(variable)) if let Some(why) = self.rival(&variable) => {
                Some(Term::unknown(format!("`{name}` {why}")))
            }
            Some(Sight::Visible(variable)) => match self.object(self.kept_in_future(variable)) {
                object if is_closure_itself(&object) => None,
                object => return Some(Term::Object(object)),
            },
            Some(Sight::Lost(reason)) => Some(Term::unknown(reason)),
            None => None,
        };
        let part_of = format!("{name}__");
        let in_part = || {
            let part = self
                .variables
                .iter()
                .find(|variable| self.is_rust() && variable.name.starts_with(&part_of))?;
            Some(Term::unknown(format!(
                "the closure captures only `{}`",
                part.name.replace("__", ".")
            )))
        };
        let inherited = || self.interface()?.field(name);
        let member = || inherited().or_else(|| self.receiver()?.field(name)).map(Term::Object);
        self.captured(name).map(Term::Object).or_else(in_part).or(lost).or_else(member)
    }

    /// The names that [`Self::local`] finds, outermost first.
    pub fn names(&self) -> Vec<String> {
        let own = self.variables.iter().filter(|variable| self.sight(variable.name).is_some());
        let mut names: Vec<_> = self.aliases().iter().map(|(alias, _)| alias.clone()).collect();
        names.extend(own.map(|variable| variable.name.to_owned()));
        if self.is_rust() {
            names.iter_mut().for_each(|name| *name = name.replace("__", "."));
        }
        let captures = self.lambda().into_iter().flat_map(|lambda| lambda.ty.field_names());
        names.extend(captures.map(|name| name.trim_start_matches("__").to_owned()));
        names.retain(|name| {
            !name.is_empty()
                && name != "__closure"
                && self.local(&name.replace('.', "__")).is_some()
        });
        let mut seen = std::collections::HashSet::new();
        names.retain(|name| seen.insert(name.clone()));
        names
    }

    /// Whether `name` is an argument of the function.
    pub fn is_argument(&self, name: &str) -> bool {
        matches!(self.sight(name), Some(Sight::Visible(it)) if it.storage == Storage::Parameter)
    }

    /// Whether the function has such a variable, in scope or not.
    pub fn has(&self, name: &str) -> bool {
        self.variables.iter().any(|variable| variable.name == name)
    }

    /// Whether `name` may be a variable that left no trace. Of a `line` node, the source's locals are not listed.
    pub fn may_have_lost(&self, name: &str) -> bool {
        let (Some(function), sources) = (self.function, &self.module.sources) else { return false };
        let is_local = matches!(&self.site.extent, Extent::Part { span, locals }
            if locals.is_empty() && sources.mentions(function, span.end.line, name));
        // clang may leave out an argument that is never used.
        is_local
            || (function.unit().language() == Language::Cpp
                && sources.is_in_parameters(function, name))
    }

    /// Whether the node is the function as a whole.
    pub fn is_whole_function(&self) -> bool {
        matches!(
            (&self.site.extent, self.viewpoint),
            (Extent::Function, Viewpoint::Before | Viewpoint::After(_))
        )
    }

    fn parameter(&self, name: &str) -> Option<Object> {
        let is_wanted =
            |variable: &&Variable| variable.name == name && variable.storage == Storage::Parameter;
        let object =
            self.object(*self.variables.iter().find(is_wanted).filter(|_| !self.is_rust())?);
        matches!(object.ty.kind(), Kind::Pointer(_)).then_some(object)
    }

    fn lambda(&self) -> Option<Object> {
        Some(self.parameter("__closure").or_else(|| self.parameter("this"))?.receiver())
            .filter(|object| object.ty.is_lambda())
    }

    /// gcc puts two underscores before the names of a lambda's captures.
    fn captured(&self, name: &str) -> Option<Object> {
        let lambda = self.lambda()?;
        lambda.field(&format!("__{name}")).or_else(|| lambda.field(name))
    }

    /// What `this` points to.
    pub fn receiver(&self) -> Option<Object> {
        let this =
            if self.lambda().is_some() { self.captured("this")? } else { self.parameter("this")? };
        Some(if matches!(this.ty.kind(), Kind::Pointer(_)) { this.receiver() } else { this })
    }

    fn aliases(&self) -> &[(String, Variable<'a>)] {
        self.aliases.get_or_init(|| match (&self.site.asked_as, self.function) {
            (Some(path), Some(function)) if self.is_whole_function() => {
                self.module.interface_parameters(path, function, &self.variables)
            }
            _ => Vec::new(),
        })
    }

    /// The line of this function that is at work at `pc`, even if that is in code inlined into it.
    pub(super) fn line_at(&self, pc: FileAddress) -> u32 {
        let (binary, functions) = (self.module.binary(), self.module.types.functions_at(pc));
        let callee = functions.windows(2).find(|pair| Some(pair[1]) == self.function.map(Die::id));
        callee
            .map_or_else(|| binary.location(pc), |pair| binary.die(pair[0])?.called_at())
            .map_or(0, |at| at.line)
    }

    fn sight(&self, name: &str) -> Option<Sight<'a>> {
        if let Some((_, parameter)) = self.aliases().iter().find(|(alias, _)| alias == name) {
            return Some(Sight::Visible(*parameter));
        }
        let named: Vec<_> =
            self.variables.iter().copied().filter(|variable| variable.name == name).collect();
        let at = |pc| {
            let line = self.line_at(pc);
            let is_declared = |variable: &Variable| {
                variable.storage != Storage::Local
                    || line == 0
                    || self.is_rust()
                    || variable.position().0 <= line
            };
            named
                .iter()
                .copied()
                .rfind(|variable| variable.covers(pc) && is_declared(variable))
                .map(Sight::Visible)
        };
        match (self.viewpoint, &self.site.extent) {
            (Viewpoint::Anywhere, _) => named.first().copied().map(Sight::Visible),
            (Viewpoint::Frame(frame), _) => at(frame.pc),
            (_, Extent::Instruction | Extent::Nothing) => at(self.site.enter.pc),
            (_, Extent::Function) => {
                let own = named.iter().find(|variable| variable.storage != Storage::Local);
                own.copied().map(Sight::Visible).or_else(|| self.bound_by_pattern(named.first()?))
            }
            (_, Extent::Part { span, locals }) => self.sight_in_part(name, &named, span, locals),
        }
    }

    /// Rust describes a parameter that is a pattern without a name, and what it binds as locals.
    fn bound_by_pattern(&self, variable: &Variable<'a>) -> Option<Sight<'a>> {
        let has_pattern =
            self.is_rust() && self.variables.iter().any(|variable| variable.name.is_empty());
        let is_bound =
            has_pattern && self.module.sources.is_in_parameters(self.function?, variable.name);
        is_bound.then(|| match variable.covers(self.site.enter.pc) || self.site.optimised && variable.moves() {
            true => Sight::Visible(*variable),
            false => Sight::Lost(format!("`{}` has no value yet when the function is entered; name a statement in it with `at`", variable.name)),
        })
    }

    fn exit(&self) -> Option<Exit> {
        if let Viewpoint::After(exit) = self.viewpoint { Some(exit) } else { None }
    }

    fn covers_normal_exit(&self, variable: &Variable) -> bool {
        self.site.exits.iter().any(|(_, exit)| matches!(exit, Exit::At { point, early: false } if variable.covers(point.pc)))
    }

    fn sight_in_part(
        &self,
        name: &str,
        named: &[Variable<'a>],
        span: &SourceSpan,
        locals: &[Local],
    ) -> Option<Sight<'a>> {
        let (exit, enter) = (self.exit(), self.site.enter.pc);
        let declared_here = |variable| match exit {
            Some(exit) if exit.is_normal() => Sight::Visible(variable),
            _ => Sight::Lost(format!("`{name}` was not initialised, as the node was left early")),
        };
        let namesakes: Vec<_> = locals.iter().filter(|local| local.name == name).collect();
        let is_in_source = |variable: &Variable| {
            namesakes.iter().any(|local| local.position.line == variable.position().0)
        };
        let visible =
            namesakes.iter().rfind(|local| local.before || (exit.is_some() && local.after));
        if let Some(local) = visible {
            let on_line = |variable: &&Variable| variable.position().0 == local.position.line;
            let same_line: Vec<_> = named.iter().filter(on_line).copied().collect();
            let by_column =
                same_line.iter().find(|variable| variable.position().1 == local.position.column);
            let by_block = || {
                same_line.iter().rfind(|variable| match local.before {
                    true => variable.covers(enter),
                    false => self.covers_normal_exit(variable),
                })
            };
            let is_alone =
                namesakes.iter().filter(|other| other.position.line == local.position.line).count()
                    == 1;
            let only = || same_line.first().filter(|_| is_alone && same_line.len() == 1);
            if let Some(variable) = by_column.or_else(by_block).or_else(only) {
                return Some(if local.before {
                    Sight::Visible(*variable)
                } else {
                    declared_here(*variable)
                });
            }
        }
        // Parameters, what macros declare, and all that a `line` node sees.
        let mut others = named
            .iter()
            .copied()
            .filter(|variable| variable.storage != Storage::Local || !is_in_source(variable));
        let is_within = |variable: &Variable| {
            let (line, column) = variable.position();
            variable.storage == Storage::Local
                && (span.start.line..=span.end.line).contains(&line)
                && (column == 0 || (line, column) >= (span.start.line, span.start.column))
                && !(self.is_rust() && variable.depth > 0 && variable.covers(enter))
        };
        let is_earlier = |variable: &Variable| {
            let is_before = variable.storage != Storage::Local
                || self.is_rust()
                || variable.position().0 <= span.start.line;
            variable.covers(enter) && is_before && !is_within(variable)
        };
        let new = others.clone().rfind(|variable| {
            exit.is_some()
                && is_within(variable)
                && (variable.covers(enter) || self.covers_normal_exit(variable))
        });
        let earlier = others.rfind(is_earlier);
        match (new, earlier, visible) {
            (Some(variable), ..) => Some(declared_here(variable)),
            (_, Some(variable), None) => Some(Sight::Visible(variable)),
            (_, Some(variable), Some(local))
                if local.before && variable.storage == Storage::Captured =>
            {
                Some(Sight::Visible(variable))
            }
            (.., Some(_)) => Some(Sight::Lost(format!(
                "`{name}` is in the source, but the compiler kept no trace of it here"
            ))),
            (None, None, None) => None,
        }
    }

    /// Why `object`, which the debug information gives for `variable` in `frame`, may not be its value.
    fn doubt(&self, variable: &Variable, object: &Object, frame: &Frame) -> Option<&'static str> {
        let is_real = !matches!(self.viewpoint, Viewpoint::Anywhere) && !object.is_missing();
        if let Some(why) =
            self.doubt_at_marker(variable, object).filter(|_| is_real && frame.depth == 0)
        {
            return Some(why);
        }
        let is_in_frame = frame.stage != Stage::Called && variable.storage != Storage::Static;
        let function = self.function.filter(|_| is_real)?;
        let misplaced = self.module.misplaced(function, variable, frame.pc);
        let (placer, entry) = (&self.module.placer, self.site.enter.pc);
        if !self.is_whole_function() && placer.is_changed_by_first_loop(variable, frame.pc) {
            return Some(
                "is described only for the first turn of the loop that its function starts with",
            );
        }
        if misplaced.is_some() || !is_in_frame {
            return misplaced;
        }
        if let Some(why) = placer.doubt_of_variable(function, variable, object, frame, entry) {
            return Some(why);
        }
        if placer.is_in_looped_recursion(frame.pc) {
            return Some(
                "may be that of an outer call, as the optimiser may have turned the recursion into a loop",
            );
        }
        // The program's own statements may read an argument, so it is in place by then.
        let may_precede_stores = match (self.viewpoint, &self.site.extent) {
            (Viewpoint::Frame(_), _) | (_, Extent::Nothing) => false,
            (_, Extent::Part { span, locals }) => {
                locals.is_empty() && span.start.line <= self.last_line_of_head()
            }
            (_, Extent::Instruction) => self.line_at(frame.pc) <= self.last_line_of_head(),
            (_, Extent::Function) => true,
        };
        let is_passed = variable.storage != Storage::Local || self.is_whole_function();
        if is_passed && may_precede_stores && !self.site.optimised {
            return self.module.unstored(variable, frame.pc);
        }
        let read_at = match self.exit() {
            Some(Exit::At { point, .. }) => point.pc,
            _ => frame.pc,
        };
        let line = || match (&self.site.extent, self.viewpoint) {
            (Extent::Part { span, .. }, Viewpoint::After(_)) => span.end.line,
            (Extent::Part { span, .. }, Viewpoint::Before) => span.start.line,
            _ => self.line_at(frame.pc),
        };
        if function.is_async_body()
            && !self.is_whole_function()
            && self.is_displaced(variable, line())
        {
            return Some("has been moved, and another variable has its room in the future");
        }
        let unsaved = self.module.unsaved(function, variable, object, read_at);
        unsaved
            .or_else(|| self.module.overwritten(function, variable, frame.pc))
            .or_else(|| self.module.outdated(function, object))
    }

    /// The last line that the code which stores the arguments can have: that of the opening brace.
    fn last_line_of_head(&self) -> u32 {
        let parameters = self.variables.iter().filter(|it| it.storage == Storage::Parameter);
        let code = self.function.and_then(|function| self.module.binary().function(function.id()));
        let first = code.map(|code| self.line_at(code.entry));
        parameters.map(|parameter| parameter.position().0).chain(first).max().unwrap_or(0)
    }

    fn object(&self, variable: Variable) -> Object {
        let (enter, when) = (self.site.enter, self.era.when());
        let in_frame = |frame: Frame, era| {
            let is_as_passed = |_: &_| frame.depth == 0 && !self.module.is_overridden(frame.pc);
            let return_address = self.return_address.filter(is_as_passed);
            let object =
                variable.object(&self.module.types, &Frame { return_address, ..frame }, era);
            match self.doubt(&variable, &object, &frame) {
                Some(why) => lose(&variable, object, why),
                None => object,
            }
        };
        let lost = |why: &str| lose(&variable, in_frame(enter.frame(when), self.era), why);
        let as_entered = || {
            let object = in_frame(enter.frame(When::Entry), Era::Argument);
            let is_kept = |function| !self.module.sources.may_move(function, variable.name);
            match object.ty.is_counted() && self.function.is_some_and(is_kept) {
                true => Object { era: Era::KeptArgument, ..object },
                false => object,
            }
        };
        let object = match (self.viewpoint, variable.storage) {
            (Viewpoint::Frame(frame), _) => return in_frame(frame, self.era),
            (Viewpoint::Before | Viewpoint::Anywhere, _) | (_, Storage::Static) => {
                in_frame(enter.frame(when), self.era)
            }
            (_, Storage::Captured)
                if self.site.is_future
                    && self.is_whole_function()
                    && self.is_owned_by_future(&variable) =>
            {
                as_entered()
            }
            (_, Storage::Parameter | Storage::Local) if self.is_whole_function() => as_entered(),
            (_, _) if self.is_whole_function() => {
                in_frame(Frame { memory: When::Now, ..enter.frame(When::Entry) }, self.era)
            }
            (Viewpoint::After(Exit::At { point, .. }), _) if self.site.is_future => {
                in_frame(point.frame(When::Now), self.era)
            }
            (Viewpoint::After(_), _) if self.site.is_future => {
                match self.outlasts_drop(&variable) {
                    true => {
                        in_frame(Frame { memory: When::Now, ..enter.frame(When::Entry) }, self.era)
                    }
                    false => lost(
                        "may be gone when the node throws, as it is dropped with its future or not kept in it",
                    ),
                }
            }
            (Viewpoint::After(exit), _) if self.has_same_value(&variable) => match exit {
                Exit::At { point, .. } if self.is_declared_by_node(&variable) => {
                    in_frame(point.frame(When::Now), self.era)
                }
                // At the exit, the next turn of a loop may have given it a new value already.
                _ => in_frame(enter.frame(When::Entry), Era::Argument),
            },
            (Viewpoint::After(Exit::Replaced), _) => {
                lost("is gone, as the function ended in a tail call")
            }
            (Viewpoint::After(exit), _) => {
                // An exit may lie where the frame is half taken down, so its address is kept from the start.
                let kept =
                    in_frame(Frame { registers: When::Entry, ..enter.frame(When::Now) }, self.era);
                let is_in_frame =
                    matches!(kept.place, Place::Memory(..)) && enter.stage == Stage::Built;
                match exit {
                    _ if is_in_frame && !variable.moves() => kept,
                    Exit::At { point, .. } => in_frame(point.frame(When::Now), self.era),
                    _ if is_in_frame && !self.site.optimised => kept,
                    _ => lost("cannot be found once its frame is unwound"),
                }
            }
        };
        let is_argument = self.is_whole_function()
            && matches!(variable.storage, Storage::Parameter | Storage::Local);
        match self.function.filter(|_| is_argument) {
            Some(function) if enter.stage == Stage::Called && self.site.marked().is_none() => {
                self.module.as_called(
                    function,
                    &variable,
                    object,
                    if self.exit().is_some() { When::Entry } else { when },
                )
            }
            Some(_)
                if self.site.optimised
                    && !variable.moves()
                    && matches!(object.place, Place::Memory(..)) =>
            {
                lost("may not be stored yet where this inlined copy starts")
            }
            _ => object,
        }
    }
}

/// `object` without its place. `why` completes a sentence about `variable`.
fn lose(variable: &Variable, object: Object, why: &str) -> Object {
    Object { place: Place::missing(format!("`{}` {why}", variable.name)), ..object }
}

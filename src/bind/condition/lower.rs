//! Walks a condition's syntax tree, and lowers each part to a term.

use std::ops::Range;

use reqprobe_probes::address::FileAddress;
use reqprobe_probes::binary::{Die, DieId};
use reqprobe_probes::plan::{self, Fact, Local, Op, Reason, Walk, When};
use reqprobe_probes::types::{Era, Frame, Kind, Object, Scale};
use reqprobe_requirements::condition::{Condition, Expr, ExprKind, Special, UnaryOp};
use reqprobe_requirements::did_you_mean;

use super::duration;
use super::globals::last_segment;
use super::program::Request;
use super::quantifier::Index;
use super::scope::{Scope, Viewpoint};
use super::site::{Exit, Site};
use super::term::{Class, Term};
use super::{Checked, Kept, Mistake, Module, Problem};

/// How many old elements are copied for a quantifier whose range is not known on entering.
const BLIND_COPIES: u64 = 4096;
/// A part of a condition whose value explains the outcome.
pub struct Part {
    pub text: String,
    pub term: Term,
    /// The quantifiers around it, outermost first, and the index that decides each.
    pub witnesses: Vec<(Local, plan::Expr)>,
}

/// A value that a plan may read from the entry state, for each index in these ranges.
pub struct Copied {
    term: Term,
    ranges: Vec<(Local, Walk)>,
}

/// What lowering finds besides the term.
#[derive(Default)]
pub struct Findings {
    pub mistakes: Vec<Mistake>,
    pub unknowns: Vec<Reason>,
    pub parts: Vec<Part>,
    pub copies: Vec<Copied>,
    /// Whether a return address that was not given would tell more.
    pub needs_caller: bool,
    /// What the last such `caller` would be in one function that may be the caller.
    pub likely: Option<Term>,
}

pub struct Lowering<'a> {
    pub module: &'a Module,
    pub request: &'a Request,
    pub site: &'a Site,
    /// How the node was left; none on entering.
    pub exit: Option<Exit>,
    /// The return addresses of the frames above, as far as they are known.
    pub callers: &'a [FileAddress],
    pub condition: &'a Condition,
    pub era: Era,
    /// How many `caller`s lie around the part at hand.
    pub frames_up: usize,
    /// The function that stands in for an unknown caller.
    pub trial: Option<Option<DieId>>,
    /// The variables of the quantifiers around the part at hand, outermost first.
    pub indices: Vec<Index<'a>>,
    pub findings: Findings,
}

impl Copied {
    pub fn plan(&self) -> plan::Expr {
        fn reads(term: &Term) -> Vec<plan::Expr> {
            match term {
                Term::Value(_, plan) => vec![plan.clone()],
                Term::Computed(computed) => vec![computed.exact.clone()],
                Term::Object(object) | Term::Address(object) => vec![object.copy()],
                Term::Choice(options) => options
                    .iter()
                    .flat_map(|(holds, option)| [vec![holds.clone()], reads(option)].concat())
                    .collect(),
                Term::Variant(_) | Term::Unknown(_) => Vec::new(),
            }
        }
        let touch = |reads| plan::Expr::new(Op::Touch(reads));
        self.ranges.iter().rev().fold(touch(reads(&self.term)), |inner, (local, range)| {
            touch(vec![plan::Expr::exists(range.clone(), [*local, Local::fresh()], inner)])
        })
    }
}

impl<'a> Lowering<'a> {
    pub fn new(
        request: &'a Request,
        site: &'a Site,
        exit: Option<Exit>,
        callers: &'a [FileAddress],
    ) -> Self {
        Self {
            module: &request.module,
            request,
            site,
            exit,
            callers,
            condition: &request.question.condition,
            era: Era::Present,
            frames_up: 0,
            trial: None,
            indices: Vec::new(),
            findings: Findings::default(),
        }
    }

    /// Lowers the place of an assignment.
    pub fn place(
        &mut self,
        place: &'a Condition,
        check: impl FnOnce(Term) -> Checked<Term>,
    ) -> Term {
        let (value, known) =
            (std::mem::replace(&mut self.condition, place), self.findings.mistakes.len());
        let term = check(self.quietly(&place.expr));
        let term = self.checked(&place.expr.range, term);
        self.findings.mistakes.iter_mut().skip(known).for_each(|mistake| mistake.in_place = true);
        self.condition = value;
        term
    }

    /// Records a problem as a mistake at `span`. The term that takes its place causes no further ones.
    pub fn checked(&mut self, span: &Range<usize>, result: Checked<Term>) -> Term {
        result.unwrap_or_else(|Problem { message, help }| {
            let term = Term::unknown(message.as_str());
            self.findings.mistakes.push(Mistake {
                span: span.clone(),
                message,
                help,
                in_place: false,
            });
            term
        })
    }

    pub fn truth(&mut self, expr: &'a Expr) -> plan::Expr {
        if let ExprKind::Unary { op: UnaryOp::Not, operand } = &expr.kind {
            return self.truth(operand).negated();
        }
        let truth = self.lower(expr).as_truth().map(Term::truth);
        self.checked(&expr.range, truth).into_plan()
    }

    pub fn whole(&mut self, expr: &'a Expr) -> plan::Expr {
        let whole = self.lower(expr).as_whole().map(Term::integer);
        self.checked(&expr.range, whole).into_plan()
    }

    /// Lowers a part, and keeps it for explanations if it is a telling one.
    pub fn lower(&mut self, expr: &'a Expr) -> Term {
        use ExprKind::*;
        use reqprobe_requirements::condition::UnaryOp::Deref;
        let term = self.quietly(expr);
        let is_telling = match &expr.kind {
            Name(name) => !is_enumerator(&term, name),
            Field { .. } | Index { .. } | Unary { op: Deref, .. } | Old(_) | Caller(_) => true,
            Special(_) | Variable(_) | Defined(_) | Call { .. } | Query { .. } => true,
            Cast { .. } => matches!(&term, Term::Object(it) if it.ty.target().is_char()),
            _ => false,
        };
        if is_telling && !self.findings.needs_caller {
            self.findings.unknowns.extend(term.never_known());
        }
        if is_telling && self.era == Era::Present && self.frames_up == 0 {
            let text = self.condition.quote(expr).to_owned();
            self.findings.parts.push(Part { text, term: term.clone(), witnesses: Vec::new() });
        }
        term
    }

    /// Lowers a part that is only the start of a longer path.
    pub fn quietly(&mut self, expr: &'a Expr) -> Term {
        let constant = |class, value: i128| Ok(Term::Value(class, plan::Expr::integer(value)));
        let result = match &expr.kind {
            ExprKind::Integer(value) => constant(Class::Integer, *value),
            ExprKind::Char(value) => constant(Class::Character, u32::from(*value).into()),
            ExprKind::Byte(value) => constant(Class::Byte, (*value).into()),
            ExprKind::Bool(value) => constant(Class::Bool, (*value).into()),
            ExprKind::Null => constant(Class::Null, 0),
            ExprKind::Float(value) => Ok(Term::Value(Class::Decimal, plan::Expr::float(*value))),
            ExprKind::Duration(value) => Ok(duration::nanoseconds(plan::Expr::integer(*value))),
            ExprKind::Text(value) => Ok(Term::text(value)),
            ExprKind::Name(name) => self.name(name, &[]),
            ExprKind::Special(special) => self.special(*special),
            ExprKind::Variable(name) => self.monitor_variable(name),
            ExprKind::Field { base, field } => return self.field(expr, base, field),
            ExprKind::Index { base, index } => self.index(base, index),
            ExprKind::Unary { op, operand } => self.unary(*op, operand),
            ExprKind::Binary { op, left, right } => self.binary(*op, left, right),
            ExprKind::Cast { value, to } => self.cast(value, to),
            ExprKind::InRange { value, bounds } => self.in_range(value, bounds),
            ExprKind::InList { value, items } => Ok(self.in_list(value, items)),
            ExprKind::Is { value, variant } => return self.is(value, variant),
            ExprKind::Call { function, arguments } => self.builtin(*function, arguments),
            ExprKind::Quantified { quantifier, index, bounds, body } => {
                Ok(self.quantified(*quantifier, index, bounds, body))
            }
            ExprKind::Each { quantifier, item, items, body } => {
                self.each(*quantifier, item, items, body)
            }
            ExprKind::Defined(meaning) => Ok(self.lower(meaning)),
            ExprKind::Old(inner) => Ok(self.old(inner)),
            ExprKind::Caller(inner) => Ok(self.caller(inner)),
            ExprKind::Query { function, listed, receiver, arguments } => {
                self.query_or_builtin(function, listed, receiver.as_deref(), arguments)
            }
            ExprKind::Construct { .. } | ExprKind::Unit => {
                Err(Problem::new("a value can only be built as the whole of `returns` or `set`"))
            }
        };
        self.checked(&expr.range, result)
    }

    /// The state in which what cannot change during the node is read.
    pub fn on_entering(&self) -> When {
        if self.exit.is_some() { When::Entry } else { When::Now }
    }

    /// The names that the part at hand can see.
    pub fn scope(&self) -> Scope<'a> {
        let when = self.era.when();
        let (function, viewpoint) = match (self.trial, self.frames_up, self.exit) {
            (Some(function), ..) => (function, Viewpoint::Anywhere),
            (_, 0, Some(exit)) if self.era == Era::Present => {
                (self.site.function, Viewpoint::After(exit))
            }
            (_, 0, _) => (self.site.function, Viewpoint::Before),
            (_, levels, _) => match self.frame_above(levels) {
                Some((function, frame)) => {
                    (function, Viewpoint::Frame(Frame { memory: when, ..frame }))
                }
                None => (None, Viewpoint::Anywhere),
            },
        };
        let function = function.and_then(|function| self.module.binary().die(function));
        let mut scope = Scope::new(self.module, self.site, function, viewpoint, self.era);
        scope.return_address = self.callers.first().copied();
        scope
    }

    /// The function that holds the node.
    pub fn function(&self) -> Option<Die<'a>> {
        self.module.binary().die(self.site.function?)
    }

    /// A quantifier's index, or a variable of the frame.
    pub fn local(&mut self, name: &str) -> Option<Term> {
        if let Some(index) = self.indices.iter().rev().find(|index| index.name == name) {
            return Some(index.term.clone());
        }
        let term = self.scope().local(name)?;
        if let Term::Object(object) = &term {
            self.findings.needs_caller |= self.callers.is_empty() && object.place.needs_caller();
        }
        if matches!(&term, Term::Object(object) if object.era.is_argument()) {
            self.findings.copies.push(Copied { term: term.clone(), ranges: Vec::new() });
        }
        Some(term)
    }

    /// `likely` are further names to suggest.
    pub fn name(&mut self, name: &str, likely: &[String]) -> Checked<Term> {
        self.local(name).map_or_else(|| self.scope().global(name, likely), Ok)
    }

    fn special(&mut self, special: Special) -> Checked<Term> {
        Ok(match special {
            Special::Result => return self.result(),
            Special::Time => Term::asked(Class::Time(Scale::SECONDS), self.era.when(), Fact::Time),
            Special::Thread => Term::asked(Class::Text, self.era.when(), Fact::ThreadName),
            Special::RequirementId => Term::text(&self.request.requirement),
            Special::Caller => self.caller_name(),
            Special::Register(name) => return self.cpu_register(name),
        })
    }

    fn monitor_variable(&self, name: &str) -> Checked<Term> {
        let variables = &self.request.variables;
        let Some((index, (_, ty))) = variables.iter().enumerate().find(|(_, (own, _))| own == name)
        else {
            let help = did_you_mean(
                &format!("${name}"),
                variables.iter().map(|(own, _)| format!("${own}")),
            );
            return Err(Problem::new(format!("there is no `${name}` here")).help(help));
        };
        let input = plan::Expr::new(Op::Input(index));
        Ok(match &ty.0 {
            Some(Kept::Plain(class)) => Term::Value(*class, input),
            Some(Kept::Integer(ty)) => ty.of_value(input),
            Some(Kept::Typed(ty)) => match Object::computed(ty.clone(), input, self.era) {
                pointer if matches!(ty.kind(), Kind::Pointer(_)) => Term::Address(pointer),
                enumerator => Term::Object(enumerator),
            },
            Some(Kept::Place(place)) => Term::Object(place.object(input, self.era)),
            None => Term::unknown(format!("`${name}` is captured where its value cannot be read")),
        })
    }

    /// Lowers with `lower`, and forgets all that it finds but the mistakes, which it returns.
    pub fn aside<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> (T, Vec<Mistake>) {
        let kept = std::mem::take(&mut self.findings);
        let result = lower(self);
        (result, std::mem::replace(&mut self.findings, kept).mistakes)
    }

    fn old(&mut self, inner: &'a Expr) -> Term {
        if self.exit.is_none() || self.era == Era::Past {
            return self.lower(inner);
        }
        let uses = |name: &str| {
            inner.any(&mut |part| matches!(&part.kind, ExprKind::Name(own) if own == name))
        };
        if let Some(item) = self.indices.iter().find(|it| it.range.is_none() && uses(it.name)) {
            let problem = item.has_no_past();
            return self.checked(&inner.range, Err(problem));
        }
        self.era = Era::Past;
        let term = self.lower(inner).copied();
        let mut ranges = Vec::new();
        let needed =
            self.indices.iter().rposition(|index| uses(index.name)).map_or(0, |last| last + 1);
        let needed: Vec<_> = self.indices[..needed].iter().filter_map(|it| it.range).collect();
        for (local, bounds) in needed {
            let (range, _) = self.aside(|lowering| lowering.range(bounds));
            let is_known = !matches!(range.count.constant(), Some(Err(_)))
                && !self.indices.iter().any(|index| index.is_item_in(bounds));
            let blind = || Walk::range(plan::Expr::integer(0), plan::Expr::integer(BLIND_COPIES));
            ranges.push((local, if is_known { range } else { blind() }));
        }
        self.era = Era::Present;
        self.findings.copies.push(Copied { term: term.clone(), ranges });
        term
    }
}

/// Whether `term` is the enumerator that `name` names, whose value explains nothing.
pub fn is_enumerator(term: &Term, name: &str) -> bool {
    let Term::Object(object) = term else { return false };
    object.ty.enumerators().iter().any(|(own, _)| own == last_segment(name))
        && object.number().as_integer().is_some()
}

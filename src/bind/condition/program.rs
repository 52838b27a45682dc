//! The plans of one question, for one way into a node and one chain of callers.

use std::rc::Rc;

use reqprobe_probes::address::FileAddress;
use reqprobe_probes::plan::{EntryPlan, Expr, Reason, When};
use reqprobe_probes::types::Kind;
use reqprobe_requirements::condition::{ExprKind, UnaryOp};
use reqprobe_requirements::monitor::{Moment, Question, Wants};

use super::access::address_of;
use super::data::WatchedPlace;
use super::integers::arithmetic_type;
use super::lower::{Findings, Lowering, Part};
use super::scope::Scope;
use super::site::{Exit, Extent, Site};
use super::stub::Writes;
use super::term::{Class, Operand, Term};
use super::{Checked, Environment, Kept, Mistake, Module, Problem, ValueType};

/// All that it takes to lower a question, which `caller` needs again for each call site.
pub struct Request {
    pub module: Rc<Module>,
    pub question: Question,
    /// Without it, the value is only shown.
    wants: Option<Wants>,
    pub sites: Vec<Site>,
    pub requirement: String,
    pub variables: Vec<(String, ValueType)>,
}

pub struct Program {
    pub entry: EntryPlan,
    /// By the probe at which each runs; one without a probe runs at any.
    endings: Vec<(Option<usize>, Ending)>,
    pub needs_caller: bool,
    /// Whether it reads optimised memory that only the user vouches for.
    pub is_trusting: bool,
    pub mistakes: Vec<Mistake>,
    pub unknowns: Vec<Reason>,
}

/// A question at one probe.
pub struct Ending {
    /// Yields the answer.
    pub plan: Expr,
    pub value_type: ValueType,
    pub writes: Writes,
    pub whole: Term,
    pub parts: Vec<Part>,
}

impl Request {
    pub fn new(
        module: &Rc<Module>,
        question: Question,
        wants: Option<Wants>,
        sites: Vec<Site>,
        environment: &Environment,
    ) -> Self {
        let (requirement, variables) =
            (environment.requirement.to_owned(), environment.variables.to_vec());
        Self { module: module.clone(), question, wants, sites, requirement, variables }
    }

    pub fn lower(&self, site: &Site, callers: &[FileAddress]) -> Program {
        let exits = match (self.question.moment, &site.extent) {
            (Moment::Enter, _) => vec![(None, None)],
            // All exits of a function see the same: its arguments on entering, and its result.
            (Moment::Throw, _) | (_, Extent::Function) => vec![(None, Some(Exit::Unwound))],
            _ if site.exits.is_empty() => vec![(None, Some(Exit::Unwound))],
            _ => site.exits.iter().map(|(probe, exit)| (Some(*probe), Some(*exit))).collect(),
        };
        let has_normal_exit = exits.iter().any(|(_, exit)| exit.is_some_and(Exit::is_normal));
        let mut program = Program {
            entry: EntryPlan::default(),
            endings: Vec::new(),
            needs_caller: false,
            is_trusting: false,
            mistakes: Vec::new(),
            unknowns: Vec::new(),
        };
        for (probe, exit) in exits {
            let (mut ending, mut findings) = self.ending(Lowering::new(self, site, exit, callers));
            if let Some(view) = site.view(exit.is_some(), callers) {
                let (plan, doubts) = self.module.placer.guard_reads(&ending.plan, view);
                if !doubts.is_empty() {
                    // An explanation would show the stale values.
                    findings.parts.clear();
                    findings.unknowns.extend(doubts);
                    ending.plan = plan;
                } else if site.optimised && !findings.unknowns.is_empty() {
                    // The reads beside an unknown value may have left the plan unjudged.
                    findings.parts.retain(|part| part.term.never_known().is_some());
                }
                program.is_trusting |= self.module.placer.is_read_on_trust(&ending.plan, view);
            }
            if exit.is_some() {
                ending.plan = program.entry.hoist(&ending.plan);
            }
            if ending.plan.reads(When::Entry) {
                extend_distinct(
                    &mut program.entry.copies,
                    findings.copies.iter().map(|copy| copy.plan()),
                );
            }
            if !has_normal_exit || exit.is_some_and(Exit::is_normal) {
                extend_distinct(&mut program.unknowns, findings.unknowns);
            }
            extend_distinct(&mut program.mistakes, findings.mistakes);
            program.needs_caller |= findings.needs_caller;
            program.endings.push((probe, Ending { parts: findings.parts, ..ending }));
        }
        program
    }

    fn ending<'a>(&'a self, mut lowering: Lowering<'a>) -> (Ending, Findings) {
        let root = &self.question.condition.expr;
        let none = || Term::unknown("the question has no value");
        let (mut writes, mut value_type) = (Writes::default(), ValueType::any());
        let whole = match &self.wants {
            Some(Wants::Result) => {
                let made = lowering.returning(root).map(|made| writes = made);
                lowering.checked(&root.range, made.map(|()| none()))
            }
            Some(Wants::Assignment { place }) => {
                writes = lowering.assigning(place, root);
                none()
            }
            Some(Wants::Truth) if matches!(root.kind, ExprKind::Unary { op: UnaryOp::Not, .. }) => {
                Term::truth(lowering.truth(root))
            }
            Some(Wants::Identity) => {
                let object = lowering.lower(root);
                let object = identity(&lowering.scope(), &root.kind, object);
                lowering.checked(&root.range, object)
            }
            _ => lowering.lower(root),
        };
        let answer = match &self.wants {
            Some(Wants::Truth) => {
                whole.as_truth().map(|plan| (plan, ValueType(Some(Kept::Plain(Class::Bool)))))
            }
            Some(wants @ (Wants::Value | Wants::Identity)) => {
                let is_identity = matches!(wants, Wants::Identity);
                let likely = lowering
                    .findings
                    .likely
                    .as_ref()
                    .and_then(|likely| kept(likely, is_identity).ok());
                kept(&whole, is_identity)
                    .map(|(plan, ty)| (plan, ValueType(ty.0.or(likely.and_then(|(_, ty)| ty.0)))))
            }
            Some(Wants::Address) => {
                WatchedPlace::of(&whole).map(|it| (it.address, ValueType::integer()))
            }
            _ => Ok((none().into_plan(), ValueType::any())),
        };
        let answer = answer.map(|(plan, ty)| {
            value_type = ty;
            Term::integer(plan)
        });
        let plan = lowering.checked(&root.range, answer).into_plan();
        (Ending { plan, value_type, writes, whole, parts: Vec::new() }, lowering.findings)
    }
}

fn extend_distinct<T: PartialEq>(all: &mut Vec<T>, new: impl IntoIterator<Item = T>) {
    for item in new {
        if !all.contains(&item) {
            all.push(item);
        }
    }
}

/// What stands for the object that a `per` names, which is `written` and was lowered to `term`.
fn identity(scope: &Scope, written: &ExprKind, term: Term) -> Checked<Term> {
    let (ExprKind::Name(name), Term::Object(object)) = (written, &term) else { return Ok(term) };
    // The overrides of one interface must agree, wherever each has it among its bases.
    if let Some(part) = scope.interface().filter(|_| name == "this") {
        return address_of(&Term::Object(part));
    }
    let is_copy = |operand: Operand| {
        let is_in_place = matches!(&operand, Operand::Compound(held, _)
            if held.place.address() == object.place.address());
        Ok(Expr::integer(is_in_place && !operand.is_text()))
    };
    let is_reference =
        matches!(object.ty.kind(), Kind::Pointer(_)) || object.ty.name().starts_with('&');
    if !is_reference && scope.is_argument(name) && term.plan(is_copy)?.as_integer() == Some(1) {
        let field = object.ty.field_names().into_iter().next().unwrap_or_else(|| "0".into());
        let problem =
            format!("`{name}` is passed by value, so its address tells no object from another");
        return Err(Problem::new(problem)
            .help(format!("name the field that does, such as `{name}.{field}`")));
    }
    Ok(term)
}

/// The plan for a value that a monitor keeps, and its type.
fn kept(term: &Term, is_identity: bool) -> Checked<(Expr, ValueType)> {
    let mut found = None;
    let value = term.with(&mut |operand| {
        let (plan, ty) = match &operand {
            Operand::Value(Class::Decimal, plan) => (plan.clone(), Kept::Plain(Class::Double)),
            Operand::Value(Class::Integer, plan) if let Some(ty) = arithmetic_type(term) => {
                (plan.clone(), Kept::Integer(ty))
            }
            Operand::Value(class, plan) => (plan.clone(), Kept::Plain(*class)),
            Operand::Enumerator(object) => (object.number(), Kept::Typed(object.ty.clone())),
            Operand::Pointer { pointer, .. }
                if is_identity && operand.is_text() && pointer.target.ty.is_const() =>
            {
                let help =
                    "write `text(p)` for its text, or `p as *void` for its address".to_owned();
                return Err(
                    Problem::new("a `const char *` tells objects apart in two ways").help(help)
                );
            }
            Operand::Pointer { pointer, .. } if is_identity || !operand.is_text() => {
                (pointer.address.clone(), Kept::Typed(pointer.target.ty.pointer()))
            }
            _ if operand.is_text() => (operand.text()?, Kept::Plain(Class::Text)),
            Operand::Compound(object, _) if is_identity => {
                (object.place.address(), Kept::Typed(object.ty.pointer()))
            }
            _ => {
                let help = "keep its fields one by one, or its address with `&`".to_owned();
                return Err(operand
                    .is_not("a number, a text, an enumerator or a pointer")
                    .help(help));
            }
        };
        let is_like_first = match (&*found.get_or_insert(ty.clone()), &ty) {
            (Kept::Plain(first), Kept::Plain(own)) => first == own,
            (Kept::Integer(first), Kept::Integer(own)) => first == own,
            (Kept::Typed(first), Kept::Typed(own)) => first.is_same(own),
            _ => false,
        };
        Ok(if is_like_first {
            Term::integer(plan)
        } else {
            Term::unknown("the variants' payloads differ in type")
        })
    })?;
    Ok((value.into_plan(), ValueType(found)))
}

impl Program {
    pub fn ending(&self, probe: usize) -> Option<&Ending> {
        self.endings
            .iter()
            .find(|(own, _)| own.is_none_or(|own| own == probe))
            .map(|(_, ending)| ending)
    }

    pub fn value_type(&self) -> ValueType {
        self.endings.first().map_or_else(ValueType::any, |(_, ending)| ending.value_type.clone())
    }
}

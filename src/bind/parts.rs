//! Finds out which parts of a watch's conditions ever decide anything.
//!
//! Each part has a *witness*: a condition that is true just when the part is reached and true. In
//! `a ==> b || c`, that of `c` is `a && !b && c`. It is asked with its condition until it has held once.

use std::cell::Cell;

use reqprobe_requirements::condition::{BinaryOp, Expr, ExprKind, UnaryOp};
use reqprobe_requirements::monitor::{Outcome, Question, Wants, Watch};
use reqprobe_requirements::report::{self, PartRole, Truth};

/// Further parts of one watch are not followed.
const MAX_PARTS: usize = 32;

pub(crate) struct Part {
    /// The index of the question that it is a part of.
    pub question: usize,
    pub witness: Question,
    outline: report::Part,
    decided: Cell<Truth>,
}

impl Part {
    pub fn has_decided(&self) -> bool {
        self.decided.get() == Truth::True
    }

    pub fn note(&self, witness: &Outcome) {
        self.decided.set(self.decided.get().or(match witness {
            Outcome::True => Truth::True,
            Outcome::False => Truth::False,
            Outcome::Unknown(_) => Truth::Unknown,
        }));
    }
}

/// The parts of one watch. All processes of one program share them.
#[derive(Default)]
pub(crate) struct Parts {
    /// The index of the question `when`.
    pub when: Option<usize>,
    pub all: Vec<Part>,
}

fn and(before: Option<&Expr>, right: Expr) -> Expr {
    let Some(left) = before else { return right };
    let range = right.range.clone();
    Expr::new(
        ExprKind::Binary { op: BinaryOp::And, left: left.clone().into(), right: right.into() },
        range,
    )
}

fn not(operand: &Expr) -> Expr {
    let kind = ExprKind::Unary { op: UnaryOp::Not, operand: operand.clone().into() };
    Expr::new(kind, operand.range.clone())
}

fn arms(expr: &Expr) -> Vec<&Expr> {
    match &expr.kind {
        ExprKind::Binary { op: BinaryOp::Or, left, right } => [arms(left), arms(right)].concat(),
        _ => vec![expr],
    }
}

/// Where a part stands.
#[derive(Clone, Copy)]
struct Position<'a> {
    question: (usize, &'a Question),
    /// What is true whenever it is reached.
    reached: Option<&'a Expr>,
    within: Option<usize>,
}

impl Parts {
    /// `may_read_again` says whether reading a variable once more is sure to change nothing.
    pub fn of(watch: &Watch, may_read_again: bool) -> Self {
        let when = watch.questions.iter().position(|question| question.label == "when");
        let mut parts = Self { when, all: Vec::new() };
        for (index, question) in watch.questions.iter().enumerate().filter(|_| may_read_again) {
            // A witness would call the query more often than the condition does.
            if matches!(question.wants, Wants::Truth) && !question.condition.has_query() {
                let root = Position { question: (index, question), reached: None, within: None };
                parts.find(&question.condition.expr, root);
            }
        }
        parts
    }

    fn find(&mut self, expr: &Expr, at: Position<'_>) {
        match &expr.kind {
            _ if self.all.len() >= MAX_PARTS => {}
            ExprKind::Binary { op: op @ (BinaryOp::And | BinaryOp::Implies), left, right } => {
                let within = match op {
                    BinaryOp::Implies => self.add(left, PartRole::Premise, at),
                    _ => at.within,
                };
                self.find(left, Position { within, ..at });
                let reached = and(at.reached, (**left).clone());
                self.find(right, Position { reached: Some(&reached), within, ..at });
            }
            ExprKind::Binary { op: BinaryOp::Or, .. } => {
                let mut reached = at.reached.cloned();
                for arm in arms(expr).into_iter().take(MAX_PARTS) {
                    let at = Position { reached: reached.as_ref(), ..at };
                    let within = self.add(arm, PartRole::Alternative, at);
                    self.find(arm, Position { within, ..at });
                    reached = Some(and(reached.as_ref(), not(arm)));
                }
            }
            _ => {}
        }
    }

    fn add(&mut self, part: &Expr, role: PartRole, at: Position<'_>) -> Option<usize> {
        let (index, question) = at.question;
        let text = question.condition.quote(part).split_whitespace().collect::<Vec<_>>().join(" ");
        let condition = question.condition.with_expr(and(at.reached, part.clone()));
        self.all.push(Part {
            question: index,
            witness: Question { condition, ..question.clone() },
            outline: report::Part {
                condition: question.label.clone(),
                text,
                role,
                within: at.within,
                decided: Truth::Unknown,
            },
            decided: Truth::False.into(),
        });
        Some(self.all.len() - 1)
    }

    /// Whether a part is known not to have decided anything so far.
    pub fn has_idle(&self) -> bool {
        self.all.iter().any(|part| part.decided.get() == Truth::False)
    }

    /// Executions have gone by for which no witness was asked.
    pub fn lose_track(&self) {
        self.all.iter().for_each(|part| part.decided.set(part.decided.get().or(Truth::Unknown)));
    }

    /// `is_complete` says whether every execution was seen and judged.
    pub fn report(&self, is_complete: bool) -> Vec<report::Part> {
        let rest = if is_complete { Truth::False } else { Truth::Unknown };
        let report = |part: &Part| report::Part {
            decided: part.decided.get().or(rest),
            ..part.outline.clone()
        };
        self.all.iter().map(report).collect()
    }
}

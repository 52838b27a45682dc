//! Conditions, as far as they can be worked out from a protocol's own state and variables.

use std::ops::Range;

use crate::condition::{BinaryOp, Builtin, Expr, ExprKind, UnaryOp};

/// Why a term has no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Open {
    /// It reads the program.
    Program,
    /// It divides by zero or overflows.
    Undefined,
}

/// An integer expression. Truth is 1 or 0, and a state is its index.
#[derive(Clone, Debug)]
pub(crate) enum Term {
    Constant(i128),
    /// An index into a configuration.
    Slot(usize),
    /// These bytes of the condition, which only a run can answer.
    Program(Range<usize>),
    Not(Box<Term>),
    Binary(BinaryOp, Box<[Term; 2]>),
    Min(Box<[Term; 2]>),
    Max(Box<[Term; 2]>),
    Abs(Box<Term>),
    /// Whether the first lies between the second and the third, both included.
    Within(Box<[Term; 3]>),
    /// Whether the first equals any of the rest.
    Among(Box<Term>, Vec<Term>),
}

/// The names that a term can read.
pub(crate) struct Names<'a> {
    pub state: &'a dyn Fn(&str) -> Option<usize>,
    pub variable: &'a dyn Fn(&str) -> Option<usize>,
}

impl Term {
    pub fn new(expr: &Expr, names: &Names<'_>) -> Self {
        Self::lower(expr, names).unwrap_or_else(|| Self::Program(expr.range.clone()))
    }

    fn lower(expr: &Expr, names: &Names<'_>) -> Option<Self> {
        let term = |expr: &Expr| Self::new(expr, names);
        let binary = |op, left, right| Self::Binary(op, Box::new([left, right]));
        let is_state =
            |expr: &Expr| matches!(&expr.kind, ExprKind::Variable(name) if name == "state");
        let state = |expr: &Expr| match &expr.kind {
            ExprKind::Text(name) => {
                Some(Self::Constant(i128::try_from((names.state)(name)?).ok()?))
            }
            _ => is_state(expr).then_some(Self::Slot(0)),
        };
        Some(match &expr.kind {
            ExprKind::Defined(meaning) => term(meaning),
            ExprKind::Integer(integer) => Self::Constant(*integer),
            ExprKind::Bool(truth) => Self::Constant((*truth).into()),
            ExprKind::Variable(name) => Self::Slot(1 + (names.variable)(name)?),
            ExprKind::Unary { op: UnaryOp::Not, operand } => Self::Not(Box::new(term(operand))),
            ExprKind::Unary { op: UnaryOp::Negate, operand } => {
                binary(BinaryOp::Subtract, Self::Constant(0), term(operand))
            }
            ExprKind::Unary { op: UnaryOp::Complement, operand } => {
                binary(BinaryOp::Subtract, Self::Constant(-1), term(operand))
            }
            ExprKind::Binary { op: op @ (BinaryOp::Equal | BinaryOp::NotEqual), left, right }
                if is_state(left) || is_state(right) =>
            {
                binary(*op, state(left)?, state(right)?)
            }
            ExprKind::Binary { op, left, right } => binary(*op, term(left), term(right)),
            ExprKind::InList { value, items } if is_state(value) => Self::Among(
                Box::new(Self::Slot(0)),
                items.iter().map(state).collect::<Option<_>>()?,
            ),
            ExprKind::InList { value, items } => {
                Self::Among(Box::new(term(value)), items.iter().map(term).collect())
            }
            ExprKind::InRange { value, bounds } => {
                let excess = Self::Constant((!bounds.inclusive).into());
                let last = binary(BinaryOp::Subtract, term(&bounds.end), excess);
                Self::Within(Box::new([term(value), term(&bounds.start), last]))
            }
            ExprKind::Call { function, arguments } => match (function, arguments.as_slice()) {
                (Builtin::Abs, [value]) => Self::Abs(Box::new(term(value))),
                (Builtin::Min, [left, right]) => Self::Min(Box::new([term(left), term(right)])),
                (Builtin::Max, [left, right]) => Self::Max(Box::new([term(left), term(right)])),
                _ => return None,
            },
            _ => return None,
        })
    }

    /// The first part that only a run can answer.
    pub fn program_part(&self) -> Option<Range<usize>> {
        let first = |terms: &[Self]| terms.iter().find_map(Self::program_part);
        match self {
            Self::Constant(_) | Self::Slot(_) => None,
            Self::Program(range) => Some(range.clone()),
            Self::Not(term) | Self::Abs(term) => term.program_part(),
            Self::Binary(_, terms) | Self::Min(terms) | Self::Max(terms) => first(&terms[..]),
            Self::Within(terms) => first(&terms[..]),
            Self::Among(value, items) => value.program_part().or_else(|| first(items)),
        }
    }

    pub fn holds(&self, configuration: &[i64]) -> Result<bool, Open> {
        self.value(configuration).map(|value| value != 0)
    }

    pub fn value(&self, configuration: &[i64]) -> Result<i128, Open> {
        let value = |term: &Self| term.value(configuration);
        match self {
            Self::Constant(constant) => Ok(*constant),
            Self::Slot(slot) => Ok(configuration[*slot].into()),
            Self::Program(_) => Err(Open::Program),
            Self::Not(term) => Ok((value(term)? == 0).into()),
            Self::Abs(term) => value(term)?.checked_abs().ok_or(Open::Undefined),
            Self::Min(terms) => Ok(value(&terms[0])?.min(value(&terms[1])?)),
            Self::Max(terms) => Ok(value(&terms[0])?.max(value(&terms[1])?)),
            Self::Within(terms) => {
                Ok((value(&terms[1])?..=value(&terms[2])?).contains(&value(&terms[0])?).into())
            }
            Self::Among(sought, items) => {
                let sought = value(sought)?;
                items
                    .iter()
                    .map(|item| Ok(value(item)? == sought))
                    .fold(Ok(false), either)
                    .map(Into::into)
            }
            Self::Binary(op, terms) => {
                let [left, right] = &**terms;
                let not = |truth: Result<bool, Open>| truth.map(|truth| !truth);
                let truth = |term: &Self| term.holds(configuration);
                match op {
                    BinaryOp::Or => either(truth(left), truth(right)).map(Into::into),
                    BinaryOp::Implies => either(not(truth(left)), truth(right)).map(Into::into),
                    BinaryOp::And => {
                        not(either(not(truth(left)), not(truth(right)))).map(Into::into)
                    }
                    _ => arithmetic(*op, value(left)?, value(right)?).ok_or(Open::Undefined),
                }
            }
        }
    }
}

/// `||` in three-valued logic.
fn either(left: Result<bool, Open>, right: Result<bool, Open>) -> Result<bool, Open> {
    match (left, right) {
        (Ok(true), _) | (_, Ok(true)) => Ok(true),
        (Ok(false), other) | (other, _) => other,
    }
}

fn arithmetic(op: BinaryOp, left: i128, right: i128) -> Option<i128> {
    let power = || 2_i128.checked_pow(right.try_into().ok()?);
    match op {
        BinaryOp::Add => left.checked_add(right),
        BinaryOp::Subtract => left.checked_sub(right),
        BinaryOp::Multiply => left.checked_mul(right),
        BinaryOp::Divide => left.checked_div(right),
        BinaryOp::Remainder => left.checked_rem(right),
        BinaryOp::ShiftLeft => left.checked_mul(power()?),
        BinaryOp::ShiftRight => left.checked_div_euclid(power()?),
        BinaryOp::BitAnd => Some(left & right),
        BinaryOp::BitXor => Some(left ^ right),
        BinaryOp::BitOr => Some(left | right),
        BinaryOp::Equal => Some((left == right).into()),
        BinaryOp::NotEqual => Some((left != right).into()),
        BinaryOp::Less => Some((left < right).into()),
        BinaryOp::LessOrEqual => Some((left <= right).into()),
        BinaryOp::Greater => Some((left > right).into()),
        BinaryOp::GreaterOrEqual => Some((left >= right).into()),
        BinaryOp::And | BinaryOp::Or | BinaryOp::Implies => None,
    }
}

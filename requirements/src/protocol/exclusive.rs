//! Recognises guards that cannot both hold, whatever the program's data: `n > 0` and `n <= 0`.

use std::cmp::Ordering;

use crate::condition::{BinaryOp, Condition, Expr, ExprKind, UnaryOp};

/// What a guard demands, as far as it is a conjunction.
pub(super) struct Guard(Vec<Demand>);

/// `subject` must stand to `other` in one of the `allowed` orders.
struct Demand {
    subject: String,
    other: Operand,
    /// Less, equal, greater.
    allowed: [bool; 3],
}

#[derive(PartialEq)]
enum Operand {
    Integer(i128),
    /// A text, a character or a variant, each of which differs from all others.
    Label(String),
    Expression(String),
}

impl Guard {
    pub fn new(guard: Option<&Condition>) -> Self {
        let mut demands = Vec::new();
        guard.into_iter().for_each(|guard| collect(guard, &guard.expr, true, &mut demands));
        Self(demands)
    }

    pub fn excludes(&self, other: &Self) -> bool {
        self.0.iter().any(|mine| other.0.iter().any(|theirs| mine.excludes(theirs)))
    }
}

/// Adds what must be so for `expr` to have this `truth`.
fn collect(guard: &Condition, expr: &Expr, truth: bool, demands: &mut Vec<Demand>) {
    let text = |expr: &Expr| spelling(guard.quote(expr));
    let (subject, other, allowed) = match &expr.kind {
        ExprKind::Unary { op: UnaryOp::Not, operand } => {
            return collect(guard, operand, !truth, demands);
        }
        ExprKind::Binary { op, left, right }
            if *op == if truth { BinaryOp::And } else { BinaryOp::Or } =>
        {
            collect(guard, left, truth, demands);
            return collect(guard, right, truth, demands);
        }
        ExprKind::Binary { op, left, right } if let Some(allowed) = orders(*op) => (
            text(left),
            constant(right).unwrap_or_else(|| Operand::Expression(text(right))),
            allowed,
        ),
        ExprKind::Is { value, variant } => {
            (text(value), label(&variant.text), [false, true, false])
        }
        _ => (text(expr), Operand::Integer(0), [true, false, true]),
    };
    demands.push(Demand { subject, other, allowed: allowed.map(|allowed| allowed == truth) });
}

/// Without white space, unless that may be inside quotes.
fn spelling(text: &str) -> String {
    if text.contains(['"', '\'']) { text.to_owned() } else { text.split_whitespace().collect() }
}

fn orders(op: BinaryOp) -> Option<[bool; 3]> {
    Some(match op {
        BinaryOp::Less => [true, false, false],
        BinaryOp::LessOrEqual => [true, true, false],
        BinaryOp::Equal => [false, true, false],
        BinaryOp::NotEqual => [true, false, true],
        BinaryOp::GreaterOrEqual => [false, true, true],
        BinaryOp::Greater => [false, false, true],
        _ => return None,
    })
}

fn label(path: &str) -> Operand {
    Operand::Label(path.rsplit("::").next().unwrap_or(path).to_owned())
}

fn constant(expr: &Expr) -> Option<Operand> {
    Some(match &expr.kind {
        ExprKind::Integer(integer) => Operand::Integer(*integer),
        ExprKind::Unary { op: UnaryOp::Negate, operand }
            if let ExprKind::Integer(integer) = operand.kind =>
        {
            Operand::Integer(-integer)
        }
        ExprKind::Bool(truth) => Operand::Integer((*truth).into()),
        ExprKind::Char(character) => Operand::Integer(u32::from(*character).into()),
        ExprKind::Null => Operand::Integer(0),
        ExprKind::Text(text) => Operand::Label(format!("{text:?}")),
        // Without a binary, only its capital tells an enumerator from a variable.
        ExprKind::Name(name) if name.rsplit("::").next()?.starts_with(char::is_uppercase) => {
            label(name)
        }
        _ => return None,
    })
}

impl Demand {
    fn excludes(&self, other: &Self) -> bool {
        // Each pair is how one possible value of the subject stands to the two operands, as indices into `allowed`.
        let possible: &[(usize, usize)] = match (&self.other, &other.other) {
            _ if self.subject != other.subject => return false,
            (mine, theirs) if mine == theirs => &[(0, 0), (1, 1), (2, 2)],
            (Operand::Integer(mine), Operand::Integer(theirs)) => match mine.cmp(theirs) {
                Ordering::Less => &[(0, 0), (1, 0), (2, 0), (2, 1), (2, 2)],
                _ => &[(0, 0), (0, 1), (0, 2), (1, 2), (2, 2)],
            },
            (Operand::Label(_), Operand::Label(_)) => {
                &[(0, 0), (0, 1), (0, 2), (1, 0), (1, 2), (2, 0), (2, 1), (2, 2)]
            }
            _ => return false,
        };
        !possible.iter().any(|&(mine, theirs)| self.allowed[mine] && other.allowed[theirs])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::condition::Context;

    fn exclusive(left: &str, right: &str) -> bool {
        let guard =
            |text| Guard::new(Some(&Condition::parse_text(text, Context::default()).unwrap()));
        let answer = guard(left).excludes(&guard(right));
        assert_eq!(answer, guard(right).excludes(&guard(left)));
        answer
    }

    #[test]
    fn opposites_exclude_each_other() {
        for (left, right) in [
            ("n > 0", "n<=0"),
            ("ok && n > 1", "!ok"),
            ("!(a || b)", "b"),
            ("n == 1", "n == 2"),
            ("n < -1", "n >= 5"),
            ("p", "p == null"),
            ("a < b", "a == b"),
            ("mode == Mode::Fast", "mode is Slow"),
        ] {
            assert!(exclusive(left, right), "{left} and {right}");
        }
    }

    #[test]
    fn whatever_might_overlap_does() {
        for (left, right) in [
            ("n >= 0", "n <= 0"),
            ("x > 0", "x < 1"),
            ("a == b", "a == c"),
            ("a || b", "!a"),
            ("m != A", "m != B"),
        ] {
            assert!(!exclusive(left, right), "{left} and {right}");
        }
    }
}

//! Equality of two values by content.
//!
//! Each pair of views has a rule here, and a record is compared only as far as one vouches for it.
//! Where a comparison has two plain readings, it is unknown unless they agree.

mod operators;
mod record;
mod text;

pub(super) use operators::Operators;
pub use operators::{Equality, Operator};

use super::{Entries, Kind, Object, Sequence, View};
use crate::plan::{BinaryOp, Expr};

/// Recursive types are compared this deep.
const MAX_DEPTH: usize = 12;
/// The most pairs of parts that one comparison is planned for.
const MAX_PARTS: usize = 2_000;

impl Object {
    /// Whether the two have equal contents, with raw and smart pointers compared by address.
    /// `None` if their types cannot be compared.
    pub fn equals(&self, other: &Self) -> Option<Expr> {
        Comparison { parts_left: MAX_PARTS, indirect: 0 }.objects(self, other, 0)
    }
}

struct Comparison {
    parts_left: usize,
    /// How many parts were met whose bytes may not be their contents: pointers, unions and the unreadable.
    indirect: usize,
}

impl Comparison {
    fn objects(&mut self, left: &Object, right: &Object, depth: usize) -> Option<Expr> {
        if depth > MAX_DEPTH || self.parts_left == 0 {
            return Some(Expr::unknown("the values are too deeply nested to be compared whole"));
        }
        self.parts_left -= 1;
        let wrappers = left.wrappers();
        let is_within = |names: &[&str]| wrappers.iter().any(|it| it.ty.is_standard(names));
        let plan = match (left.held().1, right.held().1) {
            (View::Sequence(left), View::Sequence(right))
                if is_within(&["BinaryHeap", "priority_queue"]) =>
            {
                self.bags(&left, &right, depth + 1)
            }
            _ => self.held(left, right, depth + 1),
        }?;
        Some(match is_within(&["MaybeUninit"]) {
            true => plan.or(Expr::unknown("a `MaybeUninit` differs, and may hold no value")),
            false => plan,
        })
    }

    fn held(&mut self, left: &Object, right: &Object, depth: usize) -> Option<Expr> {
        let ((left, left_view), (right, right_view)) = (left.held(), right.held());
        match (left_view, right_view) {
            (View::Opaque(reason), _) | (_, View::Opaque(reason)) => {
                self.indirect += 1;
                Some(Expr::unknown(reason))
            }
            (View::Either(options), _) => self.either(&options, &right, depth),
            (_, View::Either(options)) => self.either(&options, &left, depth),
            (View::Scalar, View::Scalar) => {
                let is_equal = left.number().equals(right.number());
                Some(record::by_own_operator(&left.ty, vec![(String::new(), is_equal)]))
            }
            (View::Time(left), View::Time(right)) if left.scale.clock == right.scale.clock => {
                let (left, right, _) = left.aligned(&right);
                Some(left.equals(right))
            }
            (View::Pointer(left), View::Pointer(right)) => {
                self.indirect += usize::from(left.target.ty.kind() != Kind::Function);
                let by_address = || left.address.clone().equals(right.address.clone());
                Some(left.equals_text(&right).unwrap_or_else(by_address))
            }
            (View::Sequence(left), View::Sequence(right)) => self.sequences(&left, &right, depth),
            (View::Keyed(left), View::Keyed(right)) => self.keyed(&left, &right, depth),
            _ if !left.ty.is_same(&right.ty) => None,
            (View::Cases(left_cases), View::Cases(right_cases)) => {
                let pairs = left_cases.iter().zip(&right_cases).map(|(left, right)| {
                    let payloads = self.members(&left.payload, &right.payload, depth)?;
                    let payloads = Expr::all_of(payloads.into_iter().map(|(_, plan)| plan));
                    Some(left.holds.clone().and(right.holds.clone()).and(payloads))
                });
                let content = Expr::any_of(pairs.collect::<Option<Vec<_>>>()?);
                Some(record::by_own_operator(&left.ty, vec![(String::new(), content)]))
            }
            (View::Record, View::Record) => self.record(&left, &right, depth),
            _ => Some(Expr::unknown(format!("values of type `{}` cannot be compared", left.ty))),
        }
    }

    fn either(&mut self, options: &[(Expr, Object)], other: &Object, depth: usize) -> Option<Expr> {
        let each = options
            .iter()
            .map(|(holds, option)| Some(holds.clone().and(self.objects(option, other, depth)?)));
        Some(Expr::any_of(each.collect::<Option<Vec<_>>>()?))
    }

    fn sequences(&mut self, left: &Sequence, right: &Sequence, depth: usize) -> Option<Expr> {
        if left.text.is_some() || right.text.is_some() {
            return left.compare_text(BinaryOp::Equal, right);
        }
        let entries = left.entries();
        let elements =
            self.objects(&entries.key, &right.element(Expr::local(entries.entry[1])), depth)?;
        Some(left.len().equals(right.len()).and(entries.all(elements)))
    }

    /// Whether the two have the same elements equally often, in any order.
    fn bags(&mut self, left: &Sequence, right: &Sequence, depth: usize) -> Option<Expr> {
        self.permuted(&left.entries(), &right.entries(), depth)
    }

    fn keyed(&mut self, left: &Entries, right: &Entries, depth: usize) -> Option<Expr> {
        let repeats = left.keys.repeat || right.keys.repeat;
        let is_sorted = |entries: &Entries| entries.keys.operator == Some(Operator::Order);
        if repeats && !(is_sorted(left) && is_sorted(right)) {
            return self.permuted(left, right, depth);
        }
        let mut is_match = self.entries(left, right, depth)?;
        if repeats {
            let [own, other] = [left, right].map(|it| Expr::local(it.entry[1]));
            is_match = own.equals(other).and(is_match);
        }
        let (own, other) = (left.walk.count.clone(), right.walk.count.clone());
        Some(own.equals(other).and(left.all(right.any(is_match))))
    }

    fn permuted(&mut self, left: &Entries, right: &Entries, depth: usize) -> Option<Expr> {
        let again = left.again();
        let in_left = again.count(self.entries(left, &again, depth)?);
        let in_right = right.count(self.entries(left, right, depth)?);
        // An entry that does not equal itself, such as a NaN, is in neither.
        let is_matched = in_left.clone().is_set().and(in_left.equals(in_right));
        let (own, other) = (left.walk.count.clone(), right.walk.count.clone());
        Some(own.equals(other).and(left.all(is_matched)))
    }

    /// Whether the current entries of the two are equal.
    fn entries(&mut self, left: &Entries, right: &Entries, depth: usize) -> Option<Expr> {
        let values = match (&left.value, &right.value) {
            (Some(left), Some(right)) => self.objects(left, right, depth)?,
            (None, None) => Expr::integer(true),
            _ => return None,
        };
        Some(self.objects(&left.key, &right.key, depth)?.and(values))
    }
}

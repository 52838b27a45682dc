//! Equality of two values by content.

use super::{Entries, Kind, Object, Sequence, Type, View};
use crate::plan::Expr;

/// Recursive types are compared this deep.
const MAX_DEPTH: usize = 12;
/// The most pairs of parts that one comparison is planned for.
const MAX_PARTS: usize = 2_000;

impl Object {
    /// Whether the two have equal contents, with raw and smart pointers compared by address.
    /// A private pointer makes that unknown, since what it points to may be the contents.
    /// `None` if their types cannot be compared.
    pub fn equals(&self, other: &Self) -> Option<Expr> {
        let mut comparison = Comparison { parts_left: MAX_PARTS, within: None, hiding: None };
        let plan = comparison.objects(self, other, 0)?;
        Some(comparison.hiding.map_or(plan, |ty| {
            Expr::unknown(format!(
                "`{ty}` has a private pointer, so its contents cannot be compared whole; compare its fields"
            ))
        }))
    }
}

struct Comparison {
    parts_left: usize,
    /// The outermost type in whose private part the comparison is.
    within: Option<Type>,
    /// A type that was found to have a private pointer.
    hiding: Option<Type>,
}

impl Comparison {
    fn objects(&mut self, left: &Object, right: &Object, depth: usize) -> Option<Expr> {
        if depth > MAX_DEPTH || self.parts_left == 0 {
            return Some(Expr::unknown("the values are too deeply nested to be compared whole"));
        }
        self.parts_left -= 1;
        let ((left, left_view), (right, right_view)) = (left.held(), right.held());
        let depth = depth + 1;
        if matches!(&left_view, View::Pointer(it) if it.target.ty.kind() != Kind::Function) {
            self.hiding = self.hiding.take().or(self.within.clone());
        }
        match (left_view, right_view) {
            (View::Opaque(reason), _) | (_, View::Opaque(reason)) => Some(Expr::unknown(reason)),
            (View::Either(options), _) => self.either(&options, &right, depth),
            (_, View::Either(options)) => self.either(&options, &left, depth),
            (View::Scalar, View::Scalar) => Some(left.number().equals(right.number())),
            (View::Pointer(left), View::Pointer(right))
                if left.target.ty.is_char() && right.target.ty.is_char() =>
            {
                let is_same = left.address.clone().equals(right.address.clone());
                let are_set = left.address.is_set().and(right.address.is_set());
                Some(are_set.select(left.text?.equals(right.text?), is_same))
            }
            (View::Pointer(left), View::Pointer(right)) => Some(left.address.equals(right.address)),
            (View::Sequence(left), View::Sequence(right)) => self.sequences(&left, &right, depth),
            (View::Keyed(left), View::Keyed(right)) => self.keyed(&left, &right, depth),
            _ if !left.ty.is_same(&right.ty) => None,
            (View::Cases(left), View::Cases(right)) => {
                let pairs = left.iter().zip(&right).map(|(left, right)| {
                    let payloads = self.records(&left.payload, &right.payload, depth)?;
                    Some(left.holds.clone().and(right.holds.clone()).and(payloads))
                });
                Some(Expr::any_of(pairs.collect::<Option<Vec<_>>>()?))
            }
            _ if left.ty.kind() == Kind::Union => {
                Some(Expr::unknown("unions cannot be compared whole"))
            }
            _ => self.records(&left, &right, depth),
        }
    }

    fn either(&mut self, options: &[(Expr, Object)], other: &Object, depth: usize) -> Option<Expr> {
        let each = options
            .iter()
            .map(|(holds, option)| Some(holds.clone().and(self.objects(option, other, depth)?)));
        Some(Expr::any_of(each.collect::<Option<Vec<_>>>()?))
    }

    fn records(&mut self, left: &Object, right: &Object, depth: usize) -> Option<Expr> {
        let members = left.ty.members().iter();
        let each = members.map(|member| {
            let outside = self.within.clone();
            self.within = outside.clone().or(member.is_private.then(|| left.ty.clone()));
            let plan = self.objects(&left.member(member), &right.member(member), depth);
            self.within = outside;
            plan
        });
        Some(Expr::all_of(each.collect::<Option<Vec<_>>>()?))
    }

    fn sequences(&mut self, left: &Sequence, right: &Sequence, depth: usize) -> Option<Expr> {
        if left.text.is_some() || right.text.is_some() {
            return Some(left.contents()?.equals(right.contents()?));
        }
        let entries = left.entries();
        let elements =
            self.objects(&entries.key, &right.element(Expr::local(entries.entry[1])), depth)?;
        Some(left.len().equals(right.len()).and(entries.all(elements)))
    }

    fn keyed(&mut self, left: &Entries, right: &Entries, depth: usize) -> Option<Expr> {
        let values = match (&left.value, &right.value) {
            (Some(left), Some(right)) => self.objects(left, right, depth)?,
            (None, None) => Expr::integer(true),
            _ => return None,
        };
        let entries = self.objects(&left.key, &right.key, depth)?.and(values);
        Some(
            left.walk
                .count
                .clone()
                .equals(right.walk.count.clone())
                .and(left.all(right.any(entries))),
        )
    }
}

//! When the members of a record tell whether two are equal.

use super::{Comparison, Equality, Operator};
use crate::plan::{Encoding, Expr, When};
use crate::types::{Kind, Link, Member, Object, Type};

/// The name of each member, and whether the two values agree in it.
type Members = Vec<(String, Expr)>;

impl Comparison {
    pub(super) fn record(&mut self, left: &Object, right: &Object, depth: usize) -> Option<Expr> {
        let ty = &left.ty;
        let lacking = match ty.kind() {
            Kind::Function => return Some(left.place.address().equals(right.place.address())),
            Kind::Union => Some("unions cannot be compared whole".to_owned()),
            _ if ty.is_rust() && ty.own_name().trim_start_matches('(').starts_with("dyn ") => {
                Some(format!(
                    "the real type behind `{ty}` is not compared; write `x.Type` for that type, or use a query"
                ))
            }
            // C++ gives a class without members one byte.
            _ if ty.members().is_empty() && ty.size() > Some(1) => {
                Some(format!("the debug information does not say what is in `{ty}`"))
            }
            _ => None,
        };
        if let Some(reason) = lacking {
            self.indirect += 1;
            return Some(Expr::unknown(reason));
        }
        let content = by_own_operator(ty, self.members(left, right, depth)?);
        // A library's class may keep one value in several forms, as a regular expression does.
        let is_intricate = |member: &Member| member.is_private && !member.ty.is_plain();
        let content = match ty.is_standard(&[]) && ty.members().iter().any(is_intricate) {
            true => content
                .or(Expr::unknown(format!("reqprobe has no rule for `==` on `{ty}`; use a query"))),
            false => content,
        };
        Some(match left.virtual_table().zip(right.virtual_table()) {
            Some(tables) => content.and(are_of_this_class(left, tables)),
            None => content,
        })
    }

    /// Virtual tables are left out. If the contents may lie behind a private member, nothing is known.
    pub(super) fn members(
        &mut self,
        left: &Object,
        right: &Object,
        depth: usize,
    ) -> Option<Members> {
        let (mut all, mut is_hiding) = (Vec::new(), false);
        for member in left.ty.members().iter().filter(|member| !member.is_virtual_table()) {
            let (before, own, other) = (self.indirect, left.member(member), right.member(member));
            // A base shares the virtual table of the whole, whose real type is checked once.
            let is_equal = match member.is_base && own.virtual_table().is_some() {
                true => by_own_operator(&own.ty, self.members(&own, &other, depth)?),
                false => self.objects(&own, &other, depth)?,
            };
            all.push((member.label().to_owned(), is_equal));
            is_hiding |= member.is_private && self.indirect > before;
        }
        if is_hiding {
            let reason = format!(
                "`{}` has a private pointer or union, so its contents cannot be compared whole; compare its fields",
                left.ty
            );
            all = vec![(String::new(), Expr::unknown(reason))];
        }
        Some(all)
    }
}

/// Whether two values of `ty` are equal, both by their `members` and by the program's own operator.
pub(super) fn by_own_operator(ty: &Type, members: Members) -> Expr {
    let of = |wanted: &dyn Fn(&String) -> bool| {
        Expr::all_of(members.iter().filter(|(name, _)| wanted(name)).map(|(_, plan)| plan.clone()))
    };
    let doubt = Expr::unknown(format!(
        "`{ty}` has an `==` of its own, which may disagree with its contents; compare its fields, or use a query"
    ));
    match ty.equality(Operator::Equal) {
        None | Some(Equality::Generated) => of(&|_| true),
        Some(Equality::Fields(names))
            if names.iter().all(|name| members.iter().any(|(own, _)| own == name)) =>
        {
            let others = of(&|name| !names.contains(name));
            of(&|name| names.contains(name)).and(others.or(doubt))
        }
        Some(Equality::Fields(_) | Equality::Reflexive) => of(&|_| true).or(doubt),
        Some(Equality::Identity | Equality::Other) => doubt,
    }
}

/// True if two objects with these virtual tables are of the class of `object` and no derived one,
/// and false if their real types differ.
fn are_of_this_class(object: &Object, (left, right): (Expr, Expr)) -> Expr {
    let ty = &object.ty;
    let doubt = Expr::unknown(format!(
        "the object's real type may be derived from `{ty}`; cast it to that type, or use a query"
    ));
    let is_own = ty.is_own_table(&left);
    // Libraries may each have a table for one class, so only the names in their `type_info` tell.
    let (word, when): (_, When) = (ty.pointer_size(), object.era.through(Link::Raw).when());
    let name = |table: Expr| {
        let info = table.offset(-i128::from(word)).load(when, word, false);
        let name = info.offset(word).load(when, word, false);
        name.read_text(when, Expr::integer(u64::MAX), Encoding::Terminated)
    };
    let are_namesakes = name(left.clone()).equals(name(right.clone()));
    left.equals(right).select(is_own.or(doubt.clone()), doubt.and(are_namesakes))
}

//! The standard libraries of C++: libstdc++, also in its debug mode, and libc++.

mod layout;
mod special;
mod table;

pub(super) use layout::pointer;
use layout::{Layout, member};

use super::Reader;
use crate::plan::Expr;
use crate::types::{Construction, Era, Link, Member, Object, Type, View};

/// Those that the table has for the name of `ty`.
fn layouts(ty: &Type) -> impl Iterator<Item = Layout> {
    let family = ty.family();
    // fmt has a namespace for each version.
    let name = family.strip_prefix("std::").or_else(|| {
        family.strip_prefix("fmt::")?.rsplit("::").next().filter(|it| *it == "basic_string_view")
    });
    let named =
        table::LAYOUTS.iter().filter(move |(names, _)| name.is_some_and(|it| names.contains(&it)));
    named.map(|(_, layout)| *layout)
}

pub(super) fn reader(ty: &Type) -> Option<Reader> {
    if ty.family().starts_with("std::__debug::") {
        return Some(checked_container);
    }
    layouts(ty).next()?;
    Some(|object| layouts(&object.ty).find_map(|layout| layout.view(object)))
}

/// With `_GLIBCXX_DEBUG`, a container has the plain one among its bases.
fn checked_container(container: &Object) -> Option<View> {
    let plain = container.ty.family().replace("__debug::", "");
    let base = container.ty.members().iter().find(|it| it.is_base && it.ty.family() == plain)?;
    Some(View::Holds(container.member(base)))
}

pub(in crate::types) fn optional_construction(ty: &Type, name: &str) -> Option<Construction> {
    let optional = Object::computed(ty.clone(), Expr::integer(0), Era::Present);
    let optional = optional.reach(Link::Owned, ty.clone(), Expr::integer(0));
    let (engaged, value) = layouts(ty).find_map(|layout| match layout {
        Layout::Optional(engaged, value) => {
            member(&optional, engaged).zip(member(&optional, value))
        }
        _ => None,
    })?;
    let offset = |part: &Object| u64::try_from(part.place.address().as_integer()?).ok();
    let payload = match name {
        "Some" => vec![Member::at("__0", value.ty.clone(), offset(&value)?)],
        "None" => Vec::new(),
        _ => return None,
    };
    Some(Construction {
        payload,
        mark: Some((offset(&engaged)?, 1, Expr::integer(name == "Some"))),
    })
}

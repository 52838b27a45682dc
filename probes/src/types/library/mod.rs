//! Recognises the types of libraries.
//!
//! A type is known by its path, and its layout is read from its fields. Where those are not the
//! ones expected, its values are opaque.

mod cpp;
mod crates;
mod eigen;
mod locks;
mod qt;
mod rust;

pub(super) use cpp::optional_construction;

use super::{Link, Object, Sequence, Type, View};
use crate::plan::{Encoding, When};
use crate::plan::{Expr, Reason, Shape, Walk};

/// Gives the view of a type whose fields are as expected.
type Reader = fn(&Object) -> Option<View>;

/// The view of a library's type, or `None` for any other.
pub(super) fn view(object: &Object) -> Option<View> {
    let ty = &object.ty;
    let read = if ty.is_rust() {
        rust::reader(ty)
    } else {
        [cpp::reader, qt::reader, eigen::reader].iter().find_map(|reader| reader(ty))
    }?;
    Some(read(object).unwrap_or_else(|| View::Opaque(unrecognised(ty))))
}

impl Object {
    /// If it is a `std::function`, whether it has something to call.
    pub fn has_callee(&self) -> Option<Expr> {
        let paths = "_M_manager|_M_invoke|__f_.__f_";
        let is_function = self.ty.is_standard(&["function", "move_only_function"]);
        let pointer = is_function.then(|| cpp::pointer(self, paths))?;
        Some(
            pointer
                .map_or_else(|| Expr::unknown(unrecognised(&self.ty)), |it| it.number().is_set()),
        )
    }

    /// Whether it is a `std::array`, or refers to one.
    pub fn is_standard_array(&self) -> bool {
        self.wrappers().iter().any(|wrapper| wrapper.ty.is_standard(&["array"]))
    }
}

pub(super) fn unrecognised(ty: &Type) -> Reason {
    format!("the layout of `{ty}` in this binary is not one that reqprobe knows").into()
}

/// `length` elements side by side at `address`, which `owner` reaches by `link`.
fn run(owner: &Object, link: Link, element: Type, address: Expr, length: Expr) -> Sequence {
    Sequence::contiguous(owner.reach(link, element, address), Some(length))
}

/// A walk over the `count` entries that `owner` holds.
fn walk(owner: &Object, shape: Shape, start: Expr, extent: Expr, count: Expr) -> Walk {
    let when = owner.era.through(Link::Owned).when();
    Walk { shape, when, pointer_size: owner.ty.pointer_size(), start, extent, count }
}

/// How many bytes into `ty` its field `name` starts, at any depth.
fn offset_of(owner: &Object, ty: &Type, name: &str) -> Option<u64> {
    let field = owner.reach(Link::Owned, ty.clone(), Expr::integer(0)).inner(name)?;
    field.place.address().as_integer()?.try_into().ok()
}

const MAY_BE_ANOTHER: &str = "the argument may have been given away and freed, and its memory has changed; read the value through its new owner, or write `old(…)`";

/// Whether `size` bytes at `address` are as they were on entering.
fn is_unchanged(address: Expr, size: Expr) -> Expr {
    let [then, now] = [When::Entry, When::Now]
        .map(|when| address.clone().read_text(when, size.clone(), Encoding::Counted));
    then.equals(now)
}

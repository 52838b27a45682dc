//! Qt 6's strings and lists.

use super::{Reader, run};
use crate::plan::Encoding;
use crate::types::{Link, Object, Type, View};

pub(super) fn reader(ty: &Type) -> Option<Reader> {
    Some(match ty.family() {
        "QString" => |string| array_data(string, Some(Encoding::Utf16)),
        "QByteArray" => |bytes| array_data(bytes, Some(Encoding::Counted)),
        "QList" => |list| array_data(list, None),
        _ => return None,
    })
}

fn array_data(owner: &Object, text: Option<Encoding>) -> Option<View> {
    let data = owner.field("d").filter(|data| data.ty.family() == "QArrayDataPointer")?;
    let first = data.field("ptr")?;
    let mut run = run(
        owner,
        Link::Owned,
        first.ty.target().clone(),
        first.number(),
        data.field("size")?.number(),
    );
    run.text = text;
    Some(View::Sequence(run))
}

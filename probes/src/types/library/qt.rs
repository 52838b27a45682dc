//! Qt 6's strings and containers, and the state of its widgets.

use super::{Reader, offset_of, run, walk};
use crate::plan::{Encoding, Expr, Shape};
use crate::types::{Entries, Link, Object, Operator, Type, View};

pub(super) fn reader(ty: &Type) -> Option<Reader> {
    Some(match ty.family() {
        "QString" => |string| array_data(string, Some(Encoding::Utf16)),
        "QByteArray" => |bytes| array_data(bytes, Some(Encoding::Counted)),
        "QList" => |list| array_data(list, None),
        "QMap" | "QMultiMap" => map,
        "QHash" => hash,
        "QSet" => |set| Some(View::Holds(set.field("q_hash")?)),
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

/// An empty container may have no data at all.
fn count(data: &Object, stored: Expr) -> Expr {
    data.number().select(stored, Expr::integer(0))
}

fn map(map: &Object) -> Option<View> {
    let data = map.field("d")?.field("d")?;
    let View::Keyed(mut entries) = data.pointee(Link::Owned).field("m")?.view() else {
        return None;
    };
    entries.walk.count = count(&data, entries.walk.count);
    Some(View::Keyed(entries))
}

fn hash(hash: &Object) -> Option<View> {
    let data = hash.field("d")?;
    let table = data.pointee(Link::Owned);
    let (node, spans) = (table.ty.argument(0)?, table.field("spans")?);
    let span = spans.ty.target();
    let shape = Shape::Spans {
        stride: span.size()?,
        entries: offset_of(hash, span, "entries").filter(|&at| at == Shape::SPAN_BUCKETS)?,
        entry_size: node.size()?,
    };
    let (buckets, size) = (table.field("numBuckets")?.number(), table.field("size")?.number());
    let walk = walk(hash, shape, spans.number(), buckets, count(&data, size));
    Some(View::Keyed(
        Entries::new(walk, |address, _| {
            let node = hash.reach(Link::Owned, node.clone(), address);
            Some((node.field("key")?, node.field("value")))
        })?
        .found_by(Operator::Equal),
    ))
}

impl Object {
    /// What a getter of `QWidget` would return that is inline, and so has no code to call.
    pub fn inline_getter(&self, name: &str) -> Option<Expr> {
        // The values of `Qt::WidgetAttribute`.
        let (attribute, wanted) = match name {
            "isEnabled" => (0, false),
            "isVisible" => (15, true),
            "isHidden" => (16, true),
            _ => return None,
        };
        let classes = self.ty.with_bases();
        let widget = self.base(classes.iter().find(|class| class.family() == "QWidget")?)?;
        let data = widget.field("data").filter(|it| it.ty.target().family() == "QWidgetData")?;
        let attributes = data.pointee(Link::Owned).field("widget_attributes")?;
        Some(attributes.number().bits(attribute, 1, false).equals(Expr::integer(wanted)))
    }
}

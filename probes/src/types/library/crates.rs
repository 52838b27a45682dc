//! The containers and locks of widely used crates.

use super::rust::{elements, holds, pointer_view};
use super::{Reader, run};
use crate::plan::{BinaryOp, Encoding, Expr};
use crate::types::{Entries, Kind, Link, Object, Operator, Place, Sequence, View};

/// The crate, the names of types in it, and how to read them. To add a type, add a row.
const READERS: &[(&str, &[&str], Reader)] = &[
    ("tokio::time", &["Instant"], |instant| holds(instant, "std")),
    ("tokio::sync", &["Mutex", "RwLock"], |lock| holds(lock, "c")),
    ("tokio::sync", &["MutexGuard", "OwnedMutexGuard"], |guard| holds(guard, "lock")),
    ("tokio::sync", &["RwLockReadGuard", "RwLockWriteGuard"], |guard| {
        pointer_view(&guard.field("data")?, Link::Shared)
    }),
    // These are the locks of `parking_lot`.
    ("lock_api", &["Mutex", "RwLock"], |lock| holds(lock, "data")),
    ("lock_api", &["MutexGuard", "ArcMutexGuard"], |guard| holds(guard, "mutex")),
    ("lock_api", &["RwLockReadGuard", "RwLockWriteGuard"], |guard| holds(guard, "rwlock")),
    ("bytes", &["Bytes", "BytesMut"], bytes),
    ("smallvec", &["SmallVec"], small_vector),
    ("indexmap", &["IndexMap", "IndexSet"], index_map),
    ("heapless", &["Vec", "VecInner"], |vector| Some(View::Sequence(in_place(vector)?))),
    ("heapless", &["String", "StringInner"], |string| {
        Some(View::Sequence(in_place(&string.field("vec")?)?.into_text(Encoding::Counted)))
    }),
    ("heapless", &["Deque", "DequeInner"], ring),
];

pub(super) fn reader(family: &str) -> Option<Reader> {
    let (module, name) = family.rsplit_once("::")?;
    let is_in = |path: &str| {
        module.strip_prefix(path).is_some_and(|it| it.is_empty() || it.starts_with("::"))
    };
    READERS.iter().find(|(path, names, _)| is_in(path) && names.contains(&name)).map(|row| row.2)
}

fn bytes(bytes: &Object) -> Option<View> {
    let (start, length) = (bytes.field("ptr")?.core()?, bytes.field("len")?.number());
    Some(View::Sequence(run(bytes, Link::Owned, start.ty.target().clone(), start.number(), length)))
}

/// While the elements fit into the value itself, its `capacity` is their number.
fn small_vector(vector: &Object) -> Option<View> {
    let (array, data) = (vector.ty.argument(0)?, vector.field("data")?);
    let Kind::Array { length: Some(room) } = array.kind() else { return None };
    let variant = |name: &str| {
        let found = data.ty.variants().iter().find(|variant| variant.name == name)?;
        Some(data.retyped(found.payload.clone()))
    };
    let inline = data.field("inline").or_else(|| variant("Inline")?.field("0"))?;
    let heap = data.field("heap").or_else(|| variant("Heap"))?;
    let start = heap.inner_number("ptr").or_else(|| heap.inner_number("__0"))?;
    let length = heap.inner_number("len").or_else(|| heap.inner_number("__1"))?;
    let capacity = vector.field("capacity")?.number();
    let room = if array.target().size()? == 0 { u64::MAX } else { room };
    let has_spilled = Expr::integer(room).binary(BinaryOp::Less, capacity.clone());
    let start = has_spilled.clone().select(start, inline.place.address());
    let length = has_spilled.select(length, capacity);
    Some(View::Sequence(run(vector, Link::Owned, array.target().clone(), start, length)))
}

fn index_map(map: &Object) -> Option<View> {
    let buckets = elements(&map.inner("entries")?)?.entries();
    let value = Some(buckets.key.field("value")?).filter(|_| map.ty.family().ends_with("Map"));
    let entries = Entries { key: buckets.key.field("key")?, value, ..buckets };
    Some(View::Keyed(entries.found_by(Operator::Equal)))
}

/// The first element in the buffer of a `heapless` container, and how many that has room for.
fn buffer(container: &Object) -> Option<(Object, u64)> {
    let outer = container.field("buffer")?;
    let array = outer.field("buffer").unwrap_or(outer);
    let Kind::Array { length } = array.ty.kind() else { return None };
    Some((array.retyped(container.ty.argument(0)?), length?))
}

fn in_place(vector: &Object) -> Option<Sequence> {
    Some(Sequence::contiguous(buffer(vector)?.0, Some(vector.field("len")?.number())))
}

fn ring(deque: &Object) -> Option<View> {
    let (first, room) = buffer(deque)?;
    let wrapped = move |index: Expr| index.binary(BinaryOp::Remainder, Expr::integer(room));
    let (front, back) = (deque.field("front")?.number(), deque.field("back")?.number());
    let used = wrapped(back.offset(room).binary(BinaryOp::Subtract, front.clone()));
    let length = deque.field("full")?.number().select(Expr::integer(room), used);
    let all = Sequence::contiguous(first.clone(), Some(Expr::integer(room)));
    let place = move |index| -> Place {
        all.element(wrapped(front.clone().binary(BinaryOp::Add, index))).place
    };
    Some(View::Sequence(Sequence::computed(first, length, place)))
}

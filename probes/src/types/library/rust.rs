//! Rust's standard library.

use super::{Reader, offset_of, run, walk};
use crate::plan::{BTreeLayout, BinaryOp, Encoding, Expr, Shape, When};
use crate::types::{
    Clock, Collation, Entries, Era, Kind, Link, Object, Operator, Place, Pointer, Scale, Sequence,
    Time, Type, View,
};

/// Where the versions of the library keep their numbers that have unused values.
const NICHES: [&str; 3] =
    ["core::num::niche_types::", "core::num::nonzero::", "core::time::Nanoseconds"];

pub(super) fn reader(ty: &Type) -> Option<Reader> {
    if is_wide_pointer(ty) {
        return Some(wide_pointer);
    }
    let family = ty.family();
    let (library, _) = family.split_once("::")?;
    if !matches!(library, "core" | "alloc" | "std" | "hashbrown") {
        return super::crates::reader(family);
    }
    Some(match family.rsplit("::").next()? {
        "String" | "PathBuf" | "OsString" if !family.contains("::sys::") => string,
        "CString" => c_string,
        "Duration" => |duration| time(duration, ["secs", "nanos"], None),
        "Instant" | "SystemTime" if !family.contains("::sys::") => {
            |point| time(point, ["tv_sec", "tv_nsec"], Some(Clock::named(point.ty.family())))
        }
        "Vec" => |vector| Some(View::Sequence(elements(vector)?)),
        "VecDeque" => deque,
        "LinkedList" => list,
        "HashMap" | "HashSet" => hash_table,
        "BTreeMap" => b_tree,
        "BTreeSet" => |set| b_tree(&set.field("map")?),
        "Rc" | "Arc" => counted,
        "Cow" => cow,
        "Box" => |boxed| Some(View::Holds(boxed.field("0")?.core()?.pointee(Link::Owned))),
        "Cell" | "RefCell" | "UnsafeCell" | "SyncUnsafeCell" | "ManuallyDrop" | "MaybeUninit" => {
            |cell| holds(cell, "value")
        }
        "Mutex" | "RwLock" if !family.contains("::sys::") => |lock| holds(lock, "data"),
        "OnceCell" => |cell| holds(cell, "inner"),
        "BinaryHeap" => |heap| holds(heap, "data"),
        "MutexGuard" | "RwLockWriteGuard" => |guard| holds(guard, "lock"),
        "RwLockReadGuard" => |guard| borrowed(guard, "data"),
        "Ref" | "RefMut" if family.starts_with("core::cell") => |guard| borrowed(guard, "value"),
        "Pin" | "NonNull" | "Unique" | "NonZero" | "Wrapping" | "Saturating" | "MaybeDangling"
        | "AssertUnwindSafe" => {
            |wrapper| {
                Some(View::Holds(wrapper.member(
                    wrapper.ty.members().iter().find(|m| m.ty.size() == wrapper.ty.size())?,
                )))
            }
        }
        _ if NICHES.iter().any(|start| family.starts_with(start)) => {
            |number| Some(View::Holds(number.core()?))
        }
        name if name.starts_with("Atomic") && family.starts_with("core::sync::atomic") => atomic,
        _ => return None,
    })
}

pub(super) fn holds(wrapper: &Object, field: &str) -> Option<View> {
    Some(View::Holds(wrapper.field(field)?))
}

/// A time whose `fields` have its seconds and its nanoseconds.
fn time(time: &Object, fields: [&str; 2], clock: Option<Clock>) -> Option<View> {
    let count = time.inner_number(fields[1])?.indexed(time.inner_number(fields[0])?, 1_000_000_000);
    Some(View::Time(Time::new(count, Scale { clock, ..Scale::NANOSECONDS })))
}

fn borrowed(guard: &Object, field: &str) -> Option<View> {
    pointer_view(&guard.field(field)?.field("pointer")?, Link::Shared)
}

pub(super) fn pointer_view(pointer: &Object, link: Link) -> Option<View> {
    if pointer.ty.is_scalar() {
        Some(View::Holds(pointer.pointee(link)))
    } else {
        unsized_view(pointer, link)
    }
}

fn atomic(atomic: &Object) -> Option<View> {
    let value = atomic.core()?;
    let is_bool = matches!(atomic.ty.own_name(), "AtomicBool" | "Atomic<bool>");
    Some(View::Holds(if is_bool {
        value.retyped(value.ty.sibling("bool", Kind::Bool, 1))
    } else {
        value
    }))
}

fn is_wide_pointer(ty: &Type) -> bool {
    let is_pointer = ["&", "*const ", "*mut ", "alloc::boxed::Box<"]
        .iter()
        .any(|mark| ty.own_name().starts_with(mark));
    is_pointer
        && matches!(ty.members(), [first, _] if matches!(first.name.as_str(), "data_ptr" | "pointer"))
}

fn wide_pointer(pointer: &Object) -> Option<View> {
    match pointer.ty.own_name().as_bytes().first()? {
        b'&' => unsized_view(pointer, Link::Shared),
        b'*' if pointer.field("vtable").is_some() => {
            Some(View::Pointer(Pointer::smart(pointer, &pointer.field("pointer")?, Link::Raw)))
        }
        b'*' => unsized_view(pointer, Link::Raw),
        _ => unsized_view(pointer, Link::Owned),
    }
}

/// The name of what a wide pointer points to, and of whatever follows it in the pointer's name.
fn pointee_name(pointer: &Type) -> &str {
    let marks = ["&mut ", "&", "*const ", "*mut ", "alloc::boxed::Box<"];
    marks.iter().find_map(|mark| pointer.own_name().strip_prefix(mark)).unwrap_or_default()
}

fn unsized_view(pointer: &Object, link: Link) -> Option<View> {
    let Some(length) = pointer.field("length") else {
        return Some(View::Holds(pointer.field("pointer")?.pointee(link)));
    };
    unsized_value(
        pointer.field("data_ptr")?.pointee(link),
        pointee_name(&pointer.ty),
        length.number(),
    )
}

/// The value of unsized type `name` that starts with `first`.
fn unsized_value(first: Object, name: &str, length: Expr) -> Option<View> {
    let text = |length| {
        let bytes = first.retyped(first.ty.sibling("u8", Kind::Integer { signed: false }, 1));
        Sequence::contiguous(bytes, Some(length)).into_text(Encoding::Counted)
    };
    Some(View::Sequence(match name.split([',', '>']).next()? {
        _ if name.starts_with('[') => Sequence::contiguous(first, Some(length)),
        "str" | "std::ffi::os_str::OsStr" => text(length),
        "std::path::Path" => text(length).collated(Collation::Path),
        "core::ffi::c_str::CStr" => text(length.offset(-1)),
        _ => return None,
    }))
}

fn counted(pointer: &Object) -> Option<View> {
    let raw = pointer.field("ptr")?.field("pointer")?;
    if !pointer.era.is_argument() {
        return shared_value(pointer, &raw);
    } else if !pointer.ty.may_have_cell() {
        return Some(View::Holds(Object { era: Era::Copy, ..pointer.clone() }));
    }
    // The value may have changed, and may have been freed by the function's end. Freeing leaves a
    // zero in place of a count, or the allocator's own pointer.
    let word = pointer.ty.pointer_size();
    let block = raw.field("data_ptr").or_else(|| raw.field("pointer")).unwrap_or(raw.clone());
    let is_count = |index: u8| {
        let count = block.number().offset(index * word).load(When::Now, word, false);
        count.clone().is_set().and(count.binary(BinaryOp::Less, Expr::integer(1 << 24)))
    };
    let freed = "the value has been freed, as its last owner is gone; write `old(…)`";
    let present = Object { era: Era::Present, ..pointer.clone() };
    let present = present.only_if(&is_count(0).and(is_count(1)), &freed.into());
    if pointer.era == Era::KeptArgument {
        return Some(View::Holds(present));
    }
    let counts = 2 * u64::from(word);
    let size = match (raw.field("vtable"), raw.field("length")) {
        (Some(table), _) => table.number().offset(word).load(When::Entry, word, false),
        (_, Some(length)) => length
            .number()
            .binary(BinaryOp::Multiply, Expr::integer(pointer.ty.argument(0)?.size()?)),
        _ => Expr::integer(raw.ty.target().size()?.saturating_sub(counts)),
    };
    let is_same = super::is_unchanged(block.number().offset(counts), size);
    Some(View::Holds(present.only_if(&is_same, &super::MAY_BE_ANOTHER.into())))
}

fn shared_value(pointer: &Object, raw: &Object) -> Option<View> {
    let value = |block: Object| block.field("value").or_else(|| block.field("data"));
    if raw.ty.is_scalar() {
        return Some(View::Holds(value(raw.pointee(Link::Shared))?));
    }
    let (_, held) = pointer.ty.own_name().split_once('<')?;
    if let Some(length) = raw.field("length") {
        return unsized_value(
            value(raw.field("data_ptr")?.pointee(Link::Shared))?,
            held,
            length.number(),
        );
    }
    // A trait object follows the two counts at its own alignment, which is the third word of its table.
    let word = pointer.ty.pointer_size();
    let counts = 2 * u64::from(word);
    let alignment = raw.field("vtable")?.number().offset(counts).load(
        pointer.era.through(Link::Raw).when(),
        word,
        false,
    );
    let block = raw.field("pointer")?;
    let address = block.number().indexed(alignment.binary(BinaryOp::Max, Expr::integer(counts)), 1);
    Some(View::Holds(pointer.reach(
        Link::Shared,
        block.ty.sibling("a trait object", Kind::Unsupported, 0),
        address,
    )))
}

fn cow(cow: &Object) -> Option<View> {
    let options = cow.cases().into_iter().map(|case| Some((case.holds, case.payload.field("0")?)));
    Some(View::Either(options.collect::<Option<_>>()?))
}

pub(super) fn elements(vector: &Object) -> Option<Sequence> {
    let (address, length) =
        (vector.field("buf")?.inner_number("ptr")?, vector.field("len")?.number());
    Some(run(vector, Link::Owned, vector.ty.argument(0)?, address, length))
}

fn string(string: &Object) -> Option<View> {
    let mut vector = string.clone();
    for _ in 0..3 {
        if vector.ty.family() != "alloc::vec::Vec" {
            vector = vector.member(vector.ty.members().first()?);
        }
    }
    let text = elements(&vector)?.into_text(Encoding::Counted);
    let is_path = string.ty.is_standard(&["PathBuf"]);
    Some(View::Sequence(if is_path { text.collated(Collation::Path) } else { text }))
}

fn c_string(string: &Object) -> Option<View> {
    let bytes = string.field("inner")?;
    let first = bytes.field("data_ptr")?.pointee(Link::Owned);
    unsized_value(first, "core::ffi::c_str::CStr", bytes.field("length")?.number())
}

fn deque(deque: &Object) -> Option<View> {
    let buffer = deque.field("buf")?;
    let (address, capacity) = (buffer.inner_number("ptr")?, buffer.inner_number("cap")?);
    let (head, length) = (deque.field("head")?.core()?.number(), deque.field("len")?.number());
    let first = deque.reach(Link::Owned, deque.ty.argument(0)?, address.clone());
    let (size, when) = (first.ty.size()?, first.era.when());
    Some(View::Sequence(Sequence::computed(first, length, move |index| {
        let position =
            head.clone().binary(BinaryOp::Add, index).binary(BinaryOp::Remainder, capacity.clone());
        Place::Memory(when, address.clone().indexed(position, size))
    })))
}

/// What an `Option` would hold if it were `Some`.
fn unwrapped(option: &Object) -> Option<Object> {
    let some = option.ty.variants().iter().find(|variant| variant.name == "Some")?;
    option.retyped(some.payload.clone()).field("0")
}

fn list(list: &Object) -> Option<View> {
    let head = unwrapped(&list.field("head")?)?.core()?;
    let node = head.ty.target();
    let shape = Shape::Chain { next: offset_of(list, node, "next")? };
    let walk = walk(list, shape, head.number(), Expr::integer(0), list.field("len")?.number());
    let entries = Entries::new(walk, |at, _| {
        Some((list.reach(Link::Owned, node.clone(), at).field("element")?, None))
    })?;
    Some(View::Sequence(Sequence::linked(entries)))
}

/// A set is a map whose values have no size.
fn entry(container: &Object, key: Object, value: Object) -> (Object, Option<Object>) {
    let is_set = container.ty.family().ends_with("Set") || value.ty.own_name() == "SetValZST";
    (key, (!is_set).then_some(value))
}

fn hash_table(map: &Object) -> Option<View> {
    let table = map.inner("table")?;
    let pair = table.ty.argument(0)?;
    let shape = Shape::Swiss { stride: pair.size()? };
    let buckets = table.inner_number("bucket_mask")?.offset(1);
    let walk = walk(map, shape, table.inner_number("ctrl")?, buckets, table.inner_number("items")?);
    Some(View::Keyed(
        Entries::new(walk, |at, _| {
            let pair = map.reach(Link::Owned, pair, at);
            Some(entry(map, pair.field("0")?, pair.field("1")?))
        })?
        .found_by(Operator::Equal),
    ))
}

fn b_tree(map: &Object) -> Option<View> {
    let root = unwrapped(&map.field("root")?)?;
    let node = root.field("node")?.core()?;
    let leaf = node.pointee(Link::Owned);
    let internal = unwrapped(&leaf.field("parent")?)?.core()?.ty.target().clone();
    let (key, value) = (map.ty.argument(0)?, map.ty.argument(1)?);
    let Kind::Array { length: Some(capacity) } = leaf.field("keys")?.ty.kind() else { return None };
    let layout = BTreeLayout {
        length: offset_of(map, &leaf.ty, "len")
            .filter(|_| leaf.field("len").and_then(|len| len.ty.size()) == Some(2))?,
        capacity,
        keys: offset_of(map, &leaf.ty, "keys")?,
        key_size: key.size()?,
        values: offset_of(map, &leaf.ty, "vals")?,
        value_size: value.size()?,
        edges: offset_of(map, &internal, "edges")?,
    };
    let (height, count) = (root.field("height")?.number(), map.field("length")?.number());
    let walk = walk(map, Shape::BTree(layout), node.number(), height, count);
    let entries = Entries::new(walk, |at, value_at| {
        Some(entry(map, map.reach(Link::Owned, key, at), map.reach(Link::Owned, value, value_at)))
    })?;
    let finder = Some(crate::types::Finder::Rising);
    Some(View::Keyed(Entries { finder, ..entries.found_by(Operator::Order) }))
}

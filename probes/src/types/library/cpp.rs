//! libstdc++.

use gimli::constants as dw;

use super::{Reader, offset_of, run, walk};
use crate::plan::{BinaryOp, Encoding, Expr, Shape};
use crate::types::{
    Case, Construction, Entries, Era, Kind, Link, Member, Object, Place, Pointer, Sequence, Type,
    View,
};

pub(super) fn reader(ty: &Type) -> Option<Reader> {
    Some(match ty.family().strip_prefix("std::")? {
        "basic_string" => |string| characters(string, Link::Owned, "_M_p", "_M_string_length"),
        "basic_string_view" => |view| characters(view, Link::Shared, "_M_str", "_M_len"),
        "vector" if ty.own_name().starts_with("vector<bool,") => bit_vector,
        "vector" => vector,
        "array" => array,
        "span" => span,
        "initializer_list" => |list| pointed_run(list, "_M_array", list.inner_number("_M_len")?),
        "deque" => deque,
        "list" => list,
        "map" | "multimap" | "set" | "multiset" => tree,
        "unordered_map" | "unordered_multimap" | "unordered_set" | "unordered_multiset" => {
            hash_table
        }
        "stack" | "queue" | "priority_queue" => |adaptor| Some(View::Holds(adaptor.field("c")?)),
        "optional" => optional,
        "variant" => variant,
        "tuple" => tuple,
        "unique_ptr" => |pointer| {
            smart(pointer, &heads(&pointer.inner("_M_t")?.inner("_M_t")?).into_iter().next()?)
        },
        "shared_ptr" => |pointer| smart(pointer, &pointer.field("_M_ptr")?),
        "reference_wrapper" => {
            |wrapper| Some(View::Holds(wrapper.field("_M_data")?.pointee(Link::Shared)))
        }
        "atomic" | "atomic_flag" => |atomic| {
            Some(View::Holds(["_M_i", "_M_p", "_M_fp"].iter().find_map(|name| atomic.inner(name))?))
        },
        "chrono::duration" => |duration| Some(View::Holds(duration.field("__r")?)),
        _ => return None,
    })
}

fn raw_pointer(object: &Object, name: &str) -> Option<Object> {
    object.inner(name).filter(|pointer| matches!(pointer.ty.kind(), Kind::Pointer(_)))
}

fn smart(pointer: &Object, raw: &Object) -> Option<View> {
    matches!(raw.ty.kind(), Kind::Pointer(_))
        .then(|| View::Pointer(Pointer::smart(pointer, raw, Link::Shared)))
}

fn characters(string: &Object, link: Link, pointer: &str, length: &str) -> Option<View> {
    let first = raw_pointer(string, pointer)?;
    let mut run =
        run(string, link, first.ty.target().clone(), first.number(), string.inner_number(length)?);
    run.text = match first.ty.target().size()? {
        1 => Some(Encoding::Counted),
        2 => Some(Encoding::Utf16),
        _ => None,
    };
    Some(View::Sequence(run))
}

/// The number of elements of `size` bytes from `start` to `end`.
fn distance(start: Expr, end: Expr, size: u64) -> Expr {
    end.binary(BinaryOp::Subtract, start).binary(BinaryOp::Divide, Expr::integer(size))
}

fn vector(vector: &Object) -> Option<View> {
    let start = raw_pointer(vector, "_M_start")?;
    let element = start.ty.target();
    let length = distance(start.number(), vector.inner_number("_M_finish")?, element.size()?);
    Some(View::Sequence(run(vector, Link::Owned, element.clone(), start.number(), length)))
}

fn bit_vector(vector: &Object) -> Option<View> {
    let (start, end) =
        (raw_pointer(&vector.inner("_M_start")?, "_M_p")?.number(), vector.inner("_M_finish")?);
    let bytes = end.inner_number("_M_p")?.binary(BinaryOp::Subtract, start.clone());
    let length = end.inner_number("_M_offset")?.indexed(bytes, 8);
    let first = vector.reach(Link::Owned, vector.ty.sibling("bool", Kind::Bool, 1), start.clone());
    let when = first.era.when();
    Some(View::Sequence(Sequence::computed(first, length, move |index| {
        let by_eight = |op| index.clone().binary(op, Expr::integer(8));
        let byte = start.clone().indexed(by_eight(BinaryOp::Divide), 1).load(when, 1, false);
        Place::Bits(
            byte.binary(BinaryOp::ShiftRight, by_eight(BinaryOp::Remainder)).bits(0, 1, false),
        )
    })))
}

fn array(array: &Object) -> Option<View> {
    let elements = array.field("_M_elems")?;
    Some(match elements.ty.kind() {
        Kind::Array { .. } => View::Holds(elements),
        _ => View::Sequence(Sequence::contiguous(
            array.retyped(array.ty.argument(0)?),
            Some(Expr::integer(0)),
        )),
    })
}

fn pointed_run(view: &Object, pointer: &str, length: Expr) -> Option<View> {
    let first = raw_pointer(view, pointer)?;
    Some(View::Sequence(run(view, Link::Shared, first.ty.target().clone(), first.number(), length)))
}

fn span(span: &Object) -> Option<View> {
    let fixed = || {
        let extent = span
            .ty
            .die()?
            .children()
            .find(|child| child.tag() == dw::DW_TAG_template_value_parameter)?;
        extent
            .unsigned(dw::DW_AT_const_value)
            .filter(|extent| *extent < u32::MAX.into())
            .map(Expr::integer)
    };
    pointed_run(span, "_M_ptr", span.inner_number("_M_extent_value").or_else(fixed)?)
}

fn deque(deque: &Object) -> Option<View> {
    let (start, end) = (deque.inner("_M_start")?, deque.inner("_M_finish")?);
    let element = raw_pointer(&start, "_M_cur")?.ty.target().clone();
    let (size, word) = (element.size()?, deque.ty.pointer_size());
    let in_block = |end: &Object| {
        Some(distance(end.inner_number("_M_first")?, end.inner_number("_M_cur")?, size))
    };
    let per_block = distance(start.inner_number("_M_first")?, start.inner_number("_M_last")?, size);
    let (blocks, skipped) = (start.inner_number("_M_node")?, in_block(&start)?);
    let length = distance(blocks.clone(), end.inner_number("_M_node")?, word.into())
        .binary(BinaryOp::Multiply, per_block.clone())
        .binary(BinaryOp::Add, in_block(&end)?)
        .binary(BinaryOp::Subtract, skipped.clone());
    let first = deque.reach(Link::Owned, element, start.inner_number("_M_cur")?);
    let when = first.era.when();
    Some(View::Sequence(Sequence::computed(first, length, move |index| {
        let by_block =
            |op| skipped.clone().binary(BinaryOp::Add, index.clone()).binary(op, per_block.clone());
        let block =
            blocks.clone().indexed(by_block(BinaryOp::Divide), word.into()).load(when, word, false);
        Place::Memory(when, block.indexed(by_block(BinaryOp::Remainder), size))
    })))
}

/// The value that follows a node's `header`. The nodes' own types are often missing from the binary.
fn after(owner: &Object, header: &Type, value: Type, node: Expr) -> Option<Object> {
    let offset = header.size()?.checked_next_multiple_of(value.alignment()?)?;
    Some(owner.reach(Link::Owned, value, node.offset(offset)))
}

fn list(list: &Object) -> Option<View> {
    let head = list.inner("_M_node")?;
    let first = raw_pointer(&head, "_M_next")?;
    let header = first.ty.target();
    let shape = Shape::Chain { next: offset_of(list, header, "_M_next")? };
    let walk =
        walk(list, shape, first.number(), head.place.address(), head.inner_number("_M_size")?);
    let entries = Entries::new(walk, |node, _| {
        Some((after(list, header, list.ty.argument(0)?, node)?, None))
    })?;
    Some(View::Sequence(Sequence::linked(entries)))
}

/// A map's key and value, or a set's element, in a node. Clang often leaves the pair's type out.
fn stored(container: &Object, header: &Type, node: Expr) -> Option<(Object, Option<Object>)> {
    let key = container.ty.argument(0)?;
    if !container.ty.family().ends_with("map") {
        return Some((after(container, header, key, node)?, None));
    }
    let value = container.ty.argument(1)?;
    let start =
        header.size()?.checked_next_multiple_of(key.alignment()?.max(value.alignment()?))?;
    let second = start.checked_add(key.size()?)?.checked_next_multiple_of(value.alignment()?)?;
    let at = |ty, offset: u64| container.reach(Link::Owned, ty, node.clone().offset(offset));
    Some((at(key, start), Some(at(value, second))))
}

fn tree(container: &Object) -> Option<View> {
    let tree = container.field("_M_t")?;
    let header = tree.inner("_M_header")?;
    let side = |name| offset_of(container, &header.ty, name);
    let shape = Shape::Tree { left: side("_M_left")?, right: side("_M_right")? };
    let (root, count) = (header.inner_number("_M_parent")?, tree.inner_number("_M_node_count")?);
    Some(View::Keyed(Entries::new(
        walk(container, shape, root, Expr::integer(0), count),
        |node, _| stored(container, &header.ty, node),
    )?))
}

fn hash_table(container: &Object) -> Option<View> {
    let table = container.field("_M_h")?;
    let header = table.field("_M_before_begin")?;
    let shape = Shape::Chain { next: offset_of(container, &header.ty, "_M_nxt")? };
    let (first, count) = (header.inner_number("_M_nxt")?, table.inner_number("_M_element_count")?);
    Some(View::Keyed(Entries::new(
        walk(container, shape, first, Expr::integer(0), count),
        |node, _| stored(container, &header.ty, node),
    )?))
}

fn case(name: &str, holds: Expr, value: &Object) -> Case {
    Case::new(name, holds, &value.retyped(value.ty.as_payload()))
}

fn optional(optional: &Object) -> Option<View> {
    let (engaged, value) = (optional.inner("_M_engaged")?.number(), optional.inner("_M_value")?);
    let nothing = optional.retyped(optional.ty.sibling("None", Kind::Record, 0));
    Some(View::Cases(vec![
        Case::new("None", engaged.clone().negated(), &nothing),
        case("Some", engaged, &value),
    ]))
}

pub(in crate::types) fn optional_construction(ty: &Type, name: &str) -> Option<Construction> {
    let optional = Object::computed(ty.clone(), Expr::integer(0), Era::Present);
    let payload = match name {
        "Some" => vec![Member::at(
            "__0",
            optional.inner("_M_value")?.ty,
            offset_of(&optional, ty, "_M_value")?,
        )],
        "None" => Vec::new(),
        _ => return None,
    };
    Some(Construction {
        payload,
        mark: Some((offset_of(&optional, ty, "_M_engaged")?, 1, Expr::integer(name == "Some"))),
    })
}

fn variant(variant: &Object) -> Option<View> {
    let (index, mut rest) = (variant.inner_number("_M_index")?, variant.inner("_M_u")?);
    let mut cases = Vec::new();
    while let Some(first) = rest.field("_M_first").filter(|_| cases.len() < 256) {
        let value = first.retyped(first.ty.argument(0)?);
        let name = value.ty.name().split('<').next()?.trim_start_matches("basic_");
        cases.push(case(name, index.clone().equals(Expr::integer(cases.len() as u64)), &value));
        rest = rest.field("_M_rest")?;
    }
    (!cases.is_empty()).then_some(View::Cases(cases))
}

/// A tuple's elements, in order.
fn heads(tuple: &Object) -> Vec<Object> {
    let base = |object: &Object, family: &str| {
        let member = object
            .ty
            .members()
            .iter()
            .find(|member| member.is_base && member.ty.family() == family)?;
        Some(object.member(member))
    };
    let levels = std::iter::successors(base(tuple, "std::_Tuple_impl"), |level| {
        base(level, "std::_Tuple_impl")
    });
    let head = |level: Object| {
        let head = base(&level, "std::_Head_base")?;
        Some(head.member(head.ty.members().first()?))
    };
    levels.take(256).map_while(head).collect()
}

/// A tuple is shown as a record with numbered fields.
fn tuple(tuple: &Object) -> Option<View> {
    let at_zero = tuple.reach(Link::Owned, tuple.ty.clone(), Expr::integer(0));
    let members = heads(&at_zero).into_iter().enumerate().map(|(index, head)| {
        Some(Member::at(
            &format!("__{index}"),
            head.ty,
            head.place.address().as_integer()?.try_into().ok()?,
        ))
    });
    let record = tuple.ty.sibling(tuple.ty.name(), Kind::Record, tuple.ty.size()?);
    let members = members.collect::<Option<Vec<_>>>()?;
    record.0.members.get_or_init(|| members);
    Some(View::Holds(tuple.retyped(record)))
}

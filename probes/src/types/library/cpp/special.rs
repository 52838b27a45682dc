//! The layouts that take code to read.

use super::layout::{MAX_PARTS, distance, member, number, pointer, text};
use crate::plan::{BinaryOp, Expr, When};
use crate::types::library::{MAY_BE_ANOTHER, is_unchanged};
use crate::types::{
    Clock, Era, Kind, Link, Member, Object, Place, Pointer, Scale, Sequence, Time, Type, Unit, View,
};

/// libc++'s string, which keeps a short text in its own bytes.
pub fn short_string(string: &Object) -> Option<View> {
    let (long, short) = (member(string, "__l")?, member(string, "__s")?);
    let start = pointer(&long, "__data_")?;
    // An unstable layout has the pointer first, and its mark in the last byte.
    if long.ty.members().first()?.name == "__data_" {
        return None;
    }
    // The lowest bit marks a long text. The rest of its byte is the length of a short one.
    let is_long = string.place.integer(0, 1, false);
    let address = is_long.clone().select(start.number(), short.field("__data_")?.place.address());
    let length = is_long.select(number(&long, "__size_")?, string.place.integer(1, 7, false));
    text(string, string.reach(Link::Owned, start.ty.target().clone(), address), length)
}

/// The `length` elements that follow the `skipped` ones, in the blocks that `blocks` points to.
fn in_blocks(
    deque: &Object,
    blocks: Expr,
    per_block: Expr,
    skipped: Expr,
    length: Expr,
) -> Option<View> {
    let first = deque.reach(Link::Owned, deque.ty.argument(0)?, blocks.clone());
    let (size, word, when) = (first.ty.size()?, deque.ty.pointer_size(), first.era.when());
    Some(View::Sequence(Sequence::computed(first, length, move |index| {
        let by_block =
            |op| skipped.clone().binary(BinaryOp::Add, index.clone()).binary(op, per_block.clone());
        let block =
            blocks.clone().indexed(by_block(BinaryOp::Divide), word.into()).load(when, word, false);
        Place::Memory(when, block.indexed(by_block(BinaryOp::Remainder), size))
    })))
}

pub fn gnu_deque(deque: &Object) -> Option<View> {
    let (start, end) = (deque.inner("_M_start")?, deque.inner("_M_finish")?);
    let (size, word) = (deque.ty.argument(0)?.size()?, deque.ty.pointer_size());
    let in_block =
        |end: &Object| Some(distance(number(end, "_M_first")?, number(end, "_M_cur")?, size));
    let per_block = distance(number(&start, "_M_first")?, number(&start, "_M_last")?, size);
    let (blocks, skipped) = (number(&start, "_M_node")?, in_block(&start)?);
    let length = distance(blocks.clone(), number(&end, "_M_node")?, word.into())
        .binary(BinaryOp::Multiply, per_block.clone())
        .binary(BinaryOp::Add, in_block(&end)?)
        .binary(BinaryOp::Subtract, skipped.clone());
    in_blocks(deque, blocks, per_block, skipped, length)
}

pub fn llvm_deque(deque: &Object) -> Option<View> {
    let size = deque.ty.argument(0)?.size()?;
    let per_block = if size < 256 { 4096u64.checked_div(size)? } else { 16 };
    let (blocks, skipped) = (number(deque, "__map_.__begin_")?, number(deque, "__start_")?);
    let length = number(deque, "__size_.__value_|__size_")?;
    in_blocks(deque, blocks, Expr::integer(per_block), skipped, length)
}

/// The bases of `object` of that family.
fn bases(object: &Object, family: &str) -> Vec<Object> {
    let bases = object.ty.members().iter().filter(|it| it.is_base && it.ty.family() == family);
    bases.map(|base| object.member(base)).collect()
}

/// The member of a class that has one, or else its base.
fn only_part(holder: &Object) -> Option<Object> {
    Some(holder.member(holder.ty.members().first()?))
}

/// The elements of libstdc++'s tuple, in order.
fn gnu_elements(tuple: &Object) -> Option<Vec<Object>> {
    let rest = |level: &Object| bases(level, "std::_Tuple_impl").pop();
    let levels = std::iter::successors(rest(tuple), rest).take(MAX_PARTS);
    levels.map(|level| only_part(bases(&level, "std::_Head_base").first()?)).collect()
}

pub fn gnu_unique_pointer(owner: &Object) -> Option<View> {
    let raw = gnu_elements(&member(owner, "_M_t._M_t")?)?.into_iter().next()?;
    matches!(raw.ty.kind(), Kind::Pointer(_))
        .then(|| View::Pointer(Pointer::smart(owner, &raw, Link::Owned)))
}

/// An argument that has been reset or moved may have freed the value by the function's end.
pub fn shared_pointer(owner: &Object, raw: &Object) -> Option<View> {
    let mut pointer = Pointer::smart(owner, raw, Link::Shared);
    if owner.era == Era::Argument {
        // In both libraries the count follows a virtual table. libc++ counts the owners past the first.
        let (block, first) = match number(owner, "_M_refcount._M_pi") {
            Some(block) => (block, 1),
            None => (number(owner, "__cntrl_")?, 0),
        };
        let word = owner.ty.pointer_size();
        let count = block.clone().offset(word).load(When::Now, 4, true);
        let has_owner = Expr::integer(first).binary(BinaryOp::LessOrEqual, count);
        // Freeing the block writes over its virtual table.
        let table = |when| block.clone().load(when, word, false);
        let is_kept = has_owner.and(table(When::Now).equals(table(When::Entry)));
        let is_null = block.clone().is_set().negated();
        let reason = "the `shared_ptr` was its value's only owner, which may be freed by now; write `old(*p)`";
        // The caller destroys an argument, so one that still has its pointers is still an owner.
        let is_as_it_was = |address: Expr, ty: &Type| {
            ty.size()
                .map_or(Expr::integer(false), |size| is_unchanged(address, Expr::integer(size)))
        };
        let is_same = is_as_it_was(owner.place.address(), &owner.ty)
            .or(is_as_it_was(pointer.address.clone(), &pointer.target.ty));
        let target = pointer.target.only_if(&is_same, &MAY_BE_ANOTHER.into());
        pointer.target = target.only_if(&is_null.or(is_kept), &reason.into());
    }
    Some(View::Pointer(pointer))
}

/// A tuple is shown as a record with numbered fields.
fn numbered(tuple: &Object, elements: fn(&Object) -> Option<Vec<Object>>) -> Option<View> {
    let at_zero = tuple.reach(Link::Owned, tuple.ty.clone(), Expr::integer(0));
    let members = elements(&at_zero)?.into_iter().enumerate().map(|(index, element)| {
        let offset = element.place.address().as_integer()?.try_into().ok()?;
        Some(Member::at(&format!("__{index}"), element.ty, offset))
    });
    let members = members.collect::<Option<Vec<_>>>()?;
    let record = tuple.ty.sibling(tuple.ty.name(), Kind::Record, tuple.ty.size()?);
    let is_whole = !members.is_empty() || tuple.ty.is_empty();
    record.0.members.get_or_init(|| members);
    is_whole.then(|| View::Holds(tuple.retyped(record)))
}

pub fn gnu_tuple(tuple: &Object) -> Option<View> {
    numbered(tuple, gnu_elements)
}

pub fn llvm_tuple(tuple: &Object) -> Option<View> {
    numbered(tuple, |tuple| {
        let all = tuple.field("__base_")?;
        let leaves = bases(&all, "std::__tuple_leaf");
        leaves.iter().map(only_part).collect()
    })
}

/// `std::ratio` is often only declared, so its numbers come from its name.
fn period(ratio: &Type) -> Option<Unit> {
    let (_, terms) = ratio.own_name().split_once('<').filter(|_| ratio.is_standard(&["ratio"]))?;
    let mut terms = terms.split(',').map(|it| it.trim_matches([' ', 'L', 'l', '>']).parse().ok());
    Unit::new(terms.next()??, terms.next().unwrap_or(Some(1))?)
}

fn count(duration: &Object) -> Option<Time> {
    let (count, unit) = (duration.core()?, period(&duration.ty.argument(1)?)?);
    let format = if let Kind::Float(format) = count.ty.kind() { Some(format) } else { None };
    Some(Time::new(count.number(), Scale { unit, format, clock: None, is_count: true }))
}

pub fn duration(duration: &Object) -> Option<View> {
    count(duration).map(View::Time)
}

pub fn time_point(point: &Object) -> Option<View> {
    let Time { count, scale } = count(&only_part(point)?)?;
    let clock = Some(Clock::named(&point.ty.argument(0)?.path()));
    Some(View::Time(Time::new(count, Scale { clock, is_count: false, ..scale })))
}

//! The ways in which a C++ library lays its types out, and what each is to a condition.

use gimli::constants as dw;

use crate::plan::{BinaryOp, Encoding, Expr, Shape};
use crate::types::library::{Reader, run, walk};
use crate::types::{
    Case, Collation, Entries, Finder, Keys, Kind, Link, Object, Operator, Place, Pointer, Sequence,
    Type, View,
};

/// No `variant` or `tuple` has more alternatives or elements that are read.
pub const MAX_PARTS: usize = 256;

/// Names a member: `a.b` is the nearest `b` at any depth within the nearest `a`, and `a|b` is `a`
/// or, if there is none, `b`.
pub type Path = &'static str;

#[derive(Clone, Copy)]
pub enum Layout {
    /// It stands for that member.
    Holds(Path),
    /// It stands for what that member points to.
    Refers(Path),
    /// A smart pointer around that raw one.
    Pointer(Path),
    /// Elements side by side, from a pointer on.
    Run(Path, End, Link),
    /// Characters side by side: a pointer and a length.
    Text(Path, Path, Link),
    /// `vector<bool>`: bits from a pointer on, and as many more past the end as the last member says.
    Bits(Path, End, Option<Path>),
    /// `bitset`: as many bits as the template's argument says, in that member.
    FixedBits(Path),
    /// The path that is written in that string.
    FilePath(Path),
    /// That array, unless the type has no elements.
    Array(Path),
    /// A ring of nodes through that member, and their number.
    List(Path, Path, NodeLayout),
    /// A map or a set: the pointer to its first node or its root, and the number of its entries.
    Keyed(Path, Path, NodeLayout),
    /// Whether it has a value, and that value.
    Optional(Path, Path),
    /// Whether it has a value, that value unless it is `void`, and the error.
    Expected(Path, Path, Path),
    /// The number of the alternative, and a union of the first one and of such a union for the rest.
    Variant { index: Path, union: Path, first: Path, rest: Path },
    /// It takes code to read.
    Special(Reader),
}

/// Where a run ends.
#[derive(Clone, Copy)]
pub enum End {
    Pointer(Path),
    Length(Path),
    /// After as many elements as the template's argument says.
    Extent,
}

/// A container's node, in words. The library's ABI fixes it, and the binary often lacks its type.
#[derive(Clone, Copy)]
pub struct NodeLayout {
    /// The pointer to the next node, or to the left one of a tree.
    first: u64,
    right: Option<u64>,
    /// The words and further bytes before the value.
    header: (u64, u64),
}

impl NodeLayout {
    pub const fn chain(next: u64, header: u64) -> Self {
        Self { first: next, right: None, header: (header, 0) }
    }

    pub const fn tree(left: u64, right: u64, words: u64, bytes: u64) -> Self {
        Self { first: left, right: Some(right), header: (words, bytes) }
    }

    fn shape(self, word: u64) -> Shape {
        match self.right {
            Some(right) => Shape::Tree { left: self.first * word, right: right * word },
            None => Shape::Chain { next: self.first * word },
        }
    }

    /// The element, or the key and value, of the node at `address`. Clang often leaves the pair's type out.
    fn content(self, container: &Object, address: Expr) -> Option<(Object, Option<Object>)> {
        let header = self.header.0 * u64::from(container.ty.pointer_size()) + self.header.1;
        let at = |ty, offset: u64| container.reach(Link::Owned, ty, address.clone().offset(offset));
        let key = container.ty.argument(0)?;
        if !container.ty.family().ends_with("map") {
            let start = header.checked_next_multiple_of(key.alignment()?)?;
            return Some((at(key, start), None));
        }
        let value = container.ty.argument(1)?;
        let start = header.checked_next_multiple_of(key.alignment()?.max(value.alignment()?))?;
        let second =
            start.checked_add(key.size()?)?.checked_next_multiple_of(value.alignment()?)?;
        Some((at(key, start), Some(at(value, second))))
    }
}

pub fn member(object: &Object, path: Path) -> Option<Object> {
    path.split('|')
        .find_map(|path| path.split('.').try_fold(object.clone(), |it, name| it.inner(name)))
}

pub fn number(object: &Object, path: Path) -> Option<Expr> {
    Some(member(object, path)?.core()?.number())
}

pub fn pointer(object: &Object, path: Path) -> Option<Object> {
    member(object, path).filter(|pointer| matches!(pointer.ty.kind(), Kind::Pointer(_)))
}

/// The number of elements of `size` bytes from `start` to `end`.
pub fn distance(start: Expr, end: Expr, size: u64) -> Expr {
    end.binary(BinaryOp::Subtract, start).binary(BinaryOp::Divide, Expr::integer(size))
}

/// The number among the template's arguments, unless it stands for a length that varies.
fn extent(ty: &Type) -> Option<u64> {
    let extent = ty.die()?.children().find(|it| it.tag() == dw::DW_TAG_template_value_parameter)?;
    extent.unsigned(dw::DW_AT_const_value).filter(|extent| *extent < u32::MAX.into())
}

/// The `length` characters of `string`, which start with `first`.
pub fn text(string: &Object, first: Object, length: Expr) -> Option<View> {
    let mut text = Sequence::contiguous(first, Some(length));
    text.text = match text.first.ty.size()? {
        1 => Some(Encoding::Counted),
        2 => Some(Encoding::Utf16),
        _ => None,
    };
    let has_own_traits = string.ty.argument(1).is_some_and(|it| !it.is_standard(&["char_traits"]));
    Some(View::Sequence(if has_own_traits { text.collated(Collation::Custom) } else { text }))
}

impl End {
    /// The number of elements of `size` bytes that `object` has from `start` on.
    fn length(self, object: &Object, start: &Object, size: Option<u64>) -> Option<Expr> {
        match self {
            Self::Pointer(end) => {
                Some(distance(start.number(), pointer(object, end)?.number(), size?))
            }
            Self::Length(length) => number(object, length),
            Self::Extent => extent(&object.ty).map(Expr::integer),
        }
    }
}

impl Layout {
    /// What `object` is, if it has the members that this layout names.
    pub fn view(self, object: &Object) -> Option<View> {
        let word = u64::from(object.ty.pointer_size());
        Some(match self {
            Self::Holds(path) => View::Holds(member(object, path)?),
            Self::Refers(path) => View::Holds(pointer(object, path)?.pointee(Link::Shared)),
            Self::Pointer(path) => {
                let raw = pointer(object, path)?;
                if object.ty.is_standard(&["unique_ptr"]) {
                    return Some(View::Pointer(Pointer::smart(object, &raw, Link::Owned)));
                }
                super::special::shared_pointer(object, &raw)?
            }
            Self::Run(start, end, link) => {
                let start = pointer(object, start)?;
                let element = start.ty.target();
                let length = end.length(object, &start, element.size())?;
                View::Sequence(run(object, link, element.clone(), start.number(), length))
            }
            Self::Text(start, length, link) => {
                let start = pointer(object, start)?;
                let first = object.reach(link, start.ty.target().clone(), start.number());
                text(object, first, number(object, length)?)?
            }
            Self::Bits(start, end, more) => bits(object, start, end, more)?,
            Self::FixedBits(path) => {
                let (words, length) = (member(object, path)?.place, extent(&object.ty)?);
                let byte = object.ty.sibling("byte", Kind::Integer { signed: false }, 1);
                let bytes = Object { ty: byte, place: words, era: object.era };
                each_bit(bytes, Some(Expr::integer(length.div_ceil(8))), Expr::integer(length))
            }
            Self::FilePath(path) => match member(object, path)?.view() {
                View::Sequence(text) => View::Sequence(text.collated(Collation::CppPath)),
                _ => return None,
            },
            Self::Expected(is_ok, value, error) => {
                let (is_ok, error) = (number(object, is_ok)?, member(object, error)?);
                let ok = match object.ty.argument(0)?.kind() {
                    Kind::Void => Case::new("Ok", is_ok.clone(), &nothing(object)),
                    _ => case("Ok", is_ok.clone(), &member(object, value)?),
                };
                View::Cases(vec![ok, case("Err", is_ok.negated(), &error)])
            }
            Self::Array(path) => match member(object, path)? {
                elements if extent(&object.ty)? > 0 => View::Holds(elements),
                _ => {
                    let first = object.retyped(object.ty.argument(0)?);
                    View::Sequence(Sequence::contiguous(first, Some(Expr::integer(0))))
                }
            },
            Self::List(head, count, node) => {
                let head = member(object, head)?.place;
                let first = head.integer(8 * node.first * word, 8 * word, false);
                let walk =
                    walk(object, node.shape(word), first, head.address(), number(object, count)?);
                View::Sequence(Sequence::linked(Entries::new(walk, |at, _| {
                    node.content(object, at)
                })?))
            }
            Self::Keyed(first, count, node) => {
                let (first, count) = (pointer(object, first)?.number(), number(object, count)?);
                let walk = walk(object, node.shape(word), first, Expr::integer(0), count);
                let entries = Entries::new(walk, |at, _| node.content(object, at))?;
                View::Keyed(Entries { keys: keys(&object.ty)?, finder: finder(object), ..entries })
            }
            Self::Optional(engaged, value) => {
                let (engaged, value) = (number(object, engaged)?, member(object, value)?);
                let none = Case::new("None", engaged.clone().negated(), &nothing(object));
                View::Cases(vec![none, case("Some", engaged, &value)])
            }
            Self::Variant { index, union, first, rest } => {
                let index = number(object, index)?;
                let unions = std::iter::successors(member(object, union), |it| it.field(rest));
                let firsts = unions.map_while(|union| union.field(first)).take(MAX_PARTS);
                let cases = (0u32..).zip(firsts).map(|(number, first)| {
                    let value = first.retyped(first.ty.argument(0)?);
                    let name = value.ty.name().split('<').next()?.trim_start_matches("basic_");
                    // gcc writes `long int` for `long`.
                    let name = name.trim_end_matches(" int");
                    Some(case(name, index.clone().equals(Expr::integer(number)), &value))
                });
                View::Cases(cases.collect::<Option<Vec<_>>>().filter(|cases| !cases.is_empty())?)
            }
            Self::Special(read) => read(object)?,
        })
    }
}

fn bits(vector: &Object, start: Path, end: End, more: Option<Path>) -> Option<View> {
    let start =
        pointer(vector, start).filter(|_| vector.ty.own_name().starts_with("vector<bool,"))?;
    let length = end.length(vector, &start, Some(1))?;
    let length = match more {
        Some(more) => number(vector, more)?.indexed(length, 8),
        None => length,
    };
    let byte = vector.ty.sibling("byte", Kind::Integer { signed: false }, 1);
    Some(each_bit(vector.reach(Link::Owned, byte, start.number()), None, length))
}

/// The first `length` bits of the `size` bytes that start with `first`.
fn each_bit(first: Object, size: Option<Expr>, length: Expr) -> View {
    let bytes = Sequence::contiguous(first.clone(), size);
    let first = first.retyped(first.ty.sibling("bool", Kind::Bool, 1));
    View::Sequence(Sequence::computed(first, length, move |index| {
        let by_eight = |op| index.clone().binary(op, Expr::integer(8));
        let byte = bytes.element(by_eight(BinaryOp::Divide)).number();
        Place::Bits(
            byte.binary(BinaryOp::ShiftRight, by_eight(BinaryOp::Remainder)).bits(0, 1, false),
        )
    }))
}

/// The payload of a variant of `owner` that has none.
fn nothing(owner: &Object) -> Object {
    owner.retyped(owner.ty.sibling("nothing", Kind::Record, 0))
}

fn keys(container: &Type) -> Option<Keys> {
    let family = container.family();
    let is_hashed = family.contains("unordered_");
    let comparator =
        container.argument(1 + usize::from(family.ends_with("map")) + usize::from(is_hashed))?;
    Some(Keys {
        repeat: family.contains("multi"),
        operator: Some(if is_hashed { Operator::Equal } else { Operator::Order }),
        are_custom: !comparator.is_standard(&["less", "greater", "equal_to"]),
    })
}

fn finder(container: &Object) -> Option<Finder> {
    let family = container.ty.family();
    // The comparator, or the hash function.
    let function = container.ty.argument(1 + usize::from(family.ends_with("map")))?;
    let takes_key = |key: Type| function.argument(0).is_none_or(|own| own.is_same(&key));
    match () {
        () if !container.ty.argument(0).is_some_and(takes_key) => None,
        () if function.is_standard(&["less"]) => Some(Finder::Rising),
        () if function.is_standard(&["greater"]) => Some(Finder::Falling),
        () if function.is_standard(&["hash"]) => Some(Finder::Buckets {
            table: pointer(container, "_M_buckets")?.number(),
            count: number(container, "_M_bucket_count")?,
        }),
        () => None,
    }
}

fn case(name: &str, holds: Expr, value: &Object) -> Case {
    Case::new(name, holds, &value.retyped(value.ty.as_payload()))
}

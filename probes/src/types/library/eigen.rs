//! Eigen's dense vectors and matrices. A matrix is a sequence of its rows, however it is stored.

use super::Reader;
use crate::plan::{BinaryOp, Expr};
use crate::types::{Kind, Link, Member, Object, Piece, Place, Sequence, Type, View};

/// The family of the type that is made up here for one row.
const ROW: &str = "Eigen::{row}";

pub(super) fn reader(ty: &Type) -> Option<Reader> {
    match ty.family() {
        "Eigen::Matrix" | "Eigen::Array" => Some(dense),
        ROW => Some(|row| {
            let start = row.field("start")?;
            let [step, length] = ["step", "length"].map(|name| Some(row.field(name)?.number()));
            Some(spaced(
                row.reach(Link::Owned, start.ty.target().clone(), start.number()),
                step?,
                length?,
            ))
        }),
        _ => None,
    }
}

/// `length` elements from `first` on, each `step` bytes after the last.
fn spaced(first: Object, step: Expr, length: Expr) -> View {
    let start = first.place.clone();
    View::Sequence(Sequence::computed(first, length, move |index| {
        let distance = index.binary(BinaryOp::Multiply, step.clone());
        match &start {
            Place::Memory(when, address) => {
                Place::Memory(*when, address.clone().indexed(distance, 1))
            }
            other => Place::Bits(other.address()),
        }
    }))
}

/// The template's arguments end in the rows, the columns, options, and the most rows and columns.
fn dense(matrix: &Object) -> Option<View> {
    const VARIES: i64 = -1;
    const ROW_MAJOR: i64 = 1;
    let numbers =
        matrix.ty.own_name().rsplit(',').take(5).map(|it| it.trim_matches([' ', '>']).parse().ok());
    let [_, _, options, columns, rows] = numbers.collect::<Option<Vec<i64>>>()?[..] else {
        return None;
    };
    let storage = matrix.field("m_storage")?;
    let count = |fixed, field| match fixed {
        VARIES => storage.inner_number(field),
        _ => Some(Expr::integer(fixed)),
    };
    let (height, width) = (count(rows, "m_rows")?, count(columns, "m_cols")?);
    let (element, data) = (matrix.ty.argument(0)?, storage.inner("m_data")?);
    let size = Expr::integer(element.size()?);
    let first = match data.ty.kind() {
        Kind::Pointer(_) => matrix.reach(Link::Owned, element, data.number()),
        _ => data.field("array")?.retyped(element),
    };
    if rows == 1 || columns == 1 {
        return Some(View::Sequence(Sequence::contiguous(
            first,
            Some(if rows == 1 { width } else { height }),
        )));
    }
    let times = |count: &Expr| count.clone().binary(BinaryOp::Multiply, size.clone());
    let (down, across) = match options & ROW_MAJOR {
        0 => (size.clone(), times(&height)),
        _ => (times(&width), size.clone()),
    };
    let (start, ty) = (first.place.address(), row_of(&first.ty));
    let row = move |index: Expr| {
        let start = start.clone().indexed(index.binary(BinaryOp::Multiply, down.clone()), 1);
        let words = (0..).step_by(64).zip([start, across.clone(), width.clone()]);
        Place::Pieces(
            words
                .map(|(start, word)| Piece { start, width: 64, place: Place::Bits(word) })
                .collect(),
        )
    };
    let first = Object { ty, place: row(Expr::integer(0)), era: first.era };
    Some(View::Sequence(Sequence::computed(first, height, row)))
}

/// A record that says where the elements of a row are.
fn row_of(element: &Type) -> Type {
    let number = element.sibling("index", Kind::Integer { signed: true }, 8);
    let row = element.sibling(&format!("a row of {element}"), Kind::Record, 24);
    row.0.family.get_or_init(|| ROW.to_owned());
    let parts =
        [("start", element.pointer(), 0), ("step", number.clone(), 8), ("length", number, 16)];
    row.0
        .members
        .get_or_init(|| parts.map(|(name, ty, offset)| Member::at(name, ty, offset)).into());
    row
}

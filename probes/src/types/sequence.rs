//! Elements by position, and the text that they spell.

use std::rc::Rc;

use super::{Entries, Keys, Object, Place};
use crate::plan::{BinaryOp, Encoding, Expr, Local, Op, UnaryOp, Walk};

/// Elements by position.
#[derive(Clone)]
pub struct Sequence {
    /// Their number, unless the type leaves it open.
    pub length: Option<Expr>,
    /// The first one, were there one.
    pub first: Object,
    /// How it is read, if it is text.
    pub text: Option<Encoding>,
    /// How it is compared, if it is text.
    pub collation: Collation,
    pub(super) arrangement: Arrangement,
}

#[derive(Clone)]
pub(super) enum Arrangement {
    /// Side by side in this place.
    Contiguous(Place),
    /// Each in the place that this gives for its index.
    Computed(Rc<dyn Fn(Expr) -> Place>),
    Linked(Box<Entries>),
}

/// An array that is not in memory is indexed by trying each index, up to this length.
const MAX_UNROLLED: u64 = 64;

/// How the program compares a kind of text, from the plainest way to the least known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Collation {
    /// Byte by byte.
    #[default]
    Bytes,
    /// By the components of a path.
    Path,
    /// By the components of a path, which C++ orders otherwise than Rust.
    CppPath,
    /// By character traits of its own.
    Custom,
}

impl Sequence {
    /// `first` and those that follow it.
    pub(super) fn contiguous(first: Object, length: Option<Expr>) -> Self {
        Self {
            length,
            text: None,
            collation: Collation::Bytes,
            arrangement: Arrangement::Contiguous(first.place.clone()),
            first,
        }
    }

    pub(super) fn computed(
        first: Object,
        length: Expr,
        place: impl Fn(Expr) -> Place + 'static,
    ) -> Self {
        Self {
            length: Some(length),
            first,
            text: None,
            collation: Collation::Bytes,
            arrangement: Arrangement::Computed(Rc::new(place)),
        }
    }

    pub(super) fn linked(entries: Entries) -> Self {
        let (length, first) = (Some(entries.walk.count.clone()), entries.key.clone());
        Self {
            length,
            first,
            text: None,
            collation: Collation::Bytes,
            arrangement: Arrangement::Linked(Box::new(entries)),
        }
    }

    pub(super) fn into_text(self, encoding: Encoding) -> Self {
        Self { text: Some(encoding), ..self }
    }

    pub(super) fn collated(self, collation: Collation) -> Self {
        Self { collation, ..self }
    }

    /// The element at `index`, which is unknown if that is out of range.
    pub fn element(&self, index: Expr) -> Object {
        match &self.length {
            Some(length) => self.unchecked(index.within(length.clone())),
            None => self.unchecked(index),
        }
    }

    fn unchecked(&self, index: Expr) -> Object {
        let place = match (&self.arrangement, self.first.ty.size()) {
            (Arrangement::Contiguous(Place::Memory(when, address)), Some(size)) => {
                Place::Memory(*when, address.clone().indexed(index, size))
            }
            (Arrangement::Contiguous(place), Some(size)) => {
                self.unrolled(place, size.saturating_mul(8), &index)
            }
            (Arrangement::Contiguous(_), None) => {
                Place::missing(format!("the size of `{}` is not known", self.first.ty))
            }
            (Arrangement::Computed(place), _) => place(index),
            (Arrangement::Linked(entries), _) => {
                let is_it = Expr::local(entries.entry[1]).equals(index);
                let wanted = super::Wanted { is_it, integer: None, text: None };
                entries.find(&entries.key, &wanted, &"the index is out of range".into()).place
            }
        };
        Object { place, ..self.first.clone() }
    }

    pub(super) fn constant_length(&self) -> Option<u64> {
        self.length.as_ref()?.as_integer()?.try_into().ok()
    }

    fn unrolled(&self, place: &Place, width: u64, index: &Expr) -> Place {
        let at = |index: u64| place.slice(index.saturating_mul(width), width);
        if let Some(index) = index.as_integer().and_then(|index| u64::try_from(index).ok()) {
            return at(index);
        }
        let Some(length) = self.constant_length().filter(|length| *length <= MAX_UNROLLED) else {
            return Place::Bits(place.address());
        };
        let local = Local::fresh();
        let chosen =
            (0..length).fold(Expr::unknown("the index is out of range"), |otherwise, candidate| {
                Expr::local(local)
                    .equals(Expr::integer(candidate))
                    .select(at(candidate).integer(0, width, true), otherwise)
            });
        Place::Bits(chosen.given(local, index.clone()))
    }

    /// The elements, one after the other.
    pub fn entries(&self) -> Entries {
        if let Arrangement::Linked(entries) = &self.arrangement {
            return Entries::clone(entries);
        }
        let entry = [Local::fresh(), Local::fresh()];
        let walk = Walk::range(Expr::integer(0), self.count());
        let key = self.unchecked(Expr::local(entry[0]));
        Entries { walk, entry, key, value: None, keys: Keys::default(), finder: None }
    }

    fn count(&self) -> Expr {
        self.length
            .clone()
            .unwrap_or_else(|| Expr::unknown("the array's length is not in the debug information"))
    }

    /// What `len` gives: the number of elements, or of bytes before a C string's end.
    pub fn len(&self) -> Expr {
        match (self.text, self.contents()) {
            (Some(Encoding::Terminated), Some(text)) => text.unary(UnaryOp::Length),
            _ => self.count(),
        }
    }

    /// The text that it is, or that its bytes spell.
    pub fn contents(&self) -> Option<Expr> {
        self.prefix(None)
    }

    /// All its bytes, as text, zeros included.
    pub fn bytes(&self) -> Option<Expr> {
        let text = self.read(Encoding::Counted, None).filter(|_| self.first.ty.is_byte())?;
        Some(if self.length.is_some() { text } else { self.count() })
    }

    /// The text that it is, or that its bytes spell up to the first zero.
    pub fn terminated(&self) -> Option<Expr> {
        self.read(self.text.or(self.first.ty.is_byte().then_some(Encoding::Terminated))?, None)
    }

    /// Its [`contents`](Self::contents), cut after `limit` code units.
    pub(super) fn prefix(&self, limit: Option<u64>) -> Option<Expr> {
        let is_c_array = !self.first.ty.is_rust()
            && self.length.as_ref().is_none_or(|length| length.as_integer().is_some());
        let of_bytes = if is_c_array { Encoding::Terminated } else { Encoding::Counted };
        self.read(self.text.or(self.first.ty.is_byte().then_some(of_bytes))?, limit)
    }

    fn read(&self, encoding: Encoding, limit: Option<u64>) -> Option<Expr> {
        let length = self.length.clone().unwrap_or_else(|| Expr::integer(u64::MAX));
        let length = limit
            .map_or(length.clone(), |limit| length.binary(BinaryOp::Min, Expr::integer(limit)));
        let Arrangement::Contiguous(place) = &self.arrangement else { return None };
        Some(match (place, self.constant_length()) {
            (Place::Memory(when, address), _) => address.clone().read_text(*when, length, encoding),
            (_, Some(length @ ..=MAX_UNROLLED)) if encoding != Encoding::Utf16 => {
                Expr::new(Op::Bytes(
                    (0..length)
                        .map(|index| place.slice(8 * index, 8).integer(0, 8, false))
                        .collect(),
                    encoding,
                ))
            }
            (Place::Missing(reason), _) => Expr::unknown(reason.clone()),
            _ => Expr::unknown("the text is not in memory"),
        })
    }

    /// The address of the elements, if they lie side by side.
    pub fn start(&self) -> Option<Expr> {
        if let Arrangement::Contiguous(place) = &self.arrangement {
            Some(place.address())
        } else {
            None
        }
    }
}

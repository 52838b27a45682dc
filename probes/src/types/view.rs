//! What a value is to a condition, whatever its layout.

use std::rc::Rc;

use super::object::null_pointer;
use super::{
    Kind, Link, MAX_NESTING, Member, Object, Operator, Place, Time, Type, Variant, library,
};
use crate::plan::{BinaryOp, Encoding, Expr, Local, Op, Reason, UnaryOp, Walk};

/// What a value is to a condition.
pub enum View {
    /// A number, truth value, character or enumerator.
    Scalar,
    /// A duration, or a point in time.
    Time(Time),
    /// Something with fields, or with nothing.
    Record,
    /// It stands for another value, as a reference or a lock does.
    Holds(Object),
    /// It stands for the one of these whose condition holds.
    Either(Vec<(Expr, Object)>),
    /// A raw or smart pointer.
    Pointer(Pointer),
    /// Elements by position, and text.
    Sequence(Sequence),
    /// A map or a set.
    Keyed(Entries),
    /// One of several variants.
    Cases(Vec<Case>),
    /// It cannot be read, for this reason.
    Opaque(Reason),
}

/// A pointer that may be null.
pub struct Pointer {
    /// Its value.
    pub address: Expr,
    /// What it points to.
    pub target: Object,
    /// The text that it points to, if it points to bytes.
    pub text: Option<Expr>,
}

/// One variant of a value.
#[derive(Clone)]
pub struct Case {
    /// Its name.
    pub name: String,
    /// Whether the value is of this variant.
    pub holds: Expr,
    /// A record with its fields, which are unknown unless it is.
    pub payload: Object,
}

/// The entries of a container, one after the other.
#[derive(Clone)]
pub struct Entries {
    /// Finds them.
    pub walk: Walk,
    /// The variables by which `key` and `value` name the current one.
    pub entry: [Local; 2],
    /// A map's key, or else the element.
    pub key: Object,
    /// A map's value.
    pub value: Option<Object>,
    /// How the container treats its keys.
    pub keys: Keys,
}

/// How a map or a set treats its keys.
#[derive(Clone, Copy, Debug, Default)]
pub struct Keys {
    /// Whether one may occur several times.
    pub repeat: bool,
    /// The operator of their type by which it finds one.
    pub operator: Option<Operator>,
    /// Whether it has a comparator of the program's own in place of that.
    pub are_custom: bool,
}

/// How the program compares a kind of text, from the plainest way to the least known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Collation {
    /// Byte by byte.
    #[default]
    Bytes,
    /// By the components of a path.
    Path,
    /// By character traits of its own.
    Custom,
}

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

impl Type {
    /// If the binary only declares this type, what to do about that.
    pub fn lack(&self) -> Option<String> {
        let flags = "-fstandalone-debug (clang) or -femit-class-debug-always (gcc)";
        (self.kind() == Kind::Incomplete)
            .then(|| format!("the binary does not describe the type `{self}`; build with {flags}"))
    }
}

impl Object {
    /// What this value is to a condition.
    pub fn view(&self) -> View {
        match self.ty.kind() {
            Kind::Pointer(Link::Raw) => {
                View::Pointer(Pointer::to(self.pointee(Link::Raw), self.number(), self))
            }
            Kind::Pointer(link) => View::Holds(self.pointee(link)),
            Kind::Array { length } => {
                // GNU C's arrays of length zero are open-ended.
                let length = length.filter(|length| *length > 0 || self.ty.target().is_rust());
                let mut sequence = Sequence::contiguous(
                    self.retyped(self.ty.target().clone()),
                    length.map(Expr::integer),
                );
                sequence.text = self.ty.target().is_char().then_some(Encoding::Terminated);
                View::Sequence(sequence)
            }
            Kind::Record | Kind::Union => library::view(self).unwrap_or(View::Record),
            Kind::Variants => library::view(self).unwrap_or_else(|| self.variants()),
            Kind::Void | Kind::Function => View::Record,
            Kind::Incomplete => View::Opaque(self.ty.lack().unwrap_or_default().into()),
            Kind::Unsupported => {
                View::Opaque(format!("values of type `{}` cannot be read", self.ty).into())
            }
            _ => View::Scalar,
        }
    }

    /// What this value stands for, through all references, cells and locks.
    pub fn held(&self) -> (Self, View) {
        let mut object = self.clone();
        for _ in 0..MAX_NESTING {
            match object.view() {
                View::Holds(inner) => object = inner,
                view => return (object, view),
            }
        }
        (object, View::Opaque("the type holds itself".into()))
    }

    /// This value, and each that it stands for in turn.
    pub fn wrappers(&self) -> Vec<Self> {
        let inner =
            |object: &Self| if let View::Holds(inner) = object.view() { Some(inner) } else { None };
        std::iter::successors(Some(self.clone()), inner).take(MAX_NESTING).collect()
    }

    fn variants(&self) -> View {
        match self.cases() {
            cases if cases.is_empty() => View::Opaque(library::unrecognised(&self.ty)),
            cases => View::Cases(cases),
        }
    }

    /// The variants of a Rust enum.
    pub fn cases(&self) -> Vec<Case> {
        let (object, shared) = self.share();
        let variants = self.ty.variants();
        let is_marked = |variant: &Variant| {
            let tag = variant.tag.as_ref()?;
            let width = tag.member.ty.size()?.saturating_mul(8);
            let bits = object.member(&tag.member).place.integer(0, width, width == 128);
            Some(bits.equals(Expr::integer(tag.value?.cast_signed())))
        };
        let case = |variant: &Variant| {
            let holds = is_marked(variant)
                .unwrap_or_else(|| Expr::any_of(variants.iter().filter_map(is_marked)).negated());
            let case = Case::new(&variant.name, holds, &object.retyped(variant.payload.clone()));
            Case {
                holds: shared.close(case.holds),
                payload: shared.close_object(case.payload),
                ..case
            }
        };
        variants.iter().map(case).collect()
    }
}

impl Case {
    pub(super) fn new(name: &str, holds: Expr, payload: &Object) -> Self {
        let payload =
            payload.only_if(&holds, &format!("the value is not the variant `{name}`").into());
        Self { name: name.to_owned(), holds, payload }
    }
}

impl Pointer {
    fn to(target: Object, address: Expr, pointer: &Object) -> Self {
        // A copy of a C string is a copy of its text.
        let when = pointer.era.through(Link::Shared).when();
        let text = target.ty.is_byte().then(|| {
            target.place.address().read_text(when, Expr::integer(u64::MAX), Encoding::Terminated)
        });
        Self { address, target, text }
    }

    /// The smart pointer `owner`, which holds the raw pointer `raw`.
    pub(super) fn smart(owner: &Object, raw: &Object, link: Link) -> Self {
        let address = raw.number();
        let target = owner.reach(
            link,
            raw.ty.target().clone(),
            address.clone().non_null(null_pointer(&owner.ty)),
        );
        Self::to(target, address, owner)
    }

    /// A pointer to the first element of `array`, as C makes of an array.
    pub fn decayed(array: &Sequence) -> Option<Self> {
        Some(Self { address: array.start()?, target: array.first.clone(), text: array.contents() })
    }

    /// What it points to, as the start of an array of any length.
    pub fn elements(&self) -> Sequence {
        Sequence::contiguous(self.target.clone(), None)
    }
}

impl Entries {
    /// Those of `walk`; `describe` gives the key and value from an entry's two numbers.
    pub(super) fn new(
        walk: Walk,
        describe: impl FnOnce(Expr, Expr) -> Option<(Object, Option<Object>)>,
    ) -> Option<Self> {
        let entry = [Local::fresh(), Local::fresh()];
        let (key, value) = describe(Expr::local(entry[0]), Expr::local(entry[1]))?;
        Some(Self { walk, entry, key, value, keys: Keys::default() })
    }

    /// Those of a container that finds its keys by `operator`.
    pub(super) fn found_by(self, operator: Operator) -> Self {
        Self { keys: Keys { operator: Some(operator), ..self.keys }, ..self }
    }

    /// The same entries under other variables, for a search within a search.
    pub(super) fn again(&self) -> Self {
        let entry = [Local::fresh(), Local::fresh()];
        let rename = |plan: Expr| {
            let pairs = self.entry.into_iter().zip(entry);
            pairs.fold(plan, |plan, (old, new)| plan.given(old, Expr::local(new)))
        };
        let moved = |part: &Object| Object { place: part.place.map(&rename), ..part.clone() };
        Self { entry, key: moved(&self.key), value: self.value.as_ref().map(moved), ..self.clone() }
    }

    /// For how many entries `condition` holds.
    pub fn count(&self, condition: Expr) -> Expr {
        Expr::count(self.walk.clone(), self.entry, condition)
    }

    /// Whether `condition` holds for some entry.
    pub fn any(&self, condition: Expr) -> Expr {
        Expr::exists(self.walk.clone(), self.entry, condition)
    }

    /// Whether `condition` holds for every entry.
    pub fn all(&self, condition: Expr) -> Expr {
        Expr::for_all(self.walk.clone(), self.entry, condition)
    }

    /// `part` of the first entry for which `condition` holds.
    pub fn find(&self, part: &Object, condition: &Expr, none: &Reason) -> Object {
        let at_first = |plan: Expr| {
            plan.at_first(self.walk.clone(), self.entry, condition.clone(), none.clone())
        };
        Object { place: part.place.map(&at_first), ..part.clone() }
    }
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
                let is_wanted = Expr::local(entries.entry[1]).equals(index);
                entries.find(&entries.key, &is_wanted, &"the index is out of range".into()).place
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
        Entries { walk, entry, key, value: None, keys: Keys::default() }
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

/// How to make one variant.
pub struct Construction {
    /// The members that take its payload.
    pub payload: Vec<Member>,
    /// The offset, size and bits of what marks it.
    pub mark: Option<(u64, u64, Expr)>,
}

impl Type {
    /// How to make the variant `name`.
    pub fn construction(&self, name: &str) -> Option<Construction> {
        if self.family() == "std::optional" {
            return library::optional_construction(self, name);
        }
        let variant = self.variants().iter().find(|variant| variant.name == name)?;
        let mark = variant.tag.as_ref().and_then(|tag| {
            Some((
                tag.member.offset / 8,
                tag.member.ty.size()?,
                Expr::integer(tag.value?.cast_signed()),
            ))
        });
        Some(Construction { payload: variant.payload.members().to_vec(), mark })
    }
}

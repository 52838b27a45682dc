//! What a value is to a condition, whatever its layout.

use super::object::null_pointer;
use super::{
    Era, Finder, Kind, Link, MAX_NESTING, Member, Object, Operator, Piece, Place, Sequence, Tag,
    Time, Type, Types, Variant, library,
};
use crate::plan::{Encoding, Expr, Local, Reason, Walk};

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
    /// How it finds one without looking at the others, if that is known.
    pub finder: Option<Finder>,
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
                let length = length.map(|length| match self.ty.0.may_run_on {
                    true => Expr::integer(1).only_if(
                        self.bits().equals(Expr::integer(0)),
                        "a `char[1]` without a zero may run on past its struct",
                    ),
                    false => Expr::integer(length),
                });
                let mut sequence =
                    Sequence::contiguous(self.retyped(self.ty.target().clone()), length);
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
        Some(Self { walk, entry, key, value, keys: Keys::default(), finder: None })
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

    /// The current one: an element, or a tuple of a map's key and value.
    pub fn item(&self) -> Object {
        let Some(value) = &self.value else { return self.key.clone() };
        let (mut members, mut pieces, mut size) = (Vec::new(), Vec::new(), 0u64);
        for (name, part) in [("__0", &self.key), ("__1", value)] {
            let own = part.ty.size().unwrap_or(1).min(u32::MAX.into());
            members.push(Member::at(name, part.ty.clone(), size));
            pieces.push(Piece { start: 8 * size, width: 8 * own, place: part.place.clone() });
            size += own;
        }
        let ty = value.ty.sibling(&format!("({}, {})", self.key.ty, value.ty), Kind::Record, size);
        ty.0.members.get_or_init(|| members);
        Object { ty, place: Place::Pieces(pieces.into()), era: value.era }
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
}

impl Types {
    /// `Ok(())`, of a `Result` that the binary does not describe.
    pub fn plain_ok(&self) -> Object {
        let unit = self.get(None);
        let tag = Member::at("", unit.sibling("u8", Kind::Integer { signed: false }, 1), 0);
        let variant = |(name, value): (&str, u128)| Variant {
            name: name.to_owned(),
            payload: unit.as_payload(),
            tag: Some(Tag { member: tag.clone(), value: Some(value) }),
        };
        let result = unit.sibling("Result<(), Infallible>", Kind::Variants, 1);
        result.0.variants.get_or_init(|| [("Ok", 0), ("Err", 1)].map(variant).into());
        Object::computed(result, Expr::integer(0), Era::Present)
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

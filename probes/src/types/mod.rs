//! The program's types and values, and the plans that reach into them.
//!
//! An [`Object`] is a typed value somewhere in the target. It holds plans, not bytes: taking a
//! field or an element gives another object, and nothing is read until a plan runs.

mod byte_order;
mod call_site;
mod compare;
mod convention;
mod copy;
mod enclosing;
mod layout;
mod library;
mod location;
mod look_up;
mod object;
mod place;
mod real;
mod render;
mod sequence;
mod signature;
pub(crate) mod spelling;
mod stores;
mod time;
mod variable;
mod view;

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::fmt;
use std::rc::Rc;

pub use compare::{Equality, Operator};
pub use convention::{
    Argument, Convention, Part, Passing, has_assumed_result, is_declared_noreturn, never_returns,
};
pub use enclosing::Enclosing;
use gimli::constants as dw;
pub use layout::{Member, Tag, Variant};
pub use location::{Frame, Stage};
pub use look_up::{Finder, Wanted};
pub use object::{Era, Object, Shared};
pub use place::{Piece, Place};
pub use render::{Renderer, number};
pub use sequence::{Collation, Sequence};
pub use signature::Signature;
pub use stores::Stores;
pub use time::{Clock, Scale, Time, Unit};
pub use variable::{Storage, Variable};
pub use view::{Case, Construction, Entries, Keys, Pointer, View};

use crate::binary::{Binary, Die, DieId, Language};
use crate::placement::Callees;
use crate::plan::FloatFormat;

/// Types nest no deeper than this, unless the debug information is damaged.
const MAX_NESTING: usize = 48;

/// What only the program's source says of its types.
pub trait Source {
    /// Whether the program's own files, starting with that of `near`, have `word` in their code.
    fn has_word(&self, near: Die, word: &str) -> bool;

    /// What `function`, which defines an [`Operator`], does.
    fn equality(&self, function: Die) -> Equality;
}

/// Stands for a source that is not at hand.
struct NoSource;

impl Source for NoSource {
    fn has_word(&self, _: Die, _: &str) -> bool {
        false
    }

    fn equality(&self, _: Die) -> Equality {
        Equality::Other
    }
}

/// A binary, with what its types share.
struct Program {
    binary: Rc<Binary>,
    source: Rc<dyn Source>,
    operators: compare::Operators,
    trait_tables: OnceCell<Vec<real::TraitTable>>,
}

impl std::ops::Deref for Program {
    type Target = Binary;

    fn deref(&self) -> &Binary {
        &self.binary
    }
}

/// The types of one binary.
pub struct Types {
    binary: Rc<Program>,
    known: RefCell<HashMap<DieId, Type>>,
    stores: RefCell<HashMap<DieId, Option<Rc<Stores>>>>,
    callees: Callees,
}

/// A type, without its qualifiers. Its parts are read from the binary when first needed.
#[derive(Clone)]
pub struct Type(Rc<TypeData>);

struct TypeData {
    binary: Rc<Program>,
    kind: Kind,
    size: Option<u64>,
    /// Whether it is an enum whose bytes the compiler may have swapped without saying so.
    may_be_swapped: bool,
    /// Whether it is a `char[1]` at the end of a struct, whose text older C lets run on.
    may_run_on: bool,
    spelling: OnceCell<String>,
    /// The entry as the source wrote it, perhaps a typedef.
    written: Option<DieId>,
    /// The entry that defines it.
    die: Option<DieId>,
    family: OnceCell<String>,
    target: OnceCell<Type>,
    members: OnceCell<Vec<Member>>,
    variants: OnceCell<Vec<Variant>>,
}

/// What sort of values a type has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the fields' names say it")]
pub enum Kind {
    /// None, or a single one.
    Void,
    /// True and false.
    Bool,
    /// Whole numbers.
    Integer { signed: bool },
    /// Whole numbers that stand for characters.
    Character { signed: bool },
    /// Floating-point numbers.
    Float(FloatFormat),
    /// Whole numbers with names.
    Enumeration { signed: bool },
    /// Addresses of [`Type::target`].
    Pointer(Link),
    /// Runs of [`Type::target`], whose length the debug information may lack.
    Array { length: Option<u64> },
    /// Structs, classes and tuples.
    Record,
    /// Members that overlap.
    Union,
    /// Rust's enums with payloads.
    Variants,
    /// Code.
    Function,
    /// Only declared in this binary.
    Incomplete,
    /// Of a sort that conditions cannot read.
    Unsupported,
}

/// How a pointer relates to what it points to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    /// An address, and no more.
    Raw,
    /// It stands for a value that lives elsewhere.
    Shared,
    /// The value is a part of its owner.
    Owned,
}

impl Types {
    /// The types of `binary`, which was built from `source`.
    pub fn new(binary: Rc<Binary>, source: Rc<dyn Source>) -> Self {
        let binary = Rc::new(Program {
            binary,
            source,
            operators: compare::Operators::default(),
            trait_tables: OnceCell::new(),
        });
        Self {
            binary,
            known: RefCell::default(),
            stores: RefCell::default(),
            callees: Callees::default(),
        }
    }

    /// The binary that they come from.
    pub fn binary(&self) -> &Binary {
        &self.binary
    }

    /// The type that `die` describes; without one, `void`.
    pub fn get(&self, die: Option<Die>) -> Type {
        let Some(die) = die else { return layout::read(&self.binary, None) };
        let mut known = self.known.borrow_mut();
        known.entry(die.id()).or_insert_with(|| layout::read(&self.binary, Some(die))).clone()
    }

    /// The primitive type of Rust or C that has that name.
    pub fn primitive(&self, name: &str) -> Option<Type> {
        let (kind, size) = spelling::primitive(name, &self.binary)?;
        Some(Type::invent(&self.binary, name, kind, Some(size)))
    }

    /// What a pointer to a function adds to its address: Thumb's lowest bit.
    pub fn code_tag(&self) -> i128 {
        self.binary.architecture().abi().code_pointer_bit.into()
    }

    /// Each enumerator that answers to `name`, with its type.
    pub fn enumerators(&self, name: &str) -> Vec<(Type, i128)> {
        let found = self.binary.find_enumerators(name).into_iter().filter_map(|die| {
            let ty = self.get(Some(die.parent()?));
            let (_, value) =
                ty.enumerators().into_iter().find(|(own, _)| die.name() == Some(own))?;
            Some((ty, value))
        });
        found.collect()
    }
}

impl Type {
    fn node(binary: &Rc<Program>, kind: Kind, size: Option<u64>) -> TypeData {
        TypeData {
            binary: binary.clone(),
            kind,
            size,
            may_be_swapped: false,
            may_run_on: false,
            spelling: OnceCell::new(),
            written: None,
            die: None,
            family: OnceCell::new(),
            target: OnceCell::new(),
            members: OnceCell::new(),
            variants: OnceCell::new(),
        }
    }

    fn invent(binary: &Rc<Program>, name: &str, kind: Kind, size: Option<u64>) -> Self {
        Self(Rc::new(TypeData {
            spelling: name.to_owned().into(),
            ..Self::node(binary, kind, size)
        }))
    }

    /// A type that the binary lacks, for the same machine as this one.
    fn sibling(&self, name: &str, kind: Kind, size: u64) -> Self {
        Self::invent(&self.0.binary, name, kind, Some(size))
    }

    /// A record that holds just `self`, as a variant does.
    fn as_payload(&self) -> Self {
        let record = Self::invent(&self.0.binary, self.name(), Kind::Record, self.size());
        record.0.members.get_or_init(|| vec![Member::at("__0", self.clone(), 0)]);
        record
    }

    fn derived(&self, name: String, kind: Kind, size: Option<u64>) -> Self {
        let node = Self::node(&self.0.binary, kind, size);
        Self(Rc::new(TypeData { spelling: name.into(), target: self.clone().into(), ..node }))
    }

    /// The type of raw pointers to this one.
    pub fn pointer(&self) -> Self {
        let size = self.pointer_size().into();
        self.derived(format!("*{self}"), Kind::Pointer(Link::Raw), Some(size))
    }

    fn array(&self, length: Option<u64>) -> Self {
        let size = length.zip(self.size()).and_then(|(length, size)| length.checked_mul(size));
        let name =
            length.map_or_else(|| format!("[{self}]"), |length| format!("[{self}; {length}]"));
        self.derived(name, Kind::Array { length }, size)
    }

    /// What sort of values it has.
    pub fn kind(&self) -> Kind {
        self.0.kind
    }

    /// The bytes that a value takes.
    pub fn size(&self) -> Option<u64> {
        self.0.size
    }

    /// The bytes that a pointer takes on this type's machine.
    pub fn pointer_size(&self) -> u8 {
        self.0.binary.address_size()
    }

    /// Its name for messages.
    pub fn name(&self) -> &str {
        self.0
            .spelling
            .get_or_init(|| spelling::spell(self.0.written.and_then(|id| self.0.binary.die(id))))
    }

    /// Its path without template arguments, inline namespaces and typedefs: `std::vector`.
    pub fn family(&self) -> &str {
        self.0.family.get_or_init(|| self.die().map(spelling::family).unwrap_or_default())
    }

    fn die(&self) -> Option<Die<'_>> {
        self.0.binary.die(self.0.die?)
    }

    fn own_name(&self) -> &str {
        self.die().and_then(Die::name).unwrap_or_default()
    }

    /// Its full path, with template arguments.
    pub fn path(&self) -> String {
        self.die().map(Die::path).unwrap_or_default()
    }

    /// Whether the unit that describes `other` describes it too.
    pub fn is_described_with(&self, other: Die) -> bool {
        self.die().is_some_and(|die| die.unit().root() == other.unit().root())
    }

    /// Whether it is the class of a C++ lambda: one without a name of its own, that can be called.
    pub fn is_lambda(&self) -> bool {
        let is_unnamed = self.own_name().is_empty() || self.own_name().starts_with("<lambda");
        let has_call = |die: Die| {
            let mut methods = die
                .children()
                .filter(|child| child.tag() == dw::DW_TAG_subprogram)
                .filter_map(Die::name)
                .peekable();
            methods.peek().is_none()
                || methods.any(|name| name.starts_with("operator()") || name.contains("<lambda"))
        };
        self.kind() == Kind::Record && is_unnamed && self.die().is_some_and(has_call)
    }

    /// Whether a standard library defines it, under one of these `names` if any are given.
    fn is_standard(&self, names: &[&str]) -> bool {
        let (library, name) = (self.family().split("::").next(), self.family().rsplit("::").next());
        matches!(library, Some("std" | "core" | "alloc" | "__gnu_cxx"))
            && (names.is_empty() || name.is_some_and(|name| names.contains(&name)))
    }

    /// Whether it is written with `const`.
    pub fn is_const(&self) -> bool {
        let written = self.0.written.and_then(|id| self.0.binary.die(id));
        written.is_some_and(|die| die.tag() == gimli::DW_TAG_const_type)
    }

    /// Whether Rust defines it.
    pub fn is_rust(&self) -> bool {
        self.die().is_some_and(|die| die.unit().language() == Language::Rust)
    }

    fn related(&self, die: Option<Die>) -> Self {
        layout::read(&self.0.binary, die)
    }

    /// What a pointer points to, or an array holds.
    pub fn target(&self) -> &Self {
        self.0.target.get_or_init(|| self.related(self.die().and_then(Die::type_of)))
    }

    /// The bases and data members of a record or union.
    pub fn members(&self) -> &[Member] {
        self.0.members.get_or_init(|| layout::members(self))
    }

    /// The variants of a Rust enum that can have a value.
    pub fn variants(&self) -> &[Variant] {
        self.0.variants.get_or_init(|| layout::variants(self))
    }

    /// The names and values of an enumeration.
    pub fn enumerators(&self) -> Vec<(String, i128)> {
        layout::enumerators(self)
    }

    /// The template or generic type argument at `index`.
    fn argument(&self, index: usize) -> Option<Self> {
        let mut arguments =
            self.die()?.children().filter(|die| die.tag() == dw::DW_TAG_template_type_parameter);
        Some(self.related(arguments.nth(index)?.type_of()))
    }

    /// Whether its values are integers that may be negative.
    pub fn is_signed(&self) -> bool {
        use Kind::{Character, Enumeration, Integer};
        matches!(self.kind(), Integer { signed } | Character { signed } | Enumeration { signed } if signed)
    }

    /// Whether a value is one number.
    pub fn is_scalar(&self) -> bool {
        use Kind::{Bool, Character, Enumeration, Float, Integer, Pointer};
        matches!(
            self.kind(),
            Bool | Integer { .. } | Character { .. } | Float(_) | Enumeration { .. } | Pointer(_)
        )
    }

    /// Whether a run of these can be compared with text.
    pub fn is_byte(&self) -> bool {
        matches!(self.kind(), Kind::Integer { .. } | Kind::Character { .. })
            && self.size() == Some(1)
    }

    /// Whether it is C's plain `char`, of which a run is text.
    pub fn is_char(&self) -> bool {
        matches!(self.kind(), Kind::Character { .. }) && self.size() == Some(1)
    }

    /// Whether the two are one type, though units may describe it apart.
    pub fn is_same(&self, other: &Self) -> bool {
        let identity = |ty: &Self| match ty.die().filter(|die| die.name().is_some()) {
            Some(die) => die.path(),
            None => ty.name().to_owned(),
        };
        (self.0.die.is_some()
            && self.0.die == other.0.die
            && Rc::ptr_eq(&self.0.binary, &other.0.binary))
            || (self.kind() == other.kind()
                && self.size() == other.size()
                && identity(self) == identity(other))
    }

    /// Whether the two are also alike in their members. Each C file may have its own `struct config`.
    pub fn is_laid_out_as(&self, other: &Self) -> bool {
        let layout = |ty: &Self| -> Vec<_> {
            let member = |it: &Member| (it.name.clone(), it.offset, it.ty.kind(), it.ty.size());
            ty.members().iter().map(member).collect()
        };
        self.is_same(other) && layout(self) == layout(other)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

//! Binds conditions to a binary: looks their names up, checks their types, and lowers them to plans.

mod access;
mod arguments;
mod bound;
mod browse;
mod builtins;
mod bytes;
mod callee;
mod caller;
mod cast;
mod comparison;
mod constants;
mod data;
mod duration;
mod function;
mod future;
mod globals;
mod integers;
mod lower;
mod machine;
mod macros;
mod marked;
mod meaning;
mod operators;
mod program;
mod proof;
mod quantifier;
mod query;
mod real;
mod registers;
mod rivals;
mod scope;
mod site;
mod source;
mod stub;
mod term;
mod type_names;

use std::cell::RefCell;
use std::collections::HashSet;
use std::ops::Range;
use std::path::PathBuf;
use std::rc::Rc;

pub use bound::{Bound, Saved};
pub use data::{WatchedPlace, first_name};
use program::Request;
use reqprobe_probes::binary::{Binary, DieId};
use reqprobe_probes::placement::{Instance, Placer};
use reqprobe_probes::plan::Expr;
use reqprobe_probes::types::{Era, Object, Type, Types};
use reqprobe_requirements::model::Node;
use reqprobe_requirements::monitor::Question;
use site::Site;
use source::Sources;
use term::Class;

/// Binds conditions to one binary.
pub struct Binder(Rc<Module>);

struct Module {
    types: Types,
    placer: Rc<Placer>,
    sources: Rc<Sources>,
    /// The functions of which a stub sets an argument, so that their callers cannot tell its value.
    overridden: RefCell<HashSet<DieId>>,
}

/// What a condition may name besides the program's variables.
pub struct Environment<'a> {
    /// The value of `$requirement.id`.
    pub requirement: &'a str,
    /// The monitor's variables in order, without their `$`.
    pub variables: &'a [(String, ValueType)],
}

/// The type of a value that a monitor keeps.
#[derive(Clone, Debug)]
pub struct ValueType(Option<Kept>);

#[derive(Clone, Debug)]
enum Kept {
    Plain(Class),
    /// An integer that has a type of the program's.
    Integer(integers::IntegerType),
    /// An enumerator or a pointer.
    Typed(Type),
    /// `$value`, which is given by its address.
    Place(WatchedPlace),
}

/// What is wrong with a condition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mistake {
    /// The bytes of the condition's text that are at fault.
    pub span: Range<usize>,
    /// What is wrong.
    pub message: String,
    /// The way out.
    pub help: Option<String>,
    /// Whether `span` is in the place of an assignment, and not in its value.
    pub in_place: bool,
}

/// A mistake that does not know its span yet.
#[derive(Clone, Debug)]
struct Problem {
    message: String,
    help: Option<String>,
}

type Checked<T> = Result<T, Problem>;

impl Problem {
    fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), help: None }
    }

    fn help(self, help: impl Into<Option<String>>) -> Self {
        Self { help: help.into(), ..self }
    }
}

impl ValueType {
    /// That of a count.
    pub fn integer() -> Self {
        Self(Some(Kept::Plain(Class::Integer)))
    }

    /// That of a name.
    pub fn text() -> Self {
        Self(Some(Kept::Plain(Class::Text)))
    }

    /// That of a value which each copy of a node keeps with one of these `types`.
    pub fn common(mut types: impl Iterator<Item = Self>) -> Option<Self> {
        let scale = |ty: &Self| match ty.0 {
            Some(Kept::Plain(Class::Time(scale))) => Some(scale),
            _ => None,
        };
        let first = types.next()?;
        // What is kept of a time is its count, which means nothing in another unit.
        let others: Vec<_> = types.filter(|other| other.0.is_some()).collect();
        Some(match &first.0 {
            _ if others.iter().any(|other| scale(other) != scale(&first)) => Self::any(),
            Some(Kept::Integer(own))
                if others
                    .iter()
                    .any(|it| !matches!(it.0, Some(Kept::Integer(ty)) if ty == *own)) =>
            {
                Self::integer()
            }
            _ => first,
        })
    }

    /// The names of a class and its base, if these two point to them and the base lies at another address.
    pub fn displaced_base(&self, other: &Self) -> Option<(String, String)> {
        let (Some(Kept::Typed(own)), Some(Kept::Typed(other))) = (&self.0, &other.0) else {
            return None;
        };
        let whole = Object::computed(own.clone(), Expr::integer(1), Era::Present).receiver();
        let address = whole.base(other.target())?.place.address();
        (address.as_integer() != Some(1)).then(|| (own.target().path(), other.target().path()))
    }

    /// That of a value that will never be known.
    pub fn any() -> Self {
        Self(None)
    }
}

impl Module {
    fn binary(&self) -> &Binary {
        self.types.binary()
    }
}

impl Binder {
    /// One for `binary`, whose sources have moved as `source_map` says.
    pub fn new(
        binary: Rc<Binary>,
        placer: Rc<Placer>,
        source_map: Vec<(PathBuf, PathBuf)>,
    ) -> Self {
        let sources = Rc::new(Sources::new(source_map));
        let (types, overridden) = (Types::new(binary, sources.clone()), RefCell::default());
        Self(Rc::new(Module { types, placer, sources, overridden }))
    }

    /// Makes the plans that answer `question` at the probes of `instance`, a copy of `node`.
    pub fn bind(
        &self,
        node: &Node,
        question: &Question,
        instance: &Instance,
        environment: &Environment,
    ) -> Result<Bound, Vec<Mistake>> {
        let sites = Site::of_instance(
            &self.0,
            instance,
            node.function.as_ref().map(|name| name.value.as_str()),
        );
        Bound::new(Request::new(
            &self.0,
            question.clone(),
            Some(question.wants.clone()),
            sites,
            environment,
        ))
    }
}

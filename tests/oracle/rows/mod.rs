//! The types that the programs use, one row each, and how each language is written.
//!
//! To add a type, add a row to its language. Its templates have these marks:
//!
//! | mark | stands for |
//! | --- | --- |
//! | `#T`, `#0`, `#1` | the type itself, and its arguments |
//! | `$0`, `$1`, `$*` | the parts of a value that is made, and all of them with commas |
//! | `$v` | the literal of a number or a text |
//! | `$x`, `$i` | a value of the type, and an index or key |

mod c;
mod cpp;
mod rust;

pub use c::C;
pub use cpp::{CPP, CPP_LIBRARIES};
pub use rust::{RUST, RUST_CRATES};

pub struct Language {
    pub extension: &'static str,
    pub flags: &'static str,
    /// Defines the functions that generated code calls, and the types that rows name.
    pub prelude: &'static str,
    pub rows: &'static [Row],
}

impl Language {
    pub fn is_rust(&self) -> bool {
        self.extension == "rs"
    }

    pub fn is_c(&self) -> bool {
        self.extension == "c"
    }
}

#[derive(Clone, Copy)]
pub struct Row {
    pub spelling: &'static str,
    /// The expression that makes a value.
    pub make: &'static str,
    pub form: Form,
    /// What leads from a value to its form: in a condition, and in the program.
    pub path: [&'static str; 2],
    /// Whether the program has `==` for it, given that its arguments do.
    pub has_equality: bool,
    /// Whether it can be the key of any map.
    pub is_key: bool,
    /// Whether it can be the argument of another type.
    pub nests: bool,
}

/// What a type is to a condition. The templates are the program's way to the same.
#[derive(Clone, Copy)]
pub enum Form {
    /// Its bits, and whether it is signed.
    Integer(u32, bool),
    /// The suffix of the literals that make it, and of those that meet it.
    Float(&'static str, &'static str),
    /// The names that conditions have for its values, and the program's for the one called `$v`.
    Named(&'static [&'static str], &'static str),
    Text,
    /// The nanoseconds in one of what `$v` counts.
    Duration(f64),
    /// A point on the clock of that name.
    Instant(&'static str),
    /// It stands for its argument.
    Holder,
    /// Its length if that is fixed, then its `len` and its element `$i`.
    Sequence(Option<usize>, &'static str, &'static str),
    /// Its `len`, and whether it has the key `$i`.
    Set(&'static str, &'static str),
    /// The same, then the value for `$i`, and how an entry is made.
    Map(&'static str, &'static str, &'static str, &'static str),
    /// The way to each argument: in a condition, and in the program.
    Fields(&'static [[&'static str; 2]]),
    Cases(&'static [Case]),
}

/// One variant.
#[derive(Clone, Copy)]
pub struct Case {
    /// Whether a value is of it: in a condition, and in the program.
    pub test: [&'static str; 2],
    /// What the row's `$v` is for it. Its payload is `$0`.
    pub make: &'static str,
    /// The argument that it holds, and the two ways to that.
    pub payload: Option<(usize, [&'static str; 2])>,
}

pub const fn row(spelling: &'static str, make: &'static str, form: Form) -> Row {
    let is_key = matches!(form, Form::Integer(..=64, _));
    Row { spelling, make, form, path: ["$x", "$x"], has_equality: true, is_key, nests: true }
}

pub const fn empty(test: [&'static str; 2], make: &'static str) -> Case {
    Case { test, make, payload: None }
}

pub const fn holding(
    test: [&'static str; 2],
    make: &'static str,
    argument: usize,
    ways: [&'static str; 2],
) -> Case {
    Case { test, make, payload: Some((argument, ways)) }
}

impl Row {
    pub const fn through(self, condition: &'static str, program: &'static str) -> Self {
        Self { path: [condition, program], is_key: false, ..self }
    }

    pub const fn without_equality(self) -> Self {
        Self { has_equality: false, ..self }
    }

    pub const fn key(self) -> Self {
        Self { is_key: true, ..self }
    }

    pub const fn outermost(self) -> Self {
        Self { nests: false, ..self }
    }

    /// The number of its type arguments.
    pub fn arity(&self) -> usize {
        (0..).take_while(|index| self.spelling.contains(&format!("#{index}"))).count()
    }
}

use std::fmt;

/// A value that a monitor may keep and compare.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Datum {
    /// An integer, a character or an enumerator.
    Integer(i128),
    /// The bits of an `f64`.
    Float(u64),
    /// A boolean.
    Bool(bool),
    /// A string's content.
    Text(String),
    /// A pointer, or the place of a struct.
    Address(u64),
}

impl fmt::Display for Datum {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(integer) => write!(formatter, "{integer}"),
            Self::Float(bits) => write!(formatter, "{:?}", f64::from_bits(*bits)),
            Self::Bool(truth) => write!(formatter, "{truth}"),
            Self::Text(text) => write!(formatter, "{text:?}"),
            Self::Address(0) => formatter.write_str("null"),
            Self::Address(address) => write!(formatter, "{address:#x}"),
        }
    }
}

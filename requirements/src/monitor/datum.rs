use std::fmt;
use std::ops::RangeInclusive;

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
    /// An address as the value of `per`. In another process, the same address is another object.
    Object(Process, u64),
    /// What was worked out from `$time`, by each of the clock's readings.
    #[expect(missing_docs, reason = "the fields are those of `Time`")]
    Timed { least: Box<Datum>, most: Box<Datum> },
}

/// Tells apart the address spaces of a run.
pub type Process = u32;

impl Datum {
    /// The value by the lower reading of the clock.
    pub fn least(self) -> Self {
        match self {
            Self::Timed { least, .. } => *least,
            other => other,
        }
    }

    /// The object that this value means in `process`.
    pub(crate) fn in_process(self, process: Process) -> Self {
        match self {
            Self::Address(address) | Self::Object(_, address) => Self::Object(process, address),
            other => other,
        }
    }

    /// All the objects of one process.
    pub(crate) fn objects_of(process: Process) -> RangeInclusive<Self> {
        Self::Object(process, 0)..=Self::Object(process, u64::MAX)
    }
}

impl fmt::Display for Datum {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(integer) => write!(formatter, "{integer}"),
            Self::Float(bits) => write!(formatter, "{:?}", f64::from_bits(*bits)),
            Self::Bool(truth) => write!(formatter, "{truth}"),
            Self::Text(text) => write!(formatter, "{text:?}"),
            Self::Timed { least, most } => write!(formatter, "between {least} and {most}"),
            Self::Address(0) | Self::Object(_, 0) => formatter.write_str("null"),
            Self::Address(address) | Self::Object(_, address) => write!(formatter, "{address:#x}"),
        }
    }
}

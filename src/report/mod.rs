//! A report in the forms that people and other tools read.

mod chart;
pub(crate) mod html;
pub(crate) mod junit;
pub(crate) mod lcov;
pub(crate) mod lobster;
mod prose;
pub(crate) mod reqif;
pub(crate) mod text;

/// A requirement that lies deeper in the tree of parents is indented no further.
const MAX_INDENTS: usize = 8;

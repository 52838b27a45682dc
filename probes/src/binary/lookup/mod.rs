//! Finds functions, variables and types by name.

mod candidate;
mod function;
mod futures;
mod generics;
mod globals;
mod index;
mod lost;
mod overrides;
mod own;
mod parameters;
mod pattern;
mod query;
mod scope;
mod search;
mod sought;
mod thread_locals;
mod thunks;
mod unseen;
mod variants;

pub use candidate::is_standard_source;
pub use function::{CloneKind, Function};
pub(super) use index::Index;
pub use lost::may_name;
pub use own::is_own_source;
pub use search::{FunctionListing, is_installed};
pub use sought::Sought;
pub use unseen::Unseen;

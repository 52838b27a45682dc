//! Sequence diagrams: reading them, their executions, model checking, and following a run.

mod analysis;
mod bounded;
mod capella;
mod check;
mod diagram;
mod draw;
mod follow;
mod library;
mod plan;
mod plantuml;
#[cfg(test)]
mod reference;
mod search;
mod smv;
mod sources;
mod space;
#[cfg(test)]
pub(crate) mod tests;
mod traces;
pub mod wizard;

pub use analysis::{Analysis, Outcome};
pub use bounded::DriftingLoop;
pub use capella::{Converted, convert};
pub use check::{Bounds, Check, Checker};
pub use diagram::Diagram;
pub(crate) use follow::{Follower, Position};
pub use library::Library;
pub use plan::Plan;
pub use search::Progress;
pub use sources::is_diagram_file;

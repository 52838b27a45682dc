//! Binds what monitors watch to a program's code: each node to probes, each condition to a plan.

pub(crate) mod condition;
mod images;
mod link;
mod program;
mod search;

pub(crate) use images::{Image, Images};
pub(crate) use link::{BoundNode, Link, Scope};
pub(crate) use program::{File, LibraryFile, Program, ProgramFile};

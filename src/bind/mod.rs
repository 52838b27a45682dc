//! Binds what monitors watch to a program's code: each node to probes, each condition to a plan.

pub(crate) mod condition;
mod images;
mod link;
mod origin;
mod parts;
mod program;
mod search;

pub(crate) use images::{Image, Images, SharedImages, Stamp};
pub(crate) use link::{BoundData, BoundNode, Edge, Link, Scope};
pub(crate) use origin::{Origin, Origins};
pub(crate) use program::{File, LibraryFile, Program, ProgramFile, names_file};

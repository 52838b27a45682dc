//! Reads programs that the tests compile.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

#[macro_use]
extern crate harness;

mod damaged;
mod files;
mod frames;
mod lines;
mod lookup;
mod support;

use harness::main;

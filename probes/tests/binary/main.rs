//! Reads programs that the tests compile.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod damaged;
mod files;
mod frames;
mod lookup;
mod support;
#[path = "../tools/mod.rs"]
mod tools;

//! What the program does: its binary, source nodes, probes, values, and the targets that run it.
//!
//! This crate knows no requirement.

// Parts of many modules serve only ptrace. The build for Linux finds what nothing uses.
#![cfg_attr(not(target_os = "linux"), allow(dead_code, unused_imports))]

pub mod address;
pub mod architecture;
pub mod binary;
pub mod file;
pub mod fuzz;
pub mod isa;
pub mod machine;
#[cfg_attr(not(target_arch = "x86_64"), allow(unused, reason = "only x86-64 has pads"))]
pub mod pad;
pub mod placement;
pub mod plan;
mod source;
pub mod target;
pub mod types;
pub mod watch;

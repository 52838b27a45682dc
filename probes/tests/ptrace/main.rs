//! The ptrace target against real programs that count their own truth.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[macro_use]
extern crate harness;

mod attach;
mod calls;
mod family;
mod instructions;
mod launch;
mod modules;
mod signals;
mod support;

use harness::main;

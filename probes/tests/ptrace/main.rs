//! The ptrace target against real programs that count their own truth.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod attach;
mod calls;
mod family;
mod instructions;
mod launch;
mod modules;
mod signals;
mod support;
#[path = "../tools/mod.rs"]
mod tools;

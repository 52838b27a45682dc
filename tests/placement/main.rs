//! Placement, tested through the binary on what real compilers make.

#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

#[macro_use]
extern crate harness;

#[macro_use]
#[allow(dead_code, reason = "shared with the end-to-end tests")]
#[path = "../e2e/support.rs"]
mod support;

mod differential;
#[path = "../e2e/boards/firmware.rs"]
mod firmware;
mod generate;
#[allow(dead_code, reason = "shared with the end-to-end tests")]
#[path = "../e2e/aarch64/guest.rs"]
mod guest;
mod listing;
mod memory;
mod optimised;
mod shapes;
mod sources;
mod sqlite;
mod thumb;
mod vanishing;

use harness::main;

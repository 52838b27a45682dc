//! End-to-end tests: real compilers and real processes, through the binary and the library.

#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

#[macro_use]
extern crate harness;

#[macro_use]
mod support;

mod aarch64;
mod all_code;
mod arguments;
mod attach;
#[cfg(feature = "swd")]
mod boards;
mod conditions;
mod coverage;
mod damage;
mod data;
mod doubles;
mod everyday;
mod exits;
mod exports;
mod formats;
mod futures;
mod habits;
mod harm;
mod html;
mod interfaces;
mod libraries;
mod list;
mod login;
mod logs;
mod manual;
mod modelling;
mod models;
mod optimised_values;
mod pads;
mod parents;
mod processes;
mod relink;
mod runners;
mod runs;
mod scenarios;
mod sessions;
mod story;
mod suites;
mod surprises;
mod tui;
mod unseen;
mod windows_paths;

use harness::main;

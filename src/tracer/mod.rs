//! The tracer: a process of its own that holds the target, so that it can restore the target even
//! when the front end is killed.
//!
//! A front end starts it with a [`Job`], and from then on sends commands and receives updates.

mod alarm;
mod cancellation;
mod client;
mod job;
mod listener;
/// The processes of this machine.
#[cfg_attr(
    all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")),
    path = "linux/mod.rs"
)]
#[cfg_attr(
    not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))),
    path = "elsewhere.rs"
)]
pub(crate) mod local;
mod process;
mod progress;
mod remote;
mod serve;
mod steer;
mod suite;
#[cfg(feature = "swd")]
mod swd;
mod wire;

pub(crate) use cancellation::Cancellation;
pub(crate) use client::{Commands, Streams, Tracer, TracerError};
pub(crate) use job::{Job, Launch, TargetSpec};
pub(crate) use process::{Entry, SUBCOMMAND, become_tracer};
pub(crate) use remote::Remote;
#[cfg(feature = "swd")]
pub(crate) use swd::{Swd, Wiring, diagnose};

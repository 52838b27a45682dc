//! The tracer: a process of its own that holds the target, so that it can restore the target even
//! when the front end is killed.
//!
//! A front end starts it with a [`Job`], and from then on sends commands and receives updates.

mod alarm;
mod cancellation;
mod client;
mod fatal;
mod inherited;
mod job;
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
pub(crate) use inherited::Inherited;
pub(crate) use job::{Job, Launch, TargetSpec};
pub(crate) use remote::Remote;
#[cfg(feature = "swd")]
pub(crate) use swd::{Swd, Wiring, diagnose};

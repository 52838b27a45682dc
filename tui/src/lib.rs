//! The terminal UI of reqprobe. It sends commands and draws snapshots, and knows no process and no
//! debug information.
//!
//! Each screen is a value that takes keys and news, asks for effects, and is drawn. Only `runtime`
//! and `session` touch the real terminal and the tracer.

mod checks;
mod pane;
mod run;
mod runtime;
mod session;
#[cfg(test)]
mod testing;
mod watch;
mod widgets;
mod wizard;

pub use checks::browse_checks;
pub use pane::TARGET_ENVIRONMENT;
pub use run::{TargetKind, browse};
pub use runtime::require_terminal;
pub use session::{CommandSink, Launcher, UpdateSink, steer};
pub use wizard::run_wizard;

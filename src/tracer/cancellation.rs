//! Notices the signals by which a job is cancelled, so that a run cut short is never green.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use reqprobe_requirements::report::Target;
use signal_hook::consts::{SIGHUP, SIGTERM};
use signal_hook::low_level::signal_name;

use super::{Inherited, TargetSpec};

/// The front end and the tracer each have one, since a signal may reach either alone.
#[derive(Default)]
pub(crate) struct Cancellation(Arc<AtomicUsize>);

impl Cancellation {
    /// Only a launched program has an end to wait for. Any other run is normally ended by a signal.
    pub fn watch(target: &TargetSpec, inherited: &Inherited) -> io::Result<Self> {
        let cancellation = Self::default();
        if matches!(target, TargetSpec::Launch(_)) {
            for signal in inherited.ending(&[SIGTERM, SIGHUP]) {
                signal_hook::flag::register_usize(signal, cancellation.0.clone(), signal as usize)?;
            }
        }
        Ok(cancellation)
    }

    pub fn record(&self, target: &mut Target) {
        if let Some(name) = signal_name(self.0.load(Ordering::SeqCst) as i32) {
            target.cancelled_by = Some(name.to_owned());
        }
    }
}

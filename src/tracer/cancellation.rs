//! Notices the signals by which a job is cancelled, so that a run cut short is never green.

use std::io;

use reqprobe_channel::signals::{Latest, Signal};
use reqprobe_requirements::report::Target;

use super::TargetSpec;

/// The front end and the tracer each have one, since a signal may reach either alone.
pub(crate) struct Cancellation(Latest);

impl Cancellation {
    /// Only a launched program has an end to wait for. Any other run is normally ended by a signal.
    pub fn watch(target: &TargetSpec) -> io::Result<Self> {
        let is_launched = matches!(target, TargetSpec::Launch(_));
        Latest::of(if is_launched { &[Signal::Terminate, Signal::HangUp] } else { &[] }).map(Self)
    }

    pub fn record(&self, target: &mut Target) {
        if let Some(signal) = self.0.get() {
            target.cancelled_by = Some(signal.name().to_owned());
        }
    }
}

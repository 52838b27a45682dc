//! What is kept of the values that a watch has seen.

use std::time::{Duration, Instant};

use reqprobe_requirements::report::{Plot, StepReport};

#[derive(Default)]
pub(in crate::engine) struct Readings {
    pub plots: Vec<Plot>,
    samples: u64,
    discarded: u64,
    /// How many of the latest samples were false, and discarded.
    pub suspects: u64,
    /// When the latest sample was judged, or else the first one was tried.
    latest: Option<Instant>,
    longest_gap: Duration,
}

impl Readings {
    pub fn count_sample(&mut self, now: Instant, is_judged: bool) {
        self.pass_time(now);
        self.latest = if is_judged { Some(now) } else { self.latest.or(Some(now)) };
        *if is_judged { &mut self.samples } else { &mut self.discarded } += 1;
    }

    /// There has been no further sample until `now`.
    pub fn pass_time(&mut self, now: Instant) {
        let gap = self.latest.map(|latest| now - latest);
        self.longest_gap = self.longest_gap.max(gap.unwrap_or_default());
    }

    pub fn describe(&self, step: &mut StepReport) {
        step.plots = self.plots.iter().filter(|plot| plot.count > 0).cloned().collect();
        if step.sampled {
            (step.samples, step.discarded_samples) = (Some(self.samples), Some(self.discarded));
            step.longest_gap_ns = self.longest_gap.as_nanos().try_into().ok();
        }
    }
}

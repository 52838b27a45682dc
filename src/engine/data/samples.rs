//! Judges conditions on a target that runs on.
//!
//! One aligned word is read at one moment. Several are not, so they are read again and again, and
//! count only if all of them but one word have stayed the same, and so has the outcome. That word
//! was then read while the others held their values.

use std::time::{Duration, Instant};

use reqprobe_probes::target::{Extent, SpaceId, Target};
use reqprobe_requirements::monitor::{Execution, Outcome};

use super::visit::{DataVisit, Occasion};
use super::writes::nobody;
use super::{DataWatch, Stage};
use crate::engine::Engine;
use crate::engine::frame::Frame;

/// How often several words are read before they count as holding, and as not holding. Two values
/// that exclude each other and flicker all the time would pass the second in one of 4^16 samples.
const READINGS_TO_HOLD: usize = 2;
const READINGS_TO_FAIL: usize = 16;
/// So many samples in a row that were false but torn are no mere accident of timing.
const MOST_SUSPECTS: u64 = 32;
const NEVER_STEADY: &str = "it was false in many samples in a row, but its values changed while they \
    were read; check it at their writes";
/// How long after a reset a chip that cannot be stopped at `main` is left to start.
const BOOT: Duration = Duration::from_millis(100);
const BOOTING: &str = "it did not hold soon after a reset, when the firmware may not have reached \
    `main`; with --reset, that is known";

impl Engine {
    /// When the next sample is due.
    pub fn next_sample(&self) -> Option<Instant> {
        let samplers =
            self.data.watches.iter().filter(|it| it.is_wanted && it.node.interval().is_some());
        let has_started =
            || self.data.spaces.values().any(|it| !matches!(it.stage, Stage::Starting(_)));
        samplers.map(|watch| watch.due.max(self.data.rest_ends)).min().filter(|_| has_started())
    }

    /// Takes the samples that are due, in each process.
    pub(in crate::engine) fn take_samples(&mut self, target: &mut dyn Target) {
        let now = Instant::now();
        if self.next_sample().is_none_or(|due| due > now) {
            return;
        }
        for index in 0..self.data.watches.len() {
            let watch = &self.data.watches[index];
            let Some(interval) =
                watch.node.interval().filter(|_| watch.is_wanted && watch.due <= now)
            else {
                continue;
            };
            let spaces: Vec<_> = self.data.spaces.keys().copied().collect();
            spaces.into_iter().for_each(|space| self.sample(target, index, space));
            // Samples that were missed are not made up for.
            let due = &mut self.data.watches[index].due;
            let later = |time: Instant, span| {
                time.checked_add(span).unwrap_or(time + Duration::from_secs(1 << 30))
            };
            *due = later(*due, interval).max(later(Instant::now(), interval / 4));
        }
        // A target that can stop must not be kept waiting, so samples get at most half of the time.
        if target.breakpoint_budget() != Some(0) {
            self.data.rest_ends = Instant::now() + now.elapsed();
        }
    }

    fn sample(&mut self, target: &mut dyn Target, index: usize, id: SpaceId) {
        let (watch, modules) = (&self.data.watches[index], self.watcher.modules(id));
        let (Some(space), Some(bias)) = (self.data.spaces.get_mut(&id), watch.bias(modules)) else {
            return;
        };
        let settled = match &mut space.stage {
            Stage::Starting(_) => return,
            Stage::Booting(reset, _) if reset.elapsed() < BOOT => return,
            Stage::Booting(_, settled) => Some(settled).filter(|it| !it.contains(&index)),
            Stage::Running => None,
        };
        let mut frame = Frame::in_module(target, nobody(id), bias, modules);
        frame.overlay.is_sampling = true;
        let mut visit = DataVisit::new(watch, frame, Occasion::Sample);
        let (now, outcome) = (Instant::now(), read_steadily(watch, &mut visit));
        let check = self.dispatcher.check_mut(watch.check);
        let is_judged = match (outcome, settled) {
            (Some(Some(Outcome::True)), Some(settled)) => settled.insert(index),
            (Some(Some(_)), Some(_)) => {
                check.monitor.incomplete(watch.watch, BOOTING.to_owned());
                false
            }
            (outcome, _) => outcome.is_some(),
        };
        let readings = check.readings.entry(watch.watch).or_default();
        readings.count_sample(now, is_judged);
        let was_false = visit.denied.contains(&(watch.data.questions.len() - 1));
        let is_suspect = !is_judged && was_false && !visit.frame.overlay.is_void;
        readings.suspects = if is_suspect { readings.suspects + 1 } else { 0 };
        if readings.suspects == MOST_SUSPECTS {
            check.monitor.incomplete(watch.watch, NEVER_STEADY.to_owned());
        }
        if is_judged {
            visit.tell(check, self.data.began);
        }
    }
}

/// How the sample comes out, with `Some(None)` if its `when` is false; or `None` if it decides nothing.
/// What was read last stays in the visit, for the monitor to judge.
fn read_steadily(watch: &DataWatch, visit: &mut DataVisit) -> Option<Option<Outcome>> {
    let word = u64::from(watch.data.image.binary.address_size());
    let is_atomic = |it: &Extent| it.start.0 % word + it.length <= word;
    let mut read = || {
        visit.frame.overlay.known.clear();
        // A sampled contract asks `when` if it has one, and then `pre`.
        let outcome = match watch.data.questions.len() {
            1 => Some(visit.test(0, &[])),
            _ => match visit.test(0, &[]) {
                Outcome::True => Some(visit.test(1, &[])),
                Outcome::False => None,
                unknown => Some(unknown),
            },
        };
        let overlay = &visit.frame.overlay;
        (!overlay.is_void).then(|| (outcome, overlay.known.clone()))
    };
    let (outcome, first) = read()?;
    let readings = match (&outcome, first.as_slice()) {
        (_, [(only, _)]) if is_atomic(only) => 1,
        (None | Some(Outcome::True), _) => READINGS_TO_HOLD,
        _ => READINGS_TO_FAIL,
    };
    let mut changing = None;
    for _ in 1..readings {
        let (_, again) =
            read().filter(|(same, again)| *same == outcome && again.len() == first.len())?;
        for ((extent, bytes), (other, later)) in first.iter().zip(&again) {
            let is_steady =
                bytes == later || is_atomic(extent) && changing.get_or_insert(extent) == &extent;
            if extent != other || !is_steady {
                return None;
            }
        }
    }
    Some(outcome)
}

//! What `takes` and `every` share: judging a time by both of its bounds.

use std::time::Duration;

use crate::model::TimeRange;
use crate::monitor::Time;
use crate::monitor::log::EvidenceKind;
use crate::monitor::record::{Record, Scene};
use crate::report::{ConditionText, Evidence, Spread, Times, Truth, nanoseconds};

pub(super) const NO_CLOCK: &str = "`takes` and `every` need the time, and this target has no clock";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fit {
    Within,
    Short,
    Long,
    /// One bound is within the range, or they lie on either side of it.
    Unclear,
}

pub(super) struct Limit {
    key: &'static str,
    pub range: TimeRange,
    message: Option<String>,
    times: Times,
    /// Whether any time was within the range.
    pub has_held: bool,
}

impl Limit {
    pub fn new(key: &'static str, range: &TimeRange, message: Option<&String>) -> Self {
        let (range, message) = (range.clone(), message.cloned());
        Self { key, range, message, times: Times::default(), has_held: false }
    }

    /// Counts a time towards the distribution, and says how it fits.
    pub fn measure(&mut self, taken: Time) -> Fit {
        self.times.add(taken.most, taken.stopped());
        let TimeRange { least, most, .. } = self.range;
        let is_short = |time| least.is_some_and(|least| time < least);
        let is_long = |time| most.is_some_and(|most| time > most);
        if is_short(taken.most) {
            Fit::Short
        } else if is_long(taken.least) {
            Fit::Long
        } else if is_short(taken.least) || is_long(taken.most) {
            Fit::Unclear
        } else {
            Fit::Within
        }
    }

    /// Counts the outcome for a time that has just ended. `what` leads up to that time in a sentence.
    pub fn judge(
        &mut self,
        fit: Fit,
        what: &str,
        taken: Time,
        record: &mut Record,
        scene: &mut Scene<'_>,
    ) {
        let mut gather = |outcome| {
            let circumstances = scene.evidence(None, outcome, outcome == Truth::False);
            self.evidence(format!("{what} {taken}"), circumstances)
        };
        match fit {
            Fit::Within => record.log.offer(EvidenceKind::Held, || gather(Truth::True)),
            Fit::Short | Fit::Long => record.fail(|| gather(Truth::False)),
            Fit::Unclear => self.doubt(what, taken, record),
        }
        self.has_held |= fit == Fit::Within;
    }

    pub fn doubt(&self, what: &str, taken: Time, record: &mut Record) {
        record.doubt(&format!(
            "{what} {taken}, and `{}` is {}; the difference is the time of reqprobe's own stops, \
             so use fewer probes on busy code, or `--only`",
            self.key, self.range
        ));
    }

    /// Counts the failure of something that has not ended by the upper limit.
    pub fn fail_overdue(&self, what: &str, execution: u64, record: &mut Record) {
        let limit = self.range.most.unwrap_or_default();
        let circumstances =
            Evidence { outcome: Truth::False, execution: Some(execution), ..Evidence::default() };
        record.fail(|| self.evidence(format!("{what} {limit:?}"), circumstances));
    }

    fn evidence(&self, finding: String, circumstances: Evidence) -> Evidence {
        Evidence {
            condition: self.key.to_owned(),
            text: Some(self.range.to_string()),
            message: self.message.clone().filter(|_| circumstances.outcome == Truth::False),
            details: vec![finding],
            ..circumstances
        }
    }

    /// The reading of [`Time::least`] after which what began at `start` has certainly lasted too long.
    pub fn due(&self, start: Time) -> Option<Duration> {
        Some(start.least.saturating_add(self.range.most?))
    }

    /// Whether what has lasted that long so far may be too long already.
    pub fn may_be_overdue(&self, so_far: Time) -> bool {
        self.range.most.is_some_and(|most| so_far.most > most)
    }

    pub fn text(&self) -> ConditionText {
        ConditionText { label: self.key.to_owned(), text: self.range.to_string() }
    }

    pub fn spread(&self) -> Spread {
        let [lower_limit_ns, upper_limit_ns] =
            [self.range.least, self.range.most].map(|it| it.map(nanoseconds));
        Spread { lower_limit_ns, upper_limit_ns, ..self.times.spread() }
    }
}

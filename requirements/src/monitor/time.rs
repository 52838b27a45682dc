use std::time::Duration;

/// Two readings of the target's clock. The time that it would have taken alone from one moment to
/// another lies between the differences of each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time {
    /// Without the time for which it was stopped. A limit that this exceeds was missed.
    pub least: Duration,
    /// The wall clock. A limit that this keeps was met.
    pub most: Duration,
}

/// One of the readings of a [`Time`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the variants are the fields")]
pub enum Reading {
    Least,
    Most,
}

impl Time {
    /// That reading.
    pub fn by(self, reading: Reading) -> Duration {
        match reading {
            Reading::Least => self.least,
            Reading::Most => self.most,
        }
    }

    /// So much later by both readings.
    pub(crate) fn after(self, span: Duration) -> Self {
        Self { least: self.least.saturating_add(span), most: self.most.saturating_add(span) }
    }

    /// Why it is not certain that what happens now is in time, if it is not. `due` ends a `limit`
    /// that has not passed by the lower bound.
    pub(crate) fn doubt_about(self, due: Self, limit: Duration) -> Option<String> {
        let taken = |now: Duration, due: Duration| now.saturating_sub(due.saturating_sub(limit));
        (self.most > due.most).then(|| {
            format!(
                "it took between {:.1?} and {:.1?}, and the limit is {limit:?}; the difference is \
                 the time of reqprobe's own stops, so use fewer probes on busy code, or `--only`",
                taken(self.least, due.least),
                taken(self.most, due.most),
            )
        })
    }
}

use std::fmt;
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

    /// The bounds of the time from `earlier` to this.
    pub(crate) fn since(self, earlier: Self) -> Self {
        let most = self.most.saturating_sub(earlier.most);
        Self { least: self.least.saturating_sub(earlier.least).min(most), most }
    }

    /// How far the bounds are apart.
    pub(crate) fn stopped(self) -> Duration {
        self.most.saturating_sub(self.least)
    }

    /// So much later by both readings.
    pub(crate) fn after(self, span: Duration) -> Self {
        Self { least: self.least.saturating_add(span), most: self.most.saturating_add(span) }
    }

    /// Why it is not certain that what happens now is in time, if it is not. `due` ends a `limit`
    /// that has not passed by the lower bound.
    pub(crate) fn doubt_about(self, due: Self, limit: Duration) -> Option<String> {
        let start =
            Self { least: due.least.saturating_sub(limit), most: due.most.saturating_sub(limit) };
        (self.most > due.most).then(|| {
            format!(
                "it took {}, and the limit is {limit:?}; the difference is the time of \
                 reqprobe's own stops, so use fewer probes on busy code, or `--only`",
                self.since(start)
            )
        })
    }
}

/// As a span of time.
impl fmt::Display for Time {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [least, most] = [self.least, self.most].map(|time| format!("{time:.2?}"));
        if least == most {
            formatter.write_str(&most)
        } else {
            write!(formatter, "between {least} and {most}")
        }
    }
}

use std::fmt;
use std::ops::RangeInclusive;
use std::time::Duration;

use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};

/// The most pairs that [`Spread::counts`] has.
const MAX_COUNTS: usize = 200;

/// How the durations or periods of a contract were distributed, by the wall clock or a chip's own.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spread {
    /// How many were measured.
    pub count: u64,
    /// The shortest, in nanoseconds as are all that follow.
    pub least_ns: u64,
    /// Half were no longer than this.
    pub median_ns: u64,
    /// 99 of 100 were no longer than this.
    pub p99_ns: u64,
    /// The longest.
    pub greatest_ns: u64,
    /// The most that reqprobe's own stops may have added to one.
    pub stopped_ns: u64,
    /// The shortest that the contract allows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lower_limit_ns: Option<u64>,
    /// The longest that it allows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub upper_limit_ns: Option<u64>,
    /// Rounded times in rising order, each with how often it was measured.
    pub counts: Vec<(u64, u64)>,
}

/// A [`Spread`] in spans of equal length, for drawing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bins {
    /// The times that they cover together, in nanoseconds.
    pub range: RangeInclusive<u64>,
    /// For each, how many times were within the limits, and how many were not.
    pub counts: Vec<[u64; 2]>,
}

impl Bins {
    /// How far across them a time lies, from 0 to 1, if it does.
    pub fn position(&self, time: u64) -> Option<f64> {
        let (start, end) = (*self.range.start(), *self.range.end());
        self.range.contains(&time).then(|| (time - start) as f64 / (end - start).max(1) as f64)
    }

    /// The index of the one that holds a time.
    pub fn index(&self, time: u64) -> Option<usize> {
        let count = self.counts.len();
        Some(((self.position(time)? * count as f64) as usize).min(count.checked_sub(1)?))
    }
}

impl Spread {
    /// `count` bins that hold all times, and each limit that would not squeeze those into a corner.
    pub fn bins(&self, count: usize) -> Bins {
        let is_near = |limit: &u64| limit / 8 <= self.greatest_ns;
        let limits =
            [self.lower_limit_ns, self.upper_limit_ns].into_iter().flatten().filter(is_near);
        let (start, end) = limits.fold((self.least_ns, self.greatest_ns), |(start, end), limit| {
            (start.min(limit), end.max(limit))
        });
        let margin = (end.saturating_sub(start) / 20).max(end / 1000).max(1);
        let range = start.saturating_sub(margin)..=end.saturating_add(margin);
        let mut bins = Bins { range, counts: vec![[0; 2]; count] };
        let allowed = self.lower_limit_ns.unwrap_or(0)..=self.upper_limit_ns.unwrap_or(u64::MAX);
        // Rounding may have moved an extreme, which must show where it was.
        let extremes = [self.least_ns, self.greatest_ns].map(|time| (time, 0));
        for &(time, count) in self.counts.iter().chain(&extremes) {
            if let Some(index) = bins.index(time) {
                let bin = &mut bins.counts[index][usize::from(!allowed.contains(&time))];
                *bin = bin.saturating_add(count).max(1);
            }
        }
        bins
    }

    /// Those of two runs together. Percentiles then come from the rounded times.
    pub(crate) fn merged(self, other: Self) -> Self {
        let mut times = Times::default();
        for spread in [&self, &other].into_iter().filter(|spread| spread.count > 0) {
            for &(time, count) in &spread.counts {
                times.count(time, count);
            }
            times.widen(spread.least_ns, spread.greatest_ns, spread.stopped_ns);
        }
        Self {
            lower_limit_ns: self.lower_limit_ns,
            upper_limit_ns: self.upper_limit_ns,
            ..times.spread()
        }
    }
}

impl fmt::Display for Spread {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [least, median, p99, greatest] =
            [self.least_ns, self.median_ns, self.p99_ns, self.greatest_ns]
                .map(Duration::from_nanos);
        write!(
            formatter,
            "least {least:.2?}, median {median:.2?}, 99% {p99:.2?}, greatest {greatest:.2?}, of {}",
            self.count
        )
    }
}

pub(crate) fn nanoseconds(time: Duration) -> u64 {
    time.as_nanos().try_into().unwrap_or(u64::MAX)
}

/// Gathers times for a [`Spread`], in memory that does not grow with their number.
#[derive(Debug, Default)]
pub(crate) struct Times {
    /// Exact to three digits.
    histogram: Option<Histogram<u64>>,
    /// The least and the greatest, exactly.
    extremes: Option<(u64, u64)>,
    stopped: u64,
}

impl Times {
    /// `stopped` of `time` may be our doing.
    pub fn add(&mut self, time: Duration, stopped: Duration) {
        let time = nanoseconds(time);
        self.count(time, 1);
        self.widen(time, time, nanoseconds(stopped));
    }

    fn count(&mut self, time: u64, count: u64) {
        self.histogram = self.histogram.take().or_else(|| Histogram::new(3).ok());
        if let Some(histogram) = &mut self.histogram
            && histogram.record_n(time, count).is_err()
        {
            histogram.saturating_record_n(time, count);
        }
    }

    fn widen(&mut self, least: u64, greatest: u64, stopped: u64) {
        let (lowest, highest) = self.extremes.unwrap_or((least, greatest));
        self.extremes = Some((lowest.min(least), highest.max(greatest).max(least)));
        self.stopped = self.stopped.max(stopped);
    }

    /// Without its limits.
    pub fn spread(&self) -> Spread {
        let (Some(histogram), Some((least_ns, greatest_ns))) = (&self.histogram, self.extremes)
        else {
            return Spread::default();
        };
        let within = |time: u64| time.clamp(least_ns, greatest_ns);
        let recorded =
            histogram.iter_recorded().map(|it| (it.value_iterated_to(), it.count_at_value()));
        let mut counts: Vec<_> = recorded.map(|(time, count)| (within(time), count)).collect();
        // Neighbours are joined, first those within a five-hundredth of each other, then twice that.
        for shift in (0..10).rev() {
            if counts.len() <= MAX_COUNTS {
                break;
            }
            counts.dedup_by(|later, kept| {
                let is_near = later.0 - kept.0 <= kept.0 >> shift;
                kept.1 = kept.1.saturating_add(if is_near { later.1 } else { 0 });
                is_near
            });
        }
        Spread {
            count: histogram.len(),
            least_ns,
            median_ns: within(histogram.value_at_quantile(0.5)),
            p99_ns: within(histogram.value_at_quantile(0.99)),
            greatest_ns,
            stopped_ns: self.stopped,
            counts,
            ..Spread::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extremes_are_exact_and_percentiles_close_also_after_a_merge() {
        let spread = |microseconds: std::ops::RangeInclusive<u64>| {
            let mut times = Times::default();
            microseconds
                .for_each(|it| times.add(Duration::from_nanos(it * 1000 + 1), Duration::ZERO));
            times.spread()
        };
        for (all, error) in
            [(spread(1..=10_000), 0.001), (spread(1..=4000).merged(spread(4001..=10_000)), 0.07)]
        {
            assert_eq!((all.count, all.least_ns, all.greatest_ns), (10_000, 1001, 10_000_001));
            assert!((all.median_ns as f64 / 5e6 - 1.0).abs() <= error, "{all}");
            assert!((all.p99_ns as f64 / 9.9e6 - 1.0).abs() <= error, "{all}");
            assert!(all.counts.len() <= MAX_COUNTS);
            assert_eq!(all.counts.iter().map(|(_, count)| count).sum::<u64>(), 10_000);
        }
    }
}

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{StepReport, nanoseconds};

/// The most points that a [`Plot`] has.
const MAX_POINTS: usize = 240;

/// A value over time, in memory that does not grow with the run. No extreme and no failure is lost.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Plot {
    /// The expression whose value it shows.
    pub name: String,
    /// How many readings there were.
    pub count: u64,
    /// The run is cut into spans of this many nanoseconds, and the readings in one make a point.
    pub span_ns: u64,
    /// Oldest first.
    pub points: Vec<Point>,
}

/// The readings of a value in one span of time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Point {
    /// When the first was made, in nanoseconds of the host's clock since the run began.
    pub at_ns: u64,
    /// The lowest.
    pub least: f64,
    /// The highest.
    pub greatest: f64,
    /// The latest.
    pub last: f64,
    /// The value at the first failure among them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<f64>,
}

impl StepReport {
    /// How densely it was sampled, in words.
    pub fn sampling(&self) -> Option<String> {
        let samples = crate::terminal::counted(self.samples?, "sample");
        let gap = std::time::Duration::from_nanos(self.longest_gap_ns?);
        let discarded = self.discarded_samples.filter(|&count| count > 0);
        let discarded = discarded.map(|count| format!("; {count} more decided nothing"));
        Some(format!("{samples}, at most {gap:.2?} apart{}", discarded.unwrap_or_default()))
    }
}

impl Point {
    /// Takes in a later point.
    pub fn join(&mut self, later: &Self) {
        self.least = self.least.min(later.least);
        self.greatest = self.greatest.max(later.greatest);
        self.last = later.last;
        self.failure = self.failure.or(later.failure);
    }
}

impl Plot {
    /// Adds a reading that is no older than any before it. JSON has no NaN and no infinity, so in
    /// place of those the value stays as it was.
    pub fn add(&mut self, at: Duration, value: f64, has_failed: bool) {
        let before = self.points.last().map_or(0.0, |point| point.last);
        let value = if value.is_finite() { value } else { before };
        let (at_ns, failure) = (nanoseconds(at), has_failed.then_some(value));
        let point = Point { at_ns, least: value, greatest: value, last: value, failure };
        (self.count, self.span_ns) = (self.count + 1, self.span_ns.max(1));
        match self.points.last_mut() {
            Some(last) if last.at_ns / self.span_ns == at_ns / self.span_ns => last.join(&point),
            _ => self.points.push(point),
        }
        while self.points.len() > MAX_POINTS {
            self.span_ns *= 2;
            let span = self.span_ns;
            self.points.dedup_by(|later, kept| {
                let is_near = later.at_ns / span == kept.at_ns / span;
                if is_near {
                    kept.join(later);
                }
                is_near
            });
        }
    }

    /// All its points as one.
    pub fn whole(&self) -> Option<Point> {
        let mut whole = *self.points.first()?;
        self.points.iter().for_each(|point| whole.join(point));
        Some(whole)
    }

    /// Its least, greatest and latest value in words.
    pub fn summary(&self) -> Option<String> {
        let Point { least, greatest, last, .. } = self.whole()?;
        let [least, greatest, last] = [least, greatest, last].map(Self::label);
        Some(format!("least {least}, greatest {greatest}, last {last}"))
    }

    /// A value as briefly as it can be written with six digits, or in full if it is whole.
    pub fn label(value: f64) -> String {
        let rounded: f64 = format!("{value:.5e}").parse().unwrap_or(value);
        match value.abs() {
            size if size < 1e15 && value.fract() == 0.0 => value.to_string(),
            1e-4..1e15 => rounded.to_string(),
            _ => format!("{rounded:e}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ten_million_readings_take_no_more_room_and_lose_no_extreme() {
        let mut plot = Plot::default();
        for index in 0..10_000_000_u32 {
            let value = match index {
                1_234_567 => 95.0,
                7_654_321 => -3.0,
                8_000_000 => f64::NAN,
                _ => f64::from(index % 80),
            };
            plot.add(Duration::from_micros(index.into()), value, value > 80.0);
        }
        assert!(plot.points.capacity() <= 2 * MAX_POINTS && plot.points.len() >= MAX_POINTS / 2);
        let Point { least, greatest, failure, .. } = plot.whole().unwrap();
        assert_eq!((plot.count, least, greatest, failure), (10_000_000, -3.0, 95.0, Some(95.0)));
        let failed = plot.points.iter().find(|point| point.failure.is_some()).unwrap();
        assert!((failed.at_ns..failed.at_ns + plot.span_ns).contains(&1_234_567_000));
    }

    #[test]
    fn labels_are_short() {
        let labels = [536_871_000.0, f64::from(0.1_f32), -2.5e-9, 0.0].map(Plot::label);
        assert_eq!(labels, ["536871000", "0.1", "-2.5e-9", "0"]);
    }
}

//! The geometry of the HTML report's plots and histograms, in the units of their SVG.

use std::fmt::Write;
use std::time::Duration;

use reqprobe_requirements::report::{Plot, Spread};

/// The edges of what is drawn. The labels lie around it.
pub(super) const LEFT: f64 = 72.0;
pub(super) const RIGHT: f64 = 548.0;
pub(super) const TOP: f64 = 16.0;
pub(super) const BOTTOM: f64 = 116.0;
const BINS: usize = 68;
/// A single time among millions must still show.
const LOWEST_BAR: f64 = 3.0;

/// A value over time.
pub(super) struct Curve {
    pub path: String,
    /// Where each failure lies, and what it is in words.
    pub failures: Vec<(f64, f64, String)>,
    /// The labels of the top, the bottom, the left end and the right end.
    pub labels: [String; 4],
}

pub(super) struct Histogram {
    /// The outlines of the bars of times within the limits, and of the others.
    pub paths: [String; 2],
    /// Where each limit lies, its label, and which end of that is there.
    pub limits: Vec<(f64, String, &'static str)>,
    pub labels: [String; 4],
}

fn time(nanoseconds: u64) -> String {
    format!("{:.2?}", Duration::from_nanos(nanoseconds))
}

/// `part` of the way from `start` to `end`, to a tenth of a unit.
fn between(start: f64, end: f64, part: f64) -> f64 {
    let part = if part.is_nan() { 0.5 } else { part.clamp(0.0, 1.0) };
    ((start + (end - start) * part) * 10.0).round() / 10.0
}

/// A value stays as it is until the next one, so the curve goes in steps.
pub(super) fn curve(plot: &Plot) -> Option<Curve> {
    let (whole, end) = (plot.whole()?, plot.points.last()?.at_ns);
    let (start, length) = (whole.at_ns as f64, end as f64 - whole.at_ns as f64);
    // The last value needs some room to show.
    let x = |at: u64| between(LEFT, RIGHT - 4.0, (at as f64 - start) / length.max(1.0));
    let y =
        |value: f64| between(BOTTOM, TOP, (value - whole.least) / (whole.greatest - whole.least));
    let (mut path, mut failures) =
        (format!("M{LEFT} {}", y(plot.points.first()?.last)), Vec::new());
    for point in &plot.points {
        let (x, mut levels) =
            (x(point.at_ns), Vec::from([point.least, point.greatest, point.last].map(y)));
        levels.dedup();
        let _ = write!(path, "H{x}");
        levels.iter().for_each(|level| _ = write!(path, "V{level}"));
        let words = |value| format!("failed at {} with {}", time(point.at_ns), Plot::label(value));
        failures.extend(point.failure.map(|value| (x, y(value), words(value))));
    }
    let labels =
        [Plot::label(whole.greatest), Plot::label(whole.least), time(whole.at_ns), time(end)];
    Some(Curve { path: format!("{path}H{RIGHT}"), failures, labels })
}

pub(super) fn histogram(spread: &Spread) -> Histogram {
    let bins = spread.bins(BINS);
    let most = bins.counts.iter().map(|it| it[0].saturating_add(it[1])).max().unwrap_or(0);
    let (mut paths, width) = ([String::new(), String::new()], (RIGHT - LEFT) / BINS as f64);
    for (index, counts) in bins.counts.iter().enumerate() {
        let (x, mut base) = (LEFT + width * index as f64, BOTTOM);
        for (path, &count) in paths.iter_mut().zip(counts).filter(|(_, count)| **count > 0) {
            let height = between(0.0, BOTTOM - TOP, count as f64 / most as f64).max(LOWEST_BAR);
            let _ = write!(path, "M{x} {base}v-{height}h{}v{height}z", width - 1.0);
            base -= height;
        }
    }
    let limit = |limit: Option<u64>, sign: &str, anchor| {
        let label = format!("{sign} {:?}", Duration::from_nanos(limit?));
        Some(match bins.position(limit?) {
            Some(part) => (between(LEFT, RIGHT, part), label, anchor),
            None => (RIGHT, label + " →", "end"),
        })
    };
    let limits =
        [limit(spread.lower_limit_ns, "≥", "start"), limit(spread.upper_limit_ns, "≤", "end")];
    let labels =
        [most.to_string(), "0".to_owned(), time(*bins.range.start()), time(*bins.range.end())];
    Histogram { paths, limits: limits.into_iter().flatten().collect(), labels }
}

//! Values over time, and the distributions of durations and periods, in rows of characters.

use std::time::Duration;

use ratatui::text::Span;
use reqprobe_requirements::report::{Plot, Point, Spread, StepReport};

use crate::widgets::text::{Page, faint, plain, span};
use crate::widgets::theme;

const ROWS: usize = 4;
/// A Braille character has so many dots from top to bottom, and two from side to side.
const DOTS: usize = 4;
const BARS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const INDENT: usize = 2;

pub(super) fn render(page: &mut Page, step: &StepReport) {
    step.plots.iter().for_each(|plot| _ = curve(page, plot));
    step.spreads().for_each(|(key, spread)| histogram(page, key, spread));
}

fn curve(page: &mut Page, plot: &Plot) -> Option<()> {
    let (whole, end) = (plot.whole()?, plot.points.last()?.at_ns);
    let [top, bottom] = [whole.greatest, whole.least].map(Plot::label);
    let margin = INDENT + top.len().max(bottom.len());
    let width = page.width.checked_sub(margin + 2).filter(|&width| width >= 8)?;
    // Each column of dots reaches from the value before it over all that it holds.
    let mut columns = vec![None::<Point>; 2 * width];
    for point in &plot.points {
        let part = point.at_ns.saturating_sub(whole.at_ns) as f64
            / end.saturating_sub(whole.at_ns).max(1) as f64;
        let column = &mut columns[((part * (2 * width) as f64) as usize).min(2 * width - 1)];
        column.get_or_insert(*point).join(point);
    }
    let depth = |value: f64| {
        let part = (whole.greatest - value) / (whole.greatest - whole.least);
        ((if part.is_nan() { 0.5 } else { part } * (ROWS * DOTS - 1) as f64).round() as usize)
            .min(ROWS * DOTS - 1)
    };
    let (mut cells, mut before) =
        (vec![vec![(0_u8, false); width]; ROWS], plot.points.first()?.last);
    for (x, column) in columns.into_iter().enumerate() {
        let level = Point { least: before, greatest: before, last: before, ..Point::default() };
        let Point { least, greatest, last, failure, .. } = column.unwrap_or(level);
        for y in depth(greatest.max(before))..=depth(least.min(before)) {
            cells[y / DOTS][x / 2].0 |= [[1, 2, 4, 64], [8, 16, 32, 128]][x % 2][y % DOTS];
        }
        failure.into_iter().for_each(|value| cells[depth(value) / DOTS][x / 2].1 = true);
        before = last;
    }
    page.gap();
    page.hanging(INDENT, [span(theme::BOLD, format!("  {}  ", plot.name)), faint(plot.summary()?)]);
    for (index, row) in cells.into_iter().enumerate() {
        let label = [(0, &top), (ROWS - 1, &bottom)].into_iter().find(|it| it.0 == index);
        let axis = faint(format!("{:>margin$} │", label.map_or("", |it| it.1)));
        let cell = |(dots, has_failed): (u8, bool)| match char::from_u32(0x2800 + u32::from(dots)) {
            _ if has_failed => span(theme::BAD, "✗"),
            Some(dots) if dots != '\u{2800}' => span(theme::ACCENT, dots.to_string()),
            _ => plain(" "),
        };
        page.fixed([axis].into_iter().chain(row.into_iter().map(cell)));
    }
    page.fixed([scale(margin + 2, width, whole.at_ns, end)]);
    Some(())
}

fn histogram(page: &mut Page, key: &str, spread: &Spread) {
    const HEIGHT: usize = 2;
    let width = page.width.saturating_sub(INDENT).min(60);
    let bins = spread.bins(width);
    let total = |[within, outside]: [u64; 2]| within as f64 + outside as f64;
    let most = bins.counts.iter().copied().map(total).fold(1.0, f64::max);
    let limits = [spread.lower_limit_ns, spread.upper_limit_ns].map(|it| bins.index(it?));
    page.gap();
    page.hanging(INDENT, [span(theme::BOLD, format!("  {key}  ")), faint(spread.to_string())]);
    for row in (0..HEIGHT).rev() {
        let cell = |(index, &counts): (usize, &[u64; 2])| {
            let eighths = (total(counts) / most * (8 * HEIGHT) as f64).ceil() as usize;
            match BARS[eighths.saturating_sub(8 * row).min(8)] {
                ' ' if limits.contains(&Some(index)) => span(theme::DOUBT, "┊"),
                bar => {
                    span(if counts[1] > 0 { theme::BAD } else { theme::ACCENT }, bar.to_string())
                }
            }
        };
        page.fixed([plain("  ")].into_iter().chain(bins.counts.iter().enumerate().map(cell)));
    }
    page.fixed([scale(INDENT, width, *bins.range.start(), *bins.range.end())]);
}

/// The times at the two ends of a drawing.
fn scale(indent: usize, width: usize, start: u64, end: u64) -> Span<'static> {
    let [start, end] = [start, end].map(|time| format!("{:.2?}", Duration::from_nanos(time)));
    let rest = width.saturating_sub(start.chars().count());
    faint(format!("{:indent$}{start}{end:>rest$}", ""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lone_extreme_and_a_lone_outlier_show() {
        let mut plot = Plot { name: "duty".into(), ..Plot::default() };
        for tick in 0..10_000_u32 {
            let value = if tick == 5000 { 95.0 } else { f64::from(tick / 125) };
            plot.add(Duration::from_millis(tick.into()), value, value > 80.0);
        }
        let every = Spread {
            count: 1001,
            least_ns: 10_000_000,
            greatest_ns: 14_000_000,
            lower_limit_ns: Some(9_000_000),
            upper_limit_ns: Some(11_000_000),
            counts: vec![(10_000_000, 1000), (14_000_000, 1)],
            ..Spread::default()
        };
        let step = StepReport { plots: vec![plot], every: Some(every), ..StepReport::default() };
        let mut page = Page::new(46);
        render(&mut page, &step);
        let lines: Vec<_> = page.lines.iter().map(ToString::to_string).collect();
        assert_eq!(lines[0], "  duty  least 0, greatest 95, last 79");
        assert!(
            lines[1].starts_with("  95 │") && lines[1].chars().nth(26) == Some('✗'),
            "{lines:#?}"
        );
        assert_eq!(lines[lines.len() - 2].replace(' ', ""), "┊█┊▁", "{lines:#?}");
        (0..12).for_each(|width| render(&mut Page::new(width), &step));
    }
}

//! The table that `check` prints for a protocol.

use reqprobe_requirements::protocol::{Finding, ProtocolCheck, TraceStep};
use reqprobe_requirements::terminal::{Style, counted};

use super::page::{Page, badge, column, dim, one_line, plain, styled};

const BODY: usize = 12;

/// The checks of a protocol of the requirement `id`.
pub(crate) fn render(id: &str, check: &ProtocolCheck, colour: bool) -> String {
    let mut page = Page::new(colour);
    let name =
        if check.name.is_empty() { String::new() } else { format!(": {}", one_line(&check.name)) };
    let size = dim(format!("{} explored", counted(check.states, "state")));
    let heading = plain(format!("protocol{name}"));
    page.line(
        0,
        [
            badge(check.verdict()),
            styled(Style::Bold, id),
            heading,
            size,
            dim(check.written.to_string()),
        ],
    );
    for row in &check.rows {
        let note = row.note.as_ref().map(|note| format!("({note})"));
        page.line(
            2,
            [badge(row.verdict), plain(one_line(&row.check)), dim(note.unwrap_or_default())],
        );
        row.findings.iter().for_each(|each| finding(&mut page, each));
        if row.omitted > 0 {
            page.line(BODY, [dim(format!("and {} more", row.omitted))]);
        }
    }
    if let Some(limit) = &check.unfinished {
        page.line(
            2,
            [plain(format!(
                "the check could not finish, as {limit}; narrow the ranges of its variables"
            ))],
        );
    }
    page.finish()
}

fn finding(page: &mut Page, finding: &Finding) {
    page.line(
        BODY,
        [styled(Style::Bold, one_line(&finding.message)), dim(finding.written.to_string())],
    );
    let cells = |step: &TraceStep| {
        let values: Vec<_> =
            step.values.iter().map(|(name, value)| format!("{name} = {value}")).collect();
        [
            step.number.to_string(),
            step.call.as_deref().map_or("(start)".into(), one_line),
            format!("-> {}", step.state),
            values.join(", "),
        ]
    };
    let rows: Vec<_> = finding.trace.iter().map(cells).collect();
    let widths: [_; 4] = std::array::from_fn(|index| column(rows.iter().map(|row| &row[index])));
    let mut expected = 0;
    for (step, row) in finding.trace.iter().zip(&rows) {
        if step.number > expected {
            page.line(
                BODY + 2,
                [dim(format!("... {} ...", counted(step.number - expected, "step")))],
            );
        }
        expected = step.number + 1;
        let cells = row.iter().zip(widths).map(|(cell, width)| plain(format!("{cell:width$}")));
        page.line(BODY + 2, cells.chain([dim(step.written.to_string())]));
    }
}

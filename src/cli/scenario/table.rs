//! The results for a folder or a model.

use std::fmt::Write;
use std::time::Duration;

use reqprobe_requirements::Diagnostic;
use reqprobe_requirements::report::{RequirementReport, Verdict};
use reqprobe_requirements::scenario::{Analysis, Outcome};
use reqprobe_requirements::terminal::{Style, safe_line};
use serde_json::{Value, json};

pub(super) struct Row {
    pub(super) name: String,
    /// Or why the diagram was refused.
    pub(super) analysis: Result<Analysis, Diagnostic>,
    pub(super) time: Duration,
}

impl Row {
    pub(super) fn json(&self) -> serde_json::Result<Value> {
        let mut json = match &self.analysis {
            Ok(analysis) => serde_json::to_value(analysis)?,
            Err(error) => json!({ "refused": error.to_string() }),
        };
        json["file"] = self.name.as_str().into();
        json["seconds"] = self.time.as_secs_f64().into();
        Ok(json)
    }

    pub(super) fn report(&self) -> RequirementReport {
        match &self.analysis {
            Ok(analysis) => analysis.report(&self.name),
            Err(error) => RequirementReport {
                id: self.name.clone(),
                title: format!("refused: {error}"),
                verdict: Verdict::Unknown,
                ..RequirementReport::default()
            },
        }
    }

    fn cells(&self) -> Vec<String> {
        let name = safe_line(&self.name).into_owned();
        let analysis = match &self.analysis {
            Ok(analysis) => analysis,
            Err(error) => return vec![name, format!("refused: {}", safe_line(&error.message))],
        };
        let bounded = analysis.bounded.map_or("?", |bounded| if bounded { "yes" } else { "no" });
        let states = analysis.states.map_or("?".to_owned(), |states| states.to_string());
        let verdicts = analysis.checks.iter().map(Outcome::verdict).map(str::to_owned);
        let time = format!("{:.1} ms", self.time.as_secs_f64() * 1e3);
        let facts = [name, analysis.actors.to_string(), bounded.to_owned(), states];
        facts.into_iter().chain(verdicts).chain([time]).collect()
    }
}

/// The table, what its numbered columns stand for, and the details of each diagram that needs them.
pub(super) fn render(rows: &[Row], colour: bool) -> String {
    let analyses = || rows.iter().flat_map(|row| &row.analysis);
    let checks = analyses().next().map_or(&[][..], |first| &first.checks);
    let numbers = (1..=checks.len()).map(|number| format!("check {number}"));
    let facts = ["diagram", "actors", "bounded", "states"].map(str::to_owned);
    let header: Vec<_> = facts.into_iter().chain(numbers).chain(["time".to_owned()]).collect();
    let body: Vec<_> = rows.iter().map(Row::cells).collect();
    // The last cell of a row is not padded, so a refusal widens no column.
    let mut widths = vec![0; header.len()];
    for cells in body.iter().chain([&header]) {
        for (width, cell) in widths.iter_mut().zip(&cells[..cells.len() - 1]) {
            *width = cell.chars().count().max(*width);
        }
    }
    let line = |cells: &[String]| {
        let padded = cells.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}"));
        padded.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    let mut out = Style::Bold.paint(&line(&header), colour) + "\n";
    out.extend(body.iter().map(|cells| line(cells) + "\n"));
    for (check, number) in checks.iter().zip(1..) {
        let _ = writeln!(out, "check {number}: {}", safe_line(&check.check));
    }
    for analysis in analyses()
        .filter(|it| !it.all_hold() || it.bounded != Some(true) || !it.left_out.is_empty())
    {
        let _ = write!(out, "\n{}", analysis.render(colour));
    }
    out
}

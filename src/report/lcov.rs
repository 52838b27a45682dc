//! Coverage as an LCOV trace file, in the form that `geninfo(1)` describes. A count is 1 or 0.

use std::collections::HashSet;
use std::fmt::{self, Write};

use reqprobe_requirements::report::{FileCoverage, Report, Truth, shares};
use reqprobe_requirements::terminal::safe_line;

#[derive(Debug, thiserror::Error)]
pub(crate) enum LcovError {
    #[error("no run has coverage; give --coverage to `run`, `attach` or `suite`")]
    NoCoverage,
    #[error(transparent)]
    Format(#[from] fmt::Error),
}

pub(crate) fn render(report: &Report) -> Result<String, LcovError> {
    let mut out = String::from("TN:reqprobe\n");
    for file in &report.coverage.as_ref().ok_or(LcovError::NoCoverage)?.files {
        record(&mut out, file)?;
    }
    Ok(out)
}

/// Nothing for what cannot be observed.
fn count(ran: Truth) -> Option<u8> {
    (ran != Truth::Unknown).then_some(u8::from(ran == Truth::True))
}

fn record(out: &mut String, file: &FileCoverage) -> fmt::Result {
    let [lines, functions, arms] = shares(std::slice::from_ref(file));
    if lines.observed + functions.observed == 0 {
        return Ok(());
    }
    writeln!(out, "SF:{}", safe_line(&file.path))?;

    let (mut names, mut counts) = (HashSet::new(), String::new());
    for function in &file.functions {
        let Some(count) = count(function.ran) else { continue };
        // A name ends at a comma, and must tell overloads apart.
        let mut name = safe_line(&function.name).replace(',', ";");
        if !names.insert(name.clone()) {
            write!(name, "@{}", function.line)?;
        }
        writeln!(out, "FN:{},{name}", function.line)?;
        writeln!(counts, "FNDA:{count},{name}")?;
    }
    writeln!(out, "{counts}FNF:{}\nFNH:{}", functions.observed, functions.ran)?;

    for on_line in file.branches.chunk_by(|one, other| one.line == other.line) {
        for (block, branch) in on_line.iter().enumerate() {
            let was_reached = branch.arms.iter().any(|&arm| arm != Truth::False);
            for (arm, count) in
                branch.arms.iter().enumerate().filter_map(|(at, &it)| Some((at, count(it)?)))
            {
                let count = if was_reached { count.to_string() } else { "-".to_owned() };
                writeln!(out, "BRDA:{},{block},{arm},{count}", branch.line)?;
            }
        }
    }
    writeln!(out, "BRF:{}\nBRH:{}", arms.observed, arms.ran)?;

    for (line, count) in file.lines.iter().filter_map(|(line, &ran)| Some((line, count(ran)?))) {
        writeln!(out, "DA:{line},{count}")?;
    }
    writeln!(out, "LF:{}\nLH:{}\nend_of_record", lines.observed, lines.ran)
}

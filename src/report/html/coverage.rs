//! What the page's source view is made from.
//!
//! A file is one block of text with one letter for each line, and the script lays out only the
//! lines in view. So the size of the source hardly slows the page.

use std::collections::BTreeMap;
use std::path::Path;

use reqprobe_requirements::report::{Coverage, FileCoverage, Share, Truth, shares};

/// The most lines that are shown of a file whose text is missing.
const MOST_LINES: usize = 1 << 22;

pub(super) fn shares_of(file: &FileCoverage) -> [Share; 3] {
    shares(std::slice::from_ref(file))
}

/// The folder that all the files lie in.
pub(super) fn root(coverage: &Coverage) -> &Path {
    let paths = || coverage.files.iter().map(|file| Path::new(&file.path));
    let mut folders = paths().take(1).flat_map(|first| first.ancestors().skip(1));
    folders.find(|folder| paths().all(|path| path.starts_with(folder))).unwrap_or(Path::new(""))
}

pub(super) fn relative<'a>(file: &'a FileCoverage, root: &Path) -> std::path::Display<'a> {
    let path = Path::new(&file.path);
    path.strip_prefix(root).unwrap_or(path).display()
}

/// Without carriage returns, which HTML would take for further line breaks.
pub(super) fn text(file: &FileCoverage) -> String {
    file.text.as_deref().unwrap_or_default().replace('\r', "")
}

/// For each line: `n` if it ran within a node, `r` if elsewhere, `m` if never, `u` if that cannot
/// be observed, and `.` if it has no code.
pub(super) fn marks(file: &FileCoverage) -> String {
    let mut marks = Vec::new();
    let (mut nodes, mut covered_until) = (file.nodes.iter().peekable(), 0);
    for (&line, ran) in file.lines.range(1..=MOST_LINES as u32) {
        while let Some(node) = nodes.next_if(|node| node.line <= line) {
            covered_until = covered_until.max(node.end_line);
        }
        marks.resize(line as usize - 1, '.');
        marks.push(match ran {
            Truth::True if line <= covered_until => 'n',
            Truth::True => 'r',
            Truth::False => 'm',
            Truth::Unknown => 'u',
        });
    }
    marks.into_iter().collect()
}

/// As JSON, for each line with branches: how many arms were taken, were not, and cannot be observed.
pub(super) fn arms(file: &FileCoverage) -> String {
    let of_line = |branches: &[reqprobe_requirements::report::Branch]| {
        let share: Share = branches.iter().flat_map(|branch| branch.arms.clone()).collect();
        (branches[0].line, [share.ran, share.observed - share.ran, share.unobservable])
    };
    let lines = file.branches.chunk_by(|one, other| one.line == other.line).map(of_line);
    serde_json::json!(lines.collect::<BTreeMap<_, _>>()).to_string()
}

/// As JSON, the first and last line of each node, with its requirement.
pub(super) fn nodes(file: &FileCoverage) -> String {
    let nodes = file.nodes.iter().map(|node| (node.line, node.end_line, &node.requirement));
    serde_json::json!(nodes.collect::<Vec<_>>()).to_string()
}

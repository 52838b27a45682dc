//! The tree of requirements, verifications and steps.

use std::collections::HashSet;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use reqprobe_channel::Part;
use reqprobe_requirements::report::{
    Kind, NodeText, Report, RequirementReport, StepReport, Verdict, VerificationReport,
};
use reqprobe_requirements::{Hierarchy, Place};

use crate::widgets::chrome;
use crate::widgets::field::Field;
use crate::widgets::list::{Cursor, background};
use crate::widgets::text::{self, faint, line, one_line, plain, span};
use crate::widgets::theme;

/// A requirement that lies deeper below its parents is indented no further.
const MAX_INDENTS: usize = 6;

/// Indices into a report. They sort as the rows stand.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Row {
    /// The requirement's position in the tree, and how many parents it stands below.
    position: usize,
    depth: usize,
    requirement: usize,
    verification: Option<usize>,
    step: Option<usize>,
}

/// The selected row, and below it what tells the most about its verdict.
#[derive(Clone, Copy)]
pub(super) struct Selection<'a> {
    pub requirement: &'a RequirementReport,
    pub verification: Option<&'a VerificationReport>,
    pub step: Option<&'a StepReport>,
    row: Row,
}

impl Selection<'_> {
    pub fn is_requirement(&self) -> bool {
        self.row.verification.is_none()
    }

    /// The place of the selected row in its requirement file.
    pub fn written(&self) -> Option<&Place> {
        let step = self.row.step.and(self.step).and_then(|it| it.written.as_ref());
        let verification = self.row.verification.and(self.verification);
        step.or(verification.and_then(|it| it.written.as_ref()))
            .or(self.requirement.written.as_ref())
    }
}

#[derive(Default)]
pub(super) struct Tree {
    rows: Vec<Row>,
    hierarchy: Hierarchy,
    /// The row of every requirement, shown or not.
    headings: Vec<Row>,
    pub cursor: Cursor,
    pub search: Field,
    pub verdict: Option<Verdict>,
    /// Whether requirements are folded, but for the `exceptions`. Settled when first drawn.
    folded: Option<bool>,
    exceptions: HashSet<String>,
    /// For each requirement, what a search looks through.
    words: Vec<String>,
    id_width: usize,
}

impl Tree {
    /// With the first step selected.
    pub fn new(report: &Report) -> Self {
        let mut tree = Self::default();
        tree.reload(report, None);
        tree.cursor.selected = tree.rows.iter().position(|row| row.step.is_some()).unwrap_or(0);
        tree
    }

    /// The report has other requirements now.
    pub fn reload(&mut self, report: &Report, selected: Option<Part>) {
        self.words = report.requirements.iter().map(words).collect();
        self.id_width = text::column(report.requirements.iter().map(|each| &each.id), 14);
        self.hierarchy = report.hierarchy();
        let heading = |(position, (depth, requirement))| Row {
            position,
            depth,
            requirement,
            ..Row::default()
        };
        self.headings = self.hierarchy.tree().into_iter().enumerate().map(heading).collect();
        let row = selected.and_then(|part| self.row_of(report, &part));
        self.rebuild(report, row.or(self.rows.get(self.cursor.selected).copied()));
    }

    pub fn refilter(&mut self, report: &Report) {
        self.rebuild(report, self.rows.get(self.cursor.selected).copied());
    }

    fn row_of(&self, report: &Report, part: &Part) -> Option<Row> {
        let heading =
            self.headings.iter().find(|it| report.requirements[it.requirement].id == part.id)?;
        Some(Row { verification: part.verification, step: part.step, ..*heading })
    }

    /// Whether it has verifications or parts to fold away.
    fn can_fold(&self, report: &Report, row: Row) -> bool {
        !report.requirements[row.requirement].verifications.is_empty()
            || self.headings.get(row.position + 1).is_some_and(|next| next.depth > row.depth)
    }

    fn is_folded(&self, id: &str) -> bool {
        self.folded.unwrap_or(false) != self.exceptions.contains(id)
    }

    fn rebuild(&mut self, report: &Report, selected: Option<Row>) {
        let search = self.search.text().to_lowercase();
        let mut rows = Vec::new();
        // The depth of the folded requirement whose parts are being passed over. A filter looks into all.
        let mut folded_at = None;
        for &heading in &self.headings {
            let (requirement, words) =
                (&report.requirements[heading.requirement], &self.words[heading.requirement]);
            if folded_at.is_some_and(|depth| heading.depth > depth && !self.is_filtered()) {
                continue;
            }
            folded_at = self.is_folded(&requirement.id).then_some(heading.depth);
            if self.verdict.is_some_and(|verdict| verdict != requirement.verdict)
                || !(search.is_empty() || search.split_whitespace().all(|it| words.contains(it)))
            {
                continue;
            }
            let row = |verification, step| Row { verification, step, ..heading };
            rows.push(row(None, None));
            if folded_at.is_some() {
                continue;
            }
            for (index, verification) in requirement.verifications.iter().enumerate() {
                rows.extend((!is_one_row(verification)).then(|| row(Some(index), None)));
                rows.extend((0..verification.steps.len()).map(|step| row(Some(index), Some(step))));
            }
        }
        // The same row, or else the nearest one above it within its requirement.
        let selected = selected.unwrap_or_default();
        let after = rows.partition_point(|row| *row <= selected);
        let above = after.checked_sub(1).filter(|&at| rows[at].requirement == selected.requirement);
        self.cursor.selected = above.unwrap_or(if after < rows.len() { after } else { 0 });
        self.rows = rows;
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_filtered(&self) -> bool {
        self.verdict.is_some() || !self.search.text().is_empty()
    }

    pub fn clear_filters(&mut self, report: &Report) {
        self.search.set("");
        self.verdict = None;
        self.refilter(report);
    }

    pub fn part(&self, report: &Report) -> Option<Part> {
        let Row { requirement, verification, step, .. } = *self.rows.get(self.cursor.selected)?;
        Some(Part { id: report.requirements.get(requirement)?.id.clone(), verification, step })
    }

    pub fn selection<'a>(&self, report: &'a Report) -> Option<Selection<'a>> {
        let row = *self.rows.get(self.cursor.selected)?;
        let requirement = report.requirements.get(row.requirement)?;
        let verification = match row.verification {
            Some(index) => requirement.verifications.get(index),
            None => requirement.verifications.iter().rev().max_by_key(|each| each.verdict),
        };
        let step = verification.and_then(|verification| match row.step {
            Some(index) => verification.steps.get(index),
            None => verification.steps.iter().rev().max_by_key(|each| each.verdict),
        });
        Some(Selection { requirement, verification, step, row })
    }

    /// Selects `part`, unfolding it and its parents and dropping a filter that hides it.
    pub fn reveal(&mut self, report: &Report, part: &Part) {
        let Some(row) = self.row_of(report, part) else { return };
        let upwards =
            std::iter::successors(Some(row.requirement), |&at| self.hierarchy.first_parent(at));
        let ids = upwards.map(|at| &report.requirements[at].id);
        Vec::from_iter(ids.filter(|id| self.is_folded(id)))
            .into_iter()
            .for_each(|id| self.toggle(id));
        self.rebuild(report, Some(row));
        if self.rows.get(self.cursor.selected).is_none_or(|it| it.requirement != row.requirement) {
            self.search.set("");
            self.verdict = None;
            self.rebuild(report, Some(row));
        }
    }

    fn toggle(&mut self, id: &str) {
        if !self.exceptions.remove(id) {
            self.exceptions.insert(id.to_owned());
        }
    }

    /// Folds or unfolds the selected requirement. `None` does whichever it is not. To fold what is shut selects its parent.
    pub fn fold(&mut self, report: &Report, folded: Option<bool>) {
        let Some(part) = self.part(report) else { return };
        if folded == Some(true) && part.verification.is_some() {
            return self.reveal(report, &Part { id: part.id, ..Part::default() });
        }
        let row = self.rows[self.cursor.selected];
        let is_shut = self.is_folded(&part.id) || !self.can_fold(report, row);
        if let Some(parent) =
            self.hierarchy.first_parent(row.requirement).filter(|_| folded == Some(true) && is_shut)
        {
            return self.reveal(
                report,
                &Part { id: report.requirements[parent].id.clone(), ..Part::default() },
            );
        }
        if folded != Some(self.is_folded(&part.id)) {
            self.toggle(&part.id);
            self.refilter(report);
        }
    }

    pub fn fold_all(&mut self, report: &Report, folded: bool) {
        self.folded = Some(folded);
        self.exceptions.clear();
        // The selection moves up to the root that is about to hide it.
        let selected = self.rows.get(self.cursor.selected).copied();
        let root = selected.filter(|row| folded && row.depth > 0 && !self.is_filtered());
        let root =
            root.and_then(|row| self.headings[..row.position].iter().rfind(|it| it.depth == 0));
        self.rebuild(report, root.copied().or(selected));
    }

    pub fn draw(
        &mut self,
        report: &Report,
        removed: &HashSet<String>,
        has_focus: bool,
        area: Rect,
        buffer: &mut Buffer,
    ) {
        let search = (!self.search.text().is_empty()).then(|| format!("/{}", self.search.text()));
        let filters =
            [self.verdict.map(|verdict| format!("only {}", theme::name(verdict))), search];
        let filters: Vec<_> = filters.into_iter().flatten().collect();
        let area = chrome::pane("Requirements", &filters.join(", "), has_focus, area, buffer);
        if self.folded.is_none() {
            let selected = self.part(report);
            self.fold_all(report, self.rows.len() > usize::from(area.height));
            selected.inspect(|part| self.reveal(report, part));
        }
        if self.rows.is_empty() {
            let why =
                if self.is_filtered() { "None fits. Esc shows all." } else { "There are none." };
            return chrome::put(line([faint(why)]), area, buffer);
        }
        let mut cursor = std::mem::take(&mut self.cursor);
        cursor.draw(self.rows.len(), background(has_focus), area, buffer, |index| {
            let row = self.rows[index];
            let (mut left, right) = self.describe(row, report, removed).unwrap_or_default();
            left.spans.insert(0, plain("  ".repeat(row.depth.min(MAX_INDENTS))));
            text::spread(left, right, area.width.into())
        });
        self.cursor = cursor;
    }

    fn describe(
        &self,
        row: Row,
        report: &Report,
        removed: &HashSet<String>,
    ) -> Option<(Line<'static>, Line<'static>)> {
        let requirement = report.requirements.get(row.requirement)?;
        let Some(index) = row.verification else {
            let fold = match self.is_folded(&requirement.id) {
                _ if !self.can_fold(report, row) => "  ",
                true => "▸ ",
                false => "▾ ",
            };
            let id = text::padded(&requirement.id, self.id_width);
            let left = [
                faint(fold),
                theme::symbol(requirement.verdict),
                span(theme::of(requirement.verdict).bold(), id),
                plain(format!(" {}", one_line(&requirement.title))),
            ];
            let marks = [
                requirement.suspect.as_ref().map(|_| span(theme::DOUBT, " suspect")),
                removed.contains(&requirement.id).then(|| span(theme::DOUBT, " probes out")),
            ];
            return Some((line(left), line(marks.into_iter().flatten())));
        };
        let verification = requirement.verifications.get(index)?;
        let heading = |name: Vec<Span<'static>>| {
            let colon = if verification.name.is_empty() { "" } else { ":" };
            let kind = faint(format!("{}{colon} ", verification.kind));
            line([plain("    "), theme::symbol(verification.verdict), kind].into_iter().chain(name))
        };
        let name = vec![plain(one_line(&verification.name))];
        let Some(number) = row.step else { return Some((heading(name), Line::default())) };
        let step = verification.steps.get(number)?;
        if is_one_row(verification) {
            let name = if verification.name.is_empty() { node(&step.node) } else { name };
            return Some((heading(name), counts(step)));
        }
        let label = match (&step.label, verification.kind) {
            (Some(label), kind) if kind != Kind::Steps => span(theme::ACCENT, format!("{label} ")),
            _ => faint(format!("{} ", number + 1)),
        };
        let left = [plain("      "), theme::symbol(step.verdict), label];
        Some((line(left.into_iter().chain(node(&step.node))), counts(step)))
    }
}

fn is_one_row(verification: &VerificationReport) -> bool {
    verification.kind == Kind::Contract && verification.steps.len() == 1
}

fn words(requirement: &RequirementReport) -> String {
    let mut words = vec![&*requirement.id, &requirement.title];
    words.extend(requirement.description.as_deref());
    for verification in &requirement.verifications {
        words.push(&verification.name);
        for NodeText { function, at, line, writes, .. } in
            verification.steps.iter().map(|it| &it.node)
        {
            words.extend([function, at, line, writes].into_iter().filter_map(Option::as_deref));
        }
    }
    words.join("\n").to_lowercase()
}

/// What is written there, and faintly the function that holds it.
pub(super) fn node(node: &NodeText) -> Vec<Span<'static>> {
    let Some(at) = &node.at else { return vec![plain(node.to_string())] };
    let nth = node.nth.map(|nth| format!(" #{nth}")).unwrap_or_default();
    vec![
        plain(one_line(at)),
        faint(format!("{nth} in {}", node.function.as_deref().unwrap_or("?"))),
    ]
}

fn counts(step: &StepReport) -> Line<'static> {
    let counts = [
        (step.failures, "✗", theme::BAD),
        (step.unknowns, "?", theme::DOUBT),
        (step.entered, "×", theme::FAINT),
    ];
    let shown = counts.into_iter().filter(|(count, ..)| *count > 0);
    line(shown.map(|(count, sign, style)| span(style, format!(" {count}{sign}"))))
}

//! A parent takes the worst of its own verifications and its children.

use serde::{Deserialize, Serialize};

use super::{Report, RequirementReport, Verdict};
use crate::Hierarchy;

/// A requirement that is a part of another.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Child {
    /// Its id.
    pub id: String,
    /// Its verdict, with those of its own children.
    pub verdict: Verdict,
}

impl Report {
    /// Which of its requirements is a part of which.
    pub fn hierarchy(&self) -> Hierarchy {
        let requirements = self.requirements.iter();
        Hierarchy::new(
            requirements.map(|it| (it.id.as_str(), it.parents.iter().map(String::as_str))),
        )
    }

    /// Each requirement with its depth, below its first parent and otherwise in the order of the files.
    pub fn tree(&self) -> Vec<(usize, &RequirementReport)> {
        self.hierarchy()
            .tree()
            .into_iter()
            .map(|(depth, at)| (depth, &self.requirements[at]))
            .collect()
    }

    /// Gives each parent its children and its verdict. This can be done again after any verdict has changed.
    pub fn roll_up(&mut self) {
        if self.requirements.iter().all(|it| it.parents.is_empty() && it.children.is_empty()) {
            return;
        }
        let hierarchy = self.hierarchy();
        let verdicts = hierarchy
            .rolled_up(self.requirements.iter().map(RequirementReport::own_verdict).collect());
        for (at, &verdict) in verdicts.iter().enumerate() {
            let child =
                |&at: &usize| Child { id: self.requirements[at].id.clone(), verdict: verdicts[at] };
            let children = hierarchy.children(at).iter().map(child).collect();
            (self.requirements[at].verdict, self.requirements[at].children) = (verdict, children);
        }
    }

    /// The same, for a report that is being made.
    #[must_use]
    pub fn rolled_up(mut self) -> Self {
        self.roll_up();
        self
    }
}

impl Hierarchy {
    /// The verdict of each requirement, given those of their own verifications.
    pub fn rolled_up(&self, mut verdicts: Vec<Verdict>) -> Vec<Verdict> {
        for at in self.children_first() {
            let of_children =
                Verdict::of_children(self.children(at).iter().map(|&child| verdicts[child]));
            verdicts[at] = verdicts[at].max(of_children);
        }
        verdicts
    }
}

impl Verdict {
    /// The worst of them. An unlinked child beside a linked one counts as pending, since the whole is not shown yet.
    fn of_children(verdicts: impl Iterator<Item = Self> + Clone) -> Self {
        match Self::worst(verdicts.clone()) {
            Self::Passed if verdicts.into_iter().any(|it| it == Self::Unlinked) => Self::Pending,
            worst => worst,
        }
    }
}

impl RequirementReport {
    /// Its verdict without its children.
    pub fn own_verdict(&self) -> Verdict {
        match self.children.is_empty() {
            true => self.verdict,
            false => Verdict::worst(self.verifications.iter().map(|it| it.verdict)),
        }
    }

    /// The children that keep it from passing, the worst first.
    pub fn wanting_children(&self) -> Vec<&Child> {
        let any_is_linked = self.children.iter().any(|it| it.verdict != Verdict::Unlinked);
        let mut wanting: Vec<_> = self
            .children
            .iter()
            .filter(|it| any_is_linked && it.verdict != Verdict::Passed)
            .collect();
        wanting.sort_by_key(|child| std::cmp::Reverse(child.verdict));
        wanting
    }
}

#[cfg(test)]
mod tests {
    use super::super::VerificationReport;
    use super::Verdict::*;
    use super::*;

    /// Each requirement is its id, the ids of its parents, and its own verdict.
    fn report(requirements: &[(char, &str, Verdict)]) -> Report {
        let requirement = |&(id, parents, verdict): &(char, &str, Verdict)| RequirementReport {
            id: id.into(),
            parents: parents.chars().map(String::from).collect(),
            verdict,
            verifications: Vec::from_iter(
                (verdict != Unlinked).then(|| VerificationReport { verdict, ..Default::default() }),
            ),
            ..Default::default()
        };
        Report {
            requirements: requirements.iter().map(requirement).collect(),
            ..Default::default()
        }
        .rolled_up()
    }

    #[test]
    fn a_parent_takes_the_worst_and_an_unlinked_child_beside_a_linked_one_is_pending() {
        for (own, a, b, expected) in [
            (Unlinked, Passed, Passed, Passed),
            (Unlinked, Unlinked, Unlinked, Unlinked),
            (Passed, Unlinked, Unlinked, Passed),
            (Unlinked, Passed, Unlinked, Pending),
            (Passed, Passed, Unlinked, Pending),
            (Passed, Unknown, Unlinked, Unknown),
            (Unknown, Failed, Passed, Failed),
            (Failed, Passed, Passed, Failed),
        ] {
            let report =
                report(&[('a', "P", a), ('T', "", Unlinked), ('P', "T", own), ('b', "P?", b)]);
            let verdicts = [1, 2].map(|at| report.requirements[at].verdict);
            assert_eq!(verdicts, [expected; 2], "{own} with {a} and {b}");
            assert_eq!(report.exit_status() == 0, expected == Passed);
        }
    }

    #[test]
    fn a_parent_recovers_with_its_child() {
        let mut report = report(&[('P', "", Unlinked), ('a', "P", Pending)]);
        report.requirements[1].verdict = Passed;
        assert_eq!(report.rolled_up().requirements[0].verdict, Passed);
    }

    #[test]
    fn a_child_of_two_counts_for_both_and_stands_below_the_first() {
        let report = report(&[
            ('c', "BA", Failed),
            ('A', "", Passed),
            ('B', "", Passed),
            ('d', "c", Passed),
            ('e', "B", Passed),
        ]);
        let rows =
            report.tree().into_iter().map(|(depth, it)| format!("{depth}{} {}", it.id, it.verdict));
        assert_eq!(
            Vec::from_iter(rows),
            ["0A failed", "0B failed", "1c failed", "2d passed", "1e passed"]
        );
    }

    #[test]
    fn a_saved_cycle_or_a_long_chain_loses_no_requirement() {
        assert_eq!(
            report(&[('a', "b", Passed), ('b', "a", Failed), ('c', "c", Passed)]).tree().len(),
            3
        );
        let link = |at: usize| RequirementReport {
            id: at.to_string(),
            parents: vec![(at + 1).to_string()],
            verdict: if at == 0 { Failed } else { Passed },
            ..Default::default()
        };
        let chain = Report { requirements: (0..50_000).map(link).collect(), ..Default::default() }
            .rolled_up();
        assert_eq!((chain.tally().failed, chain.tree().len()), (50_000, 50_000));
    }
}

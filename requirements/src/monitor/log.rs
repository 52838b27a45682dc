use std::collections::VecDeque;

use crate::report::Evidence;

const FIRST: usize = 3;
const LATEST: usize = 2;

/// The kinds of evidence, which are kept apart so that a flood of one cannot push out another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum EvidenceKind {
    Held,
    /// False, but no failure: a step's `pre`.
    Waited,
    Unknown,
    Failed,
}

impl EvidenceKind {
    /// Whether the `count`th observation is worth gathering. Any may turn out to be the latest, but gathering is slow,
    /// so the gaps grow with the count: the cost is logarithmic.
    fn samples(self, count: u64) -> bool {
        let gap = match self {
            Self::Failed if count <= 1024 => 1,
            Self::Failed => count.next_power_of_two() / 128,
            _ if count <= 8 => 1,
            _ => count.next_power_of_two(),
        };
        count.is_multiple_of(gap)
    }
}

/// The first and the latest few observations.
#[derive(Debug, Default)]
pub(crate) struct Log {
    counts: [u64; 4],
    by_kind: [VecDeque<(u64, Evidence)>; 4],
    gathered: u64,
}

impl Log {
    /// Notes an observation, and calls `gather` if it is to be kept.
    pub fn offer(&mut self, kind: EvidenceKind, gather: impl FnOnce() -> Evidence) {
        self.counts[kind as usize] += 1;
        if kind.samples(self.counts[kind as usize]) {
            self.keep(kind, gather());
        }
    }

    pub fn keep(&mut self, kind: EvidenceKind, evidence: Evidence) {
        let kept = &mut self.by_kind[kind as usize];
        if kept.len() == FIRST + LATEST {
            kept.remove(FIRST);
        }
        self.gathered += 1;
        kept.push_back((
            self.gathered,
            Evidence { failure: kind == EvidenceKind::Failed, ..evidence },
        ));
    }

    /// Oldest first.
    pub fn evidence(&self) -> Vec<Evidence> {
        let mut kept: Vec<_> = self.by_kind.iter().flatten().collect();
        kept.sort_by_key(|(order, _)| order);
        kept.into_iter().map(|(_, evidence)| evidence.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flood(kind: EvidenceKind, count: u64) -> (u64, Vec<u64>) {
        let (mut log, mut gathered) = (Log::default(), 0);
        for execution in 1..=count {
            log.offer(kind, || {
                gathered += 1;
                Evidence { execution: Some(execution), ..Evidence::default() }
            });
        }
        (gathered, log.evidence().iter().filter_map(|evidence| evidence.execution).collect())
    }

    #[test]
    fn keeps_the_first_and_the_latest_failures() {
        assert_eq!(flood(EvidenceKind::Failed, 1000).1, [1, 2, 3, 999, 1000]);
    }

    #[test]
    fn a_million_observations_are_cheap() {
        let (gathered, kept) = flood(EvidenceKind::Failed, 1_000_000);
        assert!(gathered < 2000 && kept.len() == 5 && kept[4] > 980_000, "{gathered} {kept:?}");
        assert!(flood(EvidenceKind::Held, 1_000_000).0 < 30);
    }
}

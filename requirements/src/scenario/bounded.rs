//! Finds the loops in which groups of actors can drift apart.
//!
//! A loop drifts if its actors can be split in two so that some turns use both sides and no message
//! crosses. One split is judged in one pass over the body. The search places one actor at a time and
//! gives up a partial split as soon as it cannot succeed.

use serde::Serialize;

use super::diagram::{Actors, Branch, Diagram, Part, members};
use crate::{Limit, Place};

/// Visits to messages, over all loops of a diagram.
const MAX_WORK: usize = 200_000_000;

/// A loop that makes its diagram unbounded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct DriftingLoop {
    /// Its line.
    #[serde(rename = "loop")]
    pub place: Place,
    /// That line's text.
    pub text: String,
    /// Groups of actors that can turn without ever waiting for one another.
    pub groups: Vec<Vec<String>>,
    #[serde(skip)]
    pub(super) branch: usize,
}

pub(super) fn drifting_loops(diagram: &Diagram) -> Result<Vec<DriftingLoop>, Limit> {
    let mut loops = Vec::new();
    diagram.root.walk(&mut |part| {
        if let Part::Loop { branch, body } = part {
            loops.push((*branch, body));
        }
    });
    // A loop that comes before a `break` is in the diagram twice.
    loops.sort_by_key(|(branch, _)| *branch);
    loops.dedup_by_key(|(branch, _)| *branch);
    let mut search = Search { diagram, work: 0 };
    let mut drifting = Vec::new();
    for (branch, body) in loops {
        if let Some(split) = search.split(body, &placing_order(diagram, body), Split::default())? {
            let Branch { text, span, .. } = &diagram.branches[branch];
            let groups = search.groups(body, split);
            drifting.push(DriftingLoop {
                place: span.place(),
                text: text.clone(),
                groups: groups.into_iter().map(|group| diagram.names_of(group)).collect(),
                branch,
            });
        }
    }
    Ok(drifting)
}

/// Hubs first, then those who talk most to the actors before them, so that bad splits fail early.
fn placing_order(diagram: &Diagram, body: &Part) -> Vec<usize> {
    let mut pairs: Vec<_> = body.sites().into_iter().map(|site| diagram.actors_at(site)).collect();
    pairs.sort_unstable();
    pairs.dedup();
    let (all, mut placed) = (pairs.iter().fold(0, |all, pair| all | pair), 0);
    std::iter::from_fn(|| {
        let next = members(all & !placed).max_by_key(|actor| {
            let own = pairs.iter().filter(|&pair| pair >> actor & 1 == 1);
            (own.clone().filter(|&pair| pair & placed != 0).count(), own.count())
        })?;
        placed |= 1 << next;
        Some(next)
    })
    .collect()
}

#[derive(Clone, Copy, Default)]
struct Split {
    left: Actors,
    right: Actors,
}

const LEFT: u8 = 1;
const RIGHT: u8 = 2;

struct Search<'a> {
    diagram: &'a Diagram,
    work: usize,
}

impl Search<'_> {
    fn split(&mut self, body: &Part, open: &[usize], split: Split) -> Result<Option<Split>, Limit> {
        if self.work > MAX_WORK {
            return Err(Limit::Splits);
        }
        if self.sides(body, split) != Some(LEFT | RIGHT) {
            return Ok(None);
        }
        let Some((actor, open)) = open.split_first() else { return Ok(Some(split)) };
        let found = self.split(body, open, Split { left: split.left | 1 << actor, ..split })?;
        // The sides are alike, so the first actor need only be tried on one.
        if found.is_some() || split.left == 0 {
            return Ok(found);
        }
        self.split(body, open, Split { right: split.right | 1 << actor, ..split })
    }

    /// The sides that executions of `part` may use without crossing; `None` if each one crosses.
    fn sides(&mut self, part: &Part, split: Split) -> Option<u8> {
        self.work += 1;
        match part {
            Part::Message(site) => {
                let actors = self.diagram.actors_at(*site);
                match (actors & split.left != 0, actors & split.right != 0) {
                    (true, true) => None,
                    (true, false) => Some(LEFT),
                    (false, true) => Some(RIGHT),
                    (false, false) => Some(LEFT | RIGHT),
                }
            }
            Part::Sequence(parts) | Part::Par(parts) => {
                parts.iter().try_fold(0, |sides, part| Some(sides | self.sides(part, split)?))
            }
            Part::Alt(parts) => {
                parts.iter().filter_map(|part| self.sides(part, split)).reduce(|a, b| a | b)
            }
            Part::Loop { body, .. } => self.sides(body, split).or(Some(0)),
            Part::Critical { body, .. } => self.sides(body, split),
        }
    }

    /// The connected groups among the messages that can occur without crossing.
    fn groups(&mut self, body: &Part, split: Split) -> Vec<Actors> {
        let mut groups: Vec<Actors> = Vec::new();
        let mut open = vec![body];
        while let Some(part) = open.pop() {
            if self.sides(part, split).is_none() {
                continue;
            }
            open.extend(part.children());
            if let Part::Message(site) = part {
                let actors = self.diagram.actors_at(*site);
                let met = groups.extract_if(.., |group| *group & actors != 0);
                let joined = met.fold(actors, |all, group| all | group);
                groups.push(joined);
            }
        }
        groups.sort_unstable_by_key(|group| group.trailing_zeros());
        groups
    }
}

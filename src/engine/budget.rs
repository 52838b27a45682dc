//! Whether what must be armed at once fits a chip's few comparators, and how to split it if not.

use std::collections::BTreeSet;

use reqprobe_probes::address::Address;
use reqprobe_probes::placement::Role;
use reqprobe_probes::target::Target;
use reqprobe_requirements::Diagnostic;
use reqprobe_requirements::monitor::Wants;
use reqprobe_requirements::report::Kind;

use super::Engine;
use super::check::Check;

type Addresses = BTreeSet<u64>;

/// The breakpoints of one watch.
struct Need {
    entries: Addresses,
    /// Those of each copy of the node, which stand only while that copy is open.
    exits: Vec<Addresses>,
}

/// Watches of which one is armed at a time: a list of steps, or else a single watch.
type Turns = Vec<Need>;

impl Engine {
    /// Refuses requirements that the target cannot watch all at once.
    pub fn check_budget(&self, target: &dyn Target) -> Result<(), Diagnostic> {
        let Some(budget) = target.breakpoint_budget() else { return Ok(()) };
        let turns_of = |entry| {
            let checks = self.dispatcher.checks().iter().filter(|check| check.entry == entry);
            checks.flat_map(|check| self.turns(check, target)).collect::<Vec<_>>()
        };
        let requirements = self.requirements.iter().enumerate();
        let requirements: Vec<_> = requirements
            .map(|(index, entry)| (entry.heading.id.as_str(), turns_of(Some(index))))
            .filter(|(_, turns)| !turns.is_empty())
            .collect();
        conflict(&requirements, &turns_of(None), budget).map_or(Ok(()), Err)
    }

    fn turns(&self, check: &Check, target: &dyn Target) -> Vec<Turns> {
        let watches = check.monitor.watches();
        let needs = watches.iter().zip(&check.nodes).map(|(watch, nodes)| {
            let mut need = Need { entries: Addresses::new(), exits: Vec::new() };
            for &node in nodes {
                let (mut exits, mut is_waiting) = (Addresses::new(), false);
                for probe in &self.watcher.instance(node).probes {
                    let address = probe.address.0;
                    match probe.role {
                        _ if !target.takes_from_budget(Address(address)) => {}
                        Role::Approach | Role::LoopBack | Role::Enter => {
                            need.entries.extend([address])
                        }
                        _ => exits.extend([address]),
                    }
                    // After a tail call, the caller's call and its return take the exits' place.
                    is_waiting |= probe.role == Role::TailCall;
                }
                exits.extend((is_waiting && exits.len() < 2).then_some(u64::MAX));
                need.exits.extend(watch.follows.then_some(exits));
            }
            need
        });
        // With `per`, each object is at a step of its own.
        let mut questions = watches.iter().flat_map(|watch| &watch.questions);
        if check.kind == Kind::Steps
            && !questions.any(|asked| matches!(asked.wants, Wants::Identity))
        {
            vec![needs.collect()]
        } else {
            needs.map(|need| vec![need]).collect()
        }
    }
}

/// The most breakpoints that stand at once, if one node is open at a time. Whether nodes nest shows
/// only in the run, where a breakpoint too many makes its verdict unknown.
fn demand(all: &[&Turns]) -> usize {
    let fixed = all.iter().filter(|turns| turns.len() == 1).flat_map(|turns| turns.iter());
    let fixed: Addresses = fixed.flat_map(|need| &need.entries).copied().collect();
    let dearest = |turns: &&'_ Turns| {
        let entries = turns.iter().map(|need| &need.entries - &fixed);
        entries.max_by_key(Addresses::len).unwrap_or_default()
    };
    let dearest: Vec<_> = all.iter().map(dearest).collect();
    let mut most = 0;
    for (index, turns) in all.iter().enumerate() {
        let others = dearest.iter().enumerate().filter(|(other, _)| *other != index);
        let others: Addresses =
            others.flat_map(|(_, entries)| entries).chain(&fixed).copied().collect();
        for need in turns.iter() {
            let armed = &others | &need.entries;
            let exits = need.exits.iter().map(|exits| exits.difference(&armed).count());
            most = most.max(armed.len() + exits.max().unwrap_or(0));
        }
    }
    most
}

/// Stubs belong to every run, whatever `--only` picks.
fn conflict(
    requirements: &[(&str, Vec<Turns>)],
    stubs: &[Turns],
    budget: usize,
) -> Option<Diagnostic> {
    let demand_of = |chosen: &[usize]| {
        demand(
            &chosen
                .iter()
                .flat_map(|&index| &requirements[index].1)
                .chain(stubs)
                .collect::<Vec<_>>(),
        )
    };
    let all: Vec<_> = (0..requirements.len()).collect();
    let total = demand_of(&all);
    if total <= budget {
        return None;
    }
    let (mut runs, mut help) = (Vec::<Vec<usize>>::new(), Vec::new());
    let mut message =
        format!("{total} breakpoints must stand at once, and the chip has {budget} to give");
    for (index, (id, _)) in requirements.iter().enumerate() {
        let alone = demand_of(&[index]);
        message += &format!("\n{id} needs {alone}");
        let fits =
            |run: &&mut Vec<usize>| demand_of(&[run.as_slice(), &[index]].concat()) <= budget;
        if alone > budget {
            help.push(format!(
                "{id} does not fit even alone: divide it, or name fewer functions in it"
            ));
        } else if let Some(run) = runs.iter_mut().find(fits) {
            run.push(index);
        } else {
            runs.push(vec![index]);
        }
    }
    if !stubs.is_empty() {
        message += &format!("\neach of these includes {} for the stubs", demand_of(&[]));
    }
    if !runs.is_empty() {
        help.push("verify them in separate runs, which `reqprobe report` can merge:".to_owned());
    }
    let only = |&index: &usize| format!("--only {}", requirements[index].0);
    help.extend(runs.iter().map(|run| run.iter().map(only).collect::<Vec<_>>().join(" ")));
    Some(Diagnostic::error(message).maybe_help((!help.is_empty()).then(|| help.join("\n"))))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn need(entries: &[u64], exits: &[u64]) -> Need {
        Need {
            entries: entries.iter().copied().collect(),
            exits: vec![exits.iter().copied().collect()],
        }
    }

    #[test]
    fn steps_take_turns_and_addresses_are_shared() {
        let steps: Turns = (0..20).map(|step| need(&[step], &[step + 1])).collect();
        assert_eq!(demand(&[&steps]), 2);
        let contract = vec![need(&[100], &[101, 102])];
        assert_eq!(demand(&[&contract, &contract]), 3);
        assert_eq!(demand(&[&steps, &contract]), 4);
    }

    #[test]
    fn a_conflict_comes_with_a_split_that_fits() {
        let watch = |entries: &[u64]| vec![vec![need(entries, &[])]];
        let requirements = [
            ("A", watch(&[1, 2])),
            ("B", watch(&[3, 4])),
            ("C", watch(&[1])),
            ("D", watch(&[5, 6, 7])),
        ];
        assert_eq!(conflict(&requirements, &[], 7), None);
        let help = conflict(&requirements, &watch(&[9]), 3).unwrap().help.unwrap();
        assert!(help.starts_with("D does not fit even alone"), "{help}");
        assert!(help.ends_with("\n--only A --only C\n--only B"), "{help}");
    }
}

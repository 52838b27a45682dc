//! Whether what must be armed at once fits a chip's few comparators, and how to split it if not.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use reqprobe_probes::address::Address;
use reqprobe_probes::placement::Role;
use reqprobe_probes::target::{Extent, Target, WatchLimits};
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

struct Needs<'a> {
    requirements: Vec<(&'a str, Vec<Turns>)>,
    /// They belong to every run, whatever `--only` picks.
    stubs: Vec<Turns>,
    budget: usize,
    /// The places that are watched, each with the index of its requirement.
    places: Vec<(Option<usize>, Extent)>,
    limits: WatchLimits,
}

impl Engine {
    /// Refuses requirements that the target cannot watch all at once.
    pub fn check_budget(&self, target: &dyn Target) -> Result<(), Diagnostic> {
        self.check_watchpoints(target.watch_limits())?;
        self.needs(target).and_then(|needs| needs.conflict()).map_or(Ok(()), Err)
    }

    /// The ids of the requirements for each of several runs, if that is what it takes to fit them.
    pub fn passes(&self, target: &dyn Target) -> Option<Vec<Vec<String>>> {
        let needs = self.needs(target)?;
        let (runs, unfit) = needs.divide();
        let ids = |run: Vec<&str>| run.into_iter().map(str::to_owned).collect();
        (runs.len() > 1 && unfit.is_empty()).then(|| runs.into_iter().map(ids).collect())
    }

    fn needs(&self, target: &dyn Target) -> Option<Needs<'_>> {
        let budget = target.breakpoint_budget()?;
        let turns_of = |entry| {
            let checks = self.dispatcher.checks().iter().filter(|check| check.entry == entry);
            checks.flat_map(|check| self.turns(check, target)).collect::<Vec<_>>()
        };
        let requirements = self.requirements.iter().enumerate();
        let requirements =
            requirements.map(|(index, entry)| (entry.heading.id.as_str(), turns_of(Some(index))));
        let main = self.awaited_main().filter(|_| !target.joined_late());
        let main = main.map(|main| vec![Need { entries: [main.0].into(), exits: Vec::new() }]);
        let stubs = turns_of(None).into_iter().chain(main).collect();
        let limits = target.watch_limits().unwrap_or(WatchLimits::NONE);
        let places = self.watched_places(limits).into_iter().map(|it| (it.check.entry, it.extent));
        let (requirements, places) = (requirements.collect(), places.collect());
        Some(Needs { requirements, stubs, budget, places, limits })
    }

    fn turns(&self, check: &Check, target: &dyn Target) -> Vec<Turns> {
        let watches = check.monitor.watches();
        let needs = watches.iter().zip(&check.nodes).map(|(watch, nodes)| {
            let mut need = Need { entries: Addresses::new(), exits: Vec::new() };
            for &node in nodes {
                let (mut exits, mut tail_call) = (Addresses::new(), None);
                for probe in &self.watcher.instance(node).probes {
                    let address = probe.address.0;
                    match probe.role {
                        _ if !target.takes_from_budget(Address(address)) => {}
                        Role::Approach | Role::LoopBack | Role::Enter => {
                            need.entries.extend([address])
                        }
                        _ => exits.extend([address]),
                    }
                    // The return from a poll takes one more.
                    exits.extend((probe.role == Role::Resume).then_some(!address));
                    // After a tail call, the caller's call and its return take the exits' place.
                    tail_call = tail_call.or((probe.role == Role::TailCall).then_some(!address));
                }
                exits.extend(tail_call.filter(|_| exits.len() < 2));
                need.exits.extend((watch.follows && watch.node.is_code()).then_some(exits));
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

/// No fewer than the most breakpoints that stand at once, however the nodes nest.
fn nested_demand(all: &[&Turns]) -> usize {
    let of = |need: &'_ Need| -> Addresses {
        need.exits.iter().flatten().chain(&need.entries).copied().collect()
    };
    let (single, lists): (Vec<&Turns>, _) = all.iter().partition(|turns| turns.len() == 1);
    let fixed: Addresses = single.into_iter().flatten().flat_map(of).collect();
    let dearest = |turns: &Turns| turns.iter().map(|it| of(it).difference(&fixed).count()).max();
    fixed.len() + lists.into_iter().filter_map(dearest).sum::<usize>()
}

impl<'a> Needs<'a> {
    /// What the requirements at these indices need, with the stubs.
    fn of(&self, chosen: impl IntoIterator<Item = usize>) -> Vec<&Turns> {
        let own = chosen.into_iter().flat_map(|index| &self.requirements[index].1);
        own.chain(&self.stubs).collect()
    }

    fn has_watchpoints_for(&self, chosen: &[usize]) -> bool {
        let own =
            self.places.iter().filter(|(index, _)| index.is_none_or(|it| chosen.contains(&it)));
        self.limits.blocks(&Vec::from_iter(own.map(|it| it.1))).len() <= self.limits.count
    }

    /// The ids for runs in which no requirement can take a comparator or a watchpoint that another needs, and the
    /// ids that do not fit even alone.
    fn divide(&self) -> (Vec<Vec<&'a str>>, Vec<&'a str>) {
        let (mut runs, mut unfit) = (Vec::<Vec<usize>>::new(), Vec::new());
        let mut indices: Vec<_> = (0..self.requirements.len()).collect();
        // Placing the large ones first leaves fewer runs.
        indices.sort_by_cached_key(|&index| Reverse(nested_demand(&self.of([index]))));
        for index in indices {
            let fits = |run: &&mut Vec<usize>| {
                let joined = [run.as_slice(), &[index]].concat();
                let is_free = self.requirements[index].1.is_empty();
                self.has_watchpoints_for(&joined)
                    && (is_free || nested_demand(&self.of(joined)) <= self.budget)
            };
            if demand(&self.of([index])) > self.budget || !self.has_watchpoints_for(&[index]) {
                unfit.push(index);
            } else if let Some(run) = runs.iter_mut().find(fits) {
                run.push(index);
            } else {
                runs.push(vec![index]);
            }
        }
        runs.iter_mut().chain([&mut unfit]).for_each(|indices| indices.sort());
        runs.sort();
        let ids = |run: &Vec<usize>| run.iter().map(|&index| self.requirements[index].0).collect();
        (runs.iter().map(ids).collect(), ids(&unfit))
    }

    fn conflict(&self) -> Option<Diagnostic> {
        let (total, budget) = (demand(&self.of(0..self.requirements.len())), self.budget);
        if total <= budget {
            return None;
        }
        let mut message =
            format!("{total} breakpoints must stand at once, and the chip has {budget} to give");
        for (index, (id, turns)) in self.requirements.iter().enumerate() {
            if !turns.is_empty() {
                message += &format!("\n{id} needs {}", demand(&self.of([index])));
            }
        }
        if !self.stubs.is_empty() {
            message +=
                &format!("\neach of these includes {} for stubs and `main`", demand(&self.of([])));
        }
        let (runs, unfit) = self.divide();
        let too_large =
            |id| format!("{id} does not fit even alone: divide it, or name fewer functions in it");
        let mut help: Vec<_> = unfit.iter().map(too_large).collect();
        if !runs.is_empty() {
            let who = if unfit.is_empty() { "--passes verifies them" } else { "verify the others" };
            help.push(format!("{who} in these runs, which `reqprobe report` can also merge:"));
        }
        let only = |id: &&str| format!("--only {id}");
        help.extend(runs.iter().map(|run| run.iter().map(only).collect::<Vec<_>>().join(" ")));
        Some(Diagnostic::error(message).maybe_help((!help.is_empty()).then(|| help.join("\n"))))
    }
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

    fn of_code(
        requirements: Vec<(&str, Vec<Turns>)>,
        stubs: Vec<Turns>,
        budget: usize,
    ) -> Needs<'_> {
        Needs { requirements, stubs, budget, places: Vec::new(), limits: WatchLimits::NONE }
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
        let needs = |stubs, budget| {
            let all = [("A", &[1, 2][..]), ("B", &[3, 4]), ("C", &[1]), ("D", &[5, 6, 7])];
            of_code(all.map(|(id, at)| (id, watch(at))).into(), stubs, budget)
        };
        assert_eq!(needs(Vec::new(), 7).conflict(), None);
        let help = needs(watch(&[9]), 3).conflict().unwrap().help.unwrap();
        assert!(help.starts_with("D does not fit even alone"), "{help}");
        assert!(help.ends_with("\n--only A --only C\n--only B"), "{help}");
    }

    #[test]
    fn nodes_that_may_nest_get_runs_of_their_own() {
        let follow = |entry, exit| vec![vec![need(&[entry], &[exit])]];
        let requirements = vec![("A", follow(1, 2)), ("UNLINKED", Vec::new()), ("B", follow(3, 4))];
        let needs = of_code(requirements, Vec::new(), 3);
        assert_eq!(needs.conflict(), None);
        assert_eq!(needs.divide().0, [vec!["A", "UNLINKED"], vec!["B"]]);
    }
}

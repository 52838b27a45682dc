//! What a guarded copy logged, as contracts that hold only if every probe fires at the right moment.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Write};

use serde_json::Value;

use super::template::Mark;
use super::{Language, Node, Program};

/// Longer lists are not checked.
const LONGEST_LIST: usize = 150;

#[derive(Default)]
struct Log {
    entries: Vec<Moment>,
    exits: Vec<Moment>,
}

struct Moment {
    ticks: u64,
    /// That of `a` on entering, and of the node's variable on leaving.
    value: u64,
    level: u64,
}

pub struct Truth<'p> {
    program: &'p Program,
    logs: Vec<Log>,
    /// One in so many nodes gets contracts.
    pub stride: usize,
    /// The numbers of the nodes that are verified, if not all are.
    sample: Option<BTreeSet<usize>>,
}

/// How the nodes that ran came out. A node that never ran counts only if it is wrong.
#[derive(Default)]
pub struct Tally {
    pub exact: usize,
    /// Those of which only the entries are exact, and those that are seen in part.
    pub only_entered: usize,
    pub one_sided: usize,
    /// By kind, how many nodes had each of their conditions known, of how many.
    pub shares: BTreeMap<&'static str, (usize, usize)>,
    /// By reason, the nodes that were refused.
    pub refused: BTreeMap<String, Vec<String>>,
    pub wrong: Vec<String>,
}

fn one_of(term: &str, values: impl Iterator<Item = u64>) -> String {
    let values: BTreeSet<u64> = values.collect();
    if (1..=LONGEST_LIST).contains(&values.len()) {
        format!("({term}) in {:?}", Vec::from_iter(values))
    } else {
        "true".into()
    }
}

impl<'p> Truth<'p> {
    /// `output` is what the guarded copy printed.
    pub fn new(program: &'p Program, output: &str) -> Self {
        let mut logs: Vec<Log> = program.nodes.iter().map(|_| Log::default()).collect();
        for line in output.lines() {
            if let [event, node, ticks, value, ref rest @ ..] =
                line.split(' ').collect::<Vec<_>>()[..]
            {
                let log = &mut logs[node.parse::<usize>().unwrap()];
                let list = if event == "e" { &mut log.entries } else { &mut log.exits };
                let [ticks, value, level] =
                    [ticks, value, rest.first().unwrap_or(&"0")].map(|it| it.parse().unwrap());
                list.push(Moment { ticks, value, level });
            }
        }
        Self { program, logs, stride: 1, sample: None }
    }

    /// For a slow machine: at most `count` nodes, spread evenly over those that ran only a few times.
    pub fn sampled(self, count: usize) -> Self {
        let is_rare = |number: &usize| (1..=6).contains(&self.logs[*number].entries.len());
        let rare: Vec<_> = (0..self.logs.len()).filter(is_rare).collect();
        let sample = rare.iter().copied().step_by(rare.len().div_ceil(count).max(1)).collect();
        Self { sample: Some(sample), ..self }
    }

    /// Only the nodes whose text starts so, of which one must have run.
    pub fn starting_with(self, start: &str) -> Self {
        let fits =
            |number: &usize| self.program.text(&self.program.nodes[*number]).starts_with(start);
        let sample: BTreeSet<_> = (0..self.logs.len()).filter(fits).collect();
        assert!(sample.iter().any(|&it| !self.logs[it].entries.is_empty()), "no `{start}` ran");
        Self { sample: Some(sample), ..self }
    }

    /// Each contract's id, its node, and whether it names that by its line. Markers do not show expressions.
    fn contracts(&self) -> impl Iterator<Item = (String, &Node, &Log, bool)> {
        let nodes = self.program.nodes.iter().zip(&self.logs).enumerate();
        let nodes =
            nodes.filter(|(number, _)| self.sample.as_ref().is_none_or(|it| it.contains(number)));
        let nodes = nodes
            .filter(|(_, (node, _))| !self.program.logs_values || node.mark != Mark::Expression);
        nodes.step_by(self.stride).flat_map(|(number, (node, log))| {
            let by_line = (number % 3 == 0 && self.program.fills_a_line(node))
                .then(|| (format!("line-{number}"), node, log, true));
            std::iter::once((format!("node-{number}"), node, log, false)).chain(by_line)
        })
    }

    /// A requirement file for the plain program, whose source is called `file`.
    pub fn requirements(&self, file: &str, checks_variables: bool) -> String {
        let mut text = String::new();
        for (id, node, log, by_line) in self.contracts() {
            let selector = if by_line {
                format!("line = \"{file}:{}\"", self.program.position(node).0)
            } else {
                self.program.selector(node)
            };
            let mut pre = one_of(
                "$calls * 1000000 + TICKS",
                log.entries.iter().zip(1..).map(|(it, call)| call * 1_000_000 + it.ticks),
            );
            let mut post = one_of("TICKS", log.exits.iter().map(|it| it.ticks));
            if checks_variables && node.mark == Mark::Function {
                pre = format!("{pre} && {}", one_of("a", log.entries.iter().map(|it| it.value)));
            }
            if let Some(variable) = node.variable.as_ref().filter(|_| checks_variables) {
                post =
                    format!("{post} && {}", one_of(variable, log.exits.iter().map(|it| it.value)));
            }
            writeln!(text, "[[requirement]]\nid = \"{id}\"\ncontract = [{{ {selector}, pre = \"{pre}\", post = \"{post}\", throws = \"true\" }}]").unwrap();
            if checks_variables {
                continue;
            }
            let mut add = |kind: &str, conditions: String| {
                writeln!(text, "[[requirement]]\nid = \"{id}-{kind}\"\ncontract = [{{ {selector}, {conditions} }}]").unwrap();
            };
            add("entry", "pre = \"true\"".to_owned());
            // These hold of any part of the executions too.
            let with_ticks = |term: &str, moments: &[Moment], value: fn(&Moment) -> u64| {
                let pairs = moments.iter().map(|it| (it.ticks << 32) + value(it));
                one_of(&format!("TICKS * 4294967296 + {term}"), pairs)
            };
            if self.program.logs_values && !by_line && !log.entries.is_empty() {
                // The main contract says nothing of a node that is seen in part, whose `$calls` is unknown.
                let [pre, post] = [&log.entries, &log.exits].map(|it| with_ticks("0", it, |_| 0));
                add("order", format!("pre = \"{pre}\", post = \"{post}\""));
                let [pre, post] =
                    [&log.entries, &log.exits].map(|it| with_ticks("LEVEL", it, |it| it.level));
                add("memory", format!("pre = \"{pre}\", post = \"{post}\""));
                let post =
                    node.variable.as_ref().map(|name| with_ticks(name, &log.exits, |it| it.value));
                // A guard in Rust logs `a` only for a function, since a closure may not have it.
                let logs_a = self.program.language != Language::Rust || node.mark == Mark::Function;
                let pre = with_ticks("a", if logs_a { &log.entries } else { &[] }, |it| it.value);
                add(
                    "variables",
                    format!("pre = \"{pre}\", post = \"{}\"", post.as_deref().unwrap_or("true")),
                );
            }
        }
        text
    }

    /// Compares the JSON report of a run with the truth. `build` names the build in messages.
    pub fn judge(&self, report: &Value, build: &str, tally: &mut Tally) {
        let requirements = report["requirements"].as_array().unwrap().iter();
        let by_id: BTreeMap<_, _> =
            requirements.map(|it| (it["id"].as_str().unwrap(), it)).collect();
        for (id, node, log, by_line) in self.contracts() {
            let (requirement, beside) = (by_id[&*id], |kind| by_id.get(&*format!("{id}-{kind}")));
            let step = &requirement["verifications"][0]["steps"][0];
            let count = |key: &str| step[key].as_u64().unwrap_or(0) as usize;
            let (line, column) = self.program.position(node);
            let text: String = self
                .program
                .text(node)
                .split_whitespace()
                .collect::<Vec<_>>()
                .join(" ")
                .chars()
                .take(70)
                .collect();
            let name = format!("{build} {id} {}:{line}:{column} `{text}`", node.function);
            let (entered, left) = (log.entries.len(), log.exits.len());
            let found = [count("entered"), count("left"), count("thrown"), count("failures")];
            let is_elsewhere = !by_line
                && node.mark != Mark::Function
                && !step["location"]
                    .as_str()
                    .is_some_and(|at| at.ends_with(&format!(":{line}:{column}")));
            let is_one_sided = beside("entry").is_some_and(|it| it["verdict"] == "unknown");
            let lacks_exits = beside("entry").is_some() && count("unknowns") > 0 && found[1] < left;
            for kind in ["order", "memory", "variables"].into_iter().filter(|_| found[0] > 0) {
                let Some(verdict) = beside(kind).map(|it| &it["verdict"]) else { continue };
                tally
                    .wrong
                    .extend((verdict == "failed").then(|| format!("{name}: a value in {kind}")));
                if !is_one_sided && !lacks_exits {
                    tally.count(kind, verdict == "passed");
                }
            }
            if entered > 0 && node.mark != Mark::Expression && beside("entry").is_some() {
                let [entries, exits] = match node.mark {
                    Mark::Function => ["function entries", "function exits"],
                    _ => ["statement entries", "statement exits"],
                };
                tally.count(entries, !is_one_sided);
                tally.count(exits, !is_one_sided && !lacks_exits);
                let is_bare_jump = ["break;", "continue;", "return;"].contains(&&*text);
                if node.mark != Mark::Function && !is_bare_jump {
                    tally
                        .count("statement exits but for bare jumps", !is_one_sided && !lacks_exits);
                }
                // Only the helpers and `f0` are there to be inlined.
                match node.mark {
                    Mark::Function if node.function.starts_with('h') || node.function == "f0" => {
                        tally.count("small functions seen", found[0] > 0)
                    }
                    Mark::Function => {}
                    _ => tally.count("statements seen", found[0] > 0),
                }
            }
            if requirement["verdict"] == "unknown" && found == [0; 4] {
                let reason = step["reason"].as_str().expect("a refusal has a reason");
                if entered > 0 {
                    tally
                        .refused
                        .entry(reason.split([';', '`']).next().unwrap().to_owned())
                        .or_default()
                        .push(name);
                }
            } else if is_one_sided && found[0] <= entered && found[1] <= left && !is_elsewhere {
                tally.one_sided += 1;
            } else if lacks_exits && [found[0], found[3]] == [entered, 0] && !is_elsewhere {
                tally.only_entered += 1;
            } else if found != [entered, left, entered - left, 0] || is_elsewhere {
                tally.wrong.push(format!("{name}: entered {entered} and left {left}, but [entered, left, thrown, failures] = {found:?}"));
            } else if count("unknowns") > 0 {
                tally
                    .refused
                    .entry("counted exactly, but a condition was unknown".into())
                    .or_default()
                    .push(name);
            } else {
                tally.exact += usize::from(entered > 0);
            }
        }
    }
}

impl Tally {
    fn count(&mut self, kind: &'static str, is_known: bool) {
        let (known, all) = self.shares.entry(kind).or_default();
        (*known, *all) = (*known + usize::from(is_known), *all + 1);
    }

    pub fn percent(&self, kind: &str) -> f64 {
        100.0 * self.shares[kind].0 as f64 / self.shares[kind].1 as f64
    }

    pub fn executed(&self) -> usize {
        self.exact
            + self.only_entered
            + self.one_sided
            + self.wrong.len()
            + self.refused.values().map(Vec::len).sum::<usize>()
    }

    pub fn percent_exact(&self) -> f64 {
        100.0 * self.exact as f64 / self.executed().max(1) as f64
    }
}

/// The precision is the number of examples for each reason.
impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "{} executed nodes, {:.1}% exact, {} wrong",
            self.executed(),
            self.percent_exact(),
            self.wrong.len()
        )?;
        if !self.shares.is_empty() {
            writeln!(f, "  {} only entered, {} seen in part", self.only_entered, self.one_sided)?;
        }
        for (kind, (_, all)) in &self.shares {
            writeln!(f, "  {kind}: {:.1}% of {all}", self.percent(kind))?;
        }
        let examples = f.precision().unwrap_or(0);
        for (reason, nodes) in &self.refused {
            writeln!(f, "  {} refused: {reason}", nodes.len())?;
            nodes.iter().take(examples).try_for_each(|node| writeln!(f, "      {node}"))?;
        }
        self.wrong.iter().try_for_each(|node| writeln!(f, "  WRONG {node}"))
    }
}

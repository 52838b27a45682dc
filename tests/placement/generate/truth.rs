//! What a guarded copy logged, as contracts that hold only if every probe fires at the right moment.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Write};

use serde_json::Value;

use super::template::Mark;
use super::{Node, Program};

/// Longer lists are not checked.
const LONGEST_LIST: usize = 150;

#[derive(Default)]
struct Log {
    /// `TICKS` and the value at each entry.
    entries: Vec<(u64, u64)>,
    exits: Vec<(u64, u64)>,
}

pub struct Truth<'p> {
    program: &'p Program,
    logs: Vec<Log>,
}

/// How the nodes that ran came out. A node that never ran counts only if it is wrong.
#[derive(Default)]
pub struct Tally {
    pub exact: usize,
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
            if let [event, node, ticks, value] = line.split(' ').collect::<Vec<_>>()[..] {
                let log = &mut logs[node.parse::<usize>().unwrap()];
                let list = if event == "e" { &mut log.entries } else { &mut log.exits };
                list.push((ticks.parse().unwrap(), value.parse().unwrap()));
            }
        }
        Self { program, logs }
    }

    /// Each contract's id, its node, and whether it names that by its line.
    fn contracts(&self) -> impl Iterator<Item = (String, &Node, &Log, bool)> {
        let nodes = self.program.nodes.iter().zip(&self.logs).enumerate();
        nodes.flat_map(|(number, (node, log))| {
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
                log.entries.iter().zip(1..).map(|((ticks, _), call)| call * 1_000_000 + ticks),
            );
            let mut post = one_of("TICKS", log.exits.iter().map(|(ticks, _)| *ticks));
            if checks_variables && node.mark == Mark::Function {
                pre = format!(
                    "{pre} && {}",
                    one_of("a", log.entries.iter().map(|(_, value)| *value))
                );
            }
            if let Some(variable) = node.variable.as_ref().filter(|_| checks_variables) {
                post = format!(
                    "{post} && {}",
                    one_of(variable, log.exits.iter().map(|(_, value)| *value))
                );
            }
            writeln!(text, "[[requirement]]\nid = \"{id}\"\ncontract = [{{ {selector}, pre = \"{pre}\", post = \"{post}\", throws = \"true\" }}]").unwrap();
        }
        text
    }

    /// Compares the JSON report of a run with the truth. `build` names the build in messages.
    pub fn judge(&self, report: &Value, build: &str, tally: &mut Tally) {
        for ((id, node, log, by_line), requirement) in
            self.contracts().zip(report["requirements"].as_array().unwrap())
        {
            assert_eq!(requirement["id"], id);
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
            if requirement["verdict"] == "unknown" && found == [0; 4] {
                let reason = step["reason"].as_str().expect("a refusal has a reason");
                if entered > 0 {
                    tally
                        .refused
                        .entry(reason.split([';', '`']).next().unwrap().to_owned())
                        .or_default()
                        .push(name);
                }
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
    pub fn executed(&self) -> usize {
        self.exact + self.wrong.len() + self.refused.values().map(Vec::len).sum::<usize>()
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
        let examples = f.precision().unwrap_or(0);
        for (reason, nodes) in &self.refused {
            writeln!(f, "  {} refused: {reason}", nodes.len())?;
            nodes.iter().take(examples).try_for_each(|node| writeln!(f, "      {node}"))?;
        }
        self.wrong.iter().try_for_each(|node| writeln!(f, "  WRONG {node}"))
    }
}

//! The nodes that none of a suite's programs has had so far.

use std::collections::HashSet;
use std::path::PathBuf;

use reqprobe_requirements::model::{Node, RequirementFile};
use reqprobe_requirements::monitor::{self, Watch};
use reqprobe_requirements::{Diagnostic, Span};

use crate::bind::{Link, Program, ProgramFile, Scope};
use crate::engine::{Engine, Options};

/// In how many programs a near miss is looked for.
const MOST_ASKED: usize = 16;
/// How many nodes a note names.
const NAMED: usize = 5;

const WAY_OUT: &str =
    "check the name, and that the command runs a program that uses it and has debug information";

pub(super) struct Missing(Vec<Node>);

fn is_same(one: &Span, other: &Span) -> bool {
    one.range() == other.range() && one.file().path() == other.file().path()
}

impl Missing {
    pub fn new(files: &[RequirementFile]) -> Self {
        let monitors = files.iter().flat_map(|file| {
            let requirements = file.requirements.iter();
            let own =
                requirements.flat_map(|it| monitor::for_requirement(file, it, &mut Vec::new()));
            own.chain(file.stubs.iter().map(monitor::for_stub))
        });
        let mut nodes: Vec<_> = monitors
            .flat_map(|it| Vec::from_iter(it.watches().iter().map(|watch| watch.node.clone())))
            .collect();
        // Several monitors may share an event.
        nodes.sort_by_cached_key(|node| node.span.place());
        nodes.dedup_by(|one, other| is_same(&one.span, &other.span));
        Self(nodes)
    }

    pub fn nodes(&self) -> Vec<Node> {
        self.0.clone()
    }

    /// Strikes out the nodes that the program of `engine` has.
    pub fn note(&mut self, engine: &Engine) {
        let found = engine.links().filter(|(_, link)| !self.0.is_empty() && !link.is_absent());
        let found: HashSet<_> = found.map(|(watch, _)| watch.node.span.place()).collect();
        self.0.retain(|node| !found.contains(&node.span.place()));
    }

    /// An error for each, with what the latest of `programs` that comes near it has to say.
    pub fn errors(&self, programs: &[PathBuf], options: &Options) -> Vec<Diagnostic> {
        let mut helps = vec![None; self.0.len()];
        for path in programs.iter().rev().take(MOST_ASKED) {
            let file = ProgramFile { path: path.clone(), loaded_libraries: None };
            if helps.contains(&None)
                && let Ok(mut program) = Program::open(file, options.placing())
            {
                for (help, node) in helps.iter_mut().zip(&self.0).filter(|(it, _)| it.is_none()) {
                    *help = near_miss(node, &mut program);
                }
            }
        }
        let error = |(node, help): (&Node, Option<String>)| {
            Diagnostic::error(format!("no program that the command started has {node}"))
                .at(&node.span)
                .help(help.unwrap_or_else(|| WAY_OUT.to_owned()))
        };
        self.0.iter().zip(helps).map(error).collect()
    }

    pub fn note_for_report(&self) -> Option<String> {
        let named: Vec<_> = self.0.iter().take(NAMED).map(ToString::to_string).collect();
        let more = if self.0.len() > NAMED { ", and more" } else { "" };
        named.first()?;
        Some(format!("no program that was verified has {}{more}", named.join(", ")))
    }
}

fn near_miss(node: &Node, program: &mut Program) -> Option<String> {
    let (scope, mut faults) = (Scope { requirement: String::new() }, Vec::new());
    let links = Link::all(&[Watch::new(node)], &scope, program, &mut faults);
    let of_fault = faults.into_iter().find_map(|it| Some(format!("{}; {}", it.message, it.help?)));
    let why = of_fault.or_else(|| links.first()?.doubts.first().cloned())?;
    Some(format!("in {}, {why}", program.name()))
}

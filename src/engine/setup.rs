//! Reads the requirements and binds them to the program, before anything runs.

use std::collections::HashSet;
use std::path::PathBuf;

use reqprobe_probes::placement;
use reqprobe_probes::watch::Watcher;
use reqprobe_requirements::model::RequirementFile;
use reqprobe_requirements::monitor::{self, Monitor, Watch};
use reqprobe_requirements::{Diagnostic, Hierarchy, Loaded, did_you_mean, load};
use serde::{Deserialize, Serialize};

use super::check::Check;
use super::dispatch::Dispatcher;
use super::{Coverage, Engine, Entry, PadState, Probes, Tests};
use crate::bind::{Link, Program, ProgramFile, Scope};
use crate::provenance;

/// A name that a program lacks is sought in all its files, which takes long. After so many
/// verifications with errors, the rest would tell little more.
const MOST_REFUSED: usize = 100;

/// Gives the links of one monitor's watches, as [`Link::all`] does.
pub(super) type Linker<'a> =
    &'a mut dyn FnMut(&[Watch], &Scope, &mut Program, &mut Vec<Diagnostic>) -> Vec<Link>;

/// What to verify, and how.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Options {
    pub requirements: Vec<PathBuf>,
    pub only: Vec<String>,
    pub trust_optimised: bool,
    pub source_map: Vec<(PathBuf, PathBuf)>,
    pub allow_changes: bool,
    pub probes: Probes,
    /// Whether requirements that do not fit a chip at once may be divided into several runs.
    pub may_divide: bool,
    /// Whether to find out which code runs.
    pub coverage: bool,
}

impl Options {
    /// How nodes are to be placed.
    pub fn placing(&self) -> placement::Options {
        let (trust_optimised, source_map) = (self.trust_optimised, self.source_map.clone());
        placement::Options { trust_optimised, source_map }
    }

    /// Whether the files ask for samples and nothing else, so that the target need never stop.
    pub fn has_only_samples(&self) -> bool {
        let (files, mut monitors) = (self.load().files, Vec::new());
        for file in &files {
            let of_requirement = |it| monitor::for_requirement(file, it, &mut Vec::new());
            monitors.extend(file.requirements.iter().flat_map(of_requirement));
            monitors.extend(file.stubs.iter().map(monitor::for_stub));
        }
        are_only_samples(monitors.iter().map(Box::as_ref))
    }

    /// Reads the files, and keeps the requirements that were asked for with all their parts.
    pub fn load(&self) -> Loaded {
        let mut loaded = load(&self.requirements);
        if self.only.is_empty() {
            return loaded;
        }
        let ids = || {
            loaded
                .files
                .iter()
                .flat_map(|file| &file.requirements)
                .map(|requirement| &requirement.id.value)
        };
        let missing =
            self.only.iter().filter(|&wanted| ids().all(|id| id != wanted)).map(|wanted| {
                let help = did_you_mean(wanted, ids())
                    .unwrap_or_else(|| "`reqprobe list` shows them all".to_owned());
                Diagnostic::error(format!("there is no requirement `{wanted}`")).help(help)
            });
        loaded.diagnostics.extend(missing);
        let all = || loaded.requirements().map(|(_, requirement)| requirement);
        let mut kept: Vec<_> = all().map(|it| self.only.contains(&it.id)).collect();
        Hierarchy::of(all()).spread_downwards(&mut kept);
        let mut kept = kept.into_iter();
        for file in &mut loaded.files {
            let others = file.requirements.extract_if(.., |_| !kept.next().unwrap_or_default());
            let faults: Vec<_> = others.flat_map(|requirement| requirement.faults).collect();
            loaded.diagnostics.retain(|diagnostic| !faults.contains(diagnostic));
        }
        loaded
    }
}

impl Engine {
    /// Gives an engine and warnings, or every error at once.
    pub fn new(
        options: &Options,
        program: Result<ProgramFile, Diagnostic>,
    ) -> Result<(Self, Vec<Diagnostic>), Vec<Diagnostic>> {
        Self::with_files(options.load(), options, program)
    }

    pub(super) fn with_files(
        Loaded { files, diagnostics }: Loaded,
        options: &Options,
        program: Result<ProgramFile, Diagnostic>,
    ) -> Result<(Self, Vec<Diagnostic>), Vec<Diagnostic>> {
        let program = match program.and_then(|file| Program::open(file, options.placing())) {
            Ok(program) => program,
            Err(fault) => return Err([fault].into_iter().chain(diagnostics).collect()),
        };
        let (mut engine, warnings) =
            Self::assemble(&files, diagnostics, options, program, &mut Link::all)?;
        engine.coverage = options.coverage.then(Coverage::default);
        engine.requirement_files = provenance::of_requirements(&files);
        Ok((engine, warnings))
    }

    pub(super) fn assemble(
        files: &[RequirementFile],
        mut diagnostics: Vec<Diagnostic>,
        options: &Options,
        program: Program,
        link: Linker,
    ) -> Result<(Self, Vec<Diagnostic>), Vec<Diagnostic>> {
        let mut engine = Self {
            program,
            requirements: Vec::new(),
            dispatcher: Dispatcher::default(),
            watcher: Watcher::default(),
            libraries_seen: HashSet::new(),
            pad_state: PadState::new(options.probes),
            data: Default::default(),
            program_has_run: false,
            notes: Vec::new(),
            tests: Tests::default(),
            coverage: None,
            requirement_files: Vec::new(),
        };
        let (mut refused, mut passed_over) = (0, 0);
        let link: Linker = &mut |watches, scope, program, faults| {
            if refused == MOST_REFUSED {
                passed_over += 1;
                return vec![Link::default(); watches.len()];
            }
            let known = faults.len();
            let links = link(watches, scope, program, faults);
            refused += usize::from(faults[known..].iter().any(Diagnostic::is_error));
            links
        };
        for file in files {
            engine.add_file(file, options.allow_changes, link, &mut diagnostics);
        }
        engine.dispatcher.settle(&mut engine.watcher);
        let mut diagnostics = in_reading_order(diagnostics);
        if passed_over > 0 {
            let message = format!(
                "{MOST_REFUSED} verifications do not fit the program, so the other {passed_over} were not looked at"
            );
            diagnostics.push(Diagnostic::error(message).help("is it the right program?"));
        }
        if diagnostics.iter().any(Diagnostic::is_error) {
            Err(diagnostics)
        } else {
            Ok((engine, diagnostics))
        }
    }

    /// As [`Options::has_only_samples`].
    pub fn has_only_samples(&self) -> bool {
        are_only_samples(self.dispatcher.checks().iter().map(|check| &*check.monitor))
    }

    fn add_file(
        &mut self,
        file: &RequirementFile,
        allow_changes: bool,
        link: Linker,
        faults: &mut Vec<Diagnostic>,
    ) {
        let mut add =
            |engine: &mut Self, monitor: Box<dyn Monitor>, id: &str, entry, faults: &mut Vec<_>| {
                if !allow_changes {
                    faults.extend(changes_in(&*monitor));
                }
                let scope = Scope { requirement: id.to_owned() };
                let links = link(monitor.watches(), &scope, &mut engine.program, faults);
                engine.dispatcher.add(Check::new(monitor, scope, links, entry), &mut engine.watcher)
            };
        for requirement in &file.requirements {
            let entry = Some(self.requirements.len());
            let monitors = monitor::for_requirement(file, requirement, faults).into_iter();
            let checks = monitors
                .map(|monitor| add(self, monitor, &requirement.id, entry, faults))
                .collect();
            self.requirements.push(Entry { heading: requirement.report(Vec::new()), checks });
        }
        for stub in &file.stubs {
            add(self, monitor::for_stub(stub), "", None, faults);
        }
    }
}

fn are_only_samples<'a>(monitors: impl Iterator<Item = &'a dyn Monitor>) -> bool {
    let mut watches = monitors.flat_map(Monitor::watches).peekable();
    watches.peek().is_some() && watches.all(|watch| watch.node.interval().is_some())
}

/// An error for each place where the monitor would change the target or run code in it.
pub(super) fn changes_in(monitor: &dyn Monitor) -> Vec<Diagnostic> {
    let mut faults = Vec::new();
    for watch in monitor.watches() {
        if watch.changes_target() {
            faults.push(
                Diagnostic::error("this would change a target that reqprobe did not start")
                    .at(&watch.node.span),
            );
        }
        for question in watch.questions.iter().filter(|question| question.condition.has_query()) {
            let fault = Diagnostic::error(
                "this would call a function in a target that reqprobe did not start",
            );
            faults.push(fault.at(&question.condition.text.span));
        }
    }
    faults.into_iter().map(|fault| fault.help("pass --allow-changes if that is safe")).collect()
}

/// Sorted by place, and each once although several monitors share an event.
pub(super) fn in_reading_order(mut diagnostics: Vec<Diagnostic>) -> Vec<Diagnostic> {
    let mut seen = HashSet::new();
    diagnostics.retain(|diagnostic| seen.insert(diagnostic.clone()));
    diagnostics.sort_by_cached_key(|each| {
        each.place.as_ref().map(|place| (place.file.clone(), place.line, place.column))
    });
    diagnostics
}

//! Verifies every program that a command starts and that has any of the nodes.
//!
//! Each start of such a program, with the copies that it forks, is a run of its own with an
//! [`Engine`] of its own. Their reports are merged as `reqprobe report` would merge them.

mod missing;
mod programs;
mod project;
mod results;
#[cfg_attr(not(target_os = "linux"), path = "starts/elsewhere.rs")]
mod starts;

use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;
use std::time::{Duration, Instant};

use reqprobe_probes::target::{End, Module, SpaceId, Stop, Target, TargetError, Thread};
use reqprobe_requirements::model::RequirementFile;
use reqprobe_requirements::report::{Checksum, Report};
use reqprobe_requirements::{Diagnostic, Loaded, monitor};

use crate::engine::{Coverage, Engine, Options, Outer, record_end};
use crate::project::folder::Folder;
use crate::provenance;
use missing::Missing;
use programs::Programs;
use results::Results;
use starts::Starts;

pub(crate) struct Suite {
    files: Rc<[RequirementFile]>,
    options: Options,
    programs: Programs,
    starts: Starts,
    /// The spaces whose start has been noted. A bystander is heard of again at each library that it loads.
    started: HashSet<SpaceId>,
    coverage: Option<Coverage>,
    running: Vec<Engine>,
    results: Results,
    missing: Missing,
    /// Why executions of any node may have gone unseen.
    escapes: BTreeSet<String>,
}

impl Suite {
    /// Gives a suite and warnings, or every error that shows without a program. The programs whose
    /// names are in `ignored` are left alone.
    pub fn new(
        options: Options,
        ignored: Vec<String>,
    ) -> Result<(Self, Vec<Diagnostic>), Vec<Diagnostic>> {
        let Loaded { files, mut diagnostics } = options.load();
        let outline = monitor::outline(&files, &mut diagnostics);
        if diagnostics.iter().any(Diagnostic::is_error) {
            return Err(diagnostics);
        }
        let (files, missing): (Rc<[_]>, _) = (files.clone().into(), Missing::new(&files));
        let folder = Folder::read(&std::env::current_dir().unwrap_or_else(|_| "/".into()));
        let suite = Self {
            starts: Starts::watch(&folder),
            started: HashSet::new(),
            programs: Programs::new(files.clone(), &options, missing.nodes(), ignored, folder),
            coverage: options.coverage.then(Coverage::default),
            running: Vec::new(),
            results: Results::new(outline),
            missing,
            escapes: BTreeSet::new(),
            files,
            options,
        };
        Ok((suite, diagnostics))
    }

    /// Acts on a stop, and returns the thread that waits to be resumed.
    pub fn handle(
        &mut self,
        target: &mut dyn Target,
        stop: Stop,
    ) -> Result<Option<Thread>, TargetError> {
        let (space, held) = match &stop {
            Stop::Breakpoint { thread, .. }
            | Stop::Written(thread)
            | Stop::Modules { thread, .. } => (thread.space, Some(*thread)),
            Stop::Forked { from, child, .. } => (*from, Some(*child)),
            Stop::SpaceEnded(space) => {
                self.started.remove(space);
                (*space, None)
            }
            _ => return self.tell_all(target, &stop).map(|()| None),
        };
        let known = self.running.iter().position(|engine| engine.has_space(space));
        let index = match (known, &stop) {
            (Some(index), _) => index,
            (None, Stop::Modules { thread, modules }) => match self.start(target, *thread, modules)
            {
                Some(engine) => {
                    self.running.push(engine);
                    self.running.len() - 1
                }
                None if modules.first().is_some_and(programs::is_rust_compiler) => {
                    return target.ignore_with_descendants(*thread).map(|()| held);
                }
                None => return target.ignore(space).map(|()| held),
            },
            (None, _) => return Ok(held),
        };
        let later = known.and_then(|_| match &stop {
            Stop::Modules { modules, .. } => Some(modules.clone()),
            _ => None,
        });
        let held = self.running[index].handle(target, stop)?;
        later.inspect(|modules| self.programs.loaded(modules));
        if self.running[index].is_over() {
            let engine = self.running.remove(index);
            self.conclude(target, engine, true);
        }
        Ok(held)
    }

    /// Passes on a stop that does not say whose it is. An engine ignores a thread that it does not know.
    fn tell_all(&mut self, target: &mut dyn Target, stop: &Stop) -> Result<(), TargetError> {
        if let Stop::Missed(reason) = stop {
            self.escapes.insert(reason.clone());
        }
        self.running.iter_mut().try_for_each(|it| it.handle(target, stop.clone()).map(drop))
    }

    /// An engine for a process that has just loaded `modules`, unless it is a bystander.
    fn start(&mut self, target: &dyn Target, thread: Thread, modules: &[Module]) -> Option<Engine> {
        let program = modules.first()?;
        let has_just_started =
            self.started.insert(thread.space) && self.starts.note(thread.id, program);
        let linked = self.programs.linked(modules)?;
        let test = self.starts.verified(thread.id, program);
        let outer = Outer {
            name: test.unwrap_or_else(|| programs::name(program).into()),
            starter: self.running.iter().find_map(|engine| engine.test_behind(target, thread.id)),
        };
        let engine = linked.engine(&self.files, &self.options, self.coverage.clone(), outer);
        let mut engine = engine.map_err(|faults| self.programs.faults.extend(faults)).ok()?;
        if !has_just_started {
            engine.begin_past_main();
        }
        Some(engine)
    }

    fn conclude(&mut self, target: &mut dyn Target, mut engine: Engine, is_complete: bool) {
        if !reqprobe_probes::file::changed().is_empty() {
            // An engine doubts everything while any file that is open has been rewritten.
            self.programs.forget_outdated();
        }
        engine.conclude(target, is_complete);
        self.missing.note(&engine);
        let unread = engine.links().filter(|(_, link)| link.is_unsearched());
        self.programs.unread.extend(unread.filter_map(|(_, link)| link.doubts.first().cloned()));
        let mut report = engine.report();
        record_end(&mut report.target, if is_complete { End::Exited(0) } else { End::Stopped });
        self.results.add(report, engine.only_test());
    }

    pub fn next_deadline(&self) -> Option<Duration> {
        self.running.iter().filter_map(Engine::next_deadline).min()
    }

    pub fn next_sample(&self) -> Option<Instant> {
        self.running.iter().filter_map(Engine::next_sample).min()
    }

    pub fn last_look(&mut self, target: &mut dyn Target) -> Result<(), TargetError> {
        self.running.iter_mut().try_for_each(|engine| engine.last_look(target))
    }

    pub fn tick(&mut self, target: &mut dyn Target) {
        self.running.iter_mut().for_each(|engine| engine.tick(target));
    }

    /// The results of the programs that have ended.
    pub fn report(&self) -> Report {
        self.results.merged()
    }

    pub fn requirement_files(&self) -> Vec<Checksum> {
        provenance::of_requirements(&self.files)
    }

    pub fn program_files(&mut self) -> Vec<Checksum> {
        self.programs.checksums()
    }

    /// The report of the whole `command`, which has come to this `end`.
    pub fn finish(&mut self, target: &mut dyn Target, command: String, end: End) -> Report {
        for engine in std::mem::take(&mut self.running) {
            self.conclude(target, engine, false);
        }
        let processes = target.processes();
        let unfollowed = processes.map(|it| it.unfollowed()).unwrap_or_default();
        let minded = unfollowed.iter().filter(|it| !self.programs.ignores(&it.program));
        self.escapes.extend(minded.map(|it| format!("{it}; {}", programs::way_out(&it.program))));
        let outsiders = processes.into_iter().flat_map(|traced| self.starts.untraced(traced));
        outsiders.for_each(|program| self.programs.note_outsider(&program));
        self.escapes.extend(self.programs.project.stripped_copies());
        self.escapes.append(&mut self.programs.unreadable);
        if let Some(reason) = self.escapes.first() {
            self.results.add(results::all_unknown(&self.files, reason), None);
        }

        let mut report = self.results.finish();
        report.target.program = processes.and_then(|it| it.crashed()).unwrap_or(command);
        report.unverified = self.escapes.union(&self.programs.unread).cloned().collect();
        if end == End::Stopped {
            report.unverified.push("the command was stopped before its end".to_owned());
        }
        let is_told = |note: &String| unfollowed.iter().any(|it| it.to_string() == *note);
        report.notes.extend(target.notes().into_iter().filter(|note| !is_told(note)));
        let left_alone = self.programs.left_alone.iter();
        report.notes.extend(left_alone.map(|name| format!("{name} was left out by --ignore")));
        if let Some((coverage, warnings)) = self.coverage.as_ref().map(Coverage::report) {
            report.coverage = Some(coverage);
            report.notes.extend(warnings);
        }
        record_end(&mut report.target, end);
        report
    }

    /// Turns the finished `report` down if a requirement does not fit the programs.
    pub fn accept(&mut self, mut report: Report) -> Result<Report, Vec<Diagnostic>> {
        let mut faults = std::mem::take(&mut self.programs.faults);
        // A command that went wrong may not have come to the program that has the node.
        let is_whole = report.target.ended_soundly() && report.unverified.is_empty();
        if is_whole && report.error.is_none() && faults.is_empty() {
            faults = self.missing.errors(&self.programs.searched, &self.options);
        }
        report.notes.extend(self.missing.note_for_report());
        if faults.is_empty() { Ok(report) } else { Err(faults) }
    }
}

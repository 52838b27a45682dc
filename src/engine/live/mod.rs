//! What a run needs besides the engine when a person steers it.

mod frame_state;
mod inspect;
mod journal;
mod observed;
mod pick;
mod reload;

use std::collections::{BTreeSet, HashMap};

use reqprobe_channel::{Changes, Event, News, Until};
use reqprobe_probes::target::{Module, Target, TargetError};
use reqprobe_requirements::Diagnostic;
use reqprobe_requirements::model::{Requirement, RequirementFile};
use reqprobe_requirements::report::Kind;

use super::check::CheckId;
use super::{Engine, Options};
use crate::bind::{LibraryFile, ProgramFile};
pub(crate) use inspect::View;
use journal::Journal;
use observed::{Controls, Shared, Switch};

/// A check that is in use.
struct Current {
    controls: Shared<Controls>,
    /// What it says. Without one, it is made anew at the next rebuilding.
    fingerprint: Option<String>,
}

pub(crate) struct Live {
    options: Options,
    /// As last read without an error.
    files: Vec<RequirementFile>,
    current: HashMap<CheckId, Current>,
    journal: Shared<Journal>,
    /// The ids of the requirements whose probes are out.
    removed: BTreeSet<String>,
    /// Every library that the target has loaded, by its path and its image.
    libraries: BTreeSet<LibraryFile>,
    /// Where the next update goes on, when one could not hold all that had changed.
    next_change: CheckId,
    notes_sent: usize,
    target_has_run: bool,
}

impl Live {
    /// As [`Engine::new`].
    pub fn new(
        options: &Options,
        program: Result<ProgramFile, Diagnostic>,
    ) -> Result<(Engine, Self, Vec<Diagnostic>), Vec<Diagnostic>> {
        let (mut engine, _) = Engine::with_files(Default::default(), options, program)
            .map_err(|faults| [faults, options.load().diagnostics].concat())?;
        let mut live = Self {
            options: options.clone(),
            files: Vec::new(),
            current: HashMap::new(),
            journal: Shared::default(),
            removed: BTreeSet::new(),
            libraries: BTreeSet::new(),
            next_change: CheckId(0),
            notes_sent: 0,
            target_has_run: false,
        };
        let warnings = live.reload(&mut engine)?.warnings;
        Ok((engine, live, warnings))
    }

    /// Requirements that are added later may name these.
    pub fn note_modules(&mut self, modules: &[Module]) {
        let libraries = modules.iter().filter(|module| !module.is_program);
        self.libraries.extend(libraries.map(LibraryFile::from));
    }

    pub fn run_until(&mut self, until: Until) {
        self.target_has_run = true;
        let mut journal = self.journal.get();
        (journal.until, journal.reached) = (until, None);
    }

    /// The event at which the target is to pause, if that has happened.
    pub fn take_reached(&self) -> Option<Event> {
        self.journal.get().reached.take()
    }

    pub fn has_changes(&self, engine: &Engine) -> bool {
        let journal = self.journal.get();
        !(journal.changed.is_empty() && journal.events.is_empty())
            || self.notes_sent < engine.notes.len()
    }

    /// The new events, and the results of up to `limit` requirements that have changed.
    pub fn take_changes(&mut self, engine: &Engine, limit: usize) -> Changes {
        let mut journal = self.journal.get();
        let (later, earlier) = (self.next_change.., ..self.next_change);
        let in_turn = journal.changed.range(later).chain(journal.changed.range(earlier));
        let checks: Vec<_> = in_turn.take(limit).copied().collect();
        for id in &checks {
            journal.changed.remove(id);
            self.next_change = CheckId(id.0 + 1);
        }
        let entries: BTreeSet<_> =
            checks.iter().filter_map(|&id| engine.dispatcher.check(id).entry).collect();
        let report = |index: usize| (index, engine.requirement_report(&engine.requirements[index]));
        let sent = std::mem::replace(&mut self.notes_sent, engine.notes.len());
        Changes {
            requirements: entries.into_iter().map(report).collect(),
            events: journal.events.drain(..).collect(),
            notes: engine.notes[sent..].to_vec(),
        }
    }

    /// The whole state, for a front end whose requirements may be others now.
    pub fn loaded(&self, engine: &Engine, changed: bool) -> News {
        self.journal.get().changed.clear();
        let files = self.files.iter().flat_map(|file| {
            let scenarios = file.requirements.iter().flat_map(|each| &each.scenarios);
            scenarios.map(|it| file.resolve(&*it.diagram)).chain([file.path().to_owned()])
        });
        News::Loaded {
            report: engine.report(),
            watched: files.chain(self.options.requirements.iter().cloned()).collect(),
            removed: self.removed.iter().cloned().collect(),
            changed,
        }
    }

    /// Takes a requirement's probes out. Its results stay as they would at a detach.
    pub fn remove(&mut self, engine: &mut Engine, id: &str) {
        self.removed.insert(id.to_owned());
        self.switch(engine, id, Switch::Removed);
        self.note(engine, format!("the probes of {id} were removed during the run"));
    }

    /// Puts them back. What has to see every event, or keeps time, starts afresh.
    pub fn install(&mut self, engine: &mut Engine, id: &str) -> Result<(), Vec<Diagnostic>> {
        if !self.removed.remove(id) {
            return Ok(());
        }
        self.switch(engine, id, Switch::Installed);
        self.renew(engine, id, |check| {
            !matches!(check.kind, Kind::Steps | Kind::Contract)
                || check.monitor.watches().iter().any(|watch| watch.timed || watch.reads("calls"))
        })
    }

    /// Forgets a requirement's results.
    pub fn reset(&mut self, engine: &mut Engine, id: &str) -> Result<(), Vec<Diagnostic>> {
        self.renew(engine, id, |_| true)
    }

    fn renew(
        &mut self,
        engine: &mut Engine,
        id: &str,
        pick: impl Fn(&super::check::Check) -> bool,
    ) -> Result<(), Vec<Diagnostic>> {
        for check in checks_of(engine, id) {
            if pick(engine.dispatcher.check(check))
                && let Some(current) = self.current.get_mut(&check)
            {
                current.fingerprint = None;
            }
        }
        self.rebuild(engine, self.files.clone(), Vec::new()).map(drop)
    }

    fn switch(&self, engine: &mut Engine, id: &str, switch: Switch) {
        for check in checks_of(engine, id) {
            self.current.get(&check).inspect(|current| current.controls.get().switch = switch);
            engine.dispatcher.check_mut(check);
        }
    }

    /// A report must say when its results are not those of the whole run.
    fn note(&mut self, engine: &mut Engine, note: String) {
        if !engine.notes.contains(&note) {
            self.notes_sent += usize::from(self.notes_sent == engine.notes.len());
            engine.notes.push(note);
        }
    }

    fn requirement(&self, id: &str) -> Result<(&RequirementFile, &Requirement), Diagnostic> {
        self.files
            .iter()
            .find_map(|file| Some((file, file.requirements.iter().find(|each| *each.id == id)?)))
            .ok_or_else(|| Diagnostic::error(format!("there is no requirement `{id}`")))
    }
}

impl Engine {
    /// Brings the target's breakpoints in line after a change that no stop caused.
    pub fn rearm(&mut self, target: &mut dyn Target) -> Result<(), TargetError> {
        self.arm(target)
    }
}

fn checks_of(engine: &Engine, id: &str) -> Vec<CheckId> {
    let entry = engine.requirements.iter().find(|entry| entry.heading.id == id);
    entry.map(|entry| entry.checks.clone()).unwrap_or_default()
}

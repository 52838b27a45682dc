//! `reqprobe scenario check --watch`: checks again at each save, and prints only what changed.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher};
use reqprobe_requirements::Diagnostic;
use reqprobe_requirements::import;
use reqprobe_requirements::scenario::is_diagram_file;
use reqprobe_requirements::terminal::{counted, safe_line};

use super::check::{Arguments, Results};
use super::table::Row;
use crate::cli::{Failure, console};

/// A program saves in several steps, between which a file may be missing or cut short.
const QUIET: Duration = Duration::from_millis(150);

pub(super) fn run(arguments: &Arguments) -> Result<ExitCode, Failure> {
    let mut saves = Saves::new(arguments)?;
    let mut shown = Shown::default();
    loop {
        let mut files = Vec::new();
        let results = arguments.check(&mut files);
        // A file in a folder that was not yet watched may have been saved since it was read.
        if saves.watch(&files)? {
            continue;
        }
        shown.update(arguments, results);
        saves.wait()?;
    }
}

/// What the user has been told.
#[derive(Default)]
struct Shown {
    /// The parts of each diagram's result, as of the last check that gave any.
    rows: Option<BTreeMap<String, Vec<String>>>,
    /// Why the last check gave none.
    errors: Vec<Diagnostic>,
    drawn: Vec<PathBuf>,
    has_opened: bool,
}

impl Shown {
    fn update(&mut self, arguments: &Arguments, results: Result<Results, Failure>) {
        let errors = results.and_then(|results| self.show(arguments, &results)).err();
        let errors = errors.map(Failure::into_diagnostics).unwrap_or_default();
        if errors != self.errors {
            console::diagnostics(&errors);
        }
        self.errors = errors;
    }

    fn show(&mut self, arguments: &Arguments, results: &Results) -> Result<(), Failure> {
        let rows = results.rows.iter().map(|row| (row.name.clone(), parts(row))).collect();
        let status = match &self.rows {
            Some(old) => print_changes(old, &rows),
            None => {
                results.print();
                "watching for saves; Ctrl-C ends it".to_owned()
            }
        };
        self.rows = Some(rows);
        let drawn = arguments.save(results)?;
        for stale in self.drawn.iter().filter(|path| !drawn.contains(path)) {
            // The user may have removed it already.
            let _ = std::fs::remove_file(stale);
        }
        self.drawn = drawn;
        self.has_opened = self.has_opened || arguments.open_page(results);
        console::err(&format!("{status}\n"));
        Ok(())
    }
}

/// A diagram's heading, and then the result of each check.
fn parts(row: &Row) -> Vec<String> {
    let colour = console::colour(io::stdout());
    match &row.analysis {
        Ok(analysis) => {
            let checks = analysis.checks.iter().map(|check| check.render(colour));
            [analysis.heading(colour)].into_iter().chain(checks).collect()
        }
        Err(error) => {
            vec![format!("{}: refused: {}\n", safe_line(&row.name), safe_line(&error.to_string()))]
        }
    }
}

/// Gives a line that sums them up.
fn print_changes(
    old: &BTreeMap<String, Vec<String>>,
    new: &BTreeMap<String, Vec<String>>,
) -> String {
    let gone = old.keys().filter(|name| !new.contains_key(*name));
    let mut changes: Vec<_> = gone.map(|name| format!("{}: gone\n", safe_line(name))).collect();
    for (name, parts) in new.iter().filter(|(name, parts)| old.get(*name) != Some(parts)) {
        let is_told =
            |at: usize| at == 0 || old.get(name).and_then(|it| it.get(at)) != parts.get(at);
        changes.push(
            (0..parts.len()).filter(|&at| is_told(at)).map(|at| parts[at].as_str()).collect(),
        );
    }
    console::out(&changes.concat());
    match changes.len() {
        0 => "checked again: the results are as before".to_owned(),
        count => format!("checked again: {} changed", counted(count, "diagram")),
    }
}

/// Watches folders, since many programs replace a file rather than write to it.
struct Saves {
    watcher: RecommendedWatcher,
    events: Receiver<notify::Result<Event>>,
    /// The folder that is watched with all below it, and those that are watched alone.
    tree: Option<PathBuf>,
    folders: HashSet<PathBuf>,
    /// Of the files that were read. Any diagram or model counts too, as it may be new.
    names: HashSet<OsString>,
    /// Where we write diagrams ourselves.
    drawings: Option<PathBuf>,
}

impl Saves {
    fn new(arguments: &Arguments) -> Result<Self, Failure> {
        let (sender, events) = channel();
        let mut watcher = notify::recommended_watcher(sender)?;
        let subject = arguments.subject.path();
        let subject = subject.canonicalize().map_err(|error| {
            Diagnostic::error(format!("cannot read {}: {error}", subject.display()))
        })?;
        let tree = match subject.is_dir() {
            true => Some(subject.clone()),
            false => {
                subject.parent().filter(|_| import::is_part_of_model(&subject)).map(Path::to_owned)
            }
        };
        tree.iter().try_for_each(|tree| watcher.watch(tree, RecursiveMode::Recursive))?;
        let mut saves = Self {
            watcher,
            events,
            tree,
            folders: HashSet::new(),
            names: HashSet::new(),
            drawings: arguments.draw.clone(),
        };
        saves.watch(&[subject])?;
        Ok(saves)
    }

    /// Tells whether any of these files is in a folder that was not watched before.
    fn watch(&mut self, files: &[PathBuf]) -> Result<bool, Failure> {
        let known = self.folders.len();
        for file in
            files.iter().filter_map(|file| file.canonicalize().or(std::path::absolute(file)).ok())
        {
            self.names.extend(file.file_name().map(OsString::from));
            let Some(folder) = file.parent().and_then(|it| it.canonicalize().ok()) else {
                continue;
            };
            if self.tree.as_ref().is_none_or(|tree| !folder.starts_with(tree))
                && !self.folders.contains(&folder)
            {
                self.watcher.watch(&folder, RecursiveMode::NonRecursive)?;
                self.folders.insert(folder);
            }
        }
        Ok(self.folders.len() > known)
    }

    /// Returns once something was saved, and then nothing for a moment.
    fn wait(&self) -> Result<(), Failure> {
        while !self.is_save(&self.events.recv()??) {}
        let mut last = Instant::now();
        while let Some(Ok(event)) =
            QUIET.checked_sub(last.elapsed()).map(|left| self.events.recv_timeout(left))
        {
            if self.is_save(&event?) {
                last = Instant::now();
            }
        }
        Ok(())
    }

    fn is_save(&self, event: &Event) -> bool {
        let drawings = self.drawings.as_ref().and_then(|folder| folder.canonicalize().ok());
        let counts = |path: &PathBuf| {
            let is_new = (is_diagram_file(path) || import::is_part_of_model(path) || path.is_dir())
                && drawings.as_ref().is_none_or(|folder| !path.starts_with(folder));
            is_new || path.file_name().is_some_and(|name| self.names.contains(name))
        };
        event.need_rescan() || (!event.kind.is_access() && event.paths.iter().any(counts))
    }
}

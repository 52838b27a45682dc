//! Links whose code was renamed, reworded or moved, and where that code may be now.

mod candidates;

use std::collections::HashMap;
use std::path::Path;

pub(crate) use candidates::Candidate;
use reqprobe_requirements::model::{Node, RequirementFile};
use reqprobe_requirements::monitor::{self, Watch};
use reqprobe_requirements::report::NodeText;
use reqprobe_requirements::{Diagnostic, Place};

use crate::bind::{Link, Program, ProgramFile, Scope};
use crate::engine::Options;

/// How many broken links get candidates. With more, the program is probably the wrong one.
const MAX_BROKEN: usize = 100;

/// A node that the program no longer has.
pub(crate) struct Broken {
    /// Each place where it is written, with the error there.
    pub uses: Vec<(Node, Diagnostic)>,
    /// Nearest first. Each of them exists in the program.
    pub candidates: Vec<Candidate>,
}

/// The broken links that have candidates. Other faults are for the caller to find.
pub(crate) fn survey(options: &Options, program: &Path) -> Vec<Broken> {
    let file = ProgramFile { path: program.to_owned(), loaded_libraries: None };
    let Ok(mut program) = Program::open(file, options.placing()) else { return Vec::new() };
    let mut broken: Vec<Broken> = Vec::new();
    let mut listings = candidates::Listings::new();
    let mut known = HashMap::<NodeText, usize>::new();
    for (watch, scope) in options.load().files.iter().flat_map(watches) {
        if !watch.node.is_code() {
            continue;
        }
        let text = watch.node.text();
        let Some(fault) = faults(Watch::new(&watch.node), &scope, &mut program).pop() else {
            continue;
        };
        if !known.contains_key(&text) && broken.len() < MAX_BROKEN {
            known.insert(text.clone(), broken.len());
            let candidates = candidates::nearest(&watch, &scope, &mut program, &mut listings);
            broken.push(Broken { uses: Vec::new(), candidates });
        }
        let link = known.get(&text).and_then(|&index| broken.get_mut(index));
        // An event is watched once by each property that names it.
        if let Some(link) = link.filter(|link| link.uses.iter().all(|(_, it)| *it != fault)) {
            link.uses.push((watch.node, fault));
        }
    }
    broken.retain(|link| !link.candidates.is_empty());
    broken
}

/// Adds the candidates to the errors about broken links.
pub(crate) fn suggest(broken: &[Broken], errors: &mut [Diagnostic]) {
    let by_place: HashMap<Option<&Place>, _> = broken
        .iter()
        .flat_map(|link| link.uses.iter().map(move |(_, fault)| (fault.place.as_deref(), link)))
        .collect();
    for error in errors {
        let Some(link) = error.place.as_deref().and_then(|it| by_place.get(&Some(it))) else {
            continue;
        };
        let help = error.help.take().unwrap_or_default();
        let new = link.candidates.iter().filter(|candidate| !candidate.is_named_in(&help));
        let lines: Vec<_> = new.map(|candidate| format!("it may now be {candidate}")).collect();
        let help = format!("{help}\n{}", lines.join("\n"));
        error.help = Some(format!(
            "{}\nwith --fix, you can choose one and the link is rewritten",
            help.trim()
        ));
    }
}

/// Everything that a file watches, with what its conditions may refer to.
fn watches(file: &RequirementFile) -> Vec<(Watch, Scope)> {
    let of_requirements = file.requirements.iter().flat_map(|requirement| {
        let monitors = monitor::for_requirement(file, requirement, &mut Vec::new());
        monitors.into_iter().map(|monitor| (monitor, requirement.id.as_str()))
    });
    let of_stubs = file.stubs.iter().map(|stub| (monitor::for_stub(stub), ""));
    let mut watches = Vec::new();
    for (monitor, id) in of_requirements.chain(of_stubs) {
        let scope = || Scope { requirement: id.to_owned() };
        watches.extend(monitor.watches().iter().map(|watch| (watch.clone(), scope())));
    }
    watches
}

/// The errors with which a run would refuse `watch`.
fn faults(watch: Watch, scope: &Scope, program: &mut Program) -> Vec<Diagnostic> {
    let mut faults = Vec::new();
    Link::all(&[watch], scope, program, &mut faults);
    faults.retain(Diagnostic::is_error);
    faults
}

//! Replaces the engine's requirements, and keeps the results of the verifications that are the same.

use std::collections::HashMap;

use reqprobe_channel::Part;
use reqprobe_requirements::model::RequirementFile;
use reqprobe_requirements::monitor::{self, Monitor};
use reqprobe_requirements::report::RequirementReport;
use reqprobe_requirements::{Diagnostic, Fingerprints, Loaded};

use super::observed::{Controls, Observed, Shared, Switch};
use super::{Current, Live};
use crate::bind::{Link, Scope};
use crate::engine::check::{Check, CheckId};
use crate::engine::setup::{changes_in, in_reading_order};
use crate::engine::{Engine, Entry};

/// What a reload brought.
pub(crate) struct Reloaded {
    pub warnings: Vec<Diagnostic>,
    /// Whether any verification or stub came, went or changed.
    pub changed: bool,
}

/// A verification or a stub as the files have it now.
struct Planned {
    monitor: Box<dyn Monitor>,
    fingerprint: String,
    scope: Scope,
    origin: Origin,
}

enum Origin {
    Kept(CheckId),
    New(Vec<Link>),
}

/// All that is to be, worked out before anything is changed.
#[derive(Default)]
struct Plan {
    requirements: Vec<(RequirementReport, Vec<Planned>)>,
    stubs: Vec<Planned>,
}

impl Live {
    /// Reads the files. After an error all is as it was.
    pub fn reload(&mut self, engine: &mut Engine) -> Result<Reloaded, Vec<Diagnostic>> {
        let Loaded { files, diagnostics } = self.options.load();
        self.rebuild(engine, files, diagnostics)
    }

    pub(super) fn rebuild(
        &mut self,
        engine: &mut Engine,
        files: Vec<RequirementFile>,
        mut diagnostics: Vec<Diagnostic>,
    ) -> Result<Reloaded, Vec<Diagnostic>> {
        let plan = self.plan(engine, &files, &mut diagnostics);
        let diagnostics = in_reading_order(diagnostics);
        if diagnostics.iter().any(Diagnostic::is_error) {
            return Err(diagnostics);
        }
        engine.requirement_files = crate::provenance::of_requirements(&files);
        self.files = files;
        Ok(Reloaded { warnings: diagnostics, changed: self.carry_out(engine, plan) })
    }

    fn plan(
        &self,
        engine: &mut Engine,
        files: &[RequirementFile],
        faults: &mut Vec<Diagnostic>,
    ) -> Plan {
        let mut reusable = HashMap::<_, Vec<_>>::new();
        for (&id, current) in &self.current {
            let owner = engine.dispatcher.check(id).scope.requirement.clone();
            reusable.entry((owner, current.fingerprint.clone())).or_default().push(id);
        }
        reusable.values_mut().for_each(|twins| twins.sort_by(|left, right| right.cmp(left)));
        let mut plan = Plan::default();
        for file in files {
            let mut planned = |monitor: Box<dyn Monitor>, print, id: &str, faults: &mut Vec<_>| {
                let scope = Scope { requirement: id.to_owned() };
                let twins = reusable.get_mut(&(id.to_owned(), Some(String::clone(print))));
                let origin = twins.and_then(Vec::pop).map(Origin::Kept).unwrap_or_else(|| {
                    if !self.options.allow_changes {
                        faults.extend(changes_in(&*monitor));
                    }
                    Origin::New(Link::all(monitor.watches(), &scope, &mut engine.program, faults))
                });
                Planned { monitor, fingerprint: print.clone(), scope, origin }
            };
            let prints = Fingerprints::of(file);
            for (requirement, prints) in file.requirements.iter().zip(&prints.requirements) {
                let monitors = monitor::for_requirement(file, requirement, faults).into_iter();
                let checks = monitors
                    .zip(prints)
                    .map(|(monitor, print)| planned(monitor, print, &requirement.id, faults));
                plan.requirements.push((requirement.report(Vec::new()), checks.collect()));
            }
            for (stub, print) in file.stubs.iter().zip(&prints.stubs) {
                plan.stubs.push(planned(monitor::for_stub(stub), print, "", faults));
            }
        }
        plan
    }

    /// Returns whether any check came or went.
    fn carry_out(&mut self, engine: &mut Engine, plan: Plan) -> bool {
        let mut former = std::mem::take(&mut self.current);
        let first_new = CheckId(engine.dispatcher.checks().len());
        // These are indices into the former requirements.
        engine.dispatcher.take_changed_requirements();
        engine.requirements.clear();
        for (heading, planned) in plan.requirements {
            let entry = engine.requirements.len();
            let adopt = |(index, each)| self.adopt(engine, each, Some((entry, index)), &mut former);
            let checks: Vec<_> = planned.into_iter().enumerate().map(adopt).collect();
            if self.target_has_run && checks.iter().any(|&id| id >= first_new) {
                self.note(engine, format!("a verification of {} began during the run", heading.id));
            }
            engine.requirements.push(Entry { heading, checks });
        }
        for stub in plan.stubs {
            self.adopt(engine, stub, None, &mut former);
        }
        for (&id, retired) in &former {
            retired.controls.get().switch = Switch::Retired;
            engine.dispatcher.check_mut(id).entry = None;
        }
        engine.libraries_seen.clear();
        engine.link_libraries(&Vec::from_iter(self.libraries.iter().cloned()));
        engine.dispatcher.settle(&mut engine.watcher);
        !former.is_empty() || engine.dispatcher.checks().len() > first_new.0
    }

    /// `position` holds the index of a check's requirement, and its own within that.
    fn adopt(
        &mut self,
        engine: &mut Engine,
        Planned { mut monitor, fingerprint, scope, origin }: Planned,
        position: Option<(usize, usize)>,
        former: &mut HashMap<CheckId, Current>,
    ) -> CheckId {
        let ((entry, verification), outline) = (position.unzip(), monitor.report());
        let of_steps = outline.steps.into_iter().map(|step| step.written);
        let is_removed = self.removed.contains(&scope.requirement);
        let settings = Controls {
            switch: if is_removed { Switch::Removed } else { Switch::Installed },
            part: Part { id: scope.requirement.clone(), verification, step: None },
            places: [outline.written].into_iter().chain(of_steps).collect(),
        };
        let (id, controls) = match origin {
            Origin::Kept(id) => {
                engine.dispatcher.check_mut(id).entry = entry;
                (id, former.remove(&id).map(|kept| kept.controls).unwrap_or_default())
            }
            Origin::New(links) => {
                if self.target_has_run {
                    monitor.join_late();
                }
                let (id, controls) = (CheckId(engine.dispatcher.checks().len()), Shared::default());
                let observed = Observed::new(monitor, id, controls.share(), self.journal.share());
                let check = Check::new(Box::new(observed), scope, links, entry);
                (engine.dispatcher.add(check, &mut engine.watcher), controls)
            }
        };
        *controls.get() = settings;
        self.current.insert(id, Current { controls, fingerprint: Some(fingerprint) });
        id
    }
}

//! Finds out which code runs, by breakpoints that go as soon as they have told that.
//!
//! At first only the entry of each function has one. Its lines and branches get theirs when it is
//! entered, so that code which never runs costs next to nothing.

mod binary;
mod sources;

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::{Rc, Weak};

use reqprobe_probes::address::Address;
use reqprobe_probes::binary::Binary;
use reqprobe_probes::machine::{Machine, Register};
use reqprobe_probes::target::{SpaceId, Stopped, Target, Thread};
use reqprobe_probes::watch::{Loaded, Mark};
use reqprobe_requirements::report::{self, NodeLines};

use super::Engine;
use crate::bind::Image;
use binary::BinaryCoverage;

/// What has run of every binary so far. The engines of a suite share it.
#[derive(Clone, Default)]
pub(crate) struct Coverage(Rc<RefCell<Binaries>>);

#[derive(Default)]
struct Binaries {
    /// In the order in which they first ran. The weak reference keeps a key from being used again.
    all: Vec<(Weak<Binary>, BinaryCoverage)>,
    indices: HashMap<*const Binary, usize>,
    /// Each text once, however many binaries were compiled from it.
    texts: HashSet<Rc<str>>,
}

impl Binaries {
    fn get(&mut self, binary: &Rc<Binary>) -> Option<&mut BinaryCoverage> {
        Some(&mut self.all[*self.indices.get(&Rc::as_ptr(binary))?].1)
    }

    fn get_or_map(&mut self, image: &Image) -> &mut BinaryCoverage {
        let index = *self.indices.entry(Rc::as_ptr(&image.binary)).or_insert_with(|| {
            let coverage = BinaryCoverage::new(image, &mut self.texts);
            self.all.push((Rc::downgrade(&image.binary), coverage));
            self.all.len() - 1
        });
        &mut self.all[index].1
    }
}

impl Coverage {
    /// With a warning for each source that was changed between two builds.
    pub fn report(&self) -> (report::Coverage, Vec<String>) {
        report::Coverage::of(self.0.borrow().all.iter().flat_map(|(_, binary)| binary.report()))
    }
}

impl Engine {
    pub(super) fn mark_for_coverage(
        &mut self,
        target: &dyn Target,
        space: SpaceId,
        new: &[Loaded],
    ) {
        let Some(coverage) = &self.coverage else { return };
        let mut binaries = coverage.0.borrow_mut();
        for Loaded { binary, bias } in new.iter().filter(|module| !module.binary.is_of_system()) {
            let Some(image) = self.program.images.of(binary) else { continue };
            if let Err(lack) = binary.require_debug_info() {
                let is_missed = lack.is_partial() || Rc::ptr_eq(image, &self.program.main);
                let is_told = is_missed && self.program.origins.is_none();
                self.notes.extend(is_told.then(|| format!("{lack}, so it has no coverage")));
                continue;
            }
            // After an attach, any function may be under way already.
            for address in binaries.get_or_map(image).first_probes(target.joined_late()) {
                self.watcher.set_mark(space, bias.loaded(address), Mark::Coverage, true);
            }
        }
    }

    /// To be called at each hit, after it was handled.
    pub(super) fn note_coverage(&mut self, target: &mut dyn Target, thread: Thread, at: Address) {
        let Some(coverage) = &self.coverage else { return };
        if !self.watcher.has_mark(thread.space, at, Mark::Coverage) {
            return;
        }
        let module = Loaded::holding(self.watcher.modules(thread.space), at).cloned();
        let (mut binaries, stopped) = (coverage.0.borrow_mut(), &mut Stopped { target, thread });
        // A stub may have sent the thread back to its caller.
        let goes_on = stopped.register(Register::PC) == Ok(at.0.into());
        if let Some(Loaded { binary, bias }) = module.filter(|_| goes_on)
            && let Some(binary) = binaries.get(&binary)
        {
            for (address, wanted) in binary.hit(bias.in_file(at), stopped) {
                self.watcher.set_mark(thread.space, bias.loaded(address), Mark::Coverage, wanted);
            }
        }
    }

    /// Tells the coverage where the requirements have their nodes, and what those call.
    pub(super) fn trace_nodes(&self) {
        let Some(coverage) = &self.coverage else { return };
        let (mut binaries, mut imports) = (coverage.0.borrow_mut(), Vec::new());
        for check in self.dispatcher.checks().iter().filter(|check| check.entry.is_some()) {
            for node in check.links.iter().flat_map(|link| &link.nodes) {
                let (image, location) = (&node.image, &node.instance.location);
                let lines = NodeLines {
                    line: location.start.line,
                    end_line: location.end.line,
                    requirement: check.scope.requirement.clone(),
                };
                let (path, code) = (&location.path, node.instance.code.clone());
                let start = code.first().map(|range| range.start);
                let holder = start.and_then(|it| Some(image.binary.function_at(it)?.entry));
                if let Some(binary) = binaries.get(&image.binary)
                    && binary.add_node(path, lines, [start, holder])
                {
                    imports.extend(image.placer.reach(code, &mut binary.reached));
                }
            }
        }
        let mut followed = HashSet::new();
        while let Some(name) = imports.pop() {
            if !followed.insert(name.clone()) {
                continue;
            }
            for file in self.program.images.binaries() {
                if let Some((binary, image)) =
                    binaries.get(&file).zip(self.program.images.of(&file))
                    && let Some(symbol) = file.symbol(&name).filter(|symbol| symbol.global)
                    && binary.reached.insert(symbol.address)
                {
                    imports.extend(image.placer.reach(vec![symbol.range()], &mut binary.reached));
                }
            }
        }
    }
}

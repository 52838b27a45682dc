//! Arms the places that are wanted, and passes on what happens to them.

use std::collections::{BTreeMap, BTreeSet};

use reqprobe_probes::target::{Extent, SpaceId, Target, TargetError, Thread, ThreadId};
use reqprobe_probes::watch::{Cause, Change, Loaded};
use reqprobe_requirements::condition::ExprKind;

use super::visit::Occasion;
use super::{DataWatch, DataWatches, Object, Stage};
use crate::engine::Engine;

const MAYBE_MEANT: &str =
    "a store left the bit-field as it was, and its line does not show which field it was meant for";

/// Stands in where memory is read, and no thread has a part in that.
pub(super) fn nobody(space: SpaceId) -> Thread {
    Thread { id: ThreadId(0), space }
}

impl Engine {
    pub(super) fn arm_places(
        &mut self,
        target: &mut dyn Target,
        id: SpaceId,
    ) -> Result<(), TargetError> {
        let DataWatches { watches, spaces, places, .. } = &mut self.data;
        let Some(space) = spaces.get_mut(&id) else { return Ok(()) };
        for (index, watch) in watches.iter().enumerate() {
            let place = watch.static_place(self.watcher.modules(id));
            if let Some(place) = place.filter(|_| space.placed.insert(index)) {
                space.objects.push(Object::new(index, place, None));
            }
        }
        let is_running = space.stage == Stage::Running;
        // A chip's start-up code writes every static. That of a process writes only for its constructors.
        let may_watch = is_running || target.halts().is_none();
        let objects = space.objects.iter().filter(|it| may_watch && watches[it.watch].is_wanted);
        let mut distinct = BTreeSet::new();
        let wanted: Vec<_> = objects.map(|it| it.place).filter(|&it| distinct.insert(it)).collect();
        if !places.watched(id).eq(distinct) {
            if self.data.is_watching(id) {
                self.judge_writes(target, id)?;
            }
            for (place, reason) in self.data.places.watch(target, id, &wanted)? {
                self.give_up(id, place, &reason);
            }
        }
        if is_running {
            self.judge_first_values(target, id);
        }
        Ok(())
    }

    fn give_up(&mut self, id: SpaceId, place: Extent, reason: &str) {
        let Some(space) = self.data.spaces.get_mut(&id) else { return };
        for object in space.objects.extract_if(.., |object| object.place == place) {
            let DataWatch { check, watch, .. } = self.data.watches[object.watch];
            self.dispatcher.check_mut(check).monitor.incomplete(watch, reason.to_owned());
        }
    }

    fn judge_first_values(&mut self, target: &mut dyn Target, id: SpaceId) {
        let mut found = Vec::new();
        for object in self.data.spaces.get_mut(&id).into_iter().flat_map(|it| &mut it.objects) {
            let value = self.data.places.value(id, object.place);
            if let Some(value) = value.filter(|_| std::mem::take(&mut object.is_new)) {
                found.push((object.watch, object.place, value.to_vec()));
            }
        }
        for (watch, place, value) in found {
            let remark = "it had this value when its watching began";
            self.enter_data(
                target,
                nobody(id),
                &[watch],
                Occasion::Found { place, value: &value, remark },
            );
        }
    }

    /// Passes on all that has happened to the places of a space.
    pub(in crate::engine) fn judge_writes(
        &mut self,
        target: &mut dyn Target,
        id: SpaceId,
    ) -> Result<(), TargetError> {
        let changes = self.data.places.collect(target, id, self.watcher.modules(id))?;
        self.admit_missed_write(target);
        for change in changes {
            // Bit-fields that share their bytes are different nodes.
            let mut nodes = BTreeMap::<_, BTreeSet<_>>::new();
            let objects = self.data.spaces.get_mut(&id).into_iter().flat_map(|it| &mut it.objects);
            for object in objects.filter(|object| object.place == change.place) {
                let watch = &self.data.watches[object.watch];
                let monitor = &mut self.dispatcher.check_mut(watch.check).monitor;
                match watch.is_concerned(&change, self.watcher.modules(id)) {
                    Some(true) => {
                        object.is_new = false;
                        nodes.entry(watch.bits()).or_default().insert(object.watch);
                    }
                    None if watch.is_wanted && monitor.watches()[watch.watch].reads("writer") => {
                        monitor.incomplete(watch.watch, MAYBE_MEANT.to_owned());
                    }
                    _ => {}
                }
            }
            for watches in nodes.into_values().map(Vec::from_iter) {
                self.judge_change(target, id, &change, &watches);
            }
        }
        Ok(())
    }

    fn judge_change(
        &mut self,
        target: &mut dyn Target,
        id: SpaceId,
        change: &Change,
        watches: &[usize],
    ) {
        match change.cause {
            Cause::Write { thread, instruction } => {
                self.enter_data(target, thread, watches, Occasion::Write { change, instruction })
            }
            Cause::Unknown(remark) => {
                let found = Occasion::Found { place: change.place, value: &change.after, remark };
                self.enter_data(target, nobody(id), watches, found);
                for watch in
                    watches.iter().map(|&it| &self.data.watches[it]).filter(|it| it.is_wanted)
                {
                    let monitor = &mut self.dispatcher.check_mut(watch.check).monitor;
                    monitor.incomplete(watch.watch, remark.to_owned());
                }
            }
        }
    }
}

impl DataWatch {
    /// Its place, if that needs no `since` and its file is loaded.
    fn static_place(&self, modules: &[Loaded]) -> Option<Extent> {
        let (place, _) = self
            .data
            .place
            .as_ref()
            .filter(|_| self.node.writes().is_some_and(|it| it.since.is_none()))?;
        Some(Extent { start: place.fixed_address(self.bias(modules)?)?, length: place.length })
    }

    fn bits(&self) -> Option<(u8, u8)> {
        self.data.place.as_ref()?.0.bits
    }

    /// A store to a bit-field's bytes may be meant for its neighbours. It counts if it changes the
    /// field, or if its statement assigns to it. If that assigns to no field at all, it cannot be told.
    fn is_concerned(&self, change: &Change, modules: &[Loaded]) -> Option<bool> {
        let (Some((shift, width)), Cause::Write { instruction, .. }) = (self.bits(), change.cause)
        else {
            return Some(true);
        };
        let bit = |bytes: &[u8], index: usize| bytes[index / 8] >> (index % 8) & 1;
        let mut indices = (usize::from(shift)..).take(width.into());
        let is_assigned = || {
            let ExprKind::Field { field, .. } = &self.node.writes()?.place.expr.kind else {
                return None;
            };
            let Loaded { binary, bias } = Loaded::holding(modules, instruction?)?;
            let at = binary.location(bias.in_file(instruction?))?;
            self.data.image.binder.assigns_field(&at, &field.text)
        };
        let has_changed = indices.any(|it| bit(&change.before, it) != bit(&change.after, it));
        if has_changed { Some(true) } else { is_assigned() }
    }
}

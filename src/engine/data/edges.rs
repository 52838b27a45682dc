//! `since` and `until`: the objects whose watching begins and ends at code.

use reqprobe_probes::address::Address;
use reqprobe_probes::target::{Extent, SpaceId, Target, TargetError};
use reqprobe_requirements::monitor::Datum;

use super::Object;
use crate::bind::Edge;
use crate::bind::condition::{Bound, Saved};
use crate::engine::Engine;
use crate::engine::check::CheckId;
use crate::engine::dispatch::Subscriber;
use crate::engine::frame::Frame;

const MOVED: &str = "an object never came to `until`, and another came there that `since` had not \
    seen, so it may have been moved; begin to watch it where it stays";
const SHARED: &str = "the place is in shared memory, where other processes can write it unseen";

/// A thread has entered `since` or `until`.
pub(in crate::engine) struct Crossing {
    check: CheckId,
    watch: usize,
    edge: Edge,
    /// The address of the place, if its names mean anything there.
    place: Option<Result<u64, String>>,
    /// Those of the objects in scope.
    objects: Vec<Result<u64, String>>,
}

impl Crossing {
    pub fn read(subscriber: &Subscriber, edge: Edge, frame: &mut Frame, probe: usize) -> Self {
        let mut address = |bound: &Bound| match bound.value(probe, &Saved::default(), frame, &[])? {
            Datum::Address(address) => Ok(address),
            Datum::Integer(address) if let Ok(address) = address.try_into() => Ok(address),
            other => Err(format!("{other} is no address")),
        };
        let mut questions = subscriber.node.questions.iter();
        let place = match questions.next() {
            Some(Ok(bound)) => Some(address(bound)),
            Some(Err(reason)) if edge == Edge::Since => Some(Err(reason.clone())),
            _ => None,
        };
        let objects =
            questions.flatten().filter(|it| it.value_type().is_pointer()).map(address).collect();
        Self { check: subscriber.check, watch: subscriber.watch, edge, place, objects }
    }

    /// Whether it surely has an object of the watched kind in its scope, as `free` need not.
    fn has_object(&self) -> bool {
        self.place.is_some()
    }

    /// Whether it has the object in its scope.
    fn sees(&self, object: &Object) -> Result<bool, String> {
        if let Some(place) = &self.place {
            return place.clone().map(|place| place == object.place.start.0);
        }
        let is_own = |address| [Some(object.place.start.0), object.owner].contains(&Some(address));
        if self.objects.iter().flatten().copied().any(is_own) {
            return Ok(true);
        }
        self.objects.iter().try_for_each(|it| it.clone().map(drop)).map(|()| false)
    }
}

impl Engine {
    /// Acts on the `since` and `until` that the latest hit has entered.
    pub(in crate::engine) fn cross_edges(
        &mut self,
        target: &mut dyn Target,
        id: SpaceId,
    ) -> Result<(), TargetError> {
        for crossing in std::mem::take(&mut self.dispatcher.crossings) {
            // What other threads have written so far still belongs to the objects as they were.
            if self.data.is_watching(id) {
                self.judge_writes(target, id)?;
            }
            if let Err(reason) = self.cross(target, id, &crossing) {
                let monitor = &mut self.dispatcher.check_mut(crossing.check).monitor;
                monitor.incomplete(crossing.watch, reason);
            }
            self.data.stale.insert(id);
        }
        Ok(())
    }

    /// Of a space that ends.
    pub(super) fn doubt_moved_objects(&mut self, id: SpaceId) {
        let objects = self.data.spaces.get(&id).into_iter().flat_map(|space| &space.objects);
        for watch in objects.filter(|it| it.may_have_moved).map(|it| &self.data.watches[it.watch]) {
            self.dispatcher
                .check_mut(watch.check)
                .monitor
                .incomplete(watch.watch, MOVED.to_owned());
        }
    }

    fn cross(
        &mut self,
        target: &mut dyn Target,
        id: SpaceId,
        crossing: &Crossing,
    ) -> Result<(), String> {
        let mut watches = self.data.watches.iter().enumerate();
        let found =
            watches.find(|(_, it)| (it.check, it.watch) == (crossing.check, crossing.watch));
        let (Some((watch, found)), Some(space)) = (found, self.data.spaces.get_mut(&id)) else {
            return Ok(());
        };
        let Some((place, _)) = &found.data.place else { return Ok(()) };
        match (crossing.edge, &crossing.place) {
            (Edge::Since, Some(start)) => {
                let start = start
                    .as_ref()
                    .map_err(|why| format!("the place is not known at `since`: {why}"))?;
                let place = Extent { start: Address(*start), length: place.length };
                let owner = crossing.objects.iter().flatten().next().copied();
                match space.objects.iter().find(|it| (it.watch, it.place) == (watch, place)) {
                    Some(known) if known.may_have_moved => return Err(MOVED.to_owned()),
                    Some(_) => return Ok(()),
                    None => space.objects.push(Object::new(watch, place, owner)),
                }
                let is_shared = target.is_shared(id, place.start).map_err(|it| it.to_string())?;
                if is_shared { Err(SHARED.to_owned()) } else { Ok(()) }
            }
            _ => {
                // An object that may have ended is let go, since its memory may be put to other use.
                let mut doubt = Ok(());
                let own = space.objects.iter().filter(|it| it.watch == watch);
                let seen = own.filter(|it| crossing.sees(it) == Ok(true)).count();
                for object in space.objects.iter_mut().filter(|it| it.watch == watch) {
                    object.may_have_moved |= seen == 0 && crossing.has_object();
                }
                if seen > 1 {
                    doubt = Err("several watched objects are in scope at `until`; give the one \
                        that ends the name that it has at `since`"
                        .to_owned());
                }
                space.objects.retain(|object| {
                    object.watch != watch
                        || !crossing.sees(object).unwrap_or_else(|why| {
                            doubt = Err(format!("the object is not known at `until`: {why}"));
                            true
                        })
                });
                doubt
            }
        }
    }
}

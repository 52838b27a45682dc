//! Passes the events of nodes to the monitors that want them.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use reqprobe_probes::machine::Register;
use reqprobe_probes::target::SpaceId;
use reqprobe_probes::watch::{self, Entering, Event, Interest, NodeId, Observer, Watcher};
use reqprobe_requirements::monitor::{Exit, Reply, Ticket, Time, Unfinished, Watch};

use super::check::{Check, CheckId};
use super::data::Crossing;
use super::frame::Frame;
use super::visit::{Past, Visit};
use crate::bind::BoundNode;
use crate::bind::condition::Bound;

/// One watch's view of one node.
#[derive(Clone)]
pub(super) struct Subscriber {
    pub check: CheckId,
    pub watch: usize,
    pub node: Rc<BoundNode>,
}

/// An execution whose end a monitor waits for.
#[derive(Clone)]
pub(super) struct Followed {
    pub subscriber: Subscriber,
    pub ticket: Ticket,
    pub serial: u64,
    /// The `old` values, by question.
    pub saved: Vec<Past>,
    /// The registers that a stub has borrowed, with their old bits. With these, no monitor waits.
    pub borrowed: Vec<(Register, u128)>,
}

#[derive(Default)]
pub(super) struct Dispatcher {
    checks: Vec<Check>,
    /// By node, in the order of checks and then of watches.
    subscribers: Vec<Vec<Subscriber>>,
    /// The checks that may want something else than what is armed for them.
    touched: Vec<CheckId>,
    deadlines: BTreeSet<(Duration, CheckId)>,
    changed_requirements: Vec<usize>,
    enterings: u64,
    /// For the pads to take: the nodes that were entered, and those that other watches want now.
    pub entered: Vec<NodeId>,
    pub rewired: Vec<NodeId>,
    /// The test that the thread at hand works for.
    pub test: Option<Rc<str>>,
    /// The time up to which the logs have been judged, if it matters. It stands for that of the stop.
    pub now: Option<Time>,
    /// Whether any check may read the clock.
    pub needs_time: bool,
    /// For the watches on data to take.
    pub crossings: Vec<Crossing>,
}

impl Dispatcher {
    pub fn add(&mut self, check: Check, watcher: &mut Watcher<Vec<Followed>>) -> CheckId {
        let (id, watches) = (CheckId(self.checks.len()), check.links.len());
        self.needs_time |= check.monitor.watches().iter().any(Watch::needs_time);
        self.checks.push(check);
        self.check_mut(id);
        (0..watches).for_each(|watch| self.subscribe(id, watch, 0, watcher));
        id
    }

    /// Subscribes a watch to the nodes of its link, from the one at `first` on.
    pub fn subscribe(
        &mut self,
        id: CheckId,
        watch: usize,
        first: usize,
        watcher: &mut Watcher<Vec<Followed>>,
    ) {
        let check = &mut self.checks[id.0];
        let link = &mut check.links[watch];
        for node in link.nodes.iter().skip(first) {
            let watched = watcher.add(&node.image.binary, &node.instance);
            if check.nodes[watch].contains(&watched) {
                continue;
            }
            check.nodes[watch].push(watched);
            self.subscribers.resize_with(self.subscribers.len().max(watched.index() + 1), Vec::new);
            let subscribers = &mut self.subscribers[watched.index()];
            let place = subscribers.partition_point(|each| (each.check, each.watch) < (id, watch));
            subscribers.insert(place, Subscriber { check: id, watch, node: node.clone() });
        }
        if let Some(reason) = link.take_first_doubt() {
            check.monitor.incomplete(watch, reason);
        }
        // The new nodes are not armed yet.
        check.interests[watch] = Interest::None;
        self.check_mut(id).forget_wants();
    }

    pub fn checks(&self) -> &[Check] {
        &self.checks
    }

    pub fn check(&self, id: CheckId) -> &Check {
        &self.checks[id.0]
    }

    pub fn check_mut(&mut self, id: CheckId) -> &mut Check {
        let check = &mut self.checks[id.0];
        if !std::mem::replace(&mut check.is_touched, true) {
            self.touched.push(id);
        }
        check
    }

    pub fn ids(&self) -> impl Iterator<Item = CheckId> + use<> {
        (0..self.checks.len()).map(CheckId)
    }

    pub fn is_settled(&self) -> bool {
        self.touched.is_empty()
    }

    /// Tells the watcher what the monitors want now.
    pub fn settle(&mut self, watcher: &mut Watcher<Vec<Followed>>) {
        let mut nodes = BTreeSet::new();
        for id in self.touched.drain(..) {
            let check = &mut self.checks[id.0];
            check.is_touched = false;
            let now = check.state();
            let before = check.seen.replace(now);
            if before == Some(now) {
                continue;
            }
            if let Some(deadline) = before.and_then(|before| before.deadline) {
                self.deadlines.remove(&(deadline, id));
            }
            self.deadlines.extend(now.deadline.map(|deadline| (deadline, id)));
            if before.is_none_or(|before| before.verdict != now.verdict) {
                self.changed_requirements.extend(check.entry);
            }
            for watch in 0..check.interests.len() {
                let interest = check.interest(watch);
                if std::mem::replace(&mut check.interests[watch], interest) != interest {
                    nodes.extend(&check.nodes[watch]);
                }
            }
        }
        for node in nodes {
            self.rewired.push(node);
            let interests = self
                .subscribed(node)
                .iter()
                .map(|each| self.check(each.check).interests[each.watch]);
            watcher.set_interest(node, interests.max().unwrap_or_default());
        }
    }

    pub fn has_changed_requirements(&self) -> bool {
        !self.changed_requirements.is_empty()
    }

    pub fn take_changed_requirements(&mut self) -> Vec<usize> {
        std::mem::take(&mut self.changed_requirements)
    }

    pub fn next_deadline(&self) -> Option<Duration> {
        self.deadlines.first().map(|&(deadline, _)| deadline)
    }

    /// Tells the time to the monitors whose deadline has come, or to `all` that have one.
    pub fn tick(&mut self, now: Time, all: bool) {
        let due = self.deadlines.iter().take_while(|(deadline, _)| all || *deadline <= now.least);
        let due: Vec<_> = due.map(|&(_, id)| id).collect();
        due.into_iter().for_each(|id| self.check_mut(id).monitor.tick(now));
    }

    /// Any event that is wanted now may have been missed.
    pub fn doubt_all(&mut self, reason: &str) {
        self.ids().for_each(|id| self.doubt(id, reason));
    }

    /// The same for one check.
    pub fn doubt(&mut self, id: CheckId, reason: &str) {
        let monitor = &mut self.check_mut(id).monitor;
        let wanted: Vec<_> =
            (0..monitor.watches().len()).filter(|&watch| monitor.wants(watch)).collect();
        wanted.into_iter().for_each(|watch| monitor.unobservable(watch, reason.to_owned()));
    }

    /// The objects of an address space have been copied to a new one.
    pub fn forked(&mut self, from: SpaceId, to: SpaceId) {
        self.ids().for_each(|id| self.check_mut(id).monitor.forked(from.0, to.0));
    }

    pub fn space_ended(&mut self, space: SpaceId) {
        self.ids().for_each(|id| self.check_mut(id).monitor.process_ended(space.0));
    }

    pub fn finish(&mut self, complete: bool) {
        self.checks.iter_mut().for_each(|check| check.finish(complete));
    }

    /// These executions will never be seen to end.
    pub fn unfinished(&mut self, executions: impl Iterator<Item = Followed>, how: Unfinished) {
        for Followed { subscriber, ticket, .. } in executions.filter(|it| it.borrowed.is_empty()) {
            self.check_mut(subscriber.check).monitor.unfinished(subscriber.watch, ticket, how);
        }
    }

    /// A number for an entering that no other has.
    pub fn next_serial(&mut self) -> u64 {
        self.enterings += 1;
        self.enterings
    }

    pub fn subscribed(&self, node: NodeId) -> &[Subscriber] {
        self.subscribers.get(node.index()).map_or(&[], Vec::as_slice)
    }

    pub fn wanting(&self, node: NodeId) -> Vec<Subscriber> {
        self.subscribed(node)
            .iter()
            .filter(|each| self.check(each.check).wants_code(each.watch))
            .cloned()
            .collect()
    }

    /// Those that want the node, or will once the logs have been judged.
    pub fn expecting(&self, node: NodeId) -> impl Iterator<Item = &Subscriber> {
        self.subscribed(node).iter().filter(|each| self.check(each.check).may_want_code(each.watch))
    }

    /// Tells one monitor of an entering. It passes on the execution if the monitor wants its end, and
    /// the reply if that asks for a change. Both are large and rare.
    #[inline]
    pub fn enter(
        &mut self,
        subscriber: &Subscriber,
        visit: &mut Visit,
        follow: impl FnOnce(Followed),
        change: impl FnOnce(Reply),
    ) {
        let check = self.check_mut(subscriber.check);
        let mut reply = check.monitor.entered(subscriber.watch, visit);
        if let Some(ticket) = &mut reply.follow {
            let saved = visit.save(&check.monitor.watches()[subscriber.watch], ticket);
            let (subscriber, ticket) = (subscriber.clone(), std::mem::take(ticket));
            follow(Followed {
                subscriber,
                ticket,
                serial: visit.serial,
                saved,
                borrowed: Vec::new(),
            });
        }
        if !std::mem::take(&mut visit.frame.is_turned_away) {
            check.entrants.add(visit.frame.thread_id(), visit.node);
            if check.tests.last() != Some(&visit.frame.test) {
                check.tests.insert(visit.frame.test.clone());
            }
        }
        if reply.returns.is_some() || !reply.assignments.is_empty() {
            change(reply);
        }
    }

    /// Tells one monitor of an end.
    pub fn leave(
        &mut self,
        Followed { subscriber, ticket, serial, saved, borrowed }: Followed,
        frame: &mut Frame,
        probe: usize,
        exit: Exit,
    ) {
        if !borrowed.is_empty() {
            let mut old = borrowed.into_iter().filter(|_| exit == Exit::Left);
            if let Err(why) =
                old.try_for_each(|(register, bits)| frame.replace(register, bits).map(drop))
            {
                let reason = format!("an argument's register could not be restored: {why}");
                self.check_mut(subscriber.check).monitor.unobservable(subscriber.watch, reason);
            }
            return;
        }
        let (node, threw) = (&subscriber.node, exit == Exit::Threw);
        let visit = &mut Visit { node, frame, probe, saved: &saved, threw, serial, is_last: true };
        self.check_mut(subscriber.check).monitor.exited(subscriber.watch, ticket, exit, visit);
    }

    fn frame<'a>(&self, event: Event<'a>) -> Frame<'a> {
        let mut frame = Frame::at(event);
        (frame.test, frame.time) = (self.test.clone(), self.now.map(Some));
        frame
    }

    /// Carries out what a stub or a mock asks for. Returns the registers of a result, if it gives one.
    fn change(
        &mut self,
        subscriber: &Subscriber,
        reply: &Reply,
        frame: &mut Frame,
        probe: usize,
        borrowed: &mut Vec<(Register, u128)>,
    ) -> Option<Vec<(Register, u128)>> {
        let carry_out = |question: usize, frame: &mut Frame| {
            let effect = subscriber.node.questions[question].as_ref()?.effect(
                probe,
                frame,
                &reply.variables,
            )?;
            effect.memory.iter().try_for_each(|(address, bytes)| frame.write(*address, bytes))?;
            Ok(effect)
        };
        let assigned = reply.assignments.iter().try_for_each(|&question| {
            let effect = carry_out(question, frame)?;
            for (register, bits) in effect.registers {
                let old = frame.replace(register, bits)?;
                if effect.borrowed.contains(&register) && borrowed.iter().all(|it| it.0 != register)
                {
                    borrowed.push((register, old));
                }
            }
            Ok(())
        });
        let returned = |question| carry_out(question, frame).map(|effect| effect.registers);
        let result: Result<_, String> =
            assigned.and_then(|()| reply.returns.map(returned).transpose());
        result.unwrap_or_else(|reason| {
            let reason = format!("the call could not be changed: {reason}");
            self.check_mut(subscriber.check).monitor.unobservable(subscriber.watch, reason);
            None
        })
    }
}

impl Observer for Dispatcher {
    type Kept = Vec<Followed>;

    fn entered(&mut self, event: Event<'_>) -> Entering<Self::Kept> {
        self.entered.push(event.node);
        let (serial, probe, mut subscribers) =
            (self.next_serial(), event.probe, self.wanting(event.node));
        let frame = &mut self.frame(event);
        subscribers.retain(|each| {
            let edge = self.checks[each.check.0].links[each.watch].edge_of(&each.node);
            self.crossings.extend(edge.map(|edge| Crossing::read(each, edge, frame, probe)));
            edge.is_none()
        });
        let (mut followed, mut changes) = (Vec::new(), Vec::new());
        for (index, subscriber) in subscribers.iter().enumerate() {
            let is_last =
                subscribers.get(index + 1).is_none_or(|next| next.check != subscriber.check);
            let visit = &mut Visit {
                node: &subscriber.node,
                frame,
                probe,
                saved: &[],
                threw: false,
                serial,
                is_last,
            };
            let change = |reply| changes.push((subscriber, reply));
            self.enter(subscriber, visit, |execution| followed.push(execution), change);
        }
        // Changes come last, so that every `pre` and `old` sees the call as it was made. Of several, the first wins.
        let (mut skip, mut borrowed) = (None, Vec::new());
        for (subscriber, reply) in changes.iter().rev() {
            skip = self.change(subscriber, reply, frame, probe, &mut borrowed).or(skip);
        }
        if let Some(&(subscriber, _)) = changes.first().filter(|_| !borrowed.is_empty()) {
            let (subscriber, ticket) = (subscriber.clone(), Ticket::default());
            followed.push(Followed { subscriber, ticket, serial, saved: Vec::new(), borrowed });
        }
        Entering { follow: (!followed.is_empty()).then_some(followed), skip }
    }

    fn exited(&mut self, event: Event<'_>, kept: Self::Kept, exit: watch::Exit) {
        let (probe, exit) = match exit {
            watch::Exit::Left => (event.probe, Exit::Left),
            watch::Exit::Skipped => (Bound::RETURNED, Exit::Left),
            watch::Exit::Threw => (event.probe, Exit::Threw),
            watch::Exit::Lost(reason) => (event.probe, Exit::Lost(reason)),
        };
        let frame = &mut self.frame(event);
        kept.into_iter().for_each(|followed| self.leave(followed, frame, probe, exit.clone()));
    }

    fn blinded(&mut self, node: NodeId, reason: &str) {
        for Subscriber { check, watch, .. } in self.subscribed(node).to_vec() {
            if self.check(check).interests[watch] != Interest::None {
                self.check_mut(check).monitor.unobservable(watch, reason.to_owned());
            }
        }
    }
}

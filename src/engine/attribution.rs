//! Decides which test a thread works for.
//!
//! A thread that a test has started may be one of a pool, and work for other tests too. Whether it
//! was shows only later, so what it does is filed under a label, which a report replaces by a name.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::time::Instant;

use reqprobe_probes::target::{Creation, Target, ThreadId};

use super::Engine;

/// Thread ids are used again, so their creators can form a cycle.
const MOST_ANCESTORS: usize = 64;
/// It follows the name of the test in a label, and can be in no name.
const UNSURE: char = '\0';

/// One run of one test.
pub(crate) struct Test {
    name: Rc<str>,
    began: Instant,
    has_ended: Cell<bool>,
    /// Whether another test of its program has run at the same time.
    has_overlapped: Cell<bool>,
    /// How many tests its program has begun.
    count: Rc<Cell<usize>>,
}

/// What is known from outside of a program that a suite has started.
pub(crate) struct Outer {
    /// Its own name, or that of its test in CTest.
    pub name: Rc<str>,
    /// The test of another program that has started it.
    pub starter: Option<Rc<Test>>,
}

#[derive(Default)]
pub(super) struct Tests {
    /// By the thread that runs each.
    running: HashMap<ThreadId, Rc<Test>>,
    count: Rc<Cell<usize>>,
    first: Option<Rc<str>>,
    /// The threads that tests have started beside other tests, each with its label.
    helpers: HashMap<ThreadId, (Rc<Test>, Rc<str>)>,
    labels_made: usize,
    /// The labels of those that have ended before their test, and so were its own.
    confirmed: HashSet<Rc<str>>,
    pub outer: Option<Outer>,
}

impl Tests {
    pub fn begin(&mut self, thread: ThreadId, name: &str) {
        self.running.values().for_each(|other| other.has_overlapped.set(true));
        self.count.update(|count| count + 1);
        let test = Test {
            name: name.into(),
            began: Instant::now(),
            has_ended: Cell::new(false),
            has_overlapped: Cell::new(!self.running.is_empty()),
            count: self.count.clone(),
        };
        self.first.get_or_insert_with(|| test.name.clone());
        self.running.insert(thread, Rc::new(test));
    }

    /// Ends the test that `thread` runs, if any.
    pub fn end(&mut self, thread: ThreadId) {
        self.running.remove(&thread).inspect(|test| test.has_ended.set(true));
    }

    pub fn thread_ended(&mut self, thread: ThreadId) {
        self.end(thread);
        let own = self.helpers.remove(&thread).filter(|(test, _)| !test.has_ended.get());
        self.confirmed.extend(own.map(|(_, label)| label));
    }

    /// The running test from which `thread` descends, and how that began the descent.
    fn starter(&self, target: &dyn Target, thread: ThreadId) -> Option<(&Rc<Test>, Creation)> {
        let processes = target.processes().filter(|_| !self.running.is_empty())?;
        let older = |younger: &Creation| processes.creation(younger.creator);
        std::iter::successors(processes.creation(thread), older).take(MOST_ANCESTORS).find_map(
            |it| Some((self.running.get(&it.creator).filter(|test| test.began <= it.time)?, it)),
        )
    }

    /// The name of the test that `thread` works for, or a label for [`Self::name`].
    pub fn of(&mut self, target: &dyn Target, thread: ThreadId) -> Option<Rc<str>> {
        if let Some(test) = self.running.get(&thread) {
            return Some(test.name.clone());
        }
        match self.starter(target, thread).map(|(test, _)| test.clone()) {
            Some(test) if !test.has_overlapped.get() => Some(test.name.clone()),
            Some(test) => {
                let (_, label) = self.helpers.entry(thread).or_insert_with(|| {
                    self.labels_made += 1;
                    let label = format!("{}{UNSURE}{}", test.name, self.labels_made);
                    (test, label.into())
                });
                Some(label.clone())
            }
            None => {
                let only = self.running.values().next().filter(|_| self.count.get() == 1);
                let name = only.map(|it| &*it.name).or(self.outer.as_ref().map(|_| ""))?;
                Some(format!("{name}{UNSURE}").into())
            }
        }
    }

    /// The name that stands for what [`Self::of`] has given, as far as it is certain by now.
    pub fn name<'a>(&'a self, label: &'a str) -> Option<&'a str> {
        let Some((name, _)) = label.split_once(UNSURE) else { return Some(label) };
        let is_certain = self.count.get() == 1 || self.confirmed.contains(label);
        Some(name).filter(|name| is_certain && !name.is_empty()).or_else(|| self.of_program())
    }

    /// A program that outlives the test which started it may have served others.
    fn of_program(&self) -> Option<&str> {
        let Outer { name, starter } = self.outer.as_ref()?;
        let starter = starter.as_ref().filter(|it| !it.has_ended.get() || it.count.get() == 1);
        Some(starter.map_or(name, |test| &test.name))
    }
}

impl Engine {
    /// The running test of this program that has started the process of `thread`.
    pub fn test_behind(&self, target: &dyn Target, thread: ThreadId) -> Option<Rc<Test>> {
        let (test, creation) = self.tests.starter(target, thread)?;
        (creation.is_process || !test.has_overlapped.get()).then(|| test.clone())
    }

    /// The test to blame for what belongs to no execution, such as a machine outside `final`.
    pub fn only_test(&self) -> Option<&str> {
        let only = self.tests.first.as_deref().filter(|_| self.tests.count.get() == 1);
        only.or_else(|| self.tests.of_program())
    }
}

//! What Linux tells of the programs that start during a suite, be they traced or not.

mod ctest;
mod fanotify;
mod outsiders;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::rc::Rc;

use procfs::process::Process;
use reqprobe_probes::target::{Module, Processes, ThreadId};

use crate::project::folder::Folder;
use ctest::CTest;
use outsiders::{Outsiders, is_fork};

pub(super) struct Starts {
    ctest: CTest,
    outsiders: Outsiders,
}

impl Starts {
    /// To be called before the command starts.
    pub fn watch(folder: &Folder) -> Self {
        Self { ctest: CTest::default(), outsiders: Outsiders::watch(folder) }
    }

    /// Says whether a process that is new to us has started `program`, and is no copy of a bystander.
    pub fn note(&mut self, thread: ThreadId, program: &Module) -> bool {
        let pid = thread.0.cast_signed();
        let found = Process::new(pid).and_then(|process| Ok((process.stat()?, process))).ok();
        if found.as_ref().is_some_and(|(stat, _)| is_fork(stat)) {
            return false;
        }
        self.outsiders.note_traced(pid, program);
        found.inspect(|(stat, process)| self.ctest.note_start(process, stat));
        true
    }

    /// Takes note that `program` is verified in that process, and gives the name of its test in CTest.
    pub fn verified(&mut self, thread: ThreadId, program: &Module) -> Option<Rc<str>> {
        self.outsiders.watch_beside(&program.path);
        self.ctest.test_of(thread.0)
    }

    /// The files that were started and not traced. To be called once, at the end.
    pub fn untraced(&self, traced: &dyn Processes) -> BTreeSet<PathBuf> {
        self.outsiders.programs(traced)
    }
}

//! Stands in on hosts other than Linux, where no suite can start.

use std::path::PathBuf;
use std::rc::Rc;

use reqprobe_probes::target::{Module, Processes, ThreadId};

use crate::project::folder::Folder;

pub(super) struct Starts;

impl Starts {
    pub fn watch(_: &Folder) -> Self {
        Self
    }

    pub fn note(&mut self, _: ThreadId, _: &Module) -> bool {
        true
    }

    pub fn verified(&mut self, _: ThreadId, _: &Module) -> Option<Rc<str>> {
        None
    }

    pub fn untraced(&self, _: &dyn Processes) -> Vec<PathBuf> {
        Vec::new()
    }
}

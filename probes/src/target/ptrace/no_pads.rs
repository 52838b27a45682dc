//! Stands in for `pads` on a processor that has none, so that every probe is a breakpoint.

use std::collections::BTreeMap;
use std::ops::Range;

use super::PtraceTarget;
use super::error::Result;
use super::memory::Memory;
use super::news::News;
use super::space::Site;
use super::sys::{SignalInfo, Tid};
use crate::machine::ReadError;
use crate::pad::Counts;
use crate::target::Time;

/// No thread has one.
pub enum Area {}

impl Area {
    pub fn fork(&self) -> Option<Self> {
        match *self {}
    }

    pub fn take_counts(&self, _: &mut Vec<(usize, Counts)>) {}

    pub fn set_muted(&self, _: bool) {}
}

/// No thread writes one.
#[derive(Default)]
pub struct Logs {}

impl Logs {
    pub fn note_fork_told(&mut self, _: Tid) {}
}

pub struct Stretch {
    pub instruction: u64,
}

#[derive(Clone)]
pub struct Pad {
    pub moved: Vec<u64>,
}

/// It stays empty.
#[derive(Clone, Default)]
pub struct Patches {
    pub pads: BTreeMap<u64, Pad>,
    pub moved: BTreeMap<u64, ()>,
}

impl Patches {
    pub fn stretch(&self, _: u64) -> Option<(&Stretch, u64)> {
        None
    }

    pub fn hide_doors(&self, _: u64, _: &mut [u8]) {}

    pub fn follow(&self, _: u64, _: &BTreeMap<u64, Site>, _: &Memory) -> Result<(), ReadError> {
        Ok(())
    }

    pub fn remove_door(&mut self, _: u64, _: &Memory) -> Result<(), ReadError> {
        Ok(())
    }

    pub fn forget(&mut self, _: &Range<u64>) {}
}

impl PtraceTarget {
    pub(super) fn wait_beside_logs(&mut self) -> Result<Option<News>> {
        self.wait().map(Some)
    }

    pub(super) fn time_with_logs(&mut self) -> Time {
        self.clock.read()
    }

    pub(super) fn hold_logs_back(&mut self, _: Tid) {}

    pub(super) fn on_set_limit(&mut self, _: Tid, _: bool) -> Result<()> {
        Ok(())
    }

    pub(super) fn area(&mut self, _: Tid) -> Option<&Area> {
        None
    }

    pub(super) fn prepare_for_pads(&mut self, _: Tid) -> Result<()> {
        Ok(())
    }

    pub(super) fn pass_into_pad(&mut self, _: Tid) -> Result<()> {
        Ok(())
    }

    pub(super) fn claim_in_pad(&mut self, _: Tid, _: &SignalInfo) -> Result<bool> {
        Ok(false)
    }

    pub(super) fn leave_pad(&mut self, _: Tid) -> Result<()> {
        Ok(())
    }

    pub(super) fn keep_open_executions(&mut self, _: Tid) {}

    pub(super) fn unmap_pads(&mut self, _: Tid) -> Result<()> {
        Ok(())
    }
}

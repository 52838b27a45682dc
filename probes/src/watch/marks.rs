//! Breakpoints that belong to no node, and share their addresses with those that do.

use super::Watcher;
use crate::address::Address;
use crate::target::SpaceId;

/// What a mark is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mark {
    /// A test framework starts a test there.
    TestStart,
    /// It is not yet known whether that code runs.
    Coverage,
}

impl<Kept: Clone> Watcher<Kept> {
    /// Sets or removes a mark, with effect from the next [`Watcher::arm`]. A child inherits it, and
    /// it goes when its module is unloaded.
    pub fn set_mark(&mut self, space: SpaceId, address: Address, mark: Mark, wanted: bool) {
        if let Some(space) = self.spaces.get_mut(&space) {
            space.set_mark(address, mark, wanted);
        }
    }

    /// Whether that mark is set.
    pub fn has_mark(&self, space: SpaceId, address: Address, mark: Mark) -> bool {
        self.spaces.get(&space).is_some_and(|space| space.marks.contains(&(address, mark)))
    }

    /// Whether the address space was loaded here, and has not ended.
    pub fn has_space(&self, space: SpaceId) -> bool {
        self.spaces.contains_key(&space)
    }

    /// Whether any such space is left.
    pub fn has_spaces(&self) -> bool {
        !self.spaces.is_empty()
    }
}

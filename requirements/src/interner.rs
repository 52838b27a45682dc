use std::hash::Hash;
use std::ops::Index;

use indexmap::IndexSet;

/// Numbers distinct values in the order of their arrival. Callers keep the count far below `u32::MAX`.
#[derive(Clone, Debug)]
pub(crate) struct Interner<T>(IndexSet<T, foldhash::fast::RandomState>);

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self(IndexSet::default())
    }
}

impl<T: Hash + Eq> Interner<T> {
    pub(crate) fn intern(&mut self, value: T) -> u32 {
        self.0.insert_full(value).0 as u32
    }

    pub(crate) fn get(&self, number: u32) -> Option<&T> {
        self.0.get_index(number as usize)
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn into_vec(self) -> Vec<T> {
        self.0.into_iter().collect()
    }
}

impl<T> Index<u32> for Interner<T> {
    type Output = T;

    fn index(&self, number: u32) -> &T {
        &self.0[number as usize]
    }
}

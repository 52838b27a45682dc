//! The user's files, which tell what code without debug information was compiled from.

pub(crate) mod folder;
pub(crate) mod sources;

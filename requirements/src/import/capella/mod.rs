//! Capella models, from 1.x to 7.x.

mod items;
mod load;
mod model;
mod scope;

pub(super) use items::{contents, items};
pub(super) use load::{load, project};
pub use model::{Element, Layer, Model};
pub use scope::Scope;

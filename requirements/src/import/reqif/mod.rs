//! ReqIF documents and archives.

mod archive;
mod document;
mod items;

pub(super) use archive::{is_archive, unpack};
pub(super) use document::Document;
pub(super) use items::items;

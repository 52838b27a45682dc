//! The bytes that a binary's tables borrow from.

use std::cell::RefCell;
use std::io;
use std::path::Path;

use object::{Object, ObjectSection};

use crate::file::Contents;

/// No real debug section shrinks this much; a header that claims so is damaged.
const MAX_COMPRESSION_RATIO: u64 = 2000;

/// Files and unpacked sections, which stay in place until the binary is dropped.
///
/// The slices that it hands out claim to be `'static`. They may only be stored in the `Binary` that
/// owns this storage, and leave the `binary` module only with the lifetime of a borrow of it.
#[derive(Default)]
pub(super) struct Storage {
    maps: RefCell<Vec<Contents>>,
    buffers: RefCell<Vec<Vec<u8>>>,
}

impl Storage {
    pub fn map(&self, path: &Path) -> io::Result<&'static [u8]> {
        let map = Contents::of(path)?;
        // SAFETY: moving the handle does not move the bytes, which live as long as `self`.
        let bytes = unsafe { std::slice::from_raw_parts(map.as_ptr(), map.len()) };
        self.maps.borrow_mut().push(map);
        Ok(bytes)
    }

    /// The unpacked contents of the section of that name; empty if it is missing or damaged.
    pub fn section(&self, file: &object::File<'static>, name: &str) -> &'static [u8] {
        file.section_by_name(name).and_then(|section| self.contents(&section)).unwrap_or_default()
    }

    pub fn contents(&self, section: &object::Section<'static, '_>) -> Option<&'static [u8]> {
        let packed = section.compressed_data().ok()?;
        if packed.format == object::CompressionFormat::None {
            return Some(packed.data);
        }
        if packed.uncompressed_size / MAX_COMPRESSION_RATIO > packed.data.len() as u64 {
            return None;
        }
        let buffer = packed.decompress().ok()?.into_owned();
        // SAFETY: moving the vector does not move its contents, which are never changed and live as
        // long as `self`.
        let bytes = unsafe { std::slice::from_raw_parts(buffer.as_ptr(), buffer.len()) };
        self.buffers.borrow_mut().push(buffer);
        Some(bytes)
    }
}

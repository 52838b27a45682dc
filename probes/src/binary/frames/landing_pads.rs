//! The tables of `.gcc_except_table`, which say where an exception from each call lands.

use std::ops::Range;

use gimli::{DwEhPe, Reader as _};

use crate::address::FileAddress;
use crate::binary::dwarf::{MAX_LINKS, reader};
use crate::binary::elf::span;
use crate::binary::{Binary, Reader};

/// Code whose exceptions all land in one place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallSite {
    /// The instructions that may throw.
    pub range: Range<FileAddress>,
    /// Where the function goes on; `None` if exceptions pass through its frame.
    pub landing_pad: Option<FileAddress>,
    /// Whether the pad may catch the exception, rather than only clean up.
    pub catches: bool,
}

impl Binary {
    /// The call sites of the piece of code around `address`. A function's cold part has its own.
    pub fn call_sites(&self, address: FileAddress) -> Vec<CallSite> {
        let read = || {
            let description = self.frame_description(address)?;
            let table = match description.lsda()? {
                gimli::Pointer::Direct(table) => FileAddress(table),
                gimli::Pointer::Indirect(slot) => self.pointer_at(FileAddress(slot))?,
            };
            let start = self.code_address(description.initial_address());
            Some(table)
                .filter(|table| table.0 != 0)
                .and_then(|table| self.read_call_sites(table, start))
        };
        read().unwrap_or_default()
    }

    fn read_call_sites(&self, table: FileAddress, start: FileAddress) -> Option<Vec<CallSite>> {
        let mut input = reader(self.bytes_from(table)?);
        let pads_from = match DwEhPe(input.read_u8().ok()?) {
            gimli::DW_EH_PE_omit => start,
            encoding => {
                let value = self.read_encoded(&mut input, encoding)?;
                match encoding.application() {
                    gimli::DW_EH_PE_pcrel => table.offset(1).offset(value.cast_signed()),
                    _ => FileAddress(value),
                }
            }
        };
        if DwEhPe(input.read_u8().ok()?) != gimli::DW_EH_PE_omit {
            let _offset_of_types = input.read_uleb128().ok()?;
        }
        let encoding = DwEhPe(input.read_u8().ok()?);
        let length = usize::try_from(input.read_uleb128().ok()?).ok()?;
        let mut entries = input.split(length).ok()?;
        let actions = input.slice();

        let mut sites = Vec::new();
        while !entries.is_empty() {
            let offset = self.read_encoded(&mut entries, encoding)?;
            let size = self.read_encoded(&mut entries, encoding)?;
            let pad = self.read_encoded(&mut entries, encoding)?;
            let action = entries.read_uleb128().ok()?;
            sites.push(CallSite {
                range: span(start.0.wrapping_add(offset), size),
                landing_pad: (pad != 0).then(|| pads_from.offset(pad.cast_signed())),
                catches: pad != 0 && has_handler(actions, action).unwrap_or(false),
            });
        }
        Some(sites)
    }

    fn read_encoded(&self, input: &mut Reader<'_>, encoding: DwEhPe) -> Option<u64> {
        let value = match encoding.format() {
            gimli::DW_EH_PE_absptr => input.read_address(self.address_size()),
            gimli::DW_EH_PE_uleb128 => input.read_uleb128(),
            gimli::DW_EH_PE_udata2 => input.read_u16().map(u64::from),
            gimli::DW_EH_PE_udata4 => input.read_u32().map(u64::from),
            gimli::DW_EH_PE_udata8 | gimli::DW_EH_PE_sdata8 => input.read_u64(),
            gimli::DW_EH_PE_sleb128 => input.read_sleb128().map(i64::cast_unsigned),
            gimli::DW_EH_PE_sdata2 => {
                input.read_i16().map(|value| i64::from(value).cast_unsigned())
            }
            gimli::DW_EH_PE_sdata4 => {
                input.read_i32().map(|value| i64::from(value).cast_unsigned())
            }
            _ => return None,
        };
        value.ok()
    }
}

/// Whether the chain of actions from number `first` names a type to catch. 0 is a cleanup.
fn has_handler(actions: &[u8], first: u64) -> Option<bool> {
    let mut position = usize::try_from(first.checked_sub(1)?).ok()?;
    for _ in 0..MAX_LINKS {
        let mut record = reader(actions.get(position..)?);
        if record.read_sleb128().ok()? > 0 {
            return Some(true);
        }
        let link = actions.len() - record.len();
        match record.read_sleb128().ok()? {
            0 => break,
            distance => position = link.checked_add_signed(isize::try_from(distance).ok()?)?,
        }
    }
    Some(false)
}

//! Call frame information: where a frame is, who called it, and where its exceptions land.

mod backtrace;
mod landing_pads;
mod unwind;

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::ops::Range;

use gimli::{BaseAddresses, CfaRule, CieOrFde, Operation, RegisterRule, UnwindSection};

pub use backtrace::{StackFrame, backtrace, frames_of};
pub use landing_pads::CallSite;
pub use unwind::{CallerFrame, PROCESS_STACK_POINTER, UnwindError};

use super::dwarf::{Stored, reader};
use super::range_map::RangeMap;
use super::{Architecture, Binary};
use crate::address::FileAddress;
use crate::isa::Frames;
use crate::machine::{FrameRule, Register};

type Description = gimli::FrameDescriptionEntry<Stored>;

pub(super) struct FrameTables {
    runtime: Table<gimli::EhFrame<Stored>>,
    /// Read only for code that the other lacks, since it may have to be found and unpacked.
    debug: OnceCell<Table<gimli::DebugFrame<Stored>>>,
    /// By the start of an AArch64 function, what its code says where its description is incomplete.
    followed: RefCell<HashMap<FileAddress, Option<Frames>>>,
}

struct Table<S> {
    section: S,
    bytes: &'static [u8],
    bases: BaseAddresses,
    offsets: RangeMap<usize>,
}

/// Where a frame keeps a register of its caller's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Saved {
    /// In that register still.
    InPlace,
    /// At this offset from the frame's address.
    InFrame(i64),
}

/// The rules for one instruction.
struct Rules {
    row: gimli::UnwindTableRow<usize>,
    description: Description,
    /// The section in which the row's expressions lie.
    section: &'static [u8],
}

impl Rules {
    fn expression(
        &self,
        place: gimli::UnwindExpression<usize>,
    ) -> Option<gimli::Expression<Stored>> {
        Some(gimli::Expression(reader(self.section.get(place.offset..)?.get(..place.length)?)))
    }
}

impl<S: UnwindSection<Stored>> Table<S> {
    fn new(binary: &Binary, section: S, bytes: &'static [u8], bases: BaseAddresses) -> Self {
        let mut found = Vec::new();
        let mut entries = section.entries(&bases);
        // Most descriptions share their common part with the one before.
        let mut common: Option<gimli::CommonInformationEntry<Stored>> = None;
        while let Ok(Some(entry)) = entries.next() {
            let CieOrFde::Fde(partial) = entry else { continue };
            let parsed = partial.parse(|section, bases, offset| {
                match common
                    .as_ref()
                    .filter(|known| known.offset() == gimli::UnwindOffset::into(offset))
                {
                    Some(known) => Ok(known.clone()),
                    None => Ok(common.insert(section.cie_from_offset(bases, offset)?).clone()),
                }
            });
            let Ok(description) = parsed else { continue };
            let code = binary.live_code(description.initial_address(), description.end_address());
            found.extend(code.map(|code| (code, description.offset())));
        }
        Self { offsets: found.into_iter().collect(), section, bytes, bases }
    }

    fn description(&self, address: FileAddress) -> Option<Description> {
        let offset = *self.offsets.at(address).next()?;
        self.section.fde_from_offset(&self.bases, offset.into(), S::cie_from_offset).ok()
    }

    fn rules(&self, address: FileAddress) -> Option<Rules> {
        let description = self.description(address)?;
        let mut context = gimli::UnwindContext::new();
        // A description of Thumb code may count from an odd address.
        let address = address.0.max(description.initial_address());
        let row = description
            .unwind_info_for_address(&self.section, &self.bases, &mut context, address)
            .ok()?
            .clone();
        Some(Rules { row, description, section: self.bytes })
    }
}

impl Binary {
    fn frame_tables(&self) -> &FrameTables {
        self.frames.get_or_init(|| {
            let start = |name| self.section(name).map_or(0, |range| range.start.0);
            let bases = BaseAddresses::default()
                .set_eh_frame(start(".eh_frame"))
                .set_text(start(".text"))
                .set_got(start(".got"));
            let bytes = self.storage.section(&self.file, ".eh_frame");
            let mut section = gimli::EhFrame::from(reader(bytes));
            section.set_address_size(self.address_size());
            section.set_vendor(self.frame_vendor());
            FrameTables {
                runtime: Table::new(self, section, bytes, bases),
                debug: OnceCell::new(),
                followed: RefCell::default(),
            }
        })
    }

    fn debug_frames(&self) -> &Table<gimli::DebugFrame<Stored>> {
        self.frame_tables().debug.get_or_init(|| {
            let bytes = self.storage.section(self.debug_object(), ".debug_frame");
            let mut section = gimli::DebugFrame::from(reader(bytes));
            section.set_address_size(self.address_size());
            section.set_vendor(self.frame_vendor());
            Table::new(self, section, bytes, BaseAddresses::default())
        })
    }

    /// On AArch64, an instruction of the table says whether the return address is signed.
    fn frame_vendor(&self) -> gimli::Vendor {
        match self.architecture() {
            Architecture::Aarch64 => gimli::Vendor::AArch64,
            Architecture::X86_64 | Architecture::Arm => gimli::Vendor::Default,
        }
    }

    fn frame_description(&self, address: FileAddress) -> Option<Description> {
        self.frame_tables()
            .runtime
            .description(address)
            .or_else(|| self.debug_frames().description(address))
    }

    fn frame_rules(&self, address: FileAddress) -> Option<Rules> {
        self.frame_tables().runtime.rules(address).or_else(|| self.debug_frames().rules(address))
    }

    /// The piece of code around `address` that call frame information describes as one.
    pub fn frame_range(&self, address: FileAddress) -> Option<Range<FileAddress>> {
        let description = self.frame_description(address)?;
        self.live_code(description.initial_address(), description.end_address())
    }

    /// Where the caller's `register` is before the instruction at `address`, if that is so simple.
    pub fn saved(&self, address: FileAddress, register: Register) -> Option<Saved> {
        match self.frame_rules(address)?.row.register(gimli::Register(register.0)) {
            None | Some(RegisterRule::SameValue) => Some(Saved::InPlace),
            Some(RegisterRule::Offset(offset)) => Some(Saved::InFrame(offset)),
            _ => None,
        }
    }

    /// How to find the frame of a thread that is about to run the instruction at `address`.
    pub fn frame_rule(&self, address: FileAddress) -> Option<FrameRule> {
        let described = self.described_frame_rule(address)?;
        match self.architecture() {
            Architecture::X86_64 | Architecture::Arm => Some(described),
            Architecture::Aarch64 => {
                let (range, mut known) =
                    (self.frame_range(address)?, self.frame_tables().followed.borrow_mut());
                let frames = known.entry(range.start).or_insert_with(|| {
                    Frames::follow(self, range, |at| self.described_frame_rule(at))
                });
                frames.as_ref().map_or(Some(described), |frames| frames.rule(address, described))
            }
        }
    }

    fn described_frame_rule(&self, address: FileAddress) -> Option<FrameRule> {
        let rules = self.frame_rules(address)?;
        let expression = match *rules.row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => {
                return Some(FrameRule { register: Register(register.0), offset, load: None });
            }
            CfaRule::Expression(place) => rules.expression(place)?,
        };
        let operations = expression.operations(rules.description.cie().encoding());
        let (register, offset, load) = match *operations.collect::<Result<Vec<_>, _>>().ok()? {
            [Operation::RegisterOffset { register, offset, .. }] => (register, offset, None),
            [Operation::RegisterOffset { register, offset, .. }, Operation::Deref { size, .. }] => {
                (register, offset, Some(size))
            }
            _ => return None,
        };
        Some(FrameRule { register: Register(register.0), offset, load })
    }
}

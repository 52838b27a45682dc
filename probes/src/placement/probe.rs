//! What placing a node yields.

use std::ops::Range;
use std::rc::Rc;

use super::PlaceError;
use super::error::Refusal;
use crate::address::FileAddress;
use crate::binary::{DieId, Function};
use crate::isa::Guard;
use crate::machine::FrameRule;
use crate::source::{Local, SourceSpan};

/// A node, as probes in one binary.
#[derive(Clone, Debug)]
pub struct Placement {
    /// Where the node stands in the source.
    pub location: SourceSpan,
    /// Each generic, inlined or overriding copy that never fires falsely. Never empty.
    pub instances: Vec<Instance>,
    /// Why executions may be missed. The node is exact only if there is none.
    pub gaps: Vec<Gap>,
    /// Whether some copy is optimised, so that results describe the code as compiled.
    pub optimised: bool,
    /// Whether some copy was placed without proof, on the user's word.
    pub approximate: bool,
    /// Remarks for the report.
    pub notes: Vec<String>,
}

/// A copy of a node that is refused, or whose instance may miss executions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gap {
    /// The path of the function that holds it, or that it is.
    pub function: String,
    /// Why, and what would help.
    pub error: PlaceError,
}

/// One copy of a node in the code.
#[derive(Clone, Debug)]
pub struct Instance {
    /// The concrete subprogram or inlined subroutine that holds it, or that it is.
    pub function: DieId,
    /// That function's path, for reports.
    pub name: String,
    /// Where it stands in the source.
    pub location: SourceSpan,
    /// Whether the node is the function as a whole.
    pub is_function: bool,
    /// The first instruction of a function node that is not inlined. `Enter` may lie after the prologue.
    pub entry: Option<FileAddress>,
    /// Whether this copy is optimised.
    pub optimised: bool,
    /// Where to stop, and what a stop there means.
    pub probes: Vec<Probe>,
    /// The node's instructions, landing pads of its own `catch` included. An exception that lands
    /// in this frame outside these ranges has left the node.
    pub code: Vec<Range<FileAddress>>,
    /// Set when only entering can be observed: why leaving cannot.
    pub exits_unobservable: Option<String>,
    /// The locals that the source declares in the function around the node. Empty unless `at` named it.
    pub locals: Vec<Local>,
    /// Set for an async body, and for a node in one that has an `await`.
    pub future: Option<Future>,
    /// Set if its probes stand at gcc's statement markers, or at witnesses in LLVM's code.
    pub marked: Option<Marked>,
}

/// An instance, and why it may miss executions.
pub(super) type Placed = (Instance, Option<Refusal>);

/// What conditions need to know of a node that is placed by markers or witnesses.
#[derive(Clone, Debug)]
pub struct Marked {
    pub(super) evidence: Evidence,
    /// The names that its function never assigns to after declaring them. Several markers can share an
    /// instruction, so only of these variables is the place there sure to hold the value at each marker.
    pub constants: Rc<[String]>,
}

#[derive(Clone, Debug)]
pub(super) enum Evidence {
    /// The node's part of the proof of its function.
    Markers(Range<usize>),
    Witnesses(Rc<Witnesses>),
}

#[derive(Debug)]
pub(super) struct Witnesses {
    /// Whether each entry is at a call before which the source does nothing.
    pub starts_with_call: bool,
    /// The instructions of what the source does last, if each exit comes straight after one.
    pub last: Vec<usize>,
    /// The entries that are at one of the node's own calls or stores.
    pub own_entries: Vec<FileAddress>,
}

impl Marked {
    /// Whether variables have their described places at the entering probe at `entry`.
    pub fn describes_entry(&self, entry: FileAddress) -> bool {
        match &self.evidence {
            Evidence::Markers(_) => true,
            Evidence::Witnesses(witnesses) => witnesses.own_entries.contains(&entry),
        }
    }

    /// Whether it is placed by witnesses, so that it may have more to work out when it is left.
    pub fn is_witnessed(&self) -> bool {
        matches!(self.evidence, Evidence::Witnesses(_))
    }
}

/// How to find the future to which an execution belongs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Future {
    /// Gives its address at `Enter` and at `Resume`.
    pub address: FrameRule,
    /// How far into it lies the number of its state.
    pub state_offset: i64,
    /// The bytes of that number.
    pub state_size: u8,
}

/// One instruction at which to stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Probe {
    /// The instruction.
    pub address: FileAddress,
    /// What arriving there means.
    pub role: Role,
    /// Gives the frame's identity at `address`.
    pub frame: FrameRule,
    /// The probe counts only if this holds on the registers.
    pub guard: Option<Guard>,
}

/// At one address a watcher handles, per thread and frame: every `Leave` and `Unwound` (inner to outer), then
/// `Enter` (outer to inner), then the other roles, which speak of the instruction about to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// Lies on every way to `Enter` from outside. If an instance has one, its `Enter` counts only
    /// after an `Approach` in the same frame, because the entry is a loop header.
    Approach,
    /// The instruction here jumps back to `Enter`, whose next hit in this frame is therefore no entry.
    LoopBack,
    /// The node is entered. If it is still open in this frame, an exit was missed.
    Enter,
    /// Arriving here leaves the node, if it is open in this frame. May share its address with `Enter`.
    Leave {
        /// Possibly by `return`, `break`, `continue`, `goto` or `?`: what the node declares may not be initialised.
        early: bool,
    },
    /// Arriving here, an open node is left by an exception that none of its own handlers took.
    Unwound,
    /// The instruction here returns from the frame; the result is in its registers.
    Return,
    /// The instruction here jumps to another function: the node is left when that returns to our caller.
    TailCall,
    /// A future is polled: if the node is open in it, it goes on in this frame. Comes before `Enter`.
    Resume,
    /// The function that starts here drops a future: if the node is open in it, it throws when that returns.
    Drop,
}

impl Placement {
    pub(super) fn empty(location: SourceSpan) -> Self {
        Self {
            location,
            instances: Vec::new(),
            gaps: Vec::new(),
            optimised: false,
            approximate: false,
            notes: Vec::new(),
        }
    }

    pub(super) fn refuse(&mut self, function: &Function, refusal: Refusal, location: SourceSpan) {
        let gap = refusal.gap(function.path.clone(), location);
        // The copies of one function come one after another.
        if self.gaps.last() != Some(&gap) {
            self.gaps.push(gap);
        }
    }

    pub(super) fn unless_empty(self) -> Result<Self, PlaceError> {
        match self.gaps.first() {
            _ if !self.instances.is_empty() => Ok(self),
            Some(gap) => Err(gap.error.clone()),
            None => Err(Refusal::NoCode.at(self.location)),
        }
    }

    pub(super) fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}

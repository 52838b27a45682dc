//! The calls that led to where a thread stands.

use super::CallerFrame;
use crate::address::{Address, FileAddress, LoadBias};
use crate::binary::{Binary, DieId, SourceLocation, demangle, symbol_path};
use crate::machine::{Machine, Register};

/// One call in a backtrace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StackFrame {
    /// Where the innermost frame stands, or where any other goes on.
    pub address: Address,
    /// The function's path, or else its symbol.
    pub function: Option<String>,
    /// The function's entry in the debug information.
    pub die: Option<DieId>,
    /// Where it stands in the source.
    pub location: Option<SourceLocation>,
    /// Whether it was inlined into the next frame of the list.
    pub inlined: bool,
    /// Its canonical frame address, which an inlined copy shares with its host.
    pub frame: Option<Address>,
}

impl StackFrame {
    fn bare(address: Address, frame: Option<Address>) -> Self {
        Self { address, function: None, die: None, location: None, inlined: false, frame }
    }
}

/// As [`backtrace`], from where the innermost frame stood and where each of its callers goes on.
pub fn frames_of<'b>(
    addresses: impl Iterator<Item = Address>,
    module_at: &dyn Fn(Address) -> Option<(&'b Binary, LoadBias)>,
    limit: usize,
) -> Vec<StackFrame> {
    let mut frames = Vec::new();
    for (depth, address) in addresses.enumerate() {
        let (inside, bare) =
            (address.offset(-i64::from(depth > 0)), StackFrame::bare(address, None));
        match module_at(inside) {
            Some((binary, bias)) => binary.describe(bias.in_file(inside), bare, &mut frames),
            None => frames.push(bare),
        }
    }
    frames.truncate(limit);
    frames
}

/// At most `limit` frames of the thread that `machine` shows, innermost first.
///
/// `module_at` tells which binary is loaded at an address. The list ends early at code that has no
/// module or no call frame information.
pub fn backtrace<'b>(
    machine: &mut dyn Machine,
    module_at: &dyn Fn(Address) -> Option<(&'b Binary, LoadBias)>,
    limit: usize,
) -> Vec<StackFrame> {
    let mut frames = Vec::new();
    let Ok(mut address) = machine.register(Register::PC).map(|pc| Address(pc as u64)) else {
        return frames;
    };
    let mut current: Option<CallerFrame> = None;
    while frames.len() < limit {
        let after_call = current.as_ref().is_some_and(|frame| !frame.interrupted);
        let inside = address.offset(-i64::from(after_call));
        let Some((binary, bias)) = module_at(inside) else {
            frames.push(StackFrame::bare(address, None));
            current = current.and_then(|frame| frame.behind_signal(machine));
            let Some(interrupted) = &current else { break };
            address = interrupted.pc;
            continue;
        };
        let caller = match &current {
            Some(frame) => binary.unwind(&mut frame.on(machine), bias.in_file(address), after_call),
            None => binary.unwind(machine, bias.in_file(address), false),
        };
        let frame = caller.as_ref().ok().map(|caller| caller.callee_frame);
        binary.describe(bias.in_file(inside), StackFrame::bare(address, frame), &mut frames);
        let Ok(caller) = caller else { break };
        if current
            .is_some_and(|frame| (frame.pc, frame.callee_frame) == (caller.pc, caller.callee_frame))
        {
            break;
        }
        address = caller.pc;
        current = Some(caller);
    }
    frames.truncate(limit);
    frames
}

impl Binary {
    /// The bare name of the innermost function or inlined copy at `address`, or else of its symbol.
    pub fn function_name_at(&self, address: FileAddress) -> Option<String> {
        let function = self
            .scopes_at(address)
            .into_iter()
            .rfind(|scope| scope.tag() != gimli::DW_TAG_lexical_block && scope.name().is_some());
        let described = function.and_then(|function| function.source_name()).map(str::to_owned);
        described.or_else(|| symbol_path(self.symbol_at(address)?.name).pop())
    }

    /// The frames that a backtrace has for the instruction at `address` alone, innermost first.
    pub fn frames_at(&self, address: Address, bias: LoadBias) -> Vec<StackFrame> {
        let mut frames = Vec::new();
        self.describe(bias.in_file(address), StackFrame::bare(address, None), &mut frames);
        frames
    }

    /// Adds a frame like `pattern` for the function at `address`, after one for each inlined copy.
    fn describe(&self, address: FileAddress, pattern: StackFrame, frames: &mut Vec<StackFrame>) {
        let mut location = self.location(address);
        let mut host = None;
        for scope in self.scopes_at(address).into_iter().rev() {
            match scope.tag() {
                gimli::DW_TAG_inlined_subroutine => {
                    let location = std::mem::replace(&mut location, scope.called_at());
                    frames.push(StackFrame {
                        function: Some(scope.written_path()),
                        die: Some(scope.id()),
                        location,
                        inlined: true,
                        ..pattern
                    });
                }
                gimli::DW_TAG_subprogram => host = Some(scope),
                _ => {}
            }
        }
        let of_symbol = || self.symbol_at(address).map(|symbol| demangle(symbol.name));
        let function = host.map(|host| host.written_path()).or_else(of_symbol);
        frames.push(StackFrame { function, die: host.map(|host| host.id()), location, ..pattern });
    }
}

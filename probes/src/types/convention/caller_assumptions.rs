//! What an optimiser lets callers take for granted of a function that it has not inlined.
//!
//! No debug information records this, yet a stub that contradicts it is ignored, or does harm.

use std::collections::HashSet;

use crate::address::FileAddress;
use crate::binary::{Binary, Die, Function};
use crate::isa::{self, Destination, Flow, Given, Isa};
use crate::machine::Register;
use crate::types::{Kind, Type};

/// How many instructions after a call are searched for a use of its result.
const LOOK_AHEAD: usize = 200;

/// Whether the source says so, in which case no code follows its calls.
pub fn is_declared_noreturn(function: Die<'_>) -> bool {
    function.flag(gimli::DW_AT_noreturn)
}

/// Whether no instruction of the function leads back to its caller.
pub fn never_returns(binary: &Binary, function: &Function) -> bool {
    let is_inside = |address| function.ranges.iter().any(|range| range.contains(address));
    let code =
        isa::of(binary.architecture()).and_then(|it| it.decode(binary, &function.ranges).ok());
    code.as_ref().is_some_and(|code| {
        code.iter().all(|instruction| match &instruction.flow {
            Flow::Jump(Destination::Direct(target)) => is_inside(target),
            Flow::Jump(_) | Flow::Return => false,
            Flow::Next | Flow::Table(_) | Flow::Call(_) | Flow::Trap => true,
        })
    })
}

/// Whether the function always returns one constant or one argument, and a caller does not look at
/// the result, which has the type `ty`. Thumb code is not examined.
pub fn has_assumed_result(binary: &Binary, function: &Function, ty: &Type) -> bool {
    let Some(isa) = isa::of(binary.architecture()) else { return false };
    let (integer, float) = (Register(0), Register(isa.abi().float_results.start));
    // Where the first argument comes in the register of the result, returning it takes no instruction.
    let is_passed_on =
        isa.abi().arguments[0] == integer && ty.is_scalar() && !matches!(ty.kind(), Kind::Float(_));
    [(integer, is_passed_on), (float, false)].into_iter().any(|(result, is_passed_on)| {
        let at_first = is_passed_on.then_some(Given::Argument(result));
        always_returns_the_same(isa, binary, function, result, at_first) == Some(true)
            && return_addresses(binary, function.entry)
                .any(|address| !is_read(isa, binary, address, result))
    })
}

fn always_returns_the_same(
    isa: &dyn Isa,
    binary: &Binary,
    function: &Function,
    result: Register,
    mut latest: Option<Given>,
) -> Option<bool> {
    let is_inside = |address| function.ranges.iter().any(|range| range.contains(&address));
    let is_known =
        |given: &Given| !matches!(given, Given::Argument(it) if !isa.abi().arguments.contains(it));
    let mut returned = Vec::new();
    for instruction in isa.decode(binary, &function.ranges).ok()? {
        let usage = isa.usage(binary, instruction.address, result)?;
        match usage.flow {
            Flow::Return => returned.push(latest),
            Flow::Call(_) => latest = None,
            // It may lead to a return that another path shares.
            Flow::Jump(Destination::Direct(to)) if is_inside(to) => {
                returned.extend(latest.map(Some))
            }
            _ if usage.writes => latest = usage.given.filter(is_known),
            _ => {}
        }
    }
    Some(
        matches!(returned.first(), Some(first @ Some(_)) if returned.iter().all(|each| each == first)),
    )
}

/// The addresses after the direct calls of `entry`.
pub(in crate::types) fn return_addresses(
    binary: &Binary,
    entry: FileAddress,
) -> impl Iterator<Item = FileAddress> {
    binary.segments().iter().flat_map(move |segment| {
        let (isa, bytes) = (isa::of(binary.architecture()), binary.bytes_from(segment.address));
        let calls =
            isa.zip(bytes).map(|(isa, bytes)| isa.direct_calls(segment.address, bytes, entry));
        calls.into_iter().flatten().filter(|after| binary.is_code(*after))
    })
}

/// Whether the code at `address` may read `register` before it writes it.
fn is_read(isa: &dyn Isa, binary: &Binary, address: FileAddress, register: Register) -> bool {
    let (mut seen, mut open) = (HashSet::new(), vec![address]);
    while let Some(address) = open.pop() {
        if !seen.insert(address) {
            continue;
        }
        let Some(usage) = isa.usage(binary, address, register) else { return true };
        match usage.flow {
            _ if usage.reads || seen.len() > LOOK_AHEAD => return true,
            _ if usage.writes => {}
            Flow::Next => open.push(usage.next),
            Flow::Jump(Destination::Direct(target)) => {
                open.extend(usage.is_conditional.then_some(usage.next).into_iter().chain([target]));
            }
            // A float is often passed straight on. Nothing shows that a call takes an integer.
            Flow::Call(_) if register == Register(0) => {}
            _ => return true,
        }
    }
    false
}

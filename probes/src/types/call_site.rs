//! Finds what a caller passed, once the callee has overwritten it.

use gimli::{Operation, constants as dw};

use crate::address::FileAddress;
use crate::binary::{Die, Expression};

/// Calls nest in blocks and inlined copies; a function has no more entries than this.
const MAX_ENTRIES: usize = 200_000;

fn call_sites(function: Die) -> impl Iterator<Item = Die> {
    let mut pending = vec![function];
    let entries = std::iter::from_fn(move || {
        let die = pending.pop()?;
        pending.extend(die.children());
        Some(die)
    });
    entries
        .take(MAX_ENTRIES)
        .filter(|die| matches!(die.tag(), dw::DW_TAG_call_site | dw::DW_TAG_GNU_call_site))
}

/// The expression, for the caller's frame, of what the call that returns to `back` put in `register`.
///
/// There is none unless that call surely began this run of `callee`, as against a tail call.
pub(super) fn passed_in(callee: Die, back: FileAddress, register: u16) -> Option<Expression> {
    let binary = callee.binary();
    let caller = binary.die(binary.function_at(back.offset(-1))?.die)?;
    let returns_here = |site: &Die| {
        site.address(dw::DW_AT_call_return_pc).or_else(|| site.address(dw::DW_AT_low_pc))
            == Some(back)
    };
    let is_tail_call =
        |site: &Die| site.flag(dw::DW_AT_call_tail_call) || site.flag(dw::DW_AT_GNU_tail_call);
    let site = call_sites(caller).find(|site| returns_here(site) && !is_tail_call(site))?;

    let target = site.reference(dw::DW_AT_call_origin).or_else(|| site.abstract_origin())?;
    let is_same_symbol = || {
        let symbol = |die: Die<'_>| die.linkage_name().or(die.name()).map(str::to_owned);
        target.is_declaration()
            && callee.flag(dw::DW_AT_external)
            && symbol(target) == symbol(callee)
    };
    let lists_tail_calls = [
        dw::DW_AT_call_all_calls,
        dw::DW_AT_call_all_tail_calls,
        dw::DW_AT_GNU_all_call_sites,
        dw::DW_AT_GNU_all_tail_call_sites,
    ];
    let never_returns_to_itself = lists_tail_calls.into_iter().any(|flag| callee.flag(flag))
        && !call_sites(callee).any(|site| is_tail_call(&site));
    if !((target.origin() == callee.origin() || is_same_symbol()) && never_returns_to_itself) {
        return None;
    }

    let is_wanted = |parameter: &Die| {
        let first =
            parameter.expression(dw::DW_AT_location, back).map(|place| place.operations().next());
        matches!(first, Some(Ok(Some(Operation::Register { register: own }))) if own.0 == register)
    };
    let parameter = site.children().find(is_wanted)?;
    parameter
        .expression(dw::DW_AT_call_value, back)
        .or_else(|| parameter.expression(dw::DW_AT_GNU_call_site_value, back))
}

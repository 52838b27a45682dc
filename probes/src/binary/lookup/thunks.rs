//! Thunks, which adjust a pointer or a calling convention on the way to the real function.

use super::Function;
use crate::address::FileAddress;
use crate::binary::names::without_suffix;
use crate::binary::{Architecture, Binary, Die, Symbol, demangle};

fn is_cpp_thunk(symbol: &str) -> bool {
    ["_ZTh", "_ZTv", "_ZTc"].iter().any(|prefix| symbol.starts_with(prefix))
}

fn is_thunk(symbol: &str) -> bool {
    is_cpp_thunk(symbol)
        || symbol.contains("reify.shim")
        || symbol.starts_with("_RNS") && demangle(symbol).contains("{shim:reify")
}

impl Die<'_> {
    pub(super) fn is_thunk(self) -> bool {
        let symbols = self.entry_symbols();
        self.linkage_name().is_some_and(is_thunk)
            || !symbols.is_empty() && symbols.into_iter().all(is_thunk)
    }
}

impl Binary {
    /// The thunks into which an optimiser copied `function` without describing the copy.
    ///
    /// Calls by way of these never reach a probe.
    pub(super) fn thunks_hiding(&self, function: &Function) -> Vec<String> {
        let Some(die) = self.die(function.die) else { return Vec::new() };
        if die.attr(gimli::DW_AT_virtuality).is_none() || !die.is_optimised() {
            return Vec::new();
        }
        let names = die.entry_symbols();
        let leads_here = |thunk: &Symbol<'_>| {
            let mut encodings = names.iter().filter_map(|name| name.strip_prefix("_Z"));
            is_cpp_thunk(thunk.name) && encodings.any(|encoding| thunk.name.ends_with(encoding))
        };
        let passes_on = |thunk: &Symbol<'_>| {
            self.branch_targets(thunk).into_iter().any(|target| {
                target == function.entry
                    || self.import_name(target).is_some_and(|name| names.contains(&name))
            })
        };
        let describes_copy = |thunk: &Symbol<'_>| {
            let described = self.scopes_at(thunk.address).first().copied();
            let mut copies = described
                .into_iter()
                .flat_map(|it| it.descendants(|tag| tag == gimli::DW_TAG_inlined_subroutine));
            copies.any(|copy| copy.origin() == die.origin() && !copy.ranges().is_empty())
        };
        let hiding = self.symbols().filter(|it| {
            leads_here(it) && it.address != function.entry && !passes_on(it) && !describes_copy(it)
        });
        hiding.map(|thunk| demangle(without_suffix(thunk.name))).collect()
    }

    /// Where the calls and jumps of a thunk lead, with a few false ones from reading at every offset.
    fn branch_targets(&self, thunk: &Symbol<'_>) -> Vec<FileAddress> {
        let code = self.bytes(thunk.range()).unwrap_or_default();
        let target = |offset: usize| {
            let distance = match self.architecture() {
                Architecture::X86_64 => x86_branch(&code[offset..]),
                Architecture::Aarch64 => {
                    aarch64_branch(&code[offset..]).filter(|_| offset.is_multiple_of(4))
                }
                Architecture::Arm => {
                    thumb_branch(&code[offset..]).filter(|_| offset.is_multiple_of(2))
                }
            };
            Some(thunk.address.offset(offset as i64 + distance?))
        };
        (0..code.len()).filter_map(target).collect()
    }
}

/// How far from its own start a `call` or `jmp` leads, or where its GOT slot is.
fn x86_branch(code: &[u8]) -> Option<i64> {
    match *code {
        [0xeb, distance, ..] => Some(2 + i64::from(distance.cast_signed())),
        [0xe8 | 0xe9, a, b, c, d, ..] => Some(5 + i64::from(i32::from_le_bytes([a, b, c, d]))),
        [0xff, 0x15 | 0x25, a, b, c, d, ..] => {
            Some(6 + i64::from(i32::from_le_bytes([a, b, c, d])))
        }
        _ => None,
    }
}

/// How far from its own start a `b` or `bl` leads.
fn aarch64_branch(code: &[u8]) -> Option<i64> {
    let word = i32::from_le_bytes(*code.first_chunk()?);
    (word >> 26 & 0x1f == 0b0_0101).then(|| 4 * i64::from(word << 6 >> 6))
}

/// How far from its own start a `b.w` or `bl` leads.
fn thumb_branch(code: &[u8]) -> Option<i64> {
    let word = u32::from_le_bytes(*code.first_chunk()?);
    let (first, second) = (word & 0xffff, word >> 16);
    if first & 0xf800 != 0xf000 || second & 0x9000 != 0x9000 {
        return None;
    }
    let sign = first >> 10 & 1;
    let high = |bit: u32| !(second >> bit ^ sign) & 1;
    let distance = sign << 24
        | high(13) << 23
        | high(11) << 22
        | (first & 0x3ff) << 12
        | (second & 0x7ff) << 1;
    Some(4 + i64::from((distance << 7).cast_signed() >> 7))
}

#[cfg(test)]
mod tests {
    use super::thumb_branch;

    #[test]
    fn thumb_branches_lead_both_ways() {
        assert_eq!(thumb_branch(&[0xff, 0xf7, 0xfe, 0xbf]), Some(0));
        assert_eq!(thumb_branch(&[0x00, 0xf0, 0x02, 0xf8]), Some(8));
    }
}

//! The addresses that code names. Each is made in two steps: `adrp` gives its page, and a later
//! instruction, which may be far away, adds the rest.

use std::collections::BTreeSet;
use std::ops::Range;

use super::operation::{Control, FP, Operation, SP, Source, members};
use super::sweep;
use crate::address::FileAddress;
use crate::isa::Image;

/// In the list of pages by register, those that were put in the frame.
const SPILLED: usize = 32;

/// Which page a register holds.
#[derive(Clone, Copy)]
enum Held {
    Page(u64),
    /// That is not known since the last jump, so it may be any that this register ever gets.
    AnyOf(usize),
    Other,
}

pub fn find(image: &dyn Image, range: Range<FileAddress>) -> Vec<(FileAddress, FileAddress)> {
    let code: Vec<_> = sweep(image, range.clone()).map_while(Result::ok).collect();
    let joins = code.iter().filter_map(|(_, operation)| match operation.control {
        Control::Jump(target) => Some(target),
        _ => None,
    });
    let joins: BTreeSet<_> = joins.collect();
    let (mut pages, mut found) = (vec![BTreeSet::new(); SPILLED + 1], Vec::new());
    // The first pass only collects the pages.
    for _ in 0..2 {
        let (mut held, mut runs_on) = ([Held::Other; 32], false);
        found.clear();
        for (at, operation) in &code {
            if !runs_on || joins.contains(&at.0) {
                held = std::array::from_fn(Held::AnyOf);
            }
            let of = |register: u8| match held.get(usize::from(register)) {
                Some(&Held::Page(page)) => vec![page],
                Some(&Held::AnyOf(index)) => pages[index].iter().copied().collect(),
                _ => Vec::new(),
            };
            let targets = named(operation, of).into_iter().map(FileAddress);
            found.extend(targets.filter(|it| !range.contains(it)).map(|target| (target, *at)));
            let in_frame = operation.access.filter(|it| matches!(it.base, Some(SP | FP)));
            let whole = in_frame.iter().flat_map(|it| it.elements()).filter_map(|(_, whole)| whole);
            let (loaded, stored): (Vec<_>, Vec<_>) = whole.partition(|&it| operation.changes(it));
            let spilled: Vec<_> = stored.into_iter().flat_map(of).collect();
            let result = match operation.result {
                Some((to, Source::Page(page))) => Some((to, Held::Page(page), vec![page])),
                Some((to, Source::Offset(from, 0))) => {
                    Some((to, held[usize::from(from)], of(from)))
                }
                _ => None,
            };
            pages[SPILLED].extend(spilled);
            for register in members(operation.writes).take_while(|&it| it <= SP) {
                held[usize::from(register)] =
                    if loaded.contains(&register) { Held::AnyOf(SPILLED) } else { Held::Other };
            }
            if let Some((to, now, possible)) = result {
                held[usize::from(to)] = now;
                pages[usize::from(to)].extend(possible);
            }
            runs_on = operation.guard.is_some()
                || !matches!(
                    operation.control,
                    Control::Jump(_) | Control::JumpTo(_) | Control::Return | Control::Trap
                );
        }
    }
    found
}

/// The addresses that an instruction may name, given the pages that each register may hold.
fn named(operation: &Operation, pages_of: impl Fn(u8) -> Vec<u64>) -> Vec<u64> {
    let within = |register, offset: i64| match offset {
        0..4096 => pages_of(register).iter().map(|page| page.wrapping_add_signed(offset)).collect(),
        _ => Vec::new(),
    };
    match (operation.control, operation.result, operation.access) {
        (Control::Jump(target) | Control::Call(target), ..)
        | (_, Some((_, Source::Near(target))), _) => vec![target],
        (_, Some((_, Source::Offset(from, by))), _) => within(from, by),
        (.., Some(access)) => match access.base {
            Some(base) => within(base, access.offset),
            None => vec![access.offset.cast_unsigned()],
        },
        _ => Vec::new(),
    }
}

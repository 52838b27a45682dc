//! Atomic updates that are made of an exclusive load and an exclusive store.
//!
//! Any stop between the two makes the store fail, and the program then tries again. A breakpoint or
//! a step there would make it try for ever.

use std::collections::BTreeSet;

use super::decode::decode;
use super::operation::{Control, Operation, Word};
use crate::isa::{Code, Passage};
use crate::machine::Register;

/// The architecture promises progress only where the two lie within so many bytes.
const REACH: u64 = 128;
const SVC: (u32, u32) = (0xffe0_001f, 0xd400_0001);

/// The code around an address.
struct Window {
    start: u64,
    bytes: Vec<u8>,
}

impl Window {
    fn around(code: &mut Code<'_>, address: u64) -> Self {
        // A mapping may begin or end nearby.
        let page = address & !0xfff;
        let wide = address.saturating_sub(REACH)..address.saturating_add(REACH);
        let narrow = wide.start.max(page)..wide.end.min(page | 0xfff).saturating_add(1) & !3;
        let read = [wide, narrow].into_iter().find_map(|range| {
            let mut bytes = vec![0; range.end.saturating_sub(range.start) as usize];
            code(range.start, &mut bytes).then_some(Self { start: range.start, bytes })
        });
        read.unwrap_or(Self { start: address, bytes: Vec::new() })
    }

    fn word(&self, address: u64) -> Option<Word> {
        let rest = self.bytes.get(usize::try_from(address.checked_sub(self.start)?).ok()?..)?;
        Some(Word(u32::from_le_bytes(*rest.first_chunk()?)))
    }

    fn operation(&self, address: u64) -> Option<Operation> {
        Some(decode(self.word(address)?, address))
    }

    /// Whether an exclusive store can follow with no exclusive load before it.
    fn leads_to_store(&self, address: u64) -> bool {
        let (mut seen, mut pending) = (BTreeSet::new(), vec![address]);
        while let Some(at) = pending.pop() {
            let Some(operation) = self.operation(at).filter(|_| seen.insert(at)) else { continue };
            match (exclusive_stores(&operation), operation.control) {
                (Some(true), _) => return true,
                (Some(false), _) => {}
                (None, Control::Next | Control::Padding) => pending.push(at.wrapping_add(4)),
                (None, Control::Jump(target)) => {
                    pending.extend(
                        operation.guard.map(|_| at.wrapping_add(4)).into_iter().chain([target]),
                    );
                }
                (None, _) => {}
            }
        }
        false
    }
}

/// Of an exclusive access: whether it is the store.
fn exclusive_stores(operation: &Operation) -> Option<bool> {
    operation.access.filter(|access| access.is_exclusive).map(|access| access.stores)
}

pub fn obstacle_to_breakpoint(code: &mut Code<'_>, address: u64) -> Option<&'static str> {
    let window = Window::around(code, address);
    if window.word(address)?.is(SVC.0, SVC.1) {
        // Linux decides by the address whether a signal interrupts the call or lets it start again.
        return Some(
            "it is a system call, which a breakpoint would keep signals from interrupting",
        );
    }
    (exclusive_stores(&window.operation(address)?).is_some() || window.leads_to_store(address)).then_some(
        "it lies in an atomic update by `ldxr` and `stxr`, which a stop would make start again for ever",
    )
}

/// An exclusive store has lost its claim by the time that a watchpoint tells of it. So the thread
/// goes back to the load, which is as if it had come there later, provided that the instructions
/// between the two have overwritten nothing that they need.
pub fn way_past_store(code: &mut Code<'_>, address: u64) -> Option<Passage> {
    let window = Window::around(code, address);
    let store = window.operation(address)?;
    if exclusive_stores(&store).is_none() {
        return Some(Passage::Step);
    }
    let is_load =
        |at: &u64| window.operation(*at).is_some_and(|it| exclusive_stores(&it) == Some(false));
    let start = (1..REACH / 4).map(|back| address.wrapping_sub(4 * back)).find(is_load)?;
    let (mut exits, mut needed, mut written) = (vec![address.wrapping_add(4)], 0, 0);
    for at in (start..address).step_by(4) {
        let operation = window.operation(at).filter(|it| at == start || it.access.is_none())?;
        match operation.control {
            Control::Jump(target) if operation.guard.is_some() => {
                exits.extend(Some(target).filter(|target| !(at..=address).contains(target)));
            }
            Control::Next | Control::Padding => {}
            _ => return None,
        }
        needed |= operation.reads & !written;
        written |= operation.writes;
    }
    exits.sort_unstable();
    exits.dedup();
    let is_repeatable =
        needed & written == 0 && !exits.iter().any(|it| (start..=address).contains(it));
    let status = Register(window.word(address)?.register(16)?.into());
    is_repeatable.then_some(Passage::Repeat { start, exits, status })
}

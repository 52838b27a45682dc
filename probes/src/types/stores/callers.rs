//! Proves from a function's callers that it still returns its result.
//!
//! LLVM stops returning what no caller needs, if it sees all callers. It marks such a function,
//! but not if it is a method, nor before clang 15.

use super::Stores;
use crate::address::FileAddress;
use crate::binary::Binary;
use crate::isa::Move;
use crate::machine::Register;
use crate::types::Types;
use crate::types::convention::return_addresses;

impl Types {
    /// Whether the function at `entry` is sure to leave a part of its result in each of `registers`.
    pub fn returns_in(&self, entry: FileAddress, registers: &[Register]) -> bool {
        let is_used = |register: &Register| {
            return_addresses(self.binary(), entry).any(|back| {
                self.stores_at(back.offset(-1)).is_some_and(|it| it.reads(*register, back))
            })
        };
        registers.iter().all(is_used) || is_in_table(self.binary(), entry)
    }
}

/// Whether constant data points to `entry`, as a virtual table does. Its callers are then not all known.
fn is_in_table(binary: &Binary, entry: FileAddress) -> bool {
    let word = usize::from(binary.address_size()).max(1);
    let section = binary.section(".data.rel.ro").or_else(|| binary.section(".rodata"));
    let mut slots = section.into_iter().flat_map(|it| (it.start.0..it.end.0).step_by(word));
    slots.any(|slot| {
        binary.pointer_at(FileAddress(slot)).map(|it| binary.code_address(it.0)) == Some(entry)
    })
}

impl Stores {
    /// Whether some path from `pc` on uses what `register` holds there.
    fn reads(&self, register: Register, pc: FileAddress) -> bool {
        let has = |index, wanted: &dyn Fn(&Move) -> bool| {
            self.moves(index).is_some_and(|moves| moves.iter().any(wanted))
        };
        let keeps = |index| !has(index, &|step| step.target() == Some(register));
        let reached = self.code.forward(self.code.index(pc), false, keeps);
        (0..self.code.len())
            .any(|index| reached[index] && has(index, &|it| *it == Move::Use(register)))
    }
}

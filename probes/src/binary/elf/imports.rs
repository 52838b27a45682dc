//! Pointers that the loader fills in, and the stubs that jump through them.

use std::collections::HashMap;

use object::{Object, ObjectSymbol, ObjectSymbolTable, RelocationTarget};

use super::{Architecture, SymbolKind, span};
use crate::address::FileAddress;
use crate::binary::Binary;

const STUB_SECTIONS: [&str; 4] = [".plt", ".plt.sec", ".plt.got", ".iplt"];
const SLOT_SECTIONS: [&str; 2] = [".got", ".got.plt"];

pub(in crate::binary) struct Relocations(HashMap<FileAddress, Relocation>);

struct Relocation {
    symbol: Option<&'static str>,
    /// `None` when it points into another module.
    target: Option<FileAddress>,
}

impl Relocations {
    fn read(binary: &Binary) -> Self {
        let symbols = binary.file.dynamic_symbol_table();
        let entries =
            binary.file.dynamic_relocations().into_iter().flatten().map(|(address, relocation)| {
                let address = FileAddress(address);
                let addend = match relocation.has_implicit_addend() {
                    true => binary.stored_pointer(address).unwrap_or_default().0.cast_signed(),
                    false => relocation.addend(),
                };
                let RelocationTarget::Symbol(index) = relocation.target() else {
                    return (
                        address,
                        Relocation { symbol: None, target: Some(FileAddress(0).offset(addend)) },
                    );
                };
                let symbol = symbols.as_ref().and_then(|table| table.symbol_by_index(index).ok());
                let name = symbol.as_ref().and_then(|symbol| symbol.name().ok());
                let defined = symbol.filter(|symbol| !symbol.is_undefined());
                let target = defined.map(|symbol| FileAddress(symbol.address()).offset(addend));
                (address, Relocation { symbol: name, target })
            });
        Self(entries.collect())
    }
}

impl Binary {
    fn relocation(&self, address: FileAddress) -> Option<&Relocation> {
        self.relocations.get_or_init(|| Relocations::read(self)).0.get(&address)
    }

    /// The raw name of the symbol whose address the loader puts at `address`.
    pub(super) fn relocation_symbol(&self, address: FileAddress) -> Option<&str> {
        self.relocation(address)?.symbol
    }

    fn stored_pointer(&self, address: FileAddress) -> Option<FileAddress> {
        let stored = self.bytes(span(address.0, self.address_size().into()))?;
        Some(FileAddress(stored.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))))
    }

    /// The pointer that `address` holds once the file is loaded, unless it leads to another module.
    pub fn pointer_at(&self, address: FileAddress) -> Option<FileAddress> {
        match self.relocation(address) {
            Some(relocation) => relocation.target,
            None => self.stored_pointer(address),
        }
    }

    /// The start of the GOT slot or PLT stub that holds `address`, if one does.
    pub fn linker_table_entry(&self, address: FileAddress) -> Option<FileAddress> {
        const STUB_SIZE: u64 = 16;
        let holder = |names: &[&str]| {
            names.iter().filter_map(|name| self.section(name)).find(|it| it.contains(&address))
        };
        let stub = holder(&STUB_SECTIONS).map(|section| match self.architecture() {
            // A stub names its slot in its second, third or fourth instruction, and varies in length.
            Architecture::Aarch64 => {
                let mut starts = [-12, -8, -4].map(|back| address.offset(back)).into_iter();
                starts.find(|&start| self.slot_of_stub(start).is_some()).unwrap_or(address)
            }
            Architecture::X86_64 | Architecture::Arm => {
                let aligned = FileAddress(address.0 - (address.0 - section.start.0) % STUB_SIZE);
                // The stubs of `.plt.got` can be half as long.
                if self.slot_of_stub(aligned) == self.slot_of_stub(address) {
                    aligned
                } else {
                    address
                }
            }
        });
        stub.or_else(|| holder(&SLOT_SECTIONS).map(|_| address))
    }

    /// The raw name of what a PLT stub jumps to, or a GOT slot points to.
    pub fn import_name(&self, address: FileAddress) -> Option<&str> {
        let within = |names: &[&str]| {
            names.iter().filter_map(|name| self.section(name)).any(|it| it.contains(&address))
        };
        let slot = if within(&SLOT_SECTIONS) {
            address
        } else if within(&STUB_SECTIONS) {
            self.slot_of_stub(address)?
        } else {
            return None;
        };
        if let Some(name) = self.relocation_symbol(slot) {
            return Some(name);
        }
        let target = self.code_address(self.pointer_at(slot)?.0);
        let symbols = self.symbols_starting_at(target);
        let indirect = symbols.iter().filter(|symbol| symbol.kind == SymbolKind::Indirect);
        let chosen = indirect
            .min_by_key(|symbol| symbol.name.len())
            .copied()
            .or_else(|| self.symbol_at(target));
        chosen.filter(|symbol| symbol.address == target).map(|symbol| symbol.name)
    }

    /// The GOT slot that a PLT stub jumps through.
    pub fn slot_of_stub(&self, stub: FileAddress) -> Option<FileAddress> {
        crate::isa::of(self.architecture())?.slot_of_stub(self, stub)
    }
}

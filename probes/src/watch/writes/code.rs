//! The instructions around a write, decoded once.

use std::collections::HashMap;
use std::rc::Rc;

use crate::address::{Address, FileAddress};
use crate::binary::Binary;
use crate::isa::{self, Instruction, Step};
use crate::watch::Loaded;

/// A binary, which outlives the run, and an address in it.
type Key = (*const Binary, FileAddress);

#[derive(Default)]
pub struct Code {
    /// By their first instruction.
    functions: HashMap<Key, Rc<[Instruction]>>,
    last_stores: HashMap<Key, FileAddress>,
}

impl Code {
    /// The instructions of the function that holds `address`; none if it cannot be decoded.
    pub fn function(&mut self, binary: &Binary, address: FileAddress) -> Rc<[Instruction]> {
        let of_symbol = || binary.symbol_at(address).map(|symbol| symbol.range());
        let Some(range) = binary.frame_range(address).or_else(of_symbol) else { return [].into() };
        let key = (std::ptr::from_ref(binary), range.start);
        let decode = || isa::of(binary.architecture())?.decode(binary, &[range]).ok();
        self.functions.entry(key).or_insert_with(|| decode().unwrap_or_default().into()).clone()
    }

    /// The store after which a thread stands at `pc`. That is the instruction before, unless a
    /// repeated one is still under way. Where the code is not known, it is the byte before.
    pub fn last_store(&mut self, modules: &[Loaded], pc: Address) -> Address {
        let Some(Loaded { binary, bias }) = Loaded::holding(modules, pc) else {
            return pc.offset(-1);
        };
        let key @ (_, pc) = (Rc::as_ptr(binary), bias.in_file(pc));
        if let Some(&known) = self.last_stores.get(&key) {
            return bias.loaded(known);
        }
        let function = self.function(binary, pc.offset(-1));
        let before = function.iter().find(|it| it.end() == pc).map(|it| it.address);
        let width_of_store = |at| {
            let steps = isa::of(binary.architecture())?.steps(&**binary, at);
            steps.into_iter().find_map(|step| match step {
                Step::Store { width, .. } => Some(width),
                _ => None,
            })
        };
        let is_repeated = width_of_store(pc).is_some_and(|width| width.count.is_some());
        let store = match before {
            _ if is_repeated && before.and_then(width_of_store).is_none() => pc,
            before => before.unwrap_or(pc.offset(-1)),
        };
        bias.loaded(*self.last_stores.entry(key).or_insert(store))
    }
}

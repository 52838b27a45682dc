//! The code that the dynamic loader runs while it relocates a file, before any probe can be in it.

use std::collections::HashSet;

use super::Placer;
use crate::address::FileAddress;
use crate::binary::{Binary, Function, SymbolKind};
use crate::isa::{self, Destination, Flow};

impl Placer {
    pub(super) fn is_run_by_loader(&self, function: &Function) -> bool {
        self.run_by_loader.get_or_init(|| resolvers(&self.binary)).contains(&function.entry)
    }
}

/// The resolvers of indirect functions, and what they call.
fn resolvers(binary: &Binary) -> HashSet<FileAddress> {
    let mut found = HashSet::new();
    // A static program calls its resolvers itself, once the probes are set.
    let is_loaded = binary.interpreter().is_some() || !binary.needed().is_empty();
    let indirect = binary.symbols().filter(|it| is_loaded && it.kind == SymbolKind::Indirect);
    let mut pending: Vec<_> = indirect.map(|symbol| symbol.address).collect();
    while let Some(entry) = pending.pop() {
        if !found.insert(entry) {
            continue;
        }
        let symbol = binary.symbol_at(entry).filter(|symbol| symbol.address == entry);
        let code = isa::of(binary.architecture())
            .zip(symbol)
            .and_then(|(isa, symbol)| isa.decode(binary, &[symbol.range()]).ok());
        for instruction in code.into_iter().flatten() {
            if let Flow::Call(Destination::Direct(target))
            | Flow::Jump(Destination::Direct(target)) = instruction.flow
            {
                let own = binary.import_name(target).and_then(|name| binary.symbol(name));
                pending.push(own.map_or(target, |symbol| symbol.address));
            }
        }
    }
    found
}

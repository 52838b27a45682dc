//! Thread-locals that the debug information gives no place. Compilers for AArch64 give them none,
//! so there the symbol table is asked.

use crate::binary::{Architecture, Die, Language, Symbol, last_name, symbol_path};

impl Die<'_> {
    /// Of such a variable, where it is in its module's block.
    pub fn thread_local_offset(self) -> Option<u64> {
        match self.binary().architecture() {
            Architecture::Aarch64 => {}
            Architecture::X86_64 | Architecture::Arm => return None,
        }
        let symbols = self.binary().thread_local_symbols();
        let name = self.name().filter(|_| !symbols.is_empty() && self.lacks_place())?;
        let exact = self.linkage_name().or(self.flag(gimli::DW_AT_external).then_some(name));
        let file = self.unit().root().name().map(last_name);
        let is_of_unit = |symbol: &Symbol<'_>| {
            symbol.unit == file || symbol.weak || symbol.global && symbol.name.starts_with("_ZZ")
        };
        let is_meant = |symbol: &&Symbol<'_>| match exact {
            // Only a C++ static has a mangled name that another unit may use too.
            Some(exact) => symbol.name == exact && (self.has_unique_symbol() || is_of_unit(symbol)),
            None => symbol.name.contains(name) && is_of_unit(symbol) && is_called(symbol, name),
        };
        let mut offsets = symbols.iter().filter(is_meant).map(|symbol| symbol.address.0);
        let first = offsets.next()?;
        (offsets.all(|other| other == first) && (exact.is_some() || self.has_no_rival(name)))
            .then_some(first)
    }

    fn lacks_place(self) -> bool {
        self.tag() == gimli::DW_TAG_variable
            && !self.is_declaration()
            && self.attr(gimli::DW_AT_location).is_none()
            && self.attr(gimli::DW_AT_const_value).is_none()
    }

    fn has_unique_symbol(self) -> bool {
        self.flag(gimli::DW_AT_external) || self.unit().language() == Language::Rust
    }

    /// Whether the symbol can be nobody else's. A local that was optimised out has no place either.
    fn has_no_rival(self, name: &str) -> bool {
        let variables = self.unit().root().descendants(|tag| tag == gimli::DW_TAG_variable);
        let mut namesakes = variables.filter(|it| it.name() == Some(name) && it.lacks_place());
        namesakes.all(|it| it.origin() == self.origin())
    }
}

/// A function's static `n` is `n.0` to gcc, `f.n` to clang, and `f()::n` in C++.
fn is_called(symbol: &Symbol<'_>, name: &str) -> bool {
    let mut parts = symbol.name.split('.').filter(|part| part.parse::<u32>().is_err());
    parts.next_back() == Some(name) || symbol_path(symbol.name).last().is_some_and(|it| it == name)
}

//! Whether a variable's place, as the debug information gives it, is sure to hold its value.

use reqprobe_probes::address::FileAddress;
use reqprobe_probes::binary::{Compiler, Die};
use reqprobe_probes::machine::Register;
use reqprobe_probes::types::{Kind, Object, Place, Storage, Variable};

use super::Module;

impl Module {
    /// Why the argument `variable` of unoptimised code may not have reached its place at `pc`.
    pub fn unstored(&self, variable: &Variable, pc: FileAddress) -> Option<&'static str> {
        let stores = self.types.stores_at(pc);
        (!stores.is_some_and(|stores| stores.has_stored(variable, pc)))
            .then_some("may not be stored yet at this instruction")
    }

    /// Why a local of an `async` body may be stale at `pc`. Only what the program still needs after an
    /// `await` is kept in the future; the rest lies in a frame that ends there.
    pub fn unsaved(
        &self,
        function: Die,
        variable: &Variable,
        object: &Object,
        pc: FileAddress,
    ) -> Option<&'static str> {
        let is_at_risk = function.is_async_body()
            && variable.storage == Storage::Local
            && matches!(object.place, Place::Memory(..))
            && !variable.moves();
        let is_set = || self.types.stores_at(pc).is_some_and(|stores| stores.has_set(variable, pc));
        (is_at_risk && !is_set()).then_some("is not kept across the `await` before this point")
    }

    /// Why a value that optimised code is said to have outside memory may be an earlier one. Once
    /// AddressSanitizer has moved a variable, LLVM no longer notices what is stored through its address.
    pub fn outdated(&self, function: Die, object: &Object) -> Option<&'static str> {
        const SANITIZER: &str = "__asan_init";
        let binary = self.binary();
        let is_at_risk = function.is_optimised()
            && function.unit().compiler() != Compiler::Gcc
            && !matches!(object.place, Place::Memory(..))
            && (binary.symbol(SANITIZER).is_some() || binary.imports().any(|it| it == SANITIZER));
        is_at_risk.then_some("is not followed reliably in optimised code with AddressSanitizer")
    }

    /// Why the place of an argument may hold only its address. LLVM confuses the two for a value
    /// that is passed by address, once that address is on the stack.
    pub fn misplaced(
        &self,
        function: Die,
        variable: &Variable,
        pc: FileAddress,
    ) -> Option<&'static str> {
        let is_at_risk = function.is_optimised()
            && function.unit().compiler() != Compiler::Gcc
            && variable.storage == Storage::Parameter
            && self.binary().function(function.id()).is_none_or(|it| !it.inlined);
        if is_at_risk && variable.lacks_indirection(&self.types, pc) {
            return Some("is passed by address, which this compiler may describe wrongly");
        }
        let is_kept = || self.sources.may_assign(function, variable.name) != Some(true);
        (is_at_risk
            && variable.moves()
            && self.placer.arrives_twice(variable.die(), pc)
            && is_kept())
        .then_some("is described by a register that it did not arrive in")
    }

    /// Why a register that leads to `variable` may hold something else at `pc`.
    ///
    /// Unoptimised, gcc names one for the whole scope of a `register` variable, and of those that
    /// AddressSanitizer guards. Optimised, it names those in which an argument came if it has lost track of it.
    /// For a struct, it can do so within a list of places, too.
    pub fn overwritten(
        &self,
        function: Die,
        variable: &Variable,
        pc: FileAddress,
    ) -> Option<&'static str> {
        let is_optimised = function.is_optimised();
        let is_local_in_one_register = variable.storage == Storage::Local
            && variable.fixed_registers().iter().any(|(_, is_its_value)| *is_its_value);
        if is_optimised
            && is_local_in_one_register
            && function.unit().compiler() == Compiler::Gcc
            && !self.placer.trusts_optimised()
        {
            return Some(
                "has one register for its whole scope, which does not say when the value is there",
            );
        }
        let is_inlined = || self.binary().function(function.id()).is_some_and(|it| it.inlined);
        let is_at_risk = function.unit().compiler() == Compiler::Gcc
            && (!is_optimised || (variable.storage == Storage::Parameter && !is_inlined()));
        let assigns = |write: &FileAddress| {
            self.binary().location(*write).is_some_and(|at| {
                at.line == variable.position().0 || self.sources.assigns(&at, variable.name)
            })
        };
        let is_intact = |(register, is_its_value): (Register, bool)| {
            let writes = self.types.stores_at(pc).and_then(|it| it.last_writes(register, pc));
            writes.is_some_and(|all| {
                all.iter().all(|it| is_its_value && !is_optimised && assigns(it))
            })
        };
        let mut registers = variable.fixed_registers();
        let ty = self.types.get(variable.die().type_of());
        if is_at_risk
            && variable.moves()
            && matches!(ty.kind(), Kind::Record | Kind::Union)
            && let Some(code) = self.binary().function(function.id()).filter(|it| it.entry != pc)
        {
            let kept = variable.registers_at_both(code.entry, pc);
            registers.extend(kept.into_iter().map(|register| (register, true)));
        }
        (is_at_risk && !registers.into_iter().all(is_intact))
            .then_some("is found through a register that has been reused by this point")
    }
}

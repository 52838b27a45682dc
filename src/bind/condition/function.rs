//! How a function takes its arguments and gives its result, and `$result` itself.

use reqprobe_probes::binary::{Compiler, Die, Language};
use reqprobe_probes::plan::{Expr, Reason, When};
use reqprobe_probes::types::{
    Convention, Era, Kind, Object, Part, Passing, Place, Signature, Type,
};

use super::globals::last_segment;
use super::lower::Lowering;
use super::site::{Exit, Extent};
use super::term::Term;
use super::{Checked, Module, Problem};

impl Module {
    /// Asks `question` of the calling convention of `function`.
    pub fn by_convention<T: PartialEq>(
        &self,
        function: Die,
        question: impl Fn(&Convention) -> Result<T, Reason>,
    ) -> Result<T, Reason> {
        let binary = self.binary();
        let is_repr_c =
            |ty: &Type| self.sources.is_repr_c(binary, Some(function), last_segment(ty.family()));
        let (c, rust) = (
            || question(&Convention::c(binary)),
            || question(&Convention::rust(function, &is_repr_c)),
        );
        if self.sources.is_marked(function, "ms_abi") {
            return Err("the function has the calling convention of Windows".into());
        }
        if function.unit().language() != Language::Rust {
            return c();
        }
        // The debug information does not say `extern "C"`, but mostly the convention makes no difference.
        let (c, rust) = (c(), rust());
        let is_mangled = function
            .linkage_name()
            .is_some_and(|name| name.starts_with("_ZN") || name.starts_with("_R"));
        match (c == rust).then_some(true).or_else(|| self.sources.is_extern(function)) {
            Some(true) => c,
            Some(false) => rust,
            None if is_mangled => rust,
            None => {
                Err("without the source, the function's calling convention is not known".into())
            }
        }
    }

    /// Why a function's result is not where its convention puts it.
    pub fn lost_result(&self, function: Die, signature: &Signature) -> Option<&'static str> {
        let Some(code) = self.binary().function(function.id()).filter(|code| !code.inlined) else {
            return Some("the function was inlined here, so its result is nowhere to be found");
        };
        let version = function
            .unit()
            .producer()
            .split_once("clang version ")
            .and_then(|(_, rest)| rest.split('.').next()?.parse().ok());
        let is_silent =
            version.is_some_and(|major: u32| major < 15) || function.origin().is_declaration();
        let is_returned = || match self.by_convention(function, |it| it.result(&signature.result)) {
            Ok(Passing::Registers(parts)) => {
                let registers: Vec<_> = parts.iter().map(|part| part.register).collect();
                self.types.returns_in(code.entry, &registers)
            }
            _ => true,
        };
        if is_silent && self.is_private_to_llvm(function) && !is_returned() {
            return Some(
                "no caller is seen to use the result, so the optimiser may have dropped it",
            );
        }
        signature.is_altered.then_some("the optimiser changed how the function returns its result")
    }

    /// Whether LLVM optimised the function knowing all its callers.
    pub fn is_private_to_llvm(&self, function: Die) -> bool {
        let symbol = self
            .binary()
            .function(function.id())
            .and_then(|function| self.binary().symbol_at(function.entry));
        function.is_optimised()
            && function.unit().compiler() != Compiler::Gcc
            && !symbol.is_some_and(|symbol| symbol.global)
    }
}

impl Lowering<'_> {
    /// The address at which the node's function was told to put its result, read on entering.
    pub fn result_address(&self, function: Die, when: When) -> Option<Expr> {
        let (binary, pc) = (self.module.binary(), self.site.enter.pc);
        let register = Convention::c(binary).result_pointer();
        if binary.function(function.id())?.entry == pc {
            return Some(Expr::register(when, register));
        }
        self.module.types.stores_at(pc)?.value_from_entry(register, pc, when)
    }

    fn returned(&self, function: Die, passing: &Passing) -> Place {
        if let Passing::Registers(parts) = passing {
            return Part::join(parts, |_, register| Expr::register(When::Now, register));
        }
        // An optimiser may leave out the giving back of the address.
        let given_back =
            Convention::c(self.module.binary()).returned_pointer().filter(|_| !self.site.optimised);
        // Each poll of a future is given an address of its own.
        let given = || match self.site.exits.first() {
            _ if !self.site.is_future => self.result_address(function, When::Entry),
            Some((_, Exit::At { point, .. })) => {
                let register = Convention::c(self.module.binary()).result_pointer();
                self.module.types.stores_at(point.pc)?.value_from_entry(
                    register,
                    point.pc,
                    When::Now,
                )
            }
            _ => None,
        };
        match given_back.map(|register| Expr::register(When::Now, register)).or_else(given) {
            Some(address) => Place::Memory(When::Now, address),
            None => Place::missing("the address of the result is lost in the function's prologue"),
        }
    }

    pub fn result(&mut self) -> Checked<Term> {
        let is_function = matches!(self.site.extent, Extent::Function)
            && self.exit.is_some()
            && self.frames_up == 0;
        let function = self.function().filter(|_| is_function).ok_or_else(|| {
            Problem::new("only the `post` of a whole function has a `$result`")
                .help("name the function with `in` alone".to_owned())
        })?;
        if self.era == Era::Past {
            return Ok(Term::unknown("there is no result yet on entering"));
        }
        let signature = Signature::of(&self.module.types, function);
        // rustc describes no result that has no bytes. One whose `Ok` can exist cannot be anything else.
        if signature.result.kind() == Kind::Void
            && self.module.sources.returns_unit_result(function)
        {
            return Ok(Term::Object(self.module.types.plain_ok()));
        }
        if signature.result.kind() == Kind::Void && !signature.is_altered {
            return Err(Problem::new(format!(
                "`{}` returns nothing",
                function.name().unwrap_or("the function")
            )));
        }
        let place = match self.module.lost_result(function, &signature) {
            Some(reason) if signature.result.kind() == Kind::Void => {
                return Ok(Term::unknown(reason));
            }
            Some(reason) => Place::missing(reason),
            None => {
                let passing = self
                    .module
                    .by_convention(function, |convention| convention.result(&signature.result));
                passing.map_or_else(Place::Missing, |passing| self.returned(function, &passing))
            }
        };
        let result = Object { ty: signature.result, place, era: Era::Present };
        if self.site.is_future {
            super::future::completed(&result)
        } else {
            Ok(Term::Object(result))
        }
    }
}

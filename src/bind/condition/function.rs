//! How a function takes its arguments and gives its result, and `$result` itself.

use reqprobe_probes::binary::{Die, Language};
use reqprobe_probes::plan::Reason;
use reqprobe_probes::types::{Convention, Era, Kind, Object, Place, Signature, Type};

use super::globals::last_segment;
use super::lower::Lowering;
use super::site::Extent;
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
            || question(&Convention::rust(binary, &is_repr_c)),
        );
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
        if self.binary().function(function.id()).is_none_or(|function| function.inlined) {
            return Some("the function was inlined here, so its result is nowhere to be found");
        }
        signature.is_altered.then_some("the optimiser changed how the function returns its result")
    }
}

impl Lowering<'_> {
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
                passing.map_or_else(Place::Missing, |passing| {
                    Convention::c(self.module.binary()).returned(&passing)
                })
            }
        };
        Ok(Term::Object(Object { ty: signature.result, place, era: Era::Present }))
    }
}

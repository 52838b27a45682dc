//! What a bare name means in the function's own source, where a static elsewhere shares it.

use reqprobe_probes::binary::{Die, SymbolKind};
use reqprobe_probes::plan::Expr;
use reqprobe_probes::types::{Enclosing, Object, Variable};

use super::globals::{read, static_member};
use super::scope::Scope;
use super::source::Item;
use super::term::Term;
use super::{Checked, Problem};

impl Scope<'_> {
    /// What the scopes around a C or C++ function declare as `name`, unless the nearest static is right.
    pub fn declared_around(&self, name: &str) -> Option<Term> {
        let types = &self.module.types;
        let function = self.function.filter(|_| !self.is_rust() && !name.contains("::"))?;
        let constant = |ty, value| Object::computed(ty, value, self.era);
        types
            .enclosing(function, name)
            .into_iter()
            .find_map(|scope| match scope {
                Enclosing::Class(class) => static_member(types, &class, name, self.era),
                Enclosing::Import(variable) => Some(read(types, &variable, self.era)),
                Enclosing::Constant(ty, Some(value)) => Some(constant(ty, Expr::integer(value))),
                Enclosing::Constant(ty, None) => Some(constant(
                    ty,
                    Expr::unknown(format!("the value of `{name}` is not recorded")),
                )),
            })
            .map(Term::Object)
    }

    /// Of the statics that are called `name`, keeps those that the function's source can mean by it.
    pub fn narrow(&self, name: &str, found: &mut Vec<Variable<'_>>) -> Checked<()> {
        match self.function.filter(|_| !name.contains("::") && !found.is_empty()) {
            Some(function) if self.is_rust() => return self.narrow_in_rust(function, name, found),
            Some(function) => {
                let binary = self.module.binary();
                let is_visible =
                    |it: &Variable| it.is_external() || it.die().unit() == function.unit();
                let has_other_meaning = || {
                    binary.symbol(name).is_some_and(|it| it.global && it.kind == SymbolKind::Data)
                        || binary.imports().any(|import| import == name)
                        || self.module.sources.defines_macro(function, name)
                };
                if !found.iter().any(is_visible) && has_other_meaning() {
                    found.clear();
                }
            }
            None => {}
        }
        Ok(())
    }

    fn narrow_in_rust(
        &self,
        function: Die,
        name: &str,
        found: &mut Vec<Variable<'_>>,
    ) -> Checked<()> {
        let sources = &self.module.sources;
        let is_in = |module: &str, it: &Variable| {
            format!("::{}", it.die().path()).ends_with(&format!("::{module}::{name}"))
        };
        match sources.rust_item(function, name) {
            Item::Constant | Item::Renamed => found.clear(),
            Item::Static => {}
            Item::Used(modules) | Item::Unnamed(modules)
                if found.iter().any(|it| modules.iter().any(|of| is_in(of, it))) =>
            {
                found.retain(|it| modules.iter().any(|module| is_in(module, it)));
            }
            _ if sources.has_rust_constant(function, name) => {
                let help = format!("write more of its path, such as `{}`", found[0].die().path());
                let problem = format!("both a static and a constant are called `{name}`");
                return Err(Problem::new(problem).help(help));
            }
            _ => {}
        }
        Ok(())
    }

    /// The part of `this` that is of the base class by which the requirement names the method.
    pub fn interface(&self) -> Option<Object> {
        let (owner, _) = self.site.asked_as.as_ref()?.split('(').next()?.rsplit_once("::")?;
        let owner = super::globals::last_segment(owner.split('<').next()?.trim());
        let receiver =
            self.receiver().filter(|_| self.function.map(Die::id) == self.site.function)?;
        let bases = receiver.ty.with_bases();
        let base = bases.iter().find(|it| super::globals::last_segment(it.family()) == owner)?;
        receiver.base(base).filter(|_| !base.is_same(&receiver.ty))
    }
}

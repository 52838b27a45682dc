//! What a bare name means in the function's own source, where a static elsewhere shares it.

use reqprobe_probes::binary::{Die, SymbolKind};
use reqprobe_probes::plan::Expr;
use reqprobe_probes::types::{Enclosing, Object, Variable};

use super::globals::{last_segment, read, static_member, written_path};
use super::scope::Scope;
use super::source::Item;
use super::term::Term;
use super::{Checked, Problem};

/// Whether a bare name means the enumerator that has it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Claim {
    /// The source imports it.
    Certain,
    /// It does, unless a static is found.
    Open,
    /// The source has a static, a constant or a macro of that name, and no such enumerator in scope.
    Lost,
    /// Both may be in scope.
    Disputed,
}

/// What a name stands for whose claim is disputed.
pub fn disputed(name: &str) -> Term {
    Term::unknown(format!(
        "`{name}` may be a variant here, or a static or a constant; write its path"
    ))
}

impl Scope<'_> {
    /// Whether `written`, which is `name` with or without a root, can mean an enumerator.
    pub fn claim_of_enumerator(&self, written: &str, name: &str) -> Claim {
        let (binary, sources) = (self.module.binary(), &self.module.sources);
        let Some(function) = self.function.filter(|_| !name.contains("::")) else {
            return Claim::Open;
        };
        let enums = self.module.types.enumerators(name);
        if enums.is_empty() {
            return Claim::Open;
        }
        if !self.is_rust() {
            let is_in_scope = binary.find_enumerators(name).into_iter().any(|it| {
                it.unit() == function.unit() && it.parent().is_some_and(|ty| !ty.is_scoped_enum())
            });
            let has_rival = || {
                binary.symbol(name).is_some_and(|it| it.global)
                    || binary.imports().any(|import| import == name)
                    || sources.has_macro(function, name)
            };
            return if !is_in_scope && has_rival() { Claim::Lost } else { Claim::Open };
        }
        let owners: Vec<_> = enums.iter().map(|(ty, _)| last_segment(ty.family())).collect();
        let item = sources.rust_item(function, name);
        let has_rival = || {
            sources.has_rust_value(function, name)
                || !self.module.static_variables(name).is_empty()
                || self.rust_constant(name).is_some()
        };
        match item {
            Item::Used(from)
                if written == name && from.iter().all(|it| owners.contains(&it.as_str())) =>
            {
                Claim::Certain
            }
            Item::Renamed => Claim::Lost,
            Item::Unnamed(_) if !has_rival() => Claim::Open,
            _ if written == name
                && owners.iter().any(|it| sources.imports_from(function, it, name)) =>
            {
                Claim::Disputed
            }
            _ => Claim::Lost,
        }
    }

    /// Whether the module of a Rust function declares a static or a constant `name`, as a variant may be called too.
    pub fn is_own_rust_value(&self, name: &str) -> bool {
        let function = self.function.filter(|_| self.is_rust() && !name.contains("::"));
        function.is_some_and(|function| {
            matches!(self.module.sources.rust_item(function, name), Item::Static | Item::Constant)
        })
    }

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
            format!("::{}", written_path(it)).ends_with(&format!("::{module}::{name}"))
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
                let help = format!("write more of its path, such as `{}`", written_path(&found[0]));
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
        let owner = last_segment(owner.split('<').next()?.trim());
        let receiver =
            self.receiver().filter(|_| self.function.map(Die::id) == self.site.function)?;
        let bases = receiver.ty.with_bases();
        let base = bases.iter().find(|it| last_segment(it.family()) == owner)?;
        receiver.base(base).filter(|_| !base.is_same(&receiver.ty))
    }
}

//! The type that a name means in a function.

use reqprobe_probes::binary::Die;
use reqprobe_probes::types::Type;

use super::globals::last_segment;
use super::scope::Scope;
use super::{Checked, Problem};

/// How well a type's name is seen from the function; greater is nearer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Sight {
    /// The length of the path of the scope that has the name, if the function lies in it.
    scope: Option<usize>,
    is_in_unit: bool,
}

impl Scope<'_> {
    /// The type that `written` names here. Where that cannot be told, it is a mistake.
    pub fn type_named(&self, written: &str) -> Checked<Option<Type>> {
        let types = &self.module.types;
        let name = written.trim_start_matches("::").trim_start_matches("crate::");
        if let Some(primitive) = types.primitive(name) {
            return Ok(Some(primitive));
        }
        let defined = self.module.binary().find_types(name).into_iter();
        let mut found: Vec<_> = defined
            .filter(|die| !written.starts_with("::") || die.path() == name)
            .map(|die| (self.sight_of(die, name), die))
            .collect();
        let aliases = self.function.map(|function| function.type_aliases(name)).unwrap_or_default();
        found.extend(aliases.into_iter().map(|(scope, die)| {
            (Sight { scope: Some(scope_length(&scope.path())), is_in_unit: true }, die)
        }));
        let best = found.iter().map(|(sight, _)| *sight).max();
        let mut distinct: Vec<Type> = Vec::new();
        for (_, die) in found.into_iter().filter(|(sight, _)| Some(*sight) == best) {
            let ty = types.get(Some(die));
            if !distinct.iter().any(|known| known.is_laid_out_as(&ty)) {
                distinct.push(ty);
            }
        }
        if distinct.len() > 1 {
            let mut paths: Vec<_> = distinct.iter().map(|ty| format!("`{}`", ty.path())).collect();
            paths.truncate(6);
            return Err(Problem::new(format!("several types are called `{}`", last_segment(name)))
                .help(format!("write more of its path; it may be {}", paths.join(", or "))));
        }
        Ok(distinct.pop())
    }

    fn sight_of(&self, ty: Die, name: &str) -> Sight {
        let Some(function) = self.function else { return Sight { scope: None, is_in_unit: false } };
        let path = ty.path().replace("(anonymous namespace)::", "");
        let own = function.path().replace("(anonymous namespace)::", "") + "::";
        let in_base = || {
            let (class, scope) =
                (self.receiver()?.ty, path.strip_suffix(name)?.strip_suffix("::")?);
            let is_inherited = class.with_bases().iter().any(|base| base.path() == scope);
            is_inherited.then(|| scope_length(&class.path()) - 1)
        };
        // Rust sees the items of an outer module only by a `use`, which leaves no trace.
        let is_seen = |scope: &&str| match own.strip_prefix(*scope) {
            Some(rest) if self.is_rust() => function.module_path().len() <= own.len() - rest.len(),
            rest => rest.is_some(),
        };
        Sight {
            scope: path.strip_suffix(name).filter(is_seen).map(str::len).or_else(in_base),
            is_in_unit: !self.is_rust() && ty.unit().root() == function.unit().root(),
        }
    }
}

/// The length of what a scope with this path puts before a name.
fn scope_length(path: &str) -> usize {
    match path.replace("(anonymous namespace)::", "").len() {
        0 => 0,
        length => length + "::".len(),
    }
}

//! Names that are no variable of the frame: statics, thread-locals and enumerators.

use reqprobe_probes::address::FileAddress;
use reqprobe_probes::plan::{Expr, Op};
use reqprobe_probes::types::{Era, Frame, Object, Type, Types, Variable};
use reqprobe_requirements::did_you_mean;

use super::meaning::{Claim, disputed};
use super::scope::Scope;
use super::term::Term;
use super::{Checked, Problem};

/// The statics in which Rust's `thread_local!` keeps its value, by the age of the compiler.
const THREAD_LOCAL_STORES: [&str; 2] = ["__RUST_STD_INTERNAL_VAL", "VAL"];

pub fn last_segment(path: &str) -> &str {
    path.rsplit("::").next().unwrap_or(path)
}

/// The path by which the source knows a static. That of a `thread_local!` ends at its name.
pub fn written_path(variable: &Variable) -> String {
    let path = variable.die().path();
    let mut segments: Vec<_> = path.split("::").collect();
    if segments.pop_if(|last| THREAD_LOCAL_STORES.contains(last)).is_none() || !path.contains("}::")
    {
        return path;
    }
    while segments.pop_if(|last| last.starts_with('{')).is_some() {}
    segments.join("::")
}

pub fn read(types: &Types, variable: &Variable, era: Era) -> Object {
    variable.object(types, &Frame::at(FileAddress(0), era.when()), era)
}

/// The static member `name` of a class or of one of its bases.
pub fn static_member(types: &Types, class: &Type, name: &str, era: Era) -> Option<Object> {
    class.with_bases().into_iter().filter(|class| !class.family().is_empty()).find_map(|class| {
        let path = format!("{}::{name}", class.path());
        let found = Variable::statics(types, name)
            .into_iter()
            .find(|variable| variable.die().path() == path)?;
        Some(read(types, &found, era))
    })
}

impl Scope<'_> {
    /// What `written` means outside the function. `likely` are further names to suggest.
    pub fn global(&self, written: &str, likely: &[String]) -> Checked<Term> {
        let (types, name) =
            (&self.module.types, written.trim_start_matches("::").trim_start_matches("crate::"));
        if let Some(term) = self.declared_around(written) {
            return Ok(term);
        }
        let member = || static_member(types, &self.receiver()?.ty, written, self.era);
        if let Some(object) = member() {
            return Ok(Term::Object(object));
        }
        let variant = self.claim_of_enumerator(written, name);
        if variant == Claim::Disputed {
            return Ok(disputed(name));
        }
        if variant != Claim::Certain
            && let Some(term) = self.static_variable(written, name)?
        {
            return Ok(term);
        }
        if variant != Claim::Lost
            && let Some(term) = self.enumerator(name)?
        {
            return Ok(term);
        }
        if self.has(name) {
            let (problem, help) = match self.is_whole_function() {
                true => (
                    "a local variable, which a condition on the whole function cannot see",
                    "name a statement after its declaration with `at`",
                ),
                false => (
                    "not in scope here",
                    "`pre` and `old` see the names in scope before the node, `post` those after it",
                ),
            };
            return Err(Problem::new(format!("`{name}` is {problem}")).help(help.to_owned()));
        }
        if let Some(term) = self.macro_value(name).or_else(|| self.rust_constant(written)) {
            return Ok(term);
        }
        let binary = self.module.binary();
        if !binary.find_types(name).is_empty() {
            return Err(Problem::new(format!("`{name}` is a type, not a value")));
        }
        if binary.find_functions(name, None).is_ok() {
            let help = format!(
                "to call it, list it in `queries` and write `{name}(…)`; its address is `&{name}`"
            );
            return Err(Problem::new(format!("`{name}` is a function, not a variable")).help(help));
        }
        if self.may_have_lost(name) {
            return Ok(Term::unknown(format!(
                "`{name}` is in the source, but the compiler kept no trace of it here"
            )));
        }
        let last = last_segment(name);
        if self.module.sources.has_constant(binary, self.function, last)
            || binary.symbol(name).is_some()
        {
            let way_out = match self.is_rust() {
                true => "if it is a constant, write its value",
                false => {
                    "if it is a macro, build with -g3 (clang: -fdebug-macro), or write its value"
                }
            };
            return Ok(Term::unknown(format!(
                "`{name}` is in the source, but not in the debug information; {way_out}"
            )));
        }
        let members = self.receiver().map(|receiver| receiver.ty.field_names()).unwrap_or_default();
        let near = || [likely, &self.names(), &members].concat();
        let help = did_you_mean(last, near()).or_else(|| {
            let far = binary.static_names().into_iter().chain(binary.enumerator_names());
            let in_scope = listing("in scope here", &[likely, &self.names()].concat());
            did_you_mean(last, far).into_iter().chain(in_scope).reduce(|a, b| a + "\n" + &b)
        });
        Err(Problem::new(format!("there is no variable or enumerator `{written}` here")).help(help))
    }

    /// The address of the one function called `name`.
    pub fn function_address(&self, name: &str) -> Option<Term> {
        let (types, found) =
            (&self.module.types, self.module.binary().find_functions(name, None).ok()?);
        let mut whole =
            found.iter().filter(|function| !function.inlined && function.clone.is_none());
        let (Some(function), None) = (whole.next(), whole.next()) else { return None };
        let address = Expr::new(Op::Address(function.entry)).offset(types.code_tag());
        Some(Term::Address(Object::computed(types.get(None).pointer(), address, self.era)))
    }

    /// How many namespaces the function shares with `path`, if `name` leads from one of them to it.
    fn nearness(&self, path: &str, name: &str) -> Option<usize> {
        let own = self.function?.path() + "::";
        let scope = path.strip_suffix(name)?;
        own.starts_with(scope).then_some(scope.len())
    }

    fn static_variable(&self, written: &str, name: &str) -> Checked<Option<Term>> {
        let types = &self.module.types;
        let mut found = self.module.static_variables(name);
        found.retain(|variable| !variable.is_in_function() || name.contains("::"));
        found.extend(self.thread_local_stores(name));
        found.retain(|variable| !written.starts_with("::") || variable.die().path() == name);
        // Rust's standard library has statics with everyday names.
        found.retain(|variable| {
            name.contains("::")
                || !["std::", "core::", "alloc::"]
                    .iter()
                    .any(|library| variable.die().path().starts_with(library))
        });
        self.narrow(written, &mut found)?;
        let rank = |variable: &Variable| {
            let is_own_unit = self
                .function
                .is_some_and(|function| function.unit().root() == variable.die().unit().root());
            (
                self.nearness(&written_path(variable), name),
                is_own_unit && !self.is_rust(),
                variable.is_external(),
            )
        };
        let best = found.iter().map(rank).max();
        found.retain(|variable| Some(rank(variable)) == best);
        found.sort_by_key(|variable| read(types, variable, self.era).is_missing());
        let is_store = |variable: &Variable| written_path(variable) != variable.die().path();
        let describe = |variable: &Variable| match variable
            .die()
            .declared_at()
            .filter(|_| !variable.is_external() && !is_store(variable))
        {
            Some(at) => format!("`{}` at {at}", variable.die().path()),
            None => format!("`{}`", written_path(variable)),
        };
        let mut distinct: Vec<_> = found.iter().map(describe).collect();
        distinct.sort();
        distinct.dedup();
        if distinct.len() > 1 {
            let help = format!(
                "write more of its path, or its file as in `uart::{name}` for uart.c; it may be {}",
                distinct[..distinct.len().min(6)].join(", or ")
            );
            return Err(Problem::new(format!("several statics are called `{name}`")).help(help));
        }
        Ok(match found.first() {
            Some(first) if is_store(first) => Some(self.thread_local(name, found)),
            first => first.map(|variable| Term::Object(read(types, variable, self.era))),
        })
    }

    pub fn enumerator(&self, name: &str) -> Checked<Option<Term>> {
        let mut found = self.module.types.enumerators(name);
        let is_own =
            |ty: &Type| self.function.is_some_and(|function| ty.is_described_with(function));
        if found.iter().any(|(ty, _)| is_own(ty)) {
            found.retain(|(ty, _)| is_own(ty));
        }
        let Some((ty, value)) = found.first() else { return Ok(None) };
        if let Some((other, _)) = found.iter().find(|(_, other)| other != value) {
            let help = format!("write `{ty}::{0}` or `{other}::{0}`", last_segment(name));
            return Err(Problem::new(format!("several enumerators are called `{name}`")).help(help));
        }
        Ok(Some(Term::Object(Object::computed(ty.clone(), Expr::integer(*value), self.era))))
    }

    /// The statics that keep the value of each `thread_local!` that answers to `name`.
    fn thread_local_stores(&self, name: &str) -> Vec<Variable<'_>> {
        let (types, end) = (&self.module.types, format!("::{name}"));
        let stores = THREAD_LOCAL_STORES
            .iter()
            .filter(|store| self.is_rust() && **store != last_segment(name))
            .flat_map(|store| Variable::statics(types, store));
        stores.filter(|store| format!("::{}", written_path(store)).ends_with(&end)).collect()
    }

    /// The value of the `thread_local!` that has the stores `own`.
    fn thread_local(&self, name: &str, mut own: Vec<Variable<'_>>) -> Term {
        let types = &self.module.types;
        if own.len() > 1 && !own.iter().all(Variable::is_discarded) {
            own.retain(|store| !store.is_discarded());
        }
        let objects: Vec<_> = own.iter().map(|store| read(types, store, self.era)).collect();
        let mut live: Vec<_> = objects.iter().filter(|object| !object.is_missing()).collect();
        live.dedup_by_key(|object| object.place.address());
        match live.as_slice() {
            [only] => Term::Object(only.thread_local_value()),
            _ => Term::unknown(format!("the storage of the thread-local `{name}` cannot be told")),
        }
    }
}

/// "in scope here: `a`, `b`", unless there is nothing to list.
pub fn listing(title: &str, names: &[String]) -> Option<String> {
    const SHOWN: usize = 12;
    let shown: Vec<_> = names.iter().take(SHOWN).map(|name| format!("`{name}`")).collect();
    (!names.is_empty()).then(|| {
        format!("{title}: {}{}", shown.join(", "), if names.len() > SHOWN { ", …" } else { "" })
    })
}

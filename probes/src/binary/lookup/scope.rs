//! What a function's place in the source says of names.

use gimli::constants as dw;

use super::query::split_parameters;
use crate::binary::names::{demangle, short_name, split_outer, written_name};
use crate::binary::{Binary, Die};

impl Binary {
    /// The functions whose last name is `name`, but for the standard library's: each one's
    /// definition, or else its declaration.
    pub fn own_functions_called(&self, name: &str) -> Vec<Die<'_>> {
        let declared = self.index().functions.named(name).filter_map(|id| self.die(id));
        let defined = |die: Die<'_>| {
            die.completions().into_iter().find(|it| !it.is_declaration()).unwrap_or(die).id()
        };
        declared.filter(|die| !die.is_standard()).filter_map(|die| self.die(defined(die))).collect()
    }
}

impl<'b> Die<'b> {
    /// The name of the function in whose source this one stands: its own, unless it is a closure,
    /// a lambda or the body of an `async fn`.
    pub fn source_name(self) -> Option<&'b str> {
        let is_lambda = self.is_unnamed_in_source() && self.name()?.starts_with("operator()");
        let is_named = |scope: &Self| match is_lambda {
            true => scope.tag() == dw::DW_TAG_subprogram && !scope.is_unnamed_in_source(),
            false => scope.name().is_some_and(|name| !name.starts_with('{')),
        };
        let name = short_name(self.scopes().find(is_named).unwrap_or(self).name()?);
        // gcc names what it outlines after the function, as in `main._omp_fn.0`.
        name.split('.').find(|part| !part.is_empty()).map(written_name)
    }

    /// How many parameters the symbol of this C++ function has, without `this` and `...`.
    pub fn mangled_parameter_count(self) -> Option<usize> {
        let symbol = demangle(self.linkage_name()?);
        let (_, list) = split_parameters(&symbol[..=symbol.rfind(')')?]);
        Some(split_outer(list?, ",").into_iter().filter(|it| !matches!(*it, "" | "...")).count())
    }

    /// The path of the Rust module that holds this function, with a `::` at its end.
    pub fn module_path(self) -> String {
        let is_body = |scope: &Self| {
            scope.name().is_some_and(|name| name.starts_with('{') && !name.starts_with("{impl"))
        };
        let is_module = |scope: &Self| {
            scope.tag() == dw::DW_TAG_namespace
                && scope.name().is_some_and(|it| !it.starts_with('{'))
        };
        let module = self.scopes().skip_while(is_body).skip(1).find(is_module);
        module.map(|module| module.path() + "::").unwrap_or_default()
    }

    /// The types that the scopes of this function call `name` by a `using` or as a template
    /// parameter, each after its scope.
    pub fn type_aliases(self, name: &str) -> Vec<(Self, Self)> {
        let is_alias = |tag| {
            matches!(tag, dw::DW_TAG_imported_declaration | dw::DW_TAG_template_type_parameter)
        };
        let meaning = |alias: Self| match alias.reference(dw::DW_AT_import) {
            Some(imported) => (imported.name() == Some(name)).then_some(imported),
            None => alias.type_of().filter(|_| alias.name() == Some(name)),
        };
        let mut found: Vec<_> = self.descendants(is_alias).map(|alias| (self, alias)).collect();
        for scope in self.scopes().chain([self.unit().root()]) {
            found.extend(scope.children().filter(|it| is_alias(it.tag())).map(|it| (scope, it)));
        }
        let is_type =
            |die: &Self| !matches!(die.tag(), dw::DW_TAG_subprogram | dw::DW_TAG_variable);
        let types = found.into_iter().filter_map(|(scope, alias)| Some((scope, meaning(alias)?)));
        types.filter(|(_, ty)| is_type(ty)).collect()
    }
}

//! The name of a function, as a requirement gives it.

use super::candidate::Candidate;
use super::pattern::{Pattern, steps};
use crate::binary::names::{RustPath, base_name, split_outer, split_path};

#[derive(Clone)]
pub(super) struct Query {
    pub path: Pattern,
    /// The path as it was written, with its generic arguments.
    written: String,
    /// From `<T as Trait>::f` or `<T>::f`: the trait that it must, or must not, belong to.
    implemented: Option<Option<Pattern>>,
    pub parameters: Option<Vec<String>>,
    /// Whether `const` follows the parameters.
    pub constant: bool,
}

impl Query {
    pub fn parse(text: &str) -> Self {
        let text = text.trim();
        let without_const =
            text.strip_suffix("const").map(str::trim_end).filter(|rest| rest.ends_with(')'));
        let (path, parameters) = split_parameters(without_const.unwrap_or(text));
        let parameters = parameters.map(|list| match list.trim() {
            "" | "void" => Vec::new(),
            list => split_outer(list, ",").into_iter().map(str::to_owned).collect(),
        });
        let written = path.to_owned();
        let (path, implemented) = if path.starts_with('<') {
            let path = RustPath::parse(path);
            (Pattern::suffix(path.by_type()), Some(path.by_trait().map(Pattern::suffix)))
        } else {
            (Pattern::parse(path), None)
        };
        Self { path, written, implemented, parameters, constant: without_const.is_some() }
    }

    pub fn names(&self, candidate: &Candidate<'_>) -> bool {
        self.has_path_of(candidate) && candidate.has_arguments_of(&self.written)
    }

    /// The names before the last one, and that of its trait.
    pub fn qualifiers(&self) -> Vec<String> {
        let of_trait = self.implemented.iter().flatten().flat_map(Pattern::qualifiers).last();
        self.path.qualifiers().iter().chain(of_trait).cloned().collect()
    }

    /// Whether its generic arguments leave no type open.
    pub fn names_one_instance(&self) -> bool {
        let mut words = self.written.split(['<', '>', ',', ' ']);
        self.has_generic_arguments() && !words.any(|word| matches!(word, "_" | "*"))
    }

    pub fn has_generic_arguments(&self) -> bool {
        split_path(&self.written)
            .iter()
            .any(|name| !name.starts_with('<') && base_name(name) != *name)
            || self.written.contains("::<")
    }

    fn has_path_of(&self, candidate: &Candidate<'_>) -> bool {
        let Some(implemented) = &self.implemented else {
            return candidate.paths().iter().any(|path| self.path.matches(path));
        };
        let Some(path) = &candidate.rust_path else { return false };
        self.path.matches(&steps(path.by_type()))
            && match (implemented, path.by_trait()) {
                (Some(wanted), Some(found)) => wanted.matches(&steps(found)),
                (wanted, found) => wanted.is_none() && found.is_none(),
            }
    }
}

/// The path, and what stands in the parentheses after it.
pub(super) fn split_parameters(text: &str) -> (&str, Option<&str>) {
    let Some(unclosed) = text.strip_suffix(')') else { return (text, None) };
    let mut depth = 1;
    let opening = unclosed.rfind(|character| {
        depth += i32::from(character == ')') - i32::from(character == '(');
        depth == 0
    });
    match opening.map(|offset| (unclosed[..offset].trim_end(), &unclosed[offset + 1..])) {
        Some((path, list)) if path != "operator" && !path.ends_with("::operator") => {
            (path, Some(list))
        }
        _ => (text, None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_are_told_from_the_call_operator() {
        assert_eq!(split_parameters("A::operator()"), ("A::operator()", None));
        assert_eq!(split_parameters("A::operator()(int)"), ("A::operator()", Some("int")));
        assert_eq!(split_parameters("set (void (*)(int))"), ("set", Some("void (*)(int)")));
        assert!(!Query::parse("put(char *) const").path.has_wildcard());
    }
}

//! The generic arguments that a user wrote in a function's name, which choose among its instances.

use super::parameters::same_outer_type;
use crate::binary::Die;
use crate::binary::names::{base_name, demangle_rust, is_word, split_outer, split_path};

/// Types nest no deeper in what people write.
const MAX_DEPTH: usize = 16;

/// A name in a path, and the generic arguments that follow it.
type Applied<'t> = (&'t str, Vec<&'t str>);

/// What stands between the outermost angle brackets, without lifetimes.
fn arguments(text: &str) -> Vec<&str> {
    let list = text.split_once('<').and_then(|(_, rest)| rest.rsplit_once('>'));
    let each = split_outer(list.map_or("", |(list, _)| list), ",").into_iter();
    each.filter(|it| !it.is_empty() && !it.starts_with('\'')).collect()
}

fn applied(path: &str, depth: usize) -> Vec<Applied<'_>> {
    let (mut found, mut previous) = (Vec::new(), "");
    for component in split_path(path) {
        let header = component.strip_prefix('<').and_then(|inner| inner.strip_suffix('>'));
        match header.filter(|_| depth < MAX_DEPTH) {
            Some(header) if previous.is_empty() || header.starts_with("impl ") => {
                let halves = split_outer(header.trim_start_matches("impl "), " as ").into_iter();
                let types = halves.flat_map(|half| split_outer(half, " for "));
                found.extend(types.flat_map(|ty| applied(ty, depth + 1)));
            }
            Some(_) => found.push((previous, arguments(component))),
            None => {
                previous = base_name(component);
                found.push((previous, arguments(&component[previous.len()..])));
            }
        }
    }
    found.retain(|(_, arguments)| !arguments.is_empty());
    found
}

fn without_paths(text: &str) -> String {
    let mut pieces: Vec<_> = text.split("::").collect();
    let last = pieces.pop().unwrap_or_default();
    pieces.into_iter().map(|piece| piece.trim_end_matches(is_word)).chain([last]).collect()
}

/// One instance of a function.
struct Instance<'b> {
    /// Its generic parameters and those of its classes, with the path of each type.
    parameters: Vec<(&'b str, Option<String>)>,
}

impl Instance<'_> {
    fn parameter(&self, name: &str) -> Option<&Option<String>> {
        self.parameters.iter().find(|(own, _)| *own == name).map(|(_, ty)| ty)
    }

    /// Arguments at the end may be left out, as they may have defaults.
    fn list_fits(&self, written: &[&str], actual: &[&str], depth: usize) -> bool {
        written.len() <= actual.len()
            && written.iter().zip(actual).all(|(written, actual)| self.fits(written, actual, depth))
    }

    fn fits(&self, written: &str, actual: &str, depth: usize) -> bool {
        // Rust's older symbols name the parameter in place of its type.
        let actual = self.parameter(actual).and_then(Option::as_deref).unwrap_or(actual);
        matches!(written, "_" | "*")
            || self.parameter(written).is_some()
            || depth < MAX_DEPTH
                && same_outer_type(&without_paths(written), &without_paths(actual))
                && self.list_fits(&arguments(written), &arguments(actual), depth + 1)
    }
}

/// Whether `function`, which overrides `overridden`, has the generic arguments in `path`.
pub(super) fn agree(path: &str, function: Die<'_>, overridden: &[Die<'_>]) -> bool {
    let written = applied(path, 0);
    if written.is_empty() {
        return true;
    }
    let all = || std::iter::once(&function).chain(overridden);
    let children = all().flat_map(|it| it.scopes()).flat_map(Die::children);
    let parameters = children.filter_map(|child| match child.tag() {
        gimli::DW_TAG_template_type_parameter => {
            Some((child.name()?, child.type_of().map(Die::path)))
        }
        gimli::DW_TAG_template_value_parameter => Some((child.name()?, None)),
        _ => None,
    });
    let instance = Instance { parameters: parameters.collect() };

    // In Rust only the symbol has the header of an `impl`; its entry lies in one instance of the type.
    let symbol = function.linkage_name().and_then(demangle_rust);
    let texts: Vec<_> = symbol.iter().cloned().chain(all().map(|it| it.path())).collect();
    let actual: Vec<_> = texts.iter().flat_map(|text| applied(text, 0)).collect();
    let own = arguments(function.name().filter(|_| symbol.is_some()).unwrap_or_default());
    written.iter().all(|(name, written)| {
        let is_own = function.name().map(base_name) == Some(name) && !own.is_empty();
        let mut lists = actual.iter().filter(|(own, _)| own == name && !is_own).peekable();
        match lists.peek() {
            Some(_) => lists.any(|(_, actual)| instance.list_fits(written, actual, 0)),
            // A Rust function's own list starts with the arguments of its `impl` or trait.
            None => own
                .windows(written.len())
                .next_back()
                .is_some_and(|last| instance.list_fits(written, last, 0)),
        }
    })
}

//! Which links lead to a function or a source file.

use std::collections::BTreeSet;
use std::path::Path;

use reqprobe_probes::binary::path_ends_with;
use reqprobe_probes::binary::{Binary, DieId, Function};
use reqprobe_requirements::Diagnostic;
use reqprobe_requirements::report::NodeText;

/// How many places of one link are shown.
const MAX_PLACES: usize = 3;

pub(super) struct Program(Binary);

impl Program {
    pub fn open(path: &Path) -> Result<Self, Diagnostic> {
        let binary = Binary::open(path)
            .map_err(|error| Diagnostic::error(error.to_string()).maybe_help(error.help()))?;
        binary
            .require_debug_info()
            .map_err(|error| Diagnostic::error(error.to_string()).help(error.help()))?;
        Ok(Self(binary))
    }

    /// The functions that hold `node`. If there are none, `reqprobe check` tells why.
    pub fn functions(&self, node: &NodeText) -> Vec<Function> {
        match (&node.function, source_line(node)) {
            (Some(name), _) => {
                self.0.find_functions(name, node.file.as_deref()).unwrap_or_default()
            }
            (None, Some((file, line))) => self.0.functions_in_lines(file, line..=line),
            (None, None) => Vec::new(),
        }
    }
}

fn source_line(node: &NodeText) -> Option<(&str, u32)> {
    let (file, line) = node.line.as_ref()?.rsplit_once(':')?;
    Some((file, line.parse().ok()?))
}

/// Where `functions` are declared, as `a.c:3, b.c:9`.
pub(super) fn declarations(functions: &[Function]) -> Option<String> {
    let declared = functions.iter().filter_map(|function| function.declared_at.as_ref());
    let places: BTreeSet<_> =
        declared.filter_map(|place| Some((place.file.path.file_name()?, place.line))).collect();
    let shown =
        places.iter().take(MAX_PLACES).map(|(file, line)| format!("{}:{line}", file.display()));
    let more =
        (places.len() > MAX_PLACES).then(|| format!("and {} more", places.len() - MAX_PLACES));
    (!places.is_empty()).then(|| shown.chain(more).collect::<Vec<_>>().join(", "))
}

/// A value of `--code`.
pub(super) enum Sought<'a> {
    File(&'a Path),
    /// Its name, and what that means in the program, if there is one.
    Function(&'a str, BTreeSet<DieId>),
}

impl<'a> Sought<'a> {
    pub fn new(code: &'a str, program: Option<&Program>) -> Self {
        if code.contains('.') && !code.contains('(') {
            return Self::File(Path::new(code.trim_start_matches("./")));
        }
        let node = NodeText { function: Some(code.to_owned()), ..NodeText::default() };
        let functions = program
            .iter()
            .flat_map(|program| program.functions(&node))
            .map(|function| function.die);
        Self::Function(code, functions.collect())
    }

    pub fn is_file(&self) -> bool {
        matches!(self, Self::File(_))
    }

    /// Whether it holds `node`, which lies in `functions`. Without those, only names can be compared.
    pub fn holds(&self, node: &NodeText, functions: &[Function]) -> bool {
        match self {
            Self::File(sought) => {
                let declared = functions
                    .iter()
                    .filter_map(|each| Some(each.declared_at.as_ref()?.file.path.as_path()));
                let written =
                    node.file.as_deref().or(source_line(node).map(|(file, _)| file)).map(Path::new);
                let ends = |path: &Path, end: &Path| path_ends_with(path, &end.to_string_lossy());
                declared.chain(written).any(|file| ends(file, sought) || ends(sought, file))
            }
            Self::Function(name, sought) if sought.is_empty() || functions.is_empty() => {
                node.function.as_deref().is_some_and(|written| same_function(written, name))
            }
            Self::Function(_, sought) => {
                functions.iter().any(|function| sought.contains(&function.die))
            }
        }
    }
}

/// Whether the shorter path is a `::`-suffix of the other. Parameter types do not count, and `*` is a wildcard.
fn same_function(left: &str, right: &str) -> bool {
    let [left, right] = [left, right]
        .map(|name| name.split('(').next().unwrap_or(name).rsplit("::").map(str::trim));
    left.zip(right).all(|(left, right)| fits(left, right) || fits(right, left))
}

fn fits(pattern: &str, name: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else { return pattern == name };
    let (middle, end) = tail.rsplit_once('*').unwrap_or(("", tail));
    let inner = name.strip_prefix(head).and_then(|rest| rest.strip_suffix(end));
    inner
        .and_then(|inner| {
            middle.split('*').try_fold(inner, |rest, piece| Some(rest.split_once(piece)?.1))
        })
        .is_some()
}

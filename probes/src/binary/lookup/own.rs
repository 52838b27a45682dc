//! The code that is the program's own, as against that of its toolchain and of installed libraries.

use std::path::Path;
use std::rc::Rc;

use super::candidate::{Candidate, STANDARD_NAMESPACES, is_standard_source};
use super::query::Query;
use crate::binary::{Binary, Die, Language, Unit};

/// Where the sources of installed libraries are, and those of Cargo's dependencies.
const INSTALLED: [&str; 6] = [
    "/usr/include/",
    "/usr/local/include/",
    "/usr/lib/",
    "-linux-gnu/include/",
    "/registry/src/",
    "/git/checkouts/",
];

/// Whether a source file belongs to the program itself.
pub fn is_own_source(path: &Path) -> bool {
    let text = path.to_string_lossy();
    !is_standard_source(path) && !INSTALLED.iter().any(|folder| text.contains(folder))
}

pub(super) fn is_in_standard_namespace(path: &str) -> bool {
    let outermost = path.trim_start_matches(['<', ':']).split_once("::");
    outermost.is_some_and(|(outermost, _)| STANDARD_NAMESPACES.contains(&outermost))
}

impl Die<'_> {
    /// The path of a function without generic arguments, which all its instances share.
    pub fn plain_name(self) -> String {
        self.rust_path().map_or_else(|| self.plain_path().join("::"), |path| path.text())
    }
}

impl Binary {
    /// The units that were compiled from the program's own C, C++ or Rust source.
    pub fn own_units(&self) -> impl Iterator<Item = Unit<'_>> {
        self.units()
            .filter(|unit| unit.language() != Language::Other && is_own_source(&unit.path()))
    }

    /// Whether any unit is not of a standard library.
    pub fn has_more_than_standard_library(&self) -> bool {
        self.units().any(|unit| !is_standard_source(&unit.path()))
    }

    /// The definitions that `name` means, each with whether any code of it is left. Those of a
    /// standard library count only for a name that says so.
    pub fn definitions<'b>(
        &'b self,
        name: &str,
        file: Option<&str>,
        files: &'b [Rc<Binary>],
    ) -> Vec<(Die<'b>, bool)> {
        let has_code = |it: &Candidate<'_>| it.copies.iter().any(|copy| !copy.ranges().is_empty());
        let query = Query::parse(name);
        let candidates = match is_in_standard_namespace(name) {
            true => self.candidates(&query, file, files),
            false => self.candidates_from(false, &query, file, files),
        };
        candidates.iter().filter_map(|it| Some((it.definition?, has_code(it)))).collect()
    }

    /// Whether it declares a C++ function whose last name fits `name`. Only the program's other
    /// files may tell that it is an override.
    pub fn may_override(&self, name: &str) -> bool {
        let namesakes = self.declarations_for(&Query::parse(name));
        namesakes.iter().any(|die| die.unit().language() == Language::Cpp && !die.is_standard())
    }

    /// Whether an optimised unit has code or declarations from a source whose path ends in `file`.
    pub fn has_optimised(&self, file: &str) -> bool {
        self.own_units().any(|unit| unit.uses_file(file) && unit.is_optimised())
    }
}

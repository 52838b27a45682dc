//! Tells a function that the compiler dropped without a trace from a name that nothing has.

use super::{Placer, SourceSpan};
use crate::source::Language;

/// Where the sources of compilers and installed libraries are.
const NOT_THE_PROGRAMS: [&str; 5] =
    ["/usr/include/", "/usr/local/include/", "/usr/lib/", "/rustc/", "/registry/src/"];

impl Placer {
    /// Where one of the program's source files defines a function that `name` could mean.
    pub(super) fn definition_in_source(
        &self,
        name: &str,
        file: Option<&str>,
    ) -> Option<SourceSpan> {
        let mut parts: Vec<&str> = name.split("::").map(str::trim).collect();
        let last = parts.pop()?;
        // With a namesake in the program, a misspelt path or file is likelier.
        if last.is_empty() || self.binary.find_functions(last, None).is_ok() {
            return None;
        }
        self.binary.source_files(file.unwrap_or_default()).iter().find_map(|file| {
            if NOT_THE_PROGRAMS.iter().any(|folder| file.path.to_string_lossy().contains(folder)) {
                return None;
            }
            let language =
                if file.path.extension()? == "rs" { Language::Rust } else { Language::Cpp };
            let text = self.sources.text(&file.path).ok()?;
            let is_mentioned =
                |part: &&str| memchr::memmem::find(text.bytes(), part.as_bytes()).is_some();
            let is_likely = is_mentioned(&last) && parts.iter().all(is_mentioned);
            let source = is_likely.then(|| self.outlined(&file.path, language))??;
            let start = text
                .position(source.outline.definitions(last.as_bytes()).next()?.extent.span.start);
            Some(SourceSpan { path: file.path.clone(), start, end: start })
        })
    }
}

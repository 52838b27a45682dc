//! Tells a function that the compiler dropped without a trace from a name that nothing has.

use std::path::Path;
use std::rc::Rc;

use super::project::Outlined;
use super::{Placer, Selector, SourceSpan};
use crate::binary::{Binary, SourceFile, is_own_source, is_standard_source};
use crate::source::Language;

impl Placer {
    /// Whether the binary may ever execute the node: it has code for it, or an optimiser saw its
    /// source and may have left no trace. This is much quicker than a placing that fails.
    pub fn may_hold(&self, selector: &Selector, files: &[Rc<Binary>]) -> bool {
        let binary = &self.binary;
        match selector {
            Selector { line: Some((file, line)), .. } => {
                !binary.functions_in_lines(file, *line..=*line).is_empty()
                    || binary.has_optimised(file)
            }
            Selector { function: Some(name), file, .. } => {
                let definitions = binary.definitions(name, file.as_deref(), files);
                let is_traceless = || {
                    let source = self.definition_among(self.own_sources(), name, file.as_deref());
                    source.is_some_and(|it| binary.has_optimised(&it.path.to_string_lossy()))
                };
                definitions.iter().any(|(function, has_code)| *has_code || function.is_optimised())
                    || definitions.is_empty() && is_traceless()
            }
            _ => true,
        }
    }

    /// Whether the C or C++ source at `path` is the file of the node, or defines a function of its last name.
    pub fn may_be_written_in(&self, selector: &Selector, path: &Path) -> bool {
        if let Some((file, _)) = &selector.line {
            return path.file_name() == Path::new(file).file_name();
        }
        let name = selector.function.as_deref().unwrap_or("*");
        let mut parts = name.split('(').next().unwrap_or(name).rsplit("::");
        let last = parts.next().and_then(|it| it.split('<').next()).unwrap_or_default().trim();
        let Ok(text) = self.sources.text(path) else { return true };
        let mentions = |word: &str| memchr::memmem::find(text.bytes(), word.as_bytes()).is_some();
        if last.contains(['*', '~']) || last.starts_with("operator") {
            return name.split(|it: char| !it.is_alphanumeric() && it != '_').all(mentions);
        }
        let defines = |it: Rc<Outlined>| it.outline.definitions(last.as_bytes()).next().is_some();
        mentions(last) && self.outlined(path, Language::Cpp).is_none_or(defines)
    }

    /// Where one of the program's source files defines a function that `name` could mean.
    pub(super) fn definition_in_source(
        &self,
        name: &str,
        file: Option<&str>,
    ) -> Option<SourceSpan> {
        let last = name.rsplit("::").next()?.trim();
        // With a namesake in the program, a misspelt path or file is likelier, unless an optimiser was at work.
        let has_namesake = self.binary.find_functions(last, None).is_ok();
        let own =
            || self.definition_among(self.own_sources(), name, file).filter(|_| !has_namesake);
        let optimised = || {
            let mut files = self.binary.source_files("");
            files.retain(|it| !is_standard_source(&it.path));
            let found = self.definition_among(&files, name, file)?;
            self.binary.has_optimised(&found.path.to_string_lossy()).then_some(found)
        };
        own().or_else(optimised)
    }

    fn own_sources(&self) -> &[Rc<SourceFile>] {
        self.own_sources.get_or_init(|| {
            let all = self.binary.source_files("").into_iter();
            all.filter(|file| is_own_source(&file.path)).collect()
        })
    }

    /// A definition that `name` could mean, and of which the program has no code.
    fn definition_among(
        &self,
        files: &[Rc<SourceFile>],
        name: &str,
        suffix: Option<&str>,
    ) -> Option<SourceSpan> {
        let mut parts: Vec<&str> =
            name.split([':', '<', '>', ' ']).filter(|it| !matches!(*it, "" | "as")).collect();
        let crates = self.binary.crate_files();
        let last = parts.pop()?;
        files.iter().filter(|file| suffix.is_none_or(|it| file.ends_with(it))).find_map(|file| {
            let language =
                if file.path.extension()? == "rs" { Language::Rust } else { Language::Cpp };
            let text = self.sources.text(&file.path).ok()?;
            let is_mentioned =
                |part: &&str| memchr::memmem::find(text.bytes(), part.as_bytes()).is_some();
            let is_module = |part: &&str| {
                crates
                    .iter()
                    .chain([&file.path])
                    .flatten()
                    .any(|it| module_name(Path::new(it)) == *part)
            };
            let is_likely =
                is_mentioned(&last) && parts.iter().all(|it| is_mentioned(it) || is_module(it));
            let source = is_likely.then(|| self.outlined(&file.path, language))??;
            let mut definitions = source.outline.definitions(last.as_bytes());
            let lost = definitions.find(|it| self.copies_of(&file.path, it).is_empty())?;
            let start = text.position(lost.extent.span.start);
            Some(SourceSpan { path: file.path.clone(), start, end: start })
        })
    }
}

/// Rust's crates and modules are named by their files and folders. That of a dependency ends in its version.
fn module_name(file: &Path) -> String {
    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    let words =
        stem.split('-').take_while(|it| !it.starts_with(|first: char| first.is_ascii_digit()));
    words.collect::<Vec<_>>().join("_")
}

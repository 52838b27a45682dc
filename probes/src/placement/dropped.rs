//! Tells a function that the compiler dropped without a trace from a name that nothing has.

use std::path::Path;
use std::rc::Rc;

use super::project::Outlined;
use super::{Placer, Selector, SourceSpan};
use crate::binary::{Binary, SourceFile, is_own_source};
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
                    let source = self.own_definition(name, file.as_deref());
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
        // With a namesake in the program, a misspelt path or file is likelier.
        if self.binary.find_functions(last, None).is_ok() {
            return None;
        }
        self.own_definition(name, file)
    }

    fn own_sources(&self) -> &[Rc<SourceFile>] {
        self.own_sources.get_or_init(|| {
            let all = self.binary.source_files("").into_iter();
            all.filter(|file| is_own_source(&file.path)).collect()
        })
    }

    fn own_definition(&self, name: &str, suffix: Option<&str>) -> Option<SourceSpan> {
        let mut parts: Vec<&str> =
            name.split([':', '<', '>', ' ']).filter(|it| !matches!(*it, "" | "as")).collect();
        let crates = self.binary.crate_files();
        let last = parts.pop()?;
        let files = self.own_sources().iter();
        files.filter(|file| suffix.is_none_or(|it| file.ends_with(it))).find_map(|file| {
            let language =
                if file.path.extension()? == "rs" { Language::Rust } else { Language::Cpp };
            let text = self.sources.text(&file.path).ok()?;
            let is_mentioned =
                |part: &&str| memchr::memmem::find(text.bytes(), part.as_bytes()).is_some();
            // Rust's crates and modules are named by their files and folders.
            let is_module = |part: &&str| {
                let mut names = crates.iter().chain([&file.path]).flatten();
                names.any(|it| {
                    Path::new(it)
                        .file_stem()
                        .is_some_and(|it| it.to_string_lossy().replace('-', "_") == *part)
                })
            };
            let is_likely =
                is_mentioned(&last) && parts.iter().all(|it| is_mentioned(it) || is_module(it));
            let source = is_likely.then(|| self.outlined(&file.path, language))??;
            let start = text
                .position(source.outline.definitions(last.as_bytes()).next()?.extent.span.start);
            Some(SourceSpan { path: file.path.clone(), start, end: start })
        })
    }
}

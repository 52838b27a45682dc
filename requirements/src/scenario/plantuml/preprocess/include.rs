//! `!include`, `!startsub` and `!includesub`.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;

use super::{Outcome, Preprocessor, directive};
use crate::scenario::plantuml::source::{Block, Line};
use crate::{Diagnostic, SourceFile, Span, read_text};

/// The files that were asked for, each read once.
#[derive(Default)]
pub(in crate::scenario) struct Files(HashMap<PathBuf, Outcome<Arc<SourceFile>>>);

impl Files {
    pub(in crate::scenario) fn read(&mut self, path: &Path) -> Outcome<Arc<SourceFile>> {
        let read = || read_text(path).map(|text| SourceFile::new(path, text));
        self.0.entry(identity(path)).or_insert_with(read).clone()
    }

    pub(in crate::scenario) fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.0.keys()
    }

    /// Only a regular file can be included, since a pipe or a device may never end.
    pub(super) fn included(&mut self, path: &Path) -> Outcome<Arc<SourceFile>> {
        if !path.is_file() {
            let error = Diagnostic::error(format!("there is no file {}", path.display()));
            self.0.insert(identity(path), Err(error));
        }
        self.read(path)
    }
}

fn identity(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

impl Preprocessor<'_> {
    /// `FILE!1` and `FILE!ID` choose one of several diagrams in the file.
    pub(super) fn include(&mut self, target: &str, once: bool, span: &Span) -> Outcome<()> {
        let target = self.substitute(target)?;
        if self.skips(&target, span) {
            return Ok(());
        }
        let (path, choice) = target.rsplit_once('!').unwrap_or((&target, "0"));
        let path = span.file().path().with_file_name(path.trim().trim_matches('"'));
        if once && !self.included.insert(identity(&path)) {
            return Ok(());
        }
        let blocks = self.blocks(&path)?;
        let chosen = match choice.parse::<usize>() {
            Ok(0) if blocks.is_empty() => return Ok(()),
            Ok(number) => blocks.get(number),
            Err(_) => blocks.iter().find(|block| block.id == choice),
        };
        let missing = || Diagnostic::error(format!("{} has no diagram `{choice}`", path.display()));
        let lines = chosen.ok_or_else(missing)?.lines()?;
        self.nested(|this| this.run(&lines)).map(drop)
    }

    pub(super) fn start_sub(&mut self, name: &str, mut following: &[Line]) -> Outcome<()> {
        let lines = self.enclosed(&mut following, "startsub", "endsub")?;
        self.subs.insert(name.to_owned(), lines.into());
        Ok(())
    }

    /// `FILE!NAME` is all the parts of that name in the file, and `NAME` alone is one of this diagram.
    pub(super) fn include_sub(&mut self, target: &str, span: &Span) -> Outcome<()> {
        let target = self.substitute(target)?;
        if self.skips(&target, span) {
            return Ok(());
        }
        let lines = match target.split_once('!') {
            Some((path, name)) => self.sub_in(&span.file().path().with_file_name(path), name)?,
            None => self.subs.get(&target).cloned(),
        };
        let lines =
            lines.ok_or_else(|| Diagnostic::error(format!("`{target}` names no `!startsub`")))?;
        self.nested(|this| this.run(&lines)).map(drop)
    }

    fn sub_in(&mut self, path: &Path, name: &str) -> Outcome<Option<Rc<[Line]>>> {
        let mut found = None::<Vec<_>>;
        for block in self.blocks(path)? {
            let lines = block.lines()?;
            let mut following = &lines[..];
            while let Some(line) = following.split_off_first() {
                if directive(&line.text) == Some(("startsub", name)) {
                    let part = self
                        .enclosed(&mut following, "startsub", "endsub")
                        .map_err(|it| it.at(&line.span))?;
                    found.get_or_insert_default().extend_from_slice(part);
                }
            }
        }
        Ok(found.map(Rc::from))
    }

    fn blocks(&mut self, path: &Path) -> Outcome<Vec<Block>> {
        let file = self.files.included(path)?;
        // Finding a file costs about as much as reading a thousand bytes.
        self.charge(file.text().len() + 1000)?;
        Block::all_in(&file)
    }

    /// Warns of an include from the network or from PlantUML's standard library, and tells if this is one.
    fn skips(&mut self, target: &str, span: &Span) -> bool {
        let skips = target.starts_with('<') || target.contains("://");
        if skips {
            let warning = Diagnostic::warning(format!(
                "`{target:.200}` is never fetched, so it was left out"
            ));
            let help = "if it adds messages, save a copy and include that by its path";
            self.expanded.skipped.push(warning.at(span).help(help));
        }
        skips
    }
}

//! A node that a program does not have, which in a suite is no mistake.

use std::path::Path;
use std::rc::Rc;

use reqprobe_probes::binary::{Binary, Unseen};
use reqprobe_requirements::model::Node;

use super::{Finding, Question, Search, selector};
use crate::bind::{File, Image, Origin, Program};

impl Search {
    /// For data that the program lacks.
    pub fn of_absent() -> Self {
        Self { is_absent: true, ..Self::default() }
    }

    /// Whether the program is known to have no code for the node.
    pub fn is_absent(&self) -> bool {
        self.is_absent
    }

    /// Ends a search that has found nothing, with a doubt for each of the project's files in which
    /// only a symbol or a virtual table shows the node.
    pub(super) fn without_node(
        mut self,
        question: &Question,
        files: &[File],
        program: &Program,
    ) -> (Self, Vec<Finding>) {
        let own = files.iter().filter(|file| program.origin(file) != Origin::System);
        for image in own.filter_map(File::described) {
            self.sought.learn(&image.binary, &question.binaries);
        }
        let findings: Vec<_> =
            files.iter().filter_map(|file| self.pass_by(question, file, program)).collect();
        self.is_absent = findings.is_empty();
        (self, findings)
    }

    /// Takes note of a file in which no debug information leads to the node.
    pub(super) fn pass_by(
        &mut self,
        question: &Question,
        file: &File,
        program: &Program,
    ) -> Option<Finding> {
        self.visited.push(file.clone());
        if program.origin(file) != Origin::Project && question.node.module.is_none() {
            return None;
        }
        let doubts = match &file.image {
            Err(why) => vec![why.clone()],
            Ok(image) => {
                self.sought.assume_virtual(&image.binary);
                let unseen = image.binary.unseen(&self.sought, &question.binaries, file.is_plugin);
                let unseen = unseen.into_iter().flatten().filter(Unseen::is_undescribed_and_own);
                let mut doubts: Vec<_> = unseen.map(|it| super::describe(file, &it)).collect();
                doubts.extend(lack_for_line(question.node, &image.binary));
                doubts
            }
        };
        (!doubts.is_empty()).then(|| Finding { file: file.clone(), placed: None, doubts })
    }
}

/// No symbol names a line, but a local one may tell the file that it was compiled from.
fn lack_for_line(node: &Node, binary: &Binary) -> Option<String> {
    let name = reqprobe_probes::binary::last_name(&node.line.as_deref()?.file);
    let lack = binary.require_debug_info().err()?;
    let may_have =
        lack.is_partial() || binary.compiled_files().any(|file| file.eq_ignore_ascii_case(name));
    may_have.then(|| format!("{lack}; {}", lack.help()))
}

impl Question<'_> {
    /// Whether one of `files` may ever execute the node.
    pub(super) fn may_be_in(&self, files: &[File], program: &Program) -> bool {
        let is_searched =
            |file: &&File| self.node.module.is_some() || program.origin(file) != Origin::System;
        let images = || files.iter().filter(is_searched).filter_map(File::described);
        let holds = |image: &Rc<Image>| image.placer.may_hold(&selector(self.node), &self.binaries);
        // The system's libraries have many plain names, and count only for one that is asked of them.
        let is_imported = || images().any(|image| imports(&image.binary, self.node));
        images().any(holds) || is_imported() && files.iter().filter_map(File::described).any(holds)
    }
}

fn imports(binary: &Binary, node: &Node) -> bool {
    node.function.as_ref().is_some_and(|name| binary.imports().any(|import| import == **name))
}

impl Image {
    /// Whether a symbol of its own shows the node.
    pub fn has_symbol_of(&self, node: &Node) -> bool {
        self.binary.unseen(&super::sought(node), &[], false).is_some()
    }

    /// Whether its debug information has the node.
    pub fn describes(&self, node: &Node) -> bool {
        self.placer.may_hold(&selector(node), &[])
    }

    /// Whether the source file at `path` may have the node.
    pub fn is_defined_in(&self, node: &Node, path: &Path) -> bool {
        self.placer.may_be_written_in(&selector(node), path)
    }

    /// Whether it can bear on the node in any program that loads it. If so, only a search of that
    /// whole program can tell how.
    pub fn concerns(&self, node: &Node, origin: Origin) -> bool {
        if !node.is_code() {
            return match node.writes().map(|writes| (&writes.since, &writes.place)) {
                Some((Some(since), _)) => self.concerns(since, origin),
                Some((None, place)) => self.binder.has_static_of(place),
                None => origin == Origin::Project,
            };
        }
        let binary = &self.binary;
        let by_debug_info = || {
            self.describes(node)
                || node.function.as_ref().is_some_and(|name| binary.may_override(name))
                || origin == Origin::Project && imports(binary, node)
        };
        let by_symbols = || {
            self.has_symbol_of(node)
                || binary.has_virtual_tables()
                || lack_for_line(node, binary).is_some()
        };
        // A Rust tool has the debug information of the standard library, and reading that takes long.
        let is_searched = || origin == Origin::Project || binary.has_more_than_standard_library();
        binary.require_debug_info().is_ok() && is_searched() && by_debug_info()
            || origin == Origin::Project && by_symbols()
    }
}

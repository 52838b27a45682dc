//! Decides which of a suite's programs are verified, and analyses each of them once.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use reqprobe_probes::address::LoadBias;
use reqprobe_probes::target::Module;
use reqprobe_requirements::Diagnostic;
use reqprobe_requirements::model::{Node, RequirementFile};
use reqprobe_requirements::report::Checksum;

use super::project::Project;
use crate::bind::{
    Image, Images, LibraryFile, Origin, Origins, Program, SharedImages, Stamp, names_file,
};
use crate::engine::{Linked, Options};
use crate::project::folder::{Folder, is_elf};
use crate::provenance::PendingSum;

/// Past this many bytes of the project's files, those that were started longest ago are forgotten.
const MOST_BYTES_KEPT: u64 = 2 << 30;
/// The same for the number of programs. Beyond 128 large files, each would be copied into memory.
const MOST_KEPT: usize = 100;

/// The versions of the files that a process has loaded.
type Key = Vec<Option<Stamp>>;

/// A file that did not come with the system.
type Own<'a> = (&'a Module, Stamp, Origin);

struct Kept {
    key: Key,
    /// Those of its files that did not come with the system.
    own: Vec<(PathBuf, Stamp)>,
    linked: Rc<Linked>,
}

pub(super) struct Programs {
    files: Rc<[RequirementFile]>,
    options: Options,
    nodes: Vec<Node>,
    ignored: Vec<String>,
    origins: Rc<Origins>,
    pub project: Project,
    images: SharedImages,
    /// Whether each file bears on any node.
    concerned: HashMap<Stamp, bool>,
    /// Processes that have a file which may bear on a node, and are not verified all the same.
    bystanders: HashSet<Key>,
    /// The one that was started last comes last.
    kept: Vec<Kept>,
    summed: HashSet<Stamp>,
    pending_sums: Vec<PendingSum>,
    sums: Vec<Checksum>,
    /// The project's files in which nodes were looked for.
    pub searched: Vec<PathBuf>,
    /// The programs that ran, and that `--ignore` names.
    pub left_alone: BTreeSet<String>,
    /// Why a program could have any node.
    pub unreadable: BTreeSet<String>,
    /// Why a node that a program has cannot be probed at all.
    pub unread: BTreeSet<String>,
    /// Where a requirement does not fit a program that has its node.
    pub faults: Vec<Diagnostic>,
}

pub(super) fn name(module: &Module) -> String {
    module.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Rust's own programs load the project's procedural macros, which are no part of what is tested.
fn is_of_rust(program: &Module, names: &[&str]) -> bool {
    let is_toolchain =
        |bin: &Path| ["../lib/rustlib", "../lib64/rustlib"].iter().any(|it| bin.join(it).is_dir());
    names.contains(&name(program).as_str()) && program.path.parent().is_some_and(is_toolchain)
}

/// Such a program starts nothing but the linker, and has many threads.
pub(super) fn is_rust_compiler(program: &Module) -> bool {
    is_of_rust(program, &["rustc", "clippy-driver"])
}

/// Valgrind's tools, and QEMU for a single program.
fn is_emulator(program: &str) -> bool {
    ["-amd64-linux", "-arm64-linux"].iter().any(|end| program.ends_with(end))
        || ["qemu-x86_64", "qemu-aarch64"].iter().any(|start| program.starts_with(start))
}

pub(super) fn way_out(program: &str) -> String {
    format!("if it is no part of what is verified, pass `--ignore {program}`")
}

impl Programs {
    pub fn new(
        files: Rc<[RequirementFile]>,
        options: &Options,
        nodes: Vec<Node>,
        ignored: Vec<String>,
        folder: Folder,
    ) -> Self {
        let origins = Rc::new(Origins::new());
        let (images, concerned, bystanders, kept, summed, pending_sums) = Default::default();
        let (sums, searched, left_alone, unreadable, unread, faults) = Default::default();
        Self {
            files,
            options: options.clone(),
            nodes,
            ignored,
            project: Project::new(origins.clone(), folder),
            origins,
            images,
            concerned,
            bystanders,
            kept,
            summed,
            pending_sums,
            sums,
            searched,
            left_alone,
            unreadable,
            unread,
            faults,
        }
    }

    /// Whether `--ignore` names the program. The hash that Cargo appends to a name may be left out.
    pub fn ignores(&self, program: &str) -> bool {
        let is_hash =
            |rest: &str| rest.len() == 16 && rest.bytes().all(|it| it.is_ascii_hexdigit());
        let stem = program.rsplit_once('-').filter(|(_, rest)| is_hash(rest)).map(|(stem, _)| stem);
        let mut names = self.ignored.iter().filter_map(|path| path.rsplit('/').next());
        names.any(|name| name == program || Some(name) == stem)
    }

    /// What is needed to verify a process that has loaded `modules`, unless it is a bystander.
    pub fn linked(&mut self, modules: &[Module]) -> Option<Rc<Linked>> {
        let (program, libraries) = modules.split_first()?;
        let program_name = name(program);
        if self.ignores(&program_name) {
            self.left_alone.insert(program_name);
            return None;
        } else if is_rust_compiler(program) || is_of_rust(program, &["rustdoc"]) {
            return None;
        } else if is_emulator(&program_name) {
            let way_out = way_out(&program_name);
            self.unreadable
                .insert(format!("{program_name} runs a program where no probe reaches; {way_out}"));
            return None;
        }
        let key: Key = modules.iter().map(|module| Stamp::of(&module.image)).collect();
        if let Some(index) = self.kept.iter().position(|kept| kept.key == key) {
            self.kept[index..].rotate_left(1);
            return self.kept.last().map(|kept| kept.linked.clone());
        }
        if self.bystanders.contains(&key) {
            return None;
        }
        let own = self.own(modules);
        // These keep what is opened for a first look from being closed and analysed again.
        let mut images = self.images();
        let is_named = !own.is_empty() && modules.iter().any(|module| self.is_named(module));
        let is_concerned = self.note_concerned(&own, &mut images) || is_named;
        if !is_concerned {
            return None;
        }
        let Some(linked) = self.link(program, libraries) else {
            self.bystanders.insert(key);
            return None;
        };
        self.sum(&own);
        let own = own.into_iter().map(|(module, stamp, _)| (module.image.clone(), stamp)).collect();
        self.kept.push(Kept { key, own, linked: linked.clone() });
        self.make_room();
        Some(linked)
    }

    /// Takes note of what a verified process has loaded since it began.
    pub fn loaded(&mut self, modules: &[Module]) {
        let own = self.own(modules);
        self.note_concerned(&own, &mut self.images());
        self.sum(&own);
    }

    /// Doubts everything if `path`, which has run and was not traced, is a program with a node.
    pub fn note_outsider(&mut self, path: &Path) {
        let module = |path: &Path, is_program| {
            let (path, image) = (path.to_owned(), path.to_owned());
            Module { path, image, bias: LoadBias::default(), is_program }
        };
        let (program, mut images) = (module(path, true), self.images());
        let has_node = match is_elf(path).then(|| images.open(path).ok()).flatten() {
            Some(image) => {
                let libraries = image.binary.libraries().into_iter().filter_map(|it| it.path);
                let libraries = libraries.map(|path| module(&path, false));
                let modules: Vec<_> = [program.clone()].into_iter().chain(libraries).collect();
                self.linked(&modules).is_some_and(|linked| !linked.is_empty())
            }
            None => self.searched.iter().any(|searched| searched == path),
        };
        self.unreadable.extend(has_node.then(|| {
            format!(
                "{} was started by a process that is not traced, such as a daemon, and was not verified there; \
                 start it from the command itself, or {}",
                path.display(),
                way_out(&name(&program))
            )
        }));
    }

    fn images(&self) -> Images {
        Images::sharing(self.options.placing(), self.images.clone())
    }

    fn own<'a>(&mut self, modules: &'a [Module]) -> Vec<Own<'a>> {
        let mut own = Vec::new();
        for module in modules {
            match (self.origins.of(&module.path), Stamp::of(&module.image)) {
                (Origin::System, Some(stamp)) if self.project.adopts_from_system(module, stamp) => {
                    own.push((module, stamp, Origin::Project))
                }
                (Origin::System, _) | (Origin::Tool, None) => {}
                (origin, Some(stamp)) => own.push((module, stamp, origin)),
                (Origin::Project, None) => {
                    let path = module.path.display();
                    self.unreadable.insert(format!("{path} was removed before it could be read"));
                }
            }
        }
        own
    }

    /// Looks at each file that is new, and says whether any of them bears on a node.
    fn note_concerned(&mut self, own: &[Own<'_>], images: &mut Images) -> bool {
        own.iter().fold(false, |any, &file| self.is_concerned(file, images) | any)
    }

    /// Whether a node names it by `module`.
    fn is_named(&self, module: &Module) -> bool {
        let mut names = self.nodes.iter().filter_map(|node| node.module.as_ref());
        names.any(|name| names_file(name, &module.path))
    }

    fn is_concerned(&mut self, (module, stamp, origin): Own<'_>, images: &mut Images) -> bool {
        if let Some(&known) = self.concerned.get(&stamp) {
            return known;
        }
        let opened = match module.is_program {
            true => images.open(&module.image),
            false => images.open_library(&module.image, &module.path),
        };
        let is_concerned = match opened {
            Ok(image) => {
                let is_own = origin == Origin::Tool
                    && !self.ignores(&name(module))
                    && self.project.adopts_tool(module, stamp, &image.binary);
                let is_concerned =
                    self.examine(module, &image, if is_own { Origin::Project } else { origin });
                if is_concerned {
                    self.project.note_verified(&image.binary);
                }
                is_concerned
            }
            Err(error) => {
                let reason = format!("{error}; {}", way_out(&name(module)));
                self.unreadable.extend((origin == Origin::Project).then_some(reason));
                false
            }
        };
        self.concerned.insert(stamp, is_concerned);
        is_concerned
    }

    fn examine(&mut self, module: &Module, image: &Image, origin: Origin) -> bool {
        let binary = &image.binary;
        let lack = binary.require_debug_info().err().filter(|_| origin == Origin::Project);
        // Nothing tells what such a file holds besides what it exports.
        let is_stripped = !binary.has_local_symbols();
        match lack {
            Some(_) if self.ignores(&name(module)) => return false,
            Some(lack) if is_stripped || lack.is_partial() => {
                let way_out = way_out(&name(module));
                self.unreadable.insert(format!("{lack}; {}, or {way_out}", lack.help()));
                return false;
            }
            Some(lack) => {
                let (why, way_out) = (
                    self.project.may_have_inlined(module, image, &self.nodes),
                    way_out(&name(module)),
                );
                let doubt = |why| format!("{lack}, and {why}; {}, or {way_out}", lack.help());
                self.unreadable.extend(why.map(doubt));
            }
            None if origin == Origin::Project => {
                self.searched.push(module.path.clone());
                let why = self.project.may_have_inlined_in_part(module, image, &self.nodes);
                let (name, way_out) = (name(module), way_out(&name(module)));
                let doubt = |why| format!("in {name}, {why}; build it with -g, or {way_out}");
                self.unreadable.extend(why.filter(|_| !self.ignores(&name)).map(doubt));
                if self.options.coverage && binary.own_units().next().is_some() {
                    return true;
                }
            }
            None => {}
        }
        self.nodes.iter().any(|node| image.concerns(node, origin))
    }

    fn link(&mut self, main: &Module, libraries: &[Module]) -> Option<Rc<Linked>> {
        let images = self.images();
        let libraries = libraries.iter().map(LibraryFile::from).collect();
        let mut program =
            Program::of_suite((images, self.origins.clone()), &main.into(), libraries)
                .map_err(|error| self.unreadable.insert(error.to_string()))
                .ok()?;
        let is_covered = self.options.coverage
            && program
                .files()
                .iter()
                .any(|it| program.origin(it) == Origin::Project && it.described().is_some());
        match Linked::new(&self.files, &self.options, program) {
            Ok(linked) => (is_covered || !linked.is_empty()).then(|| Rc::new(linked)),
            Err(faults) => {
                let name = name(main);
                let is_new = |new: &Diagnostic| self.faults.iter().all(|it| it.place != new.place);
                let faults: Vec<_> = faults.into_iter().filter(is_new).collect();
                self.faults.extend(faults.into_iter().map(|mut fault| {
                    fault.message = format!("in {name}: {}", fault.message);
                    fault
                }));
                None
            }
        }
    }

    /// Starts to sum a verified program, and those of its libraries that bear on a node.
    fn sum(&mut self, own: &[Own<'_>]) {
        let finished = self.pending_sums.extract_if(.., |sum| sum.is_finished());
        self.sums.extend(finished.map(PendingSum::finish));
        for (module, stamp, _) in own {
            if (module.is_program || self.concerned[stamp]) && self.summed.insert(*stamp) {
                self.pending_sums.push(PendingSum::start(&module.path, &module.image));
            }
        }
    }

    /// Of each version of each file that was verified, sorted.
    pub fn checksums(&mut self) -> Vec<Checksum> {
        let all = self.pending_sums.drain(..).map(PendingSum::finish).chain(self.sums.drain(..));
        all.collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Closes the programs of which a file has been replaced or removed.
    pub fn forget_outdated(&mut self) {
        self.kept
            .retain(|kept| kept.own.iter().all(|(path, stamp)| Stamp::of(path) == Some(*stamp)));
    }

    fn make_room(&mut self) {
        self.forget_outdated();
        let bytes = |kept: &[Kept]| -> u64 {
            let stamps = kept.iter().flat_map(|kept| &kept.own).map(|(_, stamp)| *stamp);
            stamps.collect::<HashSet<_>>().into_iter().map(Stamp::size).sum()
        };
        while self.kept.len() > MOST_KEPT
            || self.kept.len() > 1 && bytes(&self.kept) > MOST_BYTES_KEPT
        {
            self.kept.remove(0);
        }
        self.images.borrow_mut().retain(|_, image| image.strong_count() > 0);
    }
}

//! What the working folder tells of a file whose place or whose lack of debug information hides
//! that it has the project's code.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::UNIX_EPOCH;

use reqprobe_probes::binary::Binary;
use reqprobe_probes::target::Module;
use reqprobe_requirements::model::Node;

use super::programs::{name, way_out};
use crate::bind::{Image, Origins, Stamp};
use crate::project::folder::{Folder, is_elf};
use crate::project::sources::{compiled_files, undescribed_files, with_headers};

pub(super) struct Project {
    origins: Rc<Origins>,
    folder: Folder,
    /// When `folder` was read, in seconds since 1970.
    read_at: i64,
    /// The system's files that are not the project's.
    foreign: HashSet<Stamp>,
    /// The build ids of the verified files.
    builds: HashSet<String>,
    /// The names of the tools without debug information, by their build ids.
    tools: HashMap<String, String>,
}

/// A second less, since the clock of files lags behind.
fn now() -> i64 {
    UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs().cast_signed() - 1)
}

impl Project {
    pub fn new(origins: Rc<Origins>, folder: Folder) -> Self {
        let (foreign, builds, tools) = Default::default();
        Self { origins, folder, read_at: now(), foreign, builds, tools }
    }

    /// Reads the folder again if the command may have built the file of that `stamp` since.
    fn catch_up(&mut self, stamp: Option<Stamp>) {
        if stamp.is_some_and(|stamp| stamp.changed() >= self.read_at) {
            (self.read_at, self.folder) = (now(), Folder::read(&self.folder.root));
        }
    }

    /// The project's files that have the name of `module`, or that of the file to which that is a link.
    fn namesakes(&self, module: &Module) -> Vec<PathBuf> {
        [&module.path, &module.image].iter().flat_map(|path| self.folder.namesakes(path)).collect()
    }

    /// Whether a file among the system's is a copy of one that the project has built.
    pub fn adopts_from_system(&mut self, module: &Module, stamp: Stamp) -> bool {
        if !self.foreign.insert(stamp) {
            return false;
        }
        self.catch_up(Some(stamp));
        let build = |path: &Path| Binary::open(path).ok()?.build_id();
        let mut builds = self.namesakes(module).into_iter().filter_map(|it| build(&it));
        let is_own = builds.any(|own| Some(own) == build(&module.image));
        if is_own {
            self.foreign.remove(&stamp);
            self.origins.adopt(&module.path);
        }
        is_own
    }

    /// Whether a tool without debug information is the project's own, which was installed there.
    pub fn adopts_tool(&mut self, module: &Module, stamp: Stamp, binary: &Binary) -> bool {
        if !self.origins.is_installed(&module.path) || binary.require_debug_info().is_ok() {
            return false;
        }
        self.catch_up(Some(stamp));
        let is_mostly_own = || {
            let files = compiled_files(binary);
            2 * files.iter().filter(|it| !self.folder.namesakes(it).is_empty()).count()
                > files.len()
        };
        let is_own = self.namesakes(module).iter().any(|it| is_elf(it)) || is_mostly_own();
        match is_own {
            true => self.origins.adopt(&module.path),
            false => self.tools.extend(binary.build_id().map(|build| (build, name(module)))),
        }
        is_own
    }

    pub fn note_verified(&mut self, binary: &Binary) {
        self.builds.extend(binary.build_id());
    }

    /// A doubt for each tool that is of the same build as a verified file.
    pub fn stripped_copies(&self) -> impl Iterator<Item = String> {
        self.tools.iter().filter(|(build, _)| self.builds.contains(*build)).map(|(_, name)| {
            let lack = "is a copy of a verified file without its debug information";
            format!("{name} {lack}; install it unstripped, or {}", way_out(name))
        })
    }

    /// Why a file without debug information may have one of the `nodes`, though no symbol is left of it.
    pub fn may_have_inlined(
        &mut self,
        module: &Module,
        image: &Image,
        nodes: &[Node],
    ) -> Option<String> {
        let hidden: Vec<_> =
            nodes.iter().filter(|it| it.is_code() && !image.has_symbol_of(it)).collect();
        let first = hidden.first()?;
        self.catch_up(Stamp::of(&module.image));
        let (sources, are_all) = with_headers(&compiled_files(&image.binary), &self.folder);
        let defined =
            hidden.iter().find(|node| sources.iter().any(|it| image.is_defined_in(node, it)));
        // A library may be anybody's, and rustdoc does not optimise its tests.
        let is_own = module.is_program && name(module) != "rust_out";
        let node = defined.or((is_own && !are_all).then_some(first))?;
        Some(format!("{node} may be inlined there"))
    }

    /// The same for a file that has debug information, but not for all that it was compiled from.
    pub fn may_have_inlined_in_part(
        &mut self,
        module: &Module,
        image: &Image,
        nodes: &[Node],
    ) -> Option<String> {
        let files = undescribed_files(&image.binary);
        self.catch_up(Stamp::of(&module.image).filter(|_| !files.is_empty()));
        files.iter().find_map(|file| {
            let (sources, _) = with_headers(&[file], &self.folder);
            // The search for a node that the file shows elsewhere has doubts of its own.
            let node = nodes.iter().filter(|node| node.is_code()).find(|node| {
                sources.iter().any(|source| image.is_defined_in(node, source))
                    && !image.has_symbol_of(node)
                    && !image.describes(node)
            })?;
            Some(format!("{file} has no debug information, and {node} may be inlined there"))
        })
    }
}

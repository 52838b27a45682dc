//! The program under verification, and which of its files may hold a node.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use reqprobe_probes::placement;
use reqprobe_requirements::Diagnostic;

use super::{Image, Images};

/// Where a program's files are.
pub(crate) struct ProgramFile {
    /// The path by which the user knows it.
    pub path: PathBuf,
    /// The libraries that it has loaded, if it runs already.
    pub loaded_libraries: Option<Vec<PathBuf>>,
}

pub(crate) struct Program {
    pub images: Images,
    pub main: Rc<Image>,
    path: PathBuf,
    name: String,
    loaded_libraries: Option<Vec<PathBuf>>,
    libraries: OnceCell<Vec<PathBuf>>,
}

impl Program {
    pub fn open(file: ProgramFile, options: placement::Options) -> Result<Self, Diagnostic> {
        let mut images = Images::new(options);
        let main = images
            .open(&file.path)
            .map_err(|error| Diagnostic::error(error.to_string()).maybe_help(error.help()))?;
        let ProgramFile { path, loaded_libraries } = file;
        let name = name_of(&path);
        Ok(Self { images, main, path, name, loaded_libraries, libraries: OnceCell::new() })
    }

    /// The name of its file.
    pub fn name(&self) -> String {
        self.name.clone()
    }

    /// The program's image, if `path` is its file or a copy of the same build.
    pub fn same_as(&self, path: &Path) -> Option<Rc<Image>> {
        self.images.find(path).filter(|image| Rc::ptr_eq(image, &self.main))
    }

    /// Why no name can be found in it, if that is so.
    pub fn lacks_debug_info(&self) -> Option<Diagnostic> {
        let lack = self.main.binary.require_debug_info().err()?;
        let help = format!(
            "{}\nif it only starts the program that you mean, name that one with --program",
            lack.help()
        );
        Some(Diagnostic::error(lack.to_string()).help(help))
    }

    fn library_paths(&self) -> &[PathBuf] {
        self.libraries.get_or_init(|| {
            let needed = || {
                self.main
                    .binary
                    .libraries()
                    .into_iter()
                    .filter_map(|library| library.path)
                    .collect()
            };
            self.loaded_libraries.clone().unwrap_or_else(needed)
        })
    }

    /// The libraries that it starts with and that have debug information: its own, or the system's.
    pub fn libraries(&mut self, of_system: bool) -> Vec<Rc<Image>> {
        let paths: Vec<_> = self
            .library_paths()
            .iter()
            .filter(|path| is_of_system(path) == of_system)
            .cloned()
            .collect();
        let images = paths.iter().filter_map(|path| self.images.open(path).ok());
        images.filter(|image| image.binary.require_debug_info().is_ok()).collect()
    }

    /// The file that `module` most likely means, so that it can be checked before it is loaded.
    pub fn module(&mut self, module: &str, written_in: &Path) -> Option<Rc<Image>> {
        let loaded = self.library_paths().iter().filter(|path| names_module(module, path)).cloned();
        let beside = [written_in, &self.path]
            .into_iter()
            .filter_map(|file| Some(file.parent()?.join(module)));
        let candidates: Vec<_> = loaded.chain(beside).collect();
        candidates.iter().find_map(|path| self.images.open(path).ok())
    }
}

/// A link under `/proc` can be read only while its process lives.
fn name_of(path: &Path) -> String {
    let behind_link = path.starts_with("/proc").then(|| path.read_link().ok()).flatten();
    let name = behind_link.as_deref().unwrap_or(path).file_name().unwrap_or_default();
    name.to_string_lossy().trim_end_matches(" (deleted)").to_owned()
}

/// Whether the library came with the system, rather than with the program.
pub(super) fn is_of_system(path: &Path) -> bool {
    ["/lib", "/lib64", "/usr/lib", "/usr/lib64"].iter().any(|root| path.starts_with(root))
}

/// Whether `module`, as a requirement gives it, names this file. Folders and a version may differ.
pub(super) fn names_module(module: &str, path: &Path) -> bool {
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    name(path)
        .strip_prefix(&name(Path::new(module)))
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

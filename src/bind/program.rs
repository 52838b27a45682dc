//! The program under verification, and which of its files may hold a node.

use std::cell::OnceCell;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use reqprobe_probes::binary::{OpenError, is_of_system};
use reqprobe_probes::placement;
use reqprobe_probes::target::Module;
use reqprobe_requirements::Diagnostic;

use super::{Image, Images, Origin, Origins};
use crate::provenance::PendingSum;

/// Where a program's files are.
pub(crate) struct ProgramFile {
    /// The path by which the user knows it.
    pub path: PathBuf,
    /// The libraries that it has loaded, if it runs already.
    pub loaded_libraries: Option<Vec<LibraryFile>>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct LibraryFile {
    /// The path by which the user knows it.
    pub path: PathBuf,
    /// A path that opens the very file that is loaded, even if `path` was replaced since.
    pub loaded: PathBuf,
}

impl From<&Module> for LibraryFile {
    fn from(module: &Module) -> Self {
        Self { path: module.path.clone(), loaded: module.image.clone() }
    }
}

/// The program's file, or a library.
#[derive(Clone)]
pub(crate) struct File {
    pub path: PathBuf,
    /// Its contents, or why they cannot be read.
    pub image: Result<Rc<Image>, String>,
    /// Whether it is a library that neither the program nor one that it needs asks for by name.
    pub is_plugin: bool,
}

#[derive(Clone)]
pub(crate) struct Program {
    /// Set for one of the many programs of a suite, which may lack any node.
    pub origins: Option<Rc<Origins>>,
    pub images: Images,
    pub main: Rc<Image>,
    path: PathBuf,
    name: String,
    loaded_libraries: Option<Vec<LibraryFile>>,
    /// The libraries that it starts with.
    libraries: OnceCell<Vec<File>>,
}

impl ProgramFile {
    /// Starts to sum it beside its reading, unless it is no file that can be read to its end.
    pub fn start_sum(&self) -> Option<PendingSum> {
        self.path.is_file().then(|| PendingSum::start(&behind_link(&self.path), &self.path))
    }
}

impl Program {
    pub fn open(file: ProgramFile, options: placement::Options) -> Result<Self, Diagnostic> {
        let mut images = Images::new(options);
        let main = images
            .open(&file.path)
            .map_err(|error| Diagnostic::error(error.to_string()).maybe_help(error.help()))?;
        let ProgramFile { path, loaded_libraries } = file;
        let name = name_of(&path);
        let libraries = OnceCell::new();
        Ok(Self { origins: None, images, main, path, name, loaded_libraries, libraries })
    }

    /// One that a suite has started, and that has `libraries` loaded.
    pub fn of_suite(
        (mut images, origins): (Images, Rc<Origins>),
        file: &LibraryFile,
        libraries: Vec<LibraryFile>,
    ) -> Result<Self, OpenError> {
        Ok(Self {
            origins: Some(origins),
            main: images.open(&file.loaded)?,
            images,
            path: file.path.clone(),
            name: name_of(&file.path),
            loaded_libraries: Some(libraries),
            libraries: OnceCell::new(),
        })
    }

    /// The path by which the user knows it, and one that opens it.
    pub fn file(&self) -> LibraryFile {
        LibraryFile { path: behind_link(&self.path), loaded: self.path.clone() }
    }

    /// Where one of its files comes from. Outside a suite, all is the project's.
    pub fn origin(&self, file: &File) -> Origin {
        let is_main = file.image.as_ref().is_ok_and(|image| Rc::ptr_eq(image, &self.main));
        let path = if is_main { &self.path } else { &file.path };
        self.origins.as_ref().map_or(Origin::Project, |origins| origins.of(path))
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

    /// Its own file, then the libraries that it starts with.
    pub fn files(&mut self) -> Vec<File> {
        if self.libraries.get().is_none() {
            // One that the loader finds elsewhere, or not at all, is dealt with when it runs.
            let needed = || {
                let paths = self.main.binary.libraries().into_iter().filter_map(|it| it.path);
                paths.map(|path| LibraryFile { loaded: path.clone(), path }).collect()
            };
            let files: Vec<_> = self.loaded_libraries.clone().unwrap_or_else(needed);
            self.libraries = self.open_libraries(&files).into();
        }
        let main =
            File { path: self.name.clone().into(), image: Ok(self.main.clone()), is_plugin: false };
        [main].into_iter().chain(self.libraries.get().into_iter().flatten().cloned()).collect()
    }

    /// The same program once it has loaded `library`, unless it starts with that.
    pub fn with(&self, library: &File) -> Option<Self> {
        let mut grown = self.clone();
        let mut libraries = grown.files().split_off(1);
        if libraries.iter().any(|file| file.is_same(library)) {
            return None;
        }
        libraries.push(library.clone());
        Some(Self { libraries: libraries.into(), ..grown })
    }

    /// Opens libraries that are loaded together, since each can tell about the classes of another.
    pub fn open_libraries(&mut self, files: &[LibraryFile]) -> Vec<File> {
        let mut open = |LibraryFile { path, loaded }: &LibraryFile| {
            self.images.open_library(loaded, path).map_err(|error| match loaded == path {
                true => error.to_string(),
                false => format!(
                    "{} was deleted or replaced since it was loaded, and {error}",
                    path.display()
                ),
            })
        };
        let images: Vec<_> = files.iter().map(&mut open).collect();
        let askers: Vec<_> = images.iter().flatten().chain([&self.main]).collect();
        let file = |(file, image): (&LibraryFile, &Result<Rc<Image>, String>)| {
            let mut file = File { path: file.path.clone(), image: image.clone(), is_plugin: false };
            let mut needed = askers.iter().flat_map(|image| image.binary.needed());
            file.is_plugin = !needed.any(|name| Path::new(name).file_name() == Some(file.soname()));
            file
        };
        files.iter().zip(&images).map(file).collect()
    }

    /// Its own image, and those of its own libraries that have debug information.
    pub fn own_images(&mut self) -> Vec<Rc<Image>> {
        let files = self.files();
        let libraries = files.iter().skip(1).filter(|file| !file.is_of_system());
        [&self.main].into_iter().chain(libraries.filter_map(File::described)).cloned().collect()
    }

    /// The file that `module` most likely means, so that it can be checked before it is loaded.
    pub fn module(&mut self, module: &str, written_in: &Path) -> Option<File> {
        let loaded = self.files().into_iter().find(|file| file.is_named(module));
        if self.origins.is_some() {
            return loaded;
        }
        loaded.or_else(|| {
            let beside = [written_in, &self.path].map(|file| Some(file.parent()?.join(module)));
            let path = beside.into_iter().flatten().find(|path| path.is_file())?;
            self.open_libraries(&[LibraryFile { loaded: path.clone(), path }]).pop()
        })
    }
}

impl File {
    pub fn is_of_system(&self) -> bool {
        is_of_system(&self.path)
    }

    /// Its image, if that has debug information that can be used.
    pub fn described(&self) -> Option<&Rc<Image>> {
        self.image.as_ref().ok().filter(|image| image.binary.require_debug_info().is_ok())
    }

    /// The name of the file.
    pub fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// The name by which other files ask for it.
    pub fn soname(&self) -> &OsStr {
        let stated = self.image.as_ref().ok().and_then(|image| image.binary.soname());
        stated.map(OsStr::new).or_else(|| self.path.file_name()).unwrap_or_default()
    }

    /// Whether `module`, as a requirement gives it, names this file. Folders and a version may differ.
    pub fn is_named(&self, module: &str) -> bool {
        names_file(module, &self.path)
    }

    /// Whether both are the same build, or the same file that cannot be read.
    pub fn is_same(&self, other: &Self) -> bool {
        match (&self.image, &other.image) {
            (Ok(own), Ok(other)) => Rc::ptr_eq(own, other),
            (Err(_), Err(_)) => self.path == other.path,
            _ => false,
        }
    }
}

/// As [`File::is_named`].
pub(crate) fn names_file(module: &str, path: &Path) -> bool {
    let [module, name] =
        [Path::new(module), path].map(|it| it.file_name().unwrap_or_default().to_string_lossy());
    name.strip_prefix(&*module).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// A link under `/proc` can be read only while its process lives.
fn behind_link(path: &Path) -> PathBuf {
    let target = path.starts_with("/proc").then(|| path.read_link().ok()).flatten();
    target.unwrap_or_else(|| path.to_owned())
}

fn name_of(path: &Path) -> String {
    let path = behind_link(path);
    let name = path.file_name().unwrap_or_default();
    name.to_string_lossy().trim_end_matches(" (deleted)").to_owned()
}

//! Finds shared libraries as the dynamic loader would, without running it.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::binary::{Architecture, Binary};

const LOADER_CONFIGURATION: &str = "/etc/ld.so.conf";
const LOADER_CONFIGURATION_FOLDER: &str = "/etc/ld.so.conf.d";
const DEFAULT_FOLDERS: [&str; 4] = ["/lib64", "/usr/lib64", "/lib", "/usr/lib"];

/// A shared library that is loaded with the program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Library {
    /// The name that it is asked for by.
    pub name: String,
    /// Where the loader would find it.
    pub path: Option<PathBuf>,
}

/// The libraries that one module asks for, and where it has them looked for.
struct Request {
    names: Vec<String>,
    /// Its own and those of the modules that led to it.
    rpath: Vec<PathBuf>,
    runpath: Option<Vec<PathBuf>>,
}

impl Request {
    fn new(binary: &Binary, inherited_rpath: &[PathBuf]) -> Self {
        let real_path = binary.real_path();
        let origin = real_path.parent().unwrap_or(Path::new(".")).to_string_lossy();
        let folders = |list: &String| -> Vec<PathBuf> {
            list.split(':')
                .map(|folder| {
                    folder.replace("${ORIGIN}", &origin).replace("$ORIGIN", &origin).into()
                })
                .collect()
        };
        let runpath = binary.layout.runpath.as_ref().map(folders);
        let mut rpath = binary
            .layout
            .rpath
            .as_ref()
            .filter(|_| runpath.is_none())
            .map(folders)
            .unwrap_or_default();
        rpath.extend_from_slice(inherited_rpath);
        Self { names: binary.needed().to_vec(), rpath, runpath }
    }
}

impl Binary {
    /// The libraries that it needs, and those that they need, in the order of loading.
    pub fn libraries(&self) -> Vec<Library> {
        let environment: Vec<_> =
            env::var_os("LD_LIBRARY_PATH").iter().flat_map(env::split_paths).collect();
        let system = system_folders(self.architecture());
        let mut libraries: Vec<Library> = Vec::new();
        let mut requests = VecDeque::from([Request::new(self, &[])]);
        while let Some(request) = requests.pop_front() {
            let rpath = if request.runpath.is_none() { request.rpath.as_slice() } else { &[] };
            let folders = rpath
                .iter()
                .chain(&environment)
                .chain(request.runpath.iter().flatten())
                .chain(&system);
            for name in &request.names {
                if libraries.iter().any(|library| library.name == *name) {
                    continue;
                }
                let open = |path: PathBuf| {
                    Binary::open(path).ok().filter(|it| it.architecture() == self.architecture())
                };
                let found = match name.contains('/') {
                    true => open(name.into()),
                    false => folders.clone().find_map(|folder| open(folder.join(name))),
                };
                requests
                    .extend(found.as_ref().map(|library| Request::new(library, &request.rpath)));
                libraries.push(Library {
                    name: name.clone(),
                    path: found.map(|library| library.path().to_owned()),
                });
            }
        }
        libraries
    }
}

fn system_folders(architecture: Architecture) -> Vec<PathBuf> {
    let included = fs::read_dir(LOADER_CONFIGURATION_FOLDER).into_iter().flatten().flatten();
    let mut files: Vec<_> = included.map(|entry| entry.path()).collect();
    files.sort();
    files.push(LOADER_CONFIGURATION.into());
    let texts: Vec<_> = files.iter().filter_map(|file| fs::read_to_string(file).ok()).collect();
    let configured = texts
        .iter()
        .flat_map(|text| text.lines())
        .map(str::trim)
        .filter(|line| line.starts_with('/'));
    let own =
        architecture.abi().linux.into_iter().flat_map(|linux| {
            ["/lib", "/usr/lib"].map(|root| Path::new(root).join(linux.multiarch))
        });
    configured.map(PathBuf::from).chain(own).chain(DEFAULT_FOLDERS.map(PathBuf::from)).collect()
}

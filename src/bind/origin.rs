//! Tells the files of a project from the tools that build it and run its tests.

use std::cell::RefCell;
use std::collections::HashSet;
use std::env;
use std::path::{Path, PathBuf};

const SYSTEM: [&str; 9] = [
    "/bin",
    "/sbin",
    "/lib",
    "/lib64",
    "/usr/bin",
    "/usr/sbin",
    "/usr/lib",
    "/usr/lib64",
    "/usr/libexec",
];

/// Where a file that a suite runs comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// It came with the system. It is never verified for its own sake.
    System,
    /// It was installed. It is verified if it has debug information, and else left alone.
    Tool,
    /// Anything else. If it cannot be read, that is a doubt.
    Project,
}

pub(crate) struct Origins {
    working_folder: PathBuf,
    /// Where tools are installed: each `bin` on the `PATH`, with the folders beside it.
    prefixes: Vec<PathBuf>,
    /// The files there that have turned out to be the project's.
    adopted: RefCell<HashSet<PathBuf>>,
}

/// Whether it is part of a package of Python or Node.js, or a build script of Cargo.
fn is_managed(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    path.iter().any(|folder| folder == "site-packages" || folder == "node_modules")
        || name.starts_with("build-script-")
        || name.starts_with("build_script_")
}

impl Origins {
    pub fn new() -> Self {
        let path = env::var_os("PATH").unwrap_or_default();
        let folders = env::split_paths(&path).filter_map(|folder| folder.canonicalize().ok());
        Self::with(env::current_dir().unwrap_or_else(|_| "/".into()), folders)
    }

    fn with(working_folder: PathBuf, path: impl Iterator<Item = PathBuf>) -> Self {
        let prefix = |bin: PathBuf| match bin.parent() {
            Some(parent) if !working_folder.starts_with(parent) => parent.to_owned(),
            _ => bin,
        };
        let prefixes = path.filter(|folder| folder.ends_with("bin")).map(prefix).collect();
        Self { working_folder, prefixes, adopted: RefCell::default() }
    }

    /// Whether the file lies where tools are installed, and no build or package manager keeps it.
    pub fn is_installed(&self, path: &Path) -> bool {
        !is_managed(path) && self.prefixes.iter().any(|prefix| path.starts_with(prefix))
    }

    /// Makes it the project's, wherever it lies.
    pub fn adopt(&self, path: &Path) {
        self.adopted.borrow_mut().insert(path.to_owned());
    }

    pub fn of(&self, path: &Path) -> Origin {
        let is_toolchain = |folder: &Path| folder.join("lib/rustlib").is_dir();
        let is_here =
            self.working_folder.parent().is_some() && path.starts_with(&self.working_folder);
        if is_managed(path) {
            Origin::Tool
        } else if is_here || self.adopted.borrow().contains(path) {
            Origin::Project
        } else if SYSTEM.iter().any(|root| path.starts_with(root)) {
            Origin::System
        } else if self.is_installed(path)
            || path
                .ancestors()
                .take_while(|it| !self.working_folder.starts_with(it))
                .any(is_toolchain)
        {
            Origin::Tool
        } else {
            Origin::Project
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Origin::*;
    use super::*;

    #[test]
    fn a_folder_on_the_path_makes_no_tool_of_the_project() {
        let path = ["/usr/bin", "/opt/gcc/bin", "/home/ada/bin", "/home/ada/app/build/bin"];
        let origins = Origins::with("/home/ada/app".into(), path.into_iter().map(PathBuf::from));
        for (path, origin) in [
            ("/usr/lib/gcc/cc1", System),
            ("/opt/gcc/libexec/cc1", Tool),
            ("/home/ada/bin/nextest", Tool),
            ("/home/ada/app/target/debug/build/x/build-script-build", Tool),
            ("/home/ada/app/build/bin/test", Project),
            ("/home/ada/build/test", Project),
        ] {
            assert_eq!(origins.of(Path::new(path)), origin, "{path}");
        }
    }
}

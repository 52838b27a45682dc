//! What can go wrong with a binary, each with the way out.

use std::io;
use std::path::PathBuf;

use super::SourceLocation;

const BUILD_WITH_DEBUG_INFO: &str =
    "build with -g (with Cargo: `debug = true` and `strip = false` in the profile)";

/// Why a file cannot serve as the program.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message says what its variant and fields are")]
pub enum OpenError {
    #[error("{} does not exist", path.display())]
    Missing { path: PathBuf },
    #[error("{} is a directory", path.display())]
    Directory { path: PathBuf },
    #[error("{} cannot be read: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{} is a script, not an ELF binary", path.display())]
    Script { path: PathBuf },
    #[error("{} is not an ELF binary", path.display())]
    NotElf { path: PathBuf },
    #[error("{} is an object file or a core dump, not a linked program", path.display())]
    NotLinked { path: PathBuf },
    #[error("{} is built for {architecture}", path.display())]
    WrongArchitecture { path: PathBuf, architecture: String },
    #[error("{} is truncated or damaged: {reason}", path.display())]
    Damaged { path: PathBuf, reason: String },
}

impl OpenError {
    /// What the user can do about it.
    pub fn help(&self) -> Option<String> {
        let help = match self {
            Self::Missing { .. } => "check the path, and build the program first",
            Self::Directory { .. } => "name the program's file",
            Self::Unreadable { .. } => return None,
            Self::Script { .. } => "name the binary that the script starts with `--program`",
            Self::NotElf { .. } => "name the ELF file that the linker wrote",
            Self::NotLinked { .. } => "name the program or shared library that the linker wrote",
            Self::WrongArchitecture { .. } => {
                "reqprobe reads x86-64, and little-endian AArch64 and 32-bit ARM"
            }
            Self::Damaged { .. } => "build or copy it again",
        };
        Some(help.to_owned())
    }
}

/// Why a binary's debug information cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message says what its variant and fields are")]
pub enum NoDebugInfo {
    #[error("{} has no debug information", path.display())]
    NotBuiltIn { path: PathBuf },
    #[error("{} is stripped: it has no debug information", path.display())]
    Stripped { path: PathBuf },
    #[error("{} has debug information only for Rust's standard library", path.display())]
    OnlyStandardLibrary { path: PathBuf },
    #[error("the debug information of {} is in {name}, which was not found", path.display())]
    FileMissing { path: PathBuf, name: String, searched: Vec<PathBuf> },
    #[error("the debug information in {} is from another build of {}", found.display(), path.display())]
    FileMismatched { path: PathBuf, found: PathBuf },
    #[error(transparent)]
    PartMissing(Box<Self>),
    #[error("the debug information of {} is damaged: {reason}", path.display())]
    Damaged { path: PathBuf, reason: String },
}

impl NoDebugInfo {
    /// Whether the file has debug information of which a part is missing or damaged.
    pub fn is_partial(&self) -> bool {
        matches!(self, Self::PartMissing(_) | Self::Damaged { .. })
    }

    /// What the user can do about it.
    pub fn help(&self) -> String {
        match self {
            Self::NotBuiltIn { .. } | Self::OnlyStandardLibrary { .. } => {
                BUILD_WITH_DEBUG_INFO.to_owned()
            }
            Self::Stripped { .. } => format!("{BUILD_WITH_DEBUG_INFO}, and do not strip it"),
            Self::FileMissing { searched, .. } => {
                let places: Vec<_> =
                    searched.iter().map(|path| path.display().to_string()).collect();
                format!("build with -g, or put that file at one of: {}", places.join(", "))
            }
            Self::FileMismatched { .. } => {
                "use the debug file of this build, or build with -g again".to_owned()
            }
            Self::PartMissing(part) => part.help(),
            Self::Damaged { .. } => "build or copy it again".to_owned(),
        }
    }
}

/// Why a name does not lead to the code of one function.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message says what its variant and fields are")]
pub enum LookupError {
    #[error("the program has no function `{name}`")]
    NotFound { name: String, suggestions: Vec<String> },
    #[error("`{name}` fits several unrelated functions:\n  {}", candidates.join("\n  "))]
    Ambiguous { name: String, candidates: Vec<String> },
    #[error("`{name}` has no code in the binary")]
    NoCode { name: String, declared_at: Option<SourceLocation> },
    #[error("`{name}` has no debug information in this binary")]
    NoDebugInfo { name: String },
    #[error("`{name}` is an indirect function, whose code is chosen when it is loaded")]
    Indirect { name: String },
}

impl LookupError {
    /// What the user can do about it.
    pub fn help(&self) -> Option<String> {
        let help = match self {
            Self::NotFound { suggestions, .. } if suggestions.is_empty() => return None,
            Self::NotFound { suggestions, .. } => {
                return Some(format!("did you mean `{}`?", suggestions.join("` or `")));
            }
            Self::Ambiguous { .. } => {
                "give more of its path (a leading `::` means the whole path), its parameter types, or `file`"
            }
            Self::NoCode { .. } => {
                "it is never used, or was optimised away: call it, or build without optimisation; if a plugin holds it, name that with `module`"
            }
            Self::Indirect { .. } => "name the functions that its resolver chooses from",
            Self::NoDebugInfo { .. } => "build the file or library that defines it with -g",
        };
        Some(help.to_owned())
    }
}

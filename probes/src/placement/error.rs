//! Why a node is not placed.

use std::path::PathBuf;

use super::Gap;
use crate::address::FileAddress;
use crate::binary::LookupError;
use crate::isa::DecodeError;
use crate::source::SourceSpan;

/// Why a selector yields no probes.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PlaceError {
    /// The selector names nothing, or more than one thing.
    #[error("{message}")]
    Mistake {
        /// The key at fault.
        key: Key,
        /// What is wrong.
        message: String,
        /// The way out.
        help: Option<String>,
        /// Whether this binary lacks the function, the file or the text, so that another may have it.
        not_here: bool,
    },
    /// The node cannot be observed exactly.
    #[error("{reason}")]
    Unobservable {
        /// Why not.
        reason: String,
        /// What would help.
        help: Option<String>,
        /// Where the node stands, as far as that is known.
        location: Option<SourceSpan>,
    },
}

/// A key of a selector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    /// `in`
    In,
    /// `at`
    At,
    /// `nth`
    Nth,
    /// `file`
    File,
    /// `line`
    Line,
}

impl PlaceError {
    /// The way out.
    pub fn help(&self) -> Option<&str> {
        let (Self::Mistake { help, .. } | Self::Unobservable { help, .. }) = self;
        help.as_deref()
    }

    /// What is wrong, followed by the way out.
    pub fn with_help(&self) -> String {
        self.help().map_or_else(|| self.to_string(), |help| format!("{self}; {help}"))
    }

    /// Where the node stands, if it exists and that is known.
    pub fn location(&self) -> Option<&SourceSpan> {
        match self {
            Self::Unobservable { location, .. } => location.as_ref(),
            Self::Mistake { .. } => None,
        }
    }

    pub(super) fn mistake(
        key: Key,
        message: impl Into<String>,
        help: impl Into<Option<String>>,
    ) -> Self {
        Self::Mistake { key, message: message.into(), help: help.into(), not_here: false }
    }
}

impl From<LookupError> for PlaceError {
    fn from(error: LookupError) -> Self {
        let (message, help) = (error.to_string(), error.help());
        match error {
            LookupError::NoCode { declared_at, .. } => Self::Unobservable {
                reason: message,
                help,
                location: declared_at.as_ref().map(super::point),
            },
            LookupError::Indirect { .. } => {
                Self::Unobservable { reason: message, help, location: None }
            }
            LookupError::Ambiguous { .. } => Self::mistake(Key::In, message, help),
            _ => Self::Mistake { key: Key::In, message, help, not_here: true },
        }
    }
}

/// The reasons for which a node that exists cannot be observed exactly.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("the source file {} cannot be read: {why}", path.display())]
    SourceMissing { path: PathBuf, why: String },
    #[error("the source file {} is not the one that was compiled: {why}", path.display())]
    SourceDiffers { path: PathBuf, why: String },
    #[error("the source file {} was modified after the program was built, which records no checksum of it", .0.display())]
    SourceNewer(PathBuf),
    #[error("{} has no definition of `{name}` at line {line}: it has changed since it was compiled, or a macro writes the function", path.display())]
    NoDefinition { path: PathBuf, name: String, line: u32 },
    #[error("`{0}` is in the source, but the program has no code for it")]
    Dropped(String),
    #[error("the compiler wrote the function, so it has no statements")]
    Generated,
    #[error("the function was not compiled from C, C++ or Rust source")]
    NoSource,
    #[error("the text is in the source, but within a macro, left out by `#if`, or not parsed")]
    NotParsed,
    #[error("the line table has no columns here")]
    NoColumns,
    #[error("it has no code of its own")]
    NoCode,
    #[error("the compiler shares its jump with other paths")]
    SharedJump,
    #[error("its code cannot be told from that of the expression around it")]
    Entangled,
    #[error("it starts a loop that shares its first instruction with the loop around it")]
    SharedLoopHeader,
    #[error("its polls cannot be told from its first entry")]
    Awaits,
    #[error("it is async and optimised, so its polls and its drop cannot all be seen")]
    OptimisedFuture,
    #[error(
        "the program has no code for its body: nothing polls its future, or only code without debug information"
    )]
    NeverPolled,
    #[error("a crate that uses it has compiled a copy without debug information")]
    UndescribedCopy,
    #[error("it is a coroutine, which returns before its body has run")]
    Coroutine,
    #[error("a local macro's code is attributed to the macro's definition")]
    LocalMacro,
    #[error("code from another place in the source borders on it")]
    ForeignBorder,
    #[error("it can be entered at more than one instruction")]
    SeveralEntries,
    #[error("its first instruction does not run on every execution")]
    ConditionalEntry,
    #[error("the code attributed to it also runs for other statements")]
    Stray,
    #[error("its code comes in pieces, with other code between them")]
    Pieces,
    #[error("the function has an indirect jump whose targets are not known")]
    IndirectJump,
    #[error("the line has code of several functions")]
    SeveralFunctions,
    #[error(
        "the function is optimised, where only whole functions and calls can be observed exactly"
    )]
    Optimised,
    #[error("the function is optimised, where only statements and calls can be observed exactly")]
    NoStatement,
    #[error("the function is optimised, and {0}")]
    Unproven(&'static str),
    #[error("the optimiser inlined `{0}`, so not every execution can be seen")]
    Inlined(String),
    #[error("the optimiser may have turned its recursion into a loop")]
    RecursionAsLoop,
    #[error(
        "without its source, recursion that the optimiser turned into a loop cannot be ruled out"
    )]
    LoopWithoutSource,
    #[error("the loader runs it to choose an indirect function, before any probe can be set")]
    RunsWhileLoading,
    #[error("it shares its code with the identical `{0}`")]
    Folded(String),
    #[error("the optimiser may have merged it with the identical `{0}`, which has no code")]
    Merged(String),
    #[error(
        "`{0}` has no code: it is unused, or the optimiser inlined it or merged it with another"
    )]
    Lost(String),
    #[error("the optimiser may have inlined a call of it without a trace")]
    InlinedWithoutTrace,
    #[error(
        "a call of `{0}` may do nothing that lasts, and the optimiser may have removed or moved one in `{1}`"
    )]
    CallRemoved(String, String),
    #[error(
        "a call of `{0}` may do nothing that lasts, and the source does not show each one that the optimiser may have removed"
    )]
    CallsHidden(String),
    #[error("the optimiser knows `{0}` by its name, and may leave out calls of it or add its own")]
    KnownByName(String),
    #[error("the end of its prologue cannot be found")]
    Prologue,
    #[error("there is no call frame information at {0}")]
    NoFrame(FileAddress),
    #[error("this instruction set cannot be decoded")]
    Architecture,
    #[error(transparent)]
    Decode(#[from] DecodeError),
}

impl Refusal {
    pub const NO_END: Self = Self::Unproven("its end cannot be told from what follows it");
    pub const RESUMED: Self = Self::Unproven("a handler or a `longjmp` may resume it");
    pub const TOO_LARGE: Self = Self::Unproven("it is too large for its stores to be followed");

    fn help(&self) -> Option<&'static str> {
        use Refusal::*;
        Some(match self {
            SourceMissing { .. } => {
                "say where the sources are with `--source-map OLD=NEW`, or name the node by `line`"
            }
            SourceDiffers { .. } | SourceNewer(_) => {
                "rebuild the program, or point `--source-map` at the sources that it was built from"
            }
            NoDefinition { .. } => {
                "rebuild the program; a function that a macro writes can be named by `in` alone"
            }
            Dropped(_) => {
                "the compiler drops what is never used or is inlined to nothing; use it, or build without optimisation"
            }
            Generated => "name the function by `in` alone",
            Coroutine => "name a function that the coroutine calls",
            NoSource => "name the function by `in` alone, or use `line`",
            NotParsed => "name the statement around it, or use `line`",
            NoColumns => "build with `-gcolumn-info` and keep lines short, or use `line`",
            NoCode | SharedJump | Stray => {
                "name the statement around it, such as the enclosing `if`"
            }
            Entangled | ConditionalEntry => "name the whole statement, or a statement inside it",
            SharedLoopHeader => "name the outer loop, or a statement inside this one",
            Awaits => "name a statement before or after the `await`",
            OptimisedFuture => "name a function that it calls, or build without optimisation",
            NeverPolled | UndescribedCopy => {
                "build every crate that uses it with debug information"
            }
            LocalMacro => "build with `-C collapse-macro-debuginfo=yes`",
            ForeignBorder | SeveralEntries | Pieces | IndirectJump => {
                "name a simple statement inside it by `at`, its line by `line`, or the whole function"
            }
            SeveralFunctions => "name the node by `in` and `at`",
            Optimised => {
                "pass `--trust-optimised` for approximate results, or build without optimisation or with gcc's `-Og` or `-Os`"
            }
            NoStatement | Unproven(_) | CallRemoved(..) | CallsHidden(_) | KnownByName(_) => {
                "pass `--trust-optimised` for approximate results, or build without optimisation"
            }
            Inlined(_) | InlinedWithoutTrace => {
                "pass `--trust-optimised`, mark the function `noinline` or `#[inline(never)]`, or build without optimisation"
            }
            RecursionAsLoop => {
                "pass `--trust-optimised` to count the outermost calls, or build without optimisation"
            }
            Merged(_) | Lost(_) => {
                "pass `--trust-optimised`, or build without optimisation or with gcc's `-fno-ipa-icf`"
            }
            LoopWithoutSource => "say where the sources are with `--source-map OLD=NEW`",
            RunsWhileLoading => "name a function that the resolver chooses, or link statically",
            Folded(_) => "build without optimisation, or with `-fno-ipa-icf` and no `--icf`",
            NoFrame(_) => "build with `-g` or `-fasynchronous-unwind-tables`",
            Prologue | Architecture | Decode(_) => return None,
        })
    }

    pub fn gap(self, function: String, location: SourceSpan) -> Gap {
        Gap { function, error: self.at(location) }
    }

    pub fn at(self, location: impl Into<Option<SourceSpan>>) -> PlaceError {
        PlaceError::Unobservable {
            reason: self.to_string(),
            help: self.help().map(Into::into),
            location: location.into(),
        }
    }
}

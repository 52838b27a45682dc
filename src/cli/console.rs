//! Standard output and error. Unlike `println!`, these do not panic on a closed pipe.

use std::io::{self, IsTerminal, Write};

use reqprobe_requirements::Diagnostic;

/// Writes to standard output.
pub(super) fn out(text: &str) {
    // A reader that has gone wants no more.
    let _ = io::stdout().write_all(text.as_bytes());
}

/// Writes to standard error.
pub(super) fn err(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Whether what is written to `stream` may be coloured.
pub(super) fn colour(stream: impl IsTerminal) -> bool {
    // A Windows console shows escape sequences as text until it is told otherwise.
    stream.is_terminal()
        && !anstyle_query::no_color()
        && anstyle_query::windows::enable_ansi_colors() != Some(false)
}

/// Writes errors and warnings to standard error.
pub(super) fn diagnostics(diagnostics: &[Diagnostic]) {
    let colour = colour(io::stderr());
    let rendered: Vec<_> = diagnostics.iter().map(|diagnostic| diagnostic.render(colour)).collect();
    err(&rendered.join("\n"));
}

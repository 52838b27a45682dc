//! Pieces of a requirement file, made from what a program says of itself.

use std::path::Path;
use std::rc::Rc;

use reqprobe_probes::binary::Binary;
use reqprobe_probes::placement::Selector;
use reqprobe_requirements::Diagnostic;
use toml_writer::{ToTomlValue, TomlStringBuilder};

use super::Failure;

/// A program that has debug information.
pub(super) fn open(program: &Path) -> Result<Rc<Binary>, Failure> {
    let binary = Binary::open(program).map_err(|error| failure(&error, error.help()))?;
    binary.require_debug_info().map_err(|error| failure(&error, Some(error.help())))?;
    Ok(Rc::new(binary))
}

pub(super) fn failure(message: impl ToString, help: Option<String>) -> Failure {
    Diagnostic::error(message.to_string()).maybe_help(help).into()
}

/// Each `key = value` that names a node.
pub(super) fn keys(selector: &Selector) -> Vec<String> {
    let texts = [("in", &selector.function), ("file", &selector.file), ("at", &selector.at)];
    let texts = texts
        .into_iter()
        .filter_map(|(key, text)| Some(format!("{key} = {}", quoted(text.as_deref()?))));
    texts.chain(selector.nth.map(|nth| format!("nth = {nth}"))).collect()
}

/// A string on one line, with as few escapes as it can have.
pub(super) fn quoted(text: &str) -> String {
    let text = TomlStringBuilder::new(text);
    text.as_basic_pretty().or(text.as_literal()).unwrap_or(text.as_basic()).to_toml_value()
}

/// Text from the program must not end a comment's line, or steer the terminal.
pub(super) fn comment(text: &impl ToString) -> String {
    text.to_string().replace(char::is_control, " ")
}

//! Opens the user's editor at a line.

use std::io;
use std::path::Path;
use std::process::{Command, ExitStatus};

use reqprobe_requirements::{Diagnostic, Place};

pub(super) fn command(place: &Place) -> Result<Command, Diagnostic> {
    // An absolute path cannot be taken for an option.
    let path = std::path::absolute(&place.file).ok().filter(|path| path.is_file());
    let path = path.ok_or_else(|| Diagnostic::error(format!("there is no file {}", place.file)))?;
    let named = ["VISUAL", "EDITOR"].into_iter().filter_map(|name| std::env::var(name).ok());
    let editor = named.into_iter().find(|name| !name.trim().is_empty()).unwrap_or("vi".into());
    // As with git, the variable is a shell command, which may have arguments.
    let mut command = Command::new("sh");
    command.arg("-c").arg(format!("{editor} \"$@\"")).arg("sh");
    command.args(arguments(&editor, &path.display().to_string(), place.line.max(1)));
    Ok(command)
}

fn arguments(editor: &str, path: &str, line: u32) -> Vec<String> {
    let program = Path::new(editor.split_whitespace().next().unwrap_or_default());
    match program.file_name().and_then(|name| name.to_str()).unwrap_or_default() {
        "code" | "code-insiders" | "codium" => vec!["--goto".into(), format!("{path}:{line}")],
        "hx" | "subl" | "zed" => vec![format!("{path}:{line}")],
        _ => vec![format!("+{line}"), path.into()],
    }
}

pub(super) fn fault(status: io::Result<ExitStatus>) -> Option<Diagnostic> {
    let reason = match status {
        Ok(status) if status.success() => return None,
        Ok(status) if status.code() == Some(127) => "it was not found".to_owned(),
        Ok(status) => status.to_string(),
        Err(error) => error.to_string(),
    };
    Some(Diagnostic::error(format!("the editor failed: {reason}")).help("set $EDITOR to yours"))
}

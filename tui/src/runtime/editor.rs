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
    let usual = if cfg!(windows) { "notepad" } else { "vi" };
    let editor = named.into_iter().find(|name| !name.trim().is_empty()).unwrap_or(usual.into());
    // As with git, the variable is a shell command, which may have arguments.
    Ok(in_shell(&editor, arguments(&editor, &path.display().to_string(), place.line.max(1))))
}

#[cfg(unix)]
fn in_shell(editor: &str, arguments: Vec<String>) -> Command {
    let mut command = Command::new("sh");
    command.arg("-c").arg(format!("{editor} \"$@\"")).arg("sh").args(arguments);
    command
}

#[cfg(windows)]
fn in_shell(editor: &str, arguments: Vec<String>) -> Command {
    use std::os::windows::process::CommandExt;
    let (mut command, mut line) = (Command::new("cmd"), editor.to_owned());
    // What a variable holds is not expanded again, so a `%` in a path stays text.
    for (index, argument) in arguments.into_iter().enumerate() {
        command.env(format!("REQPROBE_ARGUMENT_{index}"), argument);
        line += &format!(" \"%REQPROBE_ARGUMENT_{index}%\"");
    }
    command.raw_arg(format!("/d /v:off /s /c \"{line}\""));
    command
}

fn arguments(editor: &str, path: &str, line: u32) -> Vec<String> {
    let quoted = editor.strip_prefix('"').and_then(|rest| rest.split('"').next());
    let program = Path::new(quoted.or(editor.split_whitespace().next()).unwrap_or_default());
    match program.file_stem().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
        "code" | "code-insiders" | "codium" => vec!["--goto".into(), format!("{path}:{line}")],
        "hx" | "subl" | "zed" => vec![format!("{path}:{line}")],
        "notepad" => vec![path.into()],
        "notepad++" => vec![format!("-n{line}"), path.into()],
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

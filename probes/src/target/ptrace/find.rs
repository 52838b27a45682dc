//! Finds a running process by its name.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::error::PtraceError;
use super::proc::{self, Facts};

/// The one process that `name` names: by its short name, its `argv[0]`, or its program's file.
///
/// This process and those in `except` are left out.
pub fn find_process(name: &str, except: &[i32]) -> Result<i32, PtraceError> {
    let file = name.contains('/').then(|| fs::canonicalize(name).ok()).flatten();
    let mut candidates = Vec::new();
    let mut other_names = Vec::new();
    for pid in proc::ids("/proc".into()) {
        if pid == proc::own_pid() || except.contains(&pid) {
            continue;
        }
        let Some(short_name) = proc::name(pid) else { continue };
        let command = proc::read(pid, "cmdline").unwrap_or_default();
        let mut words = command.split(|&byte| byte == 0).map(OsStr::from_bytes);
        let called = Path::new(words.next().unwrap_or_default());
        let program = fs::read_link(proc::path(pid, "exe")).ok();
        let fits = short_name == name
            || called.ends_with(name)
            || program.as_ref().is_some_and(|program| program.ends_with(name))
            || (file.is_some() && program == file);
        if !fits || name.is_empty() {
            other_names.push(short_name);
        } else if Facts::of(pid).is_ok_and(|it| !it.has_ended() || it.number("Threads") > 1) {
            let line = String::from_utf8_lossy(&command).replace(char::is_control, " ");
            candidates.push((pid, line.trim_end().to_owned()));
        }
    }
    let name = name.to_owned();
    match candidates[..] {
        [(pid, _)] => Ok(pid),
        [] => {
            let distance = |other: &String| strsim::damerau_levenshtein(other, &name);
            let nearest = other_names.into_iter().min_by_key(distance);
            let similar = nearest.filter(|other| distance(other) <= name.len() / 3);
            Err(PtraceError::NoSuchName { name, similar })
        }
        _ => Err(PtraceError::SeveralProcesses { name, candidates }),
    }
}

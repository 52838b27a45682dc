//! A process that runs already.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use procfs::process::{MMPermissions, MMapPath, Process};
use reqprobe_probes::target::ptrace::{self, PtraceTarget, UntracedProcess};
use reqprobe_requirements::Diagnostic;

use super::{diagnose, opened};
use crate::bind::{LibraryFile, ProgramFile};
use crate::tracer::job::Opened;

pub(crate) fn find_process(id_or_name: &str) -> Result<u32, Diagnostic> {
    let by_name = |_| ptrace::find_process(id_or_name, &[]).map(i32::cast_unsigned);
    id_or_name.parse().or_else(by_name).map_err(diagnose)
}

pub(crate) fn attach(pid: u32, only_samples: bool) -> Result<Opened, Diagnostic> {
    if only_samples {
        let process = UntracedProcess::open(pid.cast_signed()).map_err(diagnose)?;
        return opened(process.pid(), process);
    }
    let process = PtraceTarget::attach(pid.cast_signed()).map_err(diagnose)?;
    opened(process.pid(), process)
}

pub(crate) fn files_of_process(pid: u32) -> Result<ProgramFile, Diagnostic> {
    let process = Process::new(pid.cast_signed()).map_err(|_| {
        Diagnostic::error(format!("there is no process {pid}")).help("`ps -e` lists those that run")
    })?;
    // Once the first thread has ended, only the others still show the process's files.
    let threads = process.tasks().into_iter().flatten().flatten().map(|thread| thread.tid);
    let mut denied = false;
    for thread in [process.pid].into_iter().chain(threads) {
        let path = PathBuf::from(format!("/proc/{thread}/exe"));
        match path.read_link() {
            Ok(program) => {
                return Ok(ProgramFile {
                    path,
                    loaded_libraries: Some(libraries_of(thread, &program)),
                });
            }
            Err(error) => denied |= error.kind() == io::ErrorKind::PermissionDenied,
        }
    }
    Err(if denied {
        Diagnostic::error(ptrace::explain_refusal(process.pid).to_string())
    } else {
        Diagnostic::error(format!(
            "process {pid} runs no program: it has ended, or is part of the kernel"
        ))
    })
}

fn libraries_of(thread: i32, program: &Path) -> Vec<LibraryFile> {
    let maps = Process::new(thread).and_then(|process| process.maps()).into_iter().flatten();
    let files = maps.filter(|map| map.perms.contains(MMPermissions::EXECUTE)).filter_map(|map| {
        let MMapPath::Path(path) = map.pathname else { return None };
        let (start, end) = map.address;
        match path.to_str().and_then(|path| path.strip_suffix(" (deleted)")) {
            // Compilers that run in the process map their code from such files.
            _ if path == program || path.to_string_lossy().starts_with("/memfd:") => None,
            Some(former) => Some(LibraryFile {
                path: former.into(),
                loaded: format!("/proc/{thread}/map_files/{start:x}-{end:x}").into(),
            }),
            None => Some(LibraryFile { loaded: path.clone(), path }),
        }
    });
    files.collect::<BTreeSet<_>>().into_iter().collect()
}

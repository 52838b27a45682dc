//! Starts a program under our control.

use std::ffi::{CString, OsStr, OsString};
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::ptr;

use nix::errno::Errno;
use nix::libc::{self, c_char};
use nix::unistd::{ForkResult, fork};

use super::error::{PtraceError, Result, unless_gone};
use super::sys::{self, Resume, Status, Tid, bit};
use super::{PtraceTarget, proc, refusal};

/// A program to start, and what it inherits.
#[derive(Debug, Default)]
pub struct Launch {
    /// The file to run, which is searched for in `PATH` if it has no slash.
    pub program: PathBuf,
    /// Its `argv[0]`, if that is not `program`.
    pub name: Option<OsString>,
    /// Its other arguments.
    pub args: Vec<OsString>,
    /// Its whole environment, if not ours.
    pub env: Option<Vec<(OsString, OsString)>>,
    /// Its working directory, if not ours.
    pub directory: Option<PathBuf>,
    /// Its standard input, if not ours.
    pub stdin: Option<OwnedFd>,
    /// Its standard output, if not ours.
    pub stdout: Option<OwnedFd>,
    /// Its standard error, if not ours.
    pub stderr: Option<OwnedFd>,
    /// Further descriptors that it gets, under the same numbers. All others are closed.
    pub descriptors: Vec<RawFd>,
    /// The process group that it joins, if not ours; 0 makes a new one.
    pub process_group: Option<i32>,
    /// Whether it starts a session, with its standard input as the terminal.
    pub controlling_terminal: bool,
    /// The signals that it starts out ignoring: bit `n - 1` is signal `n`.
    pub ignored_signals: u64,
    /// The signals that it starts out blocking: bit `n - 1` is signal `n`.
    pub blocked_signals: u64,
    /// Whether a program that is ignored keeps its one breakpoint in the loader, since a library
    /// that it loads later may be wanted.
    pub awaits_plugins: bool,
}

/// What the child was doing when it failed; it sends us the index.
const STEPS: [&str; 4] = [
    "",
    "passing on its standard streams: ",
    "joining its terminal or process group: ",
    "entering its working directory: ",
];

/// Everything that needs memory, made before the `fork`: the child may not allocate.
struct Prepared {
    program: CString,
    directory: Option<CString>,
    arguments: Strings,
    environment: Strings,
    streams: Vec<(OwnedFd, RawFd)>,
    open_descriptors: Vec<RawFd>,
}

/// An array of C strings with a null pointer at its end.
struct Strings {
    _owners: Vec<CString>,
    pointers: Vec<*const c_char>,
}

impl Strings {
    fn new(texts: impl Iterator<Item = OsString>) -> io::Result<Self> {
        let owners = texts.map(|text| c_string(&text)).collect::<io::Result<Vec<_>>>()?;
        let pointers = owners.iter().map(|text| text.as_ptr()).chain([ptr::null()]).collect();
        Ok(Self { _owners: owners, pointers })
    }
}

fn c_string(text: &OsStr) -> io::Result<CString> {
    Ok(CString::new(text.as_bytes())?)
}

impl Launch {
    fn prepare(&self) -> io::Result<Prepared> {
        let name = self.name.clone().unwrap_or_else(|| self.program.clone().into());
        let variables = self.env.clone().unwrap_or_else(|| std::env::vars_os().collect());
        let assignments = variables.into_iter().map(|(key, value)| [key, value].join("=".as_ref()));
        let mut streams = Vec::new();
        for (stream, number) in [&self.stdin, &self.stdout, &self.stderr].into_iter().zip(0..) {
            if let Some(stream) = stream {
                // The copy lies above 2, so no stream overwrites another on its way.
                streams.push((stream.try_clone()?, number));
            }
        }
        Ok(Prepared {
            program: c_string(self.program.as_os_str())?,
            directory: self.directory.as_ref().map(|it| c_string(it.as_os_str())).transpose()?,
            arguments: Strings::new([name].into_iter().chain(self.args.iter().cloned()))?,
            environment: Strings::new(assignments)?,
            streams,
            open_descriptors: proc::ids("/proc/self/fd".into()),
        })
    }

    /// Runs in the child. Returns only on failure, with the index into [`STEPS`].
    fn become_program(&self, prepared: &Prepared) -> u8 {
        // SAFETY: these calls are async-signal-safe, and their pointers are to live values.
        unsafe {
            for (stream, number) in &prepared.streams {
                if libc::dup2(stream.as_raw_fd(), *number) < 0 {
                    return 1;
                }
            }
            for descriptor in prepared.open_descriptors.iter().filter(|&&number| number > 2) {
                let kept = self.descriptors.contains(descriptor);
                libc::fcntl(*descriptor, libc::F_SETFD, if kept { 0 } else { libc::FD_CLOEXEC });
            }
            let joined = if self.controlling_terminal {
                libc::setsid() >= 0 && libc::ioctl(0, libc::TIOCSCTTY, 0) == 0
            } else {
                self.process_group.is_none_or(|group| libc::setpgid(0, group) == 0)
            };
            if !joined {
                return 2;
            }
            if prepared.directory.as_ref().is_some_and(|path| libc::chdir(path.as_ptr()) != 0) {
                return 3;
            }
            // The C library's wrappers leave out the signals that it keeps for itself.
            for signal in 1..=64 {
                let action = [u64::from(self.ignored_signals & bit(signal) != 0), 0, 0, 0];
                libc::syscall(libc::SYS_rt_sigaction, signal, &action, 0usize, 8usize);
            }
            let mask = &self.blocked_signals;
            libc::syscall(libc::SYS_rt_sigprocmask, libc::SIG_SETMASK, mask, 0usize, 8usize);
            let (arguments, environment) = (&prepared.arguments, &prepared.environment);
            let program = prepared.program.as_ptr();
            libc::execvpe(program, arguments.pointers.as_ptr(), environment.pointers.as_ptr());
        }
        0
    }

    /// Starts the program, and leaves it stopped at the end of its `exec`.
    fn start(self) -> Result<Tid> {
        let failure =
            |step, cause| PtraceError::Launch { program: self.program.clone(), step, cause };
        let prepared = self.prepare().map_err(|cause| failure("", cause))?;
        let (mut gate, mut opener) = io::pipe().map_err(PtraceError::system("pipe"))?;
        let (mut complaints, mut complainer) = io::pipe().map_err(PtraceError::system("pipe"))?;
        // SAFETY: the child makes only async-signal-safe calls, and ends in `exec` or `_exit`.
        let pid = match unsafe { fork() }.map_err(PtraceError::system("fork"))? {
            ForkResult::Parent { child } => child.as_raw(),
            ForkResult::Child => {
                drop(opener);
                if gate.read_exact(&mut [0]).is_ok() {
                    let step = self.become_program(&prepared);
                    let _ = complainer.write_all(&[step, Errno::last_raw() as u8]);
                }
                // SAFETY: ends the child without running anything of the parent's.
                unsafe { libc::_exit(127) }
            }
        };
        drop(complainer);
        if sys::seize(pid, true).is_err() {
            let error = refusal::explain(pid, pid);
            drop(opener);
            sys::wait(pid)?;
            return Err(error);
        }
        opener.write_all(&[0]).map_err(PtraceError::system("write"))?;
        loop {
            unless_gone(match sys::wait(pid)?.1 {
                Status::Event(libc::PTRACE_EVENT_EXEC) => return Ok(pid),
                Status::Exited(_) | Status::Killed(_) => break,
                Status::Signal(signal) => sys::resume(pid, Resume::Continue, signal),
                Status::Halted { group_stop: true } => sys::resume(pid, Resume::Listen, 0),
                _ => sys::resume(pid, Resume::Continue, 0),
            })?;
        }
        let mut complaint = [0; 2];
        complaints.read_exact(&mut complaint).map_err(|_| PtraceError::Gone)?;
        let step = STEPS.get(usize::from(complaint[0])).unwrap_or(&"");
        Err(failure(step, io::Error::from_raw_os_error(complaint[1].into())))
    }
}

impl PtraceTarget {
    /// Starts a program. None of its code has run when the first stop is reported.
    pub fn launch(launch: Launch) -> Result<Self, PtraceError> {
        let awaits_plugins = launch.awaits_plugins;
        let pid = launch.start()?;
        let mut target = Self::new(pid, true);
        target.awaits_plugins = awaits_plugins;
        target.note_exec(pid)?;
        Ok(target)
    }
}

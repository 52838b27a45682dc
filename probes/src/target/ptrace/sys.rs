//! The system calls of a tracer. `nix` has no real-time signals, so these use plain numbers.

use std::mem::MaybeUninit;

use nix::errno::Errno;
use nix::libc::{self, c_long, c_uint};
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use super::cpu::BREAKPOINT_CODE;
use super::error::{PtraceError, Result};
use super::rescue::code::MARK;

/// The kernel's number for a thread. A process has that of its first thread.
pub type Tid = i32;

/// What `waitpid` says of a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Exited(i32),
    Killed(i32),
    /// It is about to receive this signal.
    Signal(i32),
    /// It enters or leaves a system call.
    Syscall,
    /// It was interrupted, is new, or takes part in a stop of its whole process.
    Halted {
        group_stop: bool,
    },
    /// Any other `PTRACE_EVENT_*`.
    Event(i32),
}

impl Status {
    fn decode(raw: i32) -> Self {
        if libc::WIFEXITED(raw) {
            return Self::Exited(libc::WEXITSTATUS(raw));
        }
        if libc::WIFSIGNALED(raw) {
            return Self::Killed(libc::WTERMSIG(raw));
        }
        match (raw >> 16, libc::WSTOPSIG(raw)) {
            (0, signal) if signal == libc::SIGTRAP | 0x80 => Self::Syscall,
            (0, signal) => Self::Signal(signal),
            (libc::PTRACE_EVENT_STOP, signal) => {
                Self::Halted { group_stop: signal != libc::SIGTRAP }
            }
            (event, _) => Self::Event(event),
        }
    }
}

/// How far a thread may run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Resume {
    Continue = libc::PTRACE_CONT,
    Step = libc::PTRACE_SINGLESTEP,
    ToSyscall = libc::PTRACE_SYSCALL,
    /// Stay stopped with the rest of the process, until `SIGCONT`.
    Listen = libc::PTRACE_LISTEN,
    Detach = libc::PTRACE_DETACH,
}

/// The kernel's `siginfo_t`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct SignalInfo {
    pub signal: i32,
    errno: i32,
    pub code: i32,
    padding: i32,
    /// For a fault, where it was.
    pub address: u64,
    rest: [u64; 13],
}

/// The signals that an instruction can raise.
pub const FAULTS: u64 = bit(libc::SIGSEGV)
    | bit(libc::SIGBUS)
    | bit(libc::SIGILL)
    | bit(libc::SIGFPE)
    | bit(libc::SIGTRAP)
    | bit(libc::SIGSYS);

/// A signal's place in a mask.
pub const fn bit(signal: i32) -> u64 {
    1 << ((signal - 1) & 63)
}

impl SignalInfo {
    /// What a breakpoint at `address` raises. Only a signal that is not `SI_KERNEL` has the address.
    pub fn breakpoint(address: u64) -> Self {
        let address = if BREAKPOINT_CODE == libc::SI_KERNEL { 0 } else { address };
        Self { signal: libc::SIGTRAP, code: BREAKPOINT_CODE, address, ..Self::default() }
    }

    /// As a breakpoint's, with two fields that such a signal leaves unused set to these values.
    pub fn marked(&self, errno: i32, address: u64) -> Self {
        Self { errno, address, code: BREAKPOINT_CODE, ..*self }
    }

    /// Whether one of our watchpoints raised it. A perf event puts its mark after the address.
    pub fn is_of_watchpoint(&self) -> bool {
        let is_marked = self.code == libc::TRAP_PERF && self.rest[0] == MARK as u64;
        self.signal == libc::SIGTRAP && (is_marked || self.code == libc::TRAP_HWBKPT)
    }

    /// Whether it is that of a write during which the thread blocked it: `TRAP_PERF_FLAG_ASYNC`.
    pub fn is_late_write(&self) -> bool {
        self.is_of_watchpoint() && self.code == libc::TRAP_PERF && self.rest[1] >> 32 & 1 == 1
    }

    /// Whether the thread's own instruction raised it.
    pub fn is_fault(&self) -> bool {
        self.code > 0 && FAULTS & bit(self.signal) != 0
    }

    /// Whether `process` brought it on itself. A signal that was sent has its sender's id in place of an address.
    pub fn comes_from(&self, process: Tid) -> bool {
        self.is_fault() || self.code <= 0 && self.address as Tid == process
    }
}

pub fn signal_name(signal: i32) -> String {
    match nix::sys::signal::Signal::try_from(signal) {
        Ok(known) => known.as_str().to_owned(),
        Err(_) if signal >= libc::SIGRTMIN() => format!("SIGRTMIN+{}", signal - libc::SIGRTMIN()),
        Err(_) => format!("SIG{signal}"),
    }
}

/// # Safety
/// Where `request` takes `address` or `data` as a pointer into this process, it must be valid.
pub unsafe fn ptrace(request: c_uint, tid: Tid, address: usize, data: usize) -> Result<c_long> {
    // SAFETY: the caller vouches for the pointers.
    match Errno::result(unsafe { libc::ptrace(request, tid, address, data) }) {
        Err(Errno::ESRCH) => Err(PtraceError::Gone),
        result => result.map_err(PtraceError::system("ptrace")),
    }
}

/// # Safety
/// `request` must fill exactly one `T`.
pub unsafe fn fetch<T>(request: c_uint, tid: Tid, address: usize) -> Result<T> {
    let mut value = MaybeUninit::<T>::uninit();
    // SAFETY: there is room for one `T`, and the kernel has filled it if the call succeeds.
    unsafe {
        ptrace(request, tid, address, value.as_mut_ptr() as usize)?;
        Ok(value.assume_init())
    }
}

/// # Safety
/// `request` must read at most one `T`.
pub unsafe fn store<T>(request: c_uint, tid: Tid, address: usize, value: &T) -> Result<()> {
    // SAFETY: `value` is readable for as much as the kernel takes.
    unsafe { ptrace(request, tid, address, std::ptr::from_ref(value) as usize) }.map(drop)
}

const OWN_EVENTS: i32 =
    libc::PTRACE_O_TRACESYSGOOD | libc::PTRACE_O_TRACEEXEC | libc::PTRACE_O_TRACEEXIT;
const BIRTHS: i32 = libc::PTRACE_O_TRACECLONE
    | libc::PTRACE_O_TRACEFORK
    | libc::PTRACE_O_TRACEVFORK
    | libc::PTRACE_O_TRACEVFORKDONE;

/// Says whether what a stopped thread of a launched process starts from now on is traced too.
pub fn follow_descendants(tid: Tid, follows: bool) -> Result<()> {
    let options = OWN_EVENTS | libc::PTRACE_O_EXITKILL | if follows { BIRTHS } else { 0 };
    // SAFETY: no argument is a pointer.
    unsafe { ptrace(libc::PTRACE_SETOPTIONS, tid, 0, options as usize) }.map(drop)
}

/// Starts tracing a thread and all that it will start. With `bound`, they die when we do.
pub fn seize(tid: Tid, bound: bool) -> Result<()> {
    let options = OWN_EVENTS | BIRTHS | if bound { libc::PTRACE_O_EXITKILL } else { 0 };
    // SAFETY: no argument is a pointer.
    unsafe { ptrace(libc::PTRACE_SEIZE, tid, 0, options as usize) }.map(drop)
}

pub fn interrupt(tid: Tid) -> Result<()> {
    // SAFETY: no argument is a pointer.
    unsafe { ptrace(libc::PTRACE_INTERRUPT, tid, 0, 0) }.map(drop)
}

pub fn resume(tid: Tid, how: Resume, signal: i32) -> Result<()> {
    // SAFETY: no argument is a pointer.
    match unsafe { ptrace(how as c_uint, tid, 0, signal as usize) } {
        // It was killed meanwhile, and stands at its exit, where one cannot listen.
        Err(PtraceError::System { .. }) if how == Resume::Listen => Err(PtraceError::Gone),
        result => result.map(drop),
    }
}

/// The word that one of the `PTRACE_PEEK` requests gives.
pub fn peek(request: c_uint, tid: Tid, offset: usize) -> Result<u64> {
    let mut word = 0_u64;
    // SAFETY: unlike the C library's function, the system call stores the word, for which there is room.
    match Errno::result(unsafe {
        libc::syscall(libc::SYS_ptrace, request, tid, offset, &raw mut word)
    }) {
        Err(Errno::ESRCH) => Err(PtraceError::Gone),
        result => result.map(|_| word).map_err(PtraceError::system("ptrace")),
    }
}

/// At most `size` bytes of the registers of the kind that a core file has in a note of type `note`.
pub fn register_set(tid: Tid, note: i32, size: usize) -> Result<Vec<u8>> {
    let mut state = vec![0; size];
    let mut place = libc::iovec { iov_base: state.as_mut_ptr().cast(), iov_len: state.len() };
    // SAFETY: `place` describes `state`, and the kernel only shortens it.
    unsafe { ptrace(libc::PTRACE_GETREGSET, tid, note as usize, &raw mut place as usize) }?;
    state.truncate(place.iov_len);
    Ok(state)
}

pub fn set_register_set(tid: Tid, note: i32, state: &[u8]) -> Result<()> {
    let mut place =
        libc::iovec { iov_base: state.as_ptr().cast_mut().cast(), iov_len: state.len() };
    // SAFETY: `place` describes `state`, which the kernel only reads.
    unsafe { ptrace(libc::PTRACE_SETREGSET, tid, note as usize, &raw mut place as usize) }.map(drop)
}

pub fn signal_info(tid: Tid) -> Result<SignalInfo> {
    // SAFETY: `SignalInfo` has the 128 bytes of `siginfo_t`.
    unsafe { fetch(libc::PTRACE_GETSIGINFO, tid, 0) }
}

pub fn set_signal_info(tid: Tid, info: &SignalInfo) -> Result<()> {
    // SAFETY: `SignalInfo` has the 128 bytes of `siginfo_t`.
    unsafe { store(libc::PTRACE_SETSIGINFO, tid, 0, info) }
}

pub fn signal_mask(tid: Tid) -> Result<u64> {
    // SAFETY: the kernel fills as many bytes as we name.
    unsafe { fetch(libc::PTRACE_GETSIGMASK, tid, size_of::<u64>()) }
}

pub fn set_signal_mask(tid: Tid, mask: u64) -> Result<()> {
    // SAFETY: the kernel reads as many bytes as we name.
    unsafe { store(libc::PTRACE_SETSIGMASK, tid, size_of::<u64>(), &mask) }
}

/// The thread that an event is about: the child, or who called `exec`.
pub fn event_thread(tid: Tid) -> Result<Tid> {
    // SAFETY: the message is an unsigned long.
    unsafe { fetch::<u64>(libc::PTRACE_GETEVENTMSG, tid, 0) }.map(|message| message as Tid)
}

/// At `PTRACE_EVENT_EXIT`: what `waitpid` is going to say.
pub fn coming_end(tid: Tid) -> Result<Status> {
    event_thread(tid).map(Status::decode)
}

/// Sends a signal to one thread. One that is gone needs none.
pub fn signal_thread(process: Tid, tid: Tid, signal: i32) {
    // SAFETY: no argument is a pointer.
    unsafe { libc::syscall(libc::SYS_tgkill, process, tid, signal) };
}

/// Waits for news of `tid`, or of any thread if that is -1.
pub fn wait(tid: Tid) -> Result<(Tid, Status)> {
    take_news(tid, 0)?.ok_or(PtraceError::Gone)
}

/// Who has news, and for a stop on the way to a signal, which that is. The news stays with the kernel.
pub fn peek_news(tid: Tid, flags: i32) -> Result<Option<(Tid, Option<i32>)>> {
    let (kind, id) = if tid < 0 { (libc::P_ALL, 0) } else { (libc::P_PID, tid.cast_unsigned()) };
    let flags = flags | libc::WEXITED | libc::WNOWAIT | libc::__WALL;
    loop {
        // SAFETY: the structure holds only integers, and `waitid` fills in those that are read.
        let (result, code, tid, status) = unsafe {
            let mut info: libc::siginfo_t = std::mem::zeroed();
            let result = libc::waitid(kind, id, &mut info, flags);
            (Errno::result(result), info.si_code, info.si_pid(), info.si_status())
        };
        let signal = (code == libc::CLD_TRAPPED && status < 0x80).then_some(status);
        return match result {
            Err(Errno::EINTR) => continue,
            Ok(_) if tid != 0 => Ok(Some((tid, signal))),
            Ok(_) | Err(Errno::ECHILD) => Ok(None),
            Err(errno) => Err(PtraceError::system("waitid")(errno)),
        };
    }
}

/// As `waitpid`.
pub fn take_news(tid: Tid, flags: i32) -> Result<Option<(Tid, Status)>> {
    let mut raw = 0;
    loop {
        // SAFETY: `raw` is a valid place for the status.
        return match Errno::result(unsafe { libc::waitpid(tid, &mut raw, flags | libc::__WALL) }) {
            Err(Errno::EINTR) => continue,
            Ok(0) | Err(Errno::ECHILD) => Ok(None),
            Ok(tid) => Ok(Some((tid, Status::decode(raw)))),
            Err(errno) => Err(PtraceError::system("waitpid")(errno)),
        };
    }
}

/// Whether we may have that many files open, if need be with our limit raised.
pub fn allow_files(count: u64) -> bool {
    getrlimit(Resource::RLIMIT_NOFILE).is_ok_and(|(now, most)| {
        count <= now || count <= most && setrlimit(Resource::RLIMIT_NOFILE, most, most).is_ok()
    })
}

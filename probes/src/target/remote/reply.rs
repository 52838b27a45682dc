//! A server's word that something has stopped or ended.

use super::packet::number;
use super::registers::Known;

/// GDB's number for `SIGTRAP`.
pub const TRAP: u8 = 5;

/// A thread, as a server that serves several processes names it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Task {
    pub process: u32,
    pub thread: u32,
}

#[derive(Clone, Debug)]
pub enum Reply {
    Stopped { task: Task, reason: Reason, registers: Known },
    ThreadEnded(Task),
    Exited { process: u32, status: i32 },
    Killed { process: u32, signal: u8 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// By GDB's numbers. None came if it is 0.
    Signal(u8),
    Breakpoint,
    /// A watchpoint that holds this address.
    Write(u64),
    Forked {
        child: Task,
        shares_memory: bool,
    },
    Executed,
    /// The start or the end of one that the server was told to catch.
    SystemCall,
}

impl Task {
    /// Reads `pPID.TID`, or a `TID` alone.
    pub fn parse(text: &str) -> Option<Self> {
        let (process, thread) =
            text.strip_prefix('p').and_then(|both| both.split_once('.')).unwrap_or(("0", text));
        let parse = |digits| u32::from_str_radix(digits, 16).ok();
        Some(Self { process: parse(process)?, thread: parse(thread)? })
    }
}

impl std::fmt::Display for Task {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "p{:x}.{:x}", self.process, self.thread)
    }
}

impl Reply {
    /// `None` for any other packet.
    pub fn parse(packet: &[u8]) -> Option<Self> {
        let (kind, rest) = str::from_utf8(packet).ok()?.split_at_checked(1)?;
        if let "S" | "T" = kind {
            let (signal, fields) = rest.split_at_checked(2)?;
            return Some(Self::stopped(number(signal.as_bytes())? as u8, fields));
        }
        let (code, whose) = rest.split_once(';').unwrap_or((rest, ""));
        let code = number(code.as_bytes())?;
        let process = number(whose.trim_start_matches("process:").as_bytes()).unwrap_or(0) as u32;
        match kind {
            "W" => Some(Self::Exited { process, status: code as i32 }),
            "X" => Some(Self::Killed { process, signal: code as u8 }),
            "w" => Task::parse(whose).map(Self::ThreadEnded),
            _ => None,
        }
    }

    fn stopped(signal: u8, fields: &str) -> Self {
        let (mut task, mut reason, mut registers) =
            (Task::default(), Reason::Signal(signal), Known::default());
        for (key, value) in fields.split(';').filter_map(|field| field.split_once(':')) {
            match (key, Task::parse(value)) {
                ("thread", Some(named)) => task = named,
                ("fork" | "vfork", Some(child)) => {
                    reason = Reason::Forked { child, shares_memory: key == "vfork" };
                }
                ("swbreak" | "hwbreak", _) => reason = Reason::Breakpoint,
                ("watch", _) => reason = number(value.as_bytes()).map_or(reason, Reason::Write),
                ("exec", _) => reason = Reason::Executed,
                ("syscall_entry" | "syscall_return", _) => reason = Reason::SystemCall,
                ("create" | "vforkdone", _) => reason = Reason::Signal(0),
                _ => registers.single.extend(number(key.as_bytes()).map(|n| (n, value.into()))),
            }
        }
        Self::Stopped { task, reason, registers }
    }
}

/// The name of a signal that can end a process, from GDB's number for it.
pub fn signal_name(signal: u8) -> String {
    const NAMES: &str = "HUP INT QUIT ILL TRAP ABRT EMT FPE KILL BUS SEGV SYS PIPE ALRM TERM URG \
        STOP TSTP CONT CHLD TTIN TTOU IO XCPU XFSZ VTALRM PROF WINCH LOST USR1 USR2 PWR";
    let name = usize::from(signal).checked_sub(1).and_then(|n| NAMES.split_whitespace().nth(n));
    name.map_or_else(|| format!("GDB's signal {signal}"), |name| format!("SIG{name}"))
}

#[test]
fn stop_replies_are_read() {
    let reply = Reply::parse(b"T05swbreak:;06:1000;thread:p1a.1b;core:1;");
    let Some(Reply::Stopped { task, reason, registers }) = reply else { panic!("{reply:?}") };
    assert_eq!((task, reason), (Task { process: 26, thread: 27 }, Reason::Breakpoint));
    assert_eq!(registers.single.into_iter().collect::<Vec<_>>(), [(6, b"1000".to_vec())]);
    assert!(matches!(
        Reply::parse(b"Xb;process:10"),
        Some(Reply::Killed { process: 16, signal: 11 })
    ));
    assert_eq!(signal_name(11), "SIGSEGV");
    assert!(
        [&b""[..], b"T", b"OK", b"E01", b"W\xff"].iter().all(|text| Reply::parse(text).is_none())
    );
}

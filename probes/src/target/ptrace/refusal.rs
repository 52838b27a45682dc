//! Finds out why the kernel refused to let us trace a process: it only says "not permitted".

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::error::{PtraceError, Refusal};
use super::proc::{self, Facts};
use super::sys::Tid;

const CAP_SYS_PTRACE: u64 = 1 << 19;

/// What decides whether we may trace a process that is alive and has no tracer.
#[derive(Clone, Copy, Default)]
struct Circumstances {
    yama_scope: u8,
    is_our_child: bool,
    privileged: bool,
    other_user: Option<u32>,
    protected: bool,
    sandboxed: bool,
}

impl Circumstances {
    fn refusal(self) -> Refusal {
        match self {
            Self { yama_scope: 3, .. } => Refusal::YamaDisabled,
            Self { privileged: true, sandboxed: true, .. } => Refusal::Container,
            Self { privileged: true, .. } => Refusal::Policy,
            Self { other_user: Some(user), .. } => Refusal::OtherUser(user),
            Self { protected: true, .. } => Refusal::Protected,
            Self { yama_scope: 2, .. } => Refusal::YamaAdministratorsOnly,
            Self { yama_scope: 1, is_our_child: false, .. } => Refusal::YamaChildrenOnly,
            Self { sandboxed: true, .. } => Refusal::Container,
            _ => Refusal::Policy,
        }
    }
}

/// Why the process may not be traced, for one who was refused a look at its files.
pub fn explain_refusal(pid: i32) -> PtraceError {
    explain(pid, pid)
}

/// The error for a thread of process `pid` that could not be seized.
pub fn explain(pid: Tid, tid: Tid) -> PtraceError {
    let (Ok(theirs), Ok(ours)) = (Facts::of(tid), Facts::of(proc::own_pid())) else {
        return PtraceError::NoSuchProcess(pid);
    };
    PtraceError::Refused { pid, reason: reason(tid, &theirs, &ours) }
}

fn reason(tid: Tid, theirs: &Facts, ours: &Facts) -> Refusal {
    let tracer = theirs.number("TracerPid") as Tid;
    if tracer != 0 {
        return Refusal::Traced { pid: tracer, name: proc::name(tracer).unwrap_or_default() };
    }
    if theirs.has_ended() {
        return Refusal::Ended;
    }
    if theirs.text("VmSize").is_empty() || theirs.number("Tgid") == ours.number("Tgid") {
        return Refusal::Unsuitable;
    }
    let (user, our_user) = (theirs.number("Uid") as u32, ours.number("Uid") as u32);
    let privileged = ours.mask("CapEff") & CAP_SYS_PTRACE != 0;
    if our_user == 0 && !privileged {
        // Root lacks the capability only where a container took it away; sudo would not help.
        return Refusal::Container;
    }
    let scope = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    let markers = ["/.dockerenv", "/run/.containerenv"];
    Circumstances {
        yama_scope: scope.trim().parse().unwrap_or(0),
        is_our_child: theirs.number("PPid") == ours.number("Tgid"),
        privileged,
        other_user: (user != our_user).then_some(user),
        // The kernel gives the files of a process that is not dumpable to root.
        protected: fs::metadata(proc::path(tid, "mem")).is_ok_and(|file| file.uid() != user)
            || theirs.mask("CapPrm") & !ours.mask("CapPrm") != 0,
        sandboxed: ours.number("Seccomp") != 0 || markers.iter().any(|it| Path::new(it).exists()),
    }
    .refusal()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn yama_is_blamed_only_where_it_applies() {
        let yama = |yama_scope| Circumstances { yama_scope, ..Circumstances::default() };
        assert_eq!(yama(1).refusal(), Refusal::YamaChildrenOnly);
        assert_eq!(yama(2).refusal(), Refusal::YamaAdministratorsOnly);
        assert_eq!(Circumstances { privileged: true, ..yama(2) }.refusal(), Refusal::Policy);
        assert_eq!(Circumstances { privileged: true, ..yama(3) }.refusal(), Refusal::YamaDisabled);
        let child = Circumstances { is_our_child: true, sandboxed: true, ..yama(1) };
        assert_eq!(child.refusal(), Refusal::Container);
        let foreign = Circumstances { other_user: Some(33), ..yama(1) };
        assert_eq!(foreign.refusal(), Refusal::OtherUser(33));
    }
}

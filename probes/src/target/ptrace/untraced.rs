//! A running process whose memory is only read. Nothing traces it, so it is never stopped.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use nix::libc;

use super::error::PtraceError;
use super::image::Image;
use super::memory::Memory;
use super::proc::{self, Facts};
use super::sys::Tid;
use super::{refusal, thread};
use crate::address::Address;
use crate::machine::{ReadError, Register};
use crate::target::{
    End, Module, SpaceId, Stop, Target, TargetError, Thread, ThreadId, Time, Waker,
};

/// How often we look whether it still runs, and which libraries it has.
const INSPECTION: Duration = Duration::from_millis(100);
const ONLY_READS: &str = "be stopped or changed in a run that has only samples";

/// A process that can only be sampled.
pub struct UntracedProcess {
    /// A thread that lives, as the first one may not.
    member: Tid,
    pid: Tid,
    memory: Memory,
    entry: u64,
    modules: Vec<Module>,
    started: Instant,
    inspected: Option<Instant>,
    woken: Arc<AtomicBool>,
    has_ended: bool,
}

impl UntracedProcess {
    /// Opens the memory of a process, which takes the same rights as tracing it.
    pub fn open(pid: i32) -> Result<Self, PtraceError> {
        let pid =
            Facts::of(pid).map_err(|_| PtraceError::NoSuchProcess(pid))?.number("Tgid") as Tid;
        let member = living_thread(pid).ok_or(PtraceError::NoSuchProcess(pid))?;
        let memory = Memory::open(member);
        if !memory.is_accessible() {
            return Err(refusal::explain(pid, member));
        }
        let entry = proc::auxiliary(member, libc::AT_ENTRY)?;
        let (modules, inspected, woken, has_ended) = Default::default();
        let started = Instant::now();
        Ok(Self { member, pid, memory, entry, modules, started, inspected, woken, has_ended })
    }

    /// The id of the process.
    pub fn pid(&self) -> i32 {
        self.pid
    }

    /// Returns whether its modules have changed.
    fn inspect(&mut self) -> bool {
        self.inspected = Some(Instant::now());
        self.member = living_thread(self.pid).unwrap_or(self.member);
        let mappings = proc::mappings(self.member).unwrap_or_default();
        let images = Image::all(self.member, &self.memory, &mappings, self.entry);
        let modules: Vec<_> = images.into_iter().map(|image| image.module).collect();
        let is_same =
            |(old, new): (&Module, &Module)| (&old.path, old.bias) == (&new.path, new.bias);
        let is_new =
            modules.len() != self.modules.len() || !self.modules.iter().zip(&modules).all(is_same);
        if modules.is_empty() || !is_new {
            return false;
        }
        self.modules = modules;
        true
    }

    /// The file stays with the memory that it was opened for, which `exit` and `exec` take away.
    fn is_there(&mut self) -> bool {
        self.has_ended |= self.memory.byte(self.entry).is_none();
        !self.has_ended
    }
}

fn living_thread(pid: Tid) -> Option<Tid> {
    let lives = |&tid: &Tid| Facts::of(tid).is_ok_and(|facts| !facts.has_ended());
    Some(pid).filter(lives).or_else(|| proc::ids(proc::path(pid, "task")).into_iter().find(lives))
}

impl Target for UntracedProcess {
    fn next_stop(&mut self) -> Result<Stop, TargetError> {
        while self.is_there() {
            if self.inspected.is_none_or(|time| time.elapsed() >= INSPECTION) && self.inspect() {
                let (thread, modules) = (thread(self.pid, SpaceId(0)), self.modules.clone());
                return Ok(Stop::Modules { thread, modules });
            }
            if self.woken.swap(false, Ordering::Acquire) {
                return Ok(Stop::Woken);
            }
            std::thread::park_timeout(INSPECTION);
        }
        Ok(Stop::Ended(End::Detached))
    }

    fn waker(&self) -> Waker {
        let (woken, thread) = (Arc::clone(&self.woken), std::thread::current());
        Arc::new(move || {
            woken.store(true, Ordering::Release);
            thread.unpark();
        })
    }

    fn resume(&mut self, _: ThreadId) -> Result<(), TargetError> {
        Ok(())
    }

    fn register(&mut self, _: ThreadId, register: Register) -> Result<u128, ReadError> {
        Err(ReadError::Register(register))
    }

    fn set_register(&mut self, _: ThreadId, _: Register, _: u128) -> Result<(), TargetError> {
        Err(TargetError::Unsupported(ONLY_READS))
    }

    fn read(&mut self, _: SpaceId, address: Address, buffer: &mut [u8]) -> Result<(), ReadError> {
        let outcome = self.memory.read(address.0, buffer);
        outcome.map_err(|error| if self.is_there() { error } else { ReadError::Gone })
    }

    fn write(&mut self, _: SpaceId, _: Address, _: &[u8]) -> Result<(), TargetError> {
        Err(TargetError::Unsupported(ONLY_READS))
    }

    fn set_breakpoint(&mut self, _: SpaceId, _: Address) -> Result<(), TargetError> {
        Err(TargetError::Unsupported(ONLY_READS))
    }

    fn clear_breakpoint(&mut self, _: SpaceId, _: Address) -> Result<(), TargetError> {
        Ok(())
    }

    fn pause(&mut self) -> Result<Vec<Thread>, TargetError> {
        Ok(Vec::new())
    }

    fn unpause(&mut self) -> Result<(), TargetError> {
        Ok(())
    }

    fn finish(&mut self) -> Result<End, TargetError> {
        Ok(End::Detached)
    }

    fn joined_late(&self) -> bool {
        true
    }

    fn clock(&mut self) -> Option<Time> {
        Some(Time::exact(self.started.elapsed()))
    }

    fn notes(&self) -> Vec<String> {
        let end = "; it has ended or started another program, and how is not known";
        let end = if self.has_ended { end } else { "" };
        vec![format!("the process was only sampled, and never stopped{end}")]
    }
}

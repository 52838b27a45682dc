//! Lets go of single processes that could not go on as they would alone if we kept tracing them.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;

use nix::libc;

use super::PtraceTarget;
use super::cpu::SYSTEM_CALL_LENGTH;
use super::error::{Result, unless_gone};
use super::image::Image;
use super::memory::page_size;
use super::proc::{self, Facts};
use super::space::Purpose;
use super::sys::{self, Resume, Tid};
use super::task::{Awaited, Task};
use crate::target::{End, SpaceId, Stop, ThreadId, Unfollowed};

/// How many files we may need besides the one that each space keeps open.
const SPARE_FILES: u64 = 64;
const SANITIZERS: [&str; 3] = ["libasan", "liblsan", "libclang_rt."];
const LEAK_CHECKS: [&str; 2] = ["__lsan_do_leak_check", "__lsan_do_recoverable_leak_check"];
const NOT_TRACEABLE: &str =
    "cannot do its work while it is traced, so nothing that it started was verified";
const CLOSED: &str =
    "changed its user or ceased to be dumpable, so nothing that it started was verified";

/// A file's device, its inode, and when it was last changed.
pub(super) type Version = (u64, u64, i64, i64);

fn version_of(image: &Image) -> Option<Version> {
    let file = fs::metadata(&image.module.image).ok()?;
    Some((file.dev(), file.ino(), file.ctime(), file.ctime_nsec()))
}

impl Task {
    /// Whether it enters the `clone` by which LeakSanitizer starts a tracer for its own threads.
    pub(super) fn starts_own_tracer(&self) -> bool {
        let call = self.registers.get();
        matches!(self.awaited, Some(Awaited::LeakCheck(_)))
            && call.is_entering()
            && call.call_number() == libc::SYS_clone
            && call.call_arguments()[0] & libc::CLONE_UNTRACED as u64 != 0
    }
}

impl PtraceTarget {
    /// In a process with LeakSanitizer, starts to watch the ways to a check for leaks. The one at
    /// the exit has no symbol in a stripped library, so it is known by its system calls.
    /// Says whether the process has it.
    pub(super) fn hook_leak_checks(&mut self, tid: Tid) -> Result<bool> {
        let space = self.space_of(tid)?;
        let mut checks = [None; 2];
        for image in &space.loader.modules {
            if image.module.is_program || image.is_named(&SANITIZERS) {
                image.find_symbols(&LEAK_CHECKS, &mut checks);
            }
        }
        // Of a sanitizer that is linked in, stripping leaves only the section by which it starts first.
        let may_hide_one = |it: &Image| it.module.is_program && it.has_section(".preinit_array");
        if checks.iter().any(Option::is_some) || space.loader.modules.iter().any(may_hide_one) {
            let [exit] = space.loader.runtime_symbols(["exit"]);
            let hooks = checks.map(|it| (it, Purpose::LeakCheck)).into_iter();
            for (address, purpose) in hooks.chain([(exit, Purpose::Exit)]) {
                // Where code cannot be changed, the sanitizer says itself why it cannot check.
                let _ = address.map(|address| space.arm(address, purpose));
            }
        }
        Ok(checks.iter().any(Option::is_some))
    }

    /// A thread can have only one tracer, so the process is let go before that `clone` is made.
    pub(super) fn on_leak_check(&mut self, tid: Tid) -> Result<()> {
        let (task, space) = self.task_and_space(tid)?;
        let Some(Awaited::LeakCheck(status)) = task.awaited.take() else { return self.go_on(tid) };
        task.registers.edit().repeat_call();
        if status.is_none() && !space.ignored {
            let reason = "the process checked itself for leaks, for which it had to be let go";
            self.reports.push_back(Stop::Missed(reason.to_owned()));
        }
        self.let_go_of_process(tid, status)
    }

    /// Why the process cannot be followed into a new library, or if it `forks`, into its child.
    /// That child would inherit breakpoints that nobody could serve.
    pub(super) fn out_of_reach(&mut self, tid: Tid, forks: bool) -> Result<Option<String>> {
        let (process, count) = (self.task(tid)?.process, self.spaces.len());
        let is_closed = File::open(proc::path(tid, "mem"))
            .is_err_and(|error| error.kind() == ErrorKind::PermissionDenied);
        Ok(if is_closed {
            Some(format!(
                "process {process} changed its user or ceased to be dumpable, and had to be let go; \
                 use sudo, or start the container with `--cap-add=SYS_PTRACE`"
            ))
        } else if forks && !sys::allow_files(count as u64 + SPARE_FILES) {
            Some(format!(
                "process {process} had to be let go, since no file could be opened for one more than \
                 {count} processes; raise `ulimit -Hn`"
            ))
        } else {
            None
        })
    }

    /// Lets go a new child whose memory we may not open, as after a `fork` that passed by the C
    /// library. It takes the pages that have breakpoints from their files again.
    pub(super) fn free_closed_child(&mut self, child: Tid) -> Result<()> {
        let (task, space) = self.task_and_space(child)?;
        let call = task.registers.pc().wrapping_sub(SYSTEM_CALL_LENGTH);
        let of_files = |at: &u64| space.loader.modules.iter().any(|it| it.has_code_at(*at));
        let mut pages: Vec<_> = space.sites.keys().copied().filter(of_files).collect();
        pages.iter_mut().for_each(|address| *address -= *address % page_size());
        pages.dedup();
        self.lose_sight(
            child,
            format!("the memory of the child process {child} cannot be opened"),
        )?;
        for page in pages {
            let arguments = [page, page_size(), libc::MADV_DONTNEED as u64, 0, 0, 0];
            self.system_call_at(child, call, libc::SYS_madvise, arguments)?;
        }
        self.space_of(child)?.announced = false;
        self.let_go(child, Resume::Detach)?;
        self.drop_task(child);
        Ok(())
    }

    /// Tells that the process of `tid` is out of reach, and is about to be let go.
    pub(super) fn lose_sight(&mut self, tid: Tid, reason: String) -> Result<()> {
        match self.space_of(tid)?.ignored {
            true => self.note_unfollowed(tid, CLOSED),
            false => self.reports.push_back(Stop::Missed(reason)),
        }
        Ok(())
    }

    pub(super) fn note_unfollowed(&mut self, tid: Tid, why: &'static str) {
        let program = self.program_name(tid).or_else(|| proc::name(tid));
        self.unfollowed.extend(program.map(|program| Unfollowed { program, why }));
    }

    /// Stops watching a space that runs another program than ours.
    pub(super) fn ignore_space(&mut self, id: SpaceId) -> Result<()> {
        let Some(space) = self.spaces.get_mut(&id) else { return Ok(()) };
        space.ignored = true;
        if std::mem::replace(&mut space.was_ignored, true) {
            return Ok(());
        }
        let modules = &space.loader.modules;
        let has_sanitizer = modules.iter().any(|image| image.is_named(&SANITIZERS));
        let version = modules.first().filter(|_| !has_sanitizer).and_then(version_of);
        let is_known = version.is_some_and(|version| self.harmless.contains(&version));
        let is_debugger = !is_known && modules.first().is_some_and(|it| it.imports("ptrace"));
        // So far it has no breakpoint but the loader's.
        if !self.awaits_plugins {
            self.halt(Some(id))?;
            self.restore(id)?;
        }
        if let Some(&tid) = self.tasks_where(|it| it.space == id && it.state.is_stopped()).first() {
            // What it starts must be free for it to trace.
            if self.start_again_if_privileged(tid)? || is_debugger {
                self.note_unfollowed(tid, NOT_TRACEABLE);
                return self.let_go_of_process(tid, None);
            }
            if !is_known && !self.hook_leak_checks(tid)? {
                self.harmless.extend(version);
            }
        }
        self.release_halted()
    }

    /// The same for a process that has only the stopped thread `tid` so far, and for all that it
    /// will start. That thread stays traced, so that the process still ends with the run.
    pub(super) fn ignore_family(&mut self, tid: Tid) -> Result<()> {
        let (task, space) = self.task_and_space(tid)?;
        let (id, is_alone) = (task.space, space.population == 1);
        if !is_alone || !self.launched {
            return self.ignore_space(id);
        }
        let space = self.space_of(tid)?;
        (space.ignored, space.was_ignored) = (true, true);
        space.disarm_all()?;
        self.process_of(tid)?.hides_descendants = true;
        sys::follow_descendants(tid, false)
    }

    /// Linux gives no privileges to a traced program such as `sudo`. None of its own code has run
    /// yet, so it is made to start itself again, which happens once it is let go.
    fn start_again_if_privileged(&mut self, tid: Tid) -> Result<bool> {
        let (Ok(file), facts) = (fs::metadata(proc::path(tid, "exe")), Facts::of(tid)?) else {
            return Ok(false);
        };
        let effective = |key| facts.text(key).split_whitespace().nth(1)?.parse::<u32>().ok();
        let lacks = |bit, id, key| file.mode() & bit != 0 && effective(key) != Some(id);
        if !lacks(libc::S_ISUID, file.uid(), "Uid") && !lacks(libc::S_ISGID, file.gid(), "Gid") {
            return Ok(false);
        }
        let (name, stack) = (proc::auxiliary(tid, libc::AT_EXECFN)?, proc::start_of_stack(tid)?);
        let count = self.space_of(tid)?.memory.word(stack);
        let (Ok(count), Some(instruction)) = (count, self.find_syscall_instruction(tid)?) else {
            return Ok(false);
        };
        let arguments = [name, stack + 8, stack + 8 * (count + 2), 0, 0, 0];
        self.task(tid)?.registers.edit().prepare_call(instruction, libc::SYS_execve, arguments);
        Ok(true)
    }

    /// Restores the process of the stopped thread `tid`, and lets it run on untraced. With a
    /// `status`, that thread is taking it to its exit.
    pub(super) fn let_go_of_process(&mut self, tid: Tid, status: Option<i32>) -> Result<()> {
        let (id, process) = self.task(tid).map(|task| (task.space, task.process))?;
        self.halt(Some(id))?;
        self.restore(id)?;
        let was_verified = self.spaces.get(&id).is_some_and(|it| it.announced && !it.ignored);
        self.spaces.entry(id).and_modify(|space| space.ignored = true);
        for other in self.tasks_where(|task| task.process == process) {
            let is_exiting = other == tid && status.is_some();
            let report = if is_exiting { Stop::ThreadEnded } else { Stop::ThreadKilled };
            self.reports.extend(was_verified.then(|| report(ThreadId(other as u32))));
            if self.task(other)?.state.is_stopped() {
                unless_gone(self.let_go(other, Resume::Detach))?;
                self.drop_task(other);
            }
        }
        if process == self.pid && self.launched {
            self.awaits_first = true;
        } else if process == self.pid {
            self.first_end = Some(status.map_or(End::Detached, End::Exited));
        }
        self.release_halted()
    }
}

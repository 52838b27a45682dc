//! Gives a function a pad, while all threads of its space are halted.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::rc::Rc;

use nix::libc;

use super::super::PtraceTarget;
use super::super::error::{PtraceError, Result};
use super::super::instruction::{Displaced, INT3};
use super::super::memory::PAGE;
use super::super::proc::{self, Facts};
use super::super::remote::has_own_filter;
use super::super::space::{Purpose, Space};
use super::super::sys::Tid;
use super::arena::{self, Arena};
use super::assemble::{self, Assembled, Moving};
use super::flags;
use super::limits::AMPLE;
use super::patches::{Door, LONGEST_DOOR, Pad, Stage, Stretch};
use super::relay::Reach;
use crate::pad::layout::{JUMP_LENGTH, Layout};
use crate::pad::{Function, Lane, Obstacle, Pads, check};

const NO_MEMORY: Obstacle = "the target may not map memory for pads";
const NO_ROOM: Obstacle = "there is no room for a jump at one of its probes";
/// A segment override that does nothing, and moves the rest of a jump on by a byte.
const PREFIX: u8 = 0x2e;

/// Why a pad was not installed.
pub enum Failure {
    Obstacle(Obstacle),
    Target(PtraceError),
}

impl From<Obstacle> for Failure {
    fn from(obstacle: Obstacle) -> Self {
        Self::Obstacle(obstacle)
    }
}

impl From<PtraceError> for Failure {
    fn from(error: PtraceError) -> Self {
        Self::Target(error)
    }
}

fn decode(space: &Space, function: &Function, index: usize) -> Option<Displaced> {
    let instruction = &function.instructions[index];
    let mut code = vec![0; instruction.length as usize];
    space.read(instruction.address, &mut code).ok()?;
    Displaced::decode(instruction.address, &code).filter(|it| it.length() == instruction.length)
}

/// Whether an arena could take what the program needs itself.
fn is_short_of_memory(tid: Tid) -> Result<bool> {
    let number = |text: &str| text.split_whitespace().next()?.parse::<u64>().ok();
    let limits = std::fs::read_to_string(proc::path(tid, "limits")).unwrap_or_default();
    let most = limits.lines().find_map(|line| number(line.strip_prefix("Max address space")?));
    Ok(most.is_some_and(|most| most < AMPLE) || number(Facts::of(tid)?.text("VmLck")) > Some(0))
}

impl PtraceTarget {
    pub(super) fn install_pad(
        &mut self,
        tid: Tid,
        function: &Function,
        lanes: &[Rc<Lane>],
    ) -> Result<(), Failure> {
        self.space_of(tid)?.remove_pad(function.start().0)?;
        if lanes.is_empty() {
            return Ok(());
        }
        if has_own_filter(tid)? {
            return Err("the target has a seccomp filter".into());
        }
        let id = self.task(tid)?.space;
        self.obstacle(id).map_or(Ok(()), Err)?;
        let arena = self.arena(tid)?;
        // Should we die, each thread must find its area as soon as there is a way into the pad.
        self.give_areas(id)?;
        let shared = arena.shared(self.logs.is_timed);
        let mut checks = BTreeMap::new();
        for address in lanes.iter().flat_map(|lane| lane.addresses()).collect::<BTreeSet<_>>() {
            let index = function.index(address.0).ok_or("a probe lies outside its function")?;
            let space = &*self.space_of(tid)?;
            if !flags::are_dead(address.0, |at, code| _ = space.peek(at, code)) {
                return Err("the program needs its flags at one of the probes".into());
            }
            checks.insert(index, Rc::new(check::compile(address, lanes, shared)?));
        }
        match self.place_pad(tid, function, &checks, true) {
            Err(Failure::Obstacle(_)) => self.place_pad(tid, function, &checks, false),
            placed => placed,
        }?;
        for lane in lanes {
            arena.add(lane);
            self.expect_logs_of(lane);
        }
        let pad = self.space_of(tid)?.patches.pads.get_mut(&function.start().0);
        pad.into_iter().for_each(|pad| pad.lanes = lanes.to_vec());
        Ok(())
    }

    fn place_pad(
        &mut self,
        tid: Tid,
        function: &Function,
        checks: &BTreeMap<usize, Rc<check::Check>>,
        pulls_jumps: bool,
    ) -> Result<(), Failure> {
        const IMMOVABLE: Obstacle = "a probed instruction cannot be moved";
        let with_calls = !Facts::of(tid)?.text("x86_Thread_features").contains("shstk");
        let space = &*self.space_of(tid)?;
        let movable = |index: usize| {
            let is_taken = space.patches.moved.contains_key(&function.instructions[index].address);
            let with_calls = with_calls && checks.contains_key(&index);
            decode(space, function, index)
                .filter(|it| !is_taken && assemble::can_copy(it, with_calls))
        };
        let probed = checks.keys().copied().collect();
        let layout = Layout::new(function, probed, &|it| movable(it).is_some(), pulls_jumps)?;
        let mut moving = BTreeMap::<u64, Moving>::new();
        for &index in &layout.moved {
            let instruction = movable(index).ok_or(IMMOVABLE)?;
            let address = function.instructions[index].address;
            moving.insert(address, (instruction, checks.get(&index).cloned()));
        }

        let near = function.start().0;
        let size = Assembled::new(near, &moving).ok_or(IMMOVABLE)?.code.len() as u64;
        let start = self.allocate_scratch(tid, near, true, size.next_multiple_of(32))?;
        let start = start.ok_or(NO_MEMORY)?;
        let pad = Assembled::new(start, &moving).ok_or(IMMOVABLE)?;
        let mut doors = Vec::new();
        for door in layout.doors() {
            doors.push(self.make_door(tid, &layout, door, &pad)?);
        }

        let space = self.space_of(tid)?;
        space.memory.patch(start, &pad.code).map_err(|_| NO_MEMORY)?;
        space.patches.stretches.extend(pad.stretches);
        space.patches.moved.extend(pad.moved);
        let moved = moving.keys().copied().collect();
        space.patches.pads.insert(near, Pad { lanes: Vec::new(), moved });
        if open(space, &moving, doors).is_none() {
            space.remove_pad(near)?;
            return Err("the system does not let the code be changed".into());
        }
        Ok(())
    }

    /// Works out a door, with its address and its code, and writes its relay if it needs one.
    fn make_door(
        &mut self,
        tid: Tid,
        layout: &Layout,
        index: usize,
        pad: &Assembled,
    ) -> Result<(u64, Door, Vec<u8>), Failure> {
        let room: Vec<_> = layout.room(index).take(LONGEST_DOOR as usize).collect();
        let address = room.first().ok_or(NO_ROOM)?.address;
        let own: u64 = room.iter().map(|it| it.length + it.padding).sum();
        let gate = pad.moved.get(&address).ok_or(NO_ROOM)?.gate;
        for length in JUMP_LENGTH..=LONGEST_DOOR {
            let space = self.space_of(tid)?;
            let (end, mut original) = (address + length, vec![0; length as usize]);
            let borrowed = end.min(address + own)..end;
            // Pages are restored one by one if we die, and no thread may then meet half a door.
            if address / PAGE != (end - 1) / PAGE
                || space.read(address, &mut original).is_err()
                || pad.moved.range(borrowed.clone()).next().is_some()
                || space.sites.range(borrowed.clone()).any(|(_, site)| site.is_armed())
            {
                break;
            }
            let given = |at: u64| match borrowed.contains(&at) {
                true => Some(original[(at - address) as usize]),
                false => pad.moved.contains_key(&at).then_some(INT3),
            };
            if (address + 1..end - 4).any(|at| given(at).is_some()) {
                break;
            }
            let reach = Reach { end, fixed: [4, 3, 2, 1].map(|back| given(end - back)) };
            let target = match reach.fixed {
                [None, None, None, None] => Some(gate),
                _ => self.make_relay(tid, &reach, address, gate)?,
            };
            let Some(jump) = target.and_then(|it| assemble::jump(end - JUMP_LENGTH, it)) else {
                continue;
            };
            let mut code = [vec![PREFIX; (length - JUMP_LENGTH) as usize], jump].concat();
            original.truncate((borrowed.start - address) as usize);
            code.truncate(original.len());
            return Ok((address, Door { first_byte: code[0], original, borrowed }, code));
        }
        Err(NO_ROOM.into())
    }

    fn make_relay(&mut self, tid: Tid, reach: &Reach, door: u64, gate: u64) -> Result<Option<u64>> {
        let Some(mappings) = proc::visible_mappings(tid)? else { return Ok(None) };
        let heap = proc::start_of_heap(tid)?;
        let patches = &self.space_of(tid)?.patches;
        let Some(relay) = reach.find(patches, &mappings, heap) else { return Ok(None) };
        let Some(code) = assemble::jump(relay, gate) else { return Ok(None) };
        let page = relay - relay % PAGE;
        if !patches.relay_pages.contains(&page) {
            let protection = (libc::PROT_READ | libc::PROT_EXEC) as u64;
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED_NOREPLACE;
            let arguments = [page, PAGE, protection, flags as u64, u64::MAX, 0];
            if self.succeed(tid, libc::SYS_mmap, arguments)? != Some(page) {
                return Ok(None);
            }
        }
        let space = self.space_of(tid)?;
        space.patches.relay_pages.insert(page);
        let stretch = Stretch { length: JUMP_LENGTH, instruction: door, stage: Stage::Before };
        space.patches.stretches.insert(relay, stretch);
        Ok(space.memory.patch(relay, &code).ok().map(|()| relay))
    }

    /// The space's arena, which is mapped now if it is the first pad.
    fn arena(&mut self, tid: Tid) -> Result<Rc<Arena>, Failure> {
        let (task, space) = self.task_and_space(tid)?;
        if let Some(arena) = &space.patches.arena {
            return Ok(arena.clone());
        }
        let (id, pc) = (task.space, task.registers.get().rip);
        if self.tasks.values().any(|task| task.space == id && task.registers.get().gs_base != 0) {
            return Err("the program uses the `gs` register, which pads need".into());
        }
        if is_short_of_memory(tid)? {
            return Err("the target locks its memory, or has little address space".into());
        }
        let name = self.allocate_scratch(tid, pc, false, 32)?.ok_or(NO_MEMORY)?;
        self.space_of(tid)?.memory.patch(name, b"reqprobe\0").map_err(|_| NO_MEMORY)?;
        let arguments = [name, libc::MFD_CLOEXEC.into(), 0, 0, 0, 0];
        let descriptor = self.succeed(tid, libc::SYS_memfd_create, arguments)?.ok_or(NO_MEMORY)?;
        let arena = self.map_arena(tid, descriptor);
        self.succeed(tid, libc::SYS_close, [descriptor, 0, 0, 0, 0, 0])?;
        let arena = arena?.ok_or(NO_MEMORY)?;
        self.space_of(tid)?.patches.arena = Some(arena.clone());
        self.learn_fault_handlers(tid)?;
        self.hook_limits(tid)?;
        Ok(arena)
    }

    fn map_arena(&mut self, tid: Tid, descriptor: u64) -> Result<Option<Rc<Arena>>> {
        let space = self.task(tid)?.space;
        let size = arena::size_for(self.tasks.values().filter(|it| it.space == space).count());
        let path = proc::path(tid, &format!("fd/{descriptor}"));
        let file = File::options().read(true).write(true).open(path);
        let Some(file) = file.ok().filter(|file| file.set_len(size).is_ok()) else {
            return Ok(None);
        };
        let protection = (libc::PROT_READ | libc::PROT_WRITE) as u64;
        let arguments = [0, size, protection, libc::MAP_SHARED as u64, descriptor, 0];
        let Some(address) = self.succeed(tid, libc::SYS_mmap, arguments)? else { return Ok(None) };
        let arena = Arena::new(&file, address, size, !self.launched).ok();
        let (call, advice) = match arena {
            Some(_) => (libc::SYS_madvise, libc::MADV_DONTDUMP as u64),
            None => (libc::SYS_munmap, 0),
        };
        self.succeed(tid, call, [address, size, advice, 0, 0, 0])?;
        Ok(arena)
    }
}

/// Changes the program's code: first a breakpoint on each moved instruction, then the doors.
fn open(
    space: &mut Space,
    moving: &BTreeMap<u64, Moving>,
    doors: Vec<(u64, Door, Vec<u8>)>,
) -> Option<()> {
    for (&address, (_, check)) in moving {
        space.arm(address, if check.is_some() { Purpose::Checked } else { Purpose::Moved }).ok()?;
    }
    for (address, door, code) in doors {
        space.patches.doors.insert(address, door);
        space.memory.patch(address, &code).ok()?;
    }
    Some(())
}

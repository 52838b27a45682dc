//! The stopped thread, as conditions and evidence see it.

use std::rc::Rc;
use std::time::Duration;

use reqprobe_probes::address::{Address, LoadBias};
use reqprobe_probes::binary::{self, CallerFrame, StackFrame};
use reqprobe_probes::isa::{self, Destination, Flow, Instruction};
use reqprobe_probes::machine::{Machine, ReadError, Register};
use reqprobe_probes::pad::{MOST_FRAMES, Readings};
use reqprobe_probes::plan::Context;
use reqprobe_probes::target::{CallError, SpaceId, Stopped, Target, Thread, ThreadId};
use reqprobe_probes::watch::{Event, Loaded};
use reqprobe_requirements::monitor::{Reading, Time};
use reqprobe_requirements::report;

use super::data::Overlay;

/// How many words of memory one stop remembers.
const MOST_RECENT: usize = 16;

/// How long a query may run in the target.
const QUERY_LIMIT: Duration = Duration::from_secs(2);

/// How much a function may keep below its stack pointer, on any architecture.
const RED_ZONE: i64 = 128;

pub(super) struct Frame<'a> {
    thread: Stopped<'a>,
    pub bias: LoadBias,
    modules: &'a [Loaded],
    /// The lowest address of what was put on the stack for queries.
    reserved: Option<Address>,
    /// The queries that gave no answer here, and why. Running one again could only do more harm.
    cut_off: Vec<(Address, String)>,
    /// Read once, so that all conditions at this stop see the same time.
    pub time: Option<Option<Time>>,
    /// Which reading `$time` gives, and whether anything has asked for it since that was chosen.
    reading: (Reading, bool),
    /// The test that the thread works for.
    pub test: Option<Rc<str>>,
    /// Whether a `when` has been false here, so that the execution is not the verification's concern.
    pub is_turned_away: bool,
    pub overlay: Overlay,
    /// If the thread has gone on, what a pad has logged in its place.
    pub logged: Option<Readings<'a>>,
    /// The first words that were read, with their addresses and sizes. All checks of a node tend to read the same few.
    recent: Vec<(Address, usize, [u8; 8])>,
    /// Whether those are kept, which they are not where the overlay changes.
    remembers: bool,
}

impl<'a> Frame<'a> {
    pub fn at(Event { target, thread, bias, modules, .. }: Event<'a>) -> Self {
        Self { remembers: true, ..Self::in_module(target, thread, bias, modules) }
    }

    /// A thread that stands anywhere.
    pub fn outside_node(target: &'a mut dyn Target, thread: Thread, modules: &'a [Loaded]) -> Self {
        let pc = target.register(thread.id, Register::PC).map(|pc| Address(pc as u64));
        let bias = pc
            .ok()
            .and_then(|pc| Loaded::holding(modules, pc))
            .map(|module| module.bias)
            .unwrap_or_default();
        Self::in_module(target, thread, bias, modules)
    }

    /// A thread, as the conditions of the module with this bias see it.
    pub fn in_module(
        target: &'a mut dyn Target,
        thread: Thread,
        bias: LoadBias,
        modules: &'a [Loaded],
    ) -> Self {
        Self {
            thread: Stopped { target, thread },
            bias,
            modules,
            reserved: None,
            cut_off: Vec::new(),
            time: None,
            reading: (Reading::Most, false),
            test: None,
            is_turned_away: false,
            overlay: Overlay::default(),
            logged: None,
            recent: Vec::new(),
            remembers: false,
        }
    }

    pub fn clock(&mut self) -> Option<Time> {
        let read = || self.thread.target.clock().map(|it| Time { least: it.least, most: it.most });
        *self.time.get_or_insert_with(read)
    }

    /// Runs `work` with that reading as `$time`, and also says whether it has looked at that.
    pub fn by_reading<T>(
        &mut self,
        reading: Reading,
        work: impl FnOnce(&mut Self) -> T,
    ) -> (T, bool) {
        self.reading = (reading, false);
        let outcome = work(self);
        (outcome, std::mem::replace(&mut self.reading, (Reading::Most, false)).1)
    }

    pub fn write(&mut self, address: Address, bytes: &[u8]) -> Result<(), String> {
        self.recent.clear();
        self.thread
            .target
            .write(self.thread.thread.space, address, bytes)
            .map_err(|error| error.to_string())
    }

    /// Gives a register new bits, and returns its old ones.
    pub fn replace(&mut self, register: Register, bits: u128) -> Result<u128, String> {
        let Stopped { target, thread } = &mut self.thread;
        let old = target.register(thread.id, register).map_err(|error| error.to_string())?;
        target.set_register(thread.id, register, bits).map_err(|error| error.to_string())?;
        Ok(old)
    }

    pub fn target(&mut self) -> &mut dyn Target {
        self.thread.target
    }

    pub fn space(&self) -> SpaceId {
        self.thread.thread.space
    }

    pub fn thread_id(&self) -> ThreadId {
        self.thread.thread.id
    }

    pub fn thread_label(&mut self) -> String {
        let id = self.thread.thread.id.0;
        // Reports put "thread" before the label, and that is also a chip's name for thread mode.
        let name = self.thread_name().ok().filter(|name| name != "thread");
        name.map_or_else(|| id.to_string(), |name| format!("{name} ({id})"))
    }

    /// On a chip, the handler or the task that runs.
    pub fn task(&mut self) -> Option<String> {
        self.thread.target.halts()?;
        self.thread_name().ok().filter(|name| name != "thread")
    }

    pub fn modules(&self) -> &'a [Loaded] {
        self.modules
    }

    /// The calls that led here, innermost first.
    pub fn stack(&mut self) -> Vec<StackFrame> {
        let modules = self.modules;
        let module_at = |address| {
            Loaded::holding(modules, address).map(|module| (&*module.binary, module.bias))
        };
        if let Some(logged) = &self.logged {
            return binary::frames_of(logged.callers(), &module_at, MOST_FRAMES);
        }
        binary::backtrace(&mut self.thread, &module_at, MOST_FRAMES)
    }

    pub fn backtrace(&mut self) -> Vec<report::Frame> {
        described(self.stack())
    }

    fn stack_pointer(&mut self) -> Result<(Register, Address), String> {
        let isa = self.modules.first().and_then(|module| isa::of(module.binary.architecture()));
        let register = isa.ok_or("the target's instruction set is not known")?.stack_pointer();
        Ok((register, Address(self.register(register).map_err(|error| error.to_string())? as u64)))
    }

    /// The physical frame `depth` above this one.
    fn caller(&mut self, depth: usize) -> Option<CallerFrame> {
        let pc = Address(self.register(Register::PC).ok()? as u64);
        let module = Loaded::holding(self.modules, pc)?;
        let mut frame =
            module.binary.unwind(&mut self.thread, module.bias.in_file(pc), false).ok()?;
        for _ in 1..depth {
            let module = Loaded::holding(self.modules, frame.pc)?;
            let pc = module.bias.in_file(frame.pc);
            let next = module
                .binary
                .unwind(&mut frame.on(&mut self.thread), pc, !frame.interrupted)
                .ok()?;
            frame = next;
        }
        Some(frame)
    }
}

/// A stack as reports show it.
pub(super) fn described(stack: Vec<StackFrame>) -> Vec<report::Frame> {
    let describe = |frame: StackFrame| report::Frame {
        function: frame.function.unwrap_or_else(|| frame.address.to_string()),
        file: frame.location.as_ref().map(|location| location.file.path.display().to_string()),
        line: frame.location.map(|location| location.line),
    };
    let mut frames: Vec<_> = stack.into_iter().map(describe).collect();
    // What calls `main` is the same in every program.
    if let Some(main) =
        frames.iter().rposition(|frame| frame.file.is_some() && is_main(&frame.function))
    {
        frames.truncate(main + 1);
    }
    frames
}

/// Whether the call that returns to `return_address` may have gone to an optimised function that does not hold `pc`.
pub(super) fn is_tail_called(
    modules: &[Loaded],
    caller: &Loaded,
    return_address: Address,
    pc: Address,
) -> bool {
    let (binary, end) = (&caller.binary, caller.bias.in_file(return_address));
    let destination = binary.architecture().abi().call_lengths.iter().find_map(|length| {
        let call = end.offset(-length)..end;
        match isa::of(binary.architecture())?.decode(&**binary, &[call]).ok()?.as_slice() {
            [
                Instruction {
                    flow: Flow::Call(Destination::Direct(to) | Destination::Slot(to)),
                    ..
                },
            ] => Some(*to),
            _ => None,
        }
    });
    let optimised = |module: &Loaded, address: Address| {
        // The system's libraries choose among their functions by jumps, but hide no caller of the program's.
        let binary = Some(&module.binary).filter(|it| !it.is_of_system())?;
        let function = binary.function_at(module.bias.in_file(address))?;
        let function = module.binary.die(function.die).filter(|it| it.is_optimised())?;
        Some(function.contains(module.bias.in_file(pc)))
    };
    let imported = |name| {
        modules.iter().find_map(|it| Some((it, it.bias.loaded(it.binary.symbol(name)?.address))))
    };
    let callee = destination.and_then(|to| match binary.import_name(to) {
        Some(name) => imported(name),
        None => binary
            .symbol_at(to)
            .is_none_or(|it| it.kind != binary::SymbolKind::Data)
            .then(|| (caller, caller.bias.loaded(to))),
    });
    match callee {
        Some((module, entry)) => optimised(module, entry) == Some(false),
        // A pointer may have led anywhere.
        None => Loaded::holding(modules, pc).is_some_and(|it| optimised(it, pc).is_some()),
    }
}

/// `main`, or Rust's `crate::main`.
pub(super) fn is_main(function: &str) -> bool {
    function
        .strip_suffix("main")
        .is_some_and(|path| path.is_empty() || path.find("::") == path.len().checked_sub(2))
}

impl Machine for Frame<'_> {
    fn register(&mut self, register: Register) -> Result<u128, ReadError> {
        self.overlay.vouch_for(register)?;
        match &mut self.logged {
            Some(logged) => logged.register(register),
            None => self.thread.register(register),
        }
    }

    fn read(&mut self, address: Address, buffer: &mut [u8]) -> Result<(), ReadError> {
        if let Some(logged) = &mut self.logged {
            return logged.read(address, buffer);
        }
        let size = buffer.len();
        if let Some((.., word)) = self.recent.iter().find(|it| (it.0, it.1) == (address, size)) {
            buffer.copy_from_slice(&word[..size]);
            return Ok(());
        }
        self.overlay.read(&mut self.thread, address, buffer, false)?;
        let mut word = [0; 8];
        if self.remembers && size <= word.len() && self.recent.len() < MOST_RECENT {
            word[..size].copy_from_slice(buffer);
            self.recent.push((address, size, word));
        }
        Ok(())
    }

    fn read_named(&mut self, address: Address, buffer: &mut [u8]) -> Result<(), ReadError> {
        match &mut self.logged {
            Some(logged) => logged.read(address, buffer),
            None => self.overlay.read(&mut self.thread, address, buffer, true),
        }
    }
}

impl Context for Frame<'_> {
    fn bias(&self) -> LoadBias {
        self.bias
    }

    fn thread_local(&mut self, offset: u64) -> Result<Address, String> {
        if let Some(logged) = &mut self.logged {
            return logged.thread_local(offset).map_err(|error| error.to_string());
        }
        self.thread
            .target
            .thread_local(self.thread.thread, self.bias, offset)
            .map_err(|error| error.to_string())
    }

    fn thread_name(&mut self) -> Result<String, String> {
        self.overlay.vouch_for(Register::FLAGS).map_err(|error| error.to_string())?;
        if self.logged.is_some() {
            return Err("the thread has gone on, and may have another name by now".to_owned());
        }
        let name = self.thread.target.thread_name(self.thread.thread.id);
        name.ok_or_else(|| "the thread has no name".to_owned())
    }

    fn is_copy_of(&mut self, thread: u32) -> Result<bool, String> {
        let (processes, own) = (self.thread.target.processes(), self.thread.thread.id);
        processes.and_then(|it| it.is_copy_of(own, ThreadId(thread))).ok_or_else(|| {
            format!(
                "the lock names thread {thread} as its owner, which this one may be forked from"
            )
        })
    }

    fn time(&mut self) -> Result<Duration, String> {
        self.reading.1 = true;
        let time = self.clock().ok_or_else(|| {
            let why = self.thread.target.why_no_clock().map(|why| format!(": {why}"));
            format!("the target has no clock{}", why.unwrap_or_default())
        })?;
        Ok(time.by(self.reading.0))
    }

    fn caller_name(&mut self) -> Result<String, String> {
        let caller = self
            .caller(1)
            .filter(|caller| !caller.interrupted)
            .ok_or("the calling frame cannot be found")?;
        let call = caller.pc.offset(-1);
        let module = Loaded::holding(self.modules, call).ok_or("the caller is in no known file")?;
        let pc = Address(self.register(Register::PC).map_err(|error| error.to_string())? as u64);
        if is_tail_called(self.modules, module, caller.pc, pc) {
            return Err("the caller may have left no frame: it made a tail call".to_owned());
        }
        module
            .binary
            .function_name_at(module.bias.in_file(call))
            .ok_or_else(|| "the caller has no name".to_owned())
    }

    fn caller_register(&mut self, depth: usize, register: Register) -> Result<u128, ReadError> {
        self.caller(depth)
            .ok_or(ReadError::Register(register))?
            .on(&mut self.thread)
            .register(register)
    }

    fn call(
        &mut self,
        function: Address,
        arguments: &[(Register, u128)],
        results: &[Register],
    ) -> Result<Vec<u128>, String> {
        if let Some((_, why)) = self.cut_off.iter().find(|(earlier, _)| *earlier == function) {
            return Err(why.clone());
        }
        self.recent.clear();
        let (pointer, home) = self.stack_pointer()?;
        let (target, thread) = (&mut *self.thread.target, self.thread.thread.id);
        let mut call_below = |reserved: Address| {
            target.set_register(thread, pointer, reserved.0.into())?;
            let answer = target.call(thread, function, arguments, results, QUERY_LIMIT);
            target.set_register(thread, pointer, home.0.into())?;
            answer
        };
        call_below(self.reserved.unwrap_or(home)).map_err(|error| match error {
            CallError::Target(error) => error.to_string(),
            error => {
                let why = error.to_string();
                self.cut_off.push((function, why.clone()));
                why
            }
        })
    }

    fn function(&mut self, symbol: &str) -> Option<Address> {
        self.modules.iter().find_map(|module| {
            let found = module.binary.symbol(symbol)?;
            (found.global && found.kind == binary::SymbolKind::Function)
                .then(|| module.bias.loaded(found.address))
        })
    }

    fn reserve(&mut self, bytes: &[u8]) -> Result<Address, String> {
        let top = self.reserved.unwrap_or(self.stack_pointer()?.1.offset(-RED_ZONE));
        let start = Address(top.0.saturating_sub(bytes.len() as u64) & !15);
        self.write(start, bytes)?;
        Ok(*self.reserved.insert(start))
    }
}

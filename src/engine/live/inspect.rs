//! Looks into a paused target: its threads, frames and variables.

use std::rc::Rc;
use std::time::Duration;

use reqprobe_channel::{Pause, Variable};
use reqprobe_probes::address::{Address, FileAddress, LoadBias};
use reqprobe_probes::binary::{self, StackFrame};
use reqprobe_probes::machine::{Machine, ReadError, Register};
use reqprobe_probes::plan::Context;
use reqprobe_probes::target::{Stopped, Target, Thread};
use reqprobe_probes::watch::Loaded;
use reqprobe_requirements::Diagnostic;
use reqprobe_requirements::condition::{self, Condition};
use reqprobe_requirements::report;

use super::Live;
use super::frame_state::FrameState;
use crate::bind::Image;
use crate::bind::condition::{Environment, Saved};
use crate::engine::Engine;
use crate::engine::frame::{Frame, is_main};

const MAX_FRAMES: usize = 64;

const NO_ENVIRONMENT: Environment = Environment { requirement: "", variables: &[] };

/// The frame that is looked at.
pub(crate) struct View {
    thread: Thread,
    /// How many physical frames lie below it.
    depth: usize,
    image: Rc<Image>,
    bias: LoadBias,
    address: FileAddress,
    /// A register that is to read as it did before the epilogue.
    restored: Option<(Register, u128)>,
}

impl View {
    /// Looks at one frame of `threads[index]`: by default the innermost whose source is at hand.
    pub fn open(
        engine: &Engine,
        target: &mut dyn Target,
        threads: &[Thread],
        index: usize,
        frame: Option<usize>,
    ) -> Option<(Self, Pause)> {
        let thread = *threads.get(index)?;
        let (modules, main) = (engine.watcher.modules(thread.space), &engine.program.main);
        let stack = stack_of(target, thread, modules);
        let frames: Vec<_> = stack.iter().map(|frame| describe(frame, main)).collect();
        let has_source = |frame: &report::Frame| {
            frame.file.as_ref().is_some_and(|file| std::path::Path::new(file).is_file())
        };
        let frame = frame
            .filter(|&frame| frame < frames.len())
            .or_else(|| frames.iter().position(has_source))
            .unwrap_or(0);
        let depth = stack.iter().take(frame).filter(|below| !below.inlined).count();
        // A return address may belong to the next statement, or even to the next function.
        let inside = stack.get(frame).map(|frame| frame.address.offset(-i64::from(depth > 0)));
        let own = inside.and_then(|inside| {
            let module = Loaded::holding(modules, inside)?;
            module.binary.require_debug_info().ok()?;
            Some((engine.program.images.of(&module.binary)?, module, module.bias.in_file(inside)))
        });
        // Outside known code, the program's globals can still be read.
        let (image, module, address) = own.or_else(|| {
            let module = modules.iter().find(|module| Rc::ptr_eq(&module.binary, &main.binary))?;
            Some((main, module, main.binary.entry()))
        })?;
        let (binary, keeps_stack) = (&image.binary, target.halts().is_none());
        let frame_state = match depth {
            0 => FrameState::of(binary, address, &mut Stopped { target, thread }, keeps_stack),
            _ => FrameState::Sound,
        };
        let (address, restored) = match frame_state {
            FrameState::Sound => (address, None),
            FrameState::Leaving { body, register, value } => (body, Some((register, value))),
            FrameState::Frameless => (binary.entry(), None),
        };
        let view =
            Self { thread, depth, image: image.clone(), bias: module.bias, address, restored };
        let variables = view.variables(engine, target);
        let label =
            |&thread: &Thread| Frame::in_module(target, thread, view.bias, &[]).thread_label();
        let pause = Pause {
            threads: threads.iter().map(label).collect(),
            thread: index,
            frames,
            frame,
            variables,
            ..Pause::default()
        };
        Some((view, pause))
    }

    /// With what pointers lead to, except on a machine, where a read may change a peripheral.
    fn variables(&self, engine: &Engine, target: &mut dyn Target) -> Vec<Variable> {
        let (binder, follows) = (&self.image.binder, target.halts().is_none());
        let context = &mut self.context(engine, target);
        let variables = binder.variables_at(self.address, context);
        let mut pointee = |name: &str| {
            let condition = Condition::parse_text(&format!("*{name}"), Default::default()).ok()?;
            let bound = binder.bind_at(&condition, self.address, &NO_ENVIRONMENT).ok()?;
            Some(bound.show(0, &Saved::default(), context, &[]))
        };
        let describe = |(name, type_name, mut value): (String, String, String)| {
            if follows && type_name.contains('*') && value.starts_with("0x") {
                value.extend(pointee(&name).map(|pointee| format!(" → {pointee}")));
            }
            Variable { name, type_name, value }
        };
        variables.into_iter().map(describe).collect()
    }

    pub fn complete(&self, text: &str) -> Vec<String> {
        self.image.binder.complete(text, self.address)
    }

    pub fn evaluate(
        &self,
        text: &str,
        live: &Live,
        engine: &Engine,
        target: &mut dyn Target,
    ) -> Result<String, Diagnostic> {
        let listed = live.files.iter().flat_map(|file| &file.queries);
        let queries: Vec<_> = listed.map(|query| query.value.clone()).collect();
        let context = condition::Context { queries: &queries, ..Default::default() };
        let condition = Condition::parse_text(text, context)?;
        if condition.has_query() && !live.options.allow_changes {
            let fault = "this would call a function in a target that reqprobe did not start";
            return Err(Diagnostic::error(fault).help("pass --allow-changes if that is safe"));
        }
        match self.image.binder.bind_at(&condition, self.address, &NO_ENVIRONMENT) {
            Ok(bound) => {
                Ok(bound.show(0, &Saved::default(), &mut self.context(engine, target), &[]))
            }
            Err(mistakes) => Err(match mistakes.into_iter().next() {
                Some(first) => Diagnostic::error(first.message)
                    .at(&condition.span_of(first.span))
                    .maybe_help(first.help),
                None => Diagnostic::error("this cannot be evaluated here"),
            }),
        }
    }

    fn context<'a>(&self, engine: &'a Engine, target: &'a mut dyn Target) -> Above<'a> {
        let modules = engine.watcher.modules(self.thread.space);
        Above {
            innermost: Frame::in_module(target, self.thread, self.bias, modules),
            depth: self.depth,
            restored: self.restored,
        }
    }
}

fn stack_of(target: &mut dyn Target, thread: Thread, modules: &[Loaded]) -> Vec<StackFrame> {
    let module_at =
        |address| Loaded::holding(modules, address).map(|module| (&*module.binary, module.bias));
    let mut stack = binary::backtrace(&mut Stopped { target, thread }, &module_at, MAX_FRAMES);
    let main = stack.iter().rposition(|frame| {
        frame.location.is_some() && frame.function.as_deref().is_some_and(is_main)
    });
    let starts_thread = |name: &String| name.contains("__rust_begin_short_backtrace");
    let start = stack.iter().position(|frame| frame.function.as_ref().is_some_and(starts_thread));
    // What starts a program or a thread is the same everywhere.
    stack.truncate(main.map(|main| main + 1).or(start).unwrap_or(MAX_FRAMES).max(1));
    stack
}

fn describe(frame: &StackFrame, image: &Image) -> report::Frame {
    let location = frame.location.as_ref();
    report::Frame {
        function: frame.function.clone().unwrap_or_else(|| frame.address.to_string()),
        file: location.map(|at| image.placer.source_path(&at.file.path).display().to_string()),
        line: location.map(|at| at.line),
    }
}

/// The frame that lies `depth` above a thread's innermost.
struct Above<'a> {
    innermost: Frame<'a>,
    depth: usize,
    restored: Option<(Register, u128)>,
}

impl Above<'_> {
    fn may_use_stack(&self) -> Result<(), String> {
        match self.restored {
            Some(_) => {
                Err("a call would overwrite the locals of the function that returns".to_owned())
            }
            None => Ok(()),
        }
    }
}

impl Machine for Above<'_> {
    fn register(&mut self, register: Register) -> Result<u128, ReadError> {
        match (self.depth, self.restored) {
            (_, Some((restored, value))) if restored == register => Ok(value),
            (0, _) => self.innermost.register(register),
            (depth, _) => self.innermost.caller_register(depth, register),
        }
    }

    fn read(&mut self, address: Address, buffer: &mut [u8]) -> Result<(), ReadError> {
        self.innermost.read(address, buffer)
    }

    fn read_named(&mut self, address: Address, buffer: &mut [u8]) -> Result<(), ReadError> {
        self.innermost.read_named(address, buffer)
    }
}

impl Context for Above<'_> {
    fn bias(&self) -> LoadBias {
        self.innermost.bias()
    }

    fn thread_local(&mut self, offset: u64) -> Result<Address, String> {
        self.innermost.thread_local(offset)
    }

    fn thread_name(&mut self) -> Result<String, String> {
        self.innermost.thread_name()
    }

    fn is_copy_of(&mut self, thread: u32) -> Result<bool, String> {
        self.innermost.is_copy_of(thread)
    }

    fn time(&mut self) -> Result<Duration, String> {
        self.innermost.time()
    }

    fn caller_name(&mut self) -> Result<String, String> {
        match self.depth {
            0 => self.innermost.caller_name(),
            _ => Err("`$caller` is known only in the innermost frame".to_owned()),
        }
    }

    fn caller_register(&mut self, depth: usize, register: Register) -> Result<u128, ReadError> {
        self.innermost.caller_register(self.depth + depth, register)
    }

    fn call(
        &mut self,
        function: Address,
        arguments: &[(Register, u128)],
        results: &[Register],
    ) -> Result<Vec<u128>, String> {
        self.may_use_stack()?;
        self.innermost.call(function, arguments, results)
    }

    fn reserve(&mut self, bytes: &[u8]) -> Result<Address, String> {
        self.may_use_stack()?;
        self.innermost.reserve(bytes)
    }
}

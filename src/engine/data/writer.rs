//! Who has made a write.

use reqprobe_probes::address::Address;
use reqprobe_probes::binary::{StackFrame, short_name};
use reqprobe_probes::watch::Loaded;

use crate::engine::frame::{Frame, is_tail_called};

const UNCLEAR: &str =
    "the core halts a few instructions after a write, and which of them made it cannot be told";
/// Firmware and static programs have these among their own code, under names such as `__aeabi_memclr4`.
const MEMORY_ROUTINES: [&str; 8] =
    ["memcpy", "memmove", "memset", "memclr", "strcpy", "strncpy", "strcat", "strncat"];

/// The calls that led to a write, innermost first.
pub(super) struct Writer {
    pub stack: Vec<StackFrame>,
    /// The index of the innermost one in the program's own code, which is to blame for what a
    /// library does for it.
    pub own: usize,
    pub name: Result<String, String>,
}

impl Writer {
    /// Unless `is_whole`, the stack ends as soon as the writer is known.
    pub fn find(frame: &mut Frame, instruction: Option<Address>, is_whole: bool) -> Self {
        let modules = frame.modules();
        let module = |frame: &StackFrame| Loaded::holding(modules, frame.address);
        let Some(instruction) = instruction else {
            return Self { stack: frame.stack(), own: 0, name: Err(UNCLEAR.to_owned()) };
        };
        let at_store = Loaded::holding(modules, instruction)
            .map(|it| it.binary.frames_at(instruction, it.bias));
        let mut stack = at_store.unwrap_or_default();
        let is_own = |frame: &StackFrame| module(frame).is_none_or(|it| !is_of_library(it, frame));
        if is_whole || !stack.iter().any(is_own) {
            // A core that halts late may have returned from the writer, or called another function.
            let (mut now, host) = (frame.stack(), stack.last().map(|it| (&it.function, it.die)));
            let mut hosts = now.iter().enumerate().filter(|(_, it)| !it.inlined).take(2);
            let same = hosts.find(|(_, it)| Some((&it.function, it.die)) == host).map(|it| it.0);
            stack.extend(now.drain(same.map_or(0, |index| index + 1)..));
        }
        let own = stack.iter().position(is_own).unwrap_or(0);
        let has_left_no_frame = stack[..stack.len().min(own + 1)].windows(2).any(|pair| {
            let (callee, caller) = (&pair[0], &pair[1]);
            !callee.inlined
                && module(caller).is_some_and(|it| {
                    is_own(caller) && is_tail_called(modules, it, caller.address, callee.address)
                })
        });
        let name = stack.get(own).and_then(|frame| name_of(module(frame)?, frame));
        let name = match name {
            _ if has_left_no_frame => {
                Err("the writer has left no frame: it made a tail call".to_owned())
            }
            name => name.ok_or_else(|| "the code that wrote has no name".to_owned()),
        };
        Self { stack, own, name }
    }
}

fn name_of(module: &Loaded, frame: &StackFrame) -> Option<String> {
    let described = frame.die.and_then(|die| module.binary.die(die)?.source_name());
    described.or(frame.function.as_deref().map(short_name)).map(str::to_owned)
}

fn is_of_library(module: &Loaded, frame: &StackFrame) -> bool {
    let is_routine = |name: String| {
        let bare = name.trim_start_matches('_').trim_start_matches("aeabi_");
        let is_variant = |rest: &str| rest.is_empty() || name.starts_with('_');
        MEMORY_ROUTINES.iter().any(|routine| bare.strip_prefix(routine).is_some_and(is_variant))
    };
    module.binary.is_of_system()
        || frame.die.and_then(|die| module.binary.die(die)).is_some_and(|die| die.is_standard())
        || name_of(module, frame).is_some_and(is_routine)
}

//! Finds out where an exception, a panic or a `longjmp` will arrive, before it does.

use super::Loaded;
use crate::address::Address;
use crate::architecture::{Architecture, Linux};
use crate::machine::{Machine, ReadError, Register};

/// A function of the language's runtime that every non-local exit goes through.
#[derive(Clone, Copy)]
pub(super) enum Hook {
    /// The personality routine hands each landing pad to `_Unwind_SetIP`.
    SetIp,
    LongJump,
    /// glibc unwinds a thread that is cancelled or calls `pthread_exit`, up to the `jmp_buf` of its
    /// next clean-up handler or of its start.
    EndThread,
    /// Starts an exception in an unwinder that has no `_Unwind_SetIP`, as ARM's has not.
    Raise,
    /// Goes on with a coroutine, which another thread may have left.
    Switch,
}

const SWITCHES: [&str; 3] = ["swapcontext", "setcontext", "jump_fcontext"];
/// How many frames of a `longjmp` are followed.
const MOST_FRAMES: usize = 1 << 20;

const LONG_JUMPS: [&str; 4] = ["longjmp", "_longjmp", "siglongjmp", "__longjmp_chk"];

/// A non-local exit that is under way.
#[derive(Clone)]
pub(super) struct Landing {
    pub address: Address,
    /// The stack pointer when it began: every frame that it abandons lies above.
    pub from: Address,
    /// Of a `longjmp`: the frames that led to it, if they can be told. It may land in none of them.
    pub callers: Option<Vec<Address>>,
}

pub(super) fn hooks(module: &Loaded) -> Vec<(Address, Hook)> {
    let hook = |name, hook| Some((module.bias.loaded(module.binary.symbol(name)?.address), hook));
    // A sanitizer's `_Unwind_RaiseException` only passes the call on to the unwinder's.
    let is_unwinder = module.binary.symbol("__interceptor__Unwind_RaiseException").is_none();
    let raise = hook("_Unwind_RaiseException", Hook::Raise).filter(|_| is_unwinder);
    let exceptions = hook("_Unwind_SetIP", Hook::SetIp).or(raise);
    let jumps = LONG_JUMPS.into_iter().filter_map(|name| hook(name, Hook::LongJump));
    let switches = SWITCHES.into_iter().filter_map(|name| hook(name, Hook::Switch));
    let is_hosted = !module.binary.architecture().is_firmware();
    let ends = hook("_Unwind_ForcedUnwind", Hook::EndThread).filter(|_| is_hosted);
    jumps.chain(switches).chain(exceptions).chain(ends).collect()
}

/// Where control will arrive, for a thread that stands at the hook. `None` if that cannot be told.
pub(super) fn landing(
    hook: Hook,
    architecture: Architecture,
    machine: &mut dyn Machine,
    modules: &[Loaded],
) -> Result<Option<Landing>, ReadError> {
    let abi = architecture.abi();
    let from = Address(machine.register(abi.stack_pointer)? as u64);
    let candidates = match hook {
        Hook::SetIp => vec![machine.register(abi.arguments[1])? as u64],
        Hook::LongJump | Hook::EndThread => {
            let position = if matches!(hook, Hook::LongJump) { 0 } else { 2 };
            let buffer = Address(machine.register(abi.arguments[position])? as u64);
            jump_targets(architecture, machine, buffer, modules)?
        }
        Hook::Raise | Hook::Switch => Vec::new(),
    };
    let callers = (matches!(hook, Hook::LongJump) && !architecture.is_firmware())
        .then(|| callers(machine, modules))
        .filter(|frames| frames.len() > 1);
    let mut addresses = candidates.into_iter().map(Address);
    Ok(addresses
        .find(|&address| Loaded::holding(modules, address).is_some())
        .map(|address| Landing { address, from, callers }))
}

fn callers(machine: &mut dyn Machine, modules: &[Loaded]) -> Vec<Address> {
    let innermost = machine.register(Register::PC).ok().and_then(|pc| {
        let Loaded { binary, bias } = Loaded::holding(modules, Address(pc as u64))?;
        binary.unwind(machine, bias.in_file(Address(pc as u64)), false).ok()
    });
    let frames = std::iter::successors(innermost, |frame| {
        let Some(Loaded { binary, bias }) = Loaded::holding(modules, frame.pc) else {
            return frame.behind_signal(machine);
        };
        binary.unwind(&mut frame.on(machine), bias.in_file(frame.pc), !frame.interrupted).ok()
    });
    frames.take(MOST_FRAMES).map(|frame| frame.callee_frame).collect()
}

/// What a `jmp_buf` may mean, under each C library's layout.
fn jump_targets(
    architecture: Architecture,
    machine: &mut dyn Machine,
    buffer: Address,
    modules: &[Loaded],
) -> Result<Vec<u64>, ReadError> {
    match architecture {
        Architecture::X86_64 => {
            // musl saves the address as it is; glibc mixes in a guard from the thread's control block.
            let saved = u64::from_le_bytes(read(machine, buffer.offset(56))?);
            let control_block = Address(machine.register(Linux::X86_64.thread_pointer)? as u64);
            let guard = u64::from_le_bytes(read(machine, control_block.offset(0x30))?);
            Ok(vec![saved.rotate_right(17) ^ guard, saved])
        }
        Architecture::Aarch64 => {
            // musl saves the link register as it is; glibc mixes in a guard that the loader keeps.
            let saved = u64::from_le_bytes(read(machine, buffer.offset(88))?);
            let guard =
                ["__pointer_chk_guard", "__pointer_chk_guard_local"].iter().find_map(|name| {
                    modules
                        .iter()
                        .find_map(|it| Some(it.bias.loaded(it.binary.symbol(name)?.address)))
                });
            let guard =
                guard.map(|at| read(machine, at)).transpose()?.map_or(0, u64::from_le_bytes);
            Ok([saved ^ guard, saved].map(|it| architecture.without_signature(it, machine)).into())
        }
        // newlib and picolibc save r4 to r11, sp and lr.
        Architecture::Arm => {
            Ok(vec![u64::from(u32::from_le_bytes(read(machine, buffer.offset(36))?) & !1)])
        }
    }
}

fn read<const SIZE: usize>(
    machine: &mut dyn Machine,
    address: Address,
) -> Result<[u8; SIZE], ReadError> {
    let mut bytes = [0; SIZE];
    machine.read(address, &mut bytes)?;
    Ok(bytes)
}

//! The [rescue code](crate::target::ptrace::rescue::code) of AArch64.

use std::arch::global_asm;

use nix::libc;

use super::registers::General;
use super::{LINUX, NT_PRFPREG, VECTORS, words};
use crate::machine::Register;
use crate::target::ptrace::error::Result;
use crate::target::ptrace::rescue::code::{
    MADV_DONTNEED_LOCKED, OWN_ACTION, PAGE_SIZE, PAGES, RESTORER, SIZE,
};
use crate::target::ptrace::sys::Tid;

/// Room for the code of a system call.
pub const SYSTEM_CALL: u64 = 4096;

// `MADV_DONTNEED` discards the private copy that our writing made of a page, so the file's page
// is back. A breakpoint leaves the thread on its own address, so the handler then only returns.
global_asm!(
    ".pushsection .rodata",
    ".balign 16",
    ".globl reqprobe_rescue, reqprobe_rescue_end, reqprobe_system_call, reqprobe_system_call_end",
    ".hidden reqprobe_rescue, reqprobe_rescue_end, reqprobe_system_call, reqprobe_system_call_end",
    "reqprobe_rescue:",
    "20: .skip {restorer}",
    // Unwinders know a signal's frame by these very instructions.
    "    mov x8, {sigreturn}",
    "    svc 0",
    "    nop",
    "    nop",
    "    mov x9, x1",
    "    mov x10, x2",
    "    adr x11, 20b",
    "    add x12, x11, {pages}",
    "    mov x8, {madvise}",
    "2:  ldr x13, [x12], 8",
    "    cbz x13, 3f",
    "    mov x0, x13",
    "    ldr x1, [x11, {page_size}]",
    "    mov x2, {discard}",
    "    svc 0",
    "    cbz x0, 2b",
    "    mov x0, x13",
    "    mov x2, {discard_locked}",
    "    svc 0",
    "    b 2b",
    // The list is discarded too, since its pages may one day be mapped for something else.
    "3:  add x0, x11, {pages}",
    "    mov x1, {size} - {pages}",
    "    mov x2, {discard}",
    "    svc 0",
    "    ldr w14, [x9, 8]",
    "    cmp w14, {trapped}",
    "    b.ne 8f",
    // A `brk` that is still there is the program's.
    "    ldr x0, [x10, {pc}]",
    "    ldr w0, [x0]",
    "    lsr w0, w0, 21",
    "    cmp w0, 0x6a1",
    "    b.ne 9f",
    // The signal is the program's own.
    "8:  mov x0, {signal}",
    "    ldr x16, [x11, {own_action}]",
    "    cmp x16, {ignore}",
    "    b.lo 12f",
    "    b.eq 13f",
    "    mov x1, x9",
    "    mov x2, x10",
    "    br x16",
    "13: cmp w14, 0",
    "    b.le 9f",
    "12: add x1, x11, {own_action} + 32",
    "    mov x2, 0",
    "    mov x3, 8",
    "    mov x8, {sigaction}",
    "    svc 0",
    "    mov x8, {gettid}",
    "    svc 0",
    "    mov x1, {signal}",
    "    mov x8, {tkill}",
    "    svc 0",
    "9:  ret",
    "reqprobe_rescue_end:",
    // No register is free for a jump back, so the thread returns as if from a signal.
    "reqprobe_system_call:",
    "    svc 0",
    "    adr x0, 2f - {unread}",
    "    mov sp, x0",
    "    mov x8, {sigreturn}",
    "    svc 0",
    "    .skip 12",
    "2:",
    "reqprobe_system_call_end:",
    ".popsection",
    restorer = const RESTORER,
    pages = const PAGES,
    page_size = const PAGE_SIZE,
    size = const SIZE,
    own_action = const OWN_ACTION,
    unread = const SIGNAL_INFO,
    pc = const LINUX.saved_pc - SIGNAL_INFO,
    signal = const libc::SIGTRAP,
    ignore = const libc::SIG_IGN,
    trapped = const libc::TRAP_BRKPT,
    discard = const libc::MADV_DONTNEED,
    discard_locked = const MADV_DONTNEED_LOCKED,
    madvise = const libc::SYS_madvise,
    gettid = const libc::SYS_gettid,
    tkill = const libc::SYS_tkill,
    sigaction = const libc::SYS_rt_sigaction,
    sigreturn = const libc::SYS_rt_sigreturn,
);

/// The size of the `siginfo_t` with which a signal's frame begins. A return does not read it.
const SIGNAL_INFO: u64 = 128;

/// The words behind the code of a system call, by which it takes the thread back: a `ucontext_t`.
pub fn way_back(tid: Tid, mut saved: General, mask: u64) -> Result<Vec<u64>> {
    /// The header of `struct fpsimd_context`.
    const FPSIMD: u64 = 0x4650_8001 | (VECTORS as u64) << 32;
    /// These flags for the alternate stack are invalid, so Linux leaves that as it is.
    const SAME_STACK: u64 = 0xff;
    let mut context = vec![0, 0, 0, SAME_STACK, 0, mask];
    context.resize((LINUX.saved_sp - SIGNAL_INFO) as usize / 8 - 31, 0);
    let general = (0..=32).map(Register).chain([Register::FLAGS]);
    context.extend(general.filter_map(|register| saved.named(register).copied()));
    let [vectors @ .., state, _] = words::<{ VECTORS / 8 }>(tid, NT_PRFPREG)?;
    context.extend([0, FPSIMD, state].into_iter().chain(vectors).chain([0, 0]));
    Ok(context)
}

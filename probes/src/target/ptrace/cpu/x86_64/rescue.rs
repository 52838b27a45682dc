//! The [rescue code](crate::target::ptrace::rescue::code) of x86-64.

use std::arch::global_asm;

use nix::libc;

use super::LINUX;
use super::registers::General;
use crate::target::ptrace::error::Result;
use crate::target::ptrace::rescue::code::{
    CHUNKS, MADV_DONTNEED_LOCKED, MARK, OWN_ACTION, PAGES, RESTORER, SIZE,
};
use crate::target::ptrace::scratch::CHUNK;
use crate::target::ptrace::sys::Tid;

/// Room for the code of a system call.
pub const SYSTEM_CALL: u64 = 512;

/// Where a signal's frame has the flags.
const SAVED_FLAGS: u64 = 176;
const TRAP_FLAG_BIT: u32 = 8;

// `MADV_DONTNEED` discards the private copy that our writing made of a page, so the file's page
// is back. That needs no permission and no lock, and any number of threads may do it at once.
global_asm!(
    ".pushsection .rodata",
    ".balign 16",
    ".globl reqprobe_rescue, reqprobe_rescue_end, reqprobe_system_call, reqprobe_system_call_end",
    ".hidden reqprobe_rescue, reqprobe_rescue_end, reqprobe_system_call, reqprobe_system_call_end",
    "reqprobe_rescue:",
    "20: .skip {restorer}",
    // Unwinders know a signal's frame by these very bytes.
    "    mov rax, {sigreturn}",
    "    syscall",
    "    .balign 16",
    "    mov r8, rsi",
    "    mov r9, rdx",
    "    lea r10, [rip + 20b + {page}]",
    "2:  mov rdi, [r10]",
    "    test rdi, rdi",
    "    jz 3f",
    "    add r10, 8",
    "    mov esi, {page}",
    "    mov edx, {discard}",
    "    mov eax, {madvise}",
    "    syscall",
    "    test eax, eax",
    "    jz 2b",
    "    mov edx, {discard_locked}",
    "    mov eax, {madvise}",
    "    syscall",
    "    jmp 2b",
    // The list is discarded too, since its pages may one day be mapped for something else.
    "3:  lea rdi, [rip + 20b + {page}]",
    "    mov esi, {size} - {page}",
    "    mov edx, {discard}",
    "    mov eax, {madvise}",
    "    syscall",
    "    mov rcx, [r9 + {pc}]",
    "    cmp dword ptr [r8 + 8], {stepped}",
    "    jne 4f",
    "    btr qword ptr [r9 + {flags}], {trap_flag}",
    "    ret",
    // A watchpoint is gone with its descriptor, but its signal may have been on its way.
    "4:  cmp dword ptr [r8 + 8], {watched}",
    "    jne 14f",
    "    cmp qword ptr [r8 + 24], {mark}",
    "    je 9f",
    "14: cmp dword ptr [r8 + 8], {trapped}",
    "    jne 8f",
    "    cmp dword ptr [r8 + 4], {mark}",
    "    jne 5f",
    "    cmp rcx, [r8 + 16]",
    "    jne 9f",
    // Behind a trap in a pad, the code leads on by itself.
    "5:  lea r10, [rip + 20b + {chunks}]",
    "6:  mov rax, rcx",
    "    sub rax, [r10]",
    "    cmp rax, {chunk}",
    "    jb 9f",
    "    add r10, 8",
    "    cmp qword ptr [r10 - 8], 0",
    "    jne 6b",
    // An `int3` or `int 3` that is still there is the program's.
    "    cmp byte ptr [rcx - 1], 0xcc",
    "    je 8f",
    "    cmp byte ptr [rcx - 1], 3",
    "    jne 7f",
    "    cmp byte ptr [rcx - 2], 0xcd",
    "    je 8f",
    "7:  dec qword ptr [r9 + {pc}]",
    "    ret",
    // The signal is the program's own.
    "8:  mov edi, {signal}",
    "    mov rax, [rip + 20b + {own_action}]",
    "    cmp rax, {ignore}",
    "    jb 12f",
    "    je 13f",
    "    mov rsi, r8",
    "    mov rdx, r9",
    "    jmp rax",
    "13: cmp dword ptr [r8 + 8], 0",
    "    jle 9f",
    "12: lea rsi, [rip + 20b + {own_action} + 32]",
    "    xor edx, edx",
    "    mov r10d, 8",
    "    mov eax, {sigaction}",
    "    syscall",
    "    mov eax, {gettid}",
    "    syscall",
    "    mov edi, eax",
    "    mov esi, {signal}",
    "    mov eax, {tkill}",
    "    syscall",
    "9:  ret",
    "reqprobe_rescue_end:",
    "reqprobe_system_call:",
    "    syscall",
    "    mov eax, {sigprocmask}",
    "    mov edi, {set_mask}",
    "    lea rsi, [rip + 2f]",
    "    mov edx, 0",
    "    mov r10d, 8",
    "    syscall",
    "    mov rax, [rip + 2f + 8]",
    "    mov rcx, [rip + 2f + 16]",
    "    mov rdx, [rip + 2f + 24]",
    "    mov rsi, [rip + 2f + 32]",
    "    mov rdi, [rip + 2f + 40]",
    "    mov r8, [rip + 2f + 48]",
    "    mov r9, [rip + 2f + 56]",
    "    mov r10, [rip + 2f + 64]",
    "    mov r11, [rip + 2f + 72]",
    "    jmp [rip + 2f + 80]",
    "2:",
    "reqprobe_system_call_end:",
    ".popsection",
    restorer = const RESTORER,
    page = const PAGES,
    size = const SIZE,
    chunks = const CHUNKS.start,
    chunk = const CHUNK,
    own_action = const OWN_ACTION,
    mark = const MARK,
    pc = const LINUX.saved_pc,
    flags = const SAVED_FLAGS,
    trap_flag = const TRAP_FLAG_BIT,
    signal = const libc::SIGTRAP,
    ignore = const libc::SIG_IGN,
    stepped = const libc::TRAP_TRACE,
    watched = const libc::TRAP_PERF,
    trapped = const libc::SI_KERNEL,
    discard = const libc::MADV_DONTNEED,
    discard_locked = const MADV_DONTNEED_LOCKED,
    set_mask = const libc::SIG_SETMASK,
    madvise = const libc::SYS_madvise,
    gettid = const libc::SYS_gettid,
    tkill = const libc::SYS_tkill,
    sigaction = const libc::SYS_rt_sigaction,
    sigprocmask = const libc::SYS_rt_sigprocmask,
    sigreturn = const libc::SYS_rt_sigreturn,
);

/// The words behind the code of a system call, by which it takes the thread back.
pub fn way_back(_: Tid, saved: General, mask: u64) -> Result<Vec<u64>> {
    let libc::user_regs_struct { rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11, rip, .. } = *saved;
    Ok(vec![mask, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11, rip])
}

#[test]
fn each_part_fits_its_place() {
    use crate::target::ptrace::rescue::code::{HANDLER, handler, system_call};
    let (handler, call) = (handler(), system_call(0, General::default(), 0).unwrap());
    // mov r8, rsi
    assert_eq!(handler[HANDLER as usize..][..3], [0x49, 0x89, 0xf0]);
    assert!(handler.len() as u64 <= SYSTEM_CALL);
    assert!(SYSTEM_CALL + call.len() as u64 <= OWN_ACTION);
}

//! What every board offers: a timer interrupt, sleep, and a console by semihosting.
//!
//! The crate supplies `fn main() -> u32` and `extern "C" fn on_tick()`.

#![allow(dead_code, reason = "each firmware uses a part")]

use core::arch::{asm, global_asm};
use core::ffi::CStr;

const CLOCK: u32 = match u32::from_str_radix(env!("CLOCK"), 10) {
    Ok(hertz) => hertz,
    Err(_) => panic!("CLOCK is no number"),
};

#[unsafe(no_mangle)]
#[unsafe(link_section = ".data.SystemCoreClock")]
static mut SystemCoreClock: u32 = CLOCK;

// No Rust may run before its statics are in place. The linker script supplies the first vector.
global_asm!(
    ".section .vectors, \"a\"",
    ".word Reset_Handler, 0, {fault}, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, {tick}",
    ".section .text.Reset_Handler, \"ax\"",
    ".global Reset_Handler",
    ".thumb_func",
    "Reset_Handler:",
    "   ldr r0, =data_start", "ldr r1, =data_end", "ldr r2, =data_image",
    "1: cmp r0, r1", "beq 2f", "ldm r2!, {{r3}}", "stm r0!, {{r3}}", "b 1b",
    "2: ldr r0, =bss_start", "ldr r1, =bss_end", "movs r3, #0",
    "3: cmp r0, r1", "beq 4f", "stm r0!, {{r3}}", "b 3b",
    "4: bl {start}",
    ".ltorg",
    fault = sym hard_fault,
    tick = sym crate::on_tick,
    start = sym start,
);

extern "C" fn start() -> ! {
    exit(crate::main())
}

extern "C" fn hard_fault() -> ! {
    loop {
        sleep();
    }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // SAFETY: the instruction only raises a fault.
    unsafe { asm!("udf 0", options(noreturn)) }
}

/// Calls `on_tick` so many times a second.
pub fn start_timer(hertz: u32) {
    let systick = 0xe000_e010 as *mut u32;
    // SAFETY: these are the timer's reload, value and control registers, which nothing else uses.
    unsafe {
        systick.add(1).write_volatile(CLOCK / hertz - 1);
        systick.add(2).write_volatile(0);
        systick.write_volatile(7);
    }
}

pub fn sleep() {
    // SAFETY: the instruction only waits.
    unsafe { asm!("wfi") }
}

/// Needs a debugger: without one, semihosting is a HardFault.
fn semihost(operation: u32, argument: *const u8) {
    // SAFETY: the operations used here only read memory, and write r0.
    unsafe { asm!("bkpt 0xab", inout("r0") operation => _, in("r1") argument) }
}

pub fn print(text: &CStr) {
    semihost(0x04, text.as_ptr().cast());
}

pub fn print_number(number: u32) {
    if number >= 10 {
        print_number(number / 10);
    }
    semihost(0x03, &(b'0' + (number % 10) as u8));
}

pub fn exit(status: u32) -> ! {
    let application_exit = [0x2_0026, status];
    semihost(0x20, application_exit.as_ptr().cast());
    loop {
        sleep();
    }
}

//! Addresses and bits of the system registers, as the ARMv7-M Architecture Reference Manual names
//! them. ARMv6-M has a subset, and ARMv8-M a superset.

pub const DWT_CTRL: u32 = 0xe000_1000;
pub const CYCCNTENA: u32 = 1;
pub const NOCYCCNT: u32 = 1 << 25;
pub const DWT_CYCCNT: u32 = 0xe000_1004;
/// The registers of each further comparator lie 16 bytes on.
pub const DWT_COMP0: u32 = 0xe000_1020;
pub const DWT_MASK0: u32 = 0xe000_1024;
pub const DWT_FUNCTION0: u32 = 0xe000_1028;
pub const DWT_DEVARCH: u32 = 0xe000_1fbc;

pub const FP_CTRL: u32 = 0xe000_2000;
pub const FP_ENABLE: u32 = 1;

pub const CPUID: u32 = 0xe000_ed00;
pub const ICSR: u32 = 0xe000_ed04;
pub const VTOR: u32 = 0xe000_ed08;
pub const SHCSR: u32 = 0xe000_ed24;
pub const CFSR: u32 = 0xe000_ed28;
pub const HFSR: u32 = 0xe000_ed2c;
pub const MMFAR: u32 = 0xe000_ed34;
pub const BFAR: u32 = 0xe000_ed38;
pub const CLIDR: u32 = 0xe000_ed78;
pub const CPACR: u32 = 0xe000_ed88;

pub const DEMCR: u32 = 0xe000_edfc;
pub const VC_CORERESET: u32 = 1;
pub const VC_HARDERR: u32 = 1 << 10;
/// Catches every kind of fault, on a main-line core. Only ARMv8-M has the highest bit.
pub const VC_FAULTS: u32 = 0xff0;
pub const TRCENA: u32 = 1 << 24;

/// The number of the active exception, in `xPSR` and `ICSR`.
pub const EXCEPTION_NUMBER: u32 = 0x1ff;
pub const THUMB_STATE: u32 = 1 << 24;

pub const RESET: u32 = 1;
pub const HARD_FAULT: u32 = 3;
pub const LAST_FAULT: u32 = 7;

/// Their bits in the register into which the debug unit packs the masks and `CONTROL`.
pub const PRIMASK: u32 = 1;
pub const FAULTMASK: u32 = 1 << 16;

/// The architecture's code region ends here, and its SRAM region begins.
pub const CODE_END: u32 = 0x2000_0000;
pub const PERIPHERALS: u32 = 0x4000_0000;
/// The core's own registers, which answer even while the rest of the chip sleeps.
pub const PRIVATE_BUS: std::ops::Range<u32> = 0xe000_0000..0xe010_0000;

/// The high byte of a `BKPT` instruction.
pub const BKPT: u8 = 0xbe;

/// Whether this `CPUID` is that of an ARMv7-M or a main-line ARMv8-M, with fault status registers
/// and perhaps a cycle counter.
pub fn is_main_line(cpuid: u32) -> bool {
    cpuid >> 16 & 0xf == 0xf
}

/// A mask that the instruction with these halfwords neither reads nor writes, or 0 if there is none.
pub fn mask_for(code: [u16; 2]) -> u32 {
    match code {
        // `CPS` for both masks. And `SVC`, which is a HardFault under either.
        [0xb663 | 0xb673 | 0xdf00..=0xdfff, _] => 0,
        [0xb662 | 0xb672, _] => FAULTMASK,
        // `MSR` and `MRS`, of `PRIMASK`.
        [0xf380..=0xf38f | 0xf3ef, second] if second & 0xd0ff == 0x8010 => FAULTMASK,
        _ => PRIMASK,
    }
}

/// Whether this `CPUID` is that of a Cortex-M7 r0p0 or r0p1, where the debug unit does not mask an
/// interrupt that is already pending (Arm's erratum 702596).
pub fn lets_interrupts_into_steps(cpuid: u32) -> bool {
    cpuid & !1 == 0x410f_c270
}

/// The name of the exception with this number, or of thread mode for 0.
pub fn exception_name(number: u32) -> String {
    match number {
        0 => "thread",
        2 => "NMI",
        3 => "HardFault",
        4 => "MemManage",
        5 => "BusFault",
        6 => "UsageFault",
        7 => "SecureFault",
        11 => "SVCall",
        14 => "PendSV",
        15 => "SysTick",
        16.. => return format!("IRQ{}", number - 16),
        _ => return format!("exception {number}"),
    }
    .to_owned()
}

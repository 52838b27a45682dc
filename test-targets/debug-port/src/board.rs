//! The boards that can be simulated.

/// A QEMU machine, and the debug hardware that its chip has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Board {
    /// QEMU's name for it.
    pub machine: &'static str,
    /// probe-rs's name for its chip.
    pub chip: &'static str,
    /// Where its flash, and so its vector table, begins.
    pub flash: u32,
    /// Where its RAM begins.
    pub ram: u32,
    /// The core's clock in hertz.
    pub clock: u32,
    pub(crate) comparators: usize,
    pub(crate) watchpoints: usize,
    /// The second revision of the breakpoint unit matches any address, the first only code memory.
    pub(crate) second_revision: bool,
    pub(crate) cycle_counter: bool,
    /// The size of the blocks within which the access port's address counts on.
    pub(crate) block: u32,
}

impl Board {
    /// ARMv6-M. The only board whose flash controller QEMU models, so the only one to flash.
    pub const CORTEX_M0: Self = Self {
        machine: "microbit",
        chip: "nRF51822_xxAA",
        flash: 0,
        ram: 0x2000_0000,
        clock: 16_000_000,
        comparators: 4,
        watchpoints: 2,
        second_revision: false,
        cycle_counter: false,
        block: 1024,
    };

    /// ARMv7-M.
    pub const CORTEX_M3: Self = Self {
        machine: "lm3s6965evb",
        chip: "LM3S6965",
        clock: 12_500_000,
        comparators: 6,
        watchpoints: 4,
        cycle_counter: true,
        block: 4096,
        ..Self::CORTEX_M0
    };

    /// ARMv7E-M with a floating-point unit.
    pub const CORTEX_M4: Self = Self {
        machine: "netduinoplus2",
        chip: "STM32F405RG",
        flash: 0x0800_0000,
        clock: 168_000_000,
        ..Self::CORTEX_M3
    };

    /// ARMv8-M. probe-rs has no memory map for it.
    pub const CORTEX_M33: Self = Self {
        machine: "mps2-an505",
        chip: "Cortex-M33",
        flash: 0x1000_0000,
        ram: 0x3000_0000,
        clock: 20_000_000,
        comparators: 8,
        watchpoints: 4,
        second_revision: true,
        cycle_counter: true,
        block: 1024,
    };

    /// Every board.
    pub const ALL: [Self; 4] =
        [Self::CORTEX_M0, Self::CORTEX_M3, Self::CORTEX_M4, Self::CORTEX_M33];
}

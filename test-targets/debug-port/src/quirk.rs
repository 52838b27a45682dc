//! The ways in which real chips, probes and servers are known to depart from the plain model.

use std::str::FromStr;

/// One departure. Each says where it is documented.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quirk {
    /// OpenOCD answers a read that failed with zeros, unless it was started with
    /// `gdb_report_data_abort enable`. Source: `gdb_read_memory_packet` in its
    /// `src/server/gdb_server.c`.
    ZerosForFailedReads,
    /// With an ST-Link, OpenOCD overwrites `DEMCR` at each halt and resume, and has no `cortex_m`
    /// commands. Source: its `src/target/hla_target.c`.
    ServerRewritesDemcr,
    /// On a Cortex-M7 r0p0 or r0p1, `C_MASKINTS` lets in an interrupt that is already pending.
    /// Here one is pending at each halt in thread mode. Source: Arm's erratum 702596.
    PendingInterruptEntersStep,
    /// A reset leaves the core in a boot ROM, and the flash reads as zeros until that has run, as
    /// on an RP2040. Source: probe-rs's issues 2789 and 3676.
    BootRom,
    /// The vector table lies behind a header, which is filled in after linking and read by a boot
    /// loader. Source: MCUboot's image format, and Zephyr's `CONFIG_ROM_START_OFFSET` of 0x200.
    SignedImage,
    /// While the core sleeps, memory reads as zeros and ignores writes, as on some STM32. Source:
    /// probe-rs's issue 350, and Zephyr's issue 34324.
    ZerosInSleep,
    /// Reading an erased page of flash is a bus error. Source: NXP's LPC55 family, whose flash
    /// checks its error-correcting code at each read.
    ErasedFlashFaults,
    /// The firmware is linked for RAM, and the flash holds another program. Source:
    /// `BootInfo::FromRam` in probe-rs's `flashing/loader.rs`.
    ImageInRam,
    /// On the M4, code runs at another address of the flash than it is programmed at, as on
    /// Infineon's XMC. On the M33, the flash lies among the addresses of RAM, as on an i.MX RT1180.
    /// Source: the memory maps of those chips in probe-rs.
    FlashElsewhere,
    /// Each access to a register of the port is a round trip, and only the probe's own memory
    /// commands move blocks. Source: probe-rs's drivers for the ST-Link and the Black Magic Probe.
    /// The second is the one that is served here, since it can use a socket.
    NoRawBlockReads,
    /// The core halts two instructions after a write that a watchpoint has seen. Source: the ARMv7-M
    /// Architecture Reference Manual, C1.5, by which that debug event is asynchronous.
    LateWatchpoints,
}

impl Quirk {
    /// Every quirk, with the name by which it is switched on.
    pub const ALL: [(Self, &'static str); 11] = [
        (Self::ZerosForFailedReads, "zeros-for-failed-reads"),
        (Self::ServerRewritesDemcr, "server-rewrites-demcr"),
        (Self::PendingInterruptEntersStep, "pending-interrupt-enters-step"),
        (Self::BootRom, "boot-rom"),
        (Self::SignedImage, "signed-image"),
        (Self::ZerosInSleep, "zeros-in-sleep"),
        (Self::ErasedFlashFaults, "erased-flash-faults"),
        (Self::ImageInRam, "image-in-ram"),
        (Self::FlashElsewhere, "flash-elsewhere"),
        (Self::NoRawBlockReads, "no-raw-block-reads"),
        (Self::LateWatchpoints, "late-watchpoints"),
    ];
}

/// A set of quirks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Quirks(u16);

impl Quirks {
    /// Whether `quirk` is switched on.
    pub fn has(self, quirk: Quirk) -> bool {
        self.0 >> quirk as u16 & 1 == 1
    }

    /// These and one more.
    pub fn with(self, quirk: Quirk) -> Self {
        Self(self.0 | 1 << quirk as u16)
    }

    /// These but for one.
    pub fn without(self, quirk: Quirk) -> Self {
        Self(self.0 & !(1 << quirk as u16))
    }
}

/// Reads names with commas between them. `all` stands for every quirk but `image-in-ram`, which
/// leaves nothing of those that concern the flash.
impl FromStr for Quirks {
    type Err = String;

    fn from_str(names: &str) -> Result<Self, String> {
        names.split(',').filter(|name| !name.is_empty()).try_fold(Self(0), |quirks, name| {
            match Quirk::ALL.iter().find(|(_, own)| *own == name) {
                Some(&(quirk, _)) => Ok(quirks.with(quirk)),
                None if name == "all" => Ok(Self(quirks.0 | Self(!0).without(Quirk::ImageInRam).0)),
                None => Err(format!("choose from all, {}", Quirk::ALL.map(|it| it.1).join(", "))),
            }
        })
    }
}

//! Stops a chip's watchdogs during a halt, where a debugger can ask for that.
//!
//! These are the bits `DBG_WWDG_STOP` and `DBG_IWDG_STOP` in the `DBGMCU` of each STM32 family.

use probe_rs::architecture::arm::ArmError;

use super::port::Port;
use crate::target::cortex_m::link::Access;

/// A register's address, and some of its bits.
type Bits = (u32, u32);

const FAMILIES: [(&[&str], &[Bits]); 6] = [
    (&["F0", "G0", "L0"], &[(0x4001_5808, 0x1800)]),
    (&["F1"], &[(0xe004_2004, 0x0300)]),
    (&["F2", "F3", "F4", "F7", "G4", "L1", "L4"], &[(0xe004_2008, 0x1800)]),
    (&["WB1", "WB3", "WB5", "WL5", "WLE"], &[(0xe004_203c, 0x1800)]),
    (&["L5", "U5"], &[(0xe004_4008, 0x1800)]),
    (&["H72", "H73", "H74", "H75", "H7A", "H7B"], &[(0x5c00_1034, 1 << 6), (0x5c00_1054, 1 << 18)]),
];

/// The bits that we have set.
#[derive(Default)]
pub struct Frozen(Vec<Bits>);

/// Whether the chip has taken the bits. `None` if we know of none for it.
pub fn are_frozen(port: &mut Port) -> Result<Option<bool>, ArmError> {
    let mut are_set = None;
    for &(address, bits) in bits_of(&port.session.target().name) {
        let is_set = modify(port, address, |old| old)?.is_some_and(|value| value & bits == bits);
        are_set = Some(are_set.unwrap_or(true) && is_set);
    }
    Ok(are_set)
}

impl Frozen {
    pub fn new(port: &mut Port) -> Result<Self, ArmError> {
        let mut changed = Vec::new();
        for &(address, bits) in bits_of(&port.session.target().name) {
            changed
                .extend(modify(port, address, |old| old | bits)?.map(|old| (address, bits & !old)));
        }
        Ok(Self(changed))
    }

    pub fn undo(&self, port: &mut Port) -> Result<(), ArmError> {
        self.0.iter().try_for_each(|&(at, bits)| modify(port, at, |old| old & !bits).map(drop))
    }
}

fn bits_of(chip: &str) -> &'static [Bits] {
    let name = chip.strip_prefix("STM32").unwrap_or_default();
    let is_own = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    FAMILIES.iter().find(|(prefixes, _)| is_own(prefixes)).map_or(&[], |(_, bits)| bits)
}

/// Returns what the register held, if the chip has it.
fn modify(
    port: &mut Port,
    address: u32,
    change: impl FnOnce(u32) -> u32,
) -> Result<Option<u32>, ArmError> {
    let bytes = port.read(address, 4, Access::Exact)?;
    let old = bytes.and_then(|bytes| Some(u32::from_le_bytes(*bytes.first_chunk()?)));
    old.map(|old| port.write(address, &change(old).to_le_bytes()).map(|_| old)).transpose()
}

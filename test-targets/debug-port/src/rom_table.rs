//! The CoreSight ROM table, and the identification of each component, by which pyOCD finds the core.

/// What the access port's `BASE` register holds: the table's address, marked as present.
pub const ENTRY: u32 = TABLE | 3;
const TABLE: u32 = 0xe00f_f000;
/// The system control space, the DWT and the FPB, each with Arm's part number for ARMv7-M.
const COMPONENTS: [(u32, u32); 3] = [(0xe000_e000, 0), (0xe000_1000, 2), (0xe000_2000, 3)];

/// `None` for any other address.
pub fn read(address: u32) -> Option<u32> {
    let (base, offset) = (address & !0xfff, address & 0xfff);
    let (part, class) = match COMPONENTS.iter().find(|(own, _)| *own == base) {
        Some(&(_, part)) => (part, 0xe0),
        None if base == TABLE => (0xc4, 0x10),
        None => return None,
    };
    let identification = [4, 0, 0, 0, part, 0xb0, 0x0b, 0, 0x0d, class, 0x05, 0xb1];
    match offset.checked_sub(0xfd0) {
        Some(offset) => identification.get(offset as usize / 4).copied(),
        None if base == TABLE => {
            let component = COMPONENTS.get(offset as usize / 4);
            Some(component.map_or(0, |(address, _)| address.wrapping_sub(TABLE) | 3))
        }
        None => None,
    }
}

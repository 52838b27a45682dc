//! What the core pushes when it takes an exception, and what it says about a fault.

use super::core::Core;
use super::link::{CoreRegister, LinkError};
use super::system::{BFAR, CFSR, HFSR, MMFAR, THUMB_STATE};

/// Set in the stacked `xPSR` if a word was skipped to align the frame.
const PADDED: u32 = 1 << 9;

/// The registers in an exception frame, in their order.
const STACKED: [CoreRegister; 8] = [
    CoreRegister::General(0),
    CoreRegister::General(1),
    CoreRegister::General(2),
    CoreRegister::General(3),
    CoreRegister::General(12),
    CoreRegister::LR,
    CoreRegister::PC,
    CoreRegister::Xpsr,
];

/// The bits of `CFSR`, in words.
const CAUSES: [(u32, &str); 16] = [
    (0, "the MPU forbids running this code"),
    (1, "the MPU forbids an access"),
    (3, "the MPU forbids unstacking an exception"),
    (4, "the MPU forbids stacking an exception"),
    (8, "an instruction could not be fetched"),
    (9, "a bus error"),
    (10, "a bus error in an earlier write"),
    (11, "a bus error while unstacking an exception"),
    (12, "a bus error while stacking an exception"),
    (16, "an undefined instruction"),
    (17, "a jump to an address without the Thumb bit"),
    (18, "a bad return from an exception"),
    (19, "the floating-point unit is off"),
    (20, "a stack overflow"),
    (24, "an unaligned access"),
    (25, "a division by zero"),
];

/// The registers of the code that an exception interrupted.
pub struct ExceptionFrame {
    address: u32,
    words: [u32; 8],
    stack_pointer: u32,
}

impl ExceptionFrame {
    /// Reads it from a core that stands at the first instruction of a handler.
    pub fn read(core: &mut Core) -> Result<Option<Self>, LinkError> {
        let exception_return = core.get(CoreRegister::LR)?;
        if exception_return >> 8 != 0x00ff_ffff {
            return Ok(None);
        }
        let stack = if exception_return & 4 == 0 { CoreRegister::SP } else { CoreRegister::Psp };
        let Some(address) = core.register(stack)? else { return Ok(None) };
        let Some(bytes) = core.array::<32>(address)? else { return Ok(None) };
        let mut words = [0; 8];
        for (word, bytes) in words.iter_mut().zip(bytes.as_chunks().0) {
            *word = u32::from_le_bytes(*bytes);
        }
        let size = if exception_return & 0x10 == 0 { 0x68 } else { 0x20 };
        let padding = if words[7] & PADDED == 0 { 0 } else { 4 };
        Ok(Some(Self { address, words, stack_pointer: address.wrapping_add(size + padding) }))
    }

    /// Stands in for the registers of a core that has lost its program counter in a lock-up. The
    /// link register is then the last trace of where it was.
    pub fn of_lost_core(core: &mut Core) -> Result<Option<Self>, LinkError> {
        if let Some(frame) = Self::read(core)? {
            return Ok(Some(frame));
        }
        let mut words = [0; 8];
        for (word, register) in words.iter_mut().zip(STACKED) {
            *word = core.get(register)?;
        }
        words[6] = words[5] & !1;
        let stack_pointer = core.get(CoreRegister::SP)?;
        Ok(Some(Self { address: stack_pointer, words, stack_pointer }))
    }

    /// Makes the exception return to `pc`, in the exception `context` and outside any `IT` block.
    pub fn redirect(&self, core: &mut Core, pc: u32, context: u32) -> Result<(), LinkError> {
        let status = self.words[7] & PADDED | THUMB_STATE | context;
        let bytes = [pc.to_le_bytes(), status.to_le_bytes()];
        core.write(self.address.wrapping_add(24), bytes.as_flattened()).map(drop)
    }

    /// `None` for a register that the exception left as it was.
    pub fn register(&self, register: CoreRegister) -> Option<u32> {
        if register == CoreRegister::SP {
            return Some(self.stack_pointer);
        }
        STACKED.iter().zip(self.words).find_map(|(&held, word)| (held == register).then_some(word))
    }
}

/// Names a fault, with its causes where the core records them.
pub fn describe(core: &mut Core, name: &str) -> Result<String, LinkError> {
    if !core.is_main_line()? {
        return Ok(name.to_owned());
    }
    let status = core.word(CFSR)?;
    let set = CAUSES.iter().filter(|(bit, _)| status >> bit & 1 == 1);
    let mut causes: Vec<_> = set.map(|(_, cause)| (*cause).to_owned()).collect();
    if core.word(HFSR)? & 2 != 0 {
        causes.push("the vector table could not be read".to_owned());
    }
    for (valid, register) in [(7, MMFAR), (15, BFAR)] {
        if status >> valid & 1 == 1 {
            causes.push(format!("at address {:#010x}", core.word(register)?));
        }
    }
    Ok(if causes.is_empty() { name.to_owned() } else { format!("{name}: {}", causes.join(", ")) })
}

//! Registers and memory, as the firmware would see them without us.

use super::CortexM;
use super::link::{Access, CoreRegister, LinkError};
use super::stops::Hold;
use super::system::CPACR;
use crate::address::Address;
use crate::binary::PROCESS_STACK_POINTER;
use crate::machine::{ReadError, Register};

impl CortexM {
    /// At a fault, the registers are those of the code that faulted.
    pub(super) fn core_register(
        &mut self,
        register: CoreRegister,
    ) -> Result<Option<u32>, LinkError> {
        if let Some(Hold::Fault { frame: Some(frame), .. }) = &self.hold
            && let Some(value) = frame.register(register)
        {
            return Ok(Some(value));
        }
        self.core.register(register)
    }

    /// The one or two registers of the core that make up a DWARF register, low half first.
    pub(super) fn parts(&mut self, register: Register) -> Result<Vec<CoreRegister>, LinkError> {
        let single = |number: u16| CoreRegister::Single(number as u8);
        Ok(match register {
            Register::PC => vec![CoreRegister::PC],
            PROCESS_STACK_POINTER => vec![CoreRegister::Psp],
            Register::FLAGS => vec![CoreRegister::Xpsr],
            Register::MASKS => vec![CoreRegister::Masks],
            Register(number @ 0..=15) => vec![CoreRegister::General(number as u8)],
            // Without a floating-point unit, a debug port answers for its registers with noise.
            Register(64..=95 | 256..=271) if !self.has_floats()? => Vec::new(),
            Register(number @ 64..=95) => vec![single(number - 64)],
            Register(number @ 256..=271) => {
                vec![single(2 * (number - 256)), single(2 * (number - 256) + 1)]
            }
            _ => Vec::new(),
        })
    }

    /// Fails if a reset has ended the halt for which something was just read.
    pub(super) fn vouch(&mut self) -> Result<(), ReadError> {
        let is_hit = matches!(self.hold, Some(Hold::Breakpoint(_) | Hold::Moved | Hold::Written));
        if self.core.was_reset() && is_hit {
            self.lost_hit = true;
            return Err(ReadError::Gone);
        }
        Ok(())
    }

    pub(super) fn has_floats(&mut self) -> Result<bool, LinkError> {
        Ok(self.core.word(CPACR)? >> 20 & 3 != 0)
    }

    pub(super) fn read_with(
        &mut self,
        address: Address,
        buffer: &mut [u8],
        access: Access,
    ) -> Result<(), ReadError> {
        if let Some(bytes) = self.loaded.get(&(address, buffer.len())) {
            buffer.copy_from_slice(bytes);
            return Ok(());
        }
        if !self.core.read(address.0 as u32, buffer, access)? {
            return Err(ReadError::Memory(address));
        }
        self.vouch()?;
        self.breakpoints.conceal(address.0 as u32, buffer);
        if self.hold.is_some() {
            self.loaded.insert((address, buffer.len()), buffer.to_vec());
        }
        Ok(())
    }
}

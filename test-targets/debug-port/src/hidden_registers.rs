//! What QEMU's stub cannot reach, and the core is made to do by running a few instructions in RAM.

use std::io;
use std::time::Duration;

use crate::execution::Core;
use crate::qemu::{HeldBack, PC, XPSR};

const THUMB_STATE: u32 = 1 << 24;
/// `PRIMASK`, `BASEPRI`, `FAULTMASK` and `CONTROL`, in the order in which the debug unit packs them.
const MASKS: [u8; 4] = [16, 17, 19, 20];
/// How long a sleeping core is given to be woken by a timer.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

impl Core {
    /// Runs `mrs r0, SYSm`.
    pub fn special_register(&mut self, sysm: u8) -> io::Result<u32> {
        Ok(self.execute(&[0xef, 0xf3, sysm, 0x80], &[0])?[0])
    }

    /// The masks and `CONTROL`, a byte each.
    pub fn masks(&mut self) -> io::Result<u32> {
        if let Some(masks) = self.qemu.masks {
            return Ok(masks);
        }
        let code: Vec<_> =
            (0x80..).zip(MASKS).flat_map(|(to, sysm)| [0xef, 0xf3, sysm, to]).collect();
        let parts = self.execute(&code, &[0; 4])?;
        Ok(*self.qemu.masks.insert(parts.iter().rev().fold(0, |all, part| all << 8 | part & 0xff)))
    }

    /// Runs `msr SYSm, r0` for each of them that changes.
    pub fn set_masks(&mut self, masks: u32) -> io::Result<()> {
        let changes = masks.to_le_bytes().into_iter().zip(self.masks()?.to_le_bytes());
        for ((new, _), sysm) in changes.zip(MASKS).filter(|((new, old), _)| new != old) {
            self.execute(&[0x80, 0xf3, sysm, 0x88], &[new.into()])?;
        }
        self.qemu.masks = Some(masks);
        Ok(())
    }

    /// Writes a system register by `str r0, [r1]`.
    pub fn store(&mut self, address: u32, value: u32) -> io::Result<()> {
        self.execute(&[0x08, 0x60], &[value, address]).map(drop)
    }

    /// A halt wakes a real core. QEMU's needs an interrupt, which stays pending here. Returns
    /// whether the core is awake.
    pub fn wake(&mut self) -> io::Result<bool> {
        if self.asleep {
            self.qemu.hold_back(HeldBack::Interrupts)?;
            let nop = [0x00, 0xbf];
            self.aside(&nop, &[], |core| {
                core.qemu.step_within(LONGEST_SLEEP).map(|stepped| core.asleep = !stepped)
            })?;
            self.qemu.hold_back(HeldBack::Both)?;
        }
        Ok(!self.asleep)
    }

    /// Runs one short instruction or several long ones, with `operands` from `r0` on. Returns what
    /// became of those.
    fn execute(&mut self, code: &[u8], operands: &[u32]) -> io::Result<Vec<u32>> {
        if !self.wake()? {
            return Ok(vec![0; operands.len()]);
        }
        self.aside(code, operands, |core| code.chunks(4).try_for_each(|_| core.qemu.step()))
    }

    fn aside(
        &mut self,
        code: &[u8],
        operands: &[u32],
        run: impl FnOnce(&mut Self) -> io::Result<()>,
    ) -> io::Result<Vec<u32>> {
        let (scratch, masks) = (self.board.ram, self.qemu.masks);
        let memory = self.qemu.read(scratch, code.len())?.unwrap_or_default();
        // Inside an `IT` block the instructions would be conditional, and use up its slots.
        let place = [(XPSR, THUMB_STATE), (PC, scratch)];
        let mut registers: Vec<_> = (0..).zip(operands.iter().copied()).chain(place).collect();
        let mut exchange = |core: &mut Self| {
            registers.iter_mut().try_for_each(|(number, value)| {
                let new = std::mem::replace(value, core.qemu.register(*number)? as u32);
                core.qemu.set_register(*number, &new.to_le_bytes())
            })
        };
        exchange(self)?;
        self.qemu.write(scratch, code)?;
        run(self)?;
        self.qemu.write(scratch, &memory)?;
        exchange(self)?;
        self.qemu.masks = masks;
        Ok(registers.into_iter().take(operands.len()).map(|(_, value)| value).collect())
    }
}

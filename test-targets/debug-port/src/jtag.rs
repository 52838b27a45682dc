//! A second way to the same port, for OpenOCD: a JTAG-DP behind its `remote_bitbang` protocol.
//!
//! Each byte sets the three pins, or asks for the output pin.

use std::io;

use crate::port::{Port, Transfer};

const IDCODE: u64 = 0x4ba0_0477;
const OK: u64 = 0b010;
const STICKYERR: u32 = 1 << 5;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Reset,
    Idle,
    Select,
    Capture,
    Shift,
    Exit1,
    Pause,
    Exit2,
    Update,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Instruction {
    #[default]
    Idcode,
    Abort,
    DebugPort,
    AccessPort,
    Bypass,
}

/// The test access port's state machine.
#[derive(Default)]
pub struct Tap {
    state: State,
    /// Whether the states from `Select` on are those of the instruction register.
    on_instruction: bool,
    instruction: Instruction,
    shifter: u64,
    length: u32,
    clock: bool,
    /// Every read is posted: the next scan brings its value.
    result: u32,
}

impl Tap {
    /// Takes bytes from the wire, and returns the answer.
    pub fn receive(&mut self, bytes: &[u8], port: &mut Port) -> io::Result<Vec<u8>> {
        let mut answer = Vec::new();
        for byte in bytes {
            match byte {
                b'R' => answer.push(b'0' + (self.shifter & 1) as u8),
                b'0'..=b'7' => {
                    let [clock, mode, data] = [4, 2, 1].map(|pin| byte & pin != 0);
                    if clock && !self.clock {
                        self.rising_edge(mode, data, port)?;
                    }
                    self.clock = clock;
                }
                _ => {}
            }
        }
        Ok(answer)
    }

    fn rising_edge(&mut self, mode: bool, data: bool, port: &mut Port) -> io::Result<()> {
        use State::*;
        match self.state {
            Capture => self.capture(),
            Shift => self.shifter = self.shifter >> 1 | u64::from(data) << (self.length - 1),
            _ => {}
        }
        (self.state, self.on_instruction) = match (self.state, mode, self.on_instruction) {
            (Reset, true, _) | (Select, true, true) => (Reset, false),
            (Reset | Idle | Update, false, _) => (Idle, false),
            (Idle | Update, true, _) => (Select, false),
            (Select, true, false) => (Select, true),
            (Select, false, which) => (Capture, which),
            (Capture | Shift | Exit2, false, which) => (Shift, which),
            (Capture | Shift, true, which) => (Exit1, which),
            (Exit1 | Pause, false, which) => (Pause, which),
            (Pause, true, which) => (Exit2, which),
            (Exit1 | Exit2, true, which) => (Update, which),
        };
        match self.state {
            Reset => self.instruction = Instruction::Idcode,
            Update => self.update(port)?,
            _ => {}
        }
        Ok(())
    }

    fn capture(&mut self) {
        (self.shifter, self.length) = match self.instruction {
            _ if self.on_instruction => (1, 4),
            Instruction::Idcode => (IDCODE, 32),
            Instruction::Bypass => (0, 1),
            _ => (u64::from(self.result) << 3 | OK, 35),
        };
    }

    fn update(&mut self, port: &mut Port) -> io::Result<()> {
        if self.on_instruction {
            self.instruction = match self.shifter {
                0x8 => Instruction::Abort,
                0xa => Instruction::DebugPort,
                0xb => Instruction::AccessPort,
                0xe => Instruction::Idcode,
                _ => Instruction::Bypass,
            };
        } else if let Instruction::DebugPort | Instruction::AccessPort = self.instruction {
            let access_port = self.instruction == Instruction::AccessPort;
            let address = (self.shifter as u32 & 6) << 1;
            let data = (self.shifter & 1 == 0).then_some((self.shifter >> 3) as u32);
            // Over JTAG, an error is cleared by writing it back.
            if !access_port && address == 4 && data.is_some_and(|data| data & STICKYERR != 0) {
                port.transfer(Transfer::CLEAR_ERROR)?;
            }
            let mut value = port.transfer(Transfer { access_port, address, data })?;
            if access_port && data.is_none() {
                value = port.transfer(Transfer::READ_BUFFER)?;
            }
            self.result = value.unwrap_or(0);
        }
        Ok(())
    }
}

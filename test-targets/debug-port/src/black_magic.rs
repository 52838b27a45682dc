//! A second probe: version 3 of the Black Magic Probe's remote protocol.
//!
//! A command stands between `!` and `#`, as two letters and fields of hexadecimal digits. Unlike
//! the Glasgow, this probe moves blocks of memory by itself.

use std::io;

use crate::port::{Port, Transfer};

const CSW: u32 = 0x00;
const TAR: u32 = 0x04;
const DRW: u32 = 0x0c;
const SIZE_AND_INCREMENT: u32 = 0x37;
const INCREMENT: u32 = 0x10;
const ACKNOWLEDGED: u64 = 0b001;

/// One connection's state.
#[derive(Default)]
pub struct BlackMagic {
    command: Vec<u8>,
    /// The last eight bits that were clocked out, which may be a request.
    request: u8,
    /// The bits that the chip has yet to answer it with.
    response: Option<u64>,
}

impl BlackMagic {
    /// Takes bytes from the wire, and returns the answer.
    pub fn receive(&mut self, bytes: &[u8], port: &mut Port) -> io::Result<Vec<u8>> {
        let mut answer = String::new();
        for &byte in bytes {
            match byte {
                b'!' => self.command.clear(),
                b'#' if self.command.len() >= 2 => {
                    let command = String::from_utf8_lossy(&self.command).into_owned();
                    self.command.clear();
                    answer += &match self.execute(&command, port)? {
                        Some(result) => format!("&K{result}#"),
                        None => "&E3#".to_owned(),
                    };
                }
                _ => self.command.push(byte),
            }
        }
        Ok(answer.into_bytes())
    }

    /// `None` stands for a fault.
    fn execute(&mut self, command: &str, port: &mut Port) -> io::Result<Option<String>> {
        let field = |from: usize, to: usize| {
            let digits = command.get(from..to.min(command.len())).unwrap_or_default();
            u32::from_str_radix(digits, 16).unwrap_or(0)
        };
        let word = |value: u32| hex::encode(value.to_le_bytes());
        let done = |_| "0".to_owned();
        let register = field(4, 6) << 24 | field(8, 10);
        Ok(match command.get(..2).unwrap_or_default() {
            "GA" => Some("Simulated probe".to_owned()),
            "HC" => Some("3".to_owned()),
            "So" => {
                for bit in 0..field(2, 4) {
                    self.request = self.request >> 1 | ((field(4, 12) >> bit) as u8) << 7;
                }
                self.response = None;
                Some(done(0))
            }
            "Si" => Some(format!("{:x}", self.clock_in(field(2, 4), port)?)),
            "Ad" => port.debug_port(field(6, 10), None)?.map(word),
            "AR" => port.debug_port(field(6, 10), Some(field(10, 18)))?.map(done),
            "Aa" => port.selected(register, None)?.map(word),
            "AA" => port.selected(register, Some(field(10, 18)))?.map(done),
            "Am" => {
                let (address, mut bytes) = (field(14, 22), vec![0; field(22, 30) as usize]);
                let size = 1 << (address | bytes.len() as u32).trailing_zeros().min(2);
                let moved = move_block(port, field(6, 14), address, size, &mut bytes, false)?;
                moved.then(|| hex::encode(bytes))
            }
            "AM" => {
                let mut bytes = hex::decode(&command[32..]).map_err(io::Error::other)?;
                let size = 1 << field(14, 16).min(2);
                move_block(port, field(6, 14), field(16, 24), size, &mut bytes, true)?
                    .then(|| done(0))
            }
            _ => Some(done(0)),
        })
    }

    /// Single bits serve only to connect, for which the reads matter and the writes do not.
    fn clock_in(&mut self, count: u32, port: &mut Port) -> io::Result<u64> {
        let response = match self.response {
            Some(response) => response,
            None if self.request & 4 == 0 => ACKNOWLEDGED,
            None => {
                let address = u32::from(self.request >> 1 & 0xc);
                let transfer = Transfer { access_port: self.request & 2 != 0, address, data: None };
                let value = u64::from(port.transfer(transfer)?.unwrap_or(0));
                ACKNOWLEDGED | value << 3 | u64::from(value.count_ones() % 2) << 35
            }
        };
        self.response = Some(response >> count);
        Ok(response & ((1 << count) - 1))
    }
}

/// Returns whether the bus answered.
fn move_block(
    port: &mut Port,
    csw: u32,
    address: u32,
    size: usize,
    bytes: &mut [u8],
    writes: bool,
) -> io::Result<bool> {
    port.selected(CSW, Some(csw & !SIZE_AND_INCREMENT | INCREMENT | size.ilog2()))?;
    for (at, unit) in (address..=u32::MAX).step_by(size).zip(bytes.chunks_mut(size)) {
        if at == address || at % 1024 == 0 {
            port.selected(TAR, Some(at))?;
        }
        let (mut word, lanes) = ([0; 4], at as usize % 4..at as usize % 4 + unit.len());
        word[lanes.clone()].copy_from_slice(unit);
        match port.selected(DRW, writes.then_some(u32::from_le_bytes(word)))? {
            Some(value) => unit.copy_from_slice(&value.to_le_bytes()[lanes]),
            None => return Ok(false),
        }
    }
    Ok(true)
}

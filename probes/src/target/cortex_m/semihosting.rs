//! Serves the firmware's requests to its debugger: a console, the time, and exiting.
//!
//! The firmware gets no access to the host's files.

use std::io::Write;
use std::time::SystemTime;

use super::core::Core;
use super::link::{CoreRegister, LinkError};
use super::memory_map::MemoryMap;
use super::system::BKPT;

/// `BKPT 0xab`.
pub const INSTRUCTION: [u8; 2] = [0xab, BKPT];

const FAILED: u32 = u32::MAX;
const APPLICATION_EXIT: u32 = 0x2_0026;
const STDIN: u32 = 1;
const STDOUT: u32 = 2;
const STDERR: u32 = 3;
/// The most bytes that one request writes. The firmware is told of the rest, and asks again.
const LONGEST_WRITE: u32 = 64 * 1024;

/// Does what the core asks for, and moves it past the request. Returns the status if it exits.
pub fn serve(core: &mut Core, map: &MemoryMap) -> Result<Option<i32>, LinkError> {
    let operation = core.get(CoreRegister::General(0))?;
    let argument = core.get(CoreRegister::General(1))?;
    let mut request = Request { core, map, argument };
    let exit = match operation {
        0x18 => Some(i32::from(argument != APPLICATION_EXIT)),
        0x20 => Some(match request.fields()? {
            Some([APPLICATION_EXIT, status]) => status as i32,
            _ => 1,
        }),
        _ => None,
    };
    let result = request.answer(operation)?.unwrap_or(FAILED);
    core.set(CoreRegister::General(0), result)?;
    let pc = core.get(CoreRegister::PC)?;
    core.set(CoreRegister::PC, pc.wrapping_add(2))?;
    Ok(exit)
}

/// Shows what the firmware prints. A console that is closed is no reason to disturb it.
pub fn print(bytes: &[u8], is_error: bool) {
    let _ = if is_error {
        std::io::stderr().write_all(bytes)
    } else {
        std::io::stdout().write_all(bytes).and_then(|()| std::io::stdout().flush())
    };
}

struct Request<'a> {
    core: &'a mut Core,
    map: &'a MemoryMap,
    argument: u32,
}

impl Request<'_> {
    fn answer(&mut self, operation: u32) -> Result<Option<u32>, LinkError> {
        Ok(match operation {
            0x01 => self.open()?,
            // Close, and errno.
            0x02 | 0x13 => Some(0),
            0x03 => self.bytes(self.argument, 1)?.map(|byte| print(&byte, false)).map(|()| 0),
            0x04 => self.write_string()?,
            0x05 => self.write()?,
            // Read: the input is at its end.
            0x06 => self.fields()?.map(|[_handle, _buffer, length]| length),
            // Is it a terminal?
            0x09 => self.fields()?.map(|[handle]| (STDIN..=STDERR).contains(&handle).into()),
            // Centiseconds since the start.
            0x10 => Some((self.core.time_running().at_least.as_millis() / 10) as u32),
            0x11 => SystemTime::UNIX_EPOCH.elapsed().ok().map(|time| time.as_secs() as u32),
            0x16 => self.describe_heap()?,
            _ => None,
        })
    }

    fn open(&mut self) -> Result<Option<u32>, LinkError> {
        let Some([name, mode, 3]) = self.fields()? else { return Ok(None) };
        let is_console = self.bytes(name, 3)?.is_some_and(|name| name == b":tt");
        Ok(is_console.then_some(STDIN + mode.min(8) / 4))
    }

    fn write(&mut self) -> Result<Option<u32>, LinkError> {
        let Some([handle, buffer, length]) = self.fields()? else { return Ok(None) };
        let bytes = match handle {
            STDOUT | STDERR => self.bytes(buffer, length.min(LONGEST_WRITE))?.unwrap_or_default(),
            _ => Vec::new(),
        };
        print(&bytes, handle == STDERR);
        Ok(Some(length - bytes.len() as u32))
    }

    fn write_string(&mut self) -> Result<Option<u32>, LinkError> {
        let mut text = Vec::new();
        while text.len() < LONGEST_WRITE as usize && !text.contains(&0) {
            let from = self.argument.wrapping_add(text.len() as u32);
            // A piece that ends at a round address does not cross the end of a memory.
            let length = 64 - from % 64;
            // It may cross the end of a section, where that is all we know of the memory.
            let length =
                if self.map.access(from.into(), length as usize).is_some() { length } else { 1 };
            let Some(piece) = self.bytes(from, length)? else { break };
            text.extend(piece);
        }
        print(text.split(|&byte| byte == 0).next().unwrap_or_default(), false);
        Ok(Some(0))
    }

    /// Zeros make the C library take the limits that it was linked with.
    fn describe_heap(&mut self) -> Result<Option<u32>, LinkError> {
        let Some([block]) = self.fields()? else { return Ok(None) };
        let is_memory = self.map.access(block.into(), 16).is_some();
        Ok((is_memory && self.core.write(block, &[0; 16])?).then_some(0))
    }

    /// The words that the argument points to.
    fn fields<const N: usize>(&mut self) -> Result<Option<[u32; N]>, LinkError> {
        let bytes = self.bytes(self.argument, 4 * N as u32)?;
        Ok(bytes.and_then(|bytes| Some(bytes.as_chunks().0.first_chunk()?.map(u32::from_le_bytes))))
    }

    fn bytes(&mut self, address: u32, length: u32) -> Result<Option<Vec<u8>>, LinkError> {
        let mut bytes = vec![0; length as usize];
        let Some(access) = self.map.access(address.into(), bytes.len()) else { return Ok(None) };
        Ok(self.core.read(address, &mut bytes, access)?.then_some(bytes))
    }
}

//! The probe's side of the wire: the protocol of the Glasgow applet for probe-rs, whose driver can
//! reach it through a socket.
//!
//! COBS frames end in a zero. Their first byte picks one of two byte streams: the probe's own
//! commands, or SWD transfers.

use std::io;

use crate::port::{Port, Transfer};

const IDENTIFIER: &[u8] = b"probe-rs,v01";
const REFERENCE_CLOCK: u32 = 24_000_000;
const DATA: u8 = 0x01;
const DONE: u8 = 0x11;
const FAULT: u8 = 0x14;

/// One connection's state.
#[derive(Default)]
pub struct Applet {
    frame: Vec<u8>,
    /// The start of a command whose end has not come yet, for each stream.
    unread: [Vec<u8>; 2],
    divisor: [u8; 2],
}

impl Applet {
    /// Takes bytes from the wire, and returns the answer.
    pub fn receive(&mut self, bytes: &[u8], port: &mut Port) -> io::Result<Vec<u8>> {
        let mut answer = Vec::new();
        for &byte in bytes {
            if byte == 0 {
                let frame = std::mem::take(&mut self.frame);
                answer.extend(self.answer(&frame, port)?);
            } else {
                self.frame.push(byte);
            }
        }
        Ok(answer)
    }

    fn answer(&mut self, frame: &[u8], port: &mut Port) -> io::Result<Vec<u8>> {
        let packet = cobs::decode_vec(frame).map_err(io::Error::other)?;
        let Some((&stream @ (0 | 1), payload)) = packet.split_first() else {
            return Err(io::Error::other("a frame for no stream"));
        };
        let mut input = std::mem::take(&mut self.unread[usize::from(stream)]);
        input.extend(payload);
        let (mut rest, mut reply) = (input.as_slice(), vec![stream]);
        while let Some(after) = match stream {
            0 => self.probe_command(rest, port, &mut reply)?,
            _ => swd_command(rest, port, &mut reply)?,
        } {
            rest = after;
        }
        self.unread[usize::from(stream)] = rest.to_vec();
        Ok(if reply.len() > 1 { [cobs::encode_vec(&reply), vec![0]].concat() } else { Vec::new() })
    }

    /// Returns what follows the command, or `None` if it is not complete.
    fn probe_command<'a>(
        &mut self,
        input: &'a [u8],
        port: &mut Port,
        reply: &mut Vec<u8>,
    ) -> io::Result<Option<&'a [u8]>> {
        let Some((&command, rest)) = input.split_first() else { return Ok(None) };
        match command {
            0x00 => reply.extend(IDENTIFIER),
            0x10 => reply.extend(REFERENCE_CLOCK.to_le_bytes()),
            0x11 => reply.extend(self.divisor),
            0x12 => {
                let Some((divisor, rest)) = rest.split_first_chunk() else { return Ok(None) };
                self.divisor = *divisor;
                return Ok(Some(rest));
            }
            0x20 => port.unit.core.reset()?,
            _ => {}
        }
        Ok(Some(rest))
    }
}

/// Returns what follows the command, or `None` if it is not complete.
fn swd_command<'a>(
    input: &'a [u8],
    port: &mut Port,
    reply: &mut Vec<u8>,
) -> io::Result<Option<&'a [u8]>> {
    let Some((&command, rest)) = input.split_first() else { return Ok(None) };
    let is_bit_sequence = command & 0x20 != 0;
    let (data, rest) = match rest.split_first_chunk() {
        _ if command & 2 != 0 && !is_bit_sequence => (None, rest),
        Some((data, rest)) => (Some(u32::from_le_bytes(*data)), rest),
        None => return Ok(None),
    };
    if !is_bit_sequence {
        let address = u32::from(command & 0xc);
        match port.transfer(Transfer { access_port: command & 1 != 0, address, data })? {
            None => reply.push(FAULT),
            Some(_) if data.is_some() => reply.push(DONE),
            Some(value) => {
                reply.push(DATA);
                reply.extend(value.to_le_bytes());
            }
        }
    }
    Ok(Some(rest))
}

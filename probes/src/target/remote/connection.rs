//! A connection to a GDB server: requests and replies, within the limits that the server states.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::net::{Shutdown, TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use super::packet::{self, Decoder, Incoming};
use crate::target::cortex_m::LinkError;

/// How long a server may take to answer.
pub const PATIENCE: Duration = Duration::from_secs(20);
const RETRANSMISSIONS: usize = 3;
/// What GDB assumes of a server that states no size.
const DEFAULT_PACKET_SIZE: usize = 400;
/// Room in a packet for its frame, its command and an address.
const OVERHEAD: usize = 40;
/// The most bytes of a target description or a list of libraries.
const LARGEST_OBJECT: usize = 4 << 20;

pub struct Connection {
    address: String,
    stream: BufReader<TcpStream>,
    decoder: Decoder,
    acknowledges: bool,
    /// The last request, and how often it may still be sent again.
    last: (String, usize),
    features: Vec<String>,
    packet_size: usize,
    /// The notifications that came while we waited for something else.
    pub notifications: VecDeque<Vec<u8>>,
}

impl Connection {
    pub fn open(address: &str) -> io::Result<Self> {
        let mut stream = Err(ErrorKind::AddrNotAvailable.into());
        for address in address.to_socket_addrs()? {
            stream = stream.or_else(|_| TcpStream::connect_timeout(&address, PATIENCE));
        }
        let stream = stream?;
        stream.set_nodelay(true)?;
        stream.set_write_timeout(Some(PATIENCE))?;
        Ok(Self {
            address: address.to_owned(),
            stream: BufReader::new(stream),
            decoder: Decoder::default(),
            acknowledges: true,
            last: Default::default(),
            features: Vec::new(),
            packet_size: DEFAULT_PACKET_SIZE,
            notifications: VecDeque::new(),
        })
    }

    /// Hangs up, and connects to the same server again.
    pub fn reopen(&mut self) -> Result<Self, LinkError> {
        // It may be closed already.
        let _ = self.stream.get_ref().shutdown(Shutdown::Both);
        Self::open(&self.address).map_err(lost)
    }

    /// Tells the server what we understand, and learns what it does.
    pub fn negotiate(&mut self, ours: &str) -> Result<(), LinkError> {
        // OpenOCD waits for an acknowledgement before anything else.
        self.send_raw(b"+")?;
        let reply = self.request(&format!("qSupported:{ours}"))?;
        self.features = String::from_utf8_lossy(&reply).split(';').map(str::to_owned).collect();
        let size = self.features.iter().find_map(|feature| feature.strip_prefix("PacketSize="));
        if let Some(size) = size.and_then(|size| packet::number(size.as_bytes())) {
            self.packet_size = size.clamp(OVERHEAD as u64 + 16, 0x10000) as usize;
        }
        if self.supports("QStartNoAckMode") && self.command("QStartNoAckMode")? {
            self.acknowledges = false;
        }
        Ok(())
    }

    pub fn supports(&self, feature: &str) -> bool {
        self.features.iter().any(|offered| offered.strip_suffix('+') == Some(feature))
    }

    /// The most bytes of data that fit one packet.
    pub fn chunk(&self) -> usize {
        (self.packet_size - OVERHEAD) / 2
    }

    pub fn send(&mut self, request: &str) -> Result<(), LinkError> {
        let packet = packet::encode(request);
        self.send_raw(packet.as_bytes())?;
        self.last = (packet, RETRANSMISSIONS);
        Ok(())
    }

    pub fn interrupt(&mut self) -> Result<(), LinkError> {
        self.send_raw(&[3])
    }

    /// Sends a request that no stop reply answers, and returns the answer.
    pub fn request(&mut self, request: &str) -> Result<Vec<u8>, LinkError> {
        self.send(request)?;
        let deadline = Instant::now() + PATIENCE;
        loop {
            // Servers report a stop unasked when we connect, or interrupt what has just stopped.
            match self.reply_by(deadline)? {
                reply if matches!(*reply, [b'S' | b'T', b'0'..=b'9', _, ..]) => {}
                reply if console_output(&reply).is_some() => {}
                reply => return Ok(reply),
            }
        }
    }

    /// Returns whether the server agreed.
    pub fn command(&mut self, request: &str) -> Result<bool, LinkError> {
        Ok(self.request(request)? == b"OK")
    }

    /// The next packet, which must come by `deadline`.
    pub fn reply_by(&mut self, deadline: Instant) -> Result<Vec<u8>, LinkError> {
        while Instant::now() < deadline {
            if let Some(reply) = self.receive(deadline)? {
                return Ok(reply);
            }
        }
        Err(LinkError::Lost("the server does not answer".to_owned()))
    }

    /// The next packet. Returns without one at `deadline`, or when a notification comes.
    pub fn receive(&mut self, deadline: Instant) -> Result<Option<Vec<u8>>, LinkError> {
        while let Some(frame) = self.frame(deadline)? {
            match frame {
                Incoming::Packet(packet) => {
                    self.acknowledge(b"+");
                    return Ok(Some(packet));
                }
                Incoming::Notification(notification) => {
                    // Of each kind a server sends one, and then waits until we ask for more.
                    self.notifications.truncate(16);
                    self.notifications.push_back(notification);
                    break;
                }
                Incoming::Damaged if self.acknowledges => self.acknowledge(b"-"),
                Incoming::Nack if self.last.1 > 0 => {
                    self.last.1 -= 1;
                    self.send_raw(self.last.0.clone().as_bytes())?;
                }
                Incoming::Damaged | Incoming::Nack => {
                    return Err(LinkError::Lost("packets arrive damaged".to_owned()));
                }
                Incoming::Ack => {}
            }
        }
        Ok(None)
    }

    /// Runs a command of the server's own. Returns what it printed, or `None` if it was refused.
    pub fn monitor(&mut self, command: &str) -> Result<Option<String>, LinkError> {
        self.send(&format!("qRcmd,{}", hex::encode(command)))?;
        let (mut printed, deadline) = (Vec::new(), Instant::now() + PATIENCE);
        loop {
            let reply = self.reply_by(deadline)?;
            match (console_output(&reply), reply.as_slice()) {
                (Some(output), _) if printed.len() < LARGEST_OBJECT => printed.extend(output),
                (Some(_), _) | (_, [b'S' | b'T', ..]) => {}
                (_, [] | [b'E', _, _]) => return Ok(None),
                (_, last) => {
                    printed.extend(hex::decode(last).unwrap_or_default());
                    return Ok(Some(String::from_utf8_lossy(&printed).into_owned()));
                }
            }
        }
    }

    /// Returns whether all of the memory could be read.
    pub fn read(&mut self, address: u64, buffer: &mut [u8]) -> Result<bool, LinkError> {
        let mut done = 0;
        while let Some(rest) = buffer.get_mut(done..).filter(|rest| !rest.is_empty()) {
            let (from, size) = (address.wrapping_add(done as u64), rest.len().min(self.chunk()));
            // A server may return less than was asked for. An error has an odd number of digits.
            let bytes =
                hex::decode(self.request(&format!("m{from:x},{size:x}"))?).unwrap_or_default();
            match rest.get_mut(..bytes.len()) {
                Some(part) if !part.is_empty() => part.copy_from_slice(&bytes),
                _ => return Ok(false),
            }
            done += bytes.len();
        }
        Ok(true)
    }

    /// Returns whether all of the memory could be written.
    pub fn write(&mut self, mut address: u64, bytes: &[u8]) -> Result<bool, LinkError> {
        for chunk in bytes.chunks(self.chunk()) {
            if !self.command(&format!("M{address:x},{:x}:{}", chunk.len(), hex::encode(chunk)))? {
                return Ok(false);
            }
            address = address.wrapping_add(chunk.len() as u64);
        }
        Ok(true)
    }

    /// Fetches one of the objects that the server offers, such as `features` or `auxv`.
    pub fn object(&mut self, kind: &str, name: &str) -> Result<Option<Vec<u8>>, LinkError> {
        if !self.supports(&format!("qXfer:{kind}:read")) {
            return Ok(None);
        }
        let mut object = Vec::new();
        while object.len() < LARGEST_OBJECT {
            let request = format!("qXfer:{kind}:read:{name}:{:x},{:x}", object.len(), self.chunk());
            match self.request(&request)?.as_slice() {
                [b'm', part @ ..] if !matches!(part, [] | [b'}']) => {
                    object.extend(packet::unescape(part));
                }
                [b'l', part @ ..] => return Ok(Some([object, packet::unescape(part)].concat())),
                _ => return Ok(None),
            }
        }
        Err(LinkError::Disobeyed(format!("its {kind} take more than {LARGEST_OBJECT} bytes")))
    }

    fn frame(&mut self, deadline: Instant) -> Result<Option<Incoming>, LinkError> {
        loop {
            if self.stream.buffer().is_empty() {
                let left = deadline.saturating_duration_since(Instant::now());
                if left.is_zero() {
                    return Ok(None);
                }
                self.stream.get_ref().set_read_timeout(Some(left)).map_err(lost)?;
            }
            // Windows may drop what arrives just as a read times out, which a peek cannot lose.
            let must_peek = cfg!(windows) && self.stream.buffer().is_empty();
            let peeked = if must_peek { self.stream.get_ref().peek(&mut [0]) } else { Ok(0) };
            let byte = match peeked.and_then(|_| self.stream.fill_buf()) {
                Ok(&[byte, ..]) => byte,
                Ok([]) => return Err(lost("the server closed the connection")),
                Err(error) => match error.kind() {
                    ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted => {
                        continue;
                    }
                    _ => return Err(lost(error)),
                },
            };
            self.stream.consume(1);
            if let Some(frame) = self.decoder.push(byte).map_err(lost)? {
                return Ok(Some(frame));
            }
        }
    }

    fn acknowledge(&mut self, sign: &[u8]) {
        // A server that has just said its last word may be gone. The next read tells.
        if self.acknowledges {
            let _ = self.send_raw(sign);
        }
    }

    fn send_raw(&mut self, bytes: &[u8]) -> Result<(), LinkError> {
        self.stream.get_mut().write_all(bytes).map_err(lost)
    }
}

/// The text of a packet that carries the server's console.
pub fn console_output(packet: &[u8]) -> Option<Vec<u8>> {
    hex::decode(packet.strip_prefix(b"O")?).ok()
}

fn lost(reason: impl ToString) -> LinkError {
    LinkError::Lost(reason.to_string())
}

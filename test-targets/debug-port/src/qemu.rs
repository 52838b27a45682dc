//! A QEMU process, driven through its GDB stub.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::Signal;

use crate::Board;

/// The stub's numbers for registers.
pub const SP: u32 = 13;
pub const PC: u32 = 15;
pub const XPSR: u32 = 25;
pub const D0: u32 = 26;
pub const FPSCR: u32 = 42;

/// What a step holds back, as the stub's flags for it.
#[derive(Clone, Copy)]
pub enum HeldBack {
    Interrupts = 3,
    Timers = 5,
    Both = 7,
}

/// The most bytes that fit one packet of the stub.
const CHUNK: usize = 1024;
const PATIENCE: Duration = Duration::from_secs(60);

/// The command that starts `board` halted, with its GDB stub on the socket that is standard input.
pub fn command(board: Board, listening: bool) -> Command {
    let mode = if listening { ",server=on,wait=off,nodelay=on" } else { "" };
    let mut command = Command::new("qemu-system-arm");
    command
        .args(["-M", board.machine, "-S", "-display", "none", "-monitor", "none"])
        .args(["-serial", "none", "-nic", "none"])
        // Counting instructions keeps the firmware's timing apart from the load on the host.
        .args(["-icount", "shift=3"])
        .args(["-chardev", &format!("socket,id=stub,fd=0{mode}"), "-gdb", "chardev:stub"]);
    // QEMU outlives its debugger, so it is tied to the thread that starts it.
    let die_with_us = || Ok(set_pdeathsig(Signal::SIGKILL)?);
    // SAFETY: the closure makes one async-signal-safe system call and does not allocate.
    unsafe { command.pre_exec(die_with_us) };
    command
}

pub struct Qemu {
    process: Child,
    stub: BufReader<UnixStream>,
    /// What is known of the core until it next runs, since each question is a round trip.
    registers: HashMap<u32, u64>,
    pub masks: Option<u32>,
}

impl Qemu {
    pub fn start(board: Board) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(PATIENCE))?;
        let process = command(board, false)
            .stdin(OwnedFd::from(theirs))
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .map_err(|error| io::Error::other(format!("cannot start qemu-system-arm: {error}")))?;
        let (stub, registers) = (BufReader::new(ours), HashMap::new());
        let mut qemu = Self { process, stub, registers, masks: None };
        // The stub serves single registers only to a client that has asked for their description.
        qemu.request("qXfer:features:read:target.xml:0,400")?;
        Ok(qemu)
    }

    pub fn register(&mut self, number: u32) -> io::Result<u64> {
        if let Some(&value) = self.registers.get(&number) {
            return Ok(value);
        }
        let bytes = hex::decode(self.request(&format!("p{number:x}"))?).unwrap_or_default();
        let value = bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
        Ok(*self.registers.entry(number).or_insert(value))
    }

    pub fn set_register(&mut self, number: u32, bytes: &[u8]) -> io::Result<()> {
        self.registers.remove(&number);
        self.request(&format!("P{number:x}={}", hex::encode(bytes))).map(drop)
    }

    pub fn pc(&mut self) -> io::Result<u32> {
        Ok(self.register(PC)? as u32)
    }

    /// `None` stands for a bus error.
    pub fn read(&mut self, address: u32, length: usize) -> io::Result<Option<Vec<u8>>> {
        let mut bytes = Vec::new();
        while bytes.len() < length {
            let (from, size) = (address as usize + bytes.len(), CHUNK.min(length - bytes.len()));
            match hex::decode(self.request(&format!("m{from:x},{size:x}"))?) {
                Ok(chunk) if chunk.len() == size => bytes.extend(chunk),
                _ => return Ok(None),
            }
        }
        Ok(Some(bytes))
    }

    /// Reads a little-endian value of up to four bytes.
    pub fn read_value(&mut self, address: u32, size: usize) -> io::Result<Option<u32>> {
        let bytes = self.read(address, size)?;
        Ok(bytes.map(|bytes| bytes.iter().rev().fold(0, |all, &byte| all << 8 | u32::from(byte))))
    }

    /// Returns whether the bus took the bytes.
    pub fn write(&mut self, address: u32, bytes: &[u8]) -> io::Result<bool> {
        for (from, chunk) in (address as usize..).step_by(CHUNK).zip(bytes.chunks(CHUNK)) {
            let packet = format!("M{from:x},{:x}:{}", chunk.len(), hex::encode(chunk));
            if self.request(&packet)? != "OK" {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn set_breakpoint(&mut self, address: u32, set: bool) -> io::Result<()> {
        self.request(&format!("{}1,{address:x},2", if set { 'Z' } else { 'z' })).map(drop)
    }

    pub fn reset(&mut self) -> io::Result<()> {
        self.request(&format!("qRcmd,{}", hex::encode("system_reset"))).map(drop)
    }

    /// Runs one instruction, with interrupts and timers held back.
    pub fn step(&mut self) -> io::Result<()> {
        let before = self.pc()?;
        // QEMU sometimes reports a step that it did not make. A jump to itself is merely repeated.
        for _ in 0..3 {
            self.request("s")?;
            if self.pc()? != before {
                break;
            }
        }
        Ok(())
    }

    /// Sets what the next steps hold back.
    pub fn hold_back(&mut self, what: HeldBack) -> io::Result<()> {
        self.request(&format!("Qqemu.sstep={:x}", what as u8)).map(drop)
    }

    /// Tries one step, which a sleeping core may never make. Returns whether it came to an end.
    pub fn step_within(&mut self, limit: Duration) -> io::Result<bool> {
        self.send("s")?;
        self.stub.get_ref().set_read_timeout(Some(limit))?;
        let answered = self.stub.fill_buf().is_ok();
        self.stub.get_ref().set_read_timeout(Some(PATIENCE))?;
        if answered { self.receive().map(|_| true) } else { self.interrupt() }
    }

    pub fn run(&mut self) -> io::Result<()> {
        self.send("c")
    }

    /// Whether the running machine has stopped at a breakpoint by now.
    pub fn has_stopped(&mut self) -> io::Result<bool> {
        self.stub.get_ref().set_nonblocking(true)?;
        let waiting = self.stub.fill_buf().map(drop);
        self.stub.get_ref().set_nonblocking(false)?;
        match waiting {
            Ok(()) => self.receive().map(|_| true),
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Stops the running machine. Returns whether a breakpoint came first.
    pub fn interrupt(&mut self) -> io::Result<bool> {
        self.stub.get_mut().write_all(&[3])?;
        Ok(self.receive()?.starts_with("T05"))
    }

    fn request(&mut self, packet: &str) -> io::Result<String> {
        self.send(packet)?;
        self.receive()
    }

    fn send(&mut self, packet: &str) -> io::Result<()> {
        if matches!(packet, "s" | "c") || packet.starts_with("qRcmd") {
            self.registers.clear();
            self.masks = None;
        }
        let sum = packet.bytes().fold(0, u8::wrapping_add);
        self.stub.get_mut().write_all(format!("${packet}#{sum:02x}").as_bytes())?;
        self.stub.skip_until(b'+').map(drop)
    }

    /// Sends no acknowledgement: the stub takes the next packet for one.
    fn receive(&mut self) -> io::Result<String> {
        let mut packet = Vec::new();
        self.stub.skip_until(b'$')?;
        self.stub.read_until(b'#', &mut packet)?;
        self.stub.read_exact(&mut [0; 2])?;
        packet.pop();
        String::from_utf8(packet).map_err(io::Error::other)
    }
}

impl Drop for Qemu {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

//! A QEMU process, driven through its GDB stub.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::ops::Range;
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
const NOP: u16 = 0xbf00;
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
    /// They do not overlap, since a stop names only one.
    watchpoints: Vec<Range<u32>>,
    /// The one before whose write the machine has stopped.
    in_the_way: Option<u32>,
    /// The start of each that was written.
    pub written: Vec<u32>,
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
        let (masks, watchpoints, in_the_way, written) = Default::default();
        let mut qemu = Self { process, stub, registers, masks, watchpoints, in_the_way, written };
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

    /// Makes the machine stop at writes to exactly these addresses.
    pub fn watch(&mut self, ranges: &[Range<u32>]) -> io::Result<()> {
        let mut edges: Vec<_> = ranges.iter().flat_map(|range| [range.start, range.end]).collect();
        edges.sort_unstable();
        let parts = edges.windows(2).map(|pair| pair[0]..pair[1]);
        let is_watched = |part: &Range<u32>| {
            !part.is_empty() && ranges.iter().any(|it| it.contains(&part.start))
        };
        let parts: Vec<_> = parts.filter(is_watched).collect();
        if parts != self.watchpoints {
            let before = std::mem::replace(&mut self.watchpoints, parts.clone());
            before.iter().try_for_each(|range| self.set_watchpoint(range, false))?;
            parts.iter().try_for_each(|range| self.set_watchpoint(range, true))?;
        }
        Ok(())
    }

    fn set_watchpoint(&mut self, range: &Range<u32>, set: bool) -> io::Result<()> {
        let letter = if set { 'Z' } else { 'z' };
        self.request(&format!("{letter}2,{:x},{:x}", range.start, range.len())).map(drop)
    }

    /// QEMU stops before a write, where a core halts after it. This makes the write, if one is waiting.
    pub fn finish_write(&mut self) -> io::Result<()> {
        if self.in_the_way.take().is_some() { self.step() } else { Ok(()) }
    }

    /// An interruption that crosses a watchpoint's stop hides it, and QEMU aborts at the next write
    /// unless a stop has told of it. So this steps over a `NOP`, and returns whether there was one.
    pub fn uncover_write(&mut self) -> io::Result<bool> {
        if self.watchpoints.is_empty() {
            return Ok(false);
        }
        let (pc, status) = (self.pc()?, self.register(XPSR)? as u32);
        let Some(instruction) = self.read(pc, 2)? else { return Ok(false) };
        self.write(pc, &NOP.to_le_bytes())?;
        self.request("s")?;
        self.write(pc, &instruction)?;
        self.set_register(PC, &pc.to_le_bytes())?;
        self.set_register(XPSR, &status.to_le_bytes())?;
        Ok(self.in_the_way.is_some())
    }

    pub fn reset(&mut self) -> io::Result<()> {
        self.request(&format!("qRcmd,{}", hex::encode("system_reset"))).map(drop)
    }

    /// Runs one instruction, with interrupts and timers held back.
    pub fn step(&mut self) -> io::Result<()> {
        let (before, mut lifted) = (self.pc()?, Vec::new());
        // QEMU sometimes reports a step that it did not make. A jump to itself is merely repeated.
        for _ in 0..3 {
            self.request("s")?;
            while let Some(address) = self.in_the_way.take()
                && let Some(range) =
                    self.watchpoints.iter().find(|it| it.contains(&address)).cloned()
            {
                self.set_watchpoint(&range, false)?;
                self.written.push(range.start);
                lifted.push(range);
                self.request("s")?;
            }
            if self.pc()? != before {
                break;
            }
        }
        lifted.iter().try_for_each(|range| self.set_watchpoint(range, true))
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
        let packet = String::from_utf8(packet).map_err(io::Error::other)?;
        if let Some((_, rest)) = packet.split_once(";watch:").filter(|_| packet.starts_with('T')) {
            self.in_the_way = u32::from_str_radix(rest.trim_end_matches(';'), 16).ok();
        }
        Ok(packet)
    }
}

impl Drop for Qemu {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

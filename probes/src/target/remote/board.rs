//! A Cortex-M behind a GDB server.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::connection::{Connection, PATIENCE, console_output};
use super::packet::number;
use super::registers::{Description, Known};
use super::reply::{Reason, Reply, signal_name};
use super::server::Server;
use crate::target::Extent;
use crate::target::cortex_m::link::{
    Access, Comparators, CoreRegister, Link, LinkError, STEP_ATTEMPTS, Status, WatchHit,
};
use crate::target::cortex_m::print;
use crate::target::cortex_m::system::{FP_CTRL, THUMB_STATE};

/// How long a wait lasts before a waker gets its turn.
pub const GLANCE: Duration = Duration::from_millis(20);
/// Stepping a `WFI` with interrupts masked never ends by itself.
const LONGEST_STEP: Duration = Duration::from_secs(2);
pub const FEATURES: &str = "xmlRegisters=arm";
const SIGINT: u8 = 2;
const SIGSEGV: u8 = 11;
const LONGEST_WRITE: u64 = 64 * 1024;
/// The parts of [`CoreRegister::Masks`], by their usual names and their numbers in `MRS` and `MSR`.
const MASKS: [(&str, u8); 4] =
    [("primask", 16), ("basepri", 17), ("faultmask", 19), ("control", 20)];
/// probe-rs's name for all four together.
const PACKED_MASKS: &str = "extra";

pub struct RemoteLink {
    connection: Connection,
    server: Server,
    description: Description,
    known: Known,
    comparators: Option<Comparators>,
    set: BTreeSet<u32>,
    watched: BTreeSet<Extent>,
    watch_hit: Option<WatchHit>,
    /// Whether the core has run since it was last stepped or changed.
    has_run: bool,
    /// Whether the server gave a fault as the reason for the present halt.
    faulted: bool,
    /// Whether an interrupt of ours has crossed a stop. OpenOCD keeps it for when the core next runs.
    interrupt_pending: bool,
    released: bool,
}

impl RemoteLink {
    /// Takes over a connection, and leaves its core halted. `None` if that is no Cortex-M.
    pub fn new(mut connection: Connection) -> Result<Option<Self>, LinkError> {
        // A Black Magic Probe has no target until we attach to one of those that it has found.
        if !is_stopped(&mut connection, "?")? && !is_stopped(&mut connection, "vAttach;1")? {
            return Ok(None);
        }
        let description = Description::fetch(&mut connection)?;
        let description = description.unwrap_or_else(Description::traditional_arm);
        if !description.has("xpsr") {
            return connection.send("D").map(|()| None);
        }
        let mut control = [0; 4];
        connection.read(FP_CTRL.into(), &mut control)?;
        let comparators = Comparators::from_control(u32::from_le_bytes(control));
        let comparators = Some(comparators).filter(|comparators| comparators.count > 0);
        let server = match comparators {
            Some(_) => Server::prepare(&mut connection)?,
            None => Server::Emulator,
        };
        let (known, set, has_run, faulted, interrupt_pending, released) = Default::default();
        Ok(Some(Self {
            connection,
            server,
            description,
            known,
            comparators,
            set,
            watched: BTreeSet::new(),
            watch_hit: None,
            has_run,
            faulted,
            interrupt_pending,
            released,
        }))
    }

    /// Serves the running core until it halts, or until `deadline`.
    fn watch(&mut self, deadline: Instant, halting: bool) -> Result<Status, LinkError> {
        while let Some(packet) = self.connection.receive(deadline)? {
            match Reply::parse(&packet) {
                Some(Reply::Stopped { reason, registers, .. }) => {
                    self.interrupt_pending &= reason != Reason::Signal(SIGINT);
                    self.faulted = reason == Reason::Signal(SIGSEGV);
                    self.known = registers;
                    let Reason::Write(address) = reason else { return Ok(Status::Halted) };
                    return self.note_write(address as u32);
                }
                Some(Reply::Exited { status, .. }) => {
                    self.released = true;
                    return Ok(Status::Exited(status));
                }
                Some(Reply::Killed { signal, .. }) => {
                    return Err(LinkError::Lost(format!(
                        "the server ended by {}",
                        signal_name(signal)
                    )));
                }
                _ if packet.starts_with(b"F") => self.serve_file_request(&packet, halting)?,
                _ => print(&console_output(&packet).unwrap_or_default(), false),
            }
        }
        Ok(Status::Running)
    }

    /// An emulator stops before the write, and again each time, so it is taken past that.
    fn note_write(&mut self, address: u32) -> Result<Status, LinkError> {
        if !matches!(self.server, Server::Emulator) {
            self.watch_hit = Some(WatchHit { address, instruction: None });
            return Ok(Status::Halted);
        }
        let (blocks, instruction) = (self.watched.clone(), self.register(CoreRegister::PC)?);
        blocks.iter().try_for_each(|&block| self.set_watchpoint(block, false).map(drop))?;
        for _ in 0..STEP_ATTEMPTS {
            let status = self.step()?;
            if status != Status::Halted {
                return Ok(status);
            } else if self.register(CoreRegister::PC)? != instruction {
                self.watch_hit = Some(WatchHit { address, instruction });
                break;
            }
        }
        blocks.iter().try_for_each(|&block| self.set_watchpoint(block, true).map(drop))?;
        Ok(Status::Halted)
    }

    /// A server that catches semihosting itself passes it on as a system call.
    fn serve_file_request(&mut self, packet: &[u8], halting: bool) -> Result<(), LinkError> {
        let mut fields = packet.split(|&byte| byte == b',');
        let (call, arguments) = (fields.next(), fields.map_while(number).collect::<Vec<_>>());
        let result = match (call, arguments.as_slice()) {
            (Some(b"Fwrite"), &[1 | 2, address, length]) => {
                let mut bytes = vec![0; length.min(LONGEST_WRITE) as usize];
                if !self.connection.read(address, &mut bytes)? {
                    bytes.clear();
                }
                // QEMU sends all of the console as standard error.
                print(&bytes, false);
                format!("{:x},0", bytes.len())
            }
            (Some(b"Fisatty"), [0..=2]) => "1,0".to_owned(),
            (Some(b"Fread" | b"Fclose"), [0..=2, ..]) => "0,0".to_owned(),
            // Permission denied: the firmware gets no access to the host's files.
            _ => "-1,d".to_owned(),
        };
        // The server stood still when our interrupt came, so it needs another.
        self.connection.send(&format!("F{result}{}", if halting { ",C" } else { "" }))
    }

    /// The server's name for a register, and which bits of that one it is.
    fn name(&self, register: CoreRegister) -> (String, u32) {
        let name = match register {
            CoreRegister::General(number) if self.description.has(&format!("r{number}")) => {
                format!("r{number}")
            }
            CoreRegister::SP => "sp".to_owned(),
            CoreRegister::LR => "lr".to_owned(),
            CoreRegister::General(_) => "pc".to_owned(),
            CoreRegister::Xpsr => "xpsr".to_owned(),
            CoreRegister::Psp => "psp".to_owned(),
            CoreRegister::Masks => PACKED_MASKS.to_owned(),
            CoreRegister::Fpscr => "fpscr".to_owned(),
            CoreRegister::Single(number) if self.description.has("d0") => {
                return (format!("d{}", number / 2), u32::from(number % 2) * 32);
            }
            CoreRegister::Single(number) => format!("s{number}"),
        };
        (name, 0)
    }

    fn whole(&mut self, name: &str) -> Result<Option<u128>, LinkError> {
        self.description.read(&mut self.connection, &mut self.known, name)
    }

    fn masks(&mut self) -> Result<Option<u32>, LinkError> {
        let mut bytes = [0; 4];
        for (byte, (name, number)) in bytes.iter_mut().zip(MASKS) {
            let value = match self.server {
                Server::Emulator if !self.description.has(name) => {
                    self.execute([0xef, 0xf3, number, 0x80], 0)?.map(u128::from)
                }
                _ => self.whole(name)?,
            };
            match value {
                // ARMv6-M has only `PRIMASK` and `CONTROL`.
                None if name == "primask" => return Ok(None),
                value => *byte = value.unwrap_or(0) as u8,
            }
        }
        Ok(Some(u32::from_le_bytes(bytes)))
    }

    fn set_masks(&mut self, masks: u32) -> Result<bool, LinkError> {
        let Some(old) = self.masks()? else { return Ok(false) };
        let parts = masks.to_le_bytes().into_iter().zip(old.to_le_bytes()).zip(MASKS);
        let mut done = true;
        for ((new, _), (name, number)) in parts.filter(|((new, old), _)| new != old) {
            done &= match self.server {
                Server::Emulator if !self.description.has(name) => {
                    self.execute([0x80, 0xf3, number, 0x88], new.into())?.is_some()
                }
                _ => self.description.write(
                    &mut self.connection,
                    &mut self.known,
                    name,
                    new.into(),
                )?,
            };
        }
        Ok(done)
    }

    /// Has an emulator run one instruction in the place of the next, since QEMU before version 8
    /// shows no masks. It is given `operand` in `r0`, and what it leaves there is returned.
    fn execute(&mut self, instruction: [u8; 4], operand: u32) -> Result<Option<u32>, LinkError> {
        const R0: CoreRegister = CoreRegister::General(0);
        let mut code = [0; 4];
        let (Some(r0), Some(pc), Some(status)) = (
            self.register(R0)?,
            self.register(CoreRegister::PC)?,
            self.register(CoreRegister::Xpsr)?,
        ) else {
            return Ok(None);
        };
        if !(self.connection.read(pc.into(), &mut code)?
            && self.connection.write(pc.into(), &instruction)?)
        {
            return Ok(None);
        }
        self.set_register(R0, operand)?;
        // Inside an `IT` block the instruction would be conditional.
        self.set_register(CoreRegister::Xpsr, THUMB_STATE)?;
        let mut has_run = false;
        for _ in 0..STEP_ATTEMPTS {
            has_run = has_run
                || self.step()? == Status::Halted && self.register(CoreRegister::PC)? != Some(pc);
        }
        let result = self.register(R0)?.filter(|_| has_run);
        self.connection.write(pc.into(), &code)?;
        for (register, value) in [(R0, r0), (CoreRegister::PC, pc), (CoreRegister::Xpsr, status)] {
            self.set_register(register, value)?;
        }
        Ok(result)
    }
}

/// Sends a request that a stop reply answers if the server has a target.
fn is_stopped(connection: &mut Connection, request: &str) -> Result<bool, LinkError> {
    connection.send(request)?;
    let deadline = Instant::now() + PATIENCE;
    loop {
        let reply = connection.reply_by(deadline)?;
        if console_output(&reply).is_none() {
            return Ok(matches!(Reply::parse(&reply), Some(Reply::Stopped { .. })));
        }
    }
}

impl Link for RemoteLink {
    fn comparators(&self) -> Option<Comparators> {
        self.comparators
    }

    fn is_live(&self) -> bool {
        false
    }

    fn keeps_catches(&self) -> bool {
        self.server.keeps_catches()
    }

    /// OpenOCD, pyOCD and the Black Magic Probe skip a `BKPT`, and probe-rs a comparator too.
    fn skips_breakpoints(&self) -> bool {
        !matches!(self.server, Server::Emulator)
    }

    fn serves_semihosting(&self) -> bool {
        matches!(self.server, Server::Emulator | Server::OpenOcd { semihosts: true, .. })
    }

    /// The Black Magic Probe does that.
    fn has_unwound_fault(&self) -> bool {
        self.faulted && matches!(self.server, Server::Other)
    }

    fn wait(&mut self) -> Result<Status, LinkError> {
        self.watch(Instant::now() + GLANCE, false)
    }

    fn halt(&mut self) -> Result<Status, LinkError> {
        self.connection.interrupt()?;
        self.interrupt_pending = true;
        match self.watch(Instant::now() + PATIENCE, true)? {
            Status::Running => Err(LinkError::Lost("the core does not halt".to_owned())),
            status => Ok(status),
        }
    }

    fn run(&mut self) -> Result<(), LinkError> {
        self.has_run = true;
        self.connection.send("c")
    }

    fn step(&mut self) -> Result<Status, LinkError> {
        self.has_run = false;
        self.connection.send("s")?;
        match self.watch(Instant::now() + LONGEST_STEP, false)? {
            Status::Running => self.halt(),
            status => Ok(status),
        }
    }

    fn register(&mut self, register: CoreRegister) -> Result<Option<u32>, LinkError> {
        let (name, shift) = self.name(register);
        match register {
            CoreRegister::Masks if !self.description.has(&name) => return self.masks(),
            // These come first in every server's packet. Read at once, those of a hit cannot be
            // from before and after a reset.
            CoreRegister::General(number) if self.has_run => {
                let all = self.known.all(&mut self.connection)?;
                let digits = all.as_chunks::<8>().0.get(usize::from(number));
                let bytes = digits.and_then(|digits| hex::FromHex::from_hex(digits).ok());
                return Ok(bytes.map(u32::from_le_bytes));
            }
            _ => {}
        }
        Ok(self.whole(&name)?.map(|whole| (whole >> shift) as u32))
    }

    fn set_register(&mut self, register: CoreRegister, value: u32) -> Result<bool, LinkError> {
        let (name, shift) = self.name(register);
        self.has_run = false;
        let rest = match register {
            CoreRegister::Masks if !self.description.has(&name) => return self.set_masks(value),
            CoreRegister::Single(_) => self.whole(&name)?.unwrap_or(0) & !(0xffff_ffff << shift),
            _ => 0,
        };
        let whole = rest | u128::from(value) << shift;
        self.description.write(&mut self.connection, &mut self.known, &name, whole)
    }

    fn read(&mut self, address: u32, buffer: &mut [u8], access: Access) -> Result<bool, LinkError> {
        self.server.read(&mut self.connection, address, buffer, access)
    }

    fn write(&mut self, address: u32, bytes: &[u8]) -> Result<bool, LinkError> {
        self.connection.write(address.into(), bytes)
    }

    fn set_comparator(&mut self, address: u32, set: bool) -> Result<bool, LinkError> {
        if self.set.contains(&address) == set {
            return Ok(true);
        }
        let letter = if set { 'Z' } else { 'z' };
        let mut reply = self.connection.request(&format!("{letter}1,{address:x},2"))?;
        if reply.is_empty() {
            reply = self.connection.request(&format!("{letter}0,{address:x},2"))?;
        }
        Ok(reply == b"OK" && if set { self.set.insert(address) } else { self.set.remove(&address) })
    }

    fn set_watchpoint(&mut self, block: Extent, set: bool) -> Result<bool, LinkError> {
        let request =
            format!("{}2,{:x},{:x}", if set { 'Z' } else { 'z' }, block.start.0, block.length);
        let is_done = self.connection.command(&request)?;
        Ok(is_done && if set { self.watched.insert(block) } else { self.watched.remove(&block) })
    }

    fn take_watch_hit(&mut self) -> Option<WatchHit> {
        self.watch_hit.take()
    }

    fn reconnect(&mut self) -> Result<(), LinkError> {
        let mut connection = self.connection.reopen()?;
        connection.negotiate(FEATURES)?;
        let link = Self::new(connection)?;
        let link = link.ok_or_else(|| LinkError::Lost("the server has no target".to_owned()))?;
        // Some servers still have our breakpoints.
        *self = Self { set: std::mem::take(&mut self.set), ..link };
        Ok(())
    }

    fn settle_reset(&mut self) -> Result<(), LinkError> {
        self.known = Known::default();
        self.server.poll(&mut self.connection)
    }

    fn release(&mut self, halted: bool) -> Result<(), LinkError> {
        if std::mem::replace(&mut self.released, true) || !halted && self.halt()? != Status::Halted
        {
            return Ok(());
        }
        self.server.restore(&mut self.connection)?;
        // An emulator runs on when its debugger detaches. OpenOCD leaves a core as it is.
        if self.comparators.is_some() {
            self.run()?;
            if self.interrupt_pending
                && self.watch(Instant::now() + LONGEST_STEP, false)? == Status::Halted
            {
                self.run()?;
            }
        }
        self.connection.send("D")?;
        // Some servers hang up without an answer.
        let _ = self.connection.receive(Instant::now() + LONGEST_STEP);
        Ok(())
    }
}

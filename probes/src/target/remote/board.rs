//! A Cortex-M behind a GDB server: QEMU, OpenOCD or J-Link.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::connection::{Connection, PATIENCE, console_output};
use super::packet::number;
use super::registers::{Description, Known};
use super::reply::{Reason, Reply, signal_name};
use crate::target::cortex_m::link::{Access, Comparators, CoreRegister, Link, LinkError, Status};
use crate::target::cortex_m::print;
use crate::target::cortex_m::system::FP_CTRL;

/// How long a wait lasts before a waker gets its turn.
pub const GLANCE: Duration = Duration::from_millis(20);
/// Stepping a `WFI` with interrupts masked never ends by itself.
const LONGEST_STEP: Duration = Duration::from_secs(2);
const SIGINT: u8 = 2;
const LONGEST_WRITE: u64 = 64 * 1024;
/// OpenOCD's setting for interrupts during a step. By default it serves them, with our breakpoint
/// lifted.
const MASKING: &str = "cortex_m maskisr";

pub struct RemoteLink {
    connection: Connection,
    description: Description,
    known: Known,
    comparators: Option<Comparators>,
    set: BTreeSet<u32>,
    /// What [`MASKING`] was, if the server has it.
    masking: Option<String>,
    /// Whether an interrupt of ours has crossed a stop. OpenOCD keeps it for when the core next runs.
    interrupt_pending: bool,
    released: bool,
}

impl RemoteLink {
    /// Takes over a connection whose core is halted.
    pub fn new(mut connection: Connection, description: Description) -> Result<Self, LinkError> {
        let mut control = [0; 4];
        connection.read(FP_CTRL.into(), &mut control)?;
        let comparators = Comparators::from_control(u32::from_le_bytes(control));
        let comparators = Some(comparators).filter(|comparators| comparators.count > 0);
        let answer = if comparators.is_some() { connection.monitor(MASKING)? } else { None };
        let masking = answer.and_then(|answer| {
            Some(answer.split_once("interrupt mask ")?.1.split_whitespace().next()?.to_owned())
        });
        if masking.is_some() {
            connection.monitor(&format!("{MASKING} steponly"))?;
        }
        let (known, set) = Default::default();
        Ok(Self {
            connection,
            description,
            known,
            comparators,
            set,
            masking,
            interrupt_pending: false,
            released: false,
        })
    }

    /// Serves the running core until it halts, or until `deadline`.
    fn watch(&mut self, deadline: Instant, halting: bool) -> Result<Status, LinkError> {
        while let Some(packet) = self.connection.receive(deadline)? {
            match Reply::parse(&packet) {
                Some(Reply::Stopped { registers, reason, .. }) => {
                    self.interrupt_pending &= reason != Reason::Signal(SIGINT);
                    self.known = registers;
                    return Ok(Status::Halted);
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
}

impl Link for RemoteLink {
    fn comparators(&self) -> Option<Comparators> {
        self.comparators
    }

    fn is_live(&self) -> bool {
        false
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
        self.connection.send("c")
    }

    fn step(&mut self) -> Result<Status, LinkError> {
        self.connection.send("s")?;
        match self.watch(Instant::now() + LONGEST_STEP, false)? {
            Status::Running => self.halt(),
            status => Ok(status),
        }
    }

    fn register(&mut self, register: CoreRegister) -> Result<Option<u32>, LinkError> {
        let (name, shift) = self.name(register);
        Ok(self.whole(&name)?.map(|whole| (whole >> shift) as u32))
    }

    fn set_register(&mut self, register: CoreRegister, value: u32) -> Result<bool, LinkError> {
        let (name, shift) = self.name(register);
        let rest = match register {
            CoreRegister::Single(_) => self.whole(&name)?.unwrap_or(0) & !(0xffff_ffff << shift),
            _ => 0,
        };
        let whole = rest | u128::from(value) << shift;
        self.description.write(&mut self.connection, &mut self.known, &name, whole)
    }

    fn read(&mut self, address: u32, buffer: &mut [u8], _: Access) -> Result<bool, LinkError> {
        self.connection.read(address.into(), buffer)
    }

    fn write(&mut self, address: u32, bytes: &[u8]) -> Result<bool, LinkError> {
        self.connection.write(address.into(), bytes)
    }

    fn set_comparator(&mut self, address: u32, set: bool) -> Result<bool, LinkError> {
        if self.set.contains(&address) == set {
            return Ok(true);
        }
        if set && self.comparators.is_some_and(|comparators| self.set.len() >= comparators.count) {
            return Ok(false);
        }
        let letter = if set { 'Z' } else { 'z' };
        let mut reply = self.connection.request(&format!("{letter}1,{address:x},2"))?;
        if reply.is_empty() {
            reply = self.connection.request(&format!("{letter}0,{address:x},2"))?;
        }
        Ok(reply == b"OK" && if set { self.set.insert(address) } else { self.set.remove(&address) })
    }

    fn release(&mut self, halted: bool) -> Result<(), LinkError> {
        if std::mem::replace(&mut self.released, true) || !halted && self.halt()? != Status::Halted
        {
            return Ok(());
        }
        if let Some(masking) = &self.masking {
            self.connection.monitor(&format!("{MASKING} {masking}"))?;
        }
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

//! A way to a chip that only reads, for a run with nothing but samples.
//!
//! A session of probe-rs halts the core as it begins and ends, and a vendor's sequence may even reset
//! it. So this connects to the debug port alone, and writes nothing to the chip's bus.

use std::time::{Duration, Instant};

use probe_rs::architecture::arm::{ArmDebugInterface, ArmError};
use probe_rs::config::DebugSequence;

use super::debug_unit::{DHCSR, PATIENCE, S_HALT, S_LOCKUP, S_RESET_ST, S_SLEEP, port_of};
use super::link::open_probe;
use super::port::Port;
use super::worker::Worker;
use super::{SwdError, Wiring, explain};
use crate::target::cortex_m::link::{Access, Comparators, CoreRegister, Link, LinkError, Status};
use crate::target::cortex_m::system::{CPUID, DEMCR, TRCENA};

/// Each sample reads the core's status. Without one for so long, it is read all the same.
const INSPECTION: Duration = Duration::from_millis(100);
const RETRY_PAUSE: Duration = Duration::from_millis(20);

type BarePort = Port<Box<dyn ArmDebugInterface>>;

pub struct PassiveLink {
    worker: Worker<BarePort>,
    /// The latest `DHCSR`, and when that was read.
    status: (u32, Instant),
    was_reset: bool,
}

impl PassiveLink {
    pub fn open(wiring: Wiring) -> Result<Self, SwdError> {
        let worker = Worker::start(move || connect(&wiring))??;
        let mut link = Self { worker, status: (0, Instant::now()), was_reset: false };
        link.read_status()?;
        Ok(link)
    }

    fn read_status(&mut self) -> Result<u32, LinkError> {
        let mut bytes = [0; 4];
        self.read(DHCSR, &mut bytes, Access::Exact)?;
        let status = u32::from_le_bytes(bytes);
        self.status = (status, Instant::now());
        self.was_reset |= status & S_RESET_ST != 0;
        match status & S_HALT {
            0 => Ok(status),
            _ => Err(LinkError::Disobeyed(
                "a debugger has left the core halted; pass --reset".into(),
            )),
        }
    }
}

fn connect(Wiring { probe, chip, speed }: &Wiring) -> Result<BarePort, SwdError> {
    let mut probe = open_probe(probe, *speed)?;
    let (DebugSequence::Arm(sequence), Some(address)) =
        (&chip.0.debug_sequence, chip.0.cores.first().and_then(port_of))
    else {
        return Err(SwdError::NotCortexM(chip.0.name.clone()));
    };
    probe.attach_to_unspecified().map_err(|error| SwdError::Connect(explain(&error)))?;
    let connect = || {
        let interface = probe.try_into_arm_debug_interface(sequence.clone());
        let mut interface = interface.map_err(|(_, error)| error)?;
        interface.select_debug_port(address.dp())?;
        // This gives the port the bus attributes that its kind needs.
        interface.memory_interface(&address)?.read_word_32(CPUID.into())?;
        Port::new(interface, address)
    };
    connect().map_err(|error: ArmError| SwdError::Connect(explain(&error)))
}

/// Some chips drop off the wire while they reset.
fn read(
    port: &mut BarePort,
    at: u32,
    length: usize,
    how: Access,
) -> Result<Option<Vec<u8>>, String> {
    let start = Instant::now();
    loop {
        match port.read(at, length, how) {
            Err(error) if start.elapsed() > PATIENCE => return Err(explain(&error)),
            Err(_) => std::thread::sleep(RETRY_PAUSE),
            Ok(bytes) => return Ok(bytes),
        }
        port.forget();
        // The next read shows whether it has helped.
        let _ = port.session.reinitialize();
    }
}

fn refused<T>() -> Result<T, LinkError> {
    Err(LinkError::Disobeyed("a run with only samples neither halts nor changes it".to_owned()))
}

impl Link for PassiveLink {
    fn may_halt(&self) -> bool {
        false
    }

    fn is_asleep(&mut self) -> Result<bool, LinkError> {
        Ok(self.read_status()? & S_SLEEP != 0)
    }

    fn comparators(&self) -> Option<Comparators> {
        Some(Comparators { count: 0, reach_ram: true })
    }

    fn is_live(&self) -> bool {
        true
    }

    fn keeps_catches(&self) -> bool {
        false
    }

    fn wait(&mut self) -> Result<Status, LinkError> {
        if self.status.1.elapsed() >= INSPECTION {
            self.read_status()?;
        } else if !self.was_reset {
            std::thread::park_timeout(INSPECTION);
        }
        Ok(if self.status.0 & S_LOCKUP == 0 { Status::Running } else { Status::LockedUp })
    }

    fn halt(&mut self) -> Result<Status, LinkError> {
        refused()
    }

    fn run(&mut self) -> Result<(), LinkError> {
        refused()
    }

    fn step(&mut self) -> Result<Status, LinkError> {
        refused()
    }

    fn register(&mut self, _: CoreRegister) -> Result<Option<u32>, LinkError> {
        refused()
    }

    fn set_register(&mut self, _: CoreRegister, _: u32) -> Result<bool, LinkError> {
        refused()
    }

    fn read(&mut self, address: u32, buffer: &mut [u8], access: Access) -> Result<bool, LinkError> {
        let length = buffer.len();
        let bytes = self.worker.call(move |port| read(port, address, length, access))?;
        Ok(bytes.map_err(LinkError::Lost)?.map(|bytes| buffer.copy_from_slice(&bytes)).is_some())
    }

    fn write(&mut self, _: u32, _: &[u8]) -> Result<bool, LinkError> {
        refused()
    }

    fn set_comparator(&mut self, _: u32, set: bool) -> Result<bool, LinkError> {
        Ok(!set)
    }

    fn reconnect(&mut self) -> Result<(), LinkError> {
        refused()
    }

    fn was_reset(&self) -> bool {
        self.was_reset
    }

    fn take_reset(&mut self) -> bool {
        std::mem::take(&mut self.was_reset)
    }

    fn release(&mut self, _halted: bool) -> Result<(), LinkError> {
        self.worker.finish(|mut port| {
            // Dropping it powers the debug logic down, with the cycle counter by which firmware may wait.
            if port.read_banked(DEMCR).is_ok_and(|demcr| demcr & TRCENA != 0) {
                std::mem::forget(port);
            }
        })
    }
}

//! The way to a core through a debug probe.

use std::time::Duration;

use probe_rs::Permissions;
use probe_rs::probe::WireProtocol;

use super::debug_unit::{DebugUnit, MASKED_RUN};
use super::worker::Worker;
use super::{Probe, SwdError, Wiring, explain};
use crate::target::cortex_m::link::{Access, Comparators, CoreRegister, Link, LinkError, Status};

/// The pause between two looks at a running core starts short, since hits come in bursts.
const SHORTEST_PAUSE: Duration = Duration::from_micros(100);
const LONGEST_PAUSE: Duration = Duration::from_millis(1);

pub struct SwdLink {
    wiring: Wiring,
    pub worker: Worker<DebugUnit>,
    comparators: Comparators,
    was_reset: bool,
    pause: Duration,
}

impl SwdLink {
    pub fn open(wiring: Wiring) -> Result<Self, SwdError> {
        let mut worker = start_worker(wiring.clone())?;
        let comparators = worker.call(|unit| unit.comparators())?;
        Ok(Self { wiring, worker, comparators, was_reset: false, pause: Duration::ZERO })
    }

    pub fn call<R: Send + 'static>(
        &mut self,
        operation: impl FnOnce(&mut DebugUnit) -> Result<R, probe_rs::Error> + Send + 'static,
    ) -> Result<R, LinkError> {
        let (result, was_reset) = self
            .worker
            .call(|unit| (operation(unit).map_err(|error| explain(&error)), unit.take_reset()))?;
        self.was_reset |= was_reset;
        result.map_err(LinkError::Lost)
    }
}

pub fn open_probe(probe: &Probe, speed: Option<u32>) -> Result<probe_rs::probe::Probe, SwdError> {
    let unopened = |error| SwdError::Open(explain(&error));
    let mut probe = probe.0.open().map_err(unopened)?;
    if let Some(speed) = speed {
        probe.set_speed(speed).map_err(unopened)?;
    }
    // A Black Magic Probe has no default. A probe that speaks only JTAG refuses, and uses that.
    if probe.protocol().is_none() {
        let _ = probe.select_protocol(WireProtocol::Swd);
    }
    Ok(probe)
}

fn start_worker(Wiring { probe, chip, speed }: Wiring) -> Result<Worker<DebugUnit>, SwdError> {
    Worker::start(move || {
        let probe = open_probe(&probe, speed)?;
        let failed = |error: probe_rs::Error| SwdError::Connect(explain(&error));
        DebugUnit::new(probe.attach(chip.0, Permissions::default()).map_err(failed)?)
            .map_err(failed)
    })?
}

impl Link for SwdLink {
    fn comparators(&self) -> Option<Comparators> {
        Some(self.comparators)
    }

    fn is_live(&self) -> bool {
        true
    }

    fn keeps_catches(&self) -> bool {
        true
    }

    fn wait(&mut self) -> Result<Status, LinkError> {
        let status = self.call(DebugUnit::status)?;
        if status == Status::Running {
            self.pause = (self.pause * 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
            // A waker ends the pause, so that samples are taken on time.
            std::thread::park_timeout(self.pause);
        }
        Ok(status)
    }

    fn is_asleep(&mut self) -> Result<bool, LinkError> {
        self.call(DebugUnit::is_sleeping)
    }

    fn halt(&mut self) -> Result<Status, LinkError> {
        self.call(DebugUnit::halt)
    }

    fn run(&mut self) -> Result<(), LinkError> {
        self.pause = Duration::ZERO;
        self.call(DebugUnit::run)
    }

    fn step(&mut self) -> Result<Status, LinkError> {
        self.call(DebugUnit::step)
    }

    fn advance(&mut self) -> Result<Status, LinkError> {
        self.call(|unit| unit.run_masked(MASKED_RUN))
    }

    fn register(&mut self, register: CoreRegister) -> Result<Option<u32>, LinkError> {
        self.call(move |unit| unit.register(register)).map(Some)
    }

    fn set_register(&mut self, register: CoreRegister, value: u32) -> Result<bool, LinkError> {
        self.call(DebugUnit::status)?;
        if !self.was_reset {
            self.call(move |unit| unit.set_register(register, value))?;
        }
        Ok(true)
    }

    fn read(&mut self, address: u32, buffer: &mut [u8], access: Access) -> Result<bool, LinkError> {
        let length = buffer.len();
        let bytes = self.call(move |unit| Ok(unit.port.read(address, length, access)?))?;
        Ok(bytes.map(|bytes| buffer.copy_from_slice(&bytes)).is_some())
    }

    fn write(&mut self, address: u32, bytes: &[u8]) -> Result<bool, LinkError> {
        let bytes = bytes.to_vec();
        self.call(move |unit| Ok(unit.port.write(address, &bytes)?))
    }

    fn write_known_word(&mut self, address: u32, value: u32) -> Result<bool, LinkError> {
        self.call(move |unit| Ok(unit.port.write_word(address, value).map(|()| true)?))
    }

    fn set_comparator(&mut self, address: u32, set: bool) -> Result<bool, LinkError> {
        self.call(move |unit| unit.set_comparator(address, set))
    }

    fn reconnect(&mut self) -> Result<(), LinkError> {
        self.worker.abandon();
        self.worker = start_worker(self.wiring.clone())
            .map_err(|error| LinkError::Lost(error.to_string()))?;
        self.halt().map(drop)
    }

    fn was_reset(&self) -> bool {
        self.was_reset
    }

    fn take_reset(&mut self) -> bool {
        std::mem::take(&mut self.was_reset)
    }

    fn release(&mut self, _halted: bool) -> Result<(), LinkError> {
        self.worker
            .finish(|unit| unit.release().map_err(|error| explain(&error)))?
            .map_err(LinkError::Lost)
    }
}

impl Drop for SwdLink {
    fn drop(&mut self) {
        let _ = self.release(false);
    }
}

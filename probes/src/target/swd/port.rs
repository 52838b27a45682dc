//! The chip's bus, through the registers of its memory access port (ARM Debug Interface v5 and v6).

use probe_rs::Session;
use probe_rs::architecture::arm::dp::DpRegisterAddress;
use probe_rs::architecture::arm::{ArmDebugInterface, ArmError, FullyQualifiedApAddress};

use crate::target::cortex_m::link::Access;

/// Offsets as version 6 has them; probe-rs drops the high bits for version 5.
const CSW: u64 = 0xd00;
const TAR: u64 = 0xd04;
const DRW: u64 = 0xd0c;
const BD0: u64 = 0xd10;
const IDR: u64 = 0xdfc;
/// The kind of bus in `IDR` for which `CSW` has the bit after it.
const AHB3: u32 = 1;
const CACHEABLE: u32 = 1 << 27;
/// It is aligned, whichever way its bytes are read.
const ANY_ADDRESS: u32 = 0x2000_0104;
const SIZE_AND_INCREMENT: u32 = 0x37;
const INCREMENT: u32 = 0x10;
/// The address counts on by itself only within a block of this size.
const BLOCK: u32 = 1024;

const ABORT: DpRegisterAddress = DpRegisterAddress { address: 0, bank: None };
const CLEAR_ERRORS: u32 = 0x1e;

/// What holds the connection to a debug port.
pub trait Connection {
    fn interface(&mut self) -> Result<&mut dyn ArmDebugInterface, ArmError>;
}

impl Connection for Session {
    fn interface(&mut self) -> Result<&mut dyn ArmDebugInterface, ArmError> {
        self.get_arm_interface()
    }
}

impl Connection for Box<dyn ArmDebugInterface> {
    fn interface(&mut self) -> Result<&mut dyn ArmDebugInterface, ArmError> {
        Ok(&mut **self)
    }
}

pub struct Port<C = Session> {
    pub session: C,
    pub address: FullyQualifiedApAddress,
    /// The bits of `CSW` that say what kind of access the bus is to make.
    attributes: u32,
    /// Whether the probe's driver reverses the bytes of what is written to these registers.
    swaps_writes: bool,
    /// What `CSW` and `TAR` hold, where we know it.
    csw: Option<u32>,
    tar: Option<u32>,
}

impl<C: Connection> Port<C> {
    /// Takes over a port through which probe-rs has just read memory.
    pub fn new(session: C, address: FullyQualifiedApAddress) -> Result<Self, ArmError> {
        let (attributes, swaps_writes, csw, tar) = Default::default();
        let mut port = Self { session, address, attributes, swaps_writes, csw, tar };
        // probe-rs 0.32 reverses them for a Black Magic Probe, and there reads past a core's cache.
        port.put(TAR, ANY_ADDRESS)?;
        port.swaps_writes = port.get(TAR)? == ANY_ADDRESS.swap_bytes();
        let cacheable = if port.get(IDR)? & 0xf == AHB3 { CACHEABLE } else { 0 };
        port.attributes = port.get(CSW)? & !SIZE_AND_INCREMENT | cacheable;
        Ok(port)
    }

    /// For when probe-rs has used the port itself, or the chip has reset it.
    pub fn forget(&mut self) {
        (self.csw, self.tar) = (None, None);
    }

    /// Reads a register through the banked window, where its three neighbours need no new address.
    pub fn read_banked(&mut self, address: u32) -> Result<u32, ArmError> {
        self.aim(address & !0xf, 4)?;
        self.get(BD0 + u64::from(address & 0xc))
    }

    pub fn write_banked(&mut self, address: u32, value: u32) -> Result<(), ArmError> {
        self.aim(address & !0xf, 4)?;
        self.put(BD0 + u64::from(address & 0xc), value)
    }

    /// Writes a word that is certain to be there.
    pub fn write_word(&mut self, address: u32, value: u32) -> Result<(), ArmError> {
        self.aim(address, 4)?;
        self.tar = None;
        self.put(DRW, value)
    }

    /// Some probes gather writes until the next read.
    pub fn flush(&mut self) -> Result<(), ArmError> {
        self.session.interface()?.flush()
    }

    /// `None` stands for a bus error.
    pub fn read(
        &mut self,
        at: u32,
        length: usize,
        how: Access,
    ) -> Result<Option<Vec<u8>>, ArmError> {
        let result = match how {
            Access::Bulk => self.read_bulk(at, length),
            Access::Constant => self.read_by_probe(at, length),
            Access::Exact => self.read_exact(at, length),
        };
        self.recover(result)
    }

    /// Returns whether the bus took the bytes.
    pub fn write(&mut self, address: u32, bytes: &[u8]) -> Result<bool, ArmError> {
        let result = units(address, bytes.len()).try_for_each(|(at, offset, size)| {
            let unit = bytes.iter().skip(offset).take(size).rev();
            let value = unit.fold(0, |value, &byte| value << 8 | u32::from(byte));
            self.aim(at, size)?;
            self.tar = None;
            self.put(DRW, value << (at % 4 * 8))?;
            // A write's error shows only in the transfer after it.
            self.get(CSW).map(drop)
        });
        Ok(self.recover(result)?.is_some())
    }

    /// Makes the port usable after a transfer that failed.
    pub fn clear_errors(&mut self) -> Result<(), ArmError> {
        self.forget();
        let interface = self.session.interface()?;
        interface.write_raw_dp_register(self.address.dp(), ABORT, CLEAR_ERRORS)?;
        self.aim(0, 4)
    }

    /// Tells a bus error, after which the port still works, from a link that is lost.
    fn recover<T>(&mut self, result: Result<T, ArmError>) -> Result<Option<T>, ArmError> {
        match result {
            Ok(value) => Ok(Some(value)),
            Err(error) => self.clear_errors().map(|()| None).map_err(|_| error),
        }
    }

    fn read_bulk(&mut self, address: u32, length: usize) -> Result<Vec<u8>, ArmError> {
        let skipped = address as usize % 4;
        let mut bytes = Vec::with_capacity(length + 8);
        while bytes.len() < skipped + length {
            let at = (address & !3).wrapping_add(bytes.len() as u32);
            let wanted = (skipped + length - bytes.len()).min((BLOCK - at % BLOCK) as usize);
            let mut words = vec![0; wanted.div_ceil(4)];
            self.aim(at, 4)?;
            self.tar = None;
            let interface = self.session.interface()?;
            interface.read_raw_ap_register_repeated(&self.address, DRW, &mut words)?;
            bytes.extend(words.into_iter().flat_map(u32::to_le_bytes));
        }
        Ok(bytes.into_iter().skip(skipped).take(length).collect())
    }

    /// An ST-Link needs a round trip for each word that is read through the port's registers, and
    /// moves blocks only by a command of its own.
    fn read_by_probe(&mut self, address: u32, length: usize) -> Result<Vec<u8>, ArmError> {
        let skipped = address as usize % 4;
        let mut words = vec![0; (skipped + length).div_ceil(4)];
        self.forget();
        let mut memory = self.session.interface()?.memory_interface(&self.address)?;
        memory.read_32((address & !3).into(), &mut words)?;
        Ok(words.into_iter().flat_map(u32::to_le_bytes).skip(skipped).take(length).collect())
    }

    fn read_exact(&mut self, address: u32, length: usize) -> Result<Vec<u8>, ArmError> {
        let mut bytes = Vec::with_capacity(length);
        for (at, _, size) in units(address, length) {
            self.aim(at, size)?;
            self.tar = None;
            bytes.extend((self.get(DRW)? >> (at % 4 * 8)).to_le_bytes().into_iter().take(size));
        }
        Ok(bytes)
    }

    fn aim(&mut self, address: u32, size: usize) -> Result<(), ArmError> {
        let csw = self.attributes | INCREMENT | size.ilog2();
        if self.csw != Some(csw) {
            self.put(CSW, csw)?;
        }
        if self.tar != Some(address) {
            self.put(TAR, address)?;
        }
        (self.csw, self.tar) = (Some(csw), Some(address));
        Ok(())
    }

    fn get(&mut self, register: u64) -> Result<u32, ArmError> {
        self.session.interface()?.read_raw_ap_register(&self.address, register)
    }

    fn put(&mut self, register: u64, value: u32) -> Result<(), ArmError> {
        let value = if self.swaps_writes { value.swap_bytes() } else { value };
        self.session.interface()?.write_raw_ap_register(&self.address, register, value)
    }
}

/// Cuts a range into the largest aligned transfers: each one's address, offset and size.
fn units(address: u32, length: usize) -> impl Iterator<Item = (u32, usize, usize)> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let at = address.wrapping_add(offset as u32);
        let fits = |&size: &usize| (at as usize).is_multiple_of(size) && offset + size <= length;
        let size = [4, 2, 1].into_iter().find(fits)?;
        offset += size;
        Some((at, offset - size, size))
    })
}

#[test]
fn a_range_is_cut_into_aligned_transfers() {
    let cut: Vec<_> = units(0x101, 8).collect();
    assert_eq!(cut, [(0x101, 0, 1), (0x102, 1, 2), (0x104, 3, 4), (0x108, 7, 1)]);
}

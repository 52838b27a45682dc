//! What is particular to each GDB server for chips.

use std::collections::BTreeSet;

use super::connection::Connection;
use crate::target::cortex_m::LinkError;
use crate::target::cortex_m::link::Access;
use crate::target::cortex_m::system::{DEMCR, DWT_FUNCTION0, PRIVATE_BUS, TRCENA};

/// OpenOCD's setting for interrupts during a step. By default it serves them, with our breakpoint
/// lifted. Its target for the ST-Link has no such setting, and always masks them.
const MASKING: &str = "cortex_m maskisr";
/// A procedure in OpenOCD's Tcl that gives it back its own settings.
const RESTORE: &str = "reqprobe_restore";
/// No memory is mapped in smaller pieces.
const PAGE: u32 = 1024;

pub enum Server {
    /// It has no debug unit, and as many breakpoints as we like.
    Emulator,
    OpenOcd {
        /// With an ST-Link it overwrites `DEMCR` at each halt and resume.
        keeps_catches: bool,
        /// Whether it has been told to serve semihosting.
        semihosts: bool,
        /// The pages of memory that are known to answer.
        answering: BTreeSet<u32>,
    },
    PyOcd,
    Other,
}

impl Server {
    /// Finds out which server stands in front of real hardware, and sets it up.
    pub fn prepare(connection: &mut Connection) -> Result<Self, LinkError> {
        let mut ask = |command: &str| Ok(connection.monitor(command)?.unwrap_or_default());
        if !ask("version")?.contains("Open On-Chip Debugger") {
            let is_pyocd = ask("show vector-catch")?.contains("Vector catch");
            return Ok(if is_pyocd { Self::PyOcd } else { Self::Other });
        }
        let answer: String = ask(MASKING)?;
        let masking = answer.split_once("interrupt mask ").map(|(_, rest)| rest.trim());
        let unmask = masking.map(|mode| format!("{MASKING} {mode}")).unwrap_or_default();
        let unwatch: String =
            (0..4).map(|it| format!("catch {{mww {:#x} 0}}; ", DWT_FUNCTION0 + 16 * it)).collect();
        // OpenOCD leaves the breakpoints of a client that is cut off, unless it is told otherwise.
        ask(&format!(
            "proc {RESTORE} {{}} \"[list [target current] configure -event gdb-detach \
             [[target current] cget -event gdb-detach]]; {unmask}\""
        ))?;
        ask(&format!(
            "[target current] configure -event gdb-detach \"catch {{halt; rbp all}}; {unwatch}\
             catch {{mww {DEMCR:#x} {TRCENA:#x}}}; catch {RESTORE}; catch resume; \
             [[target current] cget -event gdb-detach]\""
        ))?;
        if masking.is_some() {
            ask(&format!("{MASKING} steponly"))?;
        }
        let semihosts = ask("arm semihosting")?.contains("is enabled");
        Ok(Self::OpenOcd {
            keeps_catches: masking.is_some(),
            semihosts,
            answering: BTreeSet::new(),
        })
    }

    /// Undoes [`Server::prepare`].
    pub fn restore(&self, connection: &mut Connection) -> Result<(), LinkError> {
        if let Self::OpenOcd { .. } = self {
            connection.monitor(RESTORE)?;
        }
        Ok(())
    }

    /// Makes OpenOCD look at the chip now. Once it sees a reset, it overwrites `DEMCR`.
    pub fn poll(&self, connection: &mut Connection) -> Result<(), LinkError> {
        if let Self::OpenOcd { .. } = self {
            connection.monitor("poll")?;
        }
        Ok(())
    }

    /// A server that we do not know may use `DEMCR` as it likes.
    pub fn keeps_catches(&self) -> bool {
        matches!(self, Self::OpenOcd { keeps_catches: true, .. } | Self::PyOcd)
    }

    /// Returns whether the bus answered.
    pub fn read(
        &mut self,
        connection: &mut Connection,
        address: u32,
        buffer: &mut [u8],
        access: Access,
    ) -> Result<bool, LinkError> {
        let last = address.saturating_add((buffer.len() as u32).saturating_sub(1));
        let pages = address / PAGE..=last / PAGE;
        match self {
            // OpenOCD gives zeros for a packet whose read has failed. Only its commands say so.
            Self::OpenOcd { answering, .. }
                if access != Access::Constant
                    && !PRIVATE_BUS.contains(&address)
                    && !buffer.is_empty()
                    && !pages.clone().all(|page| answering.contains(&page)) =>
            {
                let answered = read_by_command(connection, address, buffer)?;
                answering.extend(pages.filter(|_| answered && access == Access::Bulk));
                Ok(answered)
            }
            _ => connection.read(address.into(), buffer),
        }
    }
}

/// The answer has lines such as `0x20000000: 0000002a 00000001`.
fn read_by_command(
    connection: &mut Connection,
    address: u32,
    buffer: &mut [u8],
) -> Result<bool, LinkError> {
    let (size, letter) = match (address | buffer.len() as u32).trailing_zeros() {
        0 => (1, 'b'),
        1 => (2, 'h'),
        _ => (4, 'w'),
    };
    let command = format!("md{letter} {address:#x} {}", buffer.len() / size);
    let answer = connection.monitor(&command)?.unwrap_or_default();
    let lines = answer.lines().filter_map(|line| line.strip_prefix("0x")?.split_once(':'));
    let units = lines.flat_map(|(_, units)| units.split_whitespace());
    let units = units.map_while(|unit| u32::from_str_radix(unit, 16).ok());
    let bytes: Vec<_> = units.flat_map(|unit| unit.to_le_bytes().into_iter().take(size)).collect();
    let is_whole = bytes.len() == buffer.len();
    if is_whole {
        buffer.copy_from_slice(&bytes);
    }
    Ok(is_whole)
}

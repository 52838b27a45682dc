//! A target behind a server of the GDB remote protocol: a Cortex-M, or a process on Linux.

mod board;
mod connection;
pub(crate) mod packet;
mod process;
mod registers;
pub(crate) mod reply;
mod server;

use std::path::{Path, PathBuf};

use board::RemoteLink;
use connection::Connection;
use process::Process;

use super::Target;
use super::cortex_m::{BoardError, Chip, CortexM, Firmware, Found, LinkError, Progress, Settings};
use crate::binary::{Architecture, Binary};

/// How to reach a server, and what to tell it first.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// `HOST:PORT`.
    pub address: String,
    /// Commands of the server's own, such as `reset halt`.
    pub monitor: Vec<String>,
    /// For a chip.
    pub settings: Settings,
}

/// Why a target could not be reached through a server.
#[derive(Debug, thiserror::Error)]
pub enum RemoteError {
    /// Nothing listens there.
    #[error("cannot connect to {address}: {reason}")]
    Connect {
        /// `HOST:PORT`.
        address: String,
        /// What the system said.
        reason: std::io::Error,
    },
    /// The server has no target of the kind that the ELF file is for.
    #[error("the server does not hold {0}")]
    OtherTarget(&'static str),
    /// The server has no process of the architecture that the ELF file is for.
    #[error("the server does not hold an {0} Linux process, as gdbserver does")]
    OtherProcess(&'static str),
    /// The server refused a command of its own.
    #[error("the server refused the command `{0}`")]
    Monitor(String),
    /// The process runs another program than the ELF file.
    #[error("the server's process does not run {}", .0.display())]
    OtherProgram(PathBuf),
    /// The chip is there, and cannot be verified.
    #[error(transparent)]
    Board(#[from] BoardError),
    /// The connection failed.
    #[error(transparent)]
    Link(#[from] LinkError),
}

impl RemoteError {
    /// What to do about it.
    pub fn help(&self) -> Option<String> {
        let help = match self {
            Self::Connect { .. } => "start the GDB server first, and give its address as HOST:PORT",
            Self::OtherProgram(_) => "give the very build that the server started or attached to",
            Self::Board(BoardError::OtherFirmware { .. }) => {
                "program the chip first, or give the ELF file that it was programmed with"
            }
            _ => return None,
        };
        Some(help.to_owned())
    }
}

/// Connects to a server whose target runs `program`.
pub fn connect(
    options: &Options,
    program: &Binary,
    progress: &mut dyn FnMut(Progress),
) -> Result<Box<dyn Target>, RemoteError> {
    Ok(match program.architecture() {
        Architecture::Arm => Box::new(board(options, program.path(), progress)?),
        Architecture::X86_64 | Architecture::Aarch64 => {
            Box::new(Process::new(open(options, process::FEATURES)?, program)?)
        }
    })
}

fn open(options: &Options, features: &str) -> Result<Connection, RemoteError> {
    let mut connection = Connection::open(&options.address)
        .map_err(|reason| RemoteError::Connect { address: options.address.clone(), reason })?;
    connection.negotiate(features)?;
    for command in &options.monitor {
        connection.monitor(command)?.ok_or_else(|| RemoteError::Monitor(command.clone()))?;
    }
    Ok(connection)
}

fn board(
    options: &Options,
    firmware: &Path,
    progress: &mut dyn FnMut(Progress),
) -> Result<CortexM, RemoteError> {
    let firmware = Firmware::read(firmware)?;
    let link = RemoteLink::new(open(options, board::FEATURES)?)?;
    let link = Box::new(link.ok_or(RemoteError::OtherTarget("a Cortex-M"))?);
    let chip = Chip { settings: options.settings.clone(), ..Chip::default() };
    Ok(CortexM::new(link, Found::Halted, firmware, &chip, progress)?)
}

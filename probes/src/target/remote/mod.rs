//! A target behind a server of the GDB remote protocol: a Cortex-M, or a process on Linux.

mod board;
mod connection;
pub(crate) mod packet;
mod process;
mod registers;
pub(crate) mod reply;

use std::path::{Path, PathBuf};
use std::time::Instant;

use board::RemoteLink;
use connection::{Connection, PATIENCE};
use process::Process;
use registers::Description;
use reply::Reply;

use super::Target;
use super::cortex_m::{BoardError, Chip, CortexM, Firmware, LinkError};
use crate::binary::{Architecture, Binary};

/// How to reach a server, and what to tell it first.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// `HOST:PORT`.
    pub address: String,
    /// Commands of the server's own, such as `reset halt`.
    pub monitor: Vec<String>,
    /// The frequency of a core's clock, if not what the firmware's `SystemCoreClock` says.
    pub hertz: Option<u32>,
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
pub fn connect(options: &Options, program: &Binary) -> Result<Box<dyn Target>, RemoteError> {
    Ok(match program.architecture() {
        Architecture::Arm => Box::new(board(options, program.path())?),
        Architecture::X86_64 => Box::new(Process::new(open(options, process::FEATURES)?, program)?),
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

fn board(options: &Options, firmware: &Path) -> Result<CortexM, RemoteError> {
    let firmware = Firmware::read(firmware)?;
    let mut connection = open(options, "xmlRegisters=arm")?;
    connection.send("?")?;
    let deadline = Instant::now() + PATIENCE;
    while Reply::parse(&connection.reply_by(deadline)?).is_none() {}
    let description = Description::fetch(&mut connection)?;
    let description = description.unwrap_or_else(Description::traditional_arm);
    if !description.has("xpsr") {
        connection.send("D")?;
        return Err(RemoteError::OtherTarget("a Cortex-M"));
    }
    let link = Box::new(RemoteLink::new(connection, description)?);
    let chip = Chip { memories: Vec::new(), hertz: options.hertz };
    Ok(CortexM::check(link, true, firmware, &chip)?.begin(false)?)
}

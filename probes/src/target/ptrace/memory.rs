//! The bytes of an address space, as they are.

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut};
use std::os::unix::fs::FileExt;

use nix::errno::Errno;
use nix::sys::uio::{RemoteIoVec, process_vm_readv, process_vm_writev};
use nix::unistd::Pid;

use super::proc;
use super::sys::Tid;
use crate::address::Address;
use crate::machine::ReadError;

/// The smallest size that a page can have.
pub const PAGE: u64 = 4096;

/// The size that pages have under this kernel.
pub fn page_size() -> u64 {
    // SAFETY: no argument is a pointer.
    unsafe { nix::libc::getauxval(nix::libc::AT_PAGESZ) }.max(PAGE)
}

pub struct Memory {
    /// Ignores the protection of pages, and outlives any one thread. A program that the user may
    /// run but not read has none.
    file: Option<File>,
    /// A stopped thread of the space, through which the protection of pages is respected. One that
    /// runs might be in another space by now.
    pub member: Option<Tid>,
}

impl Memory {
    pub fn open(tid: Tid) -> Self {
        let file = File::options().read(true).write(true).open(proc::path(tid, "mem"));
        Self { file: file.ok(), member: None }
    }

    pub fn is_accessible(&self) -> bool {
        self.file.is_some()
    }

    /// Reads what the program could read.
    pub fn read(&self, address: u64, buffer: &mut [u8]) -> Result<(), ReadError> {
        let place = [RemoteIoVec { base: address as usize, len: buffer.len() }];
        let count = self
            .through_member(|pid| process_vm_readv(pid, &mut [IoSliceMut::new(buffer)], &place));
        let count = count.unwrap_or_else(|| self.peek(address, buffer));
        whole(address, count, buffer.len())
    }

    /// Writes where the program could write.
    pub fn write(&self, address: u64, bytes: &[u8]) -> Result<(), ReadError> {
        let place = [RemoteIoVec { base: address as usize, len: bytes.len() }];
        match self.through_member(|pid| process_vm_writev(pid, &[IoSlice::new(bytes)], &place)) {
            Some(count) => whole(address, count, bytes.len()),
            None => self.patch(address, bytes),
        }
    }

    /// How many bytes were moved, or nothing if this way is closed.
    fn through_member(&self, transfer: impl FnOnce(Pid) -> nix::Result<usize>) -> Option<usize> {
        match transfer(Pid::from_raw(self.member?)) {
            Err(Errno::EFAULT) => Some(0),
            result => result.ok(),
        }
    }

    pub fn word(&self, address: u64) -> Result<u64, ReadError> {
        let mut bytes = [0; 8];
        self.read(address, &mut bytes)?;
        Ok(u64::from_le_bytes(bytes))
    }

    /// Reads as much as is mapped, readable or not, and says how much that was.
    pub fn peek(&self, address: u64, buffer: &mut [u8]) -> usize {
        self.file.as_ref().and_then(|file| file.read_at(buffer, address).ok()).unwrap_or(0)
    }

    pub fn byte(&self, address: u64) -> Option<u8> {
        let mut byte = [0];
        (self.peek(address, &mut byte) == 1).then_some(byte[0])
    }

    /// Whether `bytes` lie at `address`, readable or not.
    pub fn holds(&self, address: u64, bytes: &[u8]) -> bool {
        let mut found = vec![0; bytes.len()];
        self.peek(address, &mut found) == bytes.len() && found == bytes
    }

    /// Writes into code.
    pub fn patch(&self, address: u64, bytes: &[u8]) -> Result<(), ReadError> {
        match self.file.as_ref().map(|file| file.write_all_at(bytes, address)) {
            Some(Ok(())) => Ok(()),
            Some(Err(error)) if error.kind() == io::ErrorKind::WriteZero => Err(ReadError::Gone),
            _ => Err(ReadError::Memory(Address(address))),
        }
    }
}

fn whole(address: u64, count: usize, wanted: usize) -> Result<(), ReadError> {
    if count == wanted { Ok(()) } else { Err(ReadError::Memory(Address(address))) }
}

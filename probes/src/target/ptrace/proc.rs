//! What `/proc` says of a thread. Paths and names in there need not be UTF-8.

use std::ffi::OsStr;
use std::fs;
use std::io::ErrorKind;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use nix::libc;

use super::error::{PtraceError, Result};
use super::sys::Tid;

pub fn path(tid: Tid, file: &str) -> PathBuf {
    format!("/proc/{tid}/{file}").into()
}

pub fn read(tid: Tid, file: &str) -> Result<Vec<u8>> {
    fs::read(path(tid, file)).map_err(error)
}

pub fn error(cause: std::io::Error) -> PtraceError {
    if cause.kind() == ErrorKind::NotFound || cause.raw_os_error() == Some(libc::ESRCH) {
        return PtraceError::Gone;
    }
    PtraceError::System { call: "reading /proc", cause }
}

pub fn own_pid() -> Tid {
    std::process::id() as Tid
}

pub fn name(tid: Tid) -> Option<String> {
    let name = read(tid, "comm").ok()?;
    Some(String::from_utf8_lossy(name.strip_suffix(b"\n")?).into_owned())
}

/// What the scheduler has done with a thread in all.
#[derive(Clone, Copy)]
pub struct Schedule {
    pub ran: Duration,
    /// For a processor. A wait that is still going on is not in it.
    pub waited: Duration,
    /// How often it has got one.
    pub turns: u64,
}

/// The file `schedstat`, unless the kernel keeps no count.
pub fn schedule(tid: Tid) -> Option<Schedule> {
    let statistics = String::from_utf8(read(tid, "schedstat").ok()?).ok()?;
    let mut numbers = statistics.split_whitespace().map(|number| number.parse().ok());
    let [ran, waited] = [numbers.next()??, numbers.next()??].map(Duration::from_nanos);
    Some(Schedule { ran, waited, turns: numbers.next()?.filter(|&turns| turns > 0)? })
}

/// A number of the file `stat`, counted from 1 as proc(5) does.
fn statistic(tid: Tid, field: usize) -> Result<u64> {
    let line = read(tid, "stat")?;
    // The second field is the name, which may hold anything.
    let rest = line.rsplit(|&byte| byte == b')').next().unwrap_or_default();
    let number = String::from_utf8_lossy(rest).split_whitespace().nth(field - 3).map(str::parse);
    Ok(number.and_then(Result::ok).unwrap_or(0))
}

/// Where `argc` is, with the arguments and the environment behind it.
pub fn start_of_stack(tid: Tid) -> Result<u64> {
    statistic(tid, 28)
}

/// Whether it has started no program since it was forked.
pub fn is_fork(tid: Tid) -> Result<bool> {
    Ok(statistic(tid, 9)? & libc::PF_FORKNOEXEC as u64 != 0)
}

/// From where `brk` grows.
pub fn start_of_heap(tid: Tid) -> Result<u64> {
    statistic(tid, 47)
}

/// The entries of a directory that are numbers: processes, or the threads of one.
pub fn ids(directory: PathBuf) -> Vec<Tid> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// A value of the auxiliary vector, or 0.
pub fn auxiliary(tid: Tid, key: u64) -> Result<u64> {
    let vector = read(tid, "auxv")?;
    let (words, _) = vector.as_chunks::<8>();
    let (entries, _) = words.as_chunks::<2>();
    let entry = entries.iter().find(|[name, _]| u64::from_le_bytes(*name) == key);
    Ok(entry.map_or(0, |[_, value]| u64::from_le_bytes(*value)))
}

/// The file `status`.
pub struct Facts(String);

impl Facts {
    pub fn of(tid: Tid) -> Result<Self> {
        Ok(Self(String::from_utf8_lossy(&read(tid, "status")?).into_owned()))
    }

    pub fn text(&self, key: &str) -> &str {
        let value = self.0.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'));
        value.unwrap_or_default().trim()
    }

    /// The first number of a line, or 0.
    pub fn number(&self, key: &str) -> i64 {
        self.text(key).split_whitespace().next().and_then(|word| word.parse().ok()).unwrap_or(0)
    }

    /// A set of signals or capabilities.
    pub fn mask(&self, key: &str) -> u64 {
        u64::from_str_radix(self.text(key), 16).unwrap_or(0)
    }

    /// The signals that wait for this very thread, and that it does not block.
    pub fn deliverable(&self) -> u64 {
        self.mask("SigPnd") & !self.mask("SigBlk")
    }

    pub fn has_ended(&self) -> bool {
        self.text("State").starts_with(['Z', 'X'])
    }
}

/// A line of the file `maps`.
#[derive(Debug)]
pub struct Mapping {
    pub range: Range<u64>,
    pub executable: bool,
    pub offset: u64,
    pub inode: u64,
    /// A file, a name such as `[stack]`, or nothing.
    pub name: PathBuf,
    pub deleted: bool,
}

impl Mapping {
    fn parse(line: &[u8]) -> Option<Self> {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let mut text = || str::from_utf8(fields.next()?).ok();
        let hex = |digits| u64::from_str_radix(digits, 16).ok();
        let (start, end) = text()?.split_once('-')?;
        let (permissions, offset, _device, inode) = (text()?, text()?, text()?, text()?);
        let name = fields.next().unwrap_or_default().trim_ascii_start();
        let former_name = name.strip_suffix(b" (deleted)");
        Some(Self {
            range: hex(start)?..hex(end)?,
            executable: permissions.contains('x'),
            offset: hex(offset)?,
            inode: inode.parse().ok()?,
            name: OsStr::from_bytes(former_name.unwrap_or(name)).into(),
            deleted: former_name.is_some(),
        })
    }
}

/// All mappings, lowest first.
pub fn mappings(tid: Tid) -> Result<Vec<Mapping>> {
    Ok(read(tid, "maps")?.split(|&byte| byte == b'\n').filter_map(Mapping::parse).collect())
}

/// The same, unless the process has ceased to be dumpable.
pub fn visible_mappings(tid: Tid) -> Result<Option<Vec<Mapping>>> {
    match mappings(tid) {
        Err(PtraceError::System { cause, .. }) if cause.kind() == ErrorKind::PermissionDenied => {
            Ok(None)
        }
        mappings => mappings.map(Some),
    }
}

pub fn mapping_at(mappings: &[Mapping], address: u64) -> Option<&Mapping> {
    let index = mappings.partition_point(|mapping| mapping.range.end <= address);
    mappings.get(index).filter(|mapping| mapping.range.contains(&address))
}

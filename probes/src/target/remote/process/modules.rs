//! The files that a remote process has loaded, and copies of them that we can open.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::super::connection::Connection;
use super::super::packet::{number, unescape};
use super::super::registers::parse_xml;
use crate::address::{Address, FileAddress, LoadBias};
use crate::binary::Binary;
use crate::target::Module;
use crate::target::cortex_m::LinkError;

const AT_BASE: u64 = 7;
const AT_ENTRY: u64 = 9;
/// The most bytes that are fetched of one library.
const LARGEST_FILE: usize = 512 << 20;

pub struct Files {
    program: Identity,
    entry: FileAddress,
    interpreter: Option<PathBuf>,
    /// How far from the thread pointer the program's thread-locals begin.
    pub thread_local_block: i64,
    /// By the path that the process has for it. `None` for what is no file, such as the vDSO.
    libraries: HashMap<PathBuf, Option<Identity>>,
    downloads: Vec<NamedTempFile>,
    /// Libraries whose file is not what was loaded, and that nobody has been told of yet.
    pub replaced: Vec<PathBuf>,
}

/// A local file, and bytes by which to know it in memory.
struct Identity {
    path: PathBuf,
    sample: (FileAddress, Vec<u8>),
    code: Option<Range<FileAddress>>,
    loader_hook: Option<FileAddress>,
    sigaction: Option<FileAddress>,
    /// Code that reads as a system call.
    syscall: Option<FileAddress>,
}

impl Files {
    pub fn new(program: &Binary) -> Self {
        let block = program.tls_segment().zip(program.architecture().abi().linux);
        let block = block
            .map(|(it, linux)| linux.thread_locals.program_block(it.address.0, it.size, it.align));
        Self {
            program: Identity::of(program),
            entry: program.entry(),
            interpreter: program.interpreter().map(Path::to_owned),
            thread_local_block: block.unwrap_or(0),
            libraries: HashMap::new(),
            downloads: Vec::new(),
            replaced: Vec::new(),
        }
    }

    /// The program and the loader's hook, unless the selected process runs another program.
    pub fn find_program(
        &mut self,
        connection: &mut Connection,
    ) -> Result<Option<(Module, Option<u64>)>, LinkError> {
        let vector = connection.object("auxv", "")?.unwrap_or_default();
        let words: Vec<_> =
            vector.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect();
        let value =
            |key| words.as_chunks().0.iter().find_map(|&[at, value]| (at == key).then_some(value));
        let bias = LoadBias(value(AT_ENTRY).map_or(0, |entry| entry.wrapping_sub(self.entry.0)));
        if !self.program.is_loaded(connection, bias)? {
            return Ok(None);
        }
        let mut hook = self.program.loader_hook.map(|hook| bias.loaded(hook).0);
        if let (Some(path), Some(base)) = (self.interpreter.clone(), value(AT_BASE).map(LoadBias)) {
            let loader = self.library(connection, &path, base)?;
            hook = loader.and_then(|loader| loader.loader_hook).map(|hook| base.loaded(hook).0);
        }
        let path = self.program.path.clone();
        Ok(Some((Module { image: path.clone(), path, bias, is_program: true }, hook)))
    }

    /// The libraries of the selected process.
    pub fn find_libraries(
        &mut self,
        connection: &mut Connection,
    ) -> Result<Vec<Module>, LinkError> {
        let list = connection.object("libraries-svr4", "")?.unwrap_or_default();
        let list = String::from_utf8_lossy(&list);
        let Ok(list) = parse_xml(&list) else { return Ok(Vec::new()) };
        let mut modules = Vec::new();
        for node in list.descendants() {
            let bias = node
                .attribute("l_addr")
                .and_then(|at| number(at.trim_start_matches("0x").as_bytes()));
            if let (Some(path), Some(bias)) =
                (node.attribute("name").map(PathBuf::from), bias.map(LoadBias))
                && let Some(library) = self.library(connection, &path, bias)?
            {
                modules.push(Module { image: library.path.clone(), path, bias, is_program: false });
            }
        }
        Ok(modules)
    }

    /// Whether a library has code at `address`.
    pub fn holds(&self, module: &Module, address: u64) -> bool {
        let code = self.libraries.get(&module.path).and_then(|file| file.as_ref()?.code.as_ref());
        code.is_some_and(|code| code.contains(&module.bias.in_file(Address(address))))
    }

    /// The function by which a process with these modules sets its signals' actions.
    pub fn sigaction(&self, modules: &[Module]) -> Option<u64> {
        // A program or a library that comes earlier may wrap the C library's.
        self.first(modules.iter().rev(), |file| file.sigaction)
    }

    pub fn syscall_instruction(&self, modules: &[Module]) -> Option<u64> {
        self.first(modules.iter().rev(), |file| file.syscall)
    }

    fn first<'a>(
        &self,
        mut modules: impl Iterator<Item = &'a Module>,
        address_in: impl Fn(&Identity) -> Option<FileAddress>,
    ) -> Option<u64> {
        modules.find_map(|module| {
            let library = || self.libraries.get(&module.path)?.as_ref();
            let file = if module.is_program { &self.program } else { library()? };
            Some(module.bias.loaded(address_in(file)?).0)
        })
    }

    fn library(
        &mut self,
        connection: &mut Connection,
        path: &Path,
        bias: LoadBias,
    ) -> Result<Option<&Identity>, LinkError> {
        let is_known = match self.libraries.get(path) {
            Some(Some(known)) => known.is_loaded(connection, bias)?,
            known => known.is_some(),
        };
        if !is_known {
            let identity = self.identify(connection, path, bias)?;
            self.libraries.insert(path.to_owned(), identity);
        }
        Ok(self.libraries.get(path).and_then(Option::as_ref))
    }

    /// Our own file of that path if it is the loaded one, and otherwise the server's if that is.
    fn identify(
        &mut self,
        connection: &mut Connection,
        path: &Path,
        bias: LoadBias,
    ) -> Result<Option<Identity>, LinkError> {
        let open = |path: &Path| Binary::open(path).ok().as_ref().map(Identity::of);
        if let Some(local) = open(path)
            && local.is_loaded(connection, bias)?
        {
            return Ok(Some(local));
        }
        let fetched = download(connection, &path.to_string_lossy())?.and_then(|bytes| {
            let copy = NamedTempFile::new().ok()?;
            std::fs::write(&copy, bytes).ok()?;
            open(self.downloads.push_mut(copy).path())
        });
        match fetched {
            Some(other) if !other.is_loaded(connection, bias)? => {
                self.replaced.push(path.to_owned());
                Ok(None)
            }
            fetched => Ok(fetched),
        }
    }
}

impl Identity {
    fn of(binary: &Binary) -> Self {
        let code = binary.section(".text");
        let range = binary.section(".note.gnu.build-id").or(code.clone()).unwrap_or_default();
        let syscall = code.clone().and_then(|code| {
            let linux = binary.architecture().abi().linux?;
            let offset = linux.find_system_call(binary.bytes(code.clone())?)?;
            Some(code.start.offset(offset as i64))
        });
        Self {
            syscall,
            sigaction: binary.symbol("sigaction").filter(|it| it.global).map(|it| it.address),
            path: binary.path().to_owned(),
            sample: (range.start, binary.bytes(range).unwrap_or_default().to_vec()),
            code,
            loader_hook: binary.symbol("_dl_debug_state").map(|symbol| symbol.address),
        }
    }

    fn is_loaded(&self, connection: &mut Connection, bias: LoadBias) -> Result<bool, LinkError> {
        let (address, expected) = &self.sample;
        let mut found = vec![0; expected.len()];
        Ok(connection.read(bias.loaded(*address).0, &mut found)? && found == *expected)
    }
}

/// Fetches a file from the server's machine.
pub fn download(connection: &mut Connection, path: &str) -> Result<Option<Vec<u8>>, LinkError> {
    let opened = connection.request(&format!("vFile:open:{},0,0", hex::encode(path)))?;
    let Some(file) = opened.strip_prefix(b"F").and_then(number) else { return Ok(None) };
    let mut bytes = Vec::new();
    let complete = loop {
        let request = format!("vFile:pread:{file:x},{:x},{:x}", connection.chunk(), bytes.len());
        let reply = connection.request(&request)?;
        match reply.splitn(2, |&byte| byte == b';').nth(1).map(unescape) {
            Some(part) if !part.is_empty() && bytes.len() < LARGEST_FILE => bytes.extend(part),
            part => break part.is_some_and(|part| part.is_empty()),
        }
    };
    connection.request(&format!("vFile:close:{file:x}"))?;
    Ok(complete.then_some(bytes))
}

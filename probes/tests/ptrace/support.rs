//! Builds the test programs, and drives a target as the engine would.

use std::collections::BTreeMap;
use std::io::{PipeReader, Read};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use object::{Object, ObjectSection, ObjectSymbol};
use reqprobe_probes::address::{Address, FileAddress, LoadBias};
use reqprobe_probes::target::ptrace::{Launch, PtraceTarget};
use reqprobe_probes::target::{End, Module, SpaceId, Stop, Target, Thread};

const DIRECTORY: &str = "REQPROBE_TEST_DIRECTORY";

/// Runs the calling test again in a process of its own, since a tracer waits for any child.
pub fn isolated(test: impl FnOnce()) {
    if std::env::var_os(DIRECTORY).is_some() {
        std::thread::spawn(|| {
            std::thread::sleep(Duration::from_secs(90));
            let _ = nix::sys::signal::killpg(nix::unistd::getpid(), nix::sys::signal::SIGKILL);
        });
        return test();
    }
    let directory = tempfile::tempdir().unwrap();
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "--nocapture", std::thread::current().name().unwrap()])
        .env(DIRECTORY, directory.path())
        .process_group(0)
        .output()
        .unwrap();
    let [out, errors] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(output.status.success() && out.contains("1 passed"), "{}\n{errors}", output.status);
}

pub fn directory() -> PathBuf {
    PathBuf::from(std::env::var_os(DIRECTORY).unwrap()).canonicalize().unwrap()
}

pub struct Program {
    pub path: PathBuf,
    data: Vec<u8>,
}

impl Program {
    pub fn build(source: &str, flags: &[&str]) -> Self {
        let compiler = match source.rsplit('.').next() {
            Some("cpp") => "c++",
            Some("rs") => "rustc",
            _ => "cc",
        };
        Self::build_with(compiler, source, flags)
    }

    pub fn build_with(compiler: &str, source: &str, flags: &[&str]) -> Self {
        let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/ptrace/programs");
        // Short, unique, and whole in the kernel's 15 bytes for a name.
        let path = directory().join(format!("{}{}", &source[..4], std::process::id()));
        let mut command = Command::new(compiler);
        if compiler != "rustc" {
            command.args(["-w", "-pthread"]);
        }
        command.arg(sources.join(source)).arg("-o").arg(&path).args(flags);
        assert!(command.status().unwrap().success());
        Self { data: std::fs::read(&path).unwrap(), path }
    }

    pub fn symbol(&self, name: &str) -> FileAddress {
        FileAddress(self.file().symbol_by_name(name).expect(name).address())
    }

    pub fn code(&self, name: &str) -> &[u8] {
        let file = self.file();
        let symbol = file.symbol_by_name(name).unwrap();
        let text = file.section_by_name(".text").unwrap();
        text.data_range(symbol.address(), symbol.size()).unwrap().unwrap()
    }

    fn file(&self) -> object::File<'_> {
        object::File::parse(&*self.data).unwrap()
    }

    pub fn bias_in(&self, modules: &[Module]) -> Option<LoadBias> {
        modules.iter().find(|module| module.path == self.path).map(|module| module.bias)
    }

    pub fn launch(&self, argument: &str) -> Launch {
        Launch { program: self.path.clone(), args: vec![argument.into()], ..Launch::default() }
    }
}

/// A target in which `probes` of one program are set wherever that program turns up.
pub struct Run<'a> {
    pub target: PtraceTarget,
    pub hits: BTreeMap<FileAddress, u64>,
    pub biases: BTreeMap<SpaceId, LoadBias>,
    pub end: Option<End>,
    program: &'a Program,
    probes: Vec<FileAddress>,
    output: Option<PipeReader>,
}

impl<'a> Run<'a> {
    pub fn new(target: PtraceTarget, program: &'a Program, probes: &[&str]) -> Self {
        let probes = probes.iter().map(|name| program.symbol(name)).collect();
        let (hits, biases) = Default::default();
        Self { target, hits, biases, end: None, program, probes, output: None }
    }

    pub fn launch(launch: Launch, program: &'a Program, probes: &[&str]) -> Self {
        let (reader, writer) = std::io::pipe().unwrap();
        let target = PtraceTarget::launch(Launch { stdout: Some(writer.into()), ..launch });
        Self { output: Some(reader), ..Self::new(target.unwrap(), program, probes) }
    }

    /// The thread is left stopped. There is none once the run has ended or was woken.
    pub fn next_hit(&mut self) -> Option<(Thread, FileAddress)> {
        loop {
            match self.target.next_stop().unwrap() {
                Stop::Breakpoint { thread, address } => {
                    let address = self.biases[&thread.space].in_file(address);
                    *self.hits.entry(address).or_default() += 1;
                    return Some((thread, address));
                }
                Stop::Modules { thread, modules } => {
                    match self.program.bias_in(&modules) {
                        Some(bias) => self.arm(thread.space, bias),
                        None => self.target.ignore(thread.space).unwrap(),
                    }
                    self.target.resume(thread.id).unwrap();
                }
                Stop::Forked { from, child, .. } => {
                    self.biases.insert(child.space, self.biases[&from]);
                    self.target.resume(child.id).unwrap();
                }
                Stop::Ended(end) => {
                    self.end = Some(end);
                    return None;
                }
                Stop::Woken => return None,
                _ => {}
            }
        }
    }

    fn arm(&mut self, space: SpaceId, bias: LoadBias) {
        self.biases.insert(space, bias);
        for &probe in &self.probes {
            self.target.set_breakpoint(space, bias.loaded(probe)).unwrap();
        }
    }

    pub fn address(&self, thread: Thread, symbol: &str) -> Address {
        self.biases[&thread.space].loaded(self.program.symbol(symbol))
    }

    pub fn run_on(&mut self) {
        while let Some((thread, _)) = self.next_hit() {
            self.target.resume(thread.id).unwrap();
        }
    }

    pub fn output(&mut self) -> String {
        let mut text = String::new();
        self.output.take().unwrap().read_to_string(&mut text).unwrap();
        text
    }

    /// Runs to the end, and compares the hits on `symbol` with what the program counted.
    pub fn expect(&mut self, end: End, symbol: &str) {
        self.run_on();
        assert_eq!(self.end, Some(end));
        let counted: u64 = self.output().lines().map(|line| line.parse::<u64>().unwrap()).sum();
        assert_eq!(self.hits.get(&self.program.symbol(symbol)), Some(&counted));
    }
}

/// Defines tests that each play one scene of a program, and count the hits on its first probe.
macro_rules! scenes {
    ($source:literal: $($test:ident: $scene:literal, $probes:expr;)*) => {$(
        #[test]
        fn $test() {
            $crate::support::isolated(|| {
                let program = $crate::support::Program::build($source, &[]);
                $crate::support::Run::launch(program.launch($scene), &program, &$probes)
                    .expect(reqprobe_probes::target::End::Exited(0), $probes[0]);
            });
        }
    )*};
}
pub(crate) use scenes;

//! Builds test programs and runs commands on them, with a time-out and no process left behind.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

pub use harness::installed;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::TempDir;
use wait_timeout::ChildExt;

/// Generous, so that only a hang reaches it.
pub const TIME_OUT: Duration = Duration::from_secs(180);

/// Makes one named test per compiler from `fn NAME(compiler: &str)`: `each_compiler!(NAME: gcc, clang)`.
/// `gxx` and `clangxx` stand for `g++` and `clang++`.
macro_rules! each_compiler {
    ($test:ident: $($compiler:ident),+) => {
        mod $test {
            $(#[test]
            fn $compiler() {
                let compiler = stringify!($compiler).replace("xx", "++");
                if $crate::support::installed(&compiler) {
                    super::$test(&compiler);
                }
            })+
        }
    };
}

/// `REQPROBE_PROBES=pads` or `=breakpoints` runs the tests with that kind of probe alone, except
/// where their `options` choose one.
pub fn probes(options: &[&str]) -> Option<String> {
    let kind = std::env::var("REQPROBE_PROBES").ok().filter(|_| !options.contains(&"--probes"));
    kind.map(|kind| format!("--probes={kind}"))
}

/// A file or folder under `test-targets/`.
pub fn test_target(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("test-targets").join(path)
}

/// A child in a process group of its own, which is killed when the test is done with it.
pub struct Running(pub Child);

impl Running {
    pub fn start(command: &mut Command) -> Self {
        Self(
            command.process_group(0).spawn().unwrap_or_else(|error| panic!("{command:?}: {error}")),
        )
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.0.id() as i32)
    }

    pub fn wait(&mut self) -> ExitStatus {
        self.0.wait_timeout(TIME_OUT).unwrap().expect("the command timed out")
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = killpg(self.pid(), Signal::SIGKILL);
        let _ = self.0.wait();
    }
}

/// What a command left.
#[derive(Debug)]
pub struct Output {
    /// The exit status, or `None` after a signal.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// A finished `reqprobe run`.
#[derive(Debug)]
pub struct Verified {
    pub output: Output,
    pub report: Value,
}

impl Verified {
    pub fn requirement(&self, id: &str) -> &Value {
        let requirements = self.report["requirements"].as_array().unwrap();
        requirements
            .iter()
            .find(|requirement| requirement["id"] == id)
            .unwrap_or_else(|| panic!("no requirement {id}"))
    }

    /// The first step of the requirement's first verification.
    pub fn step(&self, id: &str) -> &Value {
        &self.requirement(id)["verifications"][0]["steps"][0]
    }

    /// Checks each line `id = "ID" # VERDICT [COUNTER=N]...` of a requirement file, all at once.
    pub fn assert_as_commented(&self, requirements: &str) {
        let mut wrong = Vec::new();
        let expectations: Vec<_> = requirements
            .lines()
            .filter_map(|line| line.trim().strip_prefix("id = \"")?.split_once("\" # "))
            .collect();
        assert!(!expectations.is_empty(), "the file expects nothing");
        for (id, expected) in expectations {
            let mut found = vec![self.requirement(id)["verdict"].as_str().unwrap().to_owned()];
            for (counter, _) in expected.split_whitespace().filter_map(|word| word.split_once('='))
            {
                let holder = if counter == "failures" {
                    &self.requirement(id)["verifications"][0]
                } else {
                    self.step(id)
                };
                found.push(format!("{counter}={}", holder[counter]));
            }
            if found.join(" ") != expected.trim() {
                wrong.push(format!("{id}: expected {expected}, found {}", found.join(" ")));
            }
        }
        assert!(wrong.is_empty(), "{}\n\n{}", wrong.join("\n"), self.output.stderr);
    }
}

/// A temporary folder in which commands run.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap()).into_owned()
    }

    /// A command that runs here, with no standard input.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).stdin(Stdio::null());
        command
    }

    /// The `reqprobe` binary, to be given arguments.
    pub fn reqprobe_command(&self) -> Command {
        self.command(env!("CARGO_BIN_EXE_reqprobe"))
    }

    /// Runs a command to its end.
    pub fn execute(&self, command: &mut Command) -> Output {
        command
            .stdout(File::create(self.path(".stdout")).unwrap())
            .stderr(File::create(self.path(".stderr")).unwrap());
        let status = Running::start(command).wait().code();
        Output { status, stdout: self.read(".stdout"), stderr: self.read(".stderr") }
    }

    /// Runs `reqprobe` to its end.
    pub fn reqprobe(&self, arguments: &[&str]) -> Output {
        self.execute(self.reqprobe_command().args(arguments))
    }

    /// Compiles `source` with debug information, into a program named after it.
    pub fn compile(&self, compiler: &str, source: &Path, flags: &[&str]) -> PathBuf {
        self.compile_by(self.command(compiler), compiler, source, flags)
    }

    /// The same with a `command` that stands for the compiler.
    pub fn compile_by(
        &self,
        mut command: Command,
        compiler: &str,
        source: &Path,
        flags: &[&str],
    ) -> PathBuf {
        let program = self.0.path().join(source.file_stem().unwrap());
        let usual: &[&str] = match compiler {
            "rustc" => &["--edition=2021"],
            "clang++" => &["-pthread", "-std=c++17", "-fstandalone-debug"],
            "g++" => &["-pthread", "-std=c++17"],
            _ => &["-pthread"],
        };
        let output = self
            .execute(command.arg("-g").args(usual).arg(source).args(flags).arg("-o").arg(&program));
        assert_eq!(output.status, Some(0), "{}", output.stderr);
        program
    }

    /// Runs `program` under `reqprobe run` with these requirements and further `options`.
    pub fn verify(&self, program: &Path, requirements: &str, options: &[&str]) -> Verified {
        self.verify_by("run", &[program.as_os_str()], requirements, options)
    }

    /// Runs a shell `script` under `reqprobe suite`.
    pub fn suite(&self, script: &str, requirements: &str, options: &[&str]) -> Verified {
        self.verify_by("suite", &["sh", "-ec", script].map(OsStr::new), requirements, options)
    }

    fn verify_by(
        &self,
        how: &str,
        words: &[&OsStr],
        requirements: &str,
        options: &[&str],
    ) -> Verified {
        let file = self.write("test.req.toml", requirements);
        let saved = self.path("report.json");
        let _ = fs::remove_file(&saved);
        let mut command = self.reqprobe_command();
        command
            .args([how, "--json", "report.json", "-r"])
            .arg(file)
            .args(options)
            .args(probes(options))
            .arg("--")
            .args(words);
        let output = self.execute(&mut command);
        assert!(saved.exists(), "no report:\n{}", output.stderr);
        Verified { report: serde_json::from_str(&self.read("report.json")).unwrap(), output }
    }
}

/// Builds `test-targets/SOURCE`, verifies the `.req.toml` beside it, and checks its comments (see
/// [`Verified::assert_as_commented`]) and that the program printed what it prints alone.
pub fn verify_fixture(compiler: &str, source: &str, flags: &[&str]) -> Verified {
    let (scratch, source) = (Scratch::new(), test_target(source));
    let requirements = fs::read_to_string(source.with_extension("req.toml")).unwrap();
    let program = scratch.compile(compiler, &source, flags);
    let verified = scratch.verify(&program, &requirements, &[]);
    verified.assert_as_commented(&requirements);
    assert_eq!(verified.output.stdout, scratch.execute(&mut scratch.command(&program)).stdout);
    verified
}

/// The flags with which rustc finds the crates of `test-targets/crates`: those for this machine,
/// or those for a target that has its `core` in a sysroot.
#[allow(dead_code, reason = "not every test program uses it")]
pub fn crates(target: Option<(&str, &str)>) -> Vec<String> {
    let (scratch, built) = (Scratch::new(), Path::new(env!("CARGO_TARGET_TMPDIR")).join("crates"));
    let mut command = scratch.command(env!("CARGO"));
    command.args(["build", "--locked", "--message-format=json", "--manifest-path"]);
    command.arg(test_target("crates/Cargo.toml")).arg("--target-dir").arg(&built);
    command.env_remove("RUSTFLAGS").env_remove("CARGO_ENCODED_RUSTFLAGS");
    let mut folders = vec![built.join("debug/deps")];
    if let Some((target, sysroot)) = target {
        command
            .args(["--target", target])
            .env("CARGO_ENCODED_RUSTFLAGS", format!("--sysroot={sysroot}"));
        folders.push(built.join(target).join("debug/deps"));
    }
    let output = scratch.execute(&mut command);
    assert_eq!(output.status, Some(0), "{}", output.stderr);
    let manifest = fs::read_to_string(test_target("crates/Cargo.toml")).unwrap().replace('-', "_");
    let external = |line: &str| {
        let message: Value = serde_json::from_str(line).ok()?;
        let (name, file) = (message["target"]["name"].as_str()?, message["filenames"][0].as_str()?);
        manifest.contains(&format!("\n{name} =")).then(|| format!("--extern={name}={file}"))
    };
    let folders = folders.iter().map(|folder| format!("-Ldependency={}", folder.display()));
    output.stdout.lines().filter_map(external).chain(folders).collect()
}

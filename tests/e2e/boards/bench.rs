//! A simulated board with firmware on it, and one of the ways to reach it.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use debug_port::{Board, Quirk, Quirks, Rig};

use crate::support::{Running, Scratch, TIME_OUT, Verified, installed, test_target};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Way {
    /// probe-rs and the simulated probe.
    Swd,
    /// QEMU's own GDB server.
    Qemu,
    /// OpenOCD's GDB server, on the simulated debug port.
    OpenOcd,
    /// pyOCD's GDB server, on the simulated debug port.
    PyOcd,
}

/// `REQPROBE_QUIRKS` switches quirks on for every simulated debug port: `all`, or some by name.
pub fn usual_quirks() -> Quirks {
    std::env::var("REQPROBE_QUIRKS").unwrap_or_default().parse().unwrap()
}

pub struct Bench {
    /// Ends before the rig that it talks to.
    pub server: Option<Running>,
    rig: Option<Rig>,
    pub scratch: Scratch,
    pub firmware: PathBuf,
    /// Where the server listens.
    pub address: String,
    pub board: Board,
    pub quirks: Quirks,
    pub way: Way,
}

/// Builds a file under `test-targets/`, or all the C files in a folder there.
pub fn build(
    scratch: &Scratch,
    board: (Board, Quirks),
    source: &str,
    flags: &[&str],
    name: &str,
) -> Option<PathBuf> {
    let sources = match fs::read_dir(test_target(source)) {
        Ok(folder) => folder
            .map(|file| file.unwrap().path())
            .filter(|path| path.extension().unwrap() == "c")
            .collect(),
        Err(_) => vec![test_target(source)],
    };
    super::firmware::build(scratch, board, &sources, flags, name)
}

/// Starts a server, and returns it with the port that it names after `announcement`.
pub fn start_server(command: &mut Command, announcement: &str) -> (Running, u16) {
    let mut server = Running::start(command.stderr(Stdio::piped()));
    let mut log = BufReader::new(server.0.stderr.take().unwrap());
    let mut lines = log.by_ref().lines().map(Result::unwrap);
    let port =
        lines.find_map(|line| line.split_once(announcement)?.1.split(' ').next()?.parse().ok());
    harness::spawn(move || log.lines().map_while(Result::ok).for_each(|line| eprintln!("{line}")));
    (server, port.expect("the server ended before it listened"))
}

pub fn fixture(path: &str) -> String {
    fs::read_to_string(test_target(path)).unwrap()
}

impl Bench {
    /// `None` if a tool is missing.
    pub fn new(board: Board, way: Way, source: &str, flags: &[&str]) -> Option<Self> {
        let quirks = match way {
            Way::Swd => usual_quirks(),
            Way::Qemu => Quirks::default(),
            // No server's reset starts an image in RAM.
            Way::OpenOcd | Way::PyOcd => usual_quirks().without(Quirk::ImageInRam),
        };
        Self::with_quirks(board, quirks, way, source, flags)
    }

    /// For tests of what only flash does: outlast a reset, or need comparators.
    pub fn in_flash(board: Board, way: Way, source: &str, flags: &[&str]) -> Option<Self> {
        Self::with_quirks(board, usual_quirks().without(Quirk::ImageInRam), way, source, flags)
    }

    pub fn with_quirks(
        board: Board,
        quirks: Quirks,
        way: Way,
        source: &str,
        flags: &[&str],
    ) -> Option<Self> {
        let scratch = Scratch::new();
        let firmware = build(&scratch, (board, quirks), source, flags, "firmware.elf")?;
        let rig = (way != Way::Qemu).then(|| Rig::start(board, quirks, &firmware).unwrap());
        let serve = |mut command: Command| {
            installed(command.get_program().to_str()?).then_some(())?;
            let (server, port) = start_server(&mut command, "Listening on port ");
            Some((Some(server), format!("127.0.0.1:{port}")))
        };
        let (server, address) = match (way, &rig) {
            (Way::OpenOcd, Some(rig)) => serve(rig.openocd())?,
            (Way::PyOcd, Some(rig)) => serve(rig.pyocd())?,
            (_, Some(_)) => (None, String::new()),
            (_, None) => {
                let (mut command, address) =
                    debug_port::qemu_server(board, quirks, &firmware).unwrap();
                (Some(Running::start(command.stderr(Stdio::null()))), address.to_string())
            }
        };
        Some(Self { server, rig, scratch, firmware, address, board, quirks, way })
    }

    /// Builds other firmware for the same board, without programming it.
    pub fn build(&self, source: &str, flags: &[&str]) -> PathBuf {
        build(&self.scratch, (self.board, self.quirks), source, flags, "other.elf").unwrap()
    }

    pub fn address_of(&self, symbol: &str) -> u32 {
        let listed =
            self.scratch.execute(self.scratch.command("arm-none-eabi-nm").arg(&self.firmware));
        let line = listed.stdout.lines().find(|line| line.split(' ').next_back() == Some(symbol));
        u32::from_str_radix(&line.unwrap()[..8], 16).unwrap()
    }

    pub fn rig(&self) -> &Rig {
        self.rig.as_ref().unwrap()
    }

    /// The command that verifies the firmware as it finds it.
    pub fn command(&self, requirements: &str, options: &[&str]) -> Command {
        let _ = fs::remove_file(self.scratch.path("report.json"));
        let mut command = self.scratch.reqprobe_command();
        match self.way {
            Way::Swd => {
                command.args(["swd", "--chip", self.board.chip, "--probe", &self.rig().probe()])
            }
            _ => command.args(["remote", &self.address]),
        };
        command.arg(&self.firmware).args(["--json", "report.json"]).args(options);
        command.arg("-r").arg(self.scratch.write("test.req.toml", requirements));
        command
    }

    /// Verifies the firmware from its start to the end of the run.
    pub fn verify(&self, requirements: &str, options: &[&str]) -> Verified {
        let reset: &[&str] = match self.way {
            Way::Swd => &["--reset"],
            Way::Qemu => &[],
            Way::OpenOcd | Way::PyOcd => &["--monitor", "reset halt"],
        };
        self.verified(self.scratch.execute(self.command(requirements, options).args(reset)))
    }

    /// Starts to verify firmware that is at work, and returns once some probes have been hit.
    pub fn attach(&self, requirements: &str, options: &[&str]) -> Running {
        let running = self.start(requirements, options);
        self.await_more_hits();
        running
    }

    /// Starts to verify firmware that is at work.
    pub fn start(&self, requirements: &str, options: &[&str]) -> Running {
        let mut command = self.command(requirements, options);
        command.args((self.way == Way::Swd).then_some("--allow-halt"));
        Running::start(command.stderr(File::create(self.scratch.path("log")).unwrap()))
    }

    pub fn await_more_hits(&self) {
        let halts = self.rig().observe().unwrap().halts;
        let so_far = halts.iter().filter(|halt| halt.at_breakpoint).count();
        assert!(self.rig().await_hits(so_far + 3, TIME_OUT), "{}", self.scratch.read("log"));
    }

    /// Waits for the end of what [`Bench::attach`] started.
    pub fn finish(&self, mut running: Running) -> Verified {
        let status = running.wait().code();
        self.verified(crate::support::Output {
            status,
            stdout: String::new(),
            stderr: self.scratch.read("log"),
        })
    }

    #[track_caller]
    pub fn assert_left_running(&self) {
        let chip = self.rig().observe().unwrap();
        assert!(
            chip.running && chip.traps == 0,
            "running: {}, traps: {}",
            chip.running,
            chip.traps
        );
        assert!(self.way != Way::Swd || !chip.debug_enabled && chip.frozen == 0, "{chip:?}");
    }

    pub fn verified(&self, output: crate::support::Output) -> Verified {
        assert!(self.scratch.path("report.json").exists(), "no report:\n{}", output.stderr);
        Verified {
            report: serde_json::from_str(&self.scratch.read("report.json")).unwrap(),
            output,
        }
    }
}

/// Makes one named test per board and way from `fn NAME(board: Board, way: Way)`.
macro_rules! on_benches {
    ($test:ident: $($(#[$attribute:meta])* $name:ident = $board:ident by $way:ident),+ $(,)?) => {
        mod $test {
            $(#[test]
            $(#[$attribute])*
            fn $name() {
                super::$test(debug_port::Board::$board, $crate::boards::bench::Way::$way);
            })+
        }
    };
}
pub(super) use on_benches;

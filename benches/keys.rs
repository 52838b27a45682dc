//! How soon the terminal UI answers a key: `cargo bench --bench keys`.
//!
//! Each figure is the time from a key's byte to the byte of output that completes its answer.

use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, poll};
use nix::pty::{Winsize, openpty};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const REQUIREMENTS: usize = 10_000;
const KEYS: usize = 200;
const SIZE: Winsize = Winsize { ws_row: 45, ws_col: 140, ws_xpixel: 0, ws_ypixel: 0 };

fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("test-targets/terminal/ticker.c");
    let mut compiler = Command::new("cc");
    compiler.args(["-g", "-o", "ticker"]).arg(source).current_dir(&folder).status()?;
    let mut file = String::new();
    for number in 0..REQUIREMENTS {
        let function = if number == 0 { "tick" } else { "main" };
        writeln!(file, "[[requirement]]\nid = 'R{number}'\ntitle = 'Number {number}'")?;
        writeln!(file, "contract = {{ in = '{function}', post = '$result >= 0' }}")?;
    }
    fs::write(folder.path().join("many.req.toml"), file)?;
    let lines: String = (0..REQUIREMENTS).map(|number| format!("line {number}.\n")).collect();
    fs::write(folder.path().join("lines"), lines)?;

    let mut pager = Terminal::start(Command::new("less").arg("lines").current_dir(&folder))?;
    pager.answer(b"", "line 43.")?;
    let peer = pager.measure("less, with as many lines", |key| format!("line {}.", 44 + key))?;
    pager.quit()?;

    let mut command = Command::new(env!("CARGO_BIN_EXE_reqprobe"));
    command
        .args(["run", "--tui", "--probes=breakpoints", "--", "./ticker", "fast"])
        .current_dir(&folder);
    let mut ui = Terminal::start(&mut command)?;
    ui.answer(b"", "before its start")?;
    // With all folded, each key selects the next requirement.
    ui.answer(b"-", "▸ ○ R0")?;
    let selected = |first| move |key| format!("Evidence  R{} ", first + key);
    let paused = ui.measure("10,000 requirements, paused", selected(1))?;
    ui.answer(b"c", " events ")?;
    let flooded = ui.measure("and a probe without pause", selected(1 + KEYS))?;
    let ratio = |median: Duration| median.div_duration_f64(peer);
    println!("medians as multiples of less: {:.0} and {:.0}", ratio(paused), ratio(flooded));
    ui.quit()
}

struct Terminal {
    master: File,
    screen: vt100::Parser,
    child: Child,
}

impl Terminal {
    fn start(command: &mut Command) -> Result<Self> {
        let pty = openpty(&SIZE, None)?;
        command.stdin(pty.slave.try_clone()?).stdout(pty.slave.try_clone()?).stderr(pty.slave);
        let take_terminal = || {
            nix::unistd::setsid()?;
            // SAFETY: TIOCSCTTY takes a plain number.
            unsafe { nix::libc::ioctl(0, nix::libc::TIOCSCTTY, 0) };
            Ok(())
        };
        // SAFETY: the closure only makes system calls.
        let child = unsafe { command.pre_exec(take_terminal) }.env("TERM", "xterm").spawn()?;
        let size =
            NonZeroU16::new(SIZE.ws_row).zip(NonZeroU16::new(SIZE.ws_col)).ok_or("no size")?;
        Ok(Self { master: pty.master.into(), screen: vt100::Parser::new(size.0, size.1, 0), child })
    }

    /// Takes the output that comes within `milliseconds`, and gives the time of its arrival.
    fn read(&mut self, milliseconds: u16) -> Result<Option<Instant>> {
        if poll(&mut [PollFd::new(self.master.as_fd(), PollFlags::POLLIN)], milliseconds)? == 0 {
            return Ok(None);
        }
        let (mut buffer, arrival) = ([0; 1 << 16], Instant::now());
        let count = self.master.read(&mut buffer)?;
        self.screen.process(&buffer[..count]);
        Ok(Some(arrival))
    }

    /// Types `keys`, and gives the time until `text` is on the screen.
    fn answer(&mut self, keys: &[u8], text: &str) -> Result<Duration> {
        let start = Instant::now();
        self.master.write_all(keys)?;
        while let Some(arrival) = self.read(u16::MAX)? {
            if self.screen.screen().contents().contains(text) {
                return Ok(arrival - start);
            }
        }
        Err(format!("`{text}` never came:\n{}", self.screen.screen().contents()).into())
    }

    /// Presses `j` at uneven intervals, prints the times and gives their median.
    fn measure(&mut self, name: &str, answer: impl Fn(usize) -> String) -> Result<Duration> {
        let (mut times, mut random) = (Vec::new(), fastrand::Rng::with_seed(1));
        for key in 0..KEYS {
            let next_key = Instant::now() + Duration::from_millis(random.u64(20..70));
            while Instant::now() < next_key {
                self.read(2)?;
            }
            times.push(self.answer(b"j", &answer(key))?);
        }
        times.sort();
        let [median, high, worst] = [KEYS / 2, KEYS * 99 / 100, KEYS - 1].map(|rank| times[rank]);
        println!("{name:28} median {median:8.2?}   99% {high:8.2?}   worst {worst:8.2?}");
        Ok(median)
    }

    fn quit(mut self) -> Result<()> {
        self.master.write_all(b"q")?;
        // A read fails once the other end has closed.
        while self.child.try_wait()?.is_none() && self.read(20).is_ok() {}
        self.child.wait()?;
        Ok(())
    }
}

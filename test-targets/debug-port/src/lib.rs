//! A simulated board with a debug probe, for testing without hardware.
//!
//! ```text
//! probe-rs ─► glasgow ─┬─► port ────► debug_unit ─► execution ─► qemu
//! OpenOCD ──► jtag ────┘   DP and     DHCSR, FPB,   halt, step,  the core and
//!                          MEM-AP     DWT           run          its memory
//! ```
//!
//! Not modelled: real timing, WAIT acknowledgements, watchpoints, caches, and a relocated vector
//! table. The cycle counter follows the host's clock.

mod board;
mod debug_unit;
mod execution;
mod glasgow;
mod jtag;
mod port;
mod qemu;

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use object::LittleEndian;
use object::read::elf::{ElfFile32, ProgramHeader};
use tempfile::TempDir;

pub use board::Board;
use debug_unit::DebugUnit;
pub use debug_unit::Mishap;
use execution::{Core, State};
pub use port::Halt;
use port::Port;

const SWD_SOCKET: &str = "swd";
const JTAG_SOCKET: &str = "jtag";

/// Gives the bytes that came to a wire protocol's state, and returns its answer.
type Receive<W> = fn(&mut W, &[u8], &mut Port) -> io::Result<Vec<u8>>;

/// What a debugger has done to the chip.
#[derive(Clone, Debug)]
pub struct Observation {
    /// Whether the core runs, with its interrupts.
    pub running: bool,
    /// How many comparators and vector catches are set.
    pub traps: usize,
    /// Every halt that has ended.
    pub halts: Vec<Halt>,
    /// The addresses in the peripheral region that were read.
    pub peripheral_reads: Vec<u32>,
    /// Whether the debugger was ever told that the core sleeps.
    pub reported_sleep: bool,
}

/// A board that runs firmware, with a probe plugged in.
pub struct Rig {
    shared: Arc<Shared>,
    folder: TempDir,
}

struct Shared {
    /// `None` once the board is switched off.
    bench: Mutex<Option<Bench>>,
    served: Condvar,
}

struct Bench {
    port: Port,
    connected: bool,
    unplugged: bool,
}

impl Rig {
    /// Programs `firmware` into a board, and switches it on.
    pub fn start(board: Board, firmware: &Path) -> io::Result<Self> {
        let mut core = Core::new(board, qemu::Qemu::start(board)?);
        load(&mut core.qemu, firmware)?;
        core.reset()?;
        let port = Port::new(DebugUnit::new(board, core));
        let bench = Mutex::new(Some(Bench { port, connected: false, unplugged: false }));
        let shared = Arc::new(Shared { bench, served: Condvar::new() });
        let rig = Self { shared, folder: TempDir::new()? };
        rig.listen(SWD_SOCKET, glasgow::Applet::receive)?;
        rig.listen(JTAG_SOCKET, jtag::Tap::receive)?;
        Ok(rig)
    }

    /// The selector by which probe-rs finds the probe.
    pub fn probe(&self) -> String {
        format!("20b7:9db1:unix:{}", self.socket(SWD_SOCKET).display())
    }

    /// The command that starts OpenOCD on this board. It logs the loopback port of its GDB server.
    pub fn openocd(&self) -> Command {
        let socket = self.socket(JTAG_SOCKET);
        let script = format!(
            "adapter driver remote_bitbang; remote_bitbang port 0; remote_bitbang host {{{}}}
             jtag newtap chip cpu -irlen 4; dap create chip.dap -chain-position chip.cpu
             target create chip.cpu cortex_m -dap chip.dap; cortex_m reset_config sysresetreq
             bindto 127.0.0.1; gdb_port 0; tcl_port disabled; telnet_port disabled",
            socket.display()
        );
        let mut command = Command::new("openocd");
        command.args(["--command", &script]);
        command
    }

    /// Looks at the chip.
    pub fn observe(&self) -> io::Result<Observation> {
        self.with(|Bench { port, .. }| {
            port.unit.core.poll()?;
            Ok(Observation {
                running: port.unit.core.state == State::Running && !port.unit.masks_interrupts(),
                traps: port.unit.traps_set(),
                halts: port.halts.clone(),
                peripheral_reads: port.unit.peripheral_reads.clone(),
                reported_sleep: port.unit.reported_sleep,
            })
        })
    }

    /// Waits until the core has gone on from so many breakpoints. Returns whether it has.
    pub fn await_hits(&self, count: usize, time_out: Duration) -> bool {
        self.wait(time_out, |bench| {
            bench.port.halts.iter().filter(|halt| halt.at_breakpoint).count() >= count
        })
    }

    /// Waits until the debugger has closed the probe. Returns whether it has.
    pub fn await_disconnection(&self, time_out: Duration) -> bool {
        self.wait(time_out, |bench| !bench.connected)
    }

    /// Reads a word without the probe.
    pub fn peek(&self, address: u32) -> io::Result<Option<u32>> {
        self.with(|bench| bench.port.unit.core.unnoticed(|core| core.qemu.read_value(address, 4)))
    }

    /// Resets the chip at the next moment that fits. Returns whether one came in time.
    pub fn cause(&self, mishap: Mishap, time_out: Duration) -> io::Result<bool> {
        self.with(|bench| Ok(bench.port.unit.mishap.replace(mishap)))?;
        Ok(self.wait(time_out, |bench| bench.port.unit.mishap.is_none()))
    }

    /// Locks the core up where it stands.
    pub fn lock_up(&self) -> io::Result<()> {
        self.with(|bench| bench.port.unit.core.lock_up())
    }

    /// Cuts the connection between the debugger's next request and its answer.
    pub fn unplug(&self) -> io::Result<()> {
        self.with(|bench| {
            bench.unplugged = true;
            Ok(())
        })
    }

    fn socket(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn listen<W: Default + 'static>(&self, name: &str, receive: Receive<W>) -> io::Result<()> {
        let (listener, shared) = (UnixListener::bind(self.socket(name))?, Arc::clone(&self.shared));
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                if let Err(error) = shared.serve(&stream, receive) {
                    eprintln!("debug-port: {error}");
                }
                match shared.lock().as_mut() {
                    Some(bench) => (bench.connected, bench.unplugged) = (false, false),
                    None => return,
                }
                shared.served.notify_all();
            }
        });
        Ok(())
    }

    fn with<T>(&self, f: impl FnOnce(&mut Bench) -> io::Result<T>) -> io::Result<T> {
        f(self.shared.lock().as_mut().ok_or(io::ErrorKind::NotConnected)?)
    }

    fn wait(&self, time_out: Duration, done: impl Fn(&Bench) -> bool) -> bool {
        let waiting = |bench: &mut Option<Bench>| bench.as_ref().is_some_and(|bench| !done(bench));
        let waited = self.shared.served.wait_timeout_while(self.shared.lock(), time_out, waiting);
        waited.is_ok_and(|(_, result)| !result.timed_out())
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        *self.shared.lock() = None;
        // Wakes the threads that wait for a connection, so that they end.
        for name in [SWD_SOCKET, JTAG_SOCKET] {
            let _ = UnixStream::connect(self.socket(name));
        }
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Option<Bench>> {
        self.bench.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn serve<W: Default>(&self, mut stream: &UnixStream, receive: Receive<W>) -> io::Result<()> {
        let (mut wire, mut buffer) = (W::default(), vec![0; 1 << 16]);
        while let length @ 1.. = stream.read(&mut buffer)? {
            let mut bench = self.lock();
            let Some(bench) = bench.as_mut().filter(|bench| !bench.unplugged) else { break };
            bench.connected = true;
            let halts = bench.port.halts.len();
            stream.write_all(&receive(&mut wire, &buffer[..length], &mut bench.port)?)?;
            if bench.port.halts.len() != halts {
                self.served.notify_all();
            }
        }
        Ok(())
    }
}

/// Writes the firmware through the stub: what QEMU loads itself, it loads again at each reset.
fn load(qemu: &mut qemu::Qemu, firmware: &Path) -> io::Result<()> {
    let bytes = std::fs::read(firmware)?;
    let elf = ElfFile32::<LittleEndian>::parse(&*bytes).map_err(io::Error::other)?;
    for header in elf.elf_program_headers() {
        if header.p_type(LittleEndian) == object::elf::PT_LOAD {
            let data = header.data(LittleEndian, &*bytes).unwrap_or_default();
            if !qemu.write(header.p_paddr(LittleEndian), data)? {
                return Err(io::Error::other("the firmware was linked for another board"));
            }
        }
    }
    Ok(())
}

/// The command that starts QEMU alone, halted at the start of `firmware`, and the loopback address
/// at which its own GDB server then listens.
pub fn qemu_server(board: Board, firmware: &Path) -> io::Result<(Command, SocketAddr)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let address = listener.local_addr()?;
    let mut command = qemu::command(board, true);
    command
        .args(["-semihosting-config", "enable=on,target=gdb", "-kernel"])
        .arg(firmware)
        .stdin(OwnedFd::from(listener));
    Ok((command, address))
}

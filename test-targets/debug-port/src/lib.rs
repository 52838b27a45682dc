//! A simulated board with a debug probe, for testing without hardware.
//!
//! ```text
//! probe-rs ─► glasgow ─────┬─► port ────► debug_unit ─► execution ─► qemu
//! probe-rs ─► black_magic ─┤   DP and     DHCSR, FPB,   halt, step,  the core and
//! OpenOCD ──► jtag ────────┤   MEM-AP     DWT           run          its memory
//! pyOCD ────► pyocd ───────┘
//! ```
//!
//! A [`Quirk`] makes it depart from the plain model as some real hardware does. Not modelled: real
//! timing, WAIT acknowledgements, watchpoints on reads and caches. The cycle counter follows the host's clock.

mod black_magic;
mod board;
mod debug_unit;
mod dwt;
mod execution;
mod glasgow;
mod hidden_registers;
mod jtag;
mod layout;
mod port;
mod pyocd;
mod qemu;
mod quirk;
mod rom_table;
mod servers;

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

pub use board::Board;
use debug_unit::DebugUnit;
pub use debug_unit::{Mishap, Moment};
use execution::{Core, State};
pub use layout::Layout;
pub use port::Halt;
use port::Port;
pub use quirk::{Quirk, Quirks};
pub use servers::qemu_server;

/// Gives the bytes that came to a wire protocol's state, and returns its answer.
type Receive<W> = fn(&mut W, &[u8], &mut Port) -> io::Result<Vec<u8>>;

/// What a debugger has done to the chip.
#[derive(Clone, Debug)]
pub struct Observation {
    /// Whether the core runs, with its interrupts.
    pub running: bool,
    /// How many comparators, watchpoints and vector catches are set.
    pub traps: usize,
    /// Whether halting debug is on, by which firmware can tell that a debugger is there.
    pub debug_enabled: bool,
    /// Which timers and watchdogs of an STM32F4 would stop during a halt.
    pub frozen: u32,
    /// Every halt that has ended.
    pub halts: Vec<Halt>,
    /// How many SWD transfers there have been.
    pub transfers: u64,
    /// The addresses in the peripheral region that were read.
    pub peripheral_reads: Vec<u32>,
    /// Whether the debugger was ever told that the core sleeps.
    pub reported_sleep: bool,
}

/// A board that runs firmware, with a probe plugged in.
pub struct Rig {
    shared: Arc<Shared>,
    quirks: Quirks,
    /// Where each probe listens.
    swd: SocketAddr,
    jtag: SocketAddr,
    pyocd: SocketAddr,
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
    ///
    /// It must have been linked for the [`Layout`] of that board and those quirks.
    pub fn start(board: Board, quirks: Quirks, firmware: &Path) -> io::Result<Self> {
        let mut core = Core::new(board, quirks, qemu::Qemu::start(board)?);
        core.layout.load(&mut core.qemu, firmware)?;
        core.reset()?;
        if core.layout.in_ram {
            core.start_in_ram()?;
        }
        let port = Port::new(DebugUnit::new(board, quirks, core));
        let bench = Bench { port, connected: false, unplugged: false };
        let shared = Arc::new(Shared { bench: Mutex::new(Some(bench)), served: Condvar::new() });
        let swd = match quirks.has(Quirk::NoRawBlockReads) {
            true => shared.listen(black_magic::BlackMagic::receive)?,
            false => shared.listen(glasgow::Applet::receive)?,
        };
        let jtag = shared.listen(jtag::Tap::receive)?;
        let pyocd = shared.listen(pyocd::RemoteProbe::receive)?;
        Ok(Self { shared, quirks, swd, jtag, pyocd })
    }

    /// The selector by which probe-rs finds the probe.
    pub fn probe(&self) -> String {
        match self.quirks.has(Quirk::NoRawBlockReads) {
            true => format!("1d50:6018:{}", self.swd),
            false => format!("20b7:9db1:tcp:{}", self.swd),
        }
    }

    /// Looks at the chip.
    pub fn observe(&self) -> io::Result<Observation> {
        self.with(|Bench { port, .. }| {
            port.unit.core.poll()?;
            Ok(Observation {
                running: port.unit.core.state == State::Running && !port.unit.masks_interrupts(),
                traps: port.unit.traps_set(),
                debug_enabled: port.unit.is_enabled(),
                frozen: port.unit.frozen(),
                halts: port.halts.clone(),
                transfers: port.transfers,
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

    /// Waits until there have been so many SWD transfers. Returns whether there have.
    pub fn await_transfers(&self, count: u64, time_out: Duration) -> bool {
        self.wait(time_out, |bench| bench.port.transfers >= count)
    }

    /// Waits until the debugger has been told that the core sleeps. Returns whether it has.
    pub fn await_sleep(&self, time_out: Duration) -> bool {
        self.wait(time_out, |bench| bench.port.unit.reported_sleep)
    }

    /// Waits until the core is in the exception with this number. Returns whether it is.
    pub fn await_exception(&self, number: u32, time_out: Duration) -> io::Result<bool> {
        let start = Instant::now();
        while self.peek(execution::ICSR)?.is_none_or(|status| status & 0x1ff != number) {
            if start.elapsed() > time_out {
                return Ok(false);
            }
            thread::sleep(Duration::from_millis(1));
        }
        Ok(true)
    }

    /// Waits until the core runs with nothing set to halt it. Returns whether it does.
    pub fn await_release(&self, time_out: Duration) -> bool {
        self.wait(time_out, |Bench { port, .. }| {
            port.unit.core.state == State::Running && port.unit.traps_set() == 0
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

    /// Changes memory, flash too, without the probe.
    pub fn poke(&self, address: u32, bytes: &[u8]) -> io::Result<bool> {
        self.with(|bench| bench.port.unit.core.write(address, bytes))
    }

    /// Resets the chip at the next moment that fits. Returns whether one came in time.
    pub fn cause(&self, mishap: Mishap, time_out: Duration) -> io::Result<bool> {
        self.with(|bench| Ok(bench.port.unit.mishap.replace(mishap)))?;
        Ok(self.wait(time_out, |bench| bench.port.unit.mishap.is_none()))
    }

    /// From now on, the cycle counter reads the same for as long as the core sleeps.
    pub fn stop_counter_in_sleep(&self) -> io::Result<()> {
        self.with(|bench| {
            bench.port.unit.counter_stops_in_sleep = true;
            Ok(())
        })
    }

    /// Locks the core up at `address`, once it runs. Returns whether it did so in time.
    pub fn lock_up(&self, address: u32, time_out: Duration) -> io::Result<bool> {
        // A debugger that is about to resume the core would end the lock-up unseen.
        let waiting = |bench: &mut Option<Bench>| {
            bench.as_ref().is_some_and(|it| it.port.unit.core.state != State::Running)
        };
        let waited = self.shared.served.wait_timeout_while(self.shared.lock(), time_out, waiting);
        let (mut bench, result) = waited.map_err(|_| io::ErrorKind::NotConnected)?;
        if !result.timed_out() {
            bench.as_mut().ok_or(io::ErrorKind::NotConnected)?.port.unit.core.lock_up(address)?;
        }
        Ok(!result.timed_out())
    }

    /// Cuts the connection between the debugger's next request and its answer.
    pub fn unplug(&self) -> io::Result<()> {
        self.with(|bench| {
            bench.unplugged = true;
            Ok(())
        })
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
        for address in [self.swd, self.jtag, self.pyocd] {
            let _ = TcpStream::connect(address);
        }
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Option<Bench>> {
        self.bench.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn listen<W: Default + 'static>(
        self: &Arc<Self>,
        receive: Receive<W>,
    ) -> io::Result<SocketAddr> {
        let (listener, shared) = (TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?, Arc::clone(self));
        let address = listener.local_addr()?;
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
        Ok(address)
    }

    fn serve<W: Default>(&self, mut stream: &TcpStream, receive: Receive<W>) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let (mut wire, mut buffer) = (W::default(), vec![0; 1 << 16]);
        while let length @ 1.. = stream.read(&mut buffer)? {
            let mut bench = self.lock();
            let Some(bench) = bench.as_mut().filter(|bench| !bench.unplugged) else { break };
            bench.connected = true;
            let answer = receive(&mut wire, &buffer[..length], &mut bench.port)?;
            if let Some(halt) = &mut bench.port.current_halt {
                halt.round_trips += usize::from(!answer.is_empty());
            }
            stream.write_all(&answer)?;
            self.served.notify_all();
        }
        Ok(())
    }
}

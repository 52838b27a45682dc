//! The pseudo-terminal behind the target's pane.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::sync::mpsc::{self, SyncSender};
use std::thread;

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::pty::{OpenptyResult, Winsize, openpty};
use nix::sys::termios::{self, InputFlags, LocalFlags, SetArg, SpecialCharacterIndices};
use ratatui::layout::Size;

/// How many keys or pastes may wait for a program that does not read.
const MAX_TYPED_AHEAD: usize = 4096;

pub(crate) struct Pty {
    master: File,
    typed: SyncSender<Vec<u8>>,
    size: Size,
}

impl Pty {
    /// Gives the program's side too. `output` gets what is written there.
    pub fn open(size: Size, output: impl Fn(Vec<u8>) + Send + 'static) -> io::Result<(Self, File)> {
        let OpenptyResult { master, slave } = openpty(&window(size), None)?;
        for side in [&master, &slave] {
            fcntl(side, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
        }
        let mut modes = termios::tcgetattr(&slave)?;
        modes.input_flags |= InputFlags::IUTF8;
        termios::tcsetattr(&slave, SetArg::TCSANOW, &modes)?;

        let master = File::from(master);
        let (mut reader, mut writer) = (master.try_clone()?, master.try_clone()?);
        thread::spawn(move || {
            let mut buffer = [0; 2048];
            while let Ok(count @ 1..) = reader.read(&mut buffer) {
                output(buffer[..count].to_vec());
            }
        });
        let (typed, keys) = mpsc::sync_channel::<Vec<u8>>(MAX_TYPED_AHEAD);
        thread::spawn(move || keys.iter().try_for_each(|bytes| writer.write_all(&bytes)));
        Ok((Self { master, typed, size }, slave.into()))
    }

    pub fn write(&self, bytes: Vec<u8>) {
        // A real terminal also drops what a program leaves unread for so long.
        let _ = self.typed.try_send(bytes);
    }

    pub fn resize(&mut self, size: Size) {
        if std::mem::replace(&mut self.size, size) != size {
            // SAFETY: TIOCSWINSZ only reads one `winsize`, which outlives the call.
            unsafe {
                nix::libc::ioctl(self.master.as_raw_fd(), nix::libc::TIOCSWINSZ, &window(size))
            };
        }
    }

    pub fn reads_lines(&self) -> bool {
        termios::tcgetattr(&self.master).is_ok_and(|it| it.local_flags.contains(LocalFlags::ICANON))
    }

    /// Whether typing these bytes makes the terminal send a signal that ends a program.
    pub fn signals(&self, bytes: &[u8]) -> bool {
        termios::tcgetattr(&self.master).is_ok_and(|modes| {
            let keys = [SpecialCharacterIndices::VINTR, SpecialCharacterIndices::VQUIT];
            modes.local_flags.contains(LocalFlags::ISIG)
                && keys.iter().any(|&key| bytes.contains(&modes.control_chars[key as usize]))
        })
    }
}

fn window(size: Size) -> Winsize {
    Winsize { ws_row: size.height, ws_col: size.width, ws_xpixel: 0, ws_ypixel: 0 }
}

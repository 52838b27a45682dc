//! Stands in for the pseudo-terminal on Windows. No program is launched there, and firmware only
//! prints, so a pipe is enough.

use std::fs::File;
use std::io::{self, Read};
use std::os::windows::io::OwnedHandle;
use std::thread;

use ratatui::layout::Size;

pub(crate) struct Pty;

impl Pty {
    /// Gives the program's side too. `output` gets what is written there.
    pub fn open(_: Size, output: impl Fn(Vec<u8>) + Send + 'static) -> io::Result<(Self, File)> {
        let (mut reader, writer) = io::pipe()?;
        thread::spawn(move || {
            let mut buffer = [0; 2048];
            while let Ok(count @ 1..) = reader.read(&mut buffer) {
                // A terminal's driver returns the carriage at the end of each line.
                let lines: Vec<_> = buffer[..count].split(|&byte| byte == b'\n').collect();
                output(lines.join(&b"\r\n"[..]));
            }
        });
        Ok((Self, OwnedHandle::from(writer).into()))
    }

    pub fn write(&self, _typed: Vec<u8>) {}

    pub fn resize(&mut self, _: Size) {}

    pub fn reads_lines(&self) -> bool {
        true
    }

    pub fn signals(&self, _typed: &[u8]) -> bool {
        false
    }
}

//! Messages on the socket between a front end and the tracer: one line of JSON each.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub(super) fn send(mut socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    socket.write_all(&line)
}

/// The next message, or `None` once the other side has gone.
pub(super) fn receive<Message: DeserializeOwned>(
    socket: &mut BufReader<UnixStream>,
) -> Option<Message> {
    let mut line = Vec::new();
    socket.read_until(b'\n', &mut line).ok()?;
    serde_json::from_slice(&line).ok()
}

//! Messages on the pipes between a front end and the tracer: one line of JSON each.

use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

pub(super) fn send(mut pipe: &PipeWriter, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    pipe.write_all(&line)
}

/// The next message, or `None` once the other side has gone.
pub(super) fn receive<Message: DeserializeOwned>(
    pipe: &mut BufReader<PipeReader>,
) -> Option<Message> {
    let mut line = Vec::new();
    pipe.read_until(b'\n', &mut line).ok()?;
    serde_json::from_slice(&line).ok()
}

//! Collects what a launched program prints.

use std::io::{PipeReader, Read};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

/// At least this much of the latest output is kept, and at most twice as much.
const KEPT: usize = 8 << 20;

/// How long a process that the program left behind may keep us waiting for the end of the output.
const LINGER: Duration = Duration::from_secs(2);

#[derive(Default)]
struct Collected {
    bytes: Vec<u8>,
    /// Where the next search begins.
    seen: usize,
    open: bool,
}

#[derive(Default)]
pub(super) struct Output(Arc<(Mutex<Collected>, Condvar)>);

impl Output {
    pub fn collect(mut pipe: PipeReader) -> Self {
        let output = Self::default();
        output.lock().open = true;
        let shared = Self(output.0.clone());
        thread::spawn(move || {
            let mut chunk = [0; 16 << 10];
            while let Ok(length @ 1..) = pipe.read(&mut chunk) {
                let mut collected = shared.lock();
                collected.bytes.extend_from_slice(&chunk[..length]);
                if collected.bytes.len() > 2 * KEPT {
                    collected.bytes.drain(..KEPT);
                    collected.seen = collected.seen.saturating_sub(KEPT);
                }
                shared.0.1.notify_all();
            }
            shared.lock().open = false;
            shared.0.1.notify_all();
        });
        output
    }

    /// Waits for `text`, and returns whether it came.
    pub fn skip_past(&self, text: &str, timeout: Duration) -> bool {
        let mut found = false;
        self.wait_while(timeout, |collected| {
            let unseen = collected.bytes.get(collected.seen..).unwrap_or_default();
            let start = memchr::memmem::find(unseen, text.as_bytes());
            found = start.is_some();
            collected.seen +=
                start.map_or(unseen.len().saturating_sub(text.len()), |start| start + text.len());
            !found && collected.open
        });
        found
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.lock().bytes).into_owned()
    }

    /// The output of a program that has ended.
    pub fn complete_text(&self) -> String {
        self.wait_while(LINGER, |collected| collected.open);
        self.text()
    }

    fn wait_while(&self, timeout: Duration, waiting: impl FnMut(&mut Collected) -> bool) {
        drop(self.0.1.wait_timeout_while(self.lock(), timeout, waiting));
    }

    fn lock(&self) -> MutexGuard<'_, Collected> {
        self.0.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

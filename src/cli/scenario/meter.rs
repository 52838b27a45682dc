//! Shows on standard error how far a long check has come.

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use reqprobe_requirements::scenario::{Progress, counted};
use reqprobe_requirements::terminal::safe_line;

use crate::cli::console;

const CLEAR_LINE: &str = "\r\x1b[K";

/// Runs `work`. A terminal gets one line that is kept up to date, and a log gets a line now and then.
pub(super) fn metered<T>(name: &str, work: impl FnOnce(Progress<'_>) -> T) -> T {
    let is_terminal = io::stderr().is_terminal();
    let pause = Duration::from_millis(if is_terminal { 200 } else { 3000 });
    let (start, end) = if is_terminal { (CLEAR_LINE, "") } else { ("", "\n") };
    let (mut last, mut shown) = (Instant::now(), false);
    let result = work(&mut |states| {
        if last.elapsed() >= pause {
            let (name, states) = (safe_line(name), counted(states, "state"));
            console::err(&format!("{start}checking {name:.40}: {states} so far{end}"));
            (last, shown) = (Instant::now(), true);
        }
    });
    if shown {
        console::err(start);
    }
    result
}

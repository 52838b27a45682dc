//! Shows on standard error how far a long check has come.

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use reqprobe_requirements::scenario::Progress;
use reqprobe_requirements::terminal::{counted, safe_line};

use crate::cli::console;

const CLEAR_LINE: &str = "\r\x1b[K";
/// A line that wraps in a narrow terminal could not be cleared.
const WRAP: [&str; 2] = ["\x1b[?7l", "\x1b[?7h"];

/// Runs `work`. A terminal gets one line that is kept up to date, and a log gets a line now and then.
pub(super) fn metered<T>(name: &str, work: impl FnOnce(Progress<'_>) -> T) -> T {
    let is_terminal = io::stderr().is_terminal();
    let pause = Duration::from_millis(if is_terminal { 200 } else { 3000 });
    let (start, [cut, end]) = if is_terminal { (CLEAR_LINE, WRAP) } else { ("", ["", "\n"]) };
    let (mut last, mut shown) = (Instant::now(), false);
    let result = work(&mut |states| {
        if last.elapsed() >= pause {
            let (name, states) = (safe_line(name), counted(states, "state"));
            console::err(&format!("{start}{cut}checking {name:.40}: {states} so far{end}"));
            (last, shown) = (Instant::now(), true);
        }
    });
    if shown {
        console::err(start);
    }
    result
}

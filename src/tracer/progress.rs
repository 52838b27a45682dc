//! Shows how far the work on a chip's flash has come.

use std::io::{self, Write};

use indicatif::{ProgressBar, ProgressStyle};
use reqprobe_probes::target::cortex_m::{Phase, Progress};

/// Less than this is compared in no time worth showing.
const LONG_COMPARISON: u64 = 32 * 1024;

/// Does `work` with a bar on a terminal, and elsewhere with a line for each phase.
pub(super) fn showing<T>(work: impl FnOnce(&mut dyn FnMut(Progress)) -> T) -> T {
    let bar = ProgressBar::no_length();
    let style = ProgressStyle::with_template("{msg:12} {wide_bar} {bytes}/{total_bytes}");
    bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    let result = work(&mut |progress| show(&bar, progress));
    bar.finish_and_clear();
    result
}

fn show(bar: &ProgressBar, Progress { phase, done, total }: Progress) {
    let name = match phase {
        Phase::Saving => "saving",
        Phase::Erasing => "erasing",
        Phase::Programming => "programming",
        Phase::Verifying => "verifying",
        Phase::Comparing if total < LONG_COMPARISON => return,
        Phase::Comparing => "comparing",
    };
    if bar.is_hidden() && bar.message() != name {
        let line = format!("flash: {name} {total} bytes\n");
        let _ = io::stderr().write_all(line.as_bytes());
    }
    bar.set_message(name);
    bar.set_length(total);
    bar.set_position(done);
}

//! The real terminal, which is given back on every way out.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use crossterm::clipboard::CopyToClipboard;
use crossterm::terminal::{Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute};
use ratatui::Frame;
use ratatui::backend::CrosstermBackend;
use reqprobe_requirements::Diagnostic;

static TAKEN: AtomicBool = AtomicBool::new(false);

/// Fails unless standard input and output are a terminal that can show a screen.
pub fn require_terminal() -> Result<(), Diagnostic> {
    let lack = if !io::stdin().is_terminal() {
        "standard input is not one"
    } else if !io::stdout().is_terminal() {
        "standard output is not one"
    } else if std::env::var_os("TERM").is_some_and(|name| name == "dumb") {
        "TERM says that this one is dumb"
    } else {
        return Ok(());
    };
    Err(Diagnostic::error(format!("--tui needs a terminal, and {lack}"))
        .help("run it in a terminal with nothing redirected, or leave out --tui"))
}

pub(super) struct Terminal(ratatui::Terminal<CrosstermBackend<BufWriter<Output>>>);

impl Terminal {
    pub fn take() -> io::Result<Self> {
        static HOOK: Once = Once::new();
        // A panic's message would vanish with the alternate screen.
        HOOK.call_once(|| {
            let report = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| {
                give_back();
                report(panic);
            }));
        });
        let output = BufWriter::with_capacity(1 << 16, Output);
        let terminal = Self(ratatui::Terminal::new(CrosstermBackend::new(output))?);
        TAKEN.store(true, Ordering::SeqCst);
        crossterm::terminal::enable_raw_mode()?;
        let clear = Clear(ClearType::All);
        execute!(io::stdout(), EnterAlternateScreen, clear)?;
        report_mouse_and_paste(true)?;
        Ok(terminal)
    }

    pub fn draw(&mut self, draw: impl FnOnce(&mut Frame)) -> io::Result<()> {
        self.0.draw(draw).map(drop)
    }

    /// Makes the next frame a whole one.
    pub fn repaint(&mut self) -> io::Result<()> {
        self.0.swap_buffers();
        execute!(io::stdout(), Clear(ClearType::All))
    }

    /// Through the terminal, so that it works over SSH too.
    pub fn copy(&mut self, text: &str) -> io::Result<()> {
        execute!(io::stdout(), CopyToClipboard::to_clipboard_from(text))
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.0.backend_mut().flush();
        give_back();
    }
}

/// Standard output, without its errors. On a terminal that has hung up, ratatui would print one of
/// those and panic, before the reports are written.
struct Output;

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let _ = io::stdout().write_all(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        let _ = io::stdout().flush();
        Ok(())
    }
}

fn give_back() {
    if TAKEN.swap(false, Ordering::SeqCst) {
        // A terminal that has hung up needs nothing restored.
        let _ = report_mouse_and_paste(false);
        let _ = execute!(io::stdout(), LeaveAlternateScreen, cursor::Show);
        let _ = crossterm::terminal::disable_raw_mode();
    }
}

/// Asks for buttons and the wheel in SGR encoding, without the mere motion that would keep us awake.
#[cfg(unix)]
fn report_mouse_and_paste(on: bool) -> io::Result<()> {
    use crossterm::event::{DisableBracketedPaste, EnableBracketedPaste};
    use crossterm::style::Print;
    match on {
        true => execute!(io::stdout(), EnableBracketedPaste, Print("\x1b[?1000h\x1b[?1006h")),
        false => execute!(io::stdout(), Print("\x1b[?1006l\x1b[?1000l"), DisableBracketedPaste),
    }
}

/// A Windows console has a mode of its own for the mouse, and passes a paste on as keys.
#[cfg(windows)]
fn report_mouse_and_paste(on: bool) -> io::Result<()> {
    match on {
        true => execute!(io::stdout(), crossterm::event::EnableMouseCapture),
        false => execute!(io::stdout(), crossterm::event::DisableMouseCapture),
    }
}

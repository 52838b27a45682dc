//! The control events of a Windows console, as signals.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::{io, thread};

use windows_sys::Win32::System::Console::{
    CTRL_BREAK_EVENT, CTRL_C_EVENT, CTRL_CLOSE_EVENT, SetConsoleCtrlHandler,
};

use super::{Received, Signal};

struct Listener {
    signals: Vec<Signal>,
    tell: Box<dyn Fn(Signal) + Send>,
}

static LISTENERS: Mutex<Vec<Listener>> = Mutex::new(Vec::new());

/// Keeps some signals until they are asked for.
pub struct Signals(mpsc::Receiver<Signal>);

impl Signals {
    /// Catches `signals` from now on.
    pub fn catch(signals: &[Signal]) -> io::Result<Self> {
        let (sender, receiver) = mpsc::channel();
        listen(signals, move |signal| _ = sender.send(signal))?;
        Ok(Self(receiver))
    }

    /// Calls `handle` for each, and never returns.
    pub fn for_each(self, handle: impl FnMut(Received)) {
        self.0.iter().map(|signal| Received { signal, from_terminal: false }).for_each(handle);
    }
}

pub(super) fn note(signals: &[Signal], noted: &Arc<AtomicUsize>) -> io::Result<()> {
    let noted = noted.clone();
    listen(signals, move |signal| noted.store(signal as usize, Ordering::SeqCst))
}

fn listen(signals: &[Signal], tell: impl Fn(Signal) + Send + 'static) -> io::Result<()> {
    let mut listeners = LISTENERS.lock().unwrap_or_else(PoisonError::into_inner);
    // SAFETY: the handler has the signature that Windows expects, and lives as long as the process.
    if listeners.is_empty() && unsafe { SetConsoleCtrlHandler(Some(on_event), 1) } == 0 {
        return Err(io::Error::last_os_error());
    }
    listeners.push(Listener { signals: signals.to_vec(), tell: Box::new(tell) });
    Ok(())
}

/// Windows calls this on a new thread. It answers whether the event was handled.
extern "system" fn on_event(event: u32) -> i32 {
    let signal = match event {
        CTRL_C_EVENT => Signal::Interrupt,
        CTRL_BREAK_EVENT => Signal::Quit,
        CTRL_CLOSE_EVENT => Signal::HangUp,
        _ => Signal::Terminate,
    };
    let mut is_caught = false;
    for listener in LISTENERS.lock().unwrap_or_else(PoisonError::into_inner).iter() {
        if listener.signals.contains(&signal) {
            (listener.tell)(signal);
            is_caught = true;
        }
    }
    // After these events Windows ends the process as soon as the handler returns, and otherwise
    // after some seconds. Those are needed to restore the target and to write the reports.
    if is_caught && matches!(signal, Signal::HangUp | Signal::Terminate) {
        loop {
            thread::park();
        }
    }
    is_caught.into()
}

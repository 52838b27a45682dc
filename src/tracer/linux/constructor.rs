//! Makes a copy of a user's test into the tracer before its `main`, so that tests need no installed
//! `reqprobe`.

use std::env;

use crate::tracer::process::{VARIABLE, become_tracer};

// SAFETY: the C runtime calls each entry of `.init_array` as a function before `main`, and under the
// C calling convention this one may ignore the arguments.
#[unsafe(link_section = ".init_array")]
#[used]
pub(super) static CONSTRUCTOR: extern "C" fn() = become_tracer_if_asked;

extern "C" fn become_tracer_if_asked() {
    let Some(numbers) = env::var_os(VARIABLE) else { return super::inherited::note_sigpipe() };
    // SAFETY: before `main` no other thread reads the environment, and nothing has run that could
    // own the pipes.
    unsafe {
        env::remove_var(VARIABLE);
        become_tracer(&numbers)
    }
}

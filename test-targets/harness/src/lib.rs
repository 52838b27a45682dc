//! Runs integration tests as Rust's own harness does, with one addition: a test that finds a tool
//! missing shows as ignored, with the reason. Rust's own would show it as passed.
//!
//! A test program has `harness = false` in its manifest, and this at its root:
//!
//! ```text
//! #[macro_use]
//! extern crate harness;
//!
//! use harness::main;
//! ```
//!
//! That replaces `#[test]`, `println!` and `eprintln!`, so tests are written as anywhere else. An
//! `#[ignore]` must give its reason, and `#[should_panic]` is not supported.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::cell::RefCell;
use std::panic::{self, PanicHookInfo};
use std::process::{ExitCode, Termination};
use std::sync::{Arc, Mutex, PoisonError};
use std::{env, thread};

use clap::Parser;
pub use harness_macros::test;
#[doc(hidden)]
pub use inventory;
use libtest_mimic::{Arguments, Completion, Failed, Trial};

#[doc(hidden)]
pub struct Test {
    pub path: &'static str,
    pub ignored_because: Option<&'static str>,
    pub function: fn() -> bool,
}

inventory::collect!(Test);

#[doc(hidden)]
#[macro_export]
macro_rules! register {
    ($name:ident, $reason:expr) => {
        $crate::inventory::submit! {
            $crate::Test {
                path: concat!(module_path!(), "::", stringify!($name)),
                ignored_because: $reason,
                function: || $crate::succeeds($name),
            }
        }
    };
}

#[doc(hidden)]
pub fn succeeds<Outcome: Termination>(test: fn() -> Outcome) -> bool {
    test().report() == ExitCode::SUCCESS
}

/// Prints a line that is shown only if the test fails, or with `--nocapture`.
#[macro_export]
macro_rules! println {
    () => { $crate::print_line(String::new()) };
    ($($argument:tt)*) => { $crate::print_line(format!($($argument)*)) };
}

/// The same as [`println!`].
#[macro_export]
macro_rules! eprintln {
    ($($argument:tt)*) => { $crate::println!($($argument)*) };
}

/// What a test leaves besides its outcome.
#[derive(Default)]
struct Record {
    /// `None` with `--nocapture`.
    printed: Option<String>,
    skipped_because: Option<String>,
}

thread_local! {
    static RECORD: RefCell<Arc<Mutex<Record>>> = RefCell::default();
}

fn with_record(change: impl FnOnce(&mut Record)) {
    RECORD.with_borrow(|record| change(&mut record.lock().unwrap_or_else(PoisonError::into_inner)));
}

#[doc(hidden)]
pub fn print_line(line: String) {
    with_record(|record| match &mut record.printed {
        Some(printed) => printed.extend([&line, "\n"]),
        None => std::println!("{line}"),
    });
}

/// Starts a thread whose printed lines count as those of the present test.
pub fn spawn(work: impl FnOnce() + Send + 'static) {
    let record = RECORD.with_borrow(Arc::clone);
    thread::spawn(move || {
        RECORD.set(record);
        work();
    });
}

/// Makes the present test show as ignored, unless it fails. Where `CI` is set, it fails here.
#[track_caller]
pub fn skip(reason: &str) {
    assert!(env::var_os("CI").is_none(), "{reason}");
    with_record(|record| _ = record.skipped_because.get_or_insert_with(|| reason.trim().into()));
}

/// Whether the first word of a command line is on the path. If not, it [`skip`]s the test.
#[track_caller]
pub fn installed(line: &str) -> bool {
    let tool = line.split(' ').next().unwrap_or_default();
    let path = env::var_os("PATH").unwrap_or_default();
    let found = env::split_paths(&path).any(|folder| folder.join(tool).is_file());
    if !found {
        skip(&format!("{tool} is not installed"));
    }
    found
}

#[derive(Parser)]
struct CommandLine {
    #[command(flatten)]
    arguments: Arguments,
    /// Further names, any of which chooses a test.
    more_filters: Vec<String>,
}

/// Runs the tests that the command line chooses.
pub fn main() -> ExitCode {
    // Rust's own harness has this second spelling.
    let words = env::args().map(|it| if it == "--no-capture" { "--nocapture".into() } else { it });
    let CommandLine { mut arguments, more_filters } = CommandLine::parse_from(words);
    let filters: Vec<_> = arguments.filter.take().into_iter().chain(more_filters).collect();
    let threads = || env::var("RUST_TEST_THREADS").ok()?.parse().ok();
    arguments.test_threads = arguments.test_threads.or_else(threads);
    let is_chosen = |name: &str| {
        let fits = |it: &String| if arguments.exact { name == it } else { name.contains(it) };
        filters.is_empty() || filters.iter().any(fits)
    };
    let all = inventory::iter::<Test>.into_iter().map(|test| trial(test, &arguments));
    let mut trials: Vec<_> = all.filter(|trial| is_chosen(trial.name())).collect();
    trials.sort_by(|one, other| one.name().cmp(other.name()));
    panic::set_hook(Box::new(print_panic));
    libtest_mimic::run(&arguments, trials).exit_code()
}

fn trial(test: &'static Test, arguments: &Arguments) -> Trial {
    let name = test.path.split_once("::").map_or(test.path, |(_program, name)| name);
    let Arguments { ignored, include_ignored, list, nocapture, .. } = *arguments;
    match test.ignored_because {
        // With only the flag, the reason would not be shown.
        Some(reason) if !(ignored || include_ignored || list) => {
            Trial::ignorable_test(name, move || Ok(Completion::ignored_with(reason)))
        }
        reason => Trial::ignorable_test(name, move || run(name, test.function, !nocapture))
            .with_ignored_flag(reason.is_some()),
    }
}

fn run(name: &str, function: fn() -> bool, captures: bool) -> Result<Completion, Failed> {
    let record = Record { printed: captures.then(String::new), skipped_because: None };
    let record = Arc::new(Mutex::new(record));
    let shared = record.clone();
    let thread = thread::Builder::new().name(name.to_owned()).spawn(move || {
        RECORD.set(shared);
        function()
    })?;
    let has_passed = thread.join().unwrap_or(false);
    let record = record.lock().unwrap_or_else(PoisonError::into_inner);
    if !has_passed {
        return Err(record.printed.as_deref().unwrap_or_default().into());
    }
    Ok(record.skipped_because.as_ref().map_or(Completion::Completed, Completion::ignored_with))
}

/// A test may catch a panic and pass, so the message is held back like anything else it prints.
fn print_panic(panic: &PanicHookInfo<'_>) {
    let trace = Backtrace::capture();
    let is_wanted = trace.status() == BacktraceStatus::Captured;
    print_line(if is_wanted { format!("{panic}\n{trace}") } else { panic.to_string() });
}

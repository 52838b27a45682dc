//! What a front end and the tracer say to each other, as plain serialisable values, and the
//! [`signals`] that tell either of them to end.

mod interactive;
pub mod signals;

use serde::{Deserialize, Serialize};

pub use interactive::{
    Action, Changes, Draft, Effect, Event, Function, News, Node, Part, Pause, Request, Until,
    Variable,
};
use reqprobe_requirements::Diagnostic;
use reqprobe_requirements::report::{Report, Verdict};

/// From a front end to the tracer. A channel that closes counts as [`Command::Finish`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[expect(clippy::large_enum_variant, reason = "a command lives only until it is sent")]
pub enum Command {
    /// Answer with [`Update::Snapshot`].
    Snapshot,
    /// The terminal sent a signal, such as Ctrl-C, to a launched target as well as to us. The
    /// target has a moment to end by itself, and then the run ends.
    Interrupt,
    /// End the run now.
    Finish,
    /// Only for an interactive job.
    Steer(Request),
}

/// From the tracer to its front end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Update {
    /// Something that the user should know although the run goes on.
    Warnings(Vec<Diagnostic>),
    /// Nothing was verified, for these reasons. The last update.
    Refused(Vec<Diagnostic>),
    /// The requirements do not fit the chip at once, and the job allows for several runs. This run
    /// goes on as the first of them.
    Divided {
        /// The ids of the requirements for each run.
        passes: Vec<Vec<String>>,
        /// The results before anything has happened.
        report: Report,
    },
    /// The probes are in place, and the target is about to go on.
    Started {
        /// The target's process, if it is one on this machine.
        pid: Option<u32>,
        /// The results before anything has happened.
        report: Report,
    },
    /// A requirement has another verdict now.
    Verdict {
        /// Which requirement.
        id: String,
        /// Its verdict.
        verdict: Verdict,
    },
    /// The results so far.
    Snapshot(Report),
    /// Only from an interactive job, which sends no [`Update::Verdict`].
    News(News),
    /// The run is over, and the target is restored. The last update.
    Finished(Report),
}

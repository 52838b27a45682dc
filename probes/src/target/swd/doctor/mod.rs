//! Tests a chip and its probe for all that verifying relies on, with whatever firmware is at work.
//!
//! Each test takes a running core and leaves it running, and none needs to know the firmware.

mod control;
mod observation;

use probe_rs::Error;

use super::debug_unit::DebugUnit;
use super::link::SwdLink;
use super::{SwdError, Wiring, watchdogs};
use crate::target::cortex_m::link::{Link, Status};
use crate::target::cortex_m::system::CPUID;

/// What the user has said.
#[derive(Clone, Copy)]
pub struct Options {
    /// The frequency that the core's clock should have.
    pub hertz: Option<u32>,
    /// Whether the chip may be reset.
    pub reset: bool,
}

/// How a test came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It is as we assume.
    Good,
    /// It is not, and we allow for that, or say `unknown`.
    Limited,
    /// The firmware gave no occasion, or the user no leave.
    Untested,
    /// It is not, and verdicts cannot be trusted.
    Failed,
}

/// The result of one test.
#[derive(Clone, Debug)]
pub struct Finding {
    /// What was tested.
    pub subject: &'static str,
    /// How it came out.
    pub outcome: Outcome,
    /// What was seen.
    pub details: String,
}

type Seen = Result<(Outcome, String), Error>;
type Test = fn(&mut DebugUnit, Options) -> Seen;

const TESTS: [(&str, Test); 11] = [
    ("core", identify),
    ("halt", control::halt),
    ("registers", control::registers),
    ("comparators", control::comparators),
    ("step under interrupts", control::step_under_interrupts),
    ("reads in sleep", observation::reads_in_sleep),
    ("clock", observation::clock),
    ("time of a hit", control::time_of_a_hit),
    ("watchdogs", freezes_watchdogs),
    ("reset", control::reset),
    ("left running", is_running),
];

/// Runs every test, and lets go of the chip.
pub fn examine(wiring: Wiring, options: Options) -> Result<Vec<Finding>, SwdError> {
    let speed = wiring.speed.map_or("its usual speed".to_owned(), |speed| format!("{speed} kHz"));
    let details = format!("{} through {}, at {speed}", wiring.chip.0.name, wiring.probe);
    let mut link = SwdLink::open(wiring)?;
    let mut findings = vec![Finding { subject: "connection", outcome: Outcome::Good, details }];
    // The sign of the last reset is still there from before we came.
    link.wait()?;
    link.take_reset();
    for (subject, test) in TESTS {
        let seen = link.call(move |unit| test(unit, options));
        let is_lost = seen.is_err();
        let (mut outcome, mut details) =
            seen.unwrap_or_else(|it| (Outcome::Failed, it.to_string()));
        if link.take_reset() {
            outcome = Outcome::Failed;
            details += "; the chip was reset meanwhile, perhaps by its watchdog";
        }
        findings.push(Finding { subject, outcome, details });
        if is_lost && link.reconnect().and_then(|()| link.run()).is_err() {
            break;
        }
    }
    if let Err(error) = link.release(false) {
        let details = format!("{error}; the core may be halted, so cycle its power");
        findings.push(Finding { subject: "release", outcome: Outcome::Failed, details });
    }
    Ok(findings)
}

fn good_if(is_good: bool, details: impl Into<String>) -> Seen {
    Ok((if is_good { Outcome::Good } else { Outcome::Failed }, details.into()))
}

fn identify(unit: &mut DebugUnit, _: Options) -> Seen {
    let cpuid = unit.port.read_banked(CPUID)?;
    let name = match cpuid >> 4 & 0xfff {
        0xc20 => "M0",
        0xc60 => "M0+",
        0xc21 => "M1",
        0xc23 => "M3",
        0xc24 => "M4",
        0xc27 => "M7",
        0xd20 => "M23",
        0xd21 => "M33",
        0xd22 => "M55",
        0xd23 => "M85",
        _ => "M of another kind",
    };
    let (revision, patch) = (cpuid >> 20 & 0xf, cpuid & 0xf);
    good_if(cpuid != 0, format!("Cortex-{name} r{revision}p{patch}, CPUID {cpuid:#010x}"))
}

fn freezes_watchdogs(unit: &mut DebugUnit, _: Options) -> Seen {
    Ok(match watchdogs::are_frozen(&mut unit.port)? {
        Some(true) => (Outcome::Good, "they are set to stop during a halt".into()),
        Some(false) => (Outcome::Limited, "the chip did not take the bits that stop them".into()),
        None => (Outcome::Untested, "on this chip, the firmware must stop them for a halt".into()),
    })
}

fn is_running(unit: &mut DebugUnit, _: Options) -> Seen {
    Ok(match unit.status()? {
        Status::Running => (Outcome::Good, "the core runs, with its interrupts".into()),
        Status::LockedUp => (Outcome::Limited, "the firmware has locked the core up".into()),
        _ => (Outcome::Limited, "the firmware stands at a BKPT, as for semihosting".into()),
    })
}

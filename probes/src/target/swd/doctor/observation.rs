//! The tests of what can be seen of a core that runs: its memory, and its clock.

use std::time::{Duration, Instant};

use probe_rs::Error;

use super::super::debug_unit::DebugUnit;
use super::{Options, Outcome, Seen, good_if};
use crate::target::cortex_m::link::Access;
use crate::target::cortex_m::system::{
    CPUID, CYCCNTENA, DEMCR, DWT_CTRL, DWT_CYCCNT, NOCYCCNT, TRCENA, VTOR, is_main_line,
};

const READS: usize = 200;
const COUNTING: Duration = Duration::from_millis(500);
/// How far a chip's own oscillator may be off.
const TOLERANCE: f64 = 0.05;

/// The start of the vector table is known to be there, to be constant, and not to be zeros.
pub fn reads_in_sleep(unit: &mut DebugUnit, _: Options) -> Seen {
    unit.halt()?;
    let table = unit.port.read_banked(VTOR)?;
    let truth = unit.port.read(table, 8, Access::Exact)?;
    unit.run()?;
    if truth.as_ref().is_none_or(|bytes| bytes.iter().all(|&byte| byte == 0)) {
        return Ok((Outcome::Untested, format!("no vector table shows at {table:#010x}")));
    }
    let (mut asleep, mut wrong) = (0, 0);
    for _ in 0..READS {
        asleep += usize::from(unit.is_sleeping()?);
        wrong += usize::from(unit.port.read(table, 8, Access::Exact)? != truth);
        std::thread::sleep(Duration::from_millis(1));
    }
    let seen = format!("{wrong} of {READS} reads were wrong, and the core slept at {asleep}");
    Ok(match (wrong, asleep) {
        (0, 0) => (Outcome::Untested, seen),
        (0, _) => (Outcome::Good, seen),
        _ => (Outcome::Limited, format!("{seen}; reqprobe halts the core to read")),
    })
}

pub fn clock(unit: &mut DebugUnit, options: Options) -> Seen {
    let no_counter = (Outcome::Limited, "there is no cycle counter, so time is unknown".to_owned());
    if !is_main_line(unit.port.read_banked(CPUID)?) {
        return Ok(no_counter);
    }
    let demcr = unit.port.read_banked(DEMCR)?;
    unit.port.write_banked(DEMCR, demcr | TRCENA)?;
    let control = unit.port.read_banked(DWT_CTRL)?;
    unit.port.write_banked(DWT_CTRL, control | CYCCNTENA)?;
    let seen = if control & NOCYCCNT == 0 { count(unit, options.hertz)? } else { no_counter };
    unit.port.write_banked(DWT_CTRL, control)?;
    unit.port.write_banked(DEMCR, demcr)?;
    Ok(seen)
}

fn count(unit: &mut DebugUnit, expected: Option<u32>) -> Seen {
    let read = |unit: &mut DebugUnit| {
        Ok::<_, Error>((Instant::now(), unit.port.read_banked(DWT_CYCCNT)?, Instant::now()))
    };
    unit.halt()?;
    let stands_still = read(unit)?.1 == read(unit)?.1;
    unit.run()?;
    if !stands_still {
        return good_if(false, "the cycle counter goes on during a halt");
    }
    let (before_first, first, after_first) = read(unit)?;
    std::thread::sleep(COUNTING);
    let (before_last, last, after_last) = read(unit)?;
    let rate = |time: Duration| f64::from(last.wrapping_sub(first)) / time.as_secs_f64();
    let (least, most) = (rate(after_last - before_first), rate(before_last - after_first));
    let counted = format!("the cycle counter counts {:.1} MHz", least.midpoint(most) / 1e6);
    let agrees = |hertz: u32| {
        (least * (1.0 - TOLERANCE)..=most * (1.0 + TOLERANCE)).contains(&f64::from(hertz))
    };
    Ok(match expected {
        _ if first == last => (Outcome::Limited, "the cycle counter stands still".into()),
        Some(hertz) if !agrees(hertz) => {
            (Outcome::Limited, format!("{counted}; it stops in sleep, or --clock is wrong"))
        }
        Some(_) => (Outcome::Good, format!("{counted}, as --clock says, and stops in a halt")),
        None => {
            (Outcome::Good, format!("{counted}, and stops in a halt; --clock would check that"))
        }
    })
}

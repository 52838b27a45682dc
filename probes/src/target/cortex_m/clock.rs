//! The firmware's time, from the core's cycle counter, which stands still while the core is halted.

use std::time::{Duration, Instant};

use super::core::{Core, TimeRunning};
use super::link::{Access, LinkError, Status};
use super::system::{CYCCNTENA, DEMCR, DWT_CTRL, DWT_CYCCNT, NOCYCCNT, TRCENA};
use crate::target::Time;

/// The counter is read once in so many cycles, well within one turn of it.
const SAMPLING: u64 = 1 << 30;
/// How far the counter may stray from the host's clock, beyond a fifth, and still be believed.
const SLACK: Duration = Duration::from_millis(2);

const EMULATED: &str = "an emulator's server has no cycle counter, so --clock does not help";
const UNTOUCHED: &str = "a run with only samples leaves the cycle counter alone; pass --reset";
const NO_COUNTER: &str = "this core has no cycle counter, so --clock does not help";
const NO_FREQUENCY: &str =
    "the firmware has no `SystemCoreClock`, so give the core's frequency with --clock";
const STRAYED: &str = "the cycle counter disagreed with the host's clock; it may stop in sleep, \
    or the frequency may be wrong, which --clock corrects";

#[derive(Clone, Copy)]
pub enum Frequency {
    Hertz(u32),
    /// Where the firmware keeps it.
    Variable(u32),
}

pub struct Clock {
    frequency: Frequency,
    last: Sample,
    elapsed: Time,
    /// `DEMCR` and `DWT_CTRL` as we found them.
    found: (u32, u32),
    /// Cleared for good once the counter has disagreed with the host.
    trusted: bool,
    /// Whether the counter was seen to stand still while the core was not halted.
    stops_in_sleep: bool,
}

#[derive(Clone, Copy)]
struct Sample {
    cycles: u32,
    hertz: u32,
    /// The time that the core had run just before the sample, and just after it.
    before: TimeRunning,
    after: TimeRunning,
    taken: Instant,
}

impl Clock {
    /// The inner error says why there is no clock.
    pub fn start(
        core: &mut Core,
        frequency: Option<Frequency>,
    ) -> Result<Result<Self, &'static str>, LinkError> {
        let frequency = match frequency {
            _ if core.comparators().is_none() => return Ok(Err(EMULATED)),
            _ if !core.may_halt() => return Ok(Err(UNTOUCHED)),
            _ if !core.is_main_line()? => return Ok(Err(NO_COUNTER)),
            None => return Ok(Err(NO_FREQUENCY)),
            Some(frequency) => frequency,
        };
        let found = enable(core)?;
        if core.word(DWT_CTRL)? & (NOCYCCNT | CYCCNTENA) != CYCCNTENA {
            core.modify(DEMCR, TRCENA, found.0)?;
            return Ok(Err(NO_COUNTER));
        }
        let last = Sample::take(core, frequency, 0)?;
        Ok(Ok(Self {
            frequency,
            last,
            elapsed: Time::default(),
            found,
            trusted: true,
            stops_in_sleep: false,
        }))
    }

    /// Goes on counting after a reset, which may have cleared the counter.
    pub fn restart(&mut self, core: &mut Core) -> Result<(), LinkError> {
        enable(core)?;
        let sample = Sample::take(core, self.frequency, self.last.hertz)?;
        self.advance(sample.by_host_since(&self.last), sample);
        Ok(())
    }

    /// Looks at the counter of a core that runs.
    pub fn follow(&mut self, core: &mut Core, is_wanted: bool) -> Result<(), LinkError> {
        if is_wanted
            && self.trusted
            && !self.stops_in_sleep
            && core.word(DWT_CYCCNT)? == core.word(DWT_CYCCNT)?
        {
            self.stops_in_sleep = core.is_still_running()?;
        }
        let seconds = SAMPLING.checked_div(self.last.hertz.into()).unwrap_or(0).clamp(1, 60);
        if self.last.taken.elapsed().as_secs() >= seconds { self.sample(core) } else { Ok(()) }
    }

    pub fn stops_in_sleep(&self) -> bool {
        self.stops_in_sleep
    }

    /// Why the time is no longer to be had, if so.
    pub fn lapse(&self) -> Option<&'static str> {
        (!self.trusted).then_some(STRAYED)
    }

    pub fn read(&mut self, core: &mut Core) -> Result<Option<Time>, LinkError> {
        self.sample(core)?;
        Ok(self.trusted.then_some(self.elapsed))
    }

    fn sample(&mut self, core: &mut Core) -> Result<(), LinkError> {
        if self.trusted {
            let sample = Sample::take(core, self.frequency, self.last.hertz)?;
            // A server cannot read the counter in sleep, so there it may always stop.
            match sample.since(&self.last, self.stops_in_sleep || !core.is_live()) {
                Some(time) => self.advance(time, sample),
                None => self.trusted = false,
            }
        }
        Ok(())
    }

    fn advance(&mut self, Time { least, most }: Time, sample: Sample) {
        self.elapsed = Time { least: self.elapsed.least + least, most: self.elapsed.most + most };
        self.last = sample;
    }

    pub fn stop(&self, core: &mut Core) -> Result<(), LinkError> {
        core.modify(DWT_CTRL, CYCCNTENA, self.found.1)?;
        core.modify(DEMCR, TRCENA, self.found.0).map(drop)
    }
}

fn enable(core: &mut Core) -> Result<(u32, u32), LinkError> {
    Ok((core.modify(DEMCR, TRCENA, TRCENA)?, core.modify(DWT_CTRL, CYCCNTENA, CYCCNTENA)?))
}

impl Sample {
    fn take(core: &mut Core, frequency: Frequency, last_hertz: u32) -> Result<Self, LinkError> {
        let before = core.time_running();
        let cycles = core.word(DWT_CYCCNT)?;
        let after = core.time_running();
        let hertz = match frequency {
            Frequency::Hertz(hertz) => hertz,
            Frequency::Variable(address) => {
                let mut bytes = [0; 4];
                core.peek(address, &mut bytes, Access::Exact)?;
                match u32::from_le_bytes(bytes) {
                    // The chip may sleep.
                    0 if core.status() == Status::Running => last_hertz,
                    hertz => hertz,
                }
            }
        };
        Ok(Self { cycles, hertz, before, after, taken: Instant::now() })
    }

    fn by_host_since(&self, last: &Self) -> Time {
        let start = last.after.at_least + last.after.unseen + SLACK;
        let most = self.after.at_most.saturating_sub(last.before.at_most);
        Time { least: self.before.at_least.saturating_sub(start).min(most), most }
    }

    /// It is exact where the host's clock agrees with the counter, and `None` where they are far apart.
    fn since(&self, last: &Self, stops_in_sleep: bool) -> Option<Time> {
        let host = self.by_host_since(last);
        // The firmware has set up its clock in between, so the cycles were of two lengths.
        if self.hertz != last.hertz || self.hertz == 0 {
            return Some(host);
        }
        let counted =
            Duration::from_secs(self.cycles.wrapping_sub(last.cycles).into()) / self.hertz;
        if counted > host.most * 6 / 5 + SLACK {
            None
        } else if counted > host.most + SLACK {
            Some(Time { least: host.least, most: counted })
        } else if stops_in_sleep {
            Some(Time { least: host.least.max(counted), most: host.most.max(counted) })
        } else if counted < host.least {
            (counted >= host.least * 4 / 5).then_some(Time { least: counted, most: host.most })
        } else {
            Some(Time::exact(counted))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample(cycles: u32, milliseconds: u64) -> Sample {
        let time = Duration::from_millis(milliseconds);
        let running = TimeRunning { at_least: time, at_most: time, unseen: Duration::ZERO };
        Sample { cycles, hertz: 1_000_000, before: running, after: running, taken: Instant::now() }
    }

    #[test]
    fn the_counter_may_wrap() {
        let time = sample(99_000, 101).since(&sample(u32::MAX - 999, 0), false);
        assert_eq!(time, Some(Time::exact(Duration::from_millis(100))));
    }

    #[test]
    fn a_counter_that_slept_or_was_cleared_is_not_believed() {
        assert_eq!(sample(10_000, 100).since(&sample(0, 0), false), None);
        assert_eq!(sample(10_000, 100).since(&sample(500_000, 0), false), None);
    }

    #[test]
    fn a_counter_that_may_have_lost_some_time_gives_bounds() {
        let bounds = |least, most| {
            Some(Time { least: Duration::from_micros(least), most: Duration::from_micros(most) })
        };
        assert_eq!(sample(90_000, 100).since(&sample(0, 0), false), bounds(90_000, 100_000));
        assert_eq!(sample(10_000, 100).since(&sample(0, 0), true), bounds(98_000, 100_000));
        assert_eq!(sample(50, 1).since(&sample(0, 0), true), bounds(50, 1_000));
    }
}

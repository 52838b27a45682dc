//! The firmware's time, from the core's cycle counter, which stands still while the core is halted.

use std::time::{Duration, Instant};

use super::core::{Core, TimeRunning};
use super::link::LinkError;
use super::system::{CYCCNTENA, DEMCR, DWT_CTRL, DWT_CYCCNT, NOCYCCNT, TRCENA};

/// The counter is read once in so many cycles, well within one turn of it.
const SAMPLING: u64 = 1 << 30;
/// How far the counter may stray from the host's clock, beyond a fifth, and still be believed.
const SLACK: Duration = Duration::from_millis(2);

#[derive(Clone, Copy)]
pub enum Frequency {
    Hertz(u32),
    /// Where the firmware keeps it.
    Variable(u32),
}

pub struct Clock {
    frequency: Frequency,
    last: Sample,
    elapsed: Duration,
    /// `DEMCR` and `DWT_CTRL` as we found them.
    found: (u32, u32),
    /// Cleared for good once the counter has disagreed with the host: many chips stop it in sleep.
    trusted: bool,
    asked: bool,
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
    /// `None` if the core has no cycle counter.
    pub fn start(core: &mut Core, frequency: Frequency) -> Result<Option<Self>, LinkError> {
        if !core.is_main_line()? {
            return Ok(None);
        }
        let found = enable(core)?;
        if core.word(DWT_CTRL)? & (NOCYCCNT | CYCCNTENA) != CYCCNTENA {
            core.modify(DEMCR, TRCENA, found.0)?;
            return Ok(None);
        }
        let last = Sample::take(core, frequency)?;
        Ok(Some(Self {
            frequency,
            last,
            elapsed: Duration::ZERO,
            found,
            trusted: true,
            asked: false,
        }))
    }

    /// Goes on counting after a reset, which may have cleared the counter.
    pub fn restart(&mut self, core: &mut Core) -> Result<(), LinkError> {
        enable(core)?;
        let sample = Sample::take(core, self.frequency)?;
        self.elapsed += sample.after.at_most.saturating_sub(self.last.after.at_most);
        self.last = sample;
        Ok(())
    }

    pub fn is_due(&self) -> bool {
        let seconds = SAMPLING.checked_div(self.last.hertz.into()).unwrap_or(0).clamp(1, 60);
        self.trusted && self.last.taken.elapsed().as_secs() >= seconds
    }

    /// Whether the time was wanted, and is not to be had.
    pub fn was_missed(&self) -> bool {
        self.asked && !self.trusted
    }

    pub fn read(&mut self, core: &mut Core) -> Result<Option<Duration>, LinkError> {
        self.asked = true;
        self.sample(core)?;
        Ok(self.trusted.then_some(self.elapsed))
    }

    pub fn sample(&mut self, core: &mut Core) -> Result<(), LinkError> {
        if self.trusted {
            let sample = Sample::take(core, self.frequency)?;
            match sample.since(&self.last) {
                Some(time) => self.elapsed += time,
                None => self.trusted = false,
            }
            self.last = sample;
        }
        Ok(())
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
    fn take(core: &mut Core, frequency: Frequency) -> Result<Self, LinkError> {
        let before = core.time_running();
        let cycles = core.word(DWT_CYCCNT)?;
        let after = core.time_running();
        let hertz = match frequency {
            Frequency::Hertz(hertz) => hertz,
            Frequency::Variable(address) => core.word(address)?,
        };
        Ok(Self { cycles, hertz, before, after, taken: Instant::now() })
    }

    /// `None` if the host's clock contradicts the counter.
    fn since(&self, last: &Self) -> Option<Duration> {
        let at_most = self.after.at_most.saturating_sub(last.before.at_most);
        // The firmware has set up its clock in between, so the cycles were of two lengths.
        if self.hertz != last.hertz || self.hertz == 0 {
            return Some(at_most);
        }
        let start = last.after.at_least + last.after.unseen + SLACK;
        let at_least = self.before.at_least.saturating_sub(start);
        let counted =
            Duration::from_secs(self.cycles.wrapping_sub(last.cycles).into()) / self.hertz;
        (at_least * 4 / 5..=at_most * 6 / 5 + SLACK).contains(&counted).then_some(counted)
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
        let time = sample(99_000, 101).since(&sample(u32::MAX - 999, 0));
        assert_eq!(time, Some(Duration::from_millis(100)));
    }

    #[test]
    fn a_counter_that_slept_or_was_cleared_is_not_believed() {
        assert_eq!(sample(10_000, 100).since(&sample(0, 0)), None);
        assert_eq!(sample(10_000, 100).since(&sample(500_000, 0)), None);
    }
}

//! The tests of halting, stepping, comparators and the reset.

use std::time::{Duration, Instant};

use probe_rs::Error;

use super::super::debug_unit::{DFSR, DebugUnit};
use super::{Options, Outcome, Seen, good_if};
use crate::target::cortex_m::link::{Access, CoreRegister, Status};
use crate::target::cortex_m::system::{
    CODE_END, DEMCR, EXCEPTION_NUMBER, FP_CTRL, FP_ENABLE, ICSR, PRIMASK, VC_CORERESET, mask_for,
};

const AIRCR: u32 = 0xe000_ed0c;
const SYSRESETREQ: u32 = 0x05fa_0004;
/// The bit of `DFSR` for a halt at a breakpoint.
const DFSR_BKPT: u32 = 2;
/// The number of the exception that would be taken next, in `ICSR`.
const VECTPENDING: u32 = 0x1ff << 12;
/// The three masks, without `CONTROL`.
const ANY_MASK: u32 = 0x00ff_ffff;
/// How long interrupts are held back at once, and the firmware then left alone.
const SLICE: Duration = Duration::from_millis(10);
const ATTEMPTS: usize = 25;
const HITS: usize = 21;

pub fn halt(unit: &mut DebugUnit, _: Options) -> Seen {
    let start = Instant::now();
    unit.halt()?;
    let took = start.elapsed();
    let (first, second) = (unit.register(CoreRegister::PC)?, unit.register(CoreRegister::PC)?);
    unit.run()?;
    good_if(first == second, format!("at {first:#010x}, after {took:.1?}"))
}

pub fn registers(unit: &mut DebugUnit, _: Options) -> Seen {
    const R12: CoreRegister = CoreRegister::General(12);
    unit.halt()?;
    let own = unit.register(R12)?;
    unit.set_register(R12, !own)?;
    let changed = unit.register(R12)?;
    unit.set_register(R12, own)?;
    let restored = unit.register(R12)?;
    unit.run()?;
    let details = format!("r12 read {own:#x}, {changed:#x} once inverted, and {restored:#x} again");
    good_if((changed, restored) == (!own, own), details)
}

/// Each comparator is set on the instruction before which the core stands, and must halt it there.
pub fn comparators(unit: &mut DebugUnit, _: Options) -> Seen {
    let units = unit.comparators();
    let reach = if units.reach_ram { "any address" } else { "the code region" };
    let mut working = 0;
    for slot in 0..units.count as u32 {
        unit.halt()?;
        let pc = unit.register(CoreRegister::PC)?;
        if pc >= CODE_END && !units.reach_ram {
            unit.run()?;
            let details = format!("{} for {reach}, and the firmware runs elsewhere", units.count);
            return Ok((Outcome::Untested, details));
        }
        // Addresses within the vector table take up the comparators before this one.
        let addresses: Vec<_> = (0..slot).map(|index| 2 * index).chain([pc]).collect();
        set_all(unit, &addresses, true)?;
        unit.port.write_word(DFSR, DFSR_BKPT)?;
        unit.run_masked(SLICE)?;
        let has_fired = unit.port.read_banked(DFSR)? & DFSR_BKPT != 0;
        working += usize::from(has_fired && unit.register(CoreRegister::PC)? == pc);
        set_all(unit, &addresses, false)?;
        unit.run()?;
    }
    let details = format!("{working} of {} halt the core; they reach {reach}", units.count);
    good_if(working == units.count && working > 0, details)
}

/// Waits for one of the firmware's own interrupts, since any other might have no handler.
pub fn step_under_interrupts(unit: &mut DebugUnit, _: Options) -> Seen {
    for _ in 0..ATTEMPTS {
        unit.halt()?;
        for wait in [Some(SLICE), None] {
            let masks = unit.register(CoreRegister::Masks)?;
            let status = unit.port.read_banked(ICSR)?;
            if status & VECTPENDING != 0 && status & EXCEPTION_NUMBER == 0 && masks & ANY_MASK == 0
            {
                let seen = step_past_pending(unit, masks)?;
                return unit.run().map(|()| seen);
            }
            wait.map(|limit| unit.run_masked(limit)).transpose()?;
        }
        unit.run()?;
        std::thread::sleep(SLICE);
    }
    Ok((Outcome::Untested, "no interrupt came while the firmware was in thread mode".into()))
}

/// The core is in thread mode, and would take an interrupt next.
fn step_past_pending(unit: &mut DebugUnit, masks: u32) -> Result<(Outcome, String), Error> {
    let steps_into_handler = |unit: &mut DebugUnit| {
        unit.mask(false)?;
        unit.step()?;
        Ok::<_, Error>(unit.register(CoreRegister::Xpsr)? & EXCEPTION_NUMBER != 0)
    };
    // The core's own mask is tried first, since the other test may use the interrupt up. It is
    // left out for the rare instruction that it would disturb.
    let pc = unit.register(CoreRegister::PC)?;
    let code = unit.port.read(pc, 4, Access::Exact)?.unwrap_or_default();
    let halfwords = code.as_chunks().0.first_chunk().map(|pair| pair.map(u16::from_le_bytes));
    if halfwords.is_some_and(|code| mask_for(code) == PRIMASK) {
        unit.set_register(CoreRegister::Masks, masks | PRIMASK)?;
        let has_leaked = steps_into_handler(unit)?;
        let masks = unit.register(CoreRegister::Masks)?;
        unit.set_register(CoreRegister::Masks, masks & !PRIMASK)?;
        if has_leaked {
            return good_if(false, "a pending interrupt entered a step, even under PRIMASK");
        }
    }
    Ok(if steps_into_handler(unit)? {
        (Outcome::Limited, "a pending interrupt entered a step; reqprobe then sets PRIMASK".into())
    } else {
        (Outcome::Good, "a pending interrupt stayed out of a step".into())
    })
}

/// Does all that a hit with one argument and one word does, wherever the core happens to be.
pub fn time_of_a_hit(unit: &mut DebugUnit, _: Options) -> Seen {
    let mut times = Vec::new();
    for _ in 0..HITS {
        unit.halt()?;
        unit.set_comparator(0, true)?;
        let start = Instant::now();
        unit.status()?;
        unit.register(CoreRegister::PC)?;
        unit.register(CoreRegister::General(0))?;
        let stack = unit.register(CoreRegister::SP)?;
        unit.port.read(stack.wrapping_sub(4), 4, Access::Exact)?;
        unit.set_comparator(0, false)?;
        unit.step()?;
        unit.register(CoreRegister::PC)?;
        unit.set_comparator(0, true)?;
        unit.run()?;
        times.push(start.elapsed());
        unit.set_comparator(0, false)?;
        std::thread::sleep(SLICE);
    }
    times.sort();
    let [least, median, most] = [0, HITS / 2, HITS - 1].map(|index| times[index]);
    good_if(true, format!("{median:.1?} in the median of {HITS}, from {least:.1?} to {most:.1?}"))
}

/// Resets the chip as its firmware would, without the care that probe-rs takes for each vendor.
pub fn reset(unit: &mut DebugUnit, options: Options) -> Seen {
    if !options.reset {
        return Ok((Outcome::Untested, "--reset allows it".into()));
    }
    let demcr = unit.port.read_banked(DEMCR)?;
    unit.set_comparator(0, true)?;
    unit.port.write_banked(DEMCR, demcr | VC_CORERESET)?;
    // The chip may be gone before it has answered.
    let _ = unit.port.write(AIRCR, &SYSRESETREQ.to_le_bytes());
    let (mut is_caught, mut is_seen) = (false, false);
    for _ in 0..ATTEMPTS {
        std::thread::sleep(SLICE);
        is_caught = unit.status()? == Status::Halted;
        is_seen |= unit.take_reset();
        if is_caught {
            break;
        }
    }
    let keeps_comparators = unit.port.read_banked(FP_CTRL)? & FP_ENABLE != 0;
    unit.halt()?;
    let pc = unit.register(CoreRegister::PC)?;
    unit.set_comparator(0, false)?;
    unit.port.write_banked(DEMCR, demcr & !VC_CORERESET)?;
    unit.run()?;
    unit.take_reset();
    match (is_seen, is_caught && keeps_comparators) {
        (false, _) => good_if(false, "the debug unit gave no sign of it"),
        (true, true) => good_if(true, format!("it is seen, and halts the core at {pc:#010x}")),
        (true, false) => Ok((
            Outcome::Limited,
            "it clears the debug unit, so verdicts are unknown after one".into(),
        )),
    }
}

fn set_all(unit: &mut DebugUnit, addresses: &[u32], set: bool) -> Result<(), Error> {
    addresses.iter().try_for_each(|&address| unit.set_comparator(address, set).map(drop))
}

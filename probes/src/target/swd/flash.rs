//! Programs firmware, and reads it back.

use std::path::Path;

use probe_rs::config::MemoryRegion;
use probe_rs::flashing::{
    self, DownloadOptions, ElfLoader, FlashLoader, ProgressEvent, ProgressOperation,
};

use super::debug_unit::DebugUnit;
use super::{SwdError, explain};
use crate::target::cortex_m::link::Access;
use crate::target::cortex_m::{Phase, Progress};

/// For an image in RAM, `vector_table` is where it is to be started from.
pub fn program(
    unit: &mut DebugUnit,
    path: &Path,
    vector_table: Option<u32>,
    report: &dyn Fn(Progress),
) -> Result<(), SwdError> {
    let phases = [Phase::Saving, Phase::Erasing, Phase::Programming, Phase::Verifying];
    let mut phases = phases.map(|phase| Progress { phase, done: 0, total: 0 });
    let index = |operation| match operation {
        ProgressOperation::Fill => 0,
        ProgressOperation::Erase => 1,
        ProgressOperation::Program => 2,
        ProgressOperation::Verify => 3,
    };
    let mut options = DownloadOptions::default();
    (options.verify, options.keep_unwritten_bytes) = (true, true);
    options.progress = flashing::FlashProgress::new(move |event| match event {
        ProgressEvent::AddProgressBar { operation, total } => {
            phases[index(operation)].total += total.unwrap_or(0);
        }
        ProgressEvent::Progress { operation, size, .. } => {
            phases[index(operation)].done += size;
            report(phases[index(operation)]);
        }
        _ => {}
    });
    let work = || -> Result<(), Box<dyn std::error::Error>> {
        let mut loader =
            flashing::build_loader(unit.session(), path, ElfLoader(Default::default()), None)?;
        if let Some(table) = vector_table {
            loader.set_vector_table_addr(table.into());
        }
        // What is to be kept is read first, and a chip that sleeps may give zeros for it.
        unit.halt()?;
        fill_erased_pages(unit, &mut loader)?;
        Ok(loader.commit(unit.session(), options)?)
    };
    work().map_err(|error| SwdError::Flash(explain(&*error)))
}

/// probe-rs reads whatever shares a sector with the firmware, and on some chips reading an erased
/// page is a bus error. So such pages are given to it as part of the firmware.
fn fill_erased_pages(
    unit: &mut DebugUnit,
    loader: &mut FlashLoader,
) -> Result<(), Box<dyn std::error::Error>> {
    let chip = unit.port.session.target().clone();
    let data = loader.data().map(|(start, bytes)| start..start + bytes.len() as u64);
    let data: Vec<_> = data.collect();
    for (index, part) in data.iter().enumerate() {
        // Any other memory may only be out of reach for now, and still hold data.
        let is_boot_flash = |region: &MemoryRegion| matches!(region, MemoryRegion::Nvm(it) if it.is_boot_memory() && it.range.contains(&part.start));
        let algorithms = chip.flash_algorithms.iter().filter(|it| it.pc_read.is_none());
        let fitting =
            algorithms.filter(|it| it.flash_properties.address_range.contains(&part.start));
        let Some(algorithm) = fitting.max_by_key(|it| it.default) else { continue };
        if !chip.memory_map.iter().any(is_boot_flash) {
            continue;
        }
        let flash = &algorithm.flash_properties;
        let sector_of = |address: u64| {
            let offset = address - flash.address_range.start;
            let kind = flash.sectors.iter().rfind(|kind| kind.address <= offset);
            let (first, size) = kind.map_or((offset, 1), |kind| (kind.address, kind.size.max(1)));
            let start = address - (offset - first) % size;
            start..start + size
        };
        let previous_end = index.checked_sub(1).map_or(0, |previous| data[previous].end);
        let next_start = data.get(index + 1).map_or(u64::MAX, |next| next.start);
        let first_sector = sector_of(part.start).start;
        // A gap between two parts in one sector is taken as the end of the first.
        let before =
            if previous_end > first_sector { part.start } else { first_sector }..part.start;
        for gap in [before, part.end..sector_of(part.end - 1).end.min(next_start)] {
            let mut start = gap.start;
            while start < gap.end {
                let end = gap.end.min((start + 1).next_multiple_of(flash.page_size.max(1).into()));
                if unit.port.read(start as u32, 1, Access::Exact)?.is_none() {
                    loader
                        .add_data(start, &vec![flash.erased_byte_value; (end - start) as usize])?;
                }
                start = end;
            }
        }
    }
    Ok(())
}

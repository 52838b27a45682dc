//! The options that `swd` and `remote` share.

use std::ops::Range;

use reqprobe_probes::target::cortex_m::Settings;

#[derive(clap::Args)]
pub(super) struct ChipOptions {
    /// The core's clock, such as 64MHz, for $time and `within` [default: SystemCoreClock]
    #[arg(long, value_name = "FREQUENCY", value_parser = frequency)]
    clock: Option<u32>,

    /// Let conditions follow pointers to these addresses, such as a peripheral's (repeatable)
    #[arg(long, value_name = "ADDRESS..END", value_parser = addresses)]
    readable: Vec<Range<u64>>,

    /// If the requirements need more comparators than there are, reset the chip for each share
    #[arg(long, conflicts_with = "tui")]
    pub passes: bool,
}

impl ChipOptions {
    pub(super) fn settings(&self) -> Settings {
        Settings { hertz: self.clock, readable: self.readable.clone() }
    }
}

/// Reads a range of addresses, whose end is left out unless `..=` comes before it.
fn addresses(text: &str) -> Result<Range<u64>, &'static str> {
    let number = |text: &str| {
        let digits = text.trim().to_lowercase().replace('_', "");
        u64::from_str_radix(digits.strip_prefix("0x")?, 16).ok()
    };
    let range = text.split_once("..").and_then(|(start, end)| match end.strip_prefix('=') {
        Some(last) => Some(number(start)?..number(last)?.saturating_add(1)),
        None => Some(number(start)?..number(end)?),
    });
    match range.ok_or("write it as 0x40004400..0x40004800")? {
        range if range.is_empty() => Err("its end must come after its start"),
        range if range.end > 1 << 32 => Err("a chip's addresses end at 0x100000000"),
        range => Ok(range),
    }
}

/// Reads a frequency with its unit, in hertz.
pub(super) fn frequency(text: &str) -> Result<u32, &'static str> {
    let text = text.trim().to_lowercase();
    let units = [("ghz", 1e9), ("mhz", 1e6), ("khz", 1e3), ("hz", 1.0)];
    let hertz = units.into_iter().find_map(|(unit, factor)| {
        Some(text.strip_suffix(unit)?.trim().parse::<f64>().ok()? * factor)
    });
    let hertz = hertz.filter(|hertz| (1e3..=4e9).contains(hertz));
    hertz.map(|hertz| hertz.round() as u32).ok_or("write it as 500kHz or 64MHz, from 1kHz to 4GHz")
}

#[test]
fn a_frequency_needs_its_unit() {
    assert_eq!(frequency("12.5 MHz"), Ok(12_500_000));
    assert_eq!(frequency("32768hz"), Ok(32_768));
    assert!(["64", "0MHz", "NaNHz", "-1MHz", ""].iter().all(|text| frequency(text).is_err()));
}

#[test]
fn a_range_of_addresses_is_hexadecimal_and_not_empty() {
    assert_eq!(addresses("0x4000_0000..0X40000400"), Ok(0x4000_0000..0x4000_0400));
    assert_eq!(addresses("0xE0000000 ..= 0xffffffff"), Ok(0xe000_0000..1 << 32));
    let wrong =
        ["0x10", "40000000..40000400", "0x20..0x10", "0x10..0x10", "0x0..0x100000001", ".."];
    assert!(wrong.iter().all(|text| addresses(text).is_err()));
}

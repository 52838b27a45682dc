//! A workbook's number as its format shows it (ECMA-376, part 1, 18.8.30 and 18.8.31).

use std::time::{Duration, UNIX_EPOCH};

/// The formats that a workbook uses without stating them, as far as they change what a number means.
pub(super) const BUILT_IN: [(usize, &str); 18] = [
    (1, "0"),
    (2, "0.00"),
    (3, "#,##0"),
    (4, "#,##0.00"),
    (9, "0%"),
    (10, "0.00%"),
    (14, "yyyy"),
    (15, "yyyy"),
    (16, "d"),
    (17, "yyyy"),
    (18, "h:mm"),
    (19, "h:mm:ss"),
    (20, "h:mm"),
    (21, "h:mm:ss"),
    (22, "yyyy h:mm"),
    (45, "mm:ss"),
    (46, "[h]:mm:ss"),
    (47, "mm:ss"),
];
/// The day of 1970-01-01 in each of the two ways to count days.
pub(super) const EPOCH_FROM_1900: f64 = 25569.0;
pub(super) const EPOCH_FROM_1904: f64 = 24107.0;

/// Dates and times are written as in ISO 8601, and thousands are not parted. An unknown format shows all the digits.
pub(super) fn formatted(value: f64, format: &str, epoch: f64) -> String {
    // Excel keeps 17 digits and shows 15, so that 1.1 + 0.1 is 1.2.
    let plain = |value: f64| format!("{value:.14e}").parse().unwrap_or(value).to_string();
    let ([before, after], codes) = take_apart(format);
    let value = if codes.contains('%') { value * 100.0 } else { value };
    let zeros: String = codes.chars().filter(|it| matches!(it, '0' | '.')).collect();
    let (width, decimals) = (zeros.len(), zeros.split('.').nth(1).map_or(0, str::len));
    let is_fixed = codes.chars().all(|it| "0#.,%".contains(it))
        && (1..30).contains(&width)
        && !codes.trim_end_matches('%').ends_with(['#', ',']);
    match time(value, &codes, epoch) {
        Some(time) => time,
        None if is_fixed => format!("{before}{value:0width$.decimals$}{after}"),
        None => format!("{before}{}{after}", plain(value)),
    }
}

/// The texts before and after the number in the format's first section, and its codes in lower case.
fn take_apart(format: &str) -> ([String; 2], String) {
    let (mut texts, mut codes) = ([String::new(), String::new()], String::new());
    let format = format.replace("General", "#");
    let mut characters = format.chars();
    while let Some(character) = characters.next().filter(|it| *it != ';') {
        let text = &mut texts[usize::from(!codes.is_empty())];
        match character {
            '"' => text.extend(characters.by_ref().take_while(|it| *it != '"')),
            '\\' => text.extend(characters.next()),
            '_' | '*' => drop(characters.next()),
            '[' => {
                let within: String = characters.by_ref().take_while(|it| *it != ']').collect();
                text.extend(within.strip_prefix('$').and_then(|it| it.split('-').next()));
                codes.extend(matches!(&*within, "h" | "hh").then_some('h'));
            }
            '%' => [text, &mut codes].into_iter().for_each(|it| it.push('%')),
            '-' | ' ' | '$' | '€' | '£' | '¥' | '°' | '(' | ')' => text.push(character),
            '@' => {}
            _ => codes.extend(character.to_lowercase()),
        }
    }
    (texts, codes)
}

fn time(days: f64, codes: &str, epoch: f64) -> Option<String> {
    let (has_date, has_time) = (codes.contains(['y', 'd']), codes.contains(['h', 's']));
    let seconds = ((days - if has_date { epoch } else { 0.0 }) * 86_400.0).round();
    // The last second that has a year of four digits.
    let seconds = (0.0..253_402_300_800.0).contains(&seconds).then_some(seconds as u64)?;
    let date =
        humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(seconds)).to_string();
    match (has_date, has_time) {
        (true, true) => Some(date.replace('T', " ").replace('Z', "")),
        (true, false) => Some(date[..10].to_owned()),
        (false, true) => Some(format!("{:02}{}", seconds / 3600, &date[13..19])),
        (false, false) => None,
    }
}

#[test]
fn a_number_keeps_what_its_format_means() {
    for (value, format, shown) in [
        (0.05, "0%", "5%"),
        (0.0526, "0.0%", "5.3%"),
        (45717.0, "dd/mm/yyyy", "2025-03-01"),
        (45717.5, "d-mmm h:mm", "2025-03-01 12:00:00"),
        (90.0 / 86_400.0, "mm:ss", "00:01:30"),
        (1.5, "[h]:mm", "36:00:00"),
        (5.0, "[$€-407] #,##0.00;[Red]-0", "€ 5.00"),
        (2.5, "General\" ms\"", "2.5 ms"),
        (1.25, "0.0#", "1.25"),
        (12345.0, "0.00E+00", "12345"),
        (7.0, "\"R-\"000", "R-007"),
        (1.1 + 0.1, "", "1.2"),
    ] {
        assert_eq!(formatted(value, format, EPOCH_FROM_1900), shown, "{format}");
    }
}

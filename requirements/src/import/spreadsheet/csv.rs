//! A table in text, with any of the usual separators.

use std::path::Path;

use super::columns::Columns;
use super::{Row, Sheet};
use crate::import::error::{ImportError, place};
use crate::import::rich::Prose;
use crate::import::{Options, text};

const SEPARATORS: [u8; 4] = *b",;\t|";
/// Enough to hold the header.
const SAMPLE_ROWS: usize = 200;

/// What a row's cells do not show.
struct Record {
    /// With its empty cells.
    width: usize,
    has_open_quote: bool,
}

/// The separator is the one with which the header makes most sense.
pub(super) fn read(path: &Path, options: &Options) -> Result<Sheet, ImportError> {
    let mut text = text::read(path, options.encoding.as_deref())?;
    let ends_in_a_row = !text.ends_with(['\n', '\r']);
    // A quote that is still open at the end then takes in a line break, like any other.
    text.push('\n');
    let sense = |separator: &u8| {
        let (sheet, _) = parse(&text, *separator, SAMPLE_ROWS);
        let cells: usize = sheet.rows.iter().map(|row| row.cells.len()).sum();
        match Columns::find(&sheet, options) {
            Ok(columns) => (usize::MAX, sheet.rows[columns.header].cells.len()),
            Err(unclear) => (unclear.recognised, cells),
        }
    };
    let separator = SEPARATORS.into_iter().rev().max_by_key(sense).unwrap_or(b',');
    let (sheet, records) = parse(&text, separator, usize::MAX);
    let Ok(Columns { header, .. }) = Columns::find(&sheet, options) else { return Ok(sheet) };
    let width = records[header].width;
    let others_are_full =
        records[header..records.len() - 1].iter().all(|record| record.width >= width);
    for (at, (row, record)) in sheet.rows.iter().zip(&records).enumerate().skip(header) {
        let reason = if record.has_open_quote {
            "a quote in this row is never closed: the file is truncated, or a quote within a cell is not doubled".to_owned()
        } else if row.cells.last().is_some_and(|(column, _)| *column >= width) {
            format!(
                "this row has more cells than the header: a text that holds `{}` needs quotes",
                char::from(separator).escape_default()
            )
        } else if at + 1 == records.len()
            && ends_in_a_row
            && others_are_full
            && record.width < width
        {
            "the file is truncated: this row has fewer cells than the others, and no line break"
                .to_owned()
        } else {
            continue;
        };
        return Err(ImportError::Malformed { place: place(path, row.number), reason });
    }
    Ok(sheet)
}

fn parse(text: &str, separator: u8, max_rows: usize) -> (Sheet, Vec<Record>) {
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let (mut sheet, mut records) = (Sheet::default(), Vec::new());
    let (mut record, mut start, mut line) = (csv::StringRecord::new(), 0, 1);
    // Reading fails only on bytes that are no text and on rows of unequal length, and neither applies.
    while records.len() < max_rows && reader.read_record(&mut record).unwrap_or(false) {
        let end = reader.position().byte() as usize;
        let written = &text[start..end];
        let number = line
            + written[..written.len() - written.trim_start_matches(['\r', '\n']).len()]
                .matches('\n')
                .count();
        (start, line) = (end, line + written.matches('\n').count());
        let cells = record.iter().map(Prose::plain).enumerate().filter(|(_, cell)| cell.has_words);
        let cells: Vec<_> = cells.map(|(column, cell)| (column, cell.into())).collect();
        if !cells.is_empty() {
            let has_open_quote =
                record.as_slice().contains('\n') && written.matches('"').count() % 2 == 1;
            sheet.rows.push(Row { number, cells });
            records.push(Record { width: record.len(), has_open_quote });
        }
    }
    (sheet, records)
}

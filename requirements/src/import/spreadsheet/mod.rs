//! Tables of requirements, in CSV files and Excel workbooks.

mod columns;
mod csv;
mod number;
mod xlsx;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::rc::Rc;

use indexmap::IndexSet;

use super::archive::Archive;
use super::error::{ImportError, place};
use super::relation::letters;
use super::rich::Prose;
use super::{Import, Item, Options};
use crate::{Diagnostic, Place};
use columns::{Columns, Unclear};
pub(super) use xlsx::is_workbook;

/// What people write in a cell to say that a requirement has no parent, as [`letters`].
const NO_PARENT: [&str; 4] = ["", "na", "none", "tbd"];
const ERRORS: [&str; 7] = ["#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#N/A"];

/// A table, without its empty rows and cells.
#[derive(Default)]
struct Sheet {
    /// Empty for a CSV file.
    name: String,
    rows: Vec<Row>,
    /// The last row of each range of merged cells, by its column and its first row.
    merged: BTreeMap<(usize, usize), usize>,
}

struct Row {
    /// As a spreadsheet shows it, or the line in a CSV file.
    number: usize,
    /// Each with its column, from left to right.
    cells: Vec<(usize, Rc<Prose>)>,
}

impl Row {
    fn cell(&self, column: usize) -> Option<&Prose> {
        let at = self.cells.binary_search_by_key(&column, |(column, _)| *column).ok()?;
        Some(&self.cells[at].1)
    }
}

impl Sheet {
    /// The row above `row` whose cell in `column` is merged with its own.
    fn merged_with(&self, row: &Row, column: usize) -> Option<&Row> {
        let (&(_, top), &bottom) =
            self.merged.range((column, 0)..(column, row.number)).next_back()?;
        let at = self.rows.binary_search_by_key(&top, |row| row.number).ok()?;
        (row.number <= bottom).then(|| &self.rows[at])
    }

    /// A sheet is written as if its workbook were a folder.
    fn place(&self, file: &Path, row: usize) -> Place {
        place(&if self.name.is_empty() { file.to_owned() } else { file.join(&self.name) }, row)
    }
}

/// A requirement as one or more rows state it.
struct Entry {
    id: String,
    title: String,
    text: String,
    parents: String,
    row: usize,
}

pub(super) fn read_csv(import: &mut Import, options: &Options) -> Result<(), ImportError> {
    let sheet = csv::read(&import.path, options)?;
    read(import, &[sheet], options)
}

pub(super) fn read_xlsx(
    import: &mut Import,
    archive: Archive,
    options: &Options,
) -> Result<(), ImportError> {
    let sheets = xlsx::read(archive, options, &mut import.notes)?;
    read(import, &sheets, options)
}

fn read(import: &mut Import, sheets: &[Sheet], options: &Options) -> Result<(), ImportError> {
    let (mut tables, mut others) = (Vec::new(), Vec::new());
    for sheet in sheets {
        match Columns::find(sheet, options) {
            Ok(columns) => tables.push((sheet, entries(import, sheet, &columns))),
            // A cover page or a list of changes lacks the columns, but doubt about them is never passed over.
            Err(unclear) if unclear.is_ambiguous || !options.sheets.is_empty() => {
                return Err(unclear.error(&import.path, sheet));
            }
            Err(unclear) => others.push((sheet, unclear)),
        }
    }
    if tables.is_empty() {
        let likeliest = others
            .into_iter()
            .rev()
            .max_by_key(|(sheet, unclear)| (unclear.recognised, sheet.rows.len()));
        let (sheet, unclear) =
            likeliest.map_or((None, Unclear::default()), |(sheet, unclear)| (Some(sheet), unclear));
        return Err(unclear.error(&import.path, sheet.unwrap_or(&Sheet::default())));
    }
    for (sheet, unclear) in others.iter().filter(|(sheet, _)| !sheet.rows.is_empty()) {
        import.notes.push(format!("the sheet `{}` is left out: {}", sheet.name, unclear.reason));
    }
    add_items(import, &tables);
    Ok(())
}

fn add_items(import: &mut Import, tables: &[(&Sheet, Vec<Entry>)]) {
    let mut sheets_with = HashMap::<&str, IndexSet<&str>>::new();
    for (sheet, entries) in tables {
        for entry in entries {
            sheets_with.entry(&entry.id).or_default().insert(&sheet.name);
        }
    }
    let mut ambiguous = None;
    for (sheet, entries) in tables {
        for entry in entries {
            // An id that an earlier sheet has too is told from that by the name of its own.
            let is_first = sheets_with[entry.id.as_str()][0] == sheet.name;
            let element =
                if is_first { entry.id.clone() } else { format!("{}-{}", sheet.name, entry.id) };
            let title = Some(Prose::plain(&entry.title)).filter(|title| title.has_words);
            let parents = parents(&entry.parents, |id| sheets_with.contains_key(id));
            let repeated =
                parents.iter().find(|id| sheets_with.get(*id).is_some_and(|it| it.len() > 1));
            ambiguous = ambiguous.or(repeated.map(|&id| (id, sheet, entry.row)));
            import.items.push(Item {
                context: sheet.name.clone(),
                parents: parents.into_iter().map(str::to_owned).collect(),
                ..Item::named(&element, title, &Prose::plain(&entry.text))
            });
        }
    }
    import.warnings.extend(ambiguous.map(|(id, sheet, row)| {
        let sheets = &sheets_with[id];
        let message = format!(
            "several sheets have the parent `{id}`; it and any other such id mean the first, `{}`",
            sheets[0]
        );
        let warning = Diagnostic::warning(message).at_place(sheet.place(&import.path, row));
        warning.help(format!("for another, write its sheet before it: `{}-{id}`", sheets[1]))
    }));
}

fn entries(import: &mut Import, sheet: &Sheet, columns: &Columns) -> Vec<Entry> {
    let (mut entries, mut nameless, mut headings) = (Vec::<Entry>::new(), Vec::new(), 0);
    let header = &sheet.rows[columns.header];
    let rows = &sheet.rows[columns.header + 1..];
    let by_serial: HashMap<_, _> = (rows.iter())
        .filter_map(|row| Some((&row.cell(columns.serial?)?.text, &row.cell(columns.id)?.text)))
        .collect();
    for row in rows {
        let own = |column: Option<usize>| row.cell(column?).map(|cell| cell.text.as_str());
        let shared = |column: Option<usize>| {
            own(column).or_else(|| Some(&sheet.merged_with(row, column?)?.cell(column?)?.text))
        };
        let [title, text, parents] = [columns.title, columns.text, columns.parents];
        let continued = sheet
            .merged_with(row, columns.id)
            .and_then(|top| entries.last_mut().filter(|last| last.row == top.number));
        match (own(Some(columns.id)), continued) {
            // A long table may repeat its header on each page.
            (Some(_), _)
                if [Some(columns.id), text.or(title)]
                    .iter()
                    .flatten()
                    .all(|&it| row.cell(it) == header.cell(it)) => {}
            (Some(_), _) if shared(title).or(shared(text)).is_none() => headings += 1,
            (Some(id), _) => {
                let [title, text, parents] =
                    [title, text, parents].map(|it| shared(it).unwrap_or_default().to_owned());
                let parents = by_serial.get(&parents).map_or(parents, |&id| id.clone());
                if let Some(error) = [id, &title, &text].iter().find(|it| ERRORS.contains(it)) {
                    let warning =
                        Diagnostic::warning(format!("a formula in this row gave `{error}`"));
                    let warning = warning.at_place(sheet.place(&import.path, row.number));
                    import.warnings.push(warning.help("mend it, and import again"));
                }
                entries.push(Entry { id: id.to_owned(), title, text, parents, row: row.number });
            }
            (None, Some(entry)) => {
                entry.title.extend(own(title).map(|more| format!(" {more}")));
                entry.text.extend(own(text).map(|more| format!(" {more}")));
                entry.parents.extend(own(parents).map(|more| format!(", {more}")));
            }
            (None, None) if own(text.or(title)).is_some() => nameless.push(row.number),
            (None, None) => headings += 1,
        }
    }
    if let [first, others @ ..] = &nameless[..] {
        let like =
            if others.is_empty() { String::new() } else { format!(", like {} more", others.len()) };
        let warning =
            Diagnostic::warning(format!("this row has a text but no id, and is left out{like}"));
        import.warnings.push(
            warning
                .at_place(sheet.place(&import.path, *first))
                .help("give it an id if it is a requirement"),
        );
    }
    let lead = if sheet.name.is_empty() { String::new() } else { format!("in `{}`, ", sheet.name) };
    import.notes.push(format!("{lead}{}", columns.describe(header)));
    import.notes.extend(
        (headings > 0)
            .then(|| format!("{lead}rows without text, such as headings, left out: {headings}")),
    );
    entries
}

/// The ids in a cell. Spaces and line breaks part them too, unless they are within one such as `SYS 4`.
fn parents(cell: &str, is_known: impl Fn(&str) -> bool) -> Vec<&str> {
    let is_id = |word: &str| is_known(word) || word.contains(char::is_numeric);
    let pieces = cell.split([',', ';', '|']).map(str::trim);
    let ids = pieces.flat_map(|piece| match !is_known(piece) && piece.split(' ').all(is_id) {
        true => piece.split(' ').collect(),
        false => vec![piece],
    });
    // A program that takes a column with gaps for real numbers writes `12.0` for the id `12`.
    let ids = ids.map(|id| {
        id.strip_suffix(".0").filter(|whole| !is_known(id) && is_known(whole)).unwrap_or(id)
    });
    ids.filter(|id| is_known(id) || !NO_PARENT.contains(&letters(id).as_str())).collect()
}

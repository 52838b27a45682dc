//! Finds a table's header, and the columns that hold the parts of a requirement.

use std::path::Path;
use std::rc::Rc;

use super::{Row, Sheet};
use crate::import::error::ImportError;
use crate::import::relation::letters;
use crate::import::rich::Prose;
use crate::import::{Options, text};

/// How many rows that are not empty may stand above the header.
const MAX_PREAMBLE: usize = 100;

/// One part of a requirement.
struct Part {
    what: &'static str,
    option: &'static str,
    /// The usual names of its column as [`letters`], in ranks from the surest down. `*id` is any name whose last word is `ID`.
    names: &'static [&'static str],
}

const ID: Part = Part {
    what: "id",
    option: "--id-column",
    names: &[
        "reqid requirementid requirementsid reqno requirementno reqnumber requirementnumber reqref anforderungsid",
        "id identifier uid puid iepuid objectidentifier reqifforeignid kennung identifiant",
        "key issuekey",
        "*id",
        "no nr number num ref reference req tag code",
    ],
};
const TEXT: Part = Part {
    what: "text",
    option: "--text-column",
    names: &[
        "requirementtext reqtext requirementdescription reqdescription requirementstatement objecttext primarytext reqiftext anforderungstext",
        "description text statement content beschreibung texte",
        "requirement requirements anforderung exigence",
    ],
};
const TITLE: Part = Part {
    what: "title",
    option: "--title-column",
    names: &[
        "title requirementtitle reqtitle requirementname reqname reqifname titel titre",
        "name summary heading objectheading shortdescription",
        "requirement anforderung exigence",
    ],
};
const PARENTS: Part = Part {
    what: "parents",
    option: "--parent-column",
    names: &[
        "parent parents parentid parentids parentreq parentreqid parentrequirement parentrequirements parentrequirementid parentkey",
        "derivedfrom derivesfrom tracesto traceto tracedto satisfies refines upstream übergeordnet",
    ],
};

pub(super) struct Columns {
    /// The header's position among the rows.
    pub header: usize,
    pub id: usize,
    pub title: Option<usize>,
    pub text: Option<usize>,
    pub parents: Option<usize>,
    /// Jira names a parent by this number, and not by its key.
    pub serial: Option<usize>,
}

/// Why the columns cannot be told.
#[derive(Default)]
pub(super) struct Unclear {
    pub reason: String,
    option: &'static str,
    /// Whether it is a table of requirements, in which several columns could hold one part.
    pub is_ambiguous: bool,
    /// The position of the likeliest header, and how many parts have a column there.
    header: usize,
    pub recognised: usize,
}

impl Columns {
    /// The header is the first row that names the id, and the text or the title.
    pub(super) fn find(sheet: &Sheet, options: &Options) -> Result<Self, Unclear> {
        let mut likeliest = Unclear::default();
        let likeness = |it: &Unclear| {
            (it.recognised, sheet.rows.get(it.header).map_or(0, |row| row.cells.len()))
        };
        for (header, row) in sheet.rows.iter().enumerate().take(MAX_PREAMBLE + 1) {
            match Self::in_row(header, row, options) {
                Err(unclear) if !unclear.is_ambiguous => {
                    if header == 0 || likeness(&unclear) > likeness(&likeliest) {
                        likeliest = unclear;
                    }
                }
                found => return found,
            }
        }
        Err(likeliest)
    }

    fn in_row(header: usize, row: &Row, options: &Options) -> Result<Self, Unclear> {
        let asked = [
            &options.parent_columns,
            &options.text_attributes,
            &options.title_columns,
            &options.id_columns,
        ];
        let parts = [PARENTS, TEXT, TITLE, ID];
        let is_asked = |name: &str| asked.iter().copied().flatten().any(|it| is_named(name, it));
        let mut free: Vec<_> =
            row.cells.iter().map(|(column, cell)| (*column, cell.text.as_str())).collect();
        let mut found = [0, 1, 2, 3].map(|at| {
            let named = asked[at].iter().map(|asked| columns(&free, |name| is_named(name, asked)));
            let usual = parts[at]
                .names
                .iter()
                .map(|rank| columns(&free, |name| !is_asked(name) && is_usual(name, rank)));
            let found = named
                .chain(usual.filter(|_| asked[at].is_empty()))
                .find(|it| !it.is_empty())
                .unwrap_or_default();
            free.retain(|(column, _)| !found.contains(column));
            found
        });
        // Beside a title and a description, a column `Requirement` may well hold the text that counts.
        let is_vague =
            |&column: &usize| row.cell(column).is_some_and(|it| is_usual(&it.text, TEXT.names[1]));
        if asked[1].is_empty() && found[1].iter().any(is_vague) {
            found[1].extend(columns(&free, |name| is_usual(name, TEXT.names[2])));
        }
        let serial = columns(&free, |name| is_usual(name, "issueid")).pop();
        let recognised = found.iter().filter(|columns| !columns.is_empty()).count();
        let unclear = |at: usize, reason, is_ambiguous| Unclear {
            reason,
            option: parts[at].option,
            is_ambiguous,
            header,
            recognised,
        };
        if let Some(at) = (0..4).rfind(|&at| found[at].is_empty() && !asked[at].is_empty()) {
            return Err(unclear(at, format!("no column is named `{}`", asked[at][0]), false));
        }
        let [parents, text, title, id] = found.each_ref().map(|columns| columns.first().copied());
        let Some(id) = id.filter(|_| text.or(title).is_some()) else {
            let at = if id.is_none() { 3 } else { 1 };
            return Err(unclear(
                at,
                format!("no column clearly holds the {}", parts[at].what),
                false,
            ));
        };
        match (0..4).rfind(|&at| found[at].len() > 1) {
            Some(at) => {
                let names = Vec::from_iter(
                    found[at].iter().filter_map(|&it| Some(row.cell(it)?.text.as_str())),
                );
                Err(unclear(
                    at,
                    format!("each of `{}` could hold the {}", names.join("`, `"), parts[at].what),
                    true,
                ))
            }
            None => Ok(Self { header, id, title, text, parents, serial }),
        }
    }

    /// Says which column was taken for each part.
    pub(super) fn describe(&self, header: &Row) -> String {
        let parts =
            [(ID, Some(self.id)), (TITLE, self.title), (TEXT, self.text), (PARENTS, self.parents)];
        let told = parts.iter().filter_map(|(part, column)| {
            Some(format!("the {} from `{}`", part.what, header.cell((*column)?)?.text))
        });
        let mut note = format!("taken: {}", told.collect::<Vec<_>>().join(", "));
        if self.text.is_none() {
            note += &format!("; {} names the text", TEXT.option);
        }
        note
    }
}

fn columns(header: &[(usize, &str)], fits: impl Fn(&str) -> bool) -> Vec<usize> {
    header.iter().filter(|(_, name)| fits(name)).map(|(column, _)| *column).collect()
}

fn is_named(name: &str, asked: &str) -> bool {
    text::one_line(asked).to_lowercase() == name.to_lowercase()
}

fn is_usual(name: &str, rank: &str) -> bool {
    if rank == "*id" {
        // `SRS ID` is an id, but `Valid` is none, and `Test ID` is that of something else.
        let name = name.to_lowercase();
        let is_other =
            ["test", "parent", "child", "doc", "tc"].iter().any(|word| name.starts_with(word));
        return !is_other
            && name.len() < 30
            && [" id", "-id", "_id"].iter().any(|end| name.ends_with(end));
    }
    // A unit or a hint may follow in brackets, and `#` stands for a number.
    let name = letters(&name.split(['(', '[']).next().unwrap_or_default().replace('#', "no"));
    rank.split(' ').any(|usual| usual == name)
}

impl Unclear {
    /// With each column of the likeliest header, and the first value below it.
    pub(super) fn error(self, file: &Path, sheet: &Sheet) -> ImportError {
        let Some([header, below @ ..]) = sheet.rows.get(self.header..) else {
            return ImportError::WrongFormat { path: file.to_owned(), found: "it is empty".into() };
        };
        let describe = |(column, name): &(usize, Rc<Prose>)| {
            let sample = below.iter().take(MAX_PREAMBLE).find_map(|row| row.cell(*column));
            format!("{:.60}: {:.60}", name.text, sample.map_or("(empty)", |cell| &cell.text))
        };
        let columns = header.cells.iter().take(100).map(describe).collect();
        ImportError::Columns {
            place: sheet.place(file, header.number),
            reason: self.reason,
            option: self.option,
            columns,
        }
    }
}

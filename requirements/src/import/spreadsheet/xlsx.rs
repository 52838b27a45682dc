//! The sheets of an Excel workbook (ECMA-376), with each cell as it is shown.
//!
//! Libraries for this format give a cell's characters without their looks, which would make `216` of 2¹⁶
//! and keep what is struck out.

use std::collections::HashMap;
use std::rc::Rc;

use roxmltree::Node;

use super::number::{BUILT_IN, EPOCH_FROM_1900, EPOCH_FROM_1904, formatted};
use super::{Row, Sheet};
use crate::import::Options;
use crate::import::archive::Archive;
use crate::import::error::ImportError;
use crate::import::rich::{Prose, Writer};
use crate::import::xml::{XmlFile, child, children};

const WORKBOOK: &str = "xl/workbook.xml";
const RELATIONSHIPS: &str = "xl/_rels/workbook.xml.rels";
/// Of the parts that are unpacked. Many cells may share one text, so it is the limit of what they show too.
const MAX_BYTES: usize = 256 << 20;

pub(in crate::import) fn is_workbook(archive: &Archive) -> bool {
    archive.names().any(|name| name.eq_ignore_ascii_case(WORKBOOK))
}

/// The sheets that `options` name, or else those that are not hidden.
pub(super) fn read(
    mut archive: Archive,
    options: &Options,
    notes: &mut Vec<String>,
) -> Result<Vec<Sheet>, ImportError> {
    archive.limit = MAX_BYTES as u64;
    let (workbook, relationships) = (archive.xml(WORKBOOK)?, archive.xml(RELATIONSHIPS)?);
    let (workbook, relationships) = (workbook.parse()?, relationships.parse()?);
    let member = |node: Node| {
        let target = node.attribute("Target").unwrap_or_default();
        target.strip_prefix('/').map_or_else(|| format!("xl/{target}"), str::to_owned)
    };
    let parts = || children(relationships.root_element(), "Relationship");
    let mut part = |kind: &str| {
        let found = parts().find(|it| it.attribute("Type").is_some_and(|own| own.ends_with(kind)));
        found.map(|it| archive.xml(&member(it))).transpose()
    };
    let epoch = match child(workbook.root_element(), "workbookPr")
        .and_then(|it| it.attribute("date1904"))
    {
        Some("1" | "true") => EPOCH_FROM_1904,
        _ => EPOCH_FROM_1900,
    };
    let mut cells = Cells { epoch, ..Cells::default() };
    part("/styles")?.map(|file| cells.read_styles(&file)).transpose()?;
    part("/sharedStrings")?.map(|file| cells.read_strings(&file)).transpose()?;

    let listed: Vec<_> = child(workbook.root_element(), "sheets")
        .into_iter()
        .flat_map(|it| children(it, "sheet"))
        .collect();
    let name = |sheet: Node| crate::import::one_line(sheet.attribute("name").unwrap_or_default());
    let is_named =
        |sheet: Node, asked: &str| name(sheet).to_lowercase() == asked.trim().to_lowercase();
    if let Some(asked) =
        options.sheets.iter().find(|asked| !listed.iter().any(|&it| is_named(it, asked)))
    {
        return Err(ImportError::Unknown {
            what: "sheet",
            name: asked.clone(),
            known: listed.into_iter().map(name).collect(),
        });
    }
    let members: HashMap<_, _> = parts().map(|it| (it.attribute("Id"), member(it))).collect();
    let mut sheets = Vec::new();
    for sheet in listed {
        if options.sheets.is_empty() && sheet.attribute("state").is_some_and(|it| it != "visible") {
            notes.push(format!(
                "the sheet `{}` is hidden, and left out; --sheet chooses it",
                name(sheet)
            ));
        } else if options.sheets.is_empty()
            || options.sheets.iter().any(|asked| is_named(sheet, asked))
        {
            let id = sheet.attributes().find(|it| it.name() == "id").map(|it| it.value());
            let file = archive.xml(members.get(&id).map_or("", String::as_str))?;
            sheets.push(Sheet { name: name(sheet), ..cells.read_sheet(&file)? });
        }
    }
    Ok(sheets)
}

/// Text in one font.
struct Run {
    text: String,
    /// `None` where the cell's own font applies.
    look: Option<Look>,
}

/// What a font means.
#[derive(Clone, Copy, Default, PartialEq)]
struct Look {
    /// The HTML tag that says the same.
    tag: &'static str,
    is_symbol: bool,
}

#[derive(Clone, Default)]
struct Style {
    look: Look,
    /// The format of a number, such as `"REQ-"000`.
    format: Rc<str>,
}

/// What cells refer to by number.
#[derive(Default)]
struct Cells {
    styles: Vec<Style>,
    strings: Vec<Vec<Run>>,
    shown_bytes: usize,
    /// The number of the day 1970-01-01.
    epoch: f64,
}

impl Cells {
    fn read_styles(&mut self, file: &XmlFile) -> Result<(), ImportError> {
        let document = file.parse()?;
        let list = |list, item| {
            child(document.root_element(), list).into_iter().flat_map(move |it| children(it, item))
        };
        let fonts: Vec<_> = list("fonts", "font").map(look).collect();
        let formats = list("numFmts", "numFmt")
            .filter_map(|it| Some((number(it, "numFmtId")?, it.attribute("formatCode")?)));
        let formats: HashMap<_, Rc<str>> =
            BUILT_IN.into_iter().chain(formats).map(|(id, code)| (id, code.into())).collect();
        let style = |node| Style {
            look: number(node, "fontId").and_then(|id| fonts.get(id).copied()).unwrap_or_default(),
            format: number(node, "numFmtId")
                .and_then(|id| formats.get(&id).cloned())
                .unwrap_or_default(),
        };
        self.styles = list("cellXfs", "xf").map(style).collect();
        Ok(())
    }

    fn read_strings(&mut self, file: &XmlFile) -> Result<(), ImportError> {
        self.strings = children(file.parse()?.root_element(), "si").map(runs).collect();
        Ok(())
    }

    fn read_sheet(&mut self, file: &XmlFile) -> Result<Sheet, ImportError> {
        let document = file.parse()?;
        let list = |list, item| {
            child(document.root_element(), list).into_iter().flat_map(move |it| children(it, item))
        };
        let (mut sheet, mut row_number) = (Sheet::default(), 0_usize);
        for row in list("sheetData", "row") {
            // A row or a cell without a position follows the one before it.
            row_number = number(row, "r").unwrap_or(row_number.saturating_add(1));
            let (mut cells, mut column) = (Vec::new(), 0);
            for cell in children(row, "c") {
                column =
                    cell.attribute("r").and_then(position).map_or(column + 1, |(column, _)| column);
                let shown = self
                    .shown(cell)
                    .map_err(|reason| ImportError::Malformed { place: file.place(cell), reason })?;
                cells.extend(shown.has_words.then(|| (column, shown.into())));
            }
            cells.sort_by_key(|(column, _)| *column);
            sheet.rows.extend((!cells.is_empty()).then_some(Row { number: row_number, cells }));
        }
        sheet.rows.sort_by_key(|row| row.number);
        for (first, last) in
            list("mergeCells", "mergeCell").filter_map(|it| it.attribute("ref")?.split_once(':'))
        {
            sheet.merged.extend(position(first).zip(position(last).map(|(_, row)| row)));
        }
        Ok(sheet)
    }

    fn shown(&mut self, cell: Node) -> Result<Prose, String> {
        let style = number(cell, "s")
            .or(Some(0))
            .and_then(|id| self.styles.get(id))
            .cloned()
            .unwrap_or_default();
        let value = child(cell, "v").and_then(|it| it.text()).unwrap_or_default();
        let whole = |text| vec![Run { text, look: None }];
        let runs = match cell.attribute("t") {
            Some("s") => {
                let shared = value.trim().parse().ok().and_then(|id: usize| self.strings.get(id));
                shared.ok_or_else(|| {
                    format!("this cell refers to the text {value}, which the workbook lacks")
                })?
            }
            Some("inlineStr") => &child(cell, "is").map(runs).unwrap_or_default(),
            None | Some("n") => &whole(
                value
                    .trim()
                    .parse()
                    .map_or(value.to_owned(), |it| formatted(it, &style.format, self.epoch)),
            ),
            Some("b") => &whole(if value.trim() == "0" { "FALSE" } else { "TRUE" }.to_owned()),
            _ => &whole(unescaped(value)),
        };
        self.shown_bytes += runs.iter().map(|run| run.text.len() + 1).sum::<usize>();
        if self.shown_bytes > MAX_BYTES {
            return Err(format!(
                "the workbook shows more than the limit of {} MiB of text",
                MAX_BYTES >> 20
            ));
        }
        let mut writer = Writer::default();
        for alike in runs.chunk_by(|a, b| a.look == b.look) {
            let Look { tag, is_symbol } = alike[0].look.unwrap_or(style.look);
            writer.open(tag, |key| (key == "face" && is_symbol).then(|| "Symbol".to_owned()));
            alike.iter().for_each(|run| writer.text(&run.text));
            writer.close(tag);
        }
        Ok(writer.finish())
    }
}

fn number(node: Node, attribute: &str) -> Option<usize> {
    node.attribute(attribute)?.parse().ok()
}

/// The column and the row of `AB12`, both from 1.
fn position(name: &str) -> Option<(usize, usize)> {
    let (letters, digits) =
        name.split_at(name.find(|c: char| !c.is_ascii_uppercase()).filter(|&at| at <= 3)?);
    Some((
        letters.bytes().fold(0, |column, letter| column * 26 + usize::from(letter - b'A') + 1),
        digits.parse().ok()?,
    ))
}

/// Of a font, or of the properties of a run.
fn look(font: Node) -> Look {
    let value = |tag| child(font, tag).map(|it| it.attribute("val").unwrap_or("true"));
    let tag = match (value("strike"), value("vertAlign")) {
        (Some("true" | "1"), _) => "del",
        (_, Some("superscript")) => "sup",
        (_, Some("subscript")) => "sub",
        _ => "",
    };
    Look { tag, is_symbol: value("name").or(value("rFont")) == Some("Symbol") }
}

/// Leaves out the readings that Japanese text may have beside it.
fn runs(string: Node) -> Vec<Run> {
    let run = |holder: Node| {
        let text = unescaped(child(holder, "t")?.text()?);
        Some(Run { text, look: child(holder, "rPr").map(look) })
    };
    [string].into_iter().chain(children(string, "r")).filter_map(run).collect()
}

/// Undoes `_x000D_`, which stands for a character that XML cannot hold.
fn unescaped(mut rest: &str) -> String {
    let mut text = String::new();
    while let Some((before, after)) = rest.split_once("_x") {
        let code =
            after.get(..5).and_then(|it| u32::from_str_radix(it.strip_suffix('_')?, 16).ok());
        text += before;
        match code.and_then(char::from_u32) {
            Some(character) => {
                text.push(character);
                rest = &after[5..];
            }
            None => {
                text += "_x";
                rest = after;
            }
        }
    }
    text + rest
}

use super::*;

const TABLE: &str =
    "ID,Title,Description,Parents\nS-1,Stop,\"It stops, \"\"safely\"\".\",\nS-2,Größe,Small.,S-1\n";
const READ: [&str; 2] = ["S-1: Stop / It stops, \"safely\".", "S-2: Größe / Small. < S-1"];

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    let wide: Vec<_> =
        format!("\u{feff}{TABLE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [
        TABLE.as_bytes(),
        &wide,
        TABLE.replace('\n', "\r").as_bytes(),
        TABLE.trim_end().as_bytes(),
        "\u{feff}sep=;\r\nPump, release 2;;;\r\n;;;\r\nPARENT ID;Req. ID;text (English);Name\r\n-;S-1;\"It stops,\r\n\"\"safely\"\".\";Stop\r\n;;;\r\n;2 Size;;\r\n S-1 ;S-2;Small.;Größe\r\n".as_bytes(),
        "No.\tSRS ID\tRequirement\tDescription\tTest ID\tDerived from\n1\tS-1\tStop\tIt stops, \"safely\".\tT-1\tn/a\nNo.\tSRS ID\tRequirement\tDescription\n2\tS-2\tGröße\tSmall.\t\tS-1\n".as_bytes(),
    ] {
        let import = Models::of("t.csv", saved);
        assert_eq!((summaries(&import), import.warnings), (strings(&READ), vec![]));
    }
}

#[test]
fn another_encoding_is_named_not_guessed() {
    let models = Models::new();
    models.write("t.csv", TABLE.chars().map(|c| c as u8).collect::<Vec<_>>());
    models.assert_refused("t.csv", &["t.csv:3", "not valid UTF-8", "--encoding"]);
    let options = Options { encoding: Some("windows-1252".into()), ..Default::default() };
    assert_eq!(summaries(&models.read_with("t.csv", &options)), READ);
}

#[test]
fn columns_that_cannot_be_told_are_listed_with_the_option_that_chooses() {
    let models = Models::new();
    models.write("t.csv", "Plan\nKürzel;Wortlaut;Oben\nA;Open.;\nB;Close.;A\n");
    models.assert_refused("t.csv", &["t.csv:2", "--id-column", "Kürzel: A", "Wortlaut: Open."]);
    let mut options = Options { id_columns: strings(&["kürzel"]), ..Default::default() };
    assert_says(&models.refusal("t.csv", &options), &["the text", "--text-column", "Oben: A"]);
    (options.text_attributes, options.parent_columns) =
        (strings(&["Wortlaut"]), strings(&["Oben"]));
    assert_eq!(
        summaries(&models.read_with("t.csv", &options)),
        ["A: Open. / Open.", "B: Close. / Close. < A"]
    );
    options.title_columns = strings(&["Titel"]);
    assert_says(
        &models.refusal("t.csv", &options),
        &["no column is named `Titel`", "--title-column"],
    );

    models.write("t.csv", "ID,Text,Description\n1,a,b\n");
    models.assert_refused("t.csv", &["each of `Text`, `Description` could hold the text"]);
}

#[test]
fn a_damaged_table_is_refused_at_its_row() {
    let models = Models::new();
    for (text, words) in [
        (&TABLE[..45], "t.csv:2: a quote in this row is never closed"),
        ("ID,Text\n\nA,\"one\nB,\"two\"\n", "t.csv:3: a quote in this row is never closed"),
        (&TABLE[..TABLE.len() - 8], "t.csv:3: the file is truncated"),
        (
            "ID,Text\nA,\"one\ntwo\"\nB,stops, and says so\n",
            "t.csv:4: this row has more cells than the header",
        ),
        ("ID,Title,Requirement,Description\nA,a,b,c\n", "each of `Description`, `Requirement`"),
        ("\n\n", "it is empty"),
    ] {
        models.write("t.csv", text);
        models.assert_refused("t.csv", &[words]);
    }
}

#[test]
fn a_row_without_an_id_is_a_warning_and_a_cell_may_name_several_parents() {
    let import = Models::of("t.csv", "ID,Text,Parent\nSYS 1,a,\n,lost,\nB,b,\"SYS 1; X-1\nX-2\"\n");
    assert_eq!(summaries(&import), ["SYS 1: a / a", "B: b / b < SYS 1, X-1, X-2"]);
    assert_says(&import.warnings[0].to_string(), &["t.csv:3", "no id"]);
}

#[test]
fn jira_names_a_parent_by_its_number_and_a_broken_formula_is_a_warning() {
    let import =
        Models::of("t.csv", "Issue key,Issue id,Summary,Parent\nP-1,11,a,\nP-2,12,#REF!,11\n");
    assert_eq!(import.items[1].parents, ["P-1"]);
    assert_says(&import.warnings[0].to_string(), &["t.csv:3", "#REF!"]);
}

/// Each sheet is its attributes and its rows. A cell is XML, or else a text of its own.
fn workbook(sheets: &[(&str, &[&[&str]], &str)]) -> Vec<u8> {
    let cell = |cell: &&str| match cell.starts_with("<c") {
        true => (*cell).to_owned(),
        false => format!("<c t='inlineStr'><is><t>{cell}</t></is></c>"),
    };
    let (mut list, mut links, mut parts) = (String::new(), String::new(), Vec::new());
    for (at, (attributes, rows, tail)) in sheets.iter().enumerate() {
        let rows: String = rows
            .iter()
            .map(|row| format!("<row>{}</row>", row.iter().map(cell).collect::<String>()))
            .collect();
        list += &format!("<sheet {attributes} r:id='s{at}'/>");
        links += &format!("<Relationship Id='s{at}' Target='/xl/worksheets/{at}.xml'/>");
        parts.push((
            format!("xl/worksheets/{at}.xml"),
            format!("<worksheet><sheetData>{rows}</sheetData>{tail}</worksheet>"),
        ));
    }
    let book = format!("<workbook xmlns:r='r'><sheets>{list}</sheets></workbook>");
    let links = format!(
        "<Relationships>{links}<Relationship Type='a/styles' Target='styles.xml'/><Relationship Type='a/sharedStrings' Target='strings.xml'/></Relationships>"
    );
    let styles = "<styleSheet><numFmts><numFmt numFmtId='164' formatCode='\"R-\"000'/></numFmts><fonts><font/><font><strike/></font></fonts>\
        <cellXfs><xf fontId='0'/><xf fontId='1'/><xf numFmtId='164'/><xf numFmtId='2'/></cellXfs></styleSheet>";
    let strings = "<sst><si><r><t xml:space='preserve'>Hold 2</t></r><r><rPr><vertAlign val='superscript'/></rPr><t>16</t></r>\
        <r><rPr><strike/></rPr><t> bits</t></r><r><rPr><strike val='0'/></rPr><t>_x000D_bytes.</t></r><rPh><t>reading</t></rPh></si></sst>";
    let fixed = [
        ("xl/workbook.xml", &*book),
        ("xl/_rels/workbook.xml.rels", &links),
        ("xl/styles.xml", styles),
        ("xl/strings.xml", strings),
    ];
    archive(&Vec::from_iter(
        fixed.into_iter().chain(parts.iter().map(|(name, xml)| (&**name, &**xml))),
    ))
}

#[test]
fn a_workbook_is_read_as_it_is_shown() {
    let rows: &[&[&str]] = &[
        &["Pump"],
        &[],
        &["ID", "Text", "Parent"],
        &["<c><v>1</v></c>", "<c t='s'><v>0</v></c>"],
        &["<c><v>1.1000000000000001</v></c>", "Start", "<c><v>1</v></c>"],
        &["<c r='B6' t='str'><f>X</f><v>and stop.</v></c>"],
        &["<c s='2'><v>7</v></c>", "Seven."],
        &["<c s='3'><v>1.1</v></c>", "Tenth."],
        &["<c s='1'><v>9</v></c>", "<c s='1' t='inlineStr'><is><t>Withdrawn.</t></is></c>"],
    ];
    let merged = "<mergeCells><mergeCell ref='A5:A6'/><mergeCell ref='C5:C7'/></mergeCells>";
    let import = Models::of("b.xlsx", workbook(&[("name='Pump'", rows, merged)]));
    let expected = [
        "1: Hold 2^16 bytes. / Hold 2^16 bytes.",
        "1.1: Start and stop. / Start and stop. < 1",
        "R-007: Seven. / Seven. < 1",
        "1.10: Tenth. / Tenth.",
    ];
    assert_eq!((summaries(&import), import.warnings), (strings(&expected), vec![]));
}

#[test]
fn every_sheet_with_requirements_counts_unless_it_is_hidden_or_another_is_chosen() {
    let models = Models::new();
    let book = workbook(&[
        ("name='Cover'", &[&["Author", "Date"], &["Ada", "Monday"]], ""),
        ("name='System'", &[&["ID", "Text"], &["1", "a"], &["2", "b"]], ""),
        ("name='Software'", &[&["Text", "Parent", "ID"], &["c", "2", "1"]], ""),
        ("name='Old' state='hidden'", &[&["ID", "Text"], &["9", "z"]], ""),
    ]);
    models.write("b.xlsx", &book);
    let import = models.read("b.xlsx");
    assert_eq!(summaries(&import), ["1: a / a", "2: b / b", "Software-1: c / c < 2"]);
    assert_says(&import.notes.join("\n"), &["`Cover` is left out", "`Old` is hidden"]);
    let sheet = |name| Options { sheets: strings(&[name]), ..Default::default() };
    assert_eq!(ids(&models.read_with("b.xlsx", &sheet("old"))), ["9"]);
    assert_says(&models.refusal("b.xlsx", &sheet("Cover")), &["b.xlsx/Cover:1", "Author: Ada"]);
    assert_says(&models.refusal("b.xlsx", &sheet("Sytem")), &["no sheet `Sytem`", "Software"]);

    let mut oversized = book.clone();
    let directory = book.windows(4).rposition(|bytes| bytes == b"PK\x01\x02").unwrap();
    oversized[directory + 24..][..4].copy_from_slice(&(300_u32 << 20).to_le_bytes());
    models.write("b.xlsx", oversized);
    assert_says(&models.refusal("b.xlsx", &sheet("Old")), &["limit of 256 MiB"]);
    models.write("b.xlsx", &book[..book.len() / 2]);
    models.assert_refused("b.xlsx", &["b.xlsx is a damaged archive"]);
}

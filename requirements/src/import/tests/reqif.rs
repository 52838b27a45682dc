use super::*;

const TITLES: [&str; 3] =
    ["Opening", "The door shall close: • after 5 s • if <clear>", "The door shall work at -20 °C."];

#[test]
fn objects_with_text_keep_their_ids_and_reading_order() {
    let import = Models::new().read(DOOR);
    assert_eq!(titles(&import), TITLES);
    assert_eq!(ids(&import)[..2], ["DOOR-1", "DOOR-2"]);
    assert_eq!(import.items[0].element, "_open");
    assert_eq!(import.items[0].wording.description, "The door shall open within 2 s.");
    assert_eq!(import.warnings, []);
}

#[test]
fn encodings_and_line_ends_do_not_matter() {
    let models = Models::new();
    let text = models.text(DOOR);
    let wide = format!("\u{feff}{}", text.replace("UTF-8", "UTF-16"));
    let latin = text.replace("UTF-8", "ISO-8859-1").chars().map(|c| c as u8).collect();
    let windows = format!("\u{feff}\r\n{}", text.replace('\n', "\r\n")).into_bytes();
    let typed = text.replace("<REQ-IF ", "<!DOCTYPE xml><REQ-IF ").into_bytes();
    for bytes in [wide.encode_utf16().flat_map(u16::to_le_bytes).collect(), latin, windows, typed] {
        models.write(DOOR, &bytes);
        assert_eq!(titles(&models.read(DOOR)), TITLES);
    }
    models.write(DOOR, text.chars().map(|c| c as u8).collect::<Vec<_>>());
    models.assert_refused(DOOR, &["door.reqif:23", "not valid UTF-8"]);
}

#[test]
fn the_text_is_found_under_other_names_or_asked_for() {
    let models = Models::new();
    models.edit(DOOR, "ReqIF.Text", "Object Text");
    assert_eq!(titles(&models.read(DOOR)), TITLES);

    models.edit(DOOR, "Object Text", "Wortlaut");
    models.assert_refused(
        DOOR,
        &["--text-attribute", "Wortlaut (3)", "Remark (1)", "State (1): Draft"],
    );
    let named = |name| Options { text_attributes: strings(&[name]), ..Default::default() };
    assert_eq!(titles(&models.read_with(DOOR, &named("wortlaut"))), TITLES);
    assert_says(&models.refusal(DOOR, &named("Txet")), &["`Txet`", "Wortlaut (3)"]);

    models.edit(DOOR, "Remark", "ReqIF.ForeignCreatedBy");
    let only_rich_text = models.read(DOOR);
    assert_eq!(titles(&only_rich_text), TITLES);
    assert_says(&only_rich_text.notes[0], &["`Wortlaut`"]);
}

/// A document by `tool` in which each object has a type and a nameless string of its own.
fn strings_by(tool: &str, texts: &[&str]) -> Import {
    let objects = texts.iter().enumerate().map(|(n, text)| {
        format!(
            r#"<SPEC-OBJECT IDENTIFIER="R{n}"><TYPE><SPEC-OBJECT-TYPE-REF>type{n}</SPEC-OBJECT-TYPE-REF></TYPE>
            <VALUES><ATTRIBUTE-VALUE-STRING THE-VALUE="{text}"><DEFINITION>
            <ATTRIBUTE-DEFINITION-STRING-REF>text{n}</ATTRIBUTE-DEFINITION-STRING-REF>
            </DEFINITION></ATTRIBUTE-VALUE-STRING></VALUES></SPEC-OBJECT>"#
        )
    });
    let (models, objects) = (Models::new(), objects.collect::<String>());
    models
        .write(DOOR, format!("<REQ-IF><REQ-IF-TOOL-ID>{tool}</REQ-IF-TOOL-ID>{objects}</REQ-IF>"));
    models.read(DOOR)
}

#[test]
fn the_only_string_of_each_type_is_its_text() {
    let import = strings_by("any", &["Open.", r"Log to C:\new."]);
    assert_eq!(
        (ids(&import), titles(&import)),
        (vec!["R0", "R1"], vec!["Open.", r"Log to C:\new."])
    );
}

#[test]
fn the_escapes_of_strictdoc_are_undone() {
    let import = strings_by("strictdoc", &[r"At 5 \xb0C\n\u2264 \U0001f6aa C:\\new \é\x"]);
    assert_eq!(titles(&import), [r"At 5 °C ≤ 🚪 C:\new \é\x"]);
}

#[test]
fn a_dangling_reference_is_a_warning() {
    let models = Models::new();
    models.edit(DOOR, ">_heading<", ">_gone<");
    let import = models.read(DOOR);
    assert_eq!(titles(&import), TITLES);
    assert_says(&import.warnings[0].to_string(), &["door.reqif:61", "_gone"]);
}

#[test]
fn an_archive_gives_all_its_documents_and_unpacks_nothing() {
    let models = Models::new();
    let (first, second) =
        (models.text(DOOR), models.text(DOOR).replace("\"_", "\"_b").replace(">_", ">_b"));
    let members = [("../escaped.png", "x"), ("a\\one.reqif", &first), ("TWO.REQIF", &second)];
    models.write("in/all.reqifz", archive(&members));
    let import = models.read("in/all.reqifz");
    assert_eq!(titles(&import), [TITLES, TITLES].concat());
    let ids = ids(&import);
    assert!(ids[0].starts_with("DOOR-1-") && ids[3].starts_with("DOOR-1-") && ids[0] != ids[3]);
    assert!(!models.path("escaped.png").exists());
}

#[test]
fn a_damaged_empty_or_oversized_archive_is_refused() {
    let models = Models::new();
    let sound = archive(&[("door.reqif", &models.text(DOOR))]);
    let mut oversized = sound.clone();
    let directory = sound.windows(4).rposition(|bytes| bytes == b"PK\x01\x02").unwrap();
    oversized[directory + 24..][..4].copy_from_slice(&(1_u32 << 30).to_le_bytes());
    for (bytes, words) in [
        (sound[..sound.len() / 2].to_vec(), "damaged archive"),
        (archive(&[("notes.txt", "")]), "without a .reqif"),
        (oversized, "limit of 512 MiB"),
    ] {
        models.write("a.reqifz", bytes);
        models.assert_refused("a.reqifz", &[words]);
    }
}

use super::*;

const SYSTEM: &str = "\
[DOCUMENT]
TITLE: System
OPTIONS:
  MARKUP: HTML

[GRAMMAR]
ELEMENTS:
- TAG: HAZARD
  FIELDS:
  - TITLE: HARM
    TYPE: String
    REQUIRED: True

[[SECTION]]
TITLE: Safety

[TEXT]
STATEMENT: Not a requirement.

[[REQUIREMENT]]
MID: 0a1b
UID: SYS-1
TITLE: Stop
STATEMENT: >>>
[ANCHOR: stop]
It stops within 10<sup>2</sup> ms.

[REQUIREMENT]
<<<
RELATIONS:
- TYPE: Child
  VALUE: SW-2
- TYPE: File
  VALUE: stop.c

[HAZARD]
UID: H-1
RATIONALE: >>>
Seen once.
<<<
HARM: >>>
Flooding.
<<<

[[/REQUIREMENT]]

[DOCUMENT_FROM_FILE]
FILE: parts/software.sdoc

[[/SECTION]]
";

/// In the syntax of older releases.
const SOFTWARE: &str = "\
[DOCUMENT]
TITLE: Software

[SECTION]
TITLE: Motor

[FREETEXT]
Any: text
[/FREETEXT]

[REQUIREMENT]
UID: SW-1
REFS:
- TYPE: Parent
  VALUE: 0a1b
  ROLE: Refines
- TYPE: Parent
  VALUE: OTHER-9
STATEMENT: It cuts power if a<b.

[REQUIREMENT]
UID: SW-2
TITLE: Brake

[REQUIREMENT]
STATEMENT: It has no id.

[/SECTION]
";

fn tree() -> Models {
    let models = Models::new();
    models.write("docs/main.sdoc", SYSTEM);
    models
        .write("docs/parts/software.sdoc", format!("\u{feff}{}", SOFTWARE.replace('\n', " \r\n")));
    models
}

#[test]
fn a_document_or_a_folder_gives_every_node_but_sections_and_texts_once() {
    let models = tree();
    for name in ["docs/main.sdoc", "docs"] {
        let read = summaries(&models.read(name));
        let expected = [
            "SYS-1: Stop / It stops within 10^2 ms. [REQUIREMENT]",
            "H-1: Flooding. / Flooding. < SYS-1",
            "SW-1: It cuts power if a<b. / It cuts power if a<b. < SYS-1, OTHER-9",
            "SW-2: Brake /  < SYS-1",
        ];
        assert_eq!((&read[..4], read.len()), (&strings(&expected)[..], 5));
        assert!(read[4].starts_with("REQ-") && read[4].ends_with("It has no id."), "{}", read[4]);
    }
    let hazards = Options { types: strings(&["hazard"]), ..Default::default() };
    assert_eq!(models.import_with("docs", &hazards).added, ["H-1"]);
    assert!(models.requirements()[0].parents.is_empty());
    assert_eq!(models.import("docs/.").added.len(), 4);
    assert_eq!(*models.requirements()[0].parents[0], "SYS-1");
}

#[test]
fn a_uid_of_control_characters_is_none() {
    let import = Models::of("m.sdoc", "[DOCUMENT]\n\n[REQUIREMENT]\nUID: \x10\nSTATEMENT: Stop.\n");
    assert!(ids(&import)[0].starts_with("REQ-"), "{:?}", ids(&import));
}

#[test]
fn a_damaged_document_is_refused_at_its_line() {
    let models = tree();
    let up_to = |words| SYSTEM[..SYSTEM.find(words).unwrap()].to_owned();
    for (text, words) in [
        (up_to("It stops"), "main.sdoc:24: the file is truncated: this text has no `<<<`"),
        (
            up_to("[HAZARD]"),
            "main.sdoc:20: the file is truncated: it ends within this [REQUIREMENT]",
        ),
        (up_to("TION]]\nTITLE"), "main.sdoc:14: `[[SEC` is neither"),
        (SYSTEM.replace("[[/REQUIREMENT]]", ""), "main.sdoc:50: `[[/SECTION]]` does not close"),
        (SYSTEM.replace("parts/", ""), "main.sdoc:47: the document"),
        ("# Notes".to_owned(), "it does not begin with [DOCUMENT]"),
    ] {
        models.write("docs/main.sdoc", text);
        models.assert_refused("docs", &[words]);
    }
}

//! Models of any size, in each format. Except in Capella's, each requirement but the first has a parent.

use std::io::{Cursor, Write};

use serde_json::{Map, json};

use crate::Result;

/// Elements of a Capella model that an import reads and has no use for, per exchange.
const BYSTANDERS: usize = 19;

/// The id, the title, the text and the parent of each requirement.
fn requirements(count: usize) -> impl Iterator<Item = [String; 4]> {
    (0..count).map(|n| {
        let text = format!("When sensor {n} reports a fault, the controller shall close valve {n} within 50 ms, and log it.");
        let parent = if n == 0 { String::new() } else { format!("R-{}", n / 8) };
        [format!("R-{n}"), format!("Fault of sensor {n}"), text, parent]
    })
}

fn table(count: usize) -> impl Iterator<Item = [String; 4]> {
    [["ID", "Title", "Description", "Parent"].map(String::from)]
        .into_iter()
        .chain(requirements(count))
}

pub fn csv(count: usize) -> String {
    table(count).map(|row| format!("\"{}\"\r\n", row.join("\",\""))).collect()
}

pub fn xlsx(count: usize) -> Result<Vec<u8>> {
    let strings: String =
        table(count).flatten().map(|text| format!("<si><t>{text}</t></si>")).collect();
    let row = |n: usize| {
        let cell =
            |(at, column)| format!(r#"<c r="{column}{}" t="s"><v>{}</v></c>"#, n + 1, 4 * n + at);
        format!(
            r#"<row r="{}">{}</row>"#,
            n + 1,
            "ABCD".chars().enumerate().map(cell).collect::<String>()
        )
    };
    let rows: String = (0..=count).map(row).collect();
    let links = r#"<Relationship Id="1" Target="sheet.xml"/><Relationship Type="/sharedStrings" Target="strings.xml"/>"#;
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, xml) in [
        (
            "xl/workbook.xml",
            r#"<workbook><sheets><sheet name="All" id="1"/></sheets></workbook>"#.into(),
        ),
        ("xl/_rels/workbook.xml.rels", format!("<Relationships>{links}</Relationships>")),
        ("xl/strings.xml", format!("<sst>{strings}</sst>")),
        ("xl/sheet.xml", format!("<worksheet><sheetData>{rows}</sheetData></worksheet>")),
    ] {
        archive.start_file(name, zip::write::SimpleFileOptions::default())?;
        archive.write_all(xml.as_bytes())?;
    }
    Ok(archive.finish()?.into_inner())
}

pub fn strictdoc(count: usize) -> String {
    let node = |[id, title, text, parent]: [String; 4]| {
        let relations = if parent.is_empty() {
            parent
        } else {
            format!("RELATIONS:\n- TYPE: Parent\n  VALUE: {parent}\n")
        };
        format!(
            "\n[REQUIREMENT]\nUID: {id}\nTITLE: {title}\nSTATEMENT: >>>\n{text}\n<<<\n{relations}"
        )
    };
    "[DOCUMENT]\nTITLE: All\n".to_owned() + &requirements(count).map(node).collect::<String>()
}

/// Sphinx-Needs writes some 50 fields for each need, most of them empty.
pub fn needs(count: usize) -> String {
    let need = |[id, title, text, parent]: [String; 4]| {
        let links = Vec::from_iter(Some(parent).filter(|parent| !parent.is_empty()));
        let mut need =
            json!({ "id": id, "type": "req", "title": title, "content": text, "links": links });
        (0..45).for_each(|n| need[format!("field_{n}")] = "".into());
        (id, need)
    };
    let needs: Map<_, _> = requirements(count).map(need).collect();
    format!("{:#}", json!({ "current_version": "1", "versions": { "1": { "needs": needs } } }))
}

pub fn reqif(count: usize) -> String {
    let definition = |kind, name| {
        format!(
            "<DEFINITION><ATTRIBUTE-DEFINITION-{kind}-REF>{name}</ATTRIBUTE-DEFINITION-{kind}-REF></DEFINITION>"
        )
    };
    let (mut objects, mut relations, mut hierarchy) = (String::new(), String::new(), String::new());
    for [id, title, text, parent] in requirements(count) {
        let [this, parent] =
            [&id, &parent].map(|id| format!("<SPEC-OBJECT-REF>_{id}</SPEC-OBJECT-REF>"));
        objects += &format!(
            r#"<SPEC-OBJECT IDENTIFIER="_{id}" LONG-NAME="{title}"><VALUES>
            <ATTRIBUTE-VALUE-STRING THE-VALUE="{id}">{}</ATTRIBUTE-VALUE-STRING>
            <ATTRIBUTE-VALUE-XHTML>{}<THE-VALUE><div><p>{text}</p></div></THE-VALUE></ATTRIBUTE-VALUE-XHTML>
            </VALUES></SPEC-OBJECT>"#,
            definition("STRING", "id"),
            definition("XHTML", "text"),
        );
        relations += &format!(
            "<SPEC-RELATION><SOURCE>{this}</SOURCE><TARGET>{parent}</TARGET></SPEC-RELATION>"
        );
        hierarchy += &format!("<SPEC-HIERARCHY><OBJECT>{this}</OBJECT></SPEC-HIERARCHY>");
    }
    format!(
        r#"<REQ-IF><ATTRIBUTE-DEFINITION-STRING IDENTIFIER="id" LONG-NAME="ReqIF.ForeignID"/>
        <ATTRIBUTE-DEFINITION-XHTML IDENTIFIER="text" LONG-NAME="ReqIF.Text"/>
        {objects}{relations}<SPECIFICATION>{hierarchy}</SPECIFICATION></REQ-IF>"#
    )
}

/// A ring of functions, each with a component of its own and an exchange to the next.
pub fn capella(exchanges: usize) -> String {
    const DATA: &str = "org.polarsys.capella.core.data";
    let id = |kind: usize, n: usize| format!("{n:08x}-{kind:04x}-4000-8000-000000000000");
    let mut xml = format!(
        r#"<m:Project xmlns:m="http://www.polarsys.org/capella/core/modeller/7.0.0"
    xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance">
  <ownedArchitectures xsi:type="{DATA}.la:LogicalArchitecture">"#
    );
    for n in 0..exchanges {
        let [function, input, output, exchange, component] =
            [0, 1, 2, 3, 4].map(|kind| id(kind, n));
        let next = id(1, (n + 1) % exchanges);
        xml += &format!(
            r##"
    <ownedFunctions xsi:type="{DATA}.la:LogicalFunction" id="{function}" name="Function {n}">
      <inputs xsi:type="{DATA}.fa:FunctionInputPort" id="{input}"/>
      <outputs xsi:type="{DATA}.fa:FunctionOutputPort" id="{output}"/>
      <ownedFunctionalExchanges xsi:type="{DATA}.fa:FunctionalExchange" id="{exchange}" name="Signal {n}"
          description="&lt;p>Sent &lt;b>once&lt;/b>&amp;nbsp;a second.&lt;/p>" source="#{output}" target="#{next}"/>
    </ownedFunctions>
    <ownedLogicalComponents xsi:type="{DATA}.la:LogicalComponent" id="{component}" name="Component {n}">
      <ownedFunctionalAllocation xsi:type="{DATA}.fa:ComponentFunctionalAllocation" targetElement="#{function}"/>
    </ownedLogicalComponents>"##
        );
        for trace in (0..BYSTANDERS).map(|kind| id(5 + kind, n)) {
            xml += &format!(
                r##"
    <ownedTraces xsi:type="{DATA}.capellacommon:TransfoLink" id="{trace}"
        targetElement="#{function}" sourceElement="#{component}"/>"##
            );
        }
    }
    xml + "\n  </ownedArchitectures>\n</m:Project>\n"
}

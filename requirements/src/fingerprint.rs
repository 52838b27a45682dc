//! Tells which verifications an edit of a file has changed.

use std::collections::BTreeSet;
use std::path::Path;

use toml::{Table, Value};

use crate::model::{Requirement, RequirementFile};
use crate::scenario::Library;
use crate::{Diagnostic, read_text};

/// What a file's verifications and stubs say, without places, comments and layout. Two that say
/// the same have equal fingerprints.
#[derive(Clone, Debug)]
pub struct Fingerprints {
    /// For each requirement of the file, in the order of its monitors.
    pub requirements: Vec<Vec<String>>,
    /// For each stub.
    pub stubs: Vec<String>,
}

impl Fingerprints {
    /// Of a file that has no errors.
    pub fn of(file: &RequirementFile) -> Self {
        let root: Table = file.source.text().parse().unwrap_or_default();
        let by_id: std::collections::HashMap<_, _> = items(root.get("requirement"))
            .iter()
            .filter_map(|table| Some((table.get("id")?.as_str()?.trim(), table)))
            .collect();
        let of_requirement = |requirement: &Requirement| {
            let table = by_id.get(requirement.id.as_str());
            let of = |key, count| prints(file, &root, key, table.and_then(|it| it.get(key)), count);
            let with_events = |print| format!("{print} {:?}", root.get("event"));
            let diagrams = requirement.scenarios.iter().map(|it| file.resolve(&*it.diagram));
            let scenarios = of("scenario", requirement.scenarios.len()).into_iter().zip(diagrams);
            [
                of("verification", requirement.verifications.len()),
                of("contract", requirement.contracts.len()),
                of("protocol", requirement.protocols.len()),
                of("mock", requirement.mocks.len()),
                of("property", requirement.properties.len()).into_iter().map(with_events).collect(),
                scenarios
                    .map(|(print, path)| format!("{print} {:?}", diagram_texts(&path)))
                    .map(with_events)
                    .collect(),
            ]
            .concat()
        };
        Self {
            requirements: file.requirements.iter().map(of_requirement).collect(),
            stubs: prints(file, &root, "stub", root.get("stub"), file.stubs.len()),
        }
    }
}

/// The texts of a diagram's file, and of all that it includes or refers to.
fn diagram_texts(path: &Path) -> Result<BTreeSet<String>, Diagnostic> {
    let mut library = Library::open(path)?;
    library.only()?;
    Ok(library.files().filter_map(|file| read_text(&file).ok()).collect())
}

/// One for each of the `count` items of `list`. If those cannot be told apart, any edit changes all.
fn prints(
    file: &RequirementFile,
    root: &Table,
    key: &str,
    list: Option<&Value>,
    count: usize,
) -> Vec<String> {
    let items = Some(items(list)).filter(|items| items.len() == count);
    let print = |index: usize| match items {
        Some(items) => {
            format!("{key} {:?} {:?}", items[index], ["queries", "define"].map(|key| root.get(key)))
        }
        None => format!("{key} {index} {}", file.source.text()),
    };
    (0..count).map(print).collect()
}

/// As in loading, a table counts as a list of one.
fn items(list: Option<&Value>) -> &[Value] {
    match list {
        Some(Value::Array(items)) => items,
        Some(only) => std::slice::from_ref(only),
        None => &[],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn prints(text: &str) -> Vec<String> {
        let files = crate::load_text("a.req.toml", text).into_result().unwrap();
        Fingerprints::of(&files[0]).requirements.concat()
    }

    #[test]
    fn only_a_change_of_meaning_counts() {
        let before = prints(
            "[[requirement]]\nid = 'A'\ncontract = { in = 'f', pre = 'x' }\n\
             mock = [{ call = [{ in = 'g', times = 2 }] }]",
        );
        let after = prints(
            "\u{feff}# new\r\n[[requirement]]\r\nid = 'A'\r\ntitle = 'new'\r\n\
             mock = [{ call = [{ in = 'g', times = 3 }] }]\r\n\
             [[requirement.contract]]\r\npre = \"x\"\r\nin = 'f'\r\n",
        );
        assert_eq!(before[0], after[0]);
        assert_ne!(before[1], after[1]);
    }
}

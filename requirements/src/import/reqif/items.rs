//! Which spec objects are requirements, and what they say.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::document::{Document, Object};
use crate::import::text::headline;
use crate::import::{ImportError, Item, Options, Wording, id};

const STANDARD_TEXT: &str = "ReqIF.Text";
/// What tools call the text when they do not follow the convention, best first.
const OTHER_TEXTS: &[&str] = &[
    "Object Text",
    "Requirement Text",
    "Primary Text",
    "Text",
    "Statement",
    "ReqIF.Description",
    "Description",
    "Beschreibung",
];
const TITLES: &[&str] =
    &["ReqIF.Name", "ReqIF.ChapterName", "LONG-NAME", "Title", "Name", "Object Heading", "Summary"];

/// The objects that have text. `notes` gets what was decided for the user.
pub(in crate::import) fn items(
    path: &Path,
    documents: &[Document],
    options: &Options,
    notes: &mut Vec<String>,
) -> Result<Vec<Item>, ImportError> {
    let asked: Vec<_> = options.text_attributes.iter().map(|name| name.trim()).collect();
    let objects = || documents.iter().flat_map(|document| &document.objects);
    let no_text = |reason: String| ImportError::NoText {
        path: path.to_owned(),
        reason,
        attributes: catalogue(objects()),
    };
    if let Some(name) = asked.iter().find(|name| objects().all(|it| it.first(&[name]).is_none())) {
        return Err(no_text(format!("no spec object has a value in `{name}`")));
    }
    let mut items = Vec::new();
    for document in documents {
        let found = text_attribute(document).filter(|_| asked.is_empty());
        if let Some(name) = found.filter(|name| *name != STANDARD_TEXT) {
            notes.push(format!("the text is taken from `{name}`; --text-attribute names another"));
        }
        let texts: Vec<_> = asked.iter().copied().chain(found).collect();
        let with_text = document.objects.iter().filter_map(|it| Some((it, it.first(&texts)?)));
        items.extend(with_text.map(|(object, text)| item(document, object, text)));
    }
    notes.dedup();
    match (items.len(), objects().count()) {
        (0, 0) => Err(no_text("it has no spec objects".to_owned())),
        (0, _) => Err(no_text(format!(
            "no spec object has text in {STANDARD_TEXT}, and no other attribute clearly stands for it"
        ))),
        (kept, all) => {
            if kept < all {
                let left = all - kept;
                notes
                    .push(format!("spec objects without text, such as headings, left out: {left}"));
            }
            Ok(items)
        }
    }
}

/// The attribute that holds the text, if that can be told.
fn text_attribute(document: &Document) -> Option<&str> {
    let is_used = |name: &&str| document.objects.iter().any(|it| it.first(&[name]).is_some());
    let conventional = [STANDARD_TEXT].iter().chain(OTHER_TEXTS).copied().find(is_used);
    if conventional.is_some() || document.defines_text {
        return conventional;
    }
    let has_other_use = |name: &str| {
        name.starts_with("ReqIF.")
            || TITLES.iter().chain(id::ATTRIBUTES).any(|other| other.eq_ignore_ascii_case(name))
    };
    let values = document.objects.iter().flat_map(|object| &object.values);
    let rich = values.filter(|value| value.is_xhtml).map(|value| value.attribute.as_str());
    let candidates: BTreeSet<_> = rich.filter(|name| !has_other_use(name)).collect();
    candidates.first().copied().filter(|_| candidates.len() == 1)
}

fn item(document: &Document, object: &Object, text: &str) -> Item {
    let specification = object.specification.and_then(|index| document.specifications.get(index));
    let of_specification = |names: &[&str]| specification.and_then(|it| it.first(names));
    let identifier = object.identifier.as_str();
    let own = object.first(id::ATTRIBUTES).or(Some(identifier).filter(|it| id::is_readable(it)));
    let mut ids = Vec::from_iter(own.map(str::to_owned));
    // DOORS numbers the objects of each module from 1, and tells them apart by its prefix.
    ids.extend(
        of_specification(&["ReqIF.Prefix"]).zip(own).map(|(prefix, id)| [prefix, id].concat()),
    );
    ids.push(id::derived(own.unwrap_or("REQ"), identifier));
    Item {
        element: identifier.to_owned(),
        ids,
        wording: Wording {
            title: object.first(TITLES).map_or_else(|| headline(text), str::to_owned),
            description: text.to_owned(),
        },
        context: of_specification(TITLES).unwrap_or_default().to_owned(),
        selected: true,
    }
}

/// Each attribute that has values, with their number and the first of them.
fn catalogue<'a>(objects: impl Iterator<Item = &'a Object>) -> Vec<String> {
    let mut attributes = BTreeMap::new();
    for value in objects.flat_map(|object| &object.values) {
        attributes.entry(&value.attribute).or_insert((0, &value.text)).0 += 1;
    }
    let describe = |(name, (count, sample)): (_, (usize, &String))| {
        format!("{name} ({count}): {}", headline(sample))
    };
    attributes.into_iter().map(describe).collect()
}

//! Which spec objects are requirements, and what they say.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;

use super::document::{Document, Kind, Object, Value};
use crate::import::relation::Relations;
use crate::import::rich::Prose;
use crate::import::text::headline;
use crate::import::{ImportError, Item, Options, id};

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
    let (mut items, mut inferred) = (Vec::new(), BTreeSet::new());
    let mut relations = Relations::new(options);
    for document in documents {
        let found = if asked.is_empty() { text_attributes(document) } else { HashMap::new() };
        inferred.extend(found.values().copied().filter(|name| *name != STANDARD_TEXT));
        // For each object, the nearest requirement among itself and those that it is shown below.
        let mut nearest = Vec::<Option<&str>>::new();
        for object in &document.objects {
            let of_type = || object.first(&[found.get(object.class.as_str())?]);
            let (text, above) =
                (object.first(&asked).or_else(of_type), object.within.and_then(|at| nearest[at]));
            nearest.push(text.map(|_| object.identifier.as_str()).or(above));
            let parents = Vec::from_iter(above.map(str::to_owned));
            items.extend(text.map(|text| Item { parents, ..item(document, object, text) }));
        }
        document
            .relations
            .iter()
            .for_each(|[name, source, target]| relations.add(name, source, target));
    }
    relations.apply(&mut items, notes);
    // A relation may lead to a heading, which no file will ever have.
    let kept: HashSet<_> = items.iter().map(|item| item.element.clone()).collect();
    let headings: HashSet<_> =
        objects().map(|it| &it.identifier).filter(|it| !kept.contains(*it)).collect();
    items.iter_mut().for_each(|item| item.parents.retain(|parent| !headings.contains(parent)));
    if !inferred.is_empty() {
        let names = Vec::from_iter(inferred).join("`, `");
        notes.push(format!("the text is taken from `{names}`; --text-attribute names another"));
    }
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

/// The attribute that holds the text in each type of object, where that can be told.
///
/// A conventional name holds for all types. Failing that, a type's only XHTML attribute is its
/// text or, if it has none, its only string.
fn text_attributes(document: &Document) -> HashMap<&str, &str> {
    let objects = || document.objects.iter();
    let is_used = |name: &&str| objects().any(|it| it.first(&[name]).is_some());
    if let Some(name) = [STANDARD_TEXT].iter().chain(OTHER_TEXTS).copied().find(is_used) {
        return objects().map(|object| (object.class.as_str(), name)).collect();
    }
    let could_be_text = |Value { attribute, kind, .. }: &&Value| {
        let mut others = TITLES.iter().chain(id::ATTRIBUTES);
        *kind != Kind::Other
            && !attribute.starts_with("ReqIF.")
            && !others.any(|other| other.eq_ignore_ascii_case(attribute))
    };
    let mut candidates = HashMap::<&str, BTreeSet<_>>::new();
    for object in objects().filter(|_| !document.defines_text) {
        let values = object.values.iter().filter(could_be_text);
        candidates
            .entry(&object.class)
            .or_default()
            .extend(values.map(|it| (it.kind, &*it.attribute)));
    }
    let sole = candidates.into_iter().filter_map(|(class, mut candidates)| {
        let (kind, name) = candidates.pop_last()?;
        candidates.last().is_none_or(|(next, _)| *next < kind).then_some((class, name))
    });
    sole.collect()
}

fn item(document: &Document, object: &Object, text: &Prose) -> Item {
    let specification = object.specification.and_then(|index| document.specifications.get(index));
    let of_specification = |names: &[&str]| Some(specification?.first(names)?.text.as_str());
    let identifier = object.identifier.as_str();
    let own = object
        .first(id::ATTRIBUTES)
        .map(|it| it.text.as_str())
        .or(Some(identifier).filter(|it| id::is_readable(it)));
    let mut ids = Vec::from_iter(own.map(str::to_owned));
    // DOORS numbers the objects of each module from 1, and tells them apart by its prefix.
    ids.extend(
        of_specification(&["ReqIF.Prefix"]).zip(own).map(|(prefix, id)| [prefix, id].concat()),
    );
    ids.push(id::derived(own.unwrap_or("REQ"), identifier));
    let context = of_specification(TITLES).unwrap_or_default().to_owned();
    Item { context, ..Item::new(identifier, ids, object.first(TITLES).cloned(), text) }
}

/// Each attribute that has values, with their number and the first of them.
fn catalogue<'a>(objects: impl Iterator<Item = &'a Object>) -> Vec<String> {
    let mut attributes = BTreeMap::new();
    for value in objects.flat_map(|object| &object.values) {
        attributes.entry(&value.attribute).or_insert((0, &value.prose.text)).0 += 1;
    }
    let describe = |(name, (count, sample)): (_, (usize, &String))| {
        format!("{name} ({count}): {}", headline(sample))
    };
    attributes.into_iter().map(describe).collect()
}

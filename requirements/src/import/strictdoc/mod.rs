//! StrictDoc's documents: one `.sdoc` file with those that it includes, or all below a folder.

mod syntax;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::error::{ImportError, place};
use super::locate::{entries, folder_of, has_extension};
use super::relation::Relations;
use super::rich::Prose;
use super::text::{self, one_line};
use super::{Import, Item, Options, id};
use syntax::Node;

/// Nodes that state no requirement. A grammar may add any other kind.
const STRUCTURE: [&str; 5] = ["DOCUMENT", "DOCUMENT_FROM_FILE", "GRAMMAR", "SECTION", "TEXT"];
/// The fields that StrictDoc takes for a node's text, best first.
const TEXTS: [&str; 3] = ["STATEMENT", "DESCRIPTION", "CONTENT"];
const REMARKS: [&str; 2] = ["RATIONALE", "COMMENT"];
/// Of documents that include one another.
const MAX_DEPTH: usize = 100;

/// The documents below `folder`, in the order of their paths. Links to folders and build folders are passed over.
pub(super) fn documents_in(folder: &Path) -> Vec<PathBuf> {
    let below = |path: PathBuf| match path.is_dir() {
        true if path.is_symlink() || path.join("CACHEDIR.TAG").exists() => Vec::new(),
        true => documents_in(&path),
        false => Vec::from_iter(has_extension(&path, &["sdoc"]).then_some(path)),
    };
    entries(folder).into_iter().flat_map(below).collect()
}

pub(super) fn read(import: &mut Import, options: &Options) -> Result<(), ImportError> {
    let path = import.path.clone();
    let mut reader = Reader {
        options,
        import,
        read: HashSet::new(),
        by_machine_id: HashMap::new(),
        pairs: Vec::new(),
        fields: BTreeSet::new(),
        without_text: 0,
    };
    for file in if path.is_dir() { documents_in(&path) } else { vec![path.clone()] } {
        reader.document(&file, 0)?;
    }
    let Reader { by_machine_id, pairs, fields, without_text, .. } = reader;
    if let Some(name) =
        options.text_attributes.iter().find(|name| !fields.contains(&name.to_uppercase()))
    {
        let reason = format!("no node has the field `{name}`");
        return Err(ImportError::NoText { path, reason, attributes: fields.into_iter().collect() });
    }
    if without_text > 0 {
        let fields = Vec::from_iter(fields).join(", ");
        import.notes.push(format!(
            "nodes without a text: {without_text}; --text-attribute names its field among {fields}"
        ));
    }
    let mut relations = Relations::new(options);
    for pair in &pairs {
        let [child, parent] = pair.each_ref().map(|name| by_machine_id.get(name).unwrap_or(name));
        relations.add_parent(child, parent);
    }
    relations.apply(&mut import.items, &mut import.notes);
    Ok(())
}

struct Reader<'a> {
    options: &'a Options,
    import: &'a mut Import,
    read: HashSet<PathBuf>,
    /// The element of each `MID`, by which a relation may name it too.
    by_machine_id: HashMap<String, String>,
    /// A child and its parent.
    pairs: Vec<[String; 2]>,
    /// The names of all the fields of requirements, in upper case.
    fields: BTreeSet<String>,
    without_text: usize,
}

impl Reader<'_> {
    fn document(&mut self, path: &Path, depth: usize) -> Result<(), ImportError> {
        if !self.read.insert(path.canonicalize().unwrap_or_else(|_| path.to_owned())) {
            return Ok(());
        }
        let text = text::read(path, self.options.encoding.as_deref())?;
        let nodes = syntax::nodes(path, &text)?;
        // For each node, its own element or else that of the nearest requirement around it.
        let mut elements = Vec::<Option<String>>::new();
        for node in &nodes {
            let around = node.within.and_then(|at| elements[at].clone());
            if node.tag == "DOCUMENT_FROM_FILE" {
                self.include(path, node, depth)?;
            }
            if STRUCTURE.contains(&node.tag) {
                elements.push(around);
                continue;
            }
            let item = self.item(node, &nodes[0]);
            let own = || item.element.clone();
            self.pairs.extend(around.map(|parent| [own(), parent]));
            self.pairs.extend(node.relations.iter().filter_map(|&(kind, other)| match kind {
                "Parent" => Some([own(), one_line(other)]),
                "Child" => Some([one_line(other), own()]),
                _ => None,
            }));
            self.by_machine_id.extend(node.field("MID").map(|mid| (mid.to_owned(), own())));
            elements.push(Some(own()));
            self.import.items.push(item);
        }
        Ok(())
    }

    fn include(&mut self, from: &Path, node: &Node, depth: usize) -> Result<(), ImportError> {
        let (place, path) =
            (place(from, node.line), folder_of(from).join(node.field("FILE").unwrap_or_default()));
        if depth == MAX_DEPTH {
            return Err(ImportError::BadFragment {
                place,
                path,
                reason: format!("is included more than {MAX_DEPTH} documents deep"),
            });
        }
        if !path.is_file() {
            return Err(ImportError::MissingPart { place, kind: "document", path });
        }
        self.document(&path, depth + 1)
    }

    fn item(&mut self, node: &Node, document: &Node) -> Item {
        self.fields.extend(
            node.fields
                .iter()
                .map(|field| field.name.to_uppercase())
                .filter(|name| name != "RELATIONS"),
        );
        let names = self.options.text_attributes.iter().map(String::as_str).chain(TEXTS);
        let written_out =
            node.fields.iter().find(|field| field.is_multiline && !REMARKS.contains(&field.name));
        let text = names
            .filter_map(|name| node.field(name))
            .chain(written_out.map(|field| field.text.as_str()))
            .next();
        self.without_text += usize::from(text.is_none());
        let text = match (text.unwrap_or_default(), document.field("MARKUP")) {
            (html, Some("HTML")) => Prose::of_html(html, |_| None),
            (text, _) => Prose::plain(text),
        };
        let (title, context) =
            (node.field("TITLE"), one_line(document.field("TITLE").unwrap_or_default()));
        let item = match node.field("UID").map(one_line).filter(|uid| !uid.is_empty()) {
            Some(uid) => Item::named(&uid, title.map(Prose::plain), &text),
            None => {
                // With neither id, a node is known by its title, or else by its text.
                let name = format!("{context}: {}", title.unwrap_or(&text.text));
                let element =
                    node.field("MID").map_or_else(|| id::derived("NODE", &name), str::to_owned);
                Item::new(
                    &element,
                    vec![id::derived("REQ", &element)],
                    title.map(Prose::plain),
                    &text,
                )
            }
        };
        Item { context, kind: node.tag.to_owned(), ..item }
    }
}

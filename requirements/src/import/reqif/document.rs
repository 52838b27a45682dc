//! The spec objects of one ReqIF document, in reading order.

use std::collections::{HashMap, HashSet};

use roxmltree::Node;

use crate::Diagnostic;
use crate::import::ImportError;
use crate::import::rich::Prose;
use crate::import::text::one_line;
use crate::import::xml::{XmlFile, child};

/// A value that is not empty.
pub(super) struct Value {
    /// The name of its attribute or, where that has none, the identifier of its definition.
    pub attribute: String,
    pub prose: Prose,
    pub kind: Kind,
}

/// How likely a value's type makes it the text, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Other,
    String,
    Xhtml,
}

/// A spec object, or a specification without its hierarchy.
pub(super) struct Object {
    pub identifier: String,
    /// The identifier of its type.
    pub class: String,
    /// `LONG-NAME` and `DESC` count as values too.
    pub values: Vec<Value>,
    /// The index of the first specification that shows it.
    pub specification: Option<usize>,
    /// The position of the object that it is shown below.
    pub within: Option<usize>,
}

impl Object {
    /// The value of the first of these attributes that has one. Case does not count.
    pub fn first(&self, attributes: &[&str]) -> Option<&Prose> {
        let value = |name| self.values.iter().find(|it| it.attribute.eq_ignore_ascii_case(name));
        attributes.iter().find_map(|name| value(name)).map(|value| &value.prose)
    }
}

pub(in crate::import) struct Document {
    /// In the order of the specifications, then those that none shows.
    pub(super) objects: Vec<Object>,
    pub(super) specifications: Vec<Object>,
    /// The name of the type, the source and the target of each relation.
    pub(super) relations: Vec<[String; 3]>,
    /// Whether it defines `ReqIF.Text`, used or not.
    pub(super) defines_text: bool,
}

fn named<'a, 'i>(root: Node<'a, 'i>, tag: &'static str) -> impl Iterator<Item = Node<'a, 'i>> {
    root.descendants().filter(move |node| node.tag_name().name() == tag)
}

/// The identifier that a `*-REF` element holds.
fn target<'a>(reference: Node<'a, '_>) -> &'a str {
    let texts = reference.children().filter(Node::is_text).filter_map(|node| node.text());
    texts.map(str::trim).find(|text| !text.is_empty()).unwrap_or_default()
}

/// The identifier that the reference within the child `tag` holds.
fn target_in<'a>(node: Node<'a, '_>, tag: &'static str) -> &'a str {
    child(node, tag).and_then(|it| it.first_element_child()).map_or("", target)
}

impl Document {
    pub(in crate::import) fn read(
        file: &XmlFile,
        root: Node,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Self, ImportError> {
        if root.tag_name().name() != "REQ-IF" {
            return Err(file.wrong_root(root));
        }
        // Tool extensions repeat the names of the standard's elements.
        let content = child(root, "CORE-CONTENT").unwrap_or(root);
        let definitions = content.descendants().filter(|node| {
            let tag = node.tag_name().name();
            tag.starts_with("ATTRIBUTE-DEFINITION-")
                || tag == "ENUM-VALUE"
                || tag == "SPEC-RELATION-TYPE"
        });
        let names = definitions
            .filter_map(|node| Some((node.attribute("IDENTIFIER")?, node.attribute("LONG-NAME"))))
            .collect();
        let tool = named(root, "REQ-IF-TOOL-ID").next().map(target);
        let escapes_strings = tool.is_some_and(|tool| tool.eq_ignore_ascii_case("strictdoc"));
        let mut reader = Reader { file, names, dangling: Vec::new(), escapes_strings };

        let mut objects = Vec::new();
        let mut by_identifier = HashMap::new();
        for node in named(content, "SPEC-OBJECT") {
            let identifier = node.attribute("IDENTIFIER").unwrap_or_default();
            if *by_identifier.entry(identifier).or_insert(objects.len()) != objects.len() {
                let message = format!("the identifier {identifier} is repeated");
                warnings.push(Diagnostic::warning(message).at_place(file.place(node)));
            }
            objects.push(Some(reader.object(node)));
        }

        let (mut ordered, mut specifications) = (Vec::new(), Vec::new());
        for specification in named(content, "SPECIFICATION") {
            // The position of the object of each entry of the hierarchy.
            let mut positions = HashMap::new();
            for (entry, reference) in reading_order(specification) {
                let Some(&index) = by_identifier.get(target(reference)) else {
                    reader.dangling.push(reference);
                    continue;
                };
                if let Some(object) = objects.get_mut(index).and_then(Option::take) {
                    let within = entry.ancestors().find_map(|it| positions.get(&it.id()).copied());
                    positions.insert(entry.id(), ordered.len());
                    ordered.push(Object {
                        specification: Some(specifications.len()),
                        within,
                        ..object
                    });
                }
            }
            specifications.push(reader.object(specification));
        }
        ordered.extend(objects.into_iter().flatten());
        let relations = named(content, "SPEC-RELATION").map(|node| reader.relation(node)).collect();
        warnings.extend(reader.dangling_warning());
        let mut names = reader.names.values().flatten();
        let defines_text = names.any(|name| name.eq_ignore_ascii_case("ReqIF.Text"));
        Ok(Self { objects: ordered, specifications, relations, defines_text })
    }
}

/// The entries of the hierarchy with their references to objects, each before those below it, wherever `OBJECT` is written.
fn reading_order<'a, 'i>(
    specification: Node<'a, 'i>,
) -> impl Iterator<Item = (Node<'a, 'i>, Node<'a, 'i>)> {
    named(specification, "SPEC-HIERARCHY")
        .filter_map(|entry| Some((entry, child(entry, "OBJECT")?.first_element_child()?)))
}

/// Undoes the Python escapes in which StrictDoc writes line breaks and all that is not ASCII.
fn unescape(mut rest: &str) -> String {
    let mut text = String::new();
    while let Some((before, escape)) = rest.split_once('\\') {
        let code =
            |end| Some((char::from_u32(u32::from_str_radix(escape.get(1..end)?, 16).ok()?)?, end));
        let decoded = match escape.chars().next() {
            Some('\\') => Some(('\\', 1)),
            Some('n' | 'r' | 't') => Some((' ', 1)),
            Some('x') => code(3),
            Some('u') => code(5),
            Some('U') => code(9),
            _ => None,
        };
        let (character, length) = decoded.unwrap_or(('\\', 0));
        text.extend(before.chars().chain([character]));
        rest = &escape[length..];
    }
    text + rest
}

struct Reader<'a, 'i> {
    file: &'a XmlFile,
    /// The names of attribute definitions, enumeration values and relation types, by identifier.
    names: HashMap<&'a str, Option<&'a str>>,
    dangling: Vec<Node<'a, 'i>>,
    escapes_strings: bool,
}

impl<'a, 'i> Reader<'a, 'i> {
    fn object(&mut self, node: Node<'a, 'i>) -> Object {
        let written = child(node, "VALUES").into_iter().flat_map(|values| values.children());
        let mut values: Vec<_> = written.filter_map(|value| self.value(value)).collect();
        values.extend(["LONG-NAME", "DESC"].map(|name| Value {
            attribute: name.to_owned(),
            prose: Prose::plain(node.attribute(name).unwrap_or_default()),
            kind: Kind::Other,
        }));
        values.retain(|value| value.prose.has_words);
        let identifier = node.attribute("IDENTIFIER").unwrap_or_default().to_owned();
        let class = target_in(node, "TYPE").to_owned();
        Object { identifier, class, values, specification: None, within: None }
    }

    /// Its ends may lie in another document.
    fn relation(&self, node: Node) -> [String; 3] {
        let name = self.names.get(target_in(node, "TYPE")).copied().flatten().unwrap_or_default();
        [one_line(name), target_in(node, "SOURCE").to_owned(), target_in(node, "TARGET").to_owned()]
    }

    fn value(&mut self, node: Node<'a, 'i>) -> Option<Value> {
        let attribute = self.name(child(node, "DEFINITION")?.first_element_child()?);
        let prose = match (node.attribute("THE-VALUE"), child(node, "THE-VALUE")) {
            (Some(simple), _) if self.escapes_strings => Prose::plain(&unescape(simple)),
            (Some(simple), _) => Prose::plain(simple),
            (None, Some(xhtml)) => Prose::of_xhtml(xhtml),
            (None, None) => Prose::plain(
                &named(node, "ENUM-VALUE-REF")
                    .map(|it| self.name(it))
                    .collect::<Vec<_>>()
                    .join(", "),
            ),
        };
        let kind = match node.tag_name().name() {
            "ATTRIBUTE-VALUE-XHTML" => Kind::Xhtml,
            "ATTRIBUTE-VALUE-STRING" => Kind::String,
            _ => Kind::Other,
        };
        Some(Value { attribute, prose, kind })
    }

    fn name(&mut self, reference: Node<'a, 'i>) -> String {
        let identifier = target(reference);
        let definition = self.names.get(identifier);
        if definition.is_none() {
            self.dangling.push(reference);
        }
        let name = definition.copied().flatten().filter(|name| !name.trim().is_empty());
        one_line(name.unwrap_or(identifier))
    }

    /// One warning for all, since a trimmed export has thousands.
    fn dangling_warning(&self) -> Option<Diagnostic> {
        let first = *self.dangling.first()?;
        let others = self.dangling.iter().map(|it| target(*it)).collect::<HashSet<_>>().len() - 1;
        let mut message = format!("{} is referred to but not defined", target(first));
        if others > 0 {
            message += &format!(", like {others} more");
        }
        Some(Diagnostic::warning(message).at_place(self.file.place(first)))
    }
}

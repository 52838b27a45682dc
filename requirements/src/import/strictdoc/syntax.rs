//! The nodes of one `.sdoc` file. Its grammar is not needed for that, since each field is written with its name.

use std::path::Path;

use crate::import::error::{ImportError, place};

/// `[TAG]` and the fields below it.
#[derive(Default)]
pub(super) struct Node<'a> {
    pub tag: &'a str,
    pub line: usize,
    /// The composite node that holds it, by its position.
    pub within: Option<usize>,
    pub fields: Vec<Field<'a>>,
    /// The `TYPE` and the `VALUE` of each relation.
    pub relations: Vec<(&'a str, &'a str)>,
}

pub(super) struct Field<'a> {
    pub name: &'a str,
    pub text: String,
    pub is_multiline: bool,
}

impl Node<'_> {
    pub(super) fn field(&self, name: &str) -> Option<&str> {
        let found = self.fields.iter().find(|field| field.name.eq_ignore_ascii_case(name));
        found.map(|field| field.text.as_str()).filter(|text| !text.is_empty())
    }
}

/// The first is the `[DOCUMENT]`.
pub(super) fn nodes<'a>(path: &Path, text: &'a str) -> Result<Vec<Node<'a>>, ImportError> {
    let fault = |line, reason: String| ImportError::Malformed { place: place(path, line), reason };
    let mut lines =
        (1..).zip(text.lines().map(str::trim_end)).filter(|(_, line)| !line.is_empty()).peekable();
    if lines.peek().is_none_or(|(_, line)| *line != "[DOCUMENT]") {
        return Err(ImportError::WrongFormat {
            path: path.to_owned(),
            found: "it does not begin with [DOCUMENT]".into(),
        });
    }
    let (mut nodes, mut open) = (Vec::<Node>::new(), Vec::<usize>::new());
    while let Some((number, line)) = lines.next() {
        let mut block = |end: &str| {
            let mut text = String::new();
            for (_, line) in lines.by_ref() {
                if line == end {
                    return Ok(text);
                }
                text.extend([if line.starts_with("[ANCHOR: ") { "" } else { line }, "\n"]);
            }
            Err(fault(number, format!("the file is truncated: this text has no `{end}`")))
        };
        match (heading(line), nodes.last_mut()) {
            (Some("FREETEXT"), _) => drop(block("[/FREETEXT]")?),
            (Some(tag), _) if tag.starts_with('/') => {
                if open.pop().is_none_or(|at| nodes[at].tag != &tag[1..]) {
                    return Err(fault(
                        number,
                        format!("`{line}` does not close the node above it"),
                    ));
                }
            }
            (Some(tag), _) => {
                let within = open.last().copied();
                // Older documents write these two in single brackets.
                let is_composite =
                    line.starts_with("[[") || tag == "SECTION" || tag == "COMPOSITE_REQUIREMENT";
                open.extend(is_composite.then_some(nodes.len()));
                nodes.push(Node { tag, line: number, within, ..Node::default() });
            }
            (None, Some(node)) => {
                let unreadable = || {
                    fault(number, format!("`{line:.60}` is neither a [NODE] nor a `FIELD: value`"))
                };
                let (name, value) = line
                    .split_once(':')
                    .filter(|(name, _)| is_name(name.trim_start_matches([' ', '-'])))
                    .ok_or_else(unreadable)?;
                match (name.trim_start(), value.trim_start()) {
                    (name, ">>>") => {
                        node.fields.push(Field { name, text: block("<<<")?, is_multiline: true })
                    }
                    ("- TYPE", kind) => node.relations.push((kind, "")),
                    ("VALUE", target) if name.starts_with(' ') => {
                        node.relations.last_mut().ok_or_else(unreadable)?.1 = target
                    }
                    (name, value) => node.fields.push(Field {
                        name,
                        text: value.to_owned(),
                        is_multiline: false,
                    }),
                }
            }
            (None, None) => {}
        }
    }
    let is_cut = |node: &&Node| {
        node.fields.is_empty()
            || node
                .relations
                .last()
                .is_some_and(|(kind, target)| *kind != "File" && target.is_empty())
    };
    let last = nodes.last().filter(|node| node.tag != "GRAMMAR").filter(is_cut);
    match open.last().map(|&at| &nodes[at]).or(last) {
        Some(node) => Err(fault(
            node.line,
            format!("the file is truncated: it ends within this [{}]", node.tag),
        )),
        None => Ok(nodes),
    }
}

/// The tag of `[TAG]`, `[[TAG]]` or `[[/TAG]]`, with its slash.
fn heading(line: &str) -> Option<&str> {
    let tag = line.strip_prefix('[')?.strip_suffix(']')?;
    let tag = tag.strip_prefix('[').map_or(Some(tag), |inner| inner.strip_suffix(']'))?;
    is_name(tag.trim_start_matches('/')).then_some(tag)
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-')
}

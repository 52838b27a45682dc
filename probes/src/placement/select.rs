//! From a selector's keys to the source nodes that they name.

use std::rc::Rc;

use super::error::Refusal;
use super::sources::Annotated;
use super::{Key, PlaceError, Placement, Placer};
use crate::binary::{Binary, Function, LookupError};
use crate::source::{Node, Pattern, Position, SourceSpan};

/// How many matches an error lists.
const LISTED: usize = 12;

/// The copies of one function of the source.
pub type Copies = Vec<Rc<Annotated>>;

impl Placer {
    pub(super) fn functions(
        &self,
        name: &str,
        file: Option<&str>,
        files: &[Rc<Binary>],
    ) -> Result<Vec<Function>, PlaceError> {
        let mut functions =
            self.binary.find_functions_among(name, file, files).map_err(|error| {
                let is_absent = matches!(error, LookupError::NotFound { .. });
                let definition = is_absent.then(|| self.definition_in_source(name, file)).flatten();
                definition.map_or_else(
                    || error.into(),
                    |location| Refusal::Dropped(name.to_owned()).at(location),
                )
            })?;
        functions.retain(|function| !function.delegates);
        Ok(functions.into_iter().flat_map(|function| self.written_function(function)).collect())
    }

    /// A function whose source cannot be used leaves a gap in `placement`.
    pub(super) fn by_source(
        &self,
        functions: &[Function],
        placement: &mut Placement,
    ) -> Result<Vec<Copies>, PlaceError> {
        let mut groups: Vec<Copies> = Vec::new();
        for function in functions {
            let source = match self.annotated(function) {
                Err(Refusal::Generated) => continue,
                Err(refusal) => {
                    placement.refuse(function, refusal, super::declaration(function));
                    continue;
                }
                Ok(source) => source,
            };
            match groups.iter_mut().find(|group| Rc::ptr_eq(&group[0].syntax, &source.syntax)) {
                Some(group) => group.push(source),
                None => groups.push(vec![source]),
            }
        }
        if groups.is_empty() && placement.gaps.is_empty() {
            Err(Refusal::Generated.at(functions.first().map(super::declaration)))
        } else {
            Ok(groups)
        }
    }

    /// A line of the one compiled file whose path ends in `file`.
    pub(super) fn line_span(&self, file: &str, line: u32) -> Result<SourceSpan, PlaceError> {
        let mut paths: Vec<_> =
            self.binary.source_files(file).iter().map(|file| file.path.clone()).collect();
        paths.sort();
        paths.dedup();
        if let [path] = &paths[..] {
            let (start, end) = (Position { line, column: 0 }, Position { line, column: u32::MAX });
            return Ok(SourceSpan { path: path.clone(), start, end });
        }
        if !paths.is_empty() {
            let paths: Vec<_> =
                paths.iter().take(LISTED).map(|path| path.display().to_string()).collect();
            let help = format!("give more of the path: {}", paths.join(", "));
            return Err(PlaceError::mistake(
                Key::Line,
                format!("several source files are called `{file}`"),
                help,
            ));
        }
        let files = self.binary.source_files("");
        let names = files.iter().filter_map(|file| file.path.file_name()?.to_str());
        let wanted = crate::binary::last_name(file);
        let nearest = names.min_by_key(|name| strsim::levenshtein(name, wanted));
        let nearest = nearest.filter(|name| strsim::levenshtein(name, wanted) <= 3);
        Err(PlaceError::Mistake {
            key: Key::Line,
            message: format!("the program has no source file `{file}`"),
            help: nearest.map(|name| format!("did you mean `{name}`?")),
            not_here: true,
        })
    }
}

/// The node that `at` and `nth` name in each function that has one.
pub fn choose<'g>(
    groups: &'g [Copies],
    at: &str,
    nth: Option<usize>,
) -> Result<Vec<(&'g Copies, Node<'g>)>, PlaceError> {
    let (mut chosen, mut too_few) = (Vec::new(), None);
    for group in groups {
        let source = &group[0];
        let pattern = Pattern::new(at, source.syntax.language);
        if pattern.is_empty() {
            return Err(PlaceError::mistake(
                Key::At,
                "`at` is empty",
                "leave it out to name the whole function".to_owned(),
            ));
        }
        let matches = pattern.find(&source.syntax);
        let count = matches.len();
        match (nth, &matches[..]) {
            (_, []) => {}
            (None, &[node]) => chosen.push((group, node)),
            (None, _) => {
                let message =
                    format!("`{at}` matches {count} nodes in `{}`", source.host.function.path);
                return Err(PlaceError::mistake(Key::At, message, list(source, &matches)));
            }
            (Some(nth), _) => match nth.checked_sub(1).and_then(|index| matches.get(index)) {
                Some(&node) => chosen.push((group, node)),
                None => {
                    let times =
                        if count == 1 { "only once".to_owned() } else { format!("{count} times") };
                    too_few = Some(PlaceError::mistake(
                        Key::Nth,
                        format!("`nth` is {nth}, but `{at}` matches {times}"),
                        list(source, &matches),
                    ));
                }
            },
        }
    }
    if chosen.is_empty() {
        Err(too_few.unwrap_or_else(|| no_match(groups, at)))
    } else {
        Ok(chosen)
    }
}

fn list(source: &Annotated, matches: &[Node<'_>]) -> String {
    let item = |(index, node): (usize, &Node<'_>)| {
        format!("\n  nth = {}: {}  {}", index + 1, source.span(*node), node.pattern())
    };
    let items: String = matches.iter().enumerate().take(LISTED).map(item).collect();
    format!("choose one with `nth`:{items}{}", if matches.len() > LISTED { "\n  ..." } else { "" })
}

fn no_match(groups: &[Copies], at: &str) -> PlaceError {
    let mut nearest = Vec::new();
    for source in groups.iter().map(|group| &group[0]) {
        let pattern = Pattern::new(at, source.syntax.language);
        if let Some(offset) = pattern.occurs_unparsed(&source.syntax) {
            let start = source.file.text.position(offset);
            return Refusal::NotParsed.at(SourceSpan {
                path: source.file.compiled.path.clone(),
                start,
                end: start,
            });
        }
        nearest.extend(
            pattern
                .nearest(&source.syntax)
                .into_iter()
                .map(|node| format!("\n  {}  {}", source.span(node), node.pattern())),
        );
    }
    let function = groups.first().map_or("", |group| &group[0].host.function.path);
    let help = match nearest.len() {
        0 => format!("`reqprobe nodes PROGRAM '{function}'` lists its nodes"),
        count => format!(
            "`at` must match a whole node, with `...` for any part. Did you mean:{}",
            nearest[..count.min(LISTED)].concat()
        ),
    };
    PlaceError::Mistake {
        key: Key::At,
        message: format!("`{at}` matches no statement or expression in `{function}`"),
        help: Some(help),
        not_here: true,
    }
}

//! Which parts of a function's source may store to a place, by the names that they use.

use std::rc::Rc;

use super::Memory;
use super::flow::Flow;
use super::pointer::{Place, Root};
use super::shape::{Shape, static_at};
use crate::binary::{Binary, Compiler};
use crate::placement::project::Project;
use crate::source::{Kind, Language, Node, Part, Syntax};

/// Calls and macros within calls and macros are followed so far. Beyond, they may store anywhere.
const MAX_DEPTH: usize = 4;
/// How the names of the C library's functions start that write to their first argument.
const WRITERS: [&[u8]; 9] = [
    b"memset",
    b"memcpy",
    b"memmove",
    b"strcpy",
    b"strncpy",
    b"strcat",
    b"bzero",
    b"sprintf",
    b"snprintf",
];

/// How much it takes to show that a part of the source was carried out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stores {
    /// It leaves the place alone.
    Elsewhere,
    /// It stores through a pointer, which may lead to the place. Any store will do.
    Anywhere,
    /// It names the place, or something that holds it. Only a store to the place will do.
    There,
}

pub struct Reader<'a> {
    binary: &'a Binary,
    project: &'a Project,
    shape: &'a Shape<'a>,
    /// Whether any function can name the place.
    is_static: bool,
    /// Whether a function whose source is not in the project may have been inlined, and may reach the place.
    has_unseen_code: bool,
}

impl Memory<'_> {
    /// The reader for `place` in a part of `flow` that has its source in `project`.
    pub(super) fn reader<'a>(
        &'a self,
        flow: &Flow,
        project: &'a Project,
        place: &Place,
        shape: &'a Shape<'a>,
    ) -> Reader<'a> {
        let (binary, origin) = (self.binary, place.start.origin());
        let has_unseen_code = match flow.code.compiler {
            // The project lacks only the dependencies, which can name no statics but their own.
            Compiler::Rustc => static_at(binary, origin)
                .and_then(|it| it.die.declared_at())
                .is_some_and(|at| project.files.iter().all(|file| file.path != at.file.path)),
            _ => flow.function(binary).is_none_or(|it| self.is_optimised_at_link_time(it)),
        };
        let is_static = matches!(origin.root, Root::Fixed | Root::Thread);
        Reader { binary, project, shape, is_static, has_unseen_code }
    }
}

fn is_name(word: &[u8]) -> bool {
    word[0].is_ascii_alphanumeric() || word[0] == b'_'
}

/// The names in `words` that stand for a whole object: `b` and `c` in `a.b[i] = c.f()`.
fn objects<'w>(words: &[&'w [u8]]) -> Vec<&'w [u8]> {
    let mut depth = 0;
    let outer = words.iter().copied().filter(|word| {
        let before = depth;
        depth += i32::from(*word == b"[") - i32::from(*word == b"]");
        before == 0 && depth == 0
    });
    let outer: Vec<_> = outer.collect();
    let is_whole = |rest: &[&[u8]]| match rest {
        [b".", _, after @ ..] | [b"-", b">", _, after @ ..] => after.first() == Some(&&b"("[..]),
        _ => true,
    };
    (0..outer.len())
        .filter(|&at| is_name(outer[at]) && is_whole(&outer[at + 1..]))
        .map(|at| outer[at])
        .collect()
}

/// The words of what an assignment changes.
pub fn target(effect: Node<'_>) -> Vec<&[u8]> {
    let target = effect.children().find(|child| child.part() != Part::Assigned);
    target.into_iter().flat_map(|it| it.core().words()).collect()
}

fn has_assignment(words: &[&[u8]]) -> bool {
    words.iter().any(|word| matches!(*word, b"++" | b"--"))
        || words
            .windows(3)
            .any(|it| it[1] == b"=" && it[2] != b"=" && !matches!(it[0], b"=" | b"!"))
}

impl Reader<'_> {
    fn names_place(&self, words: &[&[u8]]) -> bool {
        objects(words)
            .iter()
            .any(|word| self.shape.names.iter().any(|name| name.as_bytes() == *word))
    }

    fn names_pointer(&self, words: &[&[u8]]) -> bool {
        objects(words)
            .iter()
            .any(|word| self.shape.pointers.iter().any(|name| name.as_bytes() == *word))
    }

    /// A store through a pointer that `words` give.
    fn through(&self, words: &[&[u8]]) -> Stores {
        if self.names_place(words) || self.names_pointer(words) {
            Stores::There
        } else {
            Stores::Anywhere
        }
    }

    /// What `node` itself may do, apart from its parts. A call counts as if it were inlined.
    pub fn stores(&self, node: Node<'_>, depth: usize) -> Stores {
        let words: Vec<_> = match node.kind() {
            Kind::Effect | Kind::Call | Kind::Macro | Kind::Declaration | Kind::Error => {
                node.words().collect()
            }
            Kind::Atom if node.syntax.language != Language::Rust => node.words().collect(),
            _ => return Stores::Elsewhere,
        };
        match (node.kind(), node.callee()) {
            (Kind::Effect, _)
                if matches!(words[..], [b"new", b"(", ..] | [b":", b":", b"new", b"(", ..]) =>
            {
                self.through(&words)
            }
            (Kind::Effect, _) if matches!(words.first(), Some(&(b"new" | b"delete"))) => {
                self.constructed(&words, depth)
            }
            (Kind::Effect, _) => self.assigned(node),
            (Kind::Declaration, _) => self.declared(node, &words, depth),
            (Kind::Atom, _) => self
                .expanded(words.first().unwrap_or(&&b""[..]), &[], depth)
                .unwrap_or(Stores::Elsewhere),
            (Kind::Call | Kind::Macro, Some((name, _))) => {
                self.called(name, &words, node.syntax.language, depth)
            }
            _ if self.names_place(&words) => Stores::There,
            _ => Stores::Elsewhere,
        }
    }

    fn assigned(&self, effect: Node<'_>) -> Stores {
        let words = target(effect);
        let is_reference = |name: &[u8]| {
            let text = effect.syntax.bytes(&effect.syntax.span);
            let mut after = text.split(|&byte| byte == b'&').skip(1);
            let all: Vec<_> = effect.syntax.root().words().collect();
            let mut bindings = all.split(|word| *word == b"auto").skip(1).filter_map(|rest| {
                let rest = &rest[rest.iter().position(|it| !matches!(*it, b"&" | b"const"))?..];
                rest.split(|word| *word == b"]").next().filter(|it| it.first() == Some(&&b"["[..]))
            });
            effect.syntax.language == Language::Cpp
                && (after.any(|rest| rest.trim_ascii_start().starts_with(name))
                    || bindings.any(|it| it.contains(&name)))
        };
        match words[..] {
            [] => Stores::Anywhere,
            _ if self.names_place(&words) => Stores::There,
            [b"*", ..] | [.., b"]" | b")"] => self.through(&words),
            [name] if is_reference(name) => self.through(&words),
            [_, _, ..] if !self.shape.is_complete => Stores::Anywhere,
            _ => Stores::Elsewhere,
        }
    }

    fn declared(&self, declaration: Node<'_>, words: &[&[u8]], depth: usize) -> Stores {
        let language = declaration.syntax.language;
        let head =
            words.split(|word| matches!(*word, b"=" | b"(" | b"{")).next().unwrap_or_default();
        let initialises = head.len() < words.len() || language == Language::Cpp;
        let mut declared =
            declaration.locals().into_iter().filter(|local| local.after && !local.before);
        let is_place = declared.any(|local| self.shape.names.first() == Some(&local.name.as_str()));
        match language {
            _ if head.contains(&&b"static"[..]) => Stores::Elsewhere,
            _ if is_place && initialises && self.shape.pointers.is_empty() => Stores::There,
            Language::Cpp => self.constructed(words, depth),
            Language::C | Language::Rust => Stores::Elsewhere,
        }
    }

    /// What the constructor of the class that `words` start with may do.
    fn constructed(&self, words: &[&[u8]], depth: usize) -> Stores {
        let head =
            words.iter().take_while(|word| !matches!(**word, b"=" | b"(" | b"{" | b"*" | b"&"));
        let classes =
            head.filter(|word| is_name(word) && self.project.definitions(word).next().is_some());
        let each = classes.map(|class| self.called(class, words, Language::Cpp, depth));
        each.max().unwrap_or(Stores::Elsewhere)
    }

    /// A call, whose `words` hold its receiver and its arguments.
    fn called(&self, name: &[u8], words: &[&[u8]], language: Language, depth: usize) -> Stores {
        if depth > MAX_DEPTH {
            return Stores::There;
        }
        if let Some(stores) =
            self.expanded(name, words, depth).filter(|_| language != Language::Rust)
        {
            return stores;
        }
        let bodies = self.project.definitions(name).map(|(_, definition)| {
            let syntax =
                Syntax::parse(Rc::clone(&definition.outline.text), language, &definition.extent);
            let each = syntax
                .iter()
                .flat_map(|it| it.root().subtree())
                .map(|node| self.stores(node, depth + 1));
            each.max().unwrap_or(Stores::There)
        });
        let is_given = self.names_place(words) || self.names_pointer(words);
        match bodies.max() {
            Some(Stores::Anywhere) if is_given => Stores::There,
            None if self.may_be_unseen(name, words, language) => match self.is_static || is_given {
                true => Stores::There,
                false => Stores::Anywhere,
            },
            Some(stores) if stores > Stores::Elsewhere || language == Language::C => stores,
            _ if WRITERS.iter().any(|writer| name.ends_with(writer)) => {
                self.through(words.split(|word| *word == b",").next().unwrap_or_default())
            }
            // A namesake may be the library's, whose functions change what they are given.
            _ if language != Language::C && self.names_place(words) && !reads_only(name) => {
                Stores::There
            }
            // A macro whose header was not found.
            None if name[0].is_ascii_uppercase()
                && language == Language::C
                && (is_given || self.is_static && self.project.lacks_files) =>
            {
                Stores::There
            }
            _ => Stores::Elsewhere,
        }
    }

    /// Whether a call of `name`, which the project does not define, may have been replaced by the
    /// body of some function: one of another file, or one that a pointer is known to lead to.
    fn may_be_unseen(&self, name: &[u8], words: &[&[u8]], language: Language) -> bool {
        let text = String::from_utf8_lossy(name);
        let is_pointer = || {
            words.windows(2).any(|it| matches!(it[0], b"." | b">") && it[1] == name)
                && language == Language::C
                || language != Language::Rust && !self.binary.find_statics(&text).is_empty()
        };
        let is_library = || {
            name.starts_with(b"__")
                || reads_only(name)
                || WRITERS.contains(&name)
                || self.binary.imports().any(|import| import == text)
        };
        is_pointer() || self.has_unseen_code && !is_library()
    }

    /// What a macro of that name may do, if there is one.
    fn expanded(&self, name: &[u8], given: &[&[u8]], depth: usize) -> Option<Stores> {
        let each = self.project.macros(name).map(|body| {
            let words = [&body[..], given].concat();
            let inner = body.iter().enumerate().filter(|(_, word)| is_name(word) && **word != name);
            let inner = inner.map(|(at, word)| match body.get(at + 1) {
                _ if depth > MAX_DEPTH => Stores::Anywhere,
                Some(&b"(") => self.called(word, &words, Language::C, depth + 1),
                _ => self.expanded(word, &[], depth + 1).unwrap_or(Stores::Elsewhere),
            });
            // Its parameters hide which member it assigns to, so any mention counts.
            let mentions = |word: &&[u8]| self.shape.names.iter().any(|it| it.as_bytes() == *word);
            let own = match has_assignment(&body) {
                true if words.iter().any(mentions) => Stores::There,
                true => self.through(given),
                false => Stores::Elsewhere,
            };
            inner.fold(own, Stores::max)
        });
        each.max()
    }
}

/// Whether a function of that name in a standard library leaves what it is given as it is.
fn reads_only(name: &[u8]) -> bool {
    matches!(
        name,
        b"len"
            | b"size"
            | b"is_empty"
            | b"empty"
            | b"c_str"
            | b"clone"
            | b"min"
            | b"max"
            | b"abs"
            | b"black_box"
            | b"printf"
            | b"println"
            | b"eprintln"
            | b"format"
            | b"assert"
            | b"assert_eq"
            | b"Some"
            | b"Ok"
            | b"Err"
    )
}

#[cfg(test)]
mod tests {
    use super::objects;

    #[test]
    fn the_last_name_of_a_path_is_its_object() {
        let words =
            ["a", "-", ">", "b", "[", "i", "]", "=", "c", ".", "f", "(", "&", "d", ".", "e", ")"];
        let words = words.map(str::as_bytes);
        assert_eq!(objects(&words), [b"b", b"c", b"f", b"e"]);
    }
}

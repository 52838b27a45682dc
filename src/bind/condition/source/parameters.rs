//! What the source says of parameters.

use reqprobe_probes::binary::{Binary, Die, SourceLocation};
use reqprobe_probes::placement::SourceSpan;

use super::{Sources, Token};

/// Words that end the type of a C++ parameter without a name.
const TYPE_WORDS: [&str; 12] = [
    "int", "char", "short", "long", "unsigned", "signed", "float", "double", "bool", "void",
    "const", "volatile",
];

impl Sources {
    /// Whether the text of `function` may change its parameter `name`, if that text can be read.
    pub fn may_assign(&self, function: Die, name: &str) -> Option<bool> {
        let at = function.declared_at()?;
        let tokens = self.tokens(&self.map.locate(&at.file.path));
        let words = words(tokens.get(tokens.iter().position(|(_, line)| *line >= at.line)?..)?);
        let body = words.iter().position(|word| *word == "{")?;
        let end = body + group(&words[body..]).len();
        let is_rust = function.unit().language() == reqprobe_probes::binary::Language::Rust;
        let is_changed = |index: usize| match is_rust {
            true => words[..index].ends_with(&["mut"]) && !words[..index].ends_with(&["&", "mut"]),
            false => index > body && is_assigned(&words[..index], &words[index + 1..]),
        };
        words[..body]
            .contains(&name)
            .then(|| (0..end).any(|index| words[index] == name && is_changed(index)))
            .or((name == "this").then_some(false))
    }

    /// Whether the line at `at` of C or C++ may change the variable `name`.
    pub fn assigns(&self, at: &SourceLocation, name: &str) -> bool {
        self.has_word_where(at, |before, word, after| word == name && is_assigned(before, after))
    }

    /// The same for a field of any object, unless the line changes no field.
    pub fn assigns_field(&self, at: &SourceLocation, name: &str) -> Option<bool> {
        let is_field = |before: &[&str]| matches!(before, [.., "."] | [.., "-", ">"]);
        let is_own =
            self.has_word_where(at, |_, word, after| word == name && is_assigned(&[], after));
        let is_any = || {
            self.has_word_where(at, |before, _, after| is_field(before) && is_assigned(&[], after))
        };
        (is_own || is_any()).then_some(is_own)
    }

    /// A pointer that the code indexes leads to that element, and not to the first of its array.
    pub fn objects_behind(&self, name: &str, span: &SourceSpan) -> Vec<String> {
        let tokens = self.tokens(&self.map.locate(&span.path));
        let words = words(&tokens);
        let from = |line| tokens.partition_point(|(_, own)| *own < line);
        let uses = (from(span.start.line)..from(span.end.line.saturating_add(1)))
            .filter(|&index| words[index] == name);
        let indices = uses.filter_map(|at| match &words[at + 1..] {
            ["[", "]", ..] => None,
            after @ ["[", ..] => Some(group(after)[1..].concat()),
            ["+", index, ..] => Some((*index).to_owned()),
            _ => None,
        });
        let elements = indices.flat_map(|index| ["&", ""].map(|it| format!("{it}{name}[{index}]")));
        Some(Vec::from_iter(elements)).filter(|it| !it.is_empty()).unwrap_or(vec![name.to_owned()])
    }

    /// `fits` is given each word on that line, with those before and after it.
    fn has_word_where(
        &self,
        at: &SourceLocation,
        fits: impl Fn(&[&str], &str, &[&str]) -> bool,
    ) -> bool {
        let tokens = self.tokens(&self.map.locate(&at.file.path));
        let words = words(&tokens);
        let from = |line| tokens.partition_point(|(_, own)| *own < line);
        (from(at.line)..from(at.line.saturating_add(1)))
            .any(|index| fits(&words[..index], words[index], &words[index + 1..]))
    }

    /// Whether `name` stands in the parameter list of a function, or of a Rust closure.
    pub fn is_in_parameters(&self, function: Die, name: &str) -> bool {
        let Some(at) = function.declared_at() else { return false };
        let tokens = self.tokens(&self.map.locate(&at.file.path));
        let words = words(&tokens[tokens.partition_point(|(_, line)| *line < at.line)..]);
        if function.name().is_some_and(|name| name.starts_with("{closure")) {
            let on_line = tokens.iter().filter(|(_, line)| *line == at.line).count();
            return words[..on_line]
                .split(|word| *word == "|")
                .skip(1)
                .step_by(2)
                .any(|list| list.contains(&name));
        }
        let mut depth = 0i64;
        let mut head = words.iter().take_while(|word| {
            depth += i64::from(**word == "(") - i64::from(**word == ")");
            depth > 0 || **word != "{"
        });
        head.any(|word| *word == name)
    }

    /// Whether an `extern` declaration of `name` stands in `function`, up to the line `last`.
    pub fn declares_extern(&self, function: Die, name: &str, last: u32) -> bool {
        let Some(at) = function.declared_at() else { return false };
        let path = self.map.locate(&at.file.path);
        let mut known = self.externs.borrow_mut();
        let words = known.entry(path).or_insert_with_key(|path| externs(&self.tokens(path)));
        words.iter().any(|(word, line)| word == name && (at.line..=last).contains(line))
    }

    /// Whether a Rust function may move its argument `name`, an `Rc` or an `Arc`, before its end.
    pub fn may_move(&self, function: Die, name: &str) -> bool {
        let Some(at) = function.declared_at() else { return true };
        let tokens = self.tokens(&self.map.locate(&at.file.path));
        let rest = &tokens[tokens.partition_point(|(_, line)| *line < at.line)..];
        let mut depth = 0i64;
        let end = (0..rest.len()).find(|&index| {
            let (word, line) = &rest[index];
            depth += i64::from(word == "{") - i64::from(word == "}");
            word == "}" && depth <= 0 && rest.get(index + 1).is_none_or(|next| next.1 > *line)
        });
        let Some(text) = end.map(|end| words(&rest[..=end])) else { return true };
        let takes_owner = |method: &str| {
            let declares = |tokens: &[Token]| {
                let words = words(tokens);
                let mut starts =
                    (0..words.len()).filter(|&at| words[at..].starts_with(&["fn", method]));
                let head = |at: usize| words[at..].split(|it| matches!(*it, "," | ")")).next();
                starts
                    .any(|at| head(at).is_some_and(|it| it.contains(&"self") && it.contains(&":")))
            };
            ["into", "try_into", "downcast"].contains(&method)
                || self
                    .search(function.binary(), Some(function), |it| declares(it).then_some(()))
                    .is_some()
        };
        let body = text.iter().position(|word| *word == "{").unwrap_or_default();
        (body..text.len()).filter(|&at| text[at] == name).any(|at| {
            text[body..at].contains(&"move")
                || match (&text[..at], &text[at + 1..]) {
                    ([.., other, "."], _) if *other != "." => false,
                    (_, [".", method, "(" | ":", ..]) => takes_owner(method),
                    (_, ["." | "[", ..]) => false,
                    ([.., "&" | "*"], _) => false,
                    _ => true,
                }
        })
    }

    /// Whether the source of a Rust function gives it the result `Result<(), E>`.
    pub fn returns_unit_result(&self, function: Die) -> bool {
        let Some(at) = function.declared_at() else { return false };
        let tokens = self.tokens(&self.map.locate(&at.file.path));
        let words = words(&tokens[tokens.partition_point(|(_, line)| *line < at.line)..]);
        let mut depth = 0i64;
        let head = words.iter().copied().take_while(|word| !matches!(*word, "{" | "where"));
        let outside = head.filter(|word| {
            depth += i64::from(*word == "(") - i64::from(*word == ")");
            depth == 0
        });
        // What stands in parentheses is left out, but for the closing one.
        let head: String = outside.collect();
        let result = head.rsplit_once(")->").map_or("", |(_, result)| result);
        let (path, arguments) = result.split_once('<').unwrap_or_default();
        path.rsplit("::").next() == Some("Result") && arguments.starts_with(')')
    }

    /// The names of the `count` parameters of `method` in the trait or class `owner`, but for `self`.
    pub fn method_parameters(
        &self,
        binary: &Binary,
        near: Die,
        owner: &str,
        method: &str,
        count: usize,
    ) -> Option<Vec<Option<String>>> {
        self.search(binary, Some(near), |tokens| {
            declared_parameters(&words(tokens), owner, method, count)
        })
    }
}

/// The words of each `extern` declaration that stands within braces.
fn externs(tokens: &[Token]) -> Vec<Token> {
    let (mut found, mut depth) = (Vec::new(), 0i64);
    for statement in tokens.split_inclusive(|(word, _)| matches!(word.as_str(), ";" | "{" | "}")) {
        let last = statement.last().map_or("", |(word, _)| word);
        if depth > 0 && last == ";" && statement.iter().any(|(word, _)| word == "extern") {
            found.extend_from_slice(statement);
        }
        depth += i64::from(last == "{") - i64::from(last == "}");
    }
    found
}

pub(super) fn words(tokens: &[Token]) -> Vec<&str> {
    tokens.iter().map(|(text, _)| text.as_str()).collect()
}

/// The words from an opening bracket up to, but without, the one that closes it.
pub(super) fn group<'w, 's>(words: &'w [&'s str]) -> &'w [&'s str] {
    let mut depth = 0i64;
    let end = words.iter().position(|word| {
        depth += i64::from(matches!(*word, "{" | "(" | "["))
            - i64::from(matches!(*word, "}" | ")" | "]"));
        depth == 0
    });
    &words[..end.unwrap_or(words.len())]
}

/// Whether the variable between `before` and `after`, or a field of it, is changed or has its address taken.
fn is_assigned(before: &[&str], mut after: &[&str]) -> bool {
    if matches!(before, [.., "."] | [.., "-", ">"]) {
        return false;
    }
    while let [".", _, rest @ ..] = after {
        after = rest;
    }
    let is_pointee = matches!(after, ["[", ..] | ["-", ">", ..]);
    let is_stepped = matches!(after, ["+", "+", ..] | ["-", "-", ..]);
    let is_set = match after {
        ["=", "=", ..] => false,
        ["=", ..]
        | ["+" | "-" | "*" | "/" | "%" | "&" | "|" | "^", "=", ..]
        | ["<", "<", "=", ..]
        | [">", ">", "=", ..] => true,
        _ => false,
    };
    let is_prefixed =
        matches!(before, [.., "+", "+"] | [.., "-", "-"] | [.., "(" | "," | "=", "&"]);
    is_stepped || (is_set && before.last() != Some(&"*")) || (is_prefixed && !is_pointee)
}

fn declared_parameters(
    words: &[&str],
    owner: &str,
    method: &str,
    count: usize,
) -> Option<Vec<Option<String>>> {
    let starts = (0..words.len()).filter(
        |at| matches!(words[*at..], ["trait" | "class" | "struct", name, ..] if name == owner),
    );
    let mut lists = starts.flat_map(|start| {
        let open = words[start..]
            .iter()
            .position(|word| matches!(*word, "{" | ";"))
            .map_or(words.len(), |open| start + open);
        let (body, is_rust) = (group(&words[open..]), words[start] == "trait");
        let declares = move |at: &usize| {
            body[*at] == method
                && if is_rust { body[..*at].ends_with(&["fn"]) } else { is_virtual(&body[..*at]) }
        };
        (0..body.len()).filter(declares).filter_map(move |at| {
            let open = at + body[at..].iter().position(|word| *word == "(")?;
            Some(parameter_names(group(&body[open..]).get(1..)?, is_rust))
        })
    });
    let mut fitting = lists.by_ref().filter(|names| names.len() == count);
    let first = fitting.next()?;
    fitting.all(|other| other == first).then_some(first)
}

fn is_virtual(before: &[&str]) -> bool {
    before
        .iter()
        .rev()
        .take_while(|word| !matches!(**word, ";" | "{" | "}" | "("))
        .any(|word| *word == "virtual")
}

fn parameter_names(list: &[&str], is_rust: bool) -> Vec<Option<String>> {
    let (mut depth, mut previous) = (0i64, "");
    let parameters = list.split(|word| {
        let closes = matches!(*word, ")" | "]" | "}") || (*word == ">" && previous != "-");
        depth += i64::from(matches!(*word, "(" | "[" | "{" | "<")) - i64::from(closes);
        previous = word;
        depth == 0 && *word == ","
    });
    let name = |parameter: &[&str]| {
        let head = parameter
            .split(|word| if is_rust { *word == ":" } else { matches!(*word, "=" | "[") })
            .next()?;
        let (last, rest) = head.split_last()?;
        let has_type = rest.iter().any(|word| !matches!(*word, "const" | "struct" | "enum"))
            && rest.last() != Some(&":");
        let is_name = last.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && (is_rust || (has_type && !TYPE_WORDS.contains(last)));
        is_name.then(|| (*last).to_owned())
    };
    let real = parameters.filter(|parameter| !matches!(parameter, [] | ["void"]));
    real.map(name).filter(|name| name.as_deref() != Some("self")).collect()
}

#[cfg(test)]
mod tests {
    use super::super::tokenise;
    use super::*;

    fn names(source: &str, count: usize) -> Option<String> {
        let names = declared_parameters(&words(&tokenise(source)), "Store", "put", count)?;
        Some(names.iter().map(|name| name.as_deref().unwrap_or("-")).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn interfaces_name_their_parameters() {
        let cpp = "class Store; class Store : Base { virtual bool put(const std::map<int, int> &all, std::string, unsigned int, int n = f(1, 2)) = 0; };";
        assert_eq!(names(cpp, 4).as_deref(), Some("all - - n"));
        assert_eq!(names(cpp, 3), None);
        let rust =
            "trait Store { fn put<T>(&mut self, mut key: &str, f: impl Fn(u8, T) -> u8, n: u8); }";
        assert_eq!(names(rust, 3).as_deref(), Some("key f n"));
    }

    #[test]
    fn assignments_are_told_from_uses() {
        let changes = |source: &&str| {
            let tokens = tokenise(source);
            let words = words(&tokens);
            let at = words.iter().position(|word| *word == "n").unwrap();
            is_assigned(&words[..at], &words[at + 1..])
        };
        assert!(["n = 1", "n.a.b <<= 1", "*n++ = 0", "--n", "f(&n)"].iter().all(changes));
        assert!(
            !["n == 1", "n <= 1", "*n = 0", "n->a = 1", "n[0] = 1", "s.n = 1", "a & n"]
                .iter()
                .any(changes)
        );
    }
}

//! What the source says of the program's own `==`, and of its byte order.

use reqprobe_probes::binary::{Die, Language};
use reqprobe_probes::types::{Equality, Source};

use super::Sources;
use super::parameters::{group, words};

impl Source for Sources {
    fn has_word(&self, near: Die, word: &str) -> bool {
        let has = |tokens: &[super::Token]| tokens.iter().any(|(own, _)| own == word).then_some(());
        self.search(near.binary(), Some(near), has).is_some()
    }

    fn equality(&self, function: Die) -> Equality {
        let Some(at) = function.declared_at() else { return Equality::Other };
        let tokens = self.tokens(&self.map.locate(&at.file.path));
        let from = |line| tokens.partition_point(|(_, own)| *own < line);
        let words = words(&tokens[from(at.line)..]);
        let line = &words[..from(at.line.saturating_add(1)) - from(at.line)];
        let head: &[&str] = match (function.unit().language(), function.name().unwrap_or_default())
        {
            (Language::Rust, name) => &["fn", name.split('<').next().unwrap_or(name)],
            (_, "operator==") => &["operator", "=", "="],
            _ => &["operator", "<"],
        };
        match line.windows(head.len()).position(|found| found == head) {
            Some(start) => of_definition(&words[start..]),
            // A derived function has the line of its trait's name in the attribute.
            None if line.iter().any(|word| matches!(*word, "PartialEq" | "PartialOrd" | "Ord")) => {
                Equality::Generated
            }
            // A defaulted `<=>` brings an `==` with it.
            None if line.windows(2).any(|pair| pair == ["=", "default"]) => Equality::Generated,
            None => Equality::Other,
        }
    }
}

/// `words` start at the function's name.
fn of_definition(words: &[&str]) -> Equality {
    let Some(end) = words.iter().position(|word| matches!(*word, "{" | ";")) else {
        return Equality::Other;
    };
    let body = match &words[..=end] {
        [.., "=", "default", ";"] => return Equality::Generated,
        [.., ";"] => return Equality::Other,
        _ => group(&words[end..]),
    };
    let is_by_address = body.contains(&"ptr_eq")
        || body.contains(&"as_ptr")
        || body.windows(4).any(|words| words == ["ptr", ":", ":", "eq"])
        || body.windows(4).any(|words| match words {
            ["=", "=", "this", next] => *next != "-",
            _ => matches!(words, ["=", "=", "&", _] | ["this", "=", "=", _]),
        });
    let is_plain = |word: &&str| !matches!(*word, "{" | "}" | "(" | ")" | "return" | ";");
    let has_call =
        body.windows(2).any(|pair| pair[1] == "(" && is_name(pair[0]) && pair[0] != "return");
    let plain: Vec<_> = body.iter().copied().filter(is_plain).collect();
    let fields =
        plain.split(|word| *word == "&").filter(|part| !part.is_empty()).map(compared_field);
    match fields.collect::<Option<Vec<_>>>() {
        _ if is_by_address => Equality::Identity,
        Some(fields) if !has_call => Equality::Fields(fields),
        _ if plain.join(" ").split(" & & ").all(is_symmetric) => Equality::Reflexive,
        _ => Equality::Other,
    }
}

/// Whether a part of a conjunction reads the same of both values, as `abs(x - o.x) < 1` does and `valid` does not.
fn is_symmetric(part: &str) -> bool {
    let words: Vec<_> = part.split(' ').collect();
    let pairs = || words.windows(2);
    let is_twice = |field| is_name(field) && words.iter().filter(|it| **it == field).count() >= 2;
    let negates = |pair: &[&str]| pair[0] == "!" && !pair[1].ends_with("cmp");
    pairs().any(|pair| matches!(pair[0], "." | ">") && is_twice(pair[1]))
        && !pairs().any(negates)
        && !words.iter().any(|word| matches!(*word, "if" | "?" | "match"))
}

fn is_name(word: &str) -> bool {
    word.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
}

/// `f`, if `words` are `a.f == b.f` or `f == b.f`.
fn compared_field(words: &[&str]) -> Option<String> {
    fn access<'w>(words: &[&'w str]) -> Option<(&'w str, &'w str)> {
        match *words {
            [field] | ["this", "-", ">", field] => Some(("this", field)),
            [owner, ".", field] => Some((owner, field)),
            _ => None,
        }
    }
    let middle = words.windows(2).position(|pair| pair == ["=", "="])?;
    let (left, right) = (access(&words[..middle])?, access(&words[middle + 2..])?);
    (left.0 != right.0 && left.1 == right.1).then(|| left.1.to_owned())
}

#[cfg(test)]
mod tests {
    use super::super::tokenise;
    use super::*;

    #[test]
    fn an_operator_is_known_by_its_definition() {
        let read = |source| of_definition(&words(&tokenise(source)));
        let returning = |value: &str| {
            of_definition(&words(&tokenise(&format!("operator==(S o) {{ return {value}; }}"))))
        };
        let fields = |names: &[&str]| Equality::Fields(names.iter().map(|&it| it.into()).collect());
        assert_eq!(read("operator==(const S &) const = default;"), Equality::Generated);
        assert_eq!(
            read("operator==(S o) { return x == o.x && (o.y == this->y); }"),
            fields(&["x", "y"])
        );
        assert_eq!(read("fn eq(&self, o: &Self) -> bool { self.0 == o.0 }"), fields(&["0"]));
        assert_eq!(
            read("fn eq(&self, o: &Self) -> bool { Rc::ptr_eq(&self.0, &o.0) }"),
            Equality::Identity
        );
        for other in ["x == o.y", "ok && o.ok && x == o.x", "!(x == o.x)", "x == x"] {
            assert_eq!(returning(other), Equality::Other, "{other}");
        }
        for alike in ["x() == o.x()", "x == o.x || y == o.y", "abs(x - o.x) < 1 && y == o.y"] {
            assert_eq!(returning(alike), Equality::Reflexive, "{alike}");
        }
    }
}

use super::table::{Table, Value};
use crate::model::{Node, SourceLine, Trigger};
use crate::{Diagnostic, Located};

/// The keys of `table` that name code. Any fault in them gives `None`, since the rest would name other code.
pub(super) fn node(table: &mut Table<'_>) -> Option<Node> {
    let faults = table.reader.faults();
    let [function, at, nth, file, line, module] =
        ["in", "at", "nth", "file", "line", "module"].map(|key| table.get(key));
    let refuse = |value: Value<'_>, message: String, help| {
        value.reader.report(Diagnostic::error(message).at(&value.key().span).help(help));
    };
    if line.is_some() {
        for other in [function, at, nth, file].into_iter().flatten() {
            let message = format!("`{}` cannot be combined with `line`", *other.key());
            refuse(
                other,
                message,
                "`line` names the file and the code by itself: keep one of the two",
            );
        }
    } else if let (Some(nth), None) = (nth, at) {
        let help = "to choose among functions, add `file`, a longer path or parameter types";
        refuse(nth, "`nth` counts the matches of `at`, which is missing".into(), help);
    }
    let Some(anchor) = function.or(line) else {
        table.lacks(
            "in",
            "`in` or `line`",
            "name its code: in = \"function\", or line = \"file.c:42\"",
        );
        return None;
    };
    let node = Node {
        span: anchor.span(),
        function: function.and_then(Value::name),
        at: at.and_then(Value::name),
        nth: nth.and_then(Value::count),
        file: file.and_then(Value::name),
        line: line.and_then(source_line),
        module: module.and_then(Value::name),
        trigger: Trigger::Code,
    };
    (table.reader.faults() == faults).then_some(node)
}

/// Whether the keys of `table` name a function as a whole.
pub(super) fn names_function(table: &mut Table<'_>) -> bool {
    table.get("at").is_none() && table.get("line").is_none()
}

/// Whether they name what has a `$result`: a function as a whole, or an async block.
pub(super) fn has_result(table: &mut Table<'_>) -> bool {
    let at = table.get("at").and_then(Value::as_str).unwrap_or_default();
    let mut words = at.trim_start().split(|it: char| !it.is_alphanumeric() && it != '_');
    names_function(table) || words.next() == Some("async")
}

fn source_line(value: Value<'_>) -> Option<Located<SourceLine>> {
    let parse = |text: &str| {
        let (file, line) = text.rsplit_once(':')?;
        let line = line.trim().parse().ok().filter(|&line| line > 0)?;
        let has_column = file.rsplit_once(':').is_some_and(|(_, last)| last.parse::<u32>().is_ok());
        (!file.trim().is_empty() && !has_column)
            .then(|| SourceLine { file: file.trim().to_owned(), line })
    };
    match value.as_str().and_then(parse) {
        Some(line) => Some(Located { value: line, span: value.span() }),
        None => value.refuse("a file and a line number", Some("write it as \"login.c:42\"".into())),
    }
}

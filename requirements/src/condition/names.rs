//! The parts of the grammar that start with a name: paths, types, calls and `$` variables.

use super::lexer::TokenKind;
use super::parser::Parser;
use super::{
    Builtin, CpuRegister, Expr, ExprKind, Name, Parsed, Quantifier, Special, SyntaxError, TypeName,
};
use crate::did_you_mean;

const QUALIFIERS: [&str; 7] = ["const", "mut", "volatile", "struct", "union", "enum", "class"];
const C_TYPE_WORDS: [&str; 7] = ["signed", "unsigned", "char", "short", "int", "long", "double"];

impl Parser<'_> {
    fn word(&mut self, what: &str) -> Parsed<Name> {
        let TokenKind::Word(word) = self.peek().kind else { return Err(self.expected(what)) };
        let name = Name { text: word.to_owned(), range: self.peek().range.clone() };
        self.advance();
        Ok(name)
    }

    /// `a::b`, `::a`, or `Type::<int>::a`, which becomes `Type<int>::a`.
    fn path(&mut self, what: &str) -> Parsed<Name> {
        let start = self.peek().range.start;
        let mut text = String::from(if self.eat("::") { "::" } else { "" });
        text += &self.word(what)?.text;
        while self.eat("::") {
            text += &if self.sees("<") {
                self.type_arguments()?
            } else {
                format!("::{}", self.word("a name")?.text)
            };
        }
        Ok(Name { text, range: start..self.taken_end() })
    }

    /// The text from `<` to its `>`.
    fn type_arguments(&mut self) -> Parsed<String> {
        let start = self.peek().range.start;
        let mut open = 0_usize;
        loop {
            match self.peek().kind {
                TokenKind::Symbol("<") => open += 1,
                TokenKind::Symbol(close @ (">" | ">>")) => open = open.saturating_sub(close.len()),
                TokenKind::End => return Err(self.expected("`>`")),
                _ => {}
            }
            self.advance();
            if open == 0 {
                return Ok(self.slice(start..self.taken_end()).to_owned());
            }
        }
    }

    pub fn type_name(&mut self) -> Parsed<TypeName> {
        let mut pointers = 0;
        loop {
            if self.eat("*") {
                pointers += 1;
            } else if !QUALIFIERS.iter().any(|qualifier| self.eat(qualifier)) {
                break;
            }
        }
        let mut name = self.path("a type")?;
        if C_TYPE_WORDS.contains(&name.text.as_str()) {
            while let Some(word) = C_TYPE_WORDS.iter().find(|word| self.eat(word)) {
                name.text = format!("{} {word}", name.text);
            }
        } else if pointers > 0 && self.sees("<") && self.peek().range.start == name.range.end {
            name.text += &self.type_arguments()?;
        }
        name.range.end = self.taken_end();
        Ok(TypeName { pointers, name })
    }

    pub fn variant(&mut self) -> Parsed<Name> {
        let variant = self.path("a variant")?;
        if self.sees("(") {
            return Err(SyntaxError::new(
                "`is` takes a variant's name alone",
                self.peek().range.clone(),
            )
            .help(format!("write `x is {} && x.0 == ...`", variant.text)));
        }
        Ok(variant)
    }

    /// What follows `.` or `->`.
    pub fn member(&mut self, base: Expr) -> Parsed<ExprKind> {
        let field = self.word("a field")?;
        if self.eat("(") {
            self.call(field, Some(base))
        } else {
            Ok(ExprKind::Field { base: Box::new(base), field })
        }
    }

    pub fn name_or_call(&mut self) -> Parsed<ExprKind> {
        let name = self.path("a name")?;
        let definition = self.context.definitions.and_then(|all| all.get(&name.text));
        if let Some(definition) = definition {
            if self.eat("(") {
                let arguments = self.list(")")?;
                return self.expand(&name, definition, &arguments);
            }
            if !definition.has_parameters() && !self.bound.contains(&name.text) {
                return self.expand(&name, definition, &[]);
            }
        }
        if !self.eat("(") {
            return Ok(match name.text.as_str() {
                "true" => ExprKind::Bool(true),
                "false" => ExprKind::Bool(false),
                "null" | "NULL" | "nullptr" => ExprKind::Null,
                _ => ExprKind::Name(name.text),
            });
        }
        match name.text.as_str() {
            "old" => self.old(name),
            "caller" => self.last_argument().map(ExprKind::Caller),
            "all" => self.quantified(Quantifier::All),
            "any" => self.quantified(Quantifier::Any),
            _ => self.call(name, None),
        }
    }

    fn last_argument(&mut self) -> Parsed<Box<Expr>> {
        let argument = self.expression()?;
        self.require(")")?;
        Ok(Box::new(argument))
    }

    fn old(&mut self, name: Name) -> Parsed<ExprKind> {
        if self.inside_old {
            return Err(SyntaxError::new("`old` cannot stand inside `old`", name.range)
                .help("leave the inner one out"));
        }
        if !self.context.old {
            return Err(SyntaxError::new("`old` can only be used in `post` and `throws`", name.range)
                .help("this is read when the node is entered, so leave `old` out, or move the condition to `post`"));
        }
        self.inside_old = true;
        let argument = self.last_argument();
        self.inside_old = false;
        argument.map(ExprKind::Old)
    }

    fn quantified(&mut self, quantifier: Quantifier) -> Parsed<ExprKind> {
        let show_form = |error: SyntaxError| {
            error.help("the forms are `all(x in items, x > 0)` and `all(i in 0..n, items[i] > 0)`")
        };
        let index = self.word("the index's name").map_err(show_form)?;
        self.require("in").map_err(show_form)?;
        let items = self.bound_or_items()?;
        if !self.sees("..") && !self.sees("..=") {
            self.require(",").map_err(show_form)?;
            let body = self.quantifier_body(&index)?;
            return Ok(ExprKind::Each { quantifier, item: index, items, body });
        }
        let bounds = self.rest_of_bounds(items)?;
        self.require(",").map_err(show_form)?;
        let body = self.quantifier_body(&index)?;
        Ok(ExprKind::Quantified { quantifier, index, bounds, body })
    }

    fn quantifier_body(&mut self, variable: &Name) -> Parsed<Box<Expr>> {
        self.bound.push(variable.text.clone());
        let body = self.last_argument();
        self.bound.pop();
        body
    }

    /// What follows `function(`.
    fn call(&mut self, function: Name, receiver: Option<Expr>) -> Parsed<ExprKind> {
        use Builtin::{Held, IsFinite, IsNan, Sqrt};
        let mut arguments = self.list(")")?;
        let listed: Vec<_> = self
            .context
            .queries
            .iter()
            .filter(|entry| fits(entry, &function.text))
            .cloned()
            .collect();
        let builtin = Builtin::ALL.into_iter().find(|builtin| builtin.name() == function.text);
        // Listing `Stack::len` gives meaning to `stack.len()`, but leaves `len(items)` as it is.
        // Many classes have a `text` or `bytes`, so for those only the argument's type can tell.
        let shadows_builtin = receiver.is_some()
            || listed.contains(&function.text)
            || matches!(builtin, Some(Builtin::Text | Builtin::Bytes))
            || matches!(builtin, Some(Held | IsFinite | IsNan | Sqrt));
        match builtin {
            Some(builtin) if listed.is_empty() || !shadows_builtin => {
                arguments.splice(0..0, receiver);
                if arguments.len() == builtin.arity() {
                    return Ok(ExprKind::Call { function: builtin, arguments });
                }
                let wanted = if builtin.arity() == 1 { "one argument" } else { "two arguments" };
                let message =
                    format!("`{}` takes {wanted}, not {}", function.text, arguments.len());
                Err(SyntaxError::new(message, function.range))
            }
            _ if !listed.is_empty() => Ok(ExprKind::Query {
                function,
                listed,
                receiver: receiver.map(Box::new),
                arguments,
            }),
            _ if self.context.construct && receiver.is_none() => {
                Ok(ExprKind::Construct { variant: function, arguments })
            }
            _ => Err(self.unknown_function(function)),
        }
    }

    fn unknown_function(&self, function: Name) -> SyntaxError {
        let name = function.text;
        let known =
            Builtin::ALL.map(Builtin::name).into_iter().chain(["old", "caller", "all", "any"]);
        let known = known.chain(self.context.definitions.into_iter().flat_map(|all| all.names()));
        let instead = match name.as_str() {
            "Some" | "Ok" | "Err" => Some(format!("write `x is {name} && x.0 == ...`")),
            path if let Some((_, last)) = path.rsplit_once("::")
                && last.starts_with(char::is_uppercase) =>
            {
                Some(format!("for a variant, write `x is {last} && x.0 == ...`"))
            }
            "is_some" | "has_value" => Some("write `x is Some`".into()),
            "is_none" => Some("write `x is None`".into()),
            "is_ok" => Some("write `x is Ok`".into()),
            "is_err" => Some("write `x is Err`".into()),
            "is_nan" | "is_finite" => Some(format!("write `{}(x)`", name.replace('_', ""))),
            "unwrap" => Some("write `x.0`".into()),
            "size" | "length" | "strlen" | "is_empty" | "isEmpty" | "empty" => {
                Some("did you mean `len`?".into())
            }
            "strcmp" => Some("write `text(a) == text(b)`".into()),
            _ => did_you_mean(&name, known.chain(self.context.queries.iter().map(String::as_str))),
        };
        let listing = format!(
            "if it is a function of the target, and no macro, list it at the top of the file: queries = [\"{name}\"]"
        );
        SyntaxError::new(
            format!("`{name}` is neither a built-in function nor listed in `queries`"),
            function.range,
        )
        .help(instead.into_iter().chain([listing]).collect::<Vec<_>>().join("\n"))
    }

    pub fn dollar(&mut self, name: &str) -> Parsed<ExprKind> {
        let range = self.peek().range.clone();
        self.advance();
        let special = match name {
            "result" if self.inside_old => {
                return Err(SyntaxError::new("`$result` has no old value", range));
            }
            "result" if !self.context.result => {
                return Err(SyntaxError::new(
                    "`$result` can only be used in `post` of a function",
                    range,
                )
                .help("it needs a node that is named by `in` alone or is an async block; in an event, `on = \"leave\"` too"));
            }
            "result" => Special::Result,
            "time" => Special::Time,
            "caller" => Special::Caller,
            "thread" => Special::Thread,
            "requirement" if self.eat(".") && self.eat("id") => Special::RequirementId,
            "requirement" => {
                return Err(SyntaxError::new("only `$requirement.id` can be read", range));
            }
            _ if self.context.any_variable
                || self.context.variables.iter().any(|it| it == name) =>
            {
                return Ok(ExprKind::Variable(name.into()));
            }
            "sp" => Special::Register(CpuRegister::StackPointer),
            "primask" => Special::Register(CpuRegister::Primask),
            "basepri" => Special::Register(CpuRegister::Basepri),
            "ipsr" => Special::Register(CpuRegister::Ipsr),
            _ => {
                let specials = ["time", "caller", "thread", "requirement.id"].into_iter();
                let known = self.context.variables.iter().map(String::as_str).chain(specials);
                let known = known.chain(self.context.result.then_some("result"));
                let known: Vec<_> = known.map(|known| format!("${known}")).collect();
                let help = did_you_mean(&format!("${name}"), &known)
                    .unwrap_or_else(|| format!("known here: {}", known.join(", ")));
                return Err(
                    SyntaxError::new(format!("`${name}` is not known here"), range).help(help)
                );
            }
        };
        Ok(ExprKind::Special(special))
    }
}

/// Whether an entry of `queries` and the name in a call can mean one function.
fn fits(entry: &str, called: &str) -> bool {
    let entry = entry.split('(').next().unwrap_or(entry).trim();
    let ends_with =
        |long: &str, short| long.strip_suffix(short).is_some_and(|rest| rest.ends_with("::"));
    entry == called || ends_with(entry, called) || ends_with(called, entry)
}

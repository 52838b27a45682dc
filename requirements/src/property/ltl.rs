//! The syntax of LTL. From tightest to loosest: `! X F G`, `U W`, `&`, `|`, `->`, `<->`.

use super::{Formula, quoted_name};
use crate::{Diagnostic, Limit};

const MAX_LENGTH: usize = 5_000;
const MAX_DEPTH: usize = 100;
const TOO_LARGE: Limit = Limit::Formula { length: MAX_LENGTH, depth: MAX_DEPTH };

const OPERATORS: &str = "\
the operators are `!`, `&`, `|`, `->`, `<->`, `X`, `F`, `G`, `U` and `W`;
a name with spaces or punctuation goes in double quotes";

/// Longer ones first, with their usual spelling.
const SYMBOLS: [(&str, &str); 9] = [
    ("<->", "<->"),
    ("->", "->"),
    ("&&", "&"),
    ("||", "|"),
    ("&", "&"),
    ("|", "|"),
    ("!", "!"),
    ("(", "("),
    (")", ")"),
];

/// The formula, unless it is too large, and the names that its letters stand for.
pub(super) fn parse(text: &str) -> Result<(Result<Formula, Limit>, Vec<String>), Diagnostic> {
    let tokens = tokens(text)?;
    if tokens.len() > MAX_LENGTH {
        return Ok((Err(TOO_LARGE), Vec::new()));
    }
    let mut parser = Parser { rest: &tokens, names: Vec::new(), depth: 0 };
    let formula = match parser.equivalence() {
        Ok(_) if !parser.rest.is_empty() => return Err(parser.expected("an operator")),
        Ok(formula) => Ok(formula),
        Err(Stop::TooDeep) => Err(TOO_LARGE),
        Err(Stop::Syntax(error)) => return Err(error),
    };
    Ok((formula, parser.names))
}

#[derive(PartialEq)]
enum Token<'a> {
    Symbol(&'static str),
    Word(&'a str),
    Quoted(String),
}

fn tokens(text: &str) -> Result<Vec<Token<'_>>, Diagnostic> {
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let symbol = SYMBOLS.iter().find(|(spelling, _)| rest.starts_with(spelling));
        let (token, after) = if let Some((spelling, symbol)) = symbol {
            (Token::Symbol(symbol), &rest[spelling.len()..])
        } else if let Some(inside) = rest.strip_prefix('"') {
            quoted_name(inside).map(|(name, after)| (Token::Quoted(name), after))?
        } else if first.is_alphanumeric() || first == '_' {
            let ends = |&(at, character): &(usize, char)| {
                !(character.is_alphanumeric() || "_.:-".contains(character))
                    || rest[at..].starts_with("->")
            };
            let (word, after) =
                rest.split_at(rest.char_indices().find(ends).map_or(rest.len(), |(at, _)| at));
            (Token::Word(word), after)
        } else {
            let message = format!("unknown operator `{first}` in the formula");
            return Err(Diagnostic::error(message).help(OPERATORS));
        };
        tokens.push(token);
        rest = after.trim_start();
    }
    Ok(tokens)
}

enum Stop {
    Syntax(Diagnostic),
    TooDeep,
}

type Parsed = Result<Formula, Stop>;

struct Parser<'a> {
    rest: &'a [Token<'a>],
    names: Vec<String>,
    depth: usize,
}

impl Parser<'_> {
    fn take(&mut self, token: &Token<'_>) -> bool {
        let found = self.rest.first() == Some(token);
        if found {
            self.rest.split_off_first();
        }
        found
    }

    fn expected(&self, what: &str) -> Diagnostic {
        let found = match self.rest.first() {
            None => "the end".to_owned(),
            Some(Token::Symbol(text) | Token::Word(text)) => format!("`{text}`"),
            Some(Token::Quoted(name)) => format!("`\"{name}\"`"),
        };
        Diagnostic::error(format!("expected {what} in the formula, found {found}")).help(OPERATORS)
    }

    fn nested(&mut self, levels: usize, parse: fn(&mut Self) -> Parsed) -> Parsed {
        self.depth += levels;
        let formula = if self.depth > MAX_DEPTH { Err(Stop::TooDeep) } else { parse(self) };
        self.depth -= levels;
        formula
    }

    fn equivalence(&mut self) -> Parsed {
        let left = self.implication()?;
        if !self.take(&Token::Symbol("<->")) {
            return Ok(left);
        }
        Ok(Formula::Same(left.into(), self.nested(1, Self::equivalence)?.into()))
    }

    fn implication(&mut self) -> Parsed {
        let conjunction = |parser: &mut Self| parser.list("&", Self::until, Formula::All);
        let left = self.list("|", conjunction, Formula::Any)?;
        if !self.take(&Token::Symbol("->")) {
            return Ok(left);
        }
        Ok(left.implies(self.nested(1, Self::implication)?))
    }

    fn list(
        &mut self,
        separator: &'static str,
        part: fn(&mut Self) -> Parsed,
        join: fn(Vec<Formula>) -> Formula,
    ) -> Parsed {
        let mut parts = vec![part(self)?];
        while self.take(&Token::Symbol(separator)) {
            parts.push(part(self)?);
        }
        Ok(if parts.len() == 1 { parts.remove(0) } else { join(parts) })
    }

    fn until(&mut self) -> Parsed {
        let left = self.operand()?;
        if self.take(&Token::Word("U")) {
            Ok(left.until(self.nested(1, Self::until)?))
        } else if self.take(&Token::Word("W")) {
            Ok(left.unless(self.nested(1, Self::until)?))
        } else {
            Ok(left)
        }
    }

    fn operand(&mut self) -> Parsed {
        if self.take(&Token::Symbol("!")) {
            return Ok(!self.nested(1, Self::operand)?);
        }
        if self.take(&Token::Symbol("(")) {
            let inner = self.nested(1, Self::equivalence)?;
            if !self.take(&Token::Symbol(")")) {
                return Err(Stop::Syntax(self.expected("an operator or `)`")));
            }
            return Ok(inner);
        }
        let formula = match self.rest {
            [Token::Word(word), next, ..] if is_prefix(word) && begins_operand(next) => {
                self.rest.split_off_first();
                let inner = self.nested(word.len(), Self::operand)?;
                return Ok(word.chars().rev().fold(inner, |inner, operator| match operator {
                    'X' => inner.next(),
                    'F' => inner.eventually(),
                    _ => inner.always(),
                }));
            }
            [Token::Word("true" | "TRUE"), ..] => Formula::Constant(true),
            [Token::Word("false" | "FALSE"), ..] => Formula::Constant(false),
            [Token::Word(operator @ ("X" | "F" | "G")), ..] => {
                self.rest.split_off_first();
                return Err(Stop::Syntax(self.expected(&format!("a formula after `{operator}`"))));
            }
            [token @ Token::Word(name), ..] if begins_operand(token) => self.letter(name),
            [Token::Quoted(name), ..] => self.letter(name),
            _ => return Err(Stop::Syntax(self.expected("a name"))),
        };
        self.rest.split_off_first();
        Ok(formula)
    }

    fn letter(&mut self, name: &str) -> Formula {
        Formula::Is(self.names.iter().position(|known| known == name).unwrap_or_else(|| {
            self.names.push(name.to_owned());
            self.names.len() - 1
        }))
    }
}

/// One prefix operator, or several run together as in `GF`.
fn is_prefix(word: &str) -> bool {
    word.chars().all(|character| "XFG".contains(character))
}

fn begins_operand(token: &Token<'_>) -> bool {
    match token {
        Token::Symbol(symbol) => matches!(*symbol, "!" | "("),
        Token::Word(word) => !matches!(*word, "U" | "W"),
        Token::Quoted(_) => true,
    }
}

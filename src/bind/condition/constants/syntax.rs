//! The expressions that a Rust constant may be worked out from.

/// Bounds the depth of an expression as well.
const MAX_WORDS: usize = 400;

/// Binary operators, loosest first.
const LEVELS: [&[&str]; 6] = [&["|"], &["^"], &["&"], &["<<", ">>"], &["+", "-"], &["*", "/", "%"]];

pub enum ConstantExpr {
    /// As written, with its suffix.
    Number(String),
    /// A character and whether it is a byte.
    Character(char, bool),
    Text(String),
    Path(Vec<String>),
    Negate(Box<Self>),
    Not(Box<Self>),
    Binary(&'static str, Box<Self>, Box<Self>),
    Cast(Box<Self>, Vec<String>),
    /// The path of a function, that of its generic argument, and its arguments.
    Call(Vec<String>, Vec<String>, Vec<Self>),
    Method(Box<Self>, String, Vec<Self>),
}

struct Parser<'a>(&'a [String]);

pub fn parse(words: &[String]) -> Option<ConstantExpr> {
    let mut parser = Parser(Some(words).filter(|words| words.len() <= MAX_WORDS)?);
    parser.binary(0).filter(|_| parser.0.is_empty())
}

fn is_name(word: &str) -> bool {
    word.chars().all(|it| it.is_alphanumeric() || it == '_') && !is_number(word)
}

fn is_number(word: &str) -> bool {
    word.starts_with(|it: char| it.is_ascii_digit())
}

impl<'a> Parser<'a> {
    fn take_if(&mut self, fits: impl Fn(&str) -> bool) -> Option<&'a str> {
        let (first, rest) = self.0.split_first().filter(|(first, _)| fits(first))?;
        self.0 = rest;
        Some(first)
    }

    /// Each character of a `symbol` is a word of its own.
    fn eat(&mut self, symbol: &str) -> bool {
        let is_next = self.0.get(..symbol.len()).is_some_and(|words| words.concat() == symbol);
        self.0 = &self.0[if is_next { symbol.len() } else { 0 }..];
        is_next
    }

    fn binary(&mut self, level: usize) -> Option<ConstantExpr> {
        let Some(operators) = LEVELS.get(level) else { return self.cast() };
        let mut left = self.binary(level + 1)?;
        while let Some(operator) = operators.iter().find(|operator| self.eat(operator)) {
            left = ConstantExpr::Binary(operator, left.into(), self.binary(level + 1)?.into());
        }
        Some(left)
    }

    fn cast(&mut self) -> Option<ConstantExpr> {
        let mut value = self.unary()?;
        while self.take_if(|word| word == "as").is_some() {
            value = ConstantExpr::Cast(value.into(), self.path());
        }
        Some(value)
    }

    fn unary(&mut self) -> Option<ConstantExpr> {
        if self.eat("-") {
            return Some(ConstantExpr::Negate(self.unary()?.into()));
        } else if self.eat("!") {
            return Some(ConstantExpr::Not(self.unary()?.into()));
        }
        let mut value = self.primary()?;
        while self.eat(".") {
            let method = self.take_if(is_name)?.to_owned();
            value = ConstantExpr::Method(value.into(), method, self.arguments()?);
        }
        Some(value)
    }

    fn arguments(&mut self) -> Option<Vec<ConstantExpr>> {
        let mut all = self.eat("(").then(Vec::new)?;
        while !self.eat(")") {
            all.push(self.binary(0)?);
            self.eat(",");
        }
        Some(all)
    }

    fn path(&mut self) -> Vec<String> {
        let mut path = Vec::new();
        while (self.eat("::") || path.is_empty())
            && let Some(name) = self.take_if(is_name)
        {
            path.push(name.to_owned());
        }
        path
    }

    fn primary(&mut self) -> Option<ConstantExpr> {
        let (first, second) = (self.0.first()?.as_str(), self.0.get(1).map_or("", String::as_str));
        if self.eat("(") {
            return self.binary(0).filter(|_| self.eat(")"));
        } else if self.eat("{") {
            return self.binary(0).filter(|_| self.eat("}"));
        } else if is_number(first) {
            return self.number().map(ConstantExpr::Number);
        } else if first.ends_with(['"', '#']) {
            return text(self.take_if(|_| true)?).map(ConstantExpr::Text);
        }
        let is_byte = second.starts_with('\'') && self.eat("b");
        if let Some(quoted) = self.take_if(|word| word.starts_with('\'')) {
            let inside = unescaped(quoted.strip_prefix('\'')?.strip_suffix('\'')?)?;
            return Some(ConstantExpr::Character(inside.parse().ok()?, is_byte));
        }
        let path = Some(self.path()).filter(|path| !path.is_empty())?;
        // `<<` follows a name without the `::` that comes before a generic argument.
        let is_generic = self.0.get(1).is_some_and(|it| is_name(it)) && self.eat("<");
        let generic =
            if is_generic { Some(self.path()).filter(|_| self.eat(">"))? } else { Vec::new() };
        match is_generic || self.0.first().is_some_and(|word| word == "(") {
            true => Some(ConstantExpr::Call(path, generic, self.arguments()?)),
            false => Some(ConstantExpr::Path(path)),
        }
    }

    /// `1.5e-3` comes as five words.
    fn number(&mut self) -> Option<String> {
        let mut number = self.take_if(is_number)?.to_owned();
        if self.0.get(1).is_none_or(|next| !is_name(next)) && self.eat(".") {
            number = number + "." + self.take_if(is_number).unwrap_or_default();
        }
        if number.ends_with(['e', 'E']) && !number.starts_with("0x") && !number.ends_with("size") {
            number =
                number + self.take_if(|it| matches!(it, "+" | "-"))? + self.take_if(is_number)?;
        }
        Some(number.replace('_', ""))
    }
}

/// The value of a string literal, raw or not.
fn text(literal: &str) -> Option<String> {
    let literal = literal.replace("\r\n", "\n");
    let inside = |it: &str| Some(it.strip_prefix('"')?.strip_suffix('"')?.to_owned());
    match literal.strip_prefix('r') {
        Some(raw) => inside(raw.trim_matches('#')),
        None => unescaped(&inside(&literal)?),
    }
}

fn unescaped(mut rest: &str) -> Option<String> {
    let mut text = String::new();
    let code = |digits: &str| char::from_u32(u32::from_str_radix(digits, 16).ok()?);
    while let Some((plain, escape)) = rest.split_once('\\') {
        let (kind, after) = escape.split_at_checked(1)?;
        let character;
        (character, rest) = match kind {
            "\n" => (None, after.trim_start_matches([' ', '\t', '\n', '\r'])),
            "x" => (Some(code(after.get(..2)?)?), &after[2..]),
            "u" => {
                let (digits, after) = after.strip_prefix('{')?.split_once('}')?;
                (Some(code(digits)?), after)
            }
            _ => ("\n\r\t\0\\'\"".chars().nth("nrt0\\'\"".find(kind)?), after),
        };
        text.extend(plain.chars().chain(character));
    }
    Some(text + rest)
}

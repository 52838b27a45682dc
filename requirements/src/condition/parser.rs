//! Operators and their precedence. Names and calls are in `names`.

use std::cell::RefCell;
use std::ops::Range;

use super::define::Expansion;
use super::lexer::{self, Token, TokenKind};
use super::{BinaryOp, Bounds, Context, Expr, ExprKind, MAX_DEPTH, Parsed, SyntaxError, UnaryOp};

const IMPLIES: u8 = 1;
const COMPARISON: u8 = 4;
const CAST: u8 = 11;

const BINARY: [(BinaryOp, u8); 19] = [
    (BinaryOp::Implies, IMPLIES),
    (BinaryOp::Or, 2),
    (BinaryOp::And, 3),
    (BinaryOp::Equal, COMPARISON),
    (BinaryOp::NotEqual, COMPARISON),
    (BinaryOp::Less, COMPARISON),
    (BinaryOp::LessOrEqual, COMPARISON),
    (BinaryOp::Greater, COMPARISON),
    (BinaryOp::GreaterOrEqual, COMPARISON),
    (BinaryOp::BitOr, 5),
    (BinaryOp::BitXor, 6),
    (BinaryOp::BitAnd, 7),
    (BinaryOp::ShiftLeft, 8),
    (BinaryOp::ShiftRight, 8),
    (BinaryOp::Add, 9),
    (BinaryOp::Subtract, 9),
    (BinaryOp::Multiply, 10),
    (BinaryOp::Divide, 10),
    (BinaryOp::Remainder, 10),
];

#[derive(Clone, Copy)]
enum Infix {
    Binary(BinaryOp),
    In,
    Is,
    As,
}

pub(super) struct Parser<'a> {
    pub text: &'a str,
    /// What all ranges add to an offset in `text`. It is zero unless that is a definition's.
    pub base: usize,
    pub expansions: &'a RefCell<Vec<Expansion>>,
    /// The variables of the quantifiers around the part at hand.
    pub bound: Vec<String>,
    pub context: Context<'a>,
    pub inside_old: bool,
    tokens: Vec<Token<'a>>,
    /// Never past the `End` token.
    next: usize,
    nesting: usize,
}

pub(super) fn parse(text: &str, context: Context<'_>) -> Parsed<(Expr, Vec<Expansion>)> {
    if text.trim().is_empty() {
        return Err(SyntaxError::new("this condition is empty", 0..0)
            .help("write one, or leave the key out"));
    }
    let expansions = RefCell::default();
    let parser = Parser {
        text,
        base: 0,
        expansions: &expansions,
        bound: Vec::new(),
        context,
        inside_old: false,
        tokens: lexer::tokens(text)?,
        next: 0,
        nesting: 0,
    };
    Ok((parser.all()?, expansions.take()))
}

impl<'a> Parser<'a> {
    fn all(mut self) -> Parsed<Expr> {
        let expr = self.expression()?;
        match self.peek().kind {
            TokenKind::End => Ok(expr),
            _ => Err(self.expected("an operator")),
        }
    }

    /// Parses `text` as if it stood here. Its ranges start at `base`.
    pub fn parse_expansion(&self, text: &str, base: usize) -> Parsed<Expr> {
        let mut tokens = lexer::tokens(text)?;
        for Token { range, .. } in &mut tokens {
            *range = base + range.start..base + range.end;
        }
        Parser { text, base, tokens, next: 0, bound: self.bound.clone(), ..*self }.all()
    }

    pub fn slice(&self, range: Range<usize>) -> &'a str {
        &self.text[range.start - self.base..range.end - self.base]
    }

    pub fn peek(&self) -> &Token<'a> {
        &self.tokens[self.next]
    }

    pub fn advance(&mut self) {
        self.next = (self.next + 1).min(self.tokens.len() - 1);
    }

    /// Where the last token that was taken ends.
    pub fn taken_end(&self) -> usize {
        self.next.checked_sub(1).map_or(0, |last| self.tokens[last].range.end)
    }

    pub fn sees(&self, wanted: &str) -> bool {
        matches!(self.peek().kind, TokenKind::Symbol(text) | TokenKind::Word(text) if text == wanted)
    }

    pub fn eat(&mut self, wanted: &str) -> bool {
        let seen = self.sees(wanted);
        if seen {
            self.advance();
        }
        seen
    }

    pub fn require(&mut self, wanted: &str) -> Parsed<()> {
        if self.eat(wanted) { Ok(()) } else { Err(self.expected(&format!("`{wanted}`"))) }
    }

    pub fn expected(&self, what: &str) -> SyntaxError {
        let range = self.peek().range.clone();
        let found = self.slice(range.clone());
        if found.is_empty() {
            return SyntaxError::new(
                format!("the condition ends where {what} should follow"),
                range,
            );
        }
        let before = self.slice(self.base..range.start).trim_end();
        let help = match found {
            "=" => Some("compare with `==`"),
            "=>" => Some("`a ==> b` says that a implies b"),
            "and" => Some("write `&&`"),
            "or" => Some("write `||`"),
            ".." | "..=" => Some("a range stands after `in` and has both ends: `x in 1..=5`"),
            ")" if before.ends_with('*') => Some("write a cast as `value as *Type`"),
            _ if before == "not" || before.ends_with(" not") => Some("write `!`"),
            _ if before.ends_with(')') && what == "an operator" => {
                Some("if this is a cast, write `value as Type`")
            }
            _ => None,
        };
        SyntaxError {
            message: format!("expected {what}, found `{found}`"),
            range,
            help: help.map(str::to_owned),
        }
    }

    /// The part from `start` to the last token taken.
    pub fn finish(&self, kind: ExprKind, start: usize) -> Parsed<Expr> {
        let expr = Expr::new(kind, start..self.taken_end());
        if expr.depth() > MAX_DEPTH { Err(self.too_deep()) } else { Ok(expr) }
    }

    fn too_deep(&self) -> SyntaxError {
        SyntaxError::new(
            format!("this condition nests more than {MAX_DEPTH} levels deep"),
            self.peek().range.clone(),
        )
        .help("split it over several contracts, or use `in [...]`")
    }

    fn nested(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<Expr>) -> Parsed<Expr> {
        if self.nesting == MAX_DEPTH {
            return Err(self.too_deep());
        }
        self.nesting += 1;
        let expr = parse(self);
        self.nesting -= 1;
        expr
    }

    pub fn expression(&mut self) -> Parsed<Expr> {
        self.operand(IMPLIES)
    }

    /// An expression whose operators bind at least as tightly as `level`.
    fn operand(&mut self, level: u8) -> Parsed<Expr> {
        self.nested(|parser| parser.operators(level))
    }

    fn infix(&self) -> Option<(Infix, u8)> {
        match self.peek().kind {
            TokenKind::Word("in") => Some((Infix::In, COMPARISON)),
            TokenKind::Word("is") => Some((Infix::Is, COMPARISON)),
            TokenKind::Word("as") => Some((Infix::As, CAST)),
            TokenKind::Symbol(symbol) => BINARY
                .iter()
                .find(|(op, _)| op.symbol() == symbol)
                .map(|&(op, level)| (Infix::Binary(op), level)),
            _ => None,
        }
    }

    fn operators(&mut self, loosest: u8) -> Parsed<Expr> {
        let start = self.peek().range.start;
        let mut left = self.prefixed()?;
        let mut compared = false;
        while let Some((infix, level)) = self.infix().filter(|&(_, level)| level >= loosest) {
            if compared && level >= COMPARISON {
                return Err(SyntaxError::new(
                    "comparisons cannot be chained",
                    self.peek().range.clone(),
                )
                .help("join them with `&&`, write `x in low..=high`, or add parentheses"));
            }
            compared = level == COMPARISON;
            self.advance();
            let kind = self.right_side(infix, level, Box::new(left))?;
            left = self.finish(kind, start)?;
        }
        Ok(left)
    }

    fn right_side(&mut self, infix: Infix, level: u8, value: Box<Expr>) -> Parsed<ExprKind> {
        Ok(match infix {
            Infix::As => ExprKind::Cast { value, to: self.type_name()? },
            Infix::Is => ExprKind::Is { value, variant: self.variant()? },
            Infix::In if self.eat("[") => ExprKind::InList { value, items: self.list("]")? },
            Infix::In => ExprKind::InRange { value, bounds: self.bounds()? },
            Infix::Binary(op) => {
                let right = self.operand(if level == IMPLIES { level } else { level + 1 })?;
                ExprKind::Binary { op, left: value, right: Box::new(right) }
            }
        })
    }

    pub fn bounds(&mut self) -> Parsed<Bounds> {
        let start = self.bound_or_items()?;
        self.rest_of_bounds(start)
    }

    /// What follows `in`, up to a range's dots.
    pub fn bound_or_items(&mut self) -> Parsed<Box<Expr>> {
        self.operand(COMPARISON + 1).map(Box::new)
    }

    pub fn rest_of_bounds(&mut self, start: Box<Expr>) -> Parsed<Bounds> {
        let inclusive = self.eat("..=");
        if !inclusive && !self.eat("..") {
            return Err(self
                .expected("`..` or `..=`")
                .help("`in` takes a range or a list; to search a collection, write `contains(collection, x)`"));
        }
        Ok(Bounds { start, end: Box::new(self.operand(COMPARISON + 1)?), inclusive })
    }

    /// Expressions with commas between them, and the closing bracket.
    pub fn list(&mut self, close: &str) -> Parsed<Vec<Expr>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(self.expression()?);
            if !self.sees(close) && !self.eat(",") {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
        }
        Ok(items)
    }

    fn prefixed(&mut self) -> Parsed<Expr> {
        let start = self.peek().range.start;
        let op = match self.peek().kind {
            TokenKind::Symbol("!") => UnaryOp::Not,
            TokenKind::Symbol("-") => UnaryOp::Negate,
            TokenKind::Symbol("~") => UnaryOp::Complement,
            TokenKind::Symbol("*") => UnaryOp::Deref,
            TokenKind::Symbol("&") => UnaryOp::AddressOf,
            _ => return self.suffixed(),
        };
        self.advance();
        let operand = Box::new(self.nested(Self::prefixed)?);
        self.finish(ExprKind::Unary { op, operand }, start)
    }

    fn suffixed(&mut self) -> Parsed<Expr> {
        let start = self.peek().range.start;
        let mut base = self.primary()?;
        loop {
            let kind = if self.eat(".") || self.eat("->") {
                self.member(base)?
            } else if self.eat("[") {
                let index = Box::new(self.expression()?);
                self.require("]")?;
                ExprKind::Index { base: Box::new(base), index }
            } else {
                return Ok(base);
            };
            base = self.finish(kind, start)?;
        }
    }

    fn primary(&mut self) -> Parsed<Expr> {
        let start = self.peek().range.start;
        let kind = match self.peek().kind.clone() {
            TokenKind::Literal(literal) => {
                self.advance();
                literal
            }
            TokenKind::Dollar(name) => self.dollar(name)?,
            TokenKind::Word(_) | TokenKind::Symbol("::") => self.name_or_call()?,
            TokenKind::Symbol("(") => {
                self.advance();
                if !(self.context.construct && self.eat(")")) {
                    let inner = self.expression()?;
                    return self.require(")").map(|()| inner);
                }
                ExprKind::Unit
            }
            TokenKind::Symbol(_) | TokenKind::End => return Err(self.expected("a value")),
        };
        self.finish(kind, start)
    }
}

//! The value of a Rust constant, worked out from its source where that leaves no doubt.

mod syntax;
mod value;

use std::cell::{Cell, RefCell};

use reqprobe_probes::plan::Expr;

use super::scope::{Scope, Viewpoint};
use super::site::Extent;
use super::source::{Block, Constant, Meaning, Resolver};
use super::term::{Class, Term};
use super::{duration, integers};
use syntax::ConstantExpr;
use value::{I32, Primitive, U8, U32, U64, Value};

/// The most constants that one may be worked out from, and how deep they may nest.
const MAX_CONSTANTS: usize = 1_000;
const MAX_DEPTH: usize = 16;

/// The constructors and the methods of `Duration`, each with its unit in nanoseconds.
const UNITS: [(&str, i128); 6] = [
    ("hours", 3_600_000_000_000),
    ("mins", 60_000_000_000),
    ("secs", 1_000_000_000),
    ("millis", 1_000_000),
    ("micros", 1_000),
    ("nanos", 1),
];

struct Evaluation<'a, 'b> {
    scope: &'a Scope<'b>,
    resolver: Resolver<'a>,
    left: Cell<usize>,
    depth: Cell<usize>,
    /// The first reason why a part has no value.
    doubt: RefCell<Option<String>>,
}

impl Scope<'_> {
    /// What `name` stands for, if it is a limit such as `u8::MAX` or the source has such a constant.
    pub fn rust_constant(&self, name: &str) -> Option<Term> {
        let function = self.function.filter(|_| self.is_rust())?;
        let line = match (self.viewpoint, &self.site.extent) {
            (Viewpoint::Frame(frame), _) => self.line_at(frame.pc),
            (Viewpoint::Before | Viewpoint::After(_), Extent::Part { span, .. }) => span.start.line,
            _ => function.declared_at()?.line,
        };
        let resolver = Resolver::new(&self.module.sources, self.module.binary());
        let path: Vec<_> =
            name.split("::").filter(|it| !it.is_empty()).map(str::to_owned).collect();
        // As for a static, `::LIMIT` is the outermost of its name.
        let root = (name.starts_with("::") && path.len() == 1).then(|| "crate".to_owned());
        let meaning =
            resolver.written(&Vec::from_iter(root.into_iter().chain(path)), function, line)?;
        let (left, depth, doubt) = (Cell::new(MAX_CONSTANTS), Cell::default(), RefCell::default());
        let evaluation = Evaluation { scope: self, resolver, left, depth, doubt };
        let term = evaluation.enumerator(&meaning).or_else(|| evaluation.meant(&meaning).map(term));
        term.or_else(|| {
            let why = evaluation.doubt.take()?;
            Some(Term::unknown(format!(
                "the constant `{name}` is not in the debug information, and {why}; write its value"
            )))
        })
    }
}

fn term(value: Value) -> Term {
    match value {
        Value::Whole(number, Primitive::Integer { bits, signed }) => {
            integers::constant(number, bits, signed)
        }
        Value::Whole(truth, Primitive::Bool) => Term::truth(Expr::integer(truth)),
        Value::Whole(code, _) => Term::Value(Class::Character, Expr::integer(code)),
        Value::Float(number, Primitive::Single) => Term::Value(Class::Single, Expr::float(number)),
        Value::Float(number, _) => Term::Value(Class::Double, Expr::float(number)),
        Value::Text(text) => Term::text(&text),
        Value::Duration(count) => duration::nanoseconds(Expr::integer(count)),
    }
}

/// The words as text, with a space only between two names or numbers.
fn joined(words: &[String]) -> String {
    let is_word = |it: char| it.is_alphanumeric() || it == '_';
    words.iter().fold(String::new(), |text, word| {
        let space = if text.ends_with(is_word) && word.starts_with(is_word) { " " } else { "" };
        text + space + word
    })
}

/// The unit of the function `name`, which starts with `prefix`.
fn unit(name: &str, prefix: &str) -> Option<i128> {
    let name = name.strip_prefix(prefix)?;
    UNITS.iter().find(|(own, _)| *own == name).map(|(_, unit)| *unit)
}

/// `path` without the name of the standard library before it.
fn in_standard_library(path: &[String]) -> Vec<&str> {
    let is_library = |name: &&str| matches!(*name, "std" | "core");
    path.iter().map(String::as_str).skip_while(is_library).collect()
}

impl Evaluation<'_, '_> {
    fn doubt<T>(&self, why: impl Into<String>) -> Option<T> {
        self.doubt.borrow_mut().get_or_insert_with(|| why.into());
        None
    }

    fn primitive_named(&self, name: &str) -> Option<Primitive> {
        Primitive::named(name, self.scope.module.binary().address_size())
    }

    fn primitive(&self, block: &Block, written: &[String]) -> Option<Primitive> {
        match self.resolver.type_written(block, written) {
            Meaning::Foreign(path)
                if path.len() == 1 || in_standard_library(&path).len() < path.len() =>
            {
                self.primitive_named(path.last()?)
            }
            _ => None,
        }
    }

    fn parsed(&self, constant: &Constant) -> Option<ConstantExpr> {
        let file = constant.block.file();
        if !self.scope.module.placer.is_as_compiled(file) {
            return self
                .doubt(format!("{} may have changed since it was compiled", file.display()));
        }
        syntax::parse(&constant.value)
    }

    /// The value of a constant that names a variant without a payload.
    fn enumerator(&self, meaning: &Meaning) -> Option<Term> {
        let Meaning::Constant(constant) = meaning else { return None };
        let ConstantExpr::Path(path) = self.parsed(constant)? else { return None };
        let (variant, owner) = path.split_last()?;
        let Meaning::Type(_, ty) = self.resolver.resolve(&constant.block, owner, false) else {
            return None;
        };
        self.scope.enumerator(&format!("{ty}::{variant}")).ok()?
    }

    fn meant(&self, meaning: &Meaning) -> Option<Value> {
        match meaning {
            Meaning::Constant(constant) => self.constant(constant),
            Meaning::Doubt(why) => self.doubt(*why),
            Meaning::Foreign(path) => match in_standard_library(path)[..] {
                ["true"] => Primitive::Bool.whole(1),
                ["false"] => Primitive::Bool.whole(0),
                [.., "Duration", "ZERO"] => Some(Value::Duration(0)),
                [ty, name] | [ty, "consts", name] if let Some(ty) = self.primitive_named(ty) => {
                    ty.limit(name)
                }
                _ => None,
            },
            _ => None,
        }
    }

    fn constant(&self, constant: &Constant) -> Option<Value> {
        if self.left.get() == 0 || self.depth.get() == MAX_DEPTH {
            return self.doubt("it is made of too many others");
        }
        self.left.update(|left| left - 1);
        self.depth.update(|depth| depth + 1);
        let (block, ty) = (&constant.block, self.primitive(&constant.block, &constant.ty));
        let value = self.parsed(constant).and_then(|node| self.value(block, &node, ty));
        self.depth.update(|depth| depth - 1);
        // A number whose type is not known has no width.
        value.filter(|value| value.primitive() == ty).or_else(|| {
            let text = joined(&constant.value);
            self.doubt(format!("`{text}` cannot be worked out from the source"))
        })
    }

    /// The digits of a literal, and the type of its suffix.
    fn split<'n>(&self, number: &'n str) -> (&'n str, Option<Primitive>) {
        let starts: &[char] = if number.starts_with("0x") { &['i', 'u'] } else { &['i', 'u', 'f'] };
        let (digits, suffix) = number.split_at(number.find(starts).unwrap_or(number.len()));
        (digits, self.primitive_named(suffix))
    }

    /// The type that `node` has wherever it stands. A literal without a suffix has none.
    fn own_type(&self, block: &Block, node: &ConstantExpr) -> Option<Primitive> {
        match node {
            ConstantExpr::Number(number) => self.split(number).1,
            ConstantExpr::Negate(inner)
            | ConstantExpr::Not(inner)
            | ConstantExpr::Binary("<<" | ">>", inner, _) => self.own_type(block, inner),
            ConstantExpr::Binary(_, left, right) => {
                self.own_type(block, left).or_else(|| self.own_type(block, right))
            }
            ConstantExpr::Cast(_, to) => self.primitive(block, to),
            _ => self.value(block, node, None)?.primitive(),
        }
    }

    /// `expected` is the type that its place gives to a literal without a suffix.
    fn value(
        &self,
        block: &Block,
        node: &ConstantExpr,
        expected: Option<Primitive>,
    ) -> Option<Value> {
        match node {
            ConstantExpr::Number(number) => {
                let (digits, suffix) = self.split(number);
                let is_float = !digits.starts_with("0x") && digits.contains(['.', 'e', 'E']);
                let expected = expected.filter(|ty| ty.is_float() == is_float);
                suffix
                    .or(expected)
                    .unwrap_or(if is_float { Primitive::Double } else { I32 })
                    .literal(digits)
            }
            ConstantExpr::Character(character, is_byte) => {
                if *is_byte { U8 } else { Primitive::Character }.whole(u32::from(*character).into())
            }
            ConstantExpr::Text(text) => Some(Value::Text(text.clone())),
            ConstantExpr::Path(path) => self.meant(&self.resolver.resolve(block, path, true)),
            ConstantExpr::Negate(inner) => match self.value(block, inner, expected)? {
                Value::Whole(number, ty) => ty.whole(number.wrapping_neg()),
                Value::Float(number, ty) => ty.float(-number),
                _ => None,
            },
            ConstantExpr::Not(inner) => {
                let value = self.value(block, inner, expected)?;
                value.primitive()?.whole(!value.integer()?)
            }
            ConstantExpr::Binary(operator, left, right) => {
                let ty = expected.or_else(|| self.own_type(block, node));
                let of_right = ty.filter(|_| !matches!(*operator, "<<" | ">>"));
                self.value(block, left, ty)?.apply(operator, &self.value(block, right, of_right)?)
            }
            ConstantExpr::Cast(inner, to) => {
                let to = self.primitive(block, to)?;
                // The cast gives its type to a literal, but not to the operands of a binary operator.
                let mut operand = &**inner;
                while let ConstantExpr::Negate(inner) | ConstantExpr::Not(inner) = operand {
                    operand = inner;
                }
                let expected = matches!(operand, ConstantExpr::Number(_)).then_some(to);
                self.value(block, inner, expected)?.cast(to)
            }
            ConstantExpr::Call(path, generic, arguments) => {
                self.call(block, path, generic, arguments)
            }
            ConstantExpr::Method(receiver, name, arguments) => {
                match (self.value(block, receiver, None)?, name.as_str(), &arguments[..]) {
                    (Value::Whole(base, ty), "pow", [power]) => {
                        let power = self.value(block, power, Some(U32))?.integer()?;
                        ty.whole(base.checked_pow(power.try_into().ok()?)?)
                    }
                    (Value::Text(text), "len", []) => self.size(text.len()),
                    (Value::Duration(count), _, []) => {
                        let ty =
                            self.primitive_named(if name == "as_secs" { "u64" } else { "u128" })?;
                        ty.whole(count / unit(name, "as_")?)
                    }
                    _ => None,
                }
            }
        }
    }

    fn size(&self, bytes: usize) -> Option<Value> {
        self.primitive_named("usize")?.whole(bytes.try_into().ok()?)
    }

    fn call(
        &self,
        block: &Block,
        path: &[String],
        generic: &[String],
        arguments: &[ConstantExpr],
    ) -> Option<Value> {
        let Meaning::Foreign(path) = self.resolver.resolve(block, path, true) else { return None };
        let count = |node, ty| self.value(block, node, Some(ty))?.integer();
        // Other libraries have a `Duration` too, which may round to its ticks.
        let is_standard = || {
            let mut types = self.scope.module.binary().find_types("Duration").into_iter();
            matches!(path[0].as_str(), "std" | "core")
                || types.all(|it| it.path() == "core::time::Duration")
        };
        match (&in_standard_library(&path)[..], arguments) {
            (["size_of"] | ["mem", "size_of"], []) => {
                self.size(self.primitive(block, generic)?.size().into())
            }
            ([.., "Duration", "new"], [seconds, rest]) if is_standard() => {
                Some(Value::Duration(count(seconds, U64)? * unit("secs", "")? + count(rest, U32)?))
            }
            ([.., "Duration", name], [only]) if is_standard() => {
                Some(Value::Duration(count(only, U64)?.checked_mul(unit(name, "from_")?)?))
            }
            _ => None,
        }
    }
}

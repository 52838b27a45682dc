//! The value of a Rust constant, worked out from its source where that leaves no doubt.

use std::cell::Cell;
use std::path::Path;

use reqprobe_probes::plan::{self, BinaryOp as Op, UnaryOp as Sign};
use reqprobe_probes::types::{Kind, Type};
use reqprobe_requirements::condition::{
    BinaryOp, Builtin, Condition, Context, Expr, ExprKind, UnaryOp,
};

use super::duration;
use super::scope::Scope;
use super::source::{Constant, Item};
use super::term::{Class, Term};

/// The most constants that one may be worked out from.
const MAX_CONSTANTS: usize = 32;

struct Evaluation<'a, 'b> {
    scope: &'a Scope<'b>,
    left: Cell<usize>,
}

impl Scope<'_> {
    /// What `name` stands for, if it is a limit such as `u8::MAX` or the source has such a constant.
    pub fn rust_constant(&self, name: &str) -> Option<Term> {
        let function = self.function.filter(|_| self.is_rust())?;
        let file = self.module.sources.file_of(Some(function))?;
        let evaluation = Evaluation { scope: self, left: Cell::new(MAX_CONSTANTS) };
        let value = evaluation.named(name, &file, function.declared_at()?.line)?;
        Some(value.unwrap_or_else(|why| {
            Term::unknown(format!(
                "the constant `{name}` is not in the debug information, and {why}; write its value"
            ))
        }))
    }
}

/// Whether `module`, the last name before a constant's in a `use`, may be the one that has `constant`.
fn may_come_from(module: &str, constant: &Constant) -> bool {
    let is_package =
        |folder: &std::ffi::OsStr| folder.to_string_lossy().replace('-', "_") == module;
    matches!(module, "crate" | "super" | "self")
        || constant.owner == module
        || constant.owner == "lib" && constant.file.iter().any(is_package)
}

/// `number` as a value of the integer type `ty`.
fn wrapped(number: plan::Expr, ty: &Type) -> Option<plan::Expr> {
    let bits = u8::try_from(8 * ty.size()?).ok().filter(|bits| *bits <= 64)?;
    matches!(ty.kind(), Kind::Integer { .. }).then(|| number.bits(0, bits, ty.is_signed()))
}

impl Evaluation<'_, '_> {
    /// The constant that `path` means at a line of `file`, or why its value is in doubt.
    fn named(&self, path: &str, file: &Path, line: u32) -> Option<Result<Term, String>> {
        let mut names = path.rsplit("::");
        let (name, owner) = (names.next()?, names.next());
        if let Some(limit) = owner.and_then(|ty| self.limit(ty, name)) {
            return Some(Ok(Term::integer(limit)));
        }
        let module = self.scope.module;
        let mut found = module.sources.constants(module.binary(), self.scope.function, name);
        found.retain(|it| match owner {
            Some("Self") => it.is_associated || it.doubt.is_some(),
            Some("crate" | "super" | "self") | None => true,
            Some(owner) => it.owner == owner,
        });
        if let (None, Item::Used(modules)) = (owner, module.sources.rust_item_at(file, line, name))
        {
            found.retain(|it| modules.iter().any(|module| may_come_from(module, it)));
            if found.is_empty() {
                return Some(Err(format!("the sources of `{}` do not define it", modules[0])));
            }
        }
        let is_near = |it: &Constant| {
            let is_meant =
                owner.is_none() && !it.is_associated || owner == Some("Self") && it.is_associated;
            is_meant && it.file == file && it.scope.contains(&line)
        };
        // A body that starts later in this file may be the function's own, and its constant hide the others.
        let may_hide =
            |it: &Constant| it.is_in_function && it.file == file && *it.scope.start() > line;
        if let Some(nearest) =
            found.iter().filter(|it| is_near(it)).map(|it| *it.scope.start()).max()
        {
            found.retain(|it| is_near(it) && *it.scope.start() == nearest || may_hide(it));
        }
        Some(match &found[..] {
            [] => return None,
            [only] => self.value(only),
            _ => Err("the source has several of that name".to_owned()),
        })
    }

    fn limit(&self, ty: &str, name: &str) -> Option<plan::Expr> {
        let ty = self.scope.module.types.primitive(ty)?;
        let least =
            i128::from(ty.is_signed()).checked_shl(u32::try_from(8 * ty.size()?).ok()? - 1)?;
        let bits = match name {
            "MIN" => least,
            "MAX" => least.checked_sub(1)?,
            _ => return None,
        };
        wrapped(plan::Expr::integer(bits), &ty)
    }

    fn value(&self, constant: &Constant) -> Result<Term, String> {
        if let Some(doubt) = constant.doubt {
            return Err(doubt.to_owned());
        }
        if !self.scope.module.placer.is_as_compiled(&constant.file) {
            return Err(format!(
                "{} may have changed since it was compiled",
                constant.file.display()
            ));
        }
        self.left.set(self.left.get().checked_sub(1).ok_or("it is made of too many others")?);
        let parsed = Condition::parse_text(&constant.value, Context::default()).ok();
        let term = parsed.and_then(|parsed| self.term(&parsed.expr, constant));
        term.ok_or_else(|| format!("`{}` cannot be worked out from the source", constant.value))
    }

    fn term(&self, expr: &Expr, constant: &Constant) -> Option<Term> {
        let types = &self.scope.module.types;
        Some(match (&expr.kind, constant.ty.as_str()) {
            (_, "f32") => {
                Term::Value(Class::Single, plan::Expr::float(float::<f32>(constant)?.into()))
            }
            (_, "f64") => Term::Value(Class::Double, plan::Expr::float(float(constant)?)),
            (ExprKind::Bool(truth), _) => Term::truth(plan::Expr::integer(*truth)),
            (ExprKind::Text(text), _) if !constant.value.contains('\\') => Term::text(text),
            (ExprKind::Name(name), _) => self.named(name, &constant.file, constant.line)?.ok()?,
            (ExprKind::Call { function, arguments }, _) => {
                let unit = match function {
                    Builtin::Seconds => 1_000_000_000,
                    Builtin::Milliseconds => 1_000_000,
                    Builtin::Microseconds => 1_000,
                    Builtin::Nanoseconds => 1,
                    _ => return None,
                };
                // Other libraries have a `Duration` too, which may round to its ticks.
                types
                    .binary()
                    .find_types("Duration")
                    .iter()
                    .all(|it| it.path() == "core::time::Duration")
                    .then_some(())?;
                let count =
                    self.integer(arguments.first()?, types.primitive("u64").as_ref(), constant)?;
                duration::of(&Term::integer(count), unit).ok()?
            }
            (_, ty) => Term::integer(self.integer(expr, types.primitive(ty).as_ref(), constant)?),
        })
    }

    /// The compiler refuses arithmetic that overflows, so only shifts, `!` and casts need the type `ty`.
    fn integer(&self, expr: &Expr, ty: Option<&Type>, constant: &Constant) -> Option<plan::Expr> {
        let of = |part: &Expr| self.integer(part, ty, constant);
        let number = match &expr.kind {
            ExprKind::Integer(number) => plan::Expr::integer(*number),
            ExprKind::Name(name) => match self.named(name, &constant.file, constant.line)?.ok()? {
                Term::Value(Class::Integer, number) => number,
                _ => return None,
            },
            ExprKind::Unary { op: UnaryOp::Negate, operand } => of(operand)?.unary(Sign::Negate),
            ExprKind::Unary { op: UnaryOp::Not, operand } => {
                wrapped(of(operand)?.unary(Sign::Negate).offset(-1), ty?)?
            }
            ExprKind::Cast { value, to } if to.pointers == 0 => {
                let to = self.scope.module.types.primitive(&to.name.text)?;
                wrapped(self.integer(value, None, constant)?, &to)?
            }
            ExprKind::Binary { op: BinaryOp::ShiftLeft, left, right } => {
                let by = self.integer(right, None, constant)?;
                wrapped(of(left)?.binary(Op::ShiftLeft, by), ty?)?
            }
            ExprKind::Binary { op: BinaryOp::ShiftRight, left, right } => {
                of(left)?.binary(Op::ShiftRight, self.integer(right, None, constant)?)
            }
            ExprKind::Binary { op, left, right } => {
                of(left)?.binary(super::operators::on_integers(*op)?, of(right)?)
            }
            _ => return None,
        };
        number.as_integer().map(|_| number)
    }
}

/// The value of a constant that is one floating-point literal.
fn float<T: std::str::FromStr>(constant: &Constant) -> Option<T> {
    let digits = constant.value.trim_end_matches(constant.ty.as_str()).replace('_', "");
    digits.parse().ok().filter(|_| digits.contains(|it: char| it.is_ascii_digit()))
}

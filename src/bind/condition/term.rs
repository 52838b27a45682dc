//! What a part of a condition is lowered to.

use reqprobe_probes::plan::{Evaluated, Expr, Fact, FloatFormat, Op, Reason, Scalar, When};
use reqprobe_probes::types::{Era, Kind, Object, Pointer, Renderer, Scale, Type, View, number};

use super::duration;
use super::integers::Computed;
use super::{Checked, Problem};

/// A lowered part of a condition.
#[derive(Clone, Debug)]
pub enum Term {
    /// A value that has no type of the program's.
    Value(Class, Expr),
    /// The result of arithmetic on the program's integers.
    Computed(Computed),
    /// A value of the program.
    Object(Object),
    /// A pointer that the condition computed. Unlike a `char *` of the program, it is no text to another pointer.
    Address(Object),
    /// The name of a variant of whatever it is compared with.
    Variant(String),
    /// The one of these whose condition holds.
    Choice(Vec<(Expr, Term)>),
    /// Never known, and of any type.
    Unknown(Reason),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Bool,
    Integer,
    Character,
    /// C's `char`, or a byte that was written down.
    Byte,
    /// A duration or a point in time, as a count.
    Time(Scale),
    /// A float that was written down, and takes the precision of what it meets.
    Decimal,
    Single,
    Double,
    Extended,
    Text,
    Null,
}

/// A term, through all that only stands for something else.
pub enum Operand {
    Value(Class, Expr),
    Enumerator(Object),
    Pointer {
        object: Object,
        pointer: Pointer,
        is_computed: bool,
    },
    /// A record, a container or an enum with payloads.
    Compound(Object, View),
    Variant(String),
}

impl Class {
    pub fn is_whole(self) -> bool {
        matches!(self, Self::Bool | Self::Integer | Self::Character | Self::Byte)
    }

    pub fn is_float(self) -> bool {
        self.format().is_some()
    }

    /// The precision of a float.
    pub fn format(self) -> Option<FloatFormat> {
        match self {
            Self::Single => Some(FloatFormat::Single),
            Self::Decimal | Self::Double => Some(FloatFormat::Double),
            Self::Extended => Some(FloatFormat::Extended),
            _ => None,
        }
    }

    pub fn of_float(format: FloatFormat) -> Self {
        match format {
            FloatFormat::Single => Self::Single,
            FloatFormat::Double => Self::Double,
            FloatFormat::Extended => Self::Extended,
        }
    }

    /// That of the count of a time.
    pub fn of_count(scale: Scale) -> Self {
        scale.format.map_or(Self::Integer, Self::of_float)
    }

    fn show(self, value: &Scalar) -> String {
        match (self, value) {
            (Self::Null, _) => "null".to_owned(),
            (Self::Bool, Scalar::Integer(value)) => (*value != 0).to_string(),
            (Self::Character | Self::Byte, Scalar::Integer(code @ 0..128)) => {
                format!("{:?}", char::from(*code as u8))
            }
            (Self::Time(scale), _) => scale.show(&number(scale.format, value)),
            _ => number(self.format(), value),
        }
    }
}

impl Term {
    pub fn truth(plan: Expr) -> Self {
        Self::Value(Class::Bool, plan)
    }

    pub fn integer(plan: Expr) -> Self {
        Self::Value(Class::Integer, plan)
    }

    pub fn text(text: &str) -> Self {
        Self::Value(Class::Text, Expr::text(text))
    }

    pub fn asked(class: Class, when: When, fact: Fact) -> Self {
        Self::Value(class, Expr::new(Op::Ask { when, fact }))
    }

    pub fn unknown(reason: impl Into<Reason>) -> Self {
        Self::Unknown(reason.into())
    }

    /// Applies `operation` to what this term is. Of a choice, it is enough that one option fits.
    pub fn with(&self, operation: &mut dyn FnMut(Operand) -> Checked<Self>) -> Checked<Self> {
        let (object, is_computed) = match self {
            Self::Value(class, plan) => return operation(Operand::Value(*class, plan.clone())),
            Self::Computed(it) => {
                return operation(Operand::Value(Class::Integer, it.exact.clone()));
            }
            Self::Variant(name) => return operation(Operand::Variant(name.clone())),
            Self::Unknown(_) => return Ok(self.clone()),
            Self::Choice(options) => return Self::each(options, |option| option.with(operation)),
            Self::Object(object) => (object, false),
            Self::Address(object) => (object, true),
        };
        let (object, view) = object.held();
        let operand = match view {
            View::Opaque(reason) => return Ok(Self::Unknown(reason)),
            View::Either(options) => return Self::either(options).with(operation),
            View::Pointer(pointer) => Operand::Pointer { object, pointer, is_computed },
            View::Time(time) => Operand::Value(Class::Time(time.scale), time.count),
            View::Scalar => match object.ty.kind() {
                Kind::Enumeration { .. } => Operand::Enumerator(object),
                _ => Operand::Value(class_of(&object.ty), object.number()),
            },
            view => Operand::Compound(object, view),
        };
        operation(operand)
    }

    /// The same for two terms.
    pub fn with_both(
        &self,
        other: &Self,
        operation: &mut dyn FnMut(&Operand, &Operand) -> Checked<Self>,
    ) -> Checked<Self> {
        self.with(&mut |left| other.with(&mut |right| operation(&left, &right)))
    }

    pub fn either(options: Vec<(Expr, Object)>) -> Self {
        Self::Choice(
            options.into_iter().map(|(holds, object)| (holds, Self::Object(object))).collect(),
        )
    }

    /// The choice of what `operation` makes of each option.
    pub fn each(
        options: &[(Expr, Self)],
        mut operation: impl FnMut(&Self) -> Checked<Self>,
    ) -> Checked<Self> {
        let results: Vec<_> =
            options.iter().map(|(holds, option)| (holds.clone(), operation(option))).collect();
        if let Some((_, Err(problem))) =
            results.first().filter(|_| results.iter().all(|(_, result)| result.is_err()))
        {
            return Err(problem.clone());
        }
        let or_unknown =
            |result: Checked<Self>| result.unwrap_or_else(|problem| Self::unknown(problem.message));
        let options: Vec<_> =
            results.into_iter().map(|(holds, result)| (holds, or_unknown(result))).collect();
        Ok(Self::merged(&options).unwrap_or(Self::Choice(options)))
    }

    /// One value for options that are all of one class.
    fn merged(options: &[(Expr, Self)]) -> Option<Self> {
        let (mut common, mut chosen) = (None, Expr::unknown(NO_OPTION));
        for (holds, option) in options.iter().rev() {
            let plan = match option {
                Self::Value(class, plan) if *common.get_or_insert(*class) == *class => plan.clone(),
                Self::Unknown(reason) => Expr::unknown(reason.clone()),
                _ => return None,
            };
            chosen = holds.clone().select(plan, chosen);
        }
        Some(common.map_or_else(|| Self::unknown(NO_OPTION), |class| Self::Value(class, chosen)))
    }

    /// The plan that `extract` makes of this term.
    pub fn plan(&self, extract: impl Fn(Operand) -> Checked<Expr>) -> Checked<Expr> {
        Ok(self.with(&mut |operand| extract(operand).map(Self::integer))?.into_plan())
    }

    /// The plan of a term that is known to be a value.
    pub fn into_plan(self) -> Expr {
        match self {
            Self::Value(_, plan) | Self::Computed(Computed { exact: plan, .. }) => plan,
            Self::Unknown(reason) => Expr::unknown(reason),
            _ => Expr::unknown(NO_OPTION),
        }
    }

    /// Zero or one, for whether it counts as true.
    pub fn as_truth(&self) -> Checked<Expr> {
        self.plan(|operand| match operand {
            Operand::Value(Class::Bool, plan) => Ok(plan),
            Operand::Pointer { pointer, .. } => Ok(pointer.address.is_set()),
            Operand::Compound(ref function, _) if let Some(is_set) = function.has_callee() => {
                Ok(is_set)
            }
            _ => operand.whole().map(Expr::is_set).map_err(|_| {
                let help = if operand.is_enum() {
                    "test it with `is`"
                } else {
                    "compare it with something"
                };
                operand.is_not("true or false").help(help.to_owned())
            }),
        })
    }

    pub fn as_whole(&self) -> Checked<Expr> {
        self.plan(|operand| operand.whole())
    }

    /// The same term, with the objects in it changed.
    pub fn map_objects(self, change: &mut impl FnMut(Object) -> Object) -> Self {
        match self {
            Self::Object(object) => Self::Object(change(object)),
            Self::Address(object) => Self::Address(change(object)),
            Self::Choice(options) => Self::Choice(
                options
                    .into_iter()
                    .map(|(holds, option)| (holds, option.map_objects(change)))
                    .collect(),
            ),
            other => other,
        }
    }

    /// The same value, once it has left `old(…)`.
    pub fn copied(self) -> Self {
        self.map_objects(&mut |object| Object {
            era: if object.era == Era::Past { Era::Copy } else { object.era },
            ..object
        })
    }

    /// Why it is never known, if that is plain before the run.
    pub fn never_known(&self) -> Option<Reason> {
        let plan = self.plan(|operand| {
            Ok(match operand {
                Operand::Value(_, plan) => plan,
                Operand::Enumerator(object) => object.number(),
                Operand::Pointer { pointer, .. } => pointer.address,
                Operand::Compound(object, _) if object.is_missing() => object.place.address(),
                _ => Expr::integer(0),
            })
        });
        plan.ok()?.constant()?.err()
    }

    pub fn show(&self, renderer: &mut Renderer) -> Evaluated<String> {
        match self {
            Self::Value(class, plan) => Ok(class.show(&renderer.evaluate(plan)?)),
            Self::Computed(computed) => Ok(number(None, &renderer.evaluate(&computed.exact)?)),
            Self::Object(object) => renderer.show(object),
            Self::Address(object) => {
                Ok(format!("{:#x}", renderer.evaluate(&object.number())?.integer()?))
            }
            Self::Variant(name) => Ok(name.clone()),
            Self::Unknown(reason) => Err(reason.clone()),
            Self::Choice(options) => {
                for (holds, option) in options {
                    if renderer.holds(holds)? {
                        return option.show(renderer);
                    }
                }
                Err(NO_OPTION.into())
            }
        }
    }
}

const NO_OPTION: &str = "the variant that the value holds has no such field";

pub fn class_of(ty: &Type) -> Class {
    match ty.kind() {
        Kind::Bool => Class::Bool,
        Kind::Character { .. } if ty.is_char() => Class::Byte,
        Kind::Character { .. } => Class::Character,
        Kind::Float(format) => Class::of_float(format),
        _ => Class::Integer,
    }
}

impl Operand {
    /// What it is, for messages.
    pub fn describe(&self) -> String {
        match self {
            Self::Value(Class::Bool, _) => "a truth value".to_owned(),
            Self::Value(Class::Integer, _) => "an integer".to_owned(),
            Self::Value(Class::Character, _) => "a character".to_owned(),
            Self::Value(Class::Byte, _) => "a one-byte character".to_owned(),
            Self::Value(Class::Time(Scale { clock: None, .. }), _) => "a duration".to_owned(),
            Self::Value(Class::Time(_), _) => "a point in time".to_owned(),
            Self::Value(Class::Text, _) => "text".to_owned(),
            Self::Value(Class::Null, _) => "`null`".to_owned(),
            Self::Value(..) => "a floating-point number".to_owned(),
            Self::Enumerator(object) | Self::Pointer { object, .. } | Self::Compound(object, _) => {
                format!("a value of type `{}`", object.ty)
            }
            Self::Variant(name) => format!("the variant `{name}`"),
        }
    }

    pub fn is_not(&self, expected: &str) -> Problem {
        Problem::new(format!("{} is not {expected}", self.describe()))
    }

    pub fn is_enum(&self) -> bool {
        matches!(self, Self::Enumerator(_) | Self::Compound(_, View::Cases(_)))
    }

    /// The names of an enum's variants.
    pub fn variants(&self) -> Vec<String> {
        match self {
            Self::Enumerator(object) => {
                object.ty.enumerators().into_iter().map(|(name, _)| name).collect()
            }
            Self::Compound(_, View::Cases(cases)) => {
                cases.iter().map(|case| case.name.clone()).collect()
            }
            _ => Vec::new(),
        }
    }

    pub fn number(&self) -> Checked<(Class, Expr)> {
        match self {
            Self::Value(class, plan) if class.is_whole() || class.is_float() => {
                Ok((*class, plan.clone()))
            }
            Self::Value(Class::Time(scale), count) if scale.is_count => {
                Ok((Class::of_count(*scale), count.clone()))
            }
            Self::Enumerator(object) => Ok((Class::Integer, object.number())),
            _ => Err(self.is_not("a number").help(duration::help(self))),
        }
    }

    pub fn whole(&self) -> Checked<Expr> {
        let whole = self.number().ok().filter(|(class, _)| class.is_whole());
        whole.map(|(_, plan)| plan).ok_or_else(|| self.is_not("an integer"))
    }

    /// The text that it is, or that its bytes spell.
    pub fn text(&self) -> Checked<Expr> {
        let text = match self {
            Self::Value(Class::Text, plan) => Some(plan.clone()),
            Self::Pointer { pointer, .. } => {
                pointer.text.clone().or_else(|| Self::pointee_text(pointer))
            }
            Self::Compound(_, View::Sequence(sequence)) => sequence.contents(),
            _ => None,
        };
        text.ok_or_else(|| {
            let help = match self {
                Self::Pointer { .. } => Some("if it points to text, cast it: `x as *char`"),
                Self::Value(Class::Integer, _) => {
                    Some(r"a byte is written `'\xb8'`, or `x as char`")
                }
                _ => None,
            };
            self.is_not("text").help(help.map(str::to_owned))
        })
    }

    fn pointee_text(pointer: &Pointer) -> Option<Expr> {
        let (_, View::Sequence(sequence)) = pointer.target.held() else { return None };
        sequence.text.and(sequence.contents())
    }

    /// Whether it is text, and not only bytes.
    pub fn is_text(&self) -> bool {
        match self {
            Self::Value(class, _) => *class == Class::Text,
            Self::Pointer { pointer, is_computed, .. } => {
                pointer.target.ty.is_char() && !is_computed
            }
            Self::Compound(_, View::Sequence(sequence)) => sequence.text.is_some(),
            _ => false,
        }
    }

    /// The address that a pointer holds, or at which a compound value lies.
    pub fn address(&self) -> Option<Expr> {
        match self {
            Self::Value(Class::Null | Class::Integer, plan) => Some(plan.clone()),
            Self::Pointer { pointer, .. } => Some(pointer.address.clone()),
            Self::Compound(object, _) => Some(object.place.address()),
            _ => None,
        }
    }
}

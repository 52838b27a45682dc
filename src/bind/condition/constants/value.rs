//! Rust's primitive values, and the arithmetic that its compiler does on constants.

/// A primitive type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Primitive {
    Integer { bits: u8, signed: bool },
    Single,
    Double,
    Bool,
    Character,
}

pub const I32: Primitive = Primitive::Integer { bits: 32, signed: true };
pub const U8: Primitive = Primitive::Integer { bits: 8, signed: false };
pub const U32: Primitive = Primitive::Integer { bits: 32, signed: false };
pub const U64: Primitive = Primitive::Integer { bits: 64, signed: false };

#[derive(Clone)]
pub enum Value {
    /// An integer, a truth value or a character.
    Whole(i128, Primitive),
    Float(f64, Primitive),
    Text(String),
    /// In nanoseconds.
    Duration(i128),
}

impl Primitive {
    /// `word` is the size of a pointer in bytes.
    pub fn named(name: &str, word: u8) -> Option<Self> {
        let bits = |digits: &str| match digits {
            "size" => Some(8 * word),
            _ => digits.parse().ok().filter(|bits| matches!(bits, 8 | 16 | 32 | 64 | 128)),
        };
        Some(match name {
            "f32" => Self::Single,
            "f64" => Self::Double,
            "bool" => Self::Bool,
            "char" => Self::Character,
            "c_int" => I32,
            "c_uint" => U32,
            _ => Self::Integer {
                bits: bits(name.strip_prefix(['i', 'u'])?)?,
                signed: name.starts_with('i'),
            },
        })
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::Single | Self::Double)
    }

    /// In bytes.
    pub fn size(self) -> u8 {
        match self {
            Self::Integer { bits, .. } => bits / 8,
            Self::Bool => 1,
            Self::Single | Self::Character => 4,
            Self::Double => 8,
        }
    }

    /// The value that has the low bits of `number`. The upper half of `u128` has none.
    pub fn whole(self, number: i128) -> Option<Value> {
        let wrapped = match self {
            Self::Integer { bits, signed: true } => number << (128 - bits) >> (128 - bits),
            Self::Integer { bits, .. } => {
                (number.cast_unsigned() << (128 - bits) >> (128 - bits)).try_into().ok()?
            }
            Self::Bool => number & 1,
            Self::Character => number,
            Self::Single => return Some(Value::Float((number as f32).into(), self)),
            Self::Double => return Some(Value::Float(number as f64, self)),
        };
        Some(Value::Whole(wrapped, self))
    }

    /// `number`, rounded to this type.
    pub fn float(self, number: f64) -> Option<Value> {
        match self {
            Self::Single => Some(Value::Float((number as f32).into(), self)),
            Self::Double => Some(Value::Float(number, self)),
            _ => {
                let [least, most] = ["MIN", "MAX"].map(|name| self.limit(name)?.integer());
                self.whole((number as i128).clamp(least?, most?))
            }
        }
    }

    /// `MAX`, `BITS`, `EPSILON` and their kin.
    pub fn limit(self, name: &str) -> Option<Value> {
        let float = |single: f32, double| {
            self.float(if self == Self::Single { single.into() } else { double })
        };
        match (self, name) {
            (Self::Integer { bits, .. }, "BITS") => U32.whole(bits.into()),
            (Self::Integer { bits, signed }, "MIN") => self.whole(i128::from(signed) << (bits - 1)),
            (Self::Integer { bits, signed }, "MAX") => {
                self.whole(!(i128::from(signed) << (bits - 1)))
            }
            _ if !self.is_float() => None,
            (_, "MAX") => float(f32::MAX, f64::MAX),
            (_, "MIN") => float(f32::MIN, f64::MIN),
            (_, "EPSILON") => float(f32::EPSILON, f64::EPSILON),
            (_, "INFINITY") => self.float(f64::INFINITY),
            (_, "NEG_INFINITY") => self.float(f64::NEG_INFINITY),
            (_, "PI") => float(std::f32::consts::PI, std::f64::consts::PI),
            (_, "TAU") => float(std::f32::consts::TAU, std::f64::consts::TAU),
            (_, "E") => float(std::f32::consts::E, std::f64::consts::E),
            _ => None,
        }
    }

    /// The value of the `digits` of a literal.
    pub fn literal(self, digits: &str) -> Option<Value> {
        let (radix, digits) = match digits.split_at_checked(2) {
            Some(("0x", digits)) => (16, digits),
            Some(("0o", digits)) => (8, digits),
            Some(("0b", digits)) => (2, digits),
            _ => (10, digits),
        };
        match self {
            Self::Single => self.float(digits.parse::<f32>().ok()?.into()),
            Self::Double => self.float(digits.parse().ok()?),
            _ => self.whole(i128::from_str_radix(digits, radix).ok()?),
        }
    }
}

impl Value {
    pub fn primitive(&self) -> Option<Primitive> {
        match self {
            Self::Whole(_, ty) | Self::Float(_, ty) => Some(*ty),
            Self::Text(_) | Self::Duration(_) => None,
        }
    }

    pub fn integer(&self) -> Option<i128> {
        if let Self::Whole(number, _) = self { Some(*number) } else { None }
    }

    pub fn cast(&self, to: Primitive) -> Option<Self> {
        match *self {
            Self::Whole(number, _) => to.whole(number),
            Self::Float(number, _) => to.float(number),
            Self::Text(_) | Self::Duration(_) => None,
        }
    }

    pub fn apply(&self, operator: &str, right: &Self) -> Option<Self> {
        match (self, right) {
            (&Self::Whole(left, ty), &Self::Whole(right, _)) => ty.whole(match operator {
                "|" => left | right,
                "^" => left ^ right,
                "&" => left & right,
                "<<" => left.checked_shl(right.try_into().ok()?)?,
                ">>" => left.checked_shr(right.try_into().ok()?)?,
                "+" => left.checked_add(right)?,
                "-" => left.checked_sub(right)?,
                "*" => left.checked_mul(right)?,
                "/" => left.checked_div(right)?,
                _ => left.checked_rem(right)?,
            }),
            // An `f64` has digits enough that rounding it again gives the `f32` result.
            (&Self::Float(left, ty), &Self::Float(right, _)) => ty.float(match operator {
                "+" => left + right,
                "-" => left - right,
                "*" => left * right,
                "/" => left / right,
                _ => left % right,
            }),
            _ => None,
        }
    }
}

//! What each operation yields for known operands.

use std::cmp::Ordering;
use std::path::PathBuf;
use std::rc::Rc;

use super::{BinaryOp, Evaluated, Extended, FloatFormat, Reason, Scalar, UnaryOp};

fn too_large() -> Reason {
    "a number is too large: integers range from -2^127 to 2^127 - 1".into()
}

fn mismatch() -> Reason {
    "a value is not of the type that was expected".into()
}

impl Scalar {
    /// The integer, if it is one.
    pub fn integer(&self) -> Evaluated<i128> {
        if let Self::Integer(value) = self { Ok(*value) } else { Err(mismatch()) }
    }

    /// The nearest float, if it is a number.
    pub fn float(&self) -> Evaluated<f64> {
        match self {
            Self::Integer(value) => Ok(*value as f64),
            Self::Float(value) => Ok(*value),
            Self::Extended(value) => Ok(value.to_double()),
            Self::Text(_) => Err(mismatch()),
        }
    }

    fn single(&self) -> Evaluated<f32> {
        match self {
            Self::Integer(value) => Ok(*value as f32),
            Self::Extended(value) => Ok(value.to_single()),
            _ => Ok(self.float()? as f32),
        }
    }

    fn extended(&self) -> Evaluated<Extended> {
        match self {
            Self::Integer(value) => Ok(Extended::from_integer(*value)),
            Self::Extended(value) => Ok(*value),
            _ => self.float().map(Extended::from_double),
        }
    }

    /// The text, if it is one.
    pub fn text(&self) -> Evaluated<&[u8]> {
        if let Self::Text(text) = self { Ok(text) } else { Err(mismatch()) }
    }
}

impl From<bool> for Scalar {
    fn from(value: bool) -> Self {
        Self::Integer(value.into())
    }
}

pub(super) fn bits(value: &Scalar, shift: u8, width: u8, signed: bool) -> Evaluated {
    let value = value.integer()? >> shift.min(127);
    let spare = 128 - u32::from(width.min(128));
    let Some(top) = value.checked_shl(spare) else { return Ok(Scalar::Integer(0)) };
    if signed {
        return Ok(Scalar::Integer(top >> spare));
    }
    i128::try_from(top.cast_unsigned() >> spare).map(Scalar::Integer).map_err(|_| too_large())
}

pub(super) fn within(index: i128, length: i128) -> Evaluated {
    if (0..length).contains(&index) {
        Ok(Scalar::Integer(index))
    } else {
        Err(format!("index {index} is out of range: the length is {length}").into())
    }
}

pub(super) fn unary(op: UnaryOp, value: &Scalar) -> Evaluated {
    use Scalar::{Float, Integer};
    Ok(match (op, value) {
        (UnaryOp::Not, _) => (value.integer()? == 0).into(),
        (UnaryOp::Negate, Integer(value)) => Integer(value.checked_neg().ok_or_else(too_large)?),
        (UnaryOp::Negate, Scalar::Extended(value)) => Scalar::Extended(value.negated()),
        (UnaryOp::Negate, _) => Float(-value.float()?),
        (UnaryOp::Abs, Integer(value)) => Integer(value.checked_abs().ok_or_else(too_large)?),
        (UnaryOp::Abs, Scalar::Extended(value)) => Scalar::Extended(value.abs()),
        (UnaryOp::Abs, _) => Float(value.float()?.abs()),
        (UnaryOp::FromBits(format), _) => from_bits(format, value.integer()?),
        (UnaryOp::SingleBits, _) => Integer(value.single()?.to_bits().into()),
        (UnaryOp::DoubleBits, _) => Integer(value.float()?.to_bits().into()),
        (UnaryOp::ToSingle, _) => Float(value.single()?.into()),
        (UnaryOp::ToDouble, _) => Float(value.float()?),
        (UnaryOp::Sqrt, _) => Float(value.float()?.sqrt()),
        (UnaryOp::ToExtended, _) => Scalar::Extended(value.extended()?),
        (UnaryOp::Truncate, Scalar::Extended(value))
            if value.to_double().abs() < i128::MAX as f64 =>
        {
            Integer(value.truncated())
        }
        (UnaryOp::Truncate, Scalar::Extended(value)) => {
            return Err(format!("{value} is no integer").into());
        }
        (UnaryOp::Truncate, Float(value)) if value.abs() < i128::MAX as f64 => {
            Integer(*value as i128)
        }
        (UnaryOp::Truncate, Float(value)) => return Err(format!("{value} is no integer").into()),
        (UnaryOp::Truncate, _) => Integer(value.integer()?),
        (UnaryOp::Length, _) => Integer(value.text()?.len() as i128),
        (UnaryOp::Byte, _) => Scalar::Text(Rc::from([value.integer()? as u8])),
        (UnaryOp::Character, _) => {
            let code = value.integer()?;
            let character = u32::try_from(code).ok().and_then(char::from_u32);
            let character = character.ok_or_else(|| format!("{code} is no character"))?;
            Scalar::Text(Rc::from(character.to_string().as_bytes()))
        }
    })
}

fn from_bits(format: FloatFormat, bits: i128) -> Scalar {
    match format {
        FloatFormat::Single => Scalar::Float(f32::from_bits(bits as u32).into()),
        FloatFormat::Double => Scalar::Float(f64::from_bits(bits as u64)),
        FloatFormat::Extended => Scalar::Extended(Extended::from_bits(bits.cast_unsigned())),
    }
}

pub(super) fn binary(op: BinaryOp, left: &Scalar, right: &Scalar) -> Evaluated {
    use Ordering::{Equal, Less};
    Ok(match op {
        BinaryOp::Equal => (compare(left, right)? == Some(Equal)).into(),
        BinaryOp::NotEqual => (compare(left, right)? != Some(Equal)).into(),
        BinaryOp::Less => (compare(left, right)? == Some(Less)).into(),
        BinaryOp::LessOrEqual => matches!(compare(left, right)?, Some(Less | Equal)).into(),
        BinaryOp::Contains => memchr::memmem::find(left.text()?, right.text()?).is_some().into(),
        BinaryOp::StartsWith => left.text()?.starts_with(right.text()?).into(),
        BinaryOp::EndsWith => left.text()?.ends_with(right.text()?).into(),
        BinaryOp::ComparePaths => {
            let path =
                |it: &Scalar| it.text().map(|text| PathBuf::from(&*String::from_utf8_lossy(text)));
            Scalar::Integer(path(left)?.cmp(&path(right)?) as i128)
        }
        _ => match (left, right) {
            (Scalar::Extended(_), _) | (_, Scalar::Extended(_)) => {
                let (left, right) = (left.extended()?, right.extended()?);
                if matches!(op, BinaryOp::Divide | BinaryOp::Remainder) && right.is_zero() {
                    return Err("division by zero".into());
                }
                Scalar::Extended(left.apply(op, right).ok_or_else(mismatch)?)
            }
            (Scalar::Integer(left), Scalar::Integer(right)) => {
                Scalar::Integer(on_integers(op, *left, *right)?)
            }
            _ => Scalar::Float(on_floats(op, left.float()?, right.float()?)?),
        },
    })
}

fn compare(left: &Scalar, right: &Scalar) -> Evaluated<Option<Ordering>> {
    use Scalar::{Float, Integer, Text};
    Ok(match (left, right) {
        (Integer(left), Integer(right)) => Some(left.cmp(right)),
        (Float(left), Float(right)) => left.partial_cmp(right),
        (Integer(left), Float(right)) => compare_exactly(*left, *right),
        (Float(left), Integer(right)) => compare_exactly(*right, *left).map(Ordering::reverse),
        (Scalar::Extended(own), Integer(other)) => own
            .compare(right.extended()?)
            .map(|order| order.then_with(|| own.truncated().cmp(other))),
        (Integer(_), Scalar::Extended(_)) => compare(right, left)?.map(Ordering::reverse),
        (Scalar::Extended(_), _) | (_, Scalar::Extended(_)) => {
            left.extended()?.compare(right.extended()?)
        }
        (Text(left), Text(right)) => Some(left.cmp(right)),
        _ => return Err(mismatch()),
    })
}

/// Rounding keeps the order, so only a tie needs a second look.
fn compare_exactly(integer: i128, float: f64) -> Option<Ordering> {
    Some((integer as f64).partial_cmp(&float)?.then_with(|| integer.cmp(&(float as i128))))
}

fn on_integers(op: BinaryOp, left: i128, right: i128) -> Evaluated<i128> {
    let result = match op {
        BinaryOp::Divide | BinaryOp::Remainder if right == 0 => {
            return Err("division by zero".into());
        }
        BinaryOp::ShiftLeft | BinaryOp::ShiftRight if right < 0 => {
            return Err("a shift by a negative amount".into());
        }
        BinaryOp::Add => left.checked_add(right),
        BinaryOp::Subtract => left.checked_sub(right),
        BinaryOp::Multiply => left.checked_mul(right),
        BinaryOp::Divide => left.checked_div(right),
        BinaryOp::Remainder => Some(left.wrapping_rem(right)),
        BinaryOp::BitAnd => Some(left & right),
        BinaryOp::BitOr => Some(left | right),
        BinaryOp::BitXor => Some(left ^ right),
        BinaryOp::ShiftLeft => {
            let amount = right.min(127);
            Some(left << amount)
                .filter(|shifted| shifted >> amount == left && (right < 128 || left == 0))
        }
        BinaryOp::ShiftRight => Some(left >> right.min(127)),
        BinaryOp::Min => Some(left.min(right)),
        BinaryOp::Max => Some(left.max(right)),
        _ => return Err(mismatch()),
    };
    result.ok_or_else(too_large)
}

fn on_floats(op: BinaryOp, left: f64, right: f64) -> Evaluated<f64> {
    Ok(match op {
        BinaryOp::Divide | BinaryOp::Remainder if right == 0.0 => {
            return Err("division by zero".into());
        }
        BinaryOp::Min | BinaryOp::Max if left.is_nan() || right.is_nan() => f64::NAN,
        BinaryOp::Add => left + right,
        BinaryOp::Subtract => left - right,
        BinaryOp::Multiply => left * right,
        BinaryOp::Divide => left / right,
        BinaryOp::Remainder => left % right,
        BinaryOp::Min => left.min(right),
        BinaryOp::Max => left.max(right),
        _ => return Err(mismatch()),
    })
}

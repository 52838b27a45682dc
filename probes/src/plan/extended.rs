//! The x87's 80-bit floats, which are C's `long double` on x86-64.

use std::cmp::Ordering;

use rustc_apfloat::ieee::{Double, Single, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert};

use super::BinaryOp;

/// A number with a mantissa of 64 bits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Extended(X87DoubleExtended);

impl Extended {
    pub(super) fn from_bits(bits: u128) -> Self {
        Self(X87DoubleExtended::from_bits(bits & ((1 << 80) - 1)))
    }

    pub(super) fn to_bits(self) -> u128 {
        self.0.to_bits()
    }

    pub(super) fn from_integer(value: i128) -> Self {
        Self(X87DoubleExtended::from_i128(value).value)
    }

    pub(super) fn from_double(value: f64) -> Self {
        Self(Double::from_bits(value.to_bits().into()).convert(&mut false).value)
    }

    /// The `f64` that it is, if it is one.
    pub fn as_double(self) -> Option<f64> {
        Some(self.to_double())
            .filter(|double| double.is_nan() || Self::from_double(*double) == self)
    }

    pub(super) fn to_double(self) -> f64 {
        let double: Double = self.0.convert(&mut false).value;
        f64::from_bits(double.to_bits() as u64)
    }

    pub(super) fn to_single(self) -> f32 {
        let single: Single = self.0.convert(&mut false).value;
        f32::from_bits(single.to_bits() as u32)
    }

    /// The integer next to it towards zero, or the nearest one that there is.
    pub(super) fn truncated(self) -> i128 {
        self.0.to_i128(128).value
    }

    pub(super) fn negated(self) -> Self {
        Self(-self.0)
    }

    pub(super) fn abs(self) -> Self {
        Self(self.0.abs())
    }

    pub(super) fn is_zero(self) -> bool {
        self.0.is_zero()
    }

    pub(super) fn compare(self, other: Self) -> Option<Ordering> {
        self.0.partial_cmp(&other.0)
    }

    /// The result of an arithmetic operation; `None` for any other.
    pub(super) fn apply(self, op: BinaryOp, Self(right): Self) -> Option<Self> {
        let left = self.0;
        Some(Self(match op {
            BinaryOp::Add => (left + right).value,
            BinaryOp::Subtract => (left - right).value,
            BinaryOp::Multiply => (left * right).value,
            BinaryOp::Divide => (left / right).value,
            BinaryOp::Remainder => left.c_fmod(right).value,
            BinaryOp::Min => left.minimum(right),
            BinaryOp::Max => left.maximum(right),
            _ => return None,
        }))
    }
}

impl std::fmt::Display for Extended {
    /// As briefly as an `f64`, if it is one.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.as_double() {
            Some(double) => write!(f, "{double:?}"),
            None => self.0.fmt(f),
        }
    }
}

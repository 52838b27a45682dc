//! Constructors for plans, which fold constants as they go.

use std::rc::Rc;

use super::{BinaryOp, Encoding, Evaluated, Expr, Local, Op, Reason, Scalar, Search, UnaryOp};
use super::{Extended, FloatFormat, Walk, When, Yield, arithmetic};
use crate::machine::Register;

impl From<Evaluated> for Expr {
    fn from(value: Evaluated) -> Self {
        Self::new(match value {
            Ok(Scalar::Integer(value)) => Op::Integer(value),
            Ok(Scalar::Float(value)) => Op::Float(value.to_bits()),
            Ok(Scalar::Extended(value)) => Op::Extended(value.to_bits()),
            Ok(Scalar::Text(value)) => Op::Text(value),
            Err(reason) => Op::Unknown(reason),
        })
    }
}

impl Expr {
    /// A constant integer or truth value.
    pub fn integer(value: impl Into<i128>) -> Self {
        Self::new(Op::Integer(value.into()))
    }

    /// A constant float.
    pub fn float(value: f64) -> Self {
        Self::new(Op::Float(value.to_bits()))
    }

    /// A constant text.
    pub fn text(value: impl AsRef<[u8]>) -> Self {
        Self::new(Op::Text(Rc::from(value.as_ref())))
    }

    /// What is never known.
    pub fn unknown(reason: impl Into<Reason>) -> Self {
        Self::new(Op::Unknown(reason.into()))
    }

    /// The value of a plan's variable.
    pub fn local(local: Local) -> Self {
        Self::new(Op::Local(local))
    }

    /// The bits of a register of the current frame.
    pub fn register(when: When, register: Register) -> Self {
        Self::new(Op::Register { when, depth: 0, register })
    }

    /// The result, if it does not depend on the target.
    pub fn constant(&self) -> Option<Evaluated> {
        match self.op() {
            Op::Integer(value) => Some(Ok(Scalar::Integer(*value))),
            Op::Float(bits) => Some(Ok(Scalar::Float(f64::from_bits(*bits)))),
            Op::Extended(bits) => Some(Ok(Scalar::Extended(Extended::from_bits(*bits)))),
            Op::Text(text) => Some(Ok(Scalar::Text(text.clone()))),
            Op::Unknown(reason) => Some(Err(reason.clone())),
            _ => None,
        }
    }

    /// The result, if it is a constant integer.
    pub fn as_integer(&self) -> Option<i128> {
        if let Op::Integer(value) = self.op() { Some(*value) } else { None }
    }

    /// Whether this is a constant, or a constant distance into the module.
    pub fn is_fixed_address(&self) -> bool {
        match self.op() {
            Op::Integer(_) | Op::Address(_) => true,
            Op::Binary(BinaryOp::Add, base, offset) => {
                base.is_fixed_address() && offset.as_integer().is_some()
            }
            _ => false,
        }
    }

    fn is_unknown(&self) -> bool {
        matches!(self.op(), Op::Unknown(_))
    }

    /// The integer of `size` bytes at this address.
    pub fn load(self, when: When, size: u8, signed: bool) -> Self {
        if self.is_unknown() {
            return self;
        }
        Self::new(Op::Load { when, address: self, size, signed })
    }

    /// The text at this address.
    pub fn read_text(self, when: When, length: Self, encoding: Encoding) -> Self {
        if self.is_unknown() {
            return self;
        }
        Self::new(Op::ReadText { when, address: self, length, encoding })
    }

    /// The integer in some of this one's bits.
    pub fn bits(self, shift: u8, width: u8, signed: bool) -> Self {
        if let Some(value) = self.constant() {
            return value.and_then(|value| arithmetic::bits(&value, shift, width, signed)).into();
        }
        let within = |inner: u8| u16::from(shift) + u16::from(width) <= u16::from(inner);
        match self.op() {
            Op::Bits { value, shift: first, width: inner, .. } if within(*inner) => {
                value.clone().bits(first.saturating_add(shift), width, signed)
            }
            _ => Self::new(Op::Bits { value: self, shift, width, signed }),
        }
    }

    /// `op` on this value.
    pub fn unary(self, op: UnaryOp) -> Self {
        let is_single = matches!(
            self.op(),
            Op::Unary(UnaryOp::ToSingle | UnaryOp::FromBits(FloatFormat::Single), _)
        );
        match self.constant() {
            Some(value) => value.and_then(|value| arithmetic::unary(op, &value)).into(),
            None if op == UnaryOp::ToSingle && is_single => self,
            None => Self::new(Op::Unary(op, self)),
        }
    }

    /// `op` on this value and `other`.
    pub fn binary(self, op: BinaryOp, other: Self) -> Self {
        match (self.constant(), other.constant()) {
            (Some(Err(_)), _) => self,
            (_, Some(Err(_))) => other,
            (Some(Ok(left)), Some(Ok(right))) => arithmetic::binary(op, &left, &right).into(),
            _ => Self::new(Op::Binary(op, self, other)),
        }
    }

    /// This integer plus a constant.
    pub fn offset(self, amount: impl Into<i128>) -> Self {
        let amount = amount.into();
        if let Op::Binary(BinaryOp::Add, base, first) = self.op()
            && let Some(sum) = first.as_integer().and_then(|first| first.checked_add(amount))
        {
            return base.clone().offset(sum);
        }
        if amount == 0 { self } else { self.binary(BinaryOp::Add, Self::integer(amount)) }
    }

    /// The address of the element `index` after this one, each of `stride` bytes.
    pub fn indexed(self, index: Self, stride: u64) -> Self {
        let distance = match stride {
            1 => index,
            _ => index.binary(BinaryOp::Multiply, Self::integer(stride)),
        };
        match distance.as_integer() {
            Some(distance) => self.offset(distance),
            None => self.binary(BinaryOp::Add, distance),
        }
    }

    /// Whether this equals `other`.
    pub fn equals(self, other: Self) -> Self {
        self.binary(BinaryOp::Equal, other)
    }

    /// One if this integer is not zero, else zero.
    pub fn is_set(self) -> Self {
        self.binary(BinaryOp::NotEqual, Self::integer(0))
    }

    /// The opposite of this truth value.
    pub fn negated(self) -> Self {
        self.unary(UnaryOp::Not)
    }

    /// Three-valued conjunction of two truth values, each zero or one.
    pub fn and(self, other: Self) -> Self {
        match (self.as_integer(), other.as_integer()) {
            (Some(0), _) | (_, Some(1)) => self,
            (Some(1), _) | (_, Some(0)) => other,
            _ => Self::new(Op::And(self, other)),
        }
    }

    /// Three-valued disjunction of two truth values, each zero or one.
    pub fn or(self, other: Self) -> Self {
        match (self.as_integer(), other.as_integer()) {
            (Some(1), _) | (_, Some(0)) => self,
            (Some(0), _) | (_, Some(1)) => other,
            _ => Self::new(Op::Or(self, other)),
        }
    }

    /// Whether each of these truth values holds.
    pub fn all_of(items: impl IntoIterator<Item = Self>) -> Self {
        Self::balanced(&items.into_iter().collect::<Vec<_>>(), true, Self::and)
    }

    /// Whether one of these truth values holds.
    pub fn any_of(items: impl IntoIterator<Item = Self>) -> Self {
        Self::balanced(&items.into_iter().collect::<Vec<_>>(), false, Self::or)
    }

    /// Joins pairwise, which keeps the recursion over a long list shallow.
    fn balanced(items: &[Self], empty: bool, join: fn(Self, Self) -> Self) -> Self {
        match items {
            [] => Self::integer(empty),
            [only] => only.clone(),
            _ => {
                let (left, right) = items.split_at(items.len() / 2);
                join(Self::balanced(left, empty, join), Self::balanced(right, empty, join))
            }
        }
    }

    /// `then` if this holds, else `otherwise`.
    pub fn select(self, then: Self, otherwise: Self) -> Self {
        match self.as_integer() {
            Some(0) => otherwise,
            Some(_) => then,
            None if self.is_unknown() => self,
            None => Self::new(Op::Select { condition: self, then, otherwise }),
        }
    }

    /// This value if `condition` holds, else unknown.
    pub fn only_if(self, condition: Self, reason: impl Into<Reason>) -> Self {
        condition.select(self, Self::unknown(reason))
    }

    /// This value if `other`, a second reading of the same words, agrees with it; else unknown.
    pub fn agreeing(self, other: Self, reason: impl Into<Reason>) -> Self {
        self.clone().only_if(self.equals(other), reason)
    }

    /// This address, or unknown if it is null.
    pub fn non_null(self, reason: impl Into<Reason>) -> Self {
        match self.as_integer() {
            Some(0) => Self::unknown(reason),
            Some(_) => self,
            None if self.is_unknown() => self,
            None => Self::new(Op::NonNull { pointer: self, reason: reason.into() }),
        }
    }

    /// This index, or unknown unless it is in `0..length`.
    pub fn within(self, length: Self) -> Self {
        match (self.as_integer(), length.as_integer()) {
            (Some(index), Some(length)) => arithmetic::within(index, length).into(),
            _ => Self::new(Op::Within { index: self, length }),
        }
    }

    /// This plan, with `local` standing for `value`.
    pub fn given(self, local: Local, value: Self) -> Self {
        if !self.contains(|op| *op == Op::Local(local)) {
            return self;
        }
        Self::new(Op::Let { local, value, body: self })
    }

    /// Whether `condition` holds for some entry of `walk`.
    pub fn exists(walk: Walk, entry: [Local; 2], condition: Self) -> Self {
        Self::new(Op::Search(Search {
            walk,
            entry,
            condition,
            guide: None,
            yields: Yield::Whether,
        }))
    }

    /// For how many entries of `walk` `condition` holds.
    pub fn count(walk: Walk, entry: [Local; 2], condition: Self) -> Self {
        Self::new(Op::Search(Search { walk, entry, condition, guide: None, yields: Yield::Count }))
    }

    /// Whether `condition` holds for every entry of `walk`.
    pub fn for_all(walk: Walk, entry: [Local; 2], condition: Self) -> Self {
        Self::exists(walk, entry, condition.negated()).negated()
    }

    /// This value for the first entry of `walk` for which `condition` holds.
    pub fn at_first(self, walk: Walk, entry: [Local; 2], condition: Self, none: Reason) -> Self {
        Self::new(Op::Search(Search {
            walk,
            entry,
            condition,
            guide: None,
            yields: Yield::First(self, none),
        }))
    }
}

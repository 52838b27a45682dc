//! Durations and points in time, which are counts of some unit.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::{Member, Object};
use crate::plan::{BinaryOp, Expr, FloatFormat, UnaryOp};

/// A length of time: so many seconds, divided by so many.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unit {
    seconds: u64,
    parts: u64,
}

/// What a point in time is counted from. Only points of one clock compare.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Clock(u64);

/// What the count of a duration or of a point in time means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scale {
    /// What it counts.
    pub unit: Unit,
    /// Its precision, unless it is an integer.
    pub format: Option<FloatFormat>,
    /// A duration has none.
    pub clock: Option<Clock>,
    /// Whether the program knows it as a count, so that a bare number can stand for one.
    pub is_count: bool,
}

/// A duration or a point in time.
#[derive(Clone, Debug)]
pub struct Time {
    /// The number of units.
    pub count: Expr,
    /// What that means.
    pub scale: Scale,
}

fn greatest_common_divisor(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

impl Unit {
    /// One second.
    pub const SECOND: Self = Self { seconds: 1, parts: 1 };
    /// One nanosecond.
    pub const NANOSECOND: Self = Self { seconds: 1, parts: 1_000_000_000 };
    /// Those that conditions can write, longest first.
    const NAMED: [(Self, &str); 4] = [
        (Self::SECOND, "s"),
        (Self { seconds: 1, parts: 1_000 }, "ms"),
        (Self { seconds: 1, parts: 1_000_000 }, "us"),
        (Self::NANOSECOND, "ns"),
    ];

    pub(super) fn new(seconds: u64, parts: u64) -> Option<Self> {
        let common = greatest_common_divisor(seconds, parts);
        (seconds > 0 && parts > 0)
            .then(|| Self { seconds: seconds / common, parts: parts / common })
    }

    /// The longest unit of which both are multiples.
    fn common(self, other: Self) -> Option<Self> {
        let parts = self.parts / greatest_common_divisor(self.parts, other.parts);
        Self::new(
            greatest_common_divisor(self.seconds, other.seconds),
            parts.checked_mul(other.parts)?,
        )
    }

    /// How many of `finer` make one of these, if that is a whole number.
    fn factor(self, finer: Self) -> Option<i128> {
        let above = i128::from(self.seconds).checked_mul(finer.parts.into())?;
        let below = i128::from(self.parts).checked_mul(finer.seconds.into())?;
        (above % below == 0).then(|| above / below)
    }
}

impl Clock {
    pub(super) fn named(name: &str) -> Self {
        let mut hasher = DefaultHasher::new();
        name.hash(&mut hasher);
        Self(hasher.finish())
    }
}

impl Scale {
    /// That of a duration in whole nanoseconds.
    pub const NANOSECONDS: Self =
        Self { unit: Unit::NANOSECOND, format: None, clock: None, is_count: false };
    /// That of a float which counts seconds.
    pub const SECONDS: Self =
        Self { unit: Unit::SECOND, format: Some(FloatFormat::Double), clock: None, is_count: true };

    /// `count` with its unit: `250ms`.
    pub fn show(self, count: &str) -> String {
        let whole = count.parse().ok().map(|count: i128| Time::new(Expr::integer(count), self));
        let shorter = whole.filter(|_| !self.is_count).map(Time::coarsest);
        let (count, unit) = match shorter.and_then(|it| Some((it.count.as_integer()?, it.scale))) {
            Some((count, scale)) => (count.to_string(), scale.unit),
            None => (count.to_owned(), self.unit),
        };
        let length = match Unit::NAMED.iter().find(|(own, _)| *own == unit) {
            Some((_, name)) => format!("{count}{name}"),
            None if unit.parts == 1 => format!("{count} * {}s", unit.seconds),
            None => format!("{count} * {}s / {}", unit.seconds, unit.parts),
        };
        if self.clock.is_some() { format!("{length} on its clock") } else { length }
    }
}

impl Time {
    /// So many units of `scale`.
    pub fn new(count: Expr, scale: Scale) -> Self {
        Self { count, scale }
    }

    /// A constant in the longest named unit of which it is a whole number; any other as it is.
    pub fn coarsest(self) -> Self {
        let coarser = Unit::NAMED.iter().find_map(|(unit, _)| {
            let (count, factor) = (self.count.as_integer()?, unit.factor(self.scale.unit)?);
            let scale = Scale { unit: *unit, ..self.scale };
            (count % factor == 0).then(|| Self::new(Expr::integer(count / factor), scale))
        });
        coarser.unwrap_or(self)
    }

    /// The counts of both in one unit and precision, as `std::chrono` makes them, and that scale.
    pub fn aligned(&self, other: &Self) -> (Expr, Expr, Scale) {
        let Some(unit) = self.scale.unit.common(other.scale.unit) else {
            let unknown = Expr::unknown("the units of the durations have no common one");
            return (unknown.clone(), unknown, self.scale);
        };
        let format = self.scale.format.max(other.scale.format);
        let rounded = |count: Expr| match format {
            Some(format) => count.unary(UnaryOp::rounding_to(format)),
            None => count,
        };
        let converted = |time: &Self| match time.scale.unit.factor(unit) {
            Some(1) => rounded(time.count.clone()),
            Some(factor) => rounded(
                rounded(time.count.clone()).binary(BinaryOp::Multiply, Expr::integer(factor)),
            ),
            None => Expr::unknown("the unit of a duration is too long"),
        };
        let is_own_count = |time: &Self| time.scale.is_count && time.scale.unit == unit;
        let is_count = is_own_count(self) || is_own_count(other);
        (converted(self), converted(other), Scale { unit, format, is_count, ..self.scale })
    }

    /// Its count in the unit of `scale`, which is unknown if that must be whole and is not.
    pub fn count_in(&self, scale: Scale) -> Expr {
        let one = Self::new(Expr::integer(1), scale);
        let (count, unit, _) = self.aligned(&one);
        let quotient = count.clone().binary(BinaryOp::Divide, unit.clone());
        if scale.format.is_some() {
            return quotient;
        }
        let quotient = quotient.unary(UnaryOp::Truncate);
        let is_whole = quotient.clone().binary(BinaryOp::Multiply, unit).equals(count);
        quotient.only_if(is_whole, "the duration is no whole number of the type's unit")
    }
}

impl Object {
    /// The members in which a duration keeps its count, each with what `count` puts there.
    pub fn time_members(&self, count: &Expr) -> Option<Vec<(Member, Expr)>> {
        let by = |op| count.clone().binary(op, Expr::integer(Unit::NANOSECOND.parts));
        let part = |member: &Member| {
            let value = match member.name.as_str() {
                "secs" => by(BinaryOp::Divide),
                "nanos" => by(BinaryOp::Remainder),
                _ => count.clone(),
            };
            Some((Member { ty: self.member(member).core()?.ty, ..member.clone() }, value))
        };
        self.ty.members().iter().map(part).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn time(count: i128, seconds: u64, parts: u64) -> Time {
        let unit = Unit::new(seconds, parts).unwrap();
        Time::new(Expr::integer(count), Scale { unit, is_count: true, ..Scale::NANOSECONDS })
    }

    #[test]
    fn counts_meet_in_the_longest_common_unit() {
        let counts = |left: Time, right: Time| {
            let (left, right, _) = left.aligned(&right);
            [left, right].map(|count| count.as_integer().unwrap())
        };
        assert_eq!(counts(time(30, 1, 1), time(500, 1, 1000)), [30_000, 500]);
        assert_eq!(counts(time(1, 3600, 1), time(61, 60, 1)), [60, 61]);
        assert_eq!(counts(time(4096, 1, 32_768), time(125, 1, 1000)), [512_000, 512_000]);
    }

    #[test]
    fn a_duration_is_shown_as_a_condition_writes_it() {
        assert_eq!(Scale::NANOSECONDS.show("1500000000"), "1500ms");
        assert_eq!(time(0, 1, 1000).scale.show("2000"), "2000ms");
        assert_eq!(time(0, 60, 1).scale.show("2"), "2 * 60s");
    }
}

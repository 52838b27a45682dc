use std::fmt;
use std::str::FromStr;
use std::time::Duration;

/// The limits of a duration or a period. Both belong to the range, and one may be absent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TimeRange {
    /// The shortest time that it allows.
    pub least: Option<Duration>,
    /// The longest.
    pub most: Option<Duration>,
    text: String,
}

/// Why text is no [`TimeRange`], as the way out.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum TimeRangeError {
    #[error("write it as \"9ms..=11ms\", \"..=50us\" or \"10ms..\"")]
    Form,
    #[error("give each limit its unit, as in \"9ms..=11ms\"")]
    Limit,
    #[error("no time lies in this range; put the lower limit first")]
    Empty,
}

impl FromStr for TimeRange {
    type Err = TimeRangeError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (lower, upper) = text.split_once("..").ok_or(TimeRangeError::Form)?;
        let included = upper.strip_prefix('=');
        let limit = |text: &str| {
            // The Greek letter and the micro sign look alike.
            let text = text.trim().replace(['\u{3bc}', '\u{b5}'], "u");
            let time = (!text.is_empty()).then(|| humantime::parse_duration(&text));
            time.transpose().map_err(|_| TimeRangeError::Limit)
        };
        let (least, mut most) = (limit(lower)?, limit(included.unwrap_or(upper))?);
        if most.is_none() && (least.is_none() || included.is_some()) {
            return Err(TimeRangeError::Form);
        }
        if let Some(most) = most.as_mut().filter(|_| included.is_none()) {
            *most = most.checked_sub(Duration::from_nanos(1)).ok_or(TimeRangeError::Empty)?;
        }
        if most.is_some() && least > most {
            return Err(TimeRangeError::Empty);
        }
        Ok(Self { least, most, text: text.trim().to_owned() })
    }
}

/// As it was written.
impl fmt::Display for TimeRange {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_ranges_as_rust_writes_them() {
        let nanoseconds = |text: &str| {
            let range: TimeRange = text.parse()?;
            Ok([range.least, range.most].map(|it| it.map(|it| it.as_nanos())))
        };
        assert_eq!(nanoseconds("9ms..=11ms"), Ok([Some(9_000_000), Some(11_000_000)]));
        assert_eq!(nanoseconds(" ..= 50 µs"), Ok([None, Some(50_000)]));
        assert_eq!(nanoseconds("..1.5us"), Ok([None, Some(1_499)]));
        assert_eq!(nanoseconds("1s.."), Ok([Some(1_000_000_000), None]));
        for (text, error) in [
            ("10ms", TimeRangeError::Form),
            ("..", TimeRangeError::Form),
            ("1s..=", TimeRangeError::Form),
            ("9..=11ms", TimeRangeError::Limit),
            ("2s..=1s", TimeRangeError::Empty),
            ("1s..1s", TimeRangeError::Empty),
        ] {
            assert_eq!(nanoseconds(text), Err(error), "{text}");
        }
    }
}

use serde::{Deserialize, Serialize};

/// One observation: a condition, how it came out, and the circumstances.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Evidence {
    /// What was judged: a key such as `pre`, `post` or `within`, or a rule such as `order`.
    pub condition: String,
    /// The condition as written, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// How it came out.
    pub outcome: Truth,
    /// Whether it counted as a failure. A step's false `pre` does not.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub failure: bool,
    /// Why the outcome is unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The condition's parts and their values, in the order written.
    #[serde(with = "ordered_map")]
    pub values: Vec<(String, String)>,
    /// Which of the step's enterings this was, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub execution: Option<u64>,
    /// The thread's name and id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thread: Option<String>,
    /// The test that was running.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub test: Option<String>,
    /// The function that ran: for an interface, the implementation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub function: Option<String>,
    /// The node's place in that function, as `login.c:42:9`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
    /// The text of that line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_line: Option<String>,
    /// The contract's `message`, or what went wrong in a sentence.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// Further lines, to be shown as they are in a fixed-width font.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub details: Vec<String>,
    /// Innermost first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub backtrace: Vec<Frame>,
    /// An SVG drawing, such as a counter-example. The HTML report shows it as an image.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drawing: Option<String>,
    /// In a merged report, the file of the run that saw it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
}

/// How a condition came out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Truth {
    /// It held.
    True,
    /// It did not hold.
    False,
    /// It could not be told.
    #[default]
    Unknown,
}

impl Truth {
    /// Whether either is true.
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::True, _) | (_, Self::True) => Self::True,
            (Self::False, Self::False) => Self::False,
            _ => Self::Unknown,
        }
    }
}

impl From<bool> for Truth {
    fn from(holds: bool) -> Self {
        if holds { Self::True } else { Self::False }
    }
}

impl std::fmt::Display for Truth {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(match self {
            Self::True => "true",
            Self::False => "false",
            Self::Unknown => "unknown",
        })
    }
}

/// One frame of a backtrace.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Frame {
    /// The function's path, or an address where it has no name.
    pub function: String,
    /// The source file's full path.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// From 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
}

/// Pairs, saved as an object whose keys keep their order.
mod ordered_map {
    use serde::de::{MapAccess, Visitor};
    use serde::{Deserializer, Serializer};

    type Pairs = Vec<(String, String)>;

    pub(super) fn serialize<S: Serializer>(
        pairs: &Pairs,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        serializer.collect_map(pairs.iter().map(|(key, value)| (key, value)))
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Pairs, D::Error> {
        deserializer.deserialize_map(PairsVisitor)
    }

    struct PairsVisitor;

    impl<'de> Visitor<'de> for PairsVisitor {
        type Value = Pairs;

        fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            formatter.write_str("an object of texts")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Pairs, A::Error> {
            std::iter::from_fn(|| map.next_entry().transpose()).collect()
        }
    }
}

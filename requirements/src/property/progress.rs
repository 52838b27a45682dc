//! Whether a trace has put a pattern to the test. One that has not satisfies it for no good reason.

use super::{Pattern, Scope};

/// How far a trace has come towards a segment in which the pattern's body asks for something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Progress {
    /// No further segment can begin.
    Over,
    /// The scope has yet to open.
    Outside,
    /// It is open, and the trigger has yet to come.
    Inside,
    /// The segment only counts once it is closed.
    Triggered,
    Tested,
}

impl Progress {
    pub(crate) fn start(pattern: &Pattern) -> Self {
        if pattern.scope.opening().is_some() { Self::Outside } else { Self::opened(pattern) }
    }

    fn opened(pattern: &Pattern) -> Self {
        if pattern.trigger().is_some() { Self::Inside } else { Self::triggered(pattern) }
    }

    fn triggered(pattern: &Pattern) -> Self {
        let needs_end = matches!(pattern.scope, Scope::Before(_) | Scope::Between(..));
        if needs_end { Self::Triggered } else { Self::Tested }
    }

    pub(crate) fn after(self, event: &str, pattern: &Pattern) -> Self {
        let (event, scope) = (Some(event), &pattern.scope);
        let next = match self {
            Self::Triggered if event == scope.closing() => Self::Tested,
            Self::Inside if event == scope.closing() && scope.opening().is_none() => Self::Over,
            Self::Inside if event == scope.closing() => Self::Outside,
            Self::Inside if event == pattern.trigger() => Self::triggered(pattern),
            other => other,
        };
        if next == Self::Outside && event == scope.opening() { Self::opened(pattern) } else { next }
    }

    /// What has yet to happen, as a sentence.
    pub(crate) fn lack(self, pattern: &Pattern) -> Option<String> {
        let within = if pattern.scope == Scope::Everywhere { "" } else { " within the scope" };
        Some(match self {
            Self::Outside => {
                format!(
                    "`{}` has not occurred, so the scope has not opened",
                    pattern.scope.opening()?
                )
            }
            Self::Over | Self::Inside => {
                format!("`{}` has not occurred{within}", pattern.trigger()?)
            }
            Self::Triggered => {
                format!(
                    "`{}` has not occurred, so there is no whole segment",
                    pattern.scope.closing()?
                )
            }
            Self::Tested => return None,
        })
    }
}

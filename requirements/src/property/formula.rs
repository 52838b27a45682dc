/// LTL on a finite trace, which may be empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Formula {
    Constant(bool),
    /// There is an event, and it is this letter.
    Is(usize),
    Not(Box<Self>),
    All(Vec<Self>),
    Any(Vec<Self>),
    Same(Box<Self>, Box<Self>),
    /// There is a next event, and it holds there.
    Next(Box<Self>),
    Eventually(Box<Self>),
    Always(Box<Self>),
    Until(Box<Self>, Box<Self>),
    /// `Until`, or the first holds to the end.
    Unless(Box<Self>, Box<Self>),
}

impl Formula {
    pub(crate) fn and(self, other: Self) -> Self {
        Self::All(vec![self, other])
    }

    pub(crate) fn or(self, other: Self) -> Self {
        Self::Any(vec![self, other])
    }

    pub(crate) fn implies(self, other: Self) -> Self {
        (!self).or(other)
    }

    pub(crate) fn next(self) -> Self {
        Self::Next(self.into())
    }

    pub(crate) fn eventually(self) -> Self {
        Self::Eventually(self.into())
    }

    pub(crate) fn always(self) -> Self {
        Self::Always(self.into())
    }

    pub(crate) fn until(self, other: Self) -> Self {
        Self::Until(self.into(), other.into())
    }

    pub(crate) fn unless(self, other: Self) -> Self {
        Self::Unless(self.into(), other.into())
    }

    /// Holds on what follows this event, even if that is nothing.
    pub(crate) fn afterwards(self) -> Self {
        if self.holds_on_nothing() { !(!self).next() } else { self.next() }
    }

    /// The `a` of `G (a -> …)`.
    pub(crate) fn trigger(&self) -> Option<usize> {
        let Self::Always(inner) = self else { return None };
        let Self::Any(sides) = &**inner else { return None };
        let [Self::Not(cause), _] = &sides[..] else { return None };
        if let Self::Is(letter) = **cause { Some(letter) } else { None }
    }

    fn holds_on_nothing(&self) -> bool {
        match self {
            Self::Constant(value) => *value,
            Self::Is(_) | Self::Next(_) | Self::Eventually(_) | Self::Until(..) => false,
            Self::Always(_) | Self::Unless(..) => true,
            Self::Not(inner) => !inner.holds_on_nothing(),
            Self::All(parts) => parts.iter().all(Self::holds_on_nothing),
            Self::Any(parts) => parts.iter().any(Self::holds_on_nothing),
            Self::Same(left, right) => left.holds_on_nothing() == right.holds_on_nothing(),
        }
    }
}

impl std::ops::Not for Formula {
    type Output = Self;

    fn not(self) -> Self {
        Self::Not(self.into())
    }
}

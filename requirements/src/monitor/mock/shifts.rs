//! Where else a mock may stand, if some of its calls were made before a late attach.

/// In the middle of the call at `index`, of which between `least` and `most` more are to come.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Shift {
    index: usize,
    least: u64,
    most: u64,
}

#[derive(Default)]
pub(super) struct Shifts {
    /// How often each call is expected.
    times: Vec<u64>,
    open: Vec<Shift>,
}

impl Shifts {
    /// Any number of calls but none may have been made.
    pub fn anywhere(times: Vec<u64>) -> Self {
        let shift = |(index, &times): (_, &u64)| Shift { index, least: 0, most: times - 1 };
        Self { open: times.iter().enumerate().map(shift).collect(), times }
    }

    /// Whether the calls so far would be right, had others come before them.
    pub fn remain(&self) -> bool {
        !self.open.is_empty()
    }

    /// Whether they would also be complete.
    pub fn may_end(&self) -> bool {
        self.open.iter().any(|shift| shift.index + 1 == self.times.len() && shift.least == 0)
    }

    /// A call was made, which is any of `calls`.
    pub fn advance(&mut self, calls: &[usize]) {
        let mut next = Vec::new();
        for &Shift { index, least, most } in &self.open {
            if most > 0 && calls.contains(&index) {
                next.push(Shift { index, least: least.saturating_sub(1), most: most - 1 });
            }
            if least == 0 && calls.contains(&(index + 1)) {
                let more = self.times[index + 1] - 1;
                next.push(Shift { index: index + 1, least: more, most: more });
            }
        }
        next.sort_unstable();
        next.dedup();
        self.open = next;
    }
}

//! What an instruction has done to the integer that it wrote, as far as the registers still show.

/// One thread's change to a number in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Update {
    /// The number's size.
    pub bytes: usize,
    /// What the thread found there.
    pub found: Option<u64>,
    /// What it made of that.
    pub operation: Operation,
}

/// How the new value of an [`Update`] comes about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Operation {
    Store(u64),
    Add(u64),
    And(u64),
    Or(u64),
    Xor(u64),
    /// The register that held the operand has been overwritten.
    Unknown,
    /// A compare-and-exchange that failed, and wrote back what it found.
    Nothing,
}

impl Update {
    /// The lowest bytes of `value`.
    pub fn truncate(self, value: u64) -> u64 {
        value & u64::MAX >> (64 - 8 * self.bytes)
    }

    /// What it leaves of `before`, if that is known.
    pub fn apply(self, before: u64) -> Option<u64> {
        Some(self.truncate(match self.operation {
            Operation::Store(value) => value,
            Operation::Add(operand) => before.wrapping_add(operand),
            Operation::And(operand) => before & operand,
            Operation::Or(operand) => before | operand,
            Operation::Xor(operand) => before ^ operand,
            Operation::Nothing => before,
            Operation::Unknown => return None,
        }))
    }
}

//! Conditions on registers under which an instruction takes effect.

use crate::machine::{Machine, ReadError, Register};

/// When a conditional instruction takes effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Guard {
    /// The flags meet `condition`, or with `negated` they do not.
    Flags {
        /// What is tested.
        condition: Condition,
        /// Whether the instruction runs when the test fails.
        negated: bool,
        /// The bit numbers of the carry, zero, sign and overflow flags.
        bits: [u8; 4],
    },
    /// The bits `mask` of a register are all clear, or with `negated` they are not.
    Zero {
        /// The register that is tested.
        register: Register,
        /// The bits that count.
        mask: u64,
        /// Whether the instruction runs when the test fails.
        negated: bool,
    },
}

/// A test of the four arithmetic flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    /// Carry is set.
    Carry,
    /// Zero is set.
    Zero,
    /// Sign is set.
    Sign,
    /// Overflow is set.
    Overflow,
    /// Unsigned "at most" where carry means a borrow (x86).
    CarryOrZero,
    /// Unsigned "above" where carry means no borrow (Arm).
    CarryAndNotZero,
    /// Signed "less".
    Less,
    /// Signed "at most".
    LessOrEqual,
}

impl Guard {
    /// The guard for one of Arm's condition codes, or `None` for "always".
    pub(super) fn of_arm(code: u8) -> Option<Self> {
        let (condition, odd_holds) = match code >> 1 {
            0 => (Condition::Zero, false),
            1 => (Condition::Carry, false),
            2 => (Condition::Sign, false),
            3 => (Condition::Overflow, false),
            4 => (Condition::CarryAndNotZero, false),
            5 => (Condition::Less, true),
            6 => (Condition::LessOrEqual, true),
            _ => return None,
        };
        Some(Self::Flags {
            condition,
            negated: (code & 1 == 1) != odd_holds,
            bits: [29, 30, 31, 28],
        })
    }

    /// The guard that holds whenever this one does not.
    pub fn negated(mut self) -> Self {
        let (Self::Flags { negated, .. } | Self::Zero { negated, .. }) = &mut self;
        *negated = !*negated;
        self
    }

    /// Whether the instruction at which `machine` stands will take effect.
    pub fn holds(&self, machine: &mut dyn Machine) -> Result<bool, ReadError> {
        match *self {
            Self::Zero { register, mask, negated } => {
                Ok((machine.register(register)? as u64 & mask == 0) != negated)
            }
            Self::Flags { condition, negated, bits } => {
                let flags = machine.register(Register::FLAGS)?;
                let [carry, zero, sign, overflow] = bits.map(|bit| flags >> bit & 1 == 1);
                let met = match condition {
                    Condition::Carry => carry,
                    Condition::Zero => zero,
                    Condition::Sign => sign,
                    Condition::Overflow => overflow,
                    Condition::CarryOrZero => carry || zero,
                    Condition::CarryAndNotZero => carry && !zero,
                    Condition::Less => sign != overflow,
                    Condition::LessOrEqual => zero || sign != overflow,
                };
                Ok(met != negated)
            }
        }
    }
}

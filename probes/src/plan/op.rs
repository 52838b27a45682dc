//! The operations that plans are made of.

use std::fmt;
use std::rc::Rc;
use std::sync::atomic::{AtomicU32, Ordering};

use super::{Reason, Walk};
use crate::address::FileAddress;
use crate::machine::Register;

/// Subtrees are shared, so a short condition can describe a huge tree. Past this size it is unknown.
const MAX_NODES: u32 = 100_000;

/// Which state of the target an operation reads. It says nothing about the operation's operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum When {
    /// The state in which the plan runs.
    Now,
    /// The state in which the node was entered; see [`EntryPlan`](super::EntryPlan).
    Entry,
}

/// A variable of a plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Local(u32);

impl Local {
    /// One that differs from all others.
    pub fn fresh() -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// A plan, or a part of one. Cloning is cheap, and equality is structural.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Expr {
    op: Rc<Op>,
    nodes: u32,
}

/// One step of a plan. Unless it says otherwise, it is unknown if one of its operands is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "each variant's comment names its fields")]
pub enum Op {
    /// A constant.
    Integer(i128),
    /// A constant, as the bits of an `f64`.
    Float(u64),
    /// A constant, as the bits of an [`Extended`](super::Extended).
    Extended(u128),
    /// A constant.
    Text(Rc<[u8]>),
    /// Never known.
    Unknown(Reason),
    /// A value that the plan's user supplies.
    Input(usize),
    /// A value that was saved on entering.
    Slot(usize),
    /// The value that an enclosing `Let` or `Search` gave it.
    Local(Local),
    /// Where this address of the module is loaded.
    Address(FileAddress),
    /// The address of the function that some loaded module exports by this symbol.
    Function(Rc<str>),
    /// The address of a thread-local, from its offset in the module's block.
    ThreadLocal(u64),
    /// The bits of a register in the frame `depth` above the current one; all 128 in two's complement.
    Register { when: When, depth: usize, register: Register },
    /// A little-endian integer of `size` bytes, at most 16; those always in two's complement.
    Load { when: When, address: Expr, size: u8, signed: bool },
    /// The integer in `width` bits of `value`, from bit `shift` up.
    Bits { value: Expr, shift: u8, width: u8, signed: bool },
    /// Something that only the [`Context`](super::Context) knows.
    Ask { when: When, fact: Fact },
    /// Whether `fork` has made this thread as a copy of the one with that id.
    IsCopyOf { when: When, thread: Expr },
    /// An operation on one value.
    Unary(UnaryOp, Expr),
    /// An operation on two values. An integer and a float give a float.
    Binary(BinaryOp, Expr, Expr),
    /// False if either side is, even if the other is unknown.
    And(Expr, Expr),
    /// True if either side is, even if the other is unknown.
    Or(Expr, Expr),
    /// Only the chosen side is evaluated.
    Select { condition: Expr, then: Expr, otherwise: Expr },
    /// `pointer`, or unknown if that is zero.
    NonNull { pointer: Expr, reason: Reason },
    /// `index`, or unknown unless it is in `0..length`.
    Within { index: Expr, length: Expr },
    /// `body`, in which `local` stands for `value`, known or not.
    Let { local: Local, value: Expr, body: Expr },
    /// The text of at most `length` code units at `address`.
    ReadText { when: When, address: Expr, length: Expr, encoding: Encoding },
    /// The text with these bytes.
    Bytes(Vec<Expr>, Encoding),
    /// A quantifier, or a look-up in a container.
    Search(Search),
    /// One result register of a query. Equal calls within one evaluation run once.
    Call(Call),
    /// The address of these bytes on the target's stack, the same for one `id` within one evaluation.
    Reserve { when: When, id: Local, bytes: Rc<[u8]> },
    /// The address of the part of a C++ object that is of the class with the mangled name `class`,
    /// or zero if it has none. The part at the address `object` has the virtual table `table`.
    Downcast { when: When, object: Expr, table: Expr, class: Rc<str>, word: u8 },
    /// Evaluates each for the sake of what it reads, and is zero whatever they yield.
    Touch(Vec<Expr>),
}

/// Looks among the entries of `walk` for those for which `condition` holds.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Search {
    /// What to visit.
    pub walk: Walk,
    /// The variables that hold the two numbers of each entry; see [`Shape`](super::Shape).
    pub entry: [Local; 2],
    /// What to look for.
    pub condition: Expr,
    /// In a map that has the key once at most: whether it comes after the entry at hand, for which
    /// `condition` is false. Then only the entries on the [way](Self::route) to it are visited.
    pub guide: Option<Expr>,
    /// What to make of the entries for which it holds.
    pub yields: Yield,
}

/// The result of a [`Search`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Yield {
    /// Whether there is such an entry.
    Whether,
    /// How many there are.
    Count,
    /// This value for the first; without one, it is unknown for this reason.
    First(Expr, Reason),
}

/// A call of a function in the target.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    /// The state in which it runs.
    pub when: When,
    /// Its name, for the reason if it fails.
    pub name: Rc<str>,
    /// Its first instruction.
    pub function: Expr,
    /// The registers to set.
    pub arguments: Vec<(Register, Expr)>,
    /// The registers that hold its result.
    pub results: Vec<Register>,
    /// Which of them to yield; zero if there are none.
    pub result: usize,
}

/// What [`Op::Ask`] asks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fact {
    /// Seconds on the target's clock, as a float.
    Time,
    /// The thread's name.
    ThreadName,
    /// The calling function's name.
    CallerName,
}

/// How text lies in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Encoding {
    /// Bytes, all of which count.
    Counted,
    /// Bytes up to the first zero.
    Terminated,
    /// UTF-16 code units, which are read as UTF-8.
    Utf16,
}

/// How a floating-point number lies in memory, from the least precise to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum FloatFormat {
    /// IEEE 754 binary32.
    Single,
    /// IEEE 754 binary64.
    Double,
    /// The 80 bits of the x87.
    Extended,
}

/// An operation on one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    /// One for zero, zero for any other integer.
    Not,
    /// The number with the other sign.
    Negate,
    /// The number without its sign.
    Abs,
    /// The float that has an integer's bits.
    FromBits(FloatFormat),
    /// The bits of the nearest `f32`.
    SingleBits,
    /// The bits of the nearest `f64`.
    DoubleBits,
    /// The nearest `f32`.
    ToSingle,
    /// The nearest `f64`.
    ToDouble,
    /// The nearest `long double` of the x87.
    ToExtended,
    /// The square root, as an `f64`.
    Sqrt,
    /// The integer next to a number, towards zero.
    Truncate,
    /// The number of bytes in a text.
    Length,
    /// The text of the character with this code.
    Character,
    /// The text of this one byte, signed or not.
    Byte,
}

impl UnaryOp {
    /// The one that gives the nearest float of `format`.
    pub fn rounding_to(format: FloatFormat) -> Self {
        match format {
            FloatFormat::Single => Self::ToSingle,
            FloatFormat::Double => Self::ToDouble,
            FloatFormat::Extended => Self::ToExtended,
        }
    }
}

/// An operation on two values. Integers are exact: a result beyond 128 bits is unknown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the names say it")]
pub enum BinaryOp {
    Add,
    Subtract,
    Multiply,
    /// Rounds integers towards zero. Unknown for a divisor of zero, as is `Remainder`.
    Divide,
    Remainder,
    BitAnd,
    BitOr,
    BitXor,
    ShiftLeft,
    ShiftRight,
    Min,
    Max,
    /// Comparisons also take two texts. With a NaN, only `NotEqual` holds.
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Contains,
    StartsWith,
    EndsWith,
    /// -1, 0 or 1, for how two texts compare as Rust's `Path`s.
    ComparePaths,
}

impl Expr {
    /// The plan that ends in `op`.
    pub fn new(op: Op) -> Self {
        let mut nodes = 1u32;
        op.for_each_operand(|operand| nodes = nodes.saturating_add(operand.nodes));
        if nodes > MAX_NODES {
            return Self::unknown("the condition is too complex");
        }
        Self { op: Rc::new(op), nodes }
    }

    /// The last step.
    pub fn op(&self) -> &Op {
        &self.op
    }

    /// The number of steps, with shared ones counted each time.
    pub fn nodes(&self) -> u32 {
        self.nodes
    }

    /// Calls `visit` on every step, parents first.
    pub fn for_each(&self, visit: &mut impl FnMut(&Op)) {
        visit(&self.op);
        self.op.for_each_operand(|operand| operand.for_each(visit));
    }

    /// Whether `test` holds for some step.
    pub fn contains(&self, test: impl Fn(&Op) -> bool) -> bool {
        let mut found = false;
        self.for_each(&mut |op| found |= test(op));
        found
    }
}

impl fmt::Debug for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.op.fmt(f)
    }
}

impl Op {
    /// The state that this step itself reads, if any.
    pub fn reads(&self) -> Option<When> {
        match self {
            Self::Register { when, .. }
            | Self::Load { when, .. }
            | Self::Ask { when, .. }
            | Self::IsCopyOf { when, .. }
            | Self::ReadText { when, .. }
            | Self::Reserve { when, .. }
            | Self::Downcast { when, .. }
            | Self::Call(Call { when, .. }) => Some(*when),
            Self::Search(search) => search.walk.reads(),
            _ => None,
        }
    }

    /// Calls `visit` on each operand.
    pub fn for_each_operand(&self, mut visit: impl FnMut(&Expr)) {
        self.clone().operands_mut().into_iter().for_each(|operand| visit(operand));
    }

    pub(super) fn operands_mut(&mut self) -> Vec<&mut Expr> {
        match self {
            Self::Integer(_)
            | Self::Float(_)
            | Self::Extended(_)
            | Self::Text(_)
            | Self::Unknown(_)
            | Self::Input(_)
            | Self::Slot(_)
            | Self::Local(_)
            | Self::Address(_)
            | Self::Function(_)
            | Self::ThreadLocal(_)
            | Self::Register { .. }
            | Self::Ask { .. }
            | Self::Reserve { .. } => Vec::new(),
            Self::Load { address: a, .. }
            | Self::Bits { value: a, .. }
            | Self::Unary(_, a)
            | Self::IsCopyOf { thread: a, .. }
            | Self::NonNull { pointer: a, .. } => vec![a],
            Self::Binary(_, a, b)
            | Self::And(a, b)
            | Self::Or(a, b)
            | Self::Within { index: a, length: b }
            | Self::Let { value: a, body: b, .. }
            | Self::Downcast { object: a, table: b, .. }
            | Self::ReadText { address: a, length: b, .. } => vec![a, b],
            Self::Select { condition, then, otherwise } => vec![condition, then, otherwise],
            Self::Bytes(items, _) | Self::Touch(items) => items.iter_mut().collect(),
            Self::Search(Search { walk, condition, guide, yields, .. }) => {
                let mut operands =
                    vec![&mut walk.start, &mut walk.extent, &mut walk.count, condition];
                operands.extend(guide);
                if let Yield::First(value, _) = yields {
                    operands.push(value);
                }
                operands
            }
            Self::Call(call) => {
                let arguments = call.arguments.iter_mut().map(|(_, value)| value);
                std::iter::once(&mut call.function).chain(arguments).collect()
            }
        }
    }
}

use std::ops::Range;

/// One part of a condition.
#[derive(Clone, Debug, PartialEq)]
pub struct Expr {
    /// What it is.
    pub kind: ExprKind,
    /// Its bytes in the condition's text, without parentheses around it.
    pub range: Range<usize>,
    depth: usize,
}

/// The forms of the condition language.
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "each variant's comment shows its fields")]
pub enum ExprKind {
    /// `42`, `0xff`; never negative, as `-` is an operator.
    Integer(i128),
    /// `1.5`, `1e-9`
    Float(f64),
    /// `2s`, `100ms`, `50us`, `10ns`, in nanoseconds.
    Duration(i128),
    /// `'c'`
    Char(char),
    /// `'\xb8'`: a byte beyond ASCII.
    Byte(u8),
    /// `"text"`
    Text(String),
    /// `true`, `false`
    Bool(bool),
    /// `null`, `NULL`, `nullptr`
    Null,
    /// A variable, an enumerator or a quantifier's index: `x`, `self`, `config::LIMIT`, `State::Idle`, `::global`.
    Name(String),
    /// A `$name` that the tool supplies.
    Special(Special),
    /// A `$name` that the monitor supplies, without the `$`: `calls`, `state`, a capture, a protocol's variable.
    Variable(String),
    /// `base.field`, `base->field`, `base.0`
    Field { base: Box<Expr>, field: Name },
    /// `base[index]`
    Index { base: Box<Expr>, index: Box<Expr> },
    /// `op operand`
    Unary { op: UnaryOp, operand: Box<Expr> },
    /// `left op right`
    Binary { op: BinaryOp, left: Box<Expr>, right: Box<Expr> },
    /// `value as to`
    Cast { value: Box<Expr>, to: TypeName },
    /// `value in 1..=5`
    InRange { value: Box<Expr>, bounds: Bounds },
    /// `value in [A, B]`
    InList { value: Box<Expr>, items: Vec<Expr> },
    /// `value is variant`; the variant may be a path.
    Is { value: Box<Expr>, variant: Name },
    /// `len(a)`, also written `a.len()`. The number of arguments has been checked.
    Call { function: Builtin, arguments: Vec<Expr> },
    /// `all(index in bounds, body)`
    Quantified { quantifier: Quantifier, index: Name, bounds: Bounds, body: Box<Expr> },
    /// `all(item in items, body)`
    Each { quantifier: Quantifier, item: Name, items: Box<Expr>, body: Box<Expr> },
    /// A use of one of the file's definitions, with what it stands for.
    Defined(Box<Expr>),
    /// `old(E)`; never nested, and E has no `$result`.
    Old(Box<Expr>),
    /// `caller(E)`
    Caller(Box<Expr>),
    /// `function(arguments)` or `receiver.function(arguments)`; `listed` holds the entries of `queries` that fit.
    Query { function: Name, listed: Vec<String>, receiver: Option<Box<Expr>>, arguments: Vec<Expr> },
    /// `Some(1)`, `Err(Timeout)`; only in `returns` and in a stub's `set`.
    Construct { variant: Name, arguments: Vec<Expr> },
    /// `()`, the result of a function that has none; only where `Construct` may stand.
    Unit,
}

/// A word or a `::` path, and its bytes in the condition's text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name {
    /// Without white space.
    pub text: String,
    /// Where it stands.
    pub range: Range<usize>,
}

/// What follows `as`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TypeName {
    /// The number of leading `*`.
    pub pointers: usize,
    /// `u32`, `unsigned long`, `ns::Box<int>`; without `const`, `mut`, `volatile`, `struct`, `union`, `enum`, `class`.
    pub name: Name,
}

/// `start..end` or `start..=end`.
#[derive(Clone, Debug, PartialEq)]
pub struct Bounds {
    /// The first value.
    pub start: Box<Expr>,
    /// The last value, or the one after it.
    pub end: Box<Expr>,
    /// Whether `end` belongs to the range.
    pub inclusive: bool,
}

/// What the tool knows about an execution.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Special {
    /// `$result`
    Result,
    /// `$time`
    Time,
    /// `$caller`
    Caller,
    /// `$thread`
    Thread,
    /// `$requirement.id`
    RequirementId,
    /// A register of the processor.
    Register(CpuRegister),
}

/// The registers that conditions can read. All but the first are a Cortex-M's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CpuRegister {
    /// `$sp`
    StackPointer,
    /// `$primask`
    Primask,
    /// `$basepri`
    Basepri,
    /// `$ipsr`
    Ipsr,
}

/// Operators with one operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOp {
    /// `!`, which is always logical.
    Not,
    /// `-`
    Negate,
    /// `~`, which flips bits.
    Complement,
    /// `*`
    Deref,
    /// `&`
    AddressOf,
}

/// Operators with two operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "`symbol` shows each")]
pub enum BinaryOp {
    Multiply,
    Divide,
    Remainder,
    Add,
    Subtract,
    ShiftLeft,
    ShiftRight,
    BitAnd,
    BitXor,
    BitOr,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    And,
    Or,
    Implies,
}

impl BinaryOp {
    /// How it is written.
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Remainder => "%",
            Self::Add => "+",
            Self::Subtract => "-",
            Self::ShiftLeft => "<<",
            Self::ShiftRight => ">>",
            Self::BitAnd => "&",
            Self::BitXor => "^",
            Self::BitOr => "|",
            Self::Equal => "==",
            Self::NotEqual => "!=",
            Self::Less => "<",
            Self::LessOrEqual => "<=",
            Self::Greater => ">",
            Self::GreaterOrEqual => ">=",
            Self::And => "&&",
            Self::Or => "||",
            Self::Implies => "==>",
        }
    }
}

/// The language's own functions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "`name` shows each")]
pub enum Builtin {
    Len,
    Abs,
    Min,
    Max,
    Contains,
    StartsWith,
    EndsWith,
    Text,
    Bytes,
    Held,
    IsFinite,
    IsNan,
    Sqrt,
    Seconds,
    Milliseconds,
    Microseconds,
    Nanoseconds,
}

impl Builtin {
    pub(super) const ALL: [Self; 17] = [
        Self::Len,
        Self::Abs,
        Self::Min,
        Self::Max,
        Self::Contains,
        Self::StartsWith,
        Self::EndsWith,
        Self::Text,
        Self::Bytes,
        Self::Held,
        Self::IsFinite,
        Self::IsNan,
        Self::Sqrt,
        Self::Seconds,
        Self::Milliseconds,
        Self::Microseconds,
        Self::Nanoseconds,
    ];

    /// How it is written.
    pub fn name(self) -> &'static str {
        match self {
            Self::Len => "len",
            Self::Abs => "abs",
            Self::Min => "min",
            Self::Max => "max",
            Self::Contains => "contains",
            Self::StartsWith => "starts_with",
            Self::EndsWith => "ends_with",
            Self::Text => "text",
            Self::Bytes => "bytes",
            Self::Held => "held",
            Self::IsFinite => "isfinite",
            Self::IsNan => "isnan",
            Self::Sqrt => "sqrt",
            Self::Seconds => "Duration::from_secs",
            Self::Milliseconds => "Duration::from_millis",
            Self::Microseconds => "Duration::from_micros",
            Self::Nanoseconds => "Duration::from_nanos",
        }
    }

    /// How many arguments it takes.
    pub fn arity(self) -> usize {
        match self {
            Self::Min | Self::Max | Self::Contains | Self::StartsWith | Self::EndsWith => 2,
            _ => 1,
        }
    }
}

/// `all` or `any`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantifier {
    /// `all`
    All,
    /// `any`
    Any,
}

impl Expr {
    /// Joins a form and its bytes.
    pub fn new(kind: ExprKind, range: Range<usize>) -> Self {
        let mut expr = Self { kind, range, depth: 0 };
        expr.depth = 1 + expr.children().iter().map(|child| child.depth).max().unwrap_or(0);
        expr
    }

    pub(super) fn depth(&self) -> usize {
        self.depth
    }

    /// Its direct parts, in the order written.
    pub fn children(&self) -> Vec<&Expr> {
        use ExprKind::*;
        match &self.kind {
            Integer(_) | Float(_) | Char(_) | Byte(_) | Text(_) | Bool(_) | Null | Unit => vec![],
            Duration(_) | Name(_) | Special(_) | Variable(_) => vec![],
            Field { base: only, .. } | Unary { operand: only, .. } | Old(only) | Caller(only) => {
                vec![only]
            }
            Cast { value, .. } | Is { value, .. } | Defined(value) => vec![value],
            Each { items, body, .. } => vec![items, body],
            Index { base: left, index: right } | Binary { left, right, .. } => vec![left, right],
            InRange { value, bounds } => vec![value, &bounds.start, &bounds.end],
            InList { value, items } => std::iter::once(&**value).chain(items).collect(),
            Call { arguments, .. } | Construct { arguments, .. } => arguments.iter().collect(),
            Quantified { bounds, body, .. } => vec![&bounds.start, &bounds.end, body],
            Query { receiver, arguments, .. } => {
                receiver.as_deref().into_iter().chain(arguments).collect()
            }
        }
    }

    /// Whether `test` holds for this or any part inside it. Outer parts are asked first.
    pub fn any<'a>(&'a self, test: &mut impl FnMut(&'a Expr) -> bool) -> bool {
        test(self) || self.children().into_iter().any(|child| child.any(test))
    }
}

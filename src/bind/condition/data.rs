//! Conditions on data, which stand in no function, and the places that can be watched.

use reqprobe_probes::address::{Address, LoadBias};
use reqprobe_probes::binary::{Binary, Die, DieId, SourceLocation};
use reqprobe_probes::placement::SourceSpan;
use reqprobe_probes::plan::{self, BinaryOp, Fact, Op};
use reqprobe_probes::types::{Era, Kind, Object, Place, Type, View};
use reqprobe_requirements::condition::{Condition, ExprKind};
use reqprobe_requirements::monitor::{Question, Wants};

use super::program::Request;
use super::site::Site;
use super::term::Term;
use super::{Binder, Bound, Checked, Environment, Kept, Mistake, Problem, ValueType};

/// All of a place is read at each write.
const LONGEST_PLACE: u64 = 4096;

/// The value of `writes`.
#[derive(Clone, Debug)]
pub struct WatchedPlace {
    ty: Type,
    /// Yields the address of its first byte.
    pub(super) address: plan::Expr,
    /// How many bytes it has a part in.
    pub length: u64,
    /// Of a bit-field: its first bit in those bytes, and its width.
    pub bits: Option<(u8, u8)>,
}

impl WatchedPlace {
    pub(super) fn of(term: &Term) -> Checked<Self> {
        let lost = |why: &str| {
            let help = "build without optimisation, or declare it `volatile`".to_owned();
            Problem::new(format!("this cannot be watched: {why}")).help(help)
        };
        let (object, view) = match term {
            Term::Object(object) => object.held(),
            Term::Unknown(reason) => return Err(Problem::new(reason.to_string())),
            _ => {
                let help = "name a variable, a field or an element".to_owned();
                return Err(Problem::new("this is no place in memory").help(help));
            }
        };
        let (address, length, bits) = match &object.place {
            Place::Missing(reason) => return Err(lost(reason)),
            Place::Memory(_, address) => (address, object.ty.size().unwrap_or(0), None),
            Place::Bits(plan) => in_memory(plan).ok_or_else(|| lost(NO_ADDRESS))?,
            _ => return Err(lost(NO_ADDRESS)),
        };
        if let Some(Err(reason)) = address.constant() {
            return Err(lost(&reason));
        }
        let loads = |plan: &plan::Expr| {
            let mut count = 0;
            plan.for_each(&mut |op| count += usize::from(matches!(op, Op::Load { .. })));
            count
        };
        let is_elsewhere = match &view {
            View::Sequence(it) => loads(&it.first.place.address()) > loads(address),
            view => matches!(view, View::Keyed(_)),
        };
        let (problem, help) = match length {
            _ if address.contains(|op| matches!(op, Op::ThreadLocal(_))) => (
                "a thread-local cannot be watched, since each thread has its own".to_owned(),
                "put a contract on the code that writes it",
            ),
            _ if is_elsewhere => (
                format!("the elements of a `{}` lie outside it, and may move", object.ty),
                "watch one element, with `since` and `until`",
            ),
            0 => (format!("a `{}` has no bytes to watch", object.ty), "name one of its elements"),
            1..=LONGEST_PLACE => {
                return Ok(Self { ty: object.ty.clone(), address: address.clone(), length, bits });
            }
            _ => (
                format!("this has {length} bytes, and at most {LONGEST_PLACE} can be watched"),
                "name one of its fields or elements",
            ),
        };
        Err(Problem::new(problem).help(help.to_owned()))
    }

    /// Its address in a module with this bias, if that never changes.
    pub fn fixed_address(&self, bias: LoadBias) -> Option<Address> {
        fn fold(plan: &plan::Expr, bias: LoadBias) -> Option<i128> {
            match plan.op() {
                Op::Address(address) => Some(bias.loaded(*address).0.into()),
                Op::Binary(BinaryOp::Add, base, offset) => {
                    fold(base, bias)?.checked_add(fold(offset, bias)?)
                }
                Op::NonNull { pointer, .. } => fold(pointer, bias),
                _ => plan.as_integer(),
            }
        }
        fold(&self.address, bias)?.try_into().ok().map(Address)
    }

    /// The same place in the file's own copy of a static that it exports, and so finds through a table.
    pub fn in_own_copy(self, binary: &Binary) -> Self {
        fn direct(plan: &plan::Expr, binary: &Binary) -> plan::Expr {
            if let Op::Load { address, .. } = plan.op()
                && let Op::Address(slot) = address.op()
                && binary.section(".got").is_some_and(|table| table.contains(slot))
                && let Some(symbol) = binary.import_name(*slot).and_then(|name| binary.symbol(name))
            {
                return plan::Expr::new(Op::Address(symbol.address));
            }
            plan.map_operands(|operand| direct(operand, binary))
        }
        Self { address: direct(&self.address, binary), ..self }
    }

    /// Whether `$value` would be read in the same way for both.
    pub fn is_like(&self, other: &Self) -> bool {
        self.ty.is_same(&other.ty) && (self.length, self.bits) == (other.length, other.bits)
    }

    /// The type of `$value`, for which the place's address is supplied.
    pub fn value_type(&self) -> ValueType {
        ValueType(Some(Kept::Place(self.clone())))
    }

    /// What it holds, if it lies at `address`.
    pub(super) fn object(&self, address: plan::Expr, era: Era) -> Object {
        let (ty, bytes) = (self.ty.clone(), Place::Memory(era.when(), address));
        let field =
            |(shift, width): (u8, u8)| bytes.integer(shift.into(), width.into(), ty.is_signed());
        Object { place: self.bits.map(field).map_or(bytes, Place::Bits), ty, era }
    }
}

const NO_ADDRESS: &str = "it is kept in a register, or is a constant";

/// The shift and the width of a bit-field.
type Bits = (u8, u8);

/// The address, the length and the bits of the bit-field that `plan` reads.
fn in_memory(plan: &plan::Expr) -> Option<(&plan::Expr, u64, Option<Bits>)> {
    match plan.op() {
        Op::Load { address, size, .. } => {
            Some((address, (*size).into(), Some((0, 8 * size.min(&15)))))
        }
        Op::Bits { value, shift, width, .. } if *shift < 8 => {
            let Op::Load { address, .. } = value.op() else { return None };
            Some((
                address,
                (u64::from(*shift) + u64::from(*width)).div_ceil(8),
                Some((*shift, *width)),
            ))
        }
        _ => None,
    }
}

/// The first name in a condition, as `pump` of `pump.duty`.
pub fn first_name(condition: &Condition, mut fits: impl FnMut(&str) -> bool) -> Option<&str> {
    let mut found = None;
    condition.expr.any(&mut |part| match &part.kind {
        ExprKind::Name(name) if fits(name) => found.replace(name.as_str()).is_none(),
        _ => false,
    });
    found
}

impl Binder {
    /// Whether the file has any static that `condition` names, be it only as a symbol.
    pub fn has_static_of(&self, condition: &Condition) -> bool {
        let is_symbol = |name: &str| self.0.binary().symbol(name).is_some();
        first_name(condition, |name| is_symbol(name) || !self.0.statics(name).is_empty()).is_some()
    }

    /// The first static that `condition` names beyond doubt, with those of `file` first.
    pub fn first_static(&self, condition: &Condition, file: Option<&str>) -> Option<Die<'_>> {
        let only = |name: &str| {
            let mut found = self.0.statics(name);
            let is_in_file = |die: &Die| {
                die.declared_at().zip(file).is_some_and(|(at, file)| at.file.ends_with(file))
            };
            found.retain(|it| !it.is_declaration());
            if found.iter().any(is_in_file) {
                found.retain(is_in_file);
            }
            found.first().copied().filter(|_| found.len() == 1)
        };
        only(first_name(condition, |name| only(name).is_some())?)
    }

    /// A function from which conditions see the statics and macros of `file`, or else those beside `near`.
    pub fn viewpoint(&self, file: Option<&str>, near: Option<Die>) -> Option<DieId> {
        let binary = self.0.binary();
        let in_file =
            file.into_iter().flat_map(|file| binary.functions_in_lines(file, 1..=u32::MAX));
        let in_unit = || {
            let ranges = near?.unit().root().ranges();
            ranges.iter().find_map(|range| binary.function_at(range.start))
        };
        let function = in_file.into_iter().find(|it| !it.inlined).or_else(in_unit);
        function.map(|function| function.die)
    }

    /// Makes the plans that answer `question` anywhere. Without `wants`, its value is only shown.
    pub fn bind_to_data(
        &self,
        question: &Question,
        wants: Option<Wants>,
        viewpoint: Option<DieId>,
        environment: &Environment,
    ) -> Result<Bound, Vec<Mistake>> {
        let sites = vec![Site::of_data(viewpoint)];
        Bound::new(Request::new(&self.0, question.clone(), wants, sites, environment))
    }

    /// Whether the line at `at` assigns to a field of that name; `None` if it assigns to no field.
    pub fn assigns_field(&self, at: &SourceLocation, name: &str) -> Option<bool> {
        self.0.sources.assigns_field(at, name)
    }

    /// Expressions for the objects that the code in `span` may reach by the variable `name`.
    pub fn objects_behind(&self, name: &str, span: &SourceSpan) -> Vec<String> {
        self.0.sources.objects_behind(name, span)
    }
}

impl Bound {
    /// Whether its answer is the same whatever the target holds.
    pub fn is_constant(&self) -> bool {
        self.plans(0, 0).is_none_or(|(_, plan)| plan.constant().is_some())
    }

    /// Whether it needs a thread that stands still.
    pub fn needs_thread(&self) -> bool {
        self.plans(0, 0).is_none_or(|(_, plan)| {
            plan.contains(|op| match op {
                Op::Ask { fact, .. } => *fact != Fact::Time,
                op => matches!(op, Op::Register { .. } | Op::Call(_) | Op::ThreadLocal(_)),
            })
        })
    }
}

impl ValueType {
    /// Whether it is that of an address.
    pub fn is_pointer(&self) -> bool {
        matches!(&self.0, Some(Kept::Typed(ty)) if matches!(ty.kind(), Kind::Pointer(_)))
    }
}

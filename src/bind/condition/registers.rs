//! Stubs that set an argument which is held in registers.

use reqprobe_probes::address::FileAddress;
use reqprobe_probes::binary::{Compiler, Die};
use reqprobe_probes::machine::Register;
use reqprobe_probes::plan::{Expr, Op, When};
use reqprobe_probes::types::{
    Object, Passing, Piece, Place, Signature, Stage, Type, has_assumed_result,
};

use super::site::{Extent, Site};
use super::stub::{Field, UNOPTIMISED_OR_TRUSTED, Writes};
use super::{Checked, Module, Problem};

/// No argument in registers has more bytes.
const LARGEST: u64 = 64;

/// Where the bytes of an argument are.
pub struct Registers {
    /// For each byte, its register and its number there.
    bytes: Vec<(Register, u64)>,
    /// The bytes of a general register.
    word: u64,
    borrowed: Vec<Register>,
}

/// The register that `plan` takes its bits from, and the first of them.
fn source(plan: &Expr) -> Option<(Register, u64)> {
    match plan.op() {
        Op::Register { depth: 0, register, .. } => Some((*register, 0)),
        Op::Bits { value, shift, .. } => {
            source(value).map(|(register, first)| (register, first + u64::from(*shift)))
        }
        _ => None,
    }
}

impl Module {
    /// Whether a stub sets an argument of the function at `pc`.
    pub fn is_overridden(&self, pc: FileAddress) -> bool {
        let all = self.overridden.borrow();
        !all.is_empty() && self.binary().function_at(pc).is_some_and(|it| all.contains(&it.die))
    }

    /// Those of `registers` in which an optimised caller may expect to find its own value after the
    /// call. gcc keeps values in any register that it knows the function to leave alone.
    fn kept_by_callers(&self, function: Die, registers: &[Register]) -> Checked<Vec<Register>> {
        if !function.is_optimised() || function.unit().compiler() != Compiler::Gcc {
            return Ok(Vec::new());
        }
        let result = Signature::of(&self.types, function).result;
        let passing = self.by_convention(function, |convention| convention.result(&result));
        let parts = match passing.map_err(|why| Problem::new(&*why))? {
            Passing::Registers(parts) => parts,
            Passing::Memory => Vec::new(),
        };
        let is_free = |register: &Register| parts.iter().all(|part| part.register != *register);
        Ok(registers.iter().copied().filter(is_free).collect())
    }
}

impl Registers {
    /// Those of `argument`, which may be a part of one, if a stub at `site` can set it.
    pub fn of_argument(module: &Module, site: &Site, argument: &Object) -> Checked<Self> {
        let size = argument.ty.size().filter(|size| (1..=LARGEST).contains(size));
        let byte = |byte: u64| {
            let (register, first) =
                source(&argument.place.slice(8 * byte, 8).integer(0, 8, false))?;
            first.is_multiple_of(8).then_some((register, first / 8))
        };
        let bytes: Vec<_> = size.and_then(|size| (0..size).map(byte).collect()).ok_or_else(|| {
            Problem::new("only whole bytes in memory or in registers can be set, not a bit-field or a constant")
        })?;
        let is_entered = matches!(site.extent, Extent::Function)
            && site.marked().is_none()
            && (!site.optimised || site.enter.stage == Stage::Called);
        let function = site.function.and_then(|function| module.binary().die(function));
        let function = function.filter(|_| is_entered).ok_or_else(|| {
            Problem::new("a value in a register can be set only where a function is called")
                .help("put the stub on a whole function that is not inlined".to_owned())
        })?;
        let mut registers: Vec<_> = bytes.iter().map(|(register, _)| *register).collect();
        registers.dedup();

        let (placer, binary) = (&module.placer, module.binary());
        let obstacle = |&register: &Register| {
            let (size, is_pointer) = (bytes.len() as u64, !argument.ty.is_plain());
            placer.obstacle_to_passing(site.view(false, &[])?, register, size, is_pointer)
        };
        let is_foreseen = site.optimised
            && function.type_of().is_some()
            && !placer.trusts_optimised()
            && binary.function(function.id()).is_some_and(|it| {
                has_assumed_result(binary, &it, &module.types.get(function.type_of()))
            });
        let foreseen =
            "its result is always the same, and the optimiser has a caller do without it";
        if let Some(why) = registers.iter().find_map(obstacle).or(is_foreseen.then_some(foreseen)) {
            return Err(Problem::new(why).help(UNOPTIMISED_OR_TRUSTED.to_owned()));
        }
        module.overridden.borrow_mut().insert(function.id());
        let borrowed = module.kept_by_callers(function, &registers)?;
        Ok(Self { bytes, word: binary.address_size().into(), borrowed })
    }

    /// What gives the argument these `fields`. A whole one of a small integer type is extended, as its function expects.
    pub fn set(self, fields: Vec<Field>, ty: &Type, is_whole: bool) -> Writes {
        let new = |byte: u64| {
            let field =
                fields.iter().rfind(|(offset, size, _)| (*offset..offset + size).contains(&byte));
            field.map(|(offset, _, bits)| bits.clone().bits(8 * (byte - offset) as u8, 8, false))
        };
        let mut registers: Vec<_> = self.bytes.iter().map(|(register, _)| *register).collect();
        registers.dedup();
        let value = |register: Register| {
            let piece = |number: u64| {
                let own = self.bytes.iter().position(|it| *it == (register, number));
                let old = || Expr::register(When::Now, register).bits(8 * number as u8, 8, false);
                let place = Place::Bits(own.and_then(|byte| new(byte as u64)).unwrap_or_else(old));
                Piece { start: 8 * number, width: 8, place }
            };
            let own = self.bytes.iter().filter(|it| it.0 == register);
            let end = own.map(|it| it.1 + 1).max().unwrap_or(0);
            let extends = is_whole && ty.is_scalar() && end < self.word;
            let size = if extends { end } else { end.max(self.word) };
            let whole = Place::Pieces((0..size).map(piece).collect());
            let bits = whole.integer(0, 8 * size, extends && ty.is_signed());
            (register, bits.bits(0, 8 * size.max(self.word) as u8, false))
        };
        let registers = registers.into_iter().map(value).collect();
        Writes { registers, borrowed: self.borrowed, memory: Vec::new() }
    }
}

//! Calling conventions: in which registers arguments and results travel.

mod c;
mod caller_assumptions;
mod rust;

use super::{Kind, MAX_NESTING, Piece, Place, Signature, Type};
use crate::binary::{Architecture, Binary, Die};
use crate::machine::Register;
use crate::plan::{Expr, Reason, When};

pub(super) use caller_assumptions::return_addresses;
pub use caller_assumptions::{has_assumed_result, is_declared_noreturn, never_returns};

/// One function's calling convention.
pub struct Convention<'a> {
    architecture: Architecture,
    hard_float: bool,
    /// Set for Rust's own convention.
    rust: Option<rust::Rustc<'a>>,
}

/// Whether a type is `repr(C)`, which only its source tells.
type ReprC<'a> = &'a dyn Fn(&Type) -> Option<bool>;

/// How a value travels.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Passing {
    /// In these parts; in none if it has no size.
    Registers(Vec<Part>),
    /// In memory that the caller provides, and names in [`Convention::result_pointer`].
    Memory,
}

/// How an argument travels.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Argument {
    /// In these parts.
    Registers(Vec<Part>),
    /// On the stack, so many bytes above the stack pointer at the function's first instruction.
    Stack(Register, u64),
    /// As a copy, whose address travels in this way.
    Indirect(Box<Argument>),
    /// In a way that is not known.
    Unknown,
}

impl Argument {
    /// Where it is at its function's first instruction, on a machine with a `word` of so many bytes.
    fn place(&self, word: u64, when: When) -> Option<Place> {
        Some(match self {
            Self::Registers(parts) => {
                Part::join(parts, |_, register| Expr::register(when, register))
            }
            Self::Stack(pointer, offset) => {
                Place::Memory(when, Expr::register(when, *pointer).offset(*offset))
            }
            Self::Indirect(address) => match address.as_ref() {
                Self::Registers(parts) => {
                    Place::Memory(when, Expr::register(when, parts.first()?.register))
                }
                other => Place::Memory(when, other.place(word, when)?.integer(0, 8 * word, false)),
            },
            Self::Unknown => return None,
        })
    }
}

/// Some bytes of a value, in the low end of a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    /// The first of them.
    pub offset: u64,
    /// Their number.
    pub size: u64,
    /// Where they are.
    pub register: Register,
    /// Whether only the lowest bit counts.
    pub is_flag: bool,
}

/// Some bytes of a value that want registers of one class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Slot {
    offset: u64,
    size: u64,
    class: Class,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Class {
    Integer,
    Flag,
    Float,
    X87,
}

/// The slots of a value, or `None` if it travels in memory.
type Classified = Result<Option<Vec<Slot>>, Reason>;

/// The registers that are still free.
#[derive(Clone)]
struct Registers {
    integer: Vec<u16>,
    float: Vec<u16>,
}

fn unknown_passing(ty: &Type) -> Reason {
    format!("reqprobe does not know how a value of type `{ty}` is passed").into()
}

impl<'a> Convention<'a> {
    /// That of C and C++: System V's on x86-64, the AAPCS or AAPCS64 on Arm.
    pub fn c(binary: &Binary) -> Self {
        Self { architecture: binary.architecture(), hard_float: binary.hard_float(), rust: None }
    }

    /// Rust's own, as the compiler of `function` has it.
    pub fn rust(function: Die, is_repr_c: ReprC<'a>) -> Self {
        let rust = Some(rust::Rustc::new(function.unit().producer(), is_repr_c));
        Self { rust, ..Self::c(function.binary()) }
    }

    fn word(&self) -> u64 {
        self.architecture.abi().word.into()
    }

    /// The register in which a function is told where to put a result in memory.
    pub fn result_pointer(&self) -> Register {
        self.architecture.abi().result_pointer
    }

    /// The register in which it gives that address back, if it must.
    pub fn returned_pointer(&self) -> Option<Register> {
        self.architecture.abi().returned_pointer
    }

    fn classify(&self, ty: &Type, is_result: bool) -> Classified {
        match (ty.size(), self.rust) {
            (None, _) => Err(unknown_passing(ty)),
            (Some(0), _) => Ok(Some(Vec::new())),
            (_, Some(rustc)) => rustc.classify(ty, self.word()),
            _ => match self.architecture {
                Architecture::X86_64 => c::system_v(ty),
                Architecture::Aarch64 => c::aapcs64(ty),
                Architecture::Arm => c::aapcs(ty, self.hard_float, is_result),
            },
        }
    }

    /// How a result of this type travels.
    pub fn result(&self, ty: &Type) -> Result<Passing, Reason> {
        let Some(slots) = self.classify(ty, true)? else { return Ok(Passing::Memory) };
        let float = self.architecture.abi().float_results.clone().collect();
        let mut free = Registers { integer: vec![0, 1], float };
        self.assign(&slots, &mut free).map(Passing::Registers).ok_or_else(|| unknown_passing(ty))
    }

    /// Whether an argument that fits no registers travels as the address of a copy.
    fn copies_large_ones(&self) -> bool {
        match self.architecture {
            Architecture::Aarch64 => true,
            Architecture::X86_64 | Architecture::Arm => self.rust.is_some(),
        }
    }

    /// Whether an argument of this type may travel as an address.
    pub(super) fn may_pass_by_address(&self, ty: &Type) -> bool {
        let may_be_large = || !ty.is_scalar() && !matches!(self.classify(ty, false), Ok(Some(_)));
        !c::is_trivial_for_calls(ty, 0) || self.copies_large_ones() && may_be_large()
    }

    /// How each argument travels.
    pub fn arguments(&self, parameters: &[Type], result: &Passing) -> Vec<Argument> {
        let float = self.architecture.abi().float_arguments.clone();
        let integer = self.architecture.abi().arguments.iter().map(|it| it.0).collect();
        let mut free = Registers { integer, float: float.collect() };
        if *result == Passing::Memory {
            free.integer.retain(|&number| number != self.result_pointer().0);
        }
        let mut stack = 0;
        // Past an argument that may or may not have taken registers, nothing is known.
        let known = parameters.iter().map_while(|ty| match self.classify(ty, false).ok()? {
            None if self.copies_large_ones() || !c::is_trivial_for_calls(ty, 0) => {
                let address = vec![Slot { offset: 0, size: self.word(), class: Class::Integer }];
                let address = self.argument(&ty.pointer(), Some(address), &mut free, &mut stack)?;
                Some(Argument::Indirect(address.into()))
            }
            slots => self.argument(ty, slots, &mut free, &mut stack),
        });
        known.chain(std::iter::repeat(Argument::Unknown)).take(parameters.len()).collect()
    }

    /// Gives an argument the registers for all its `slots`, or else a place after the `stack` bytes in use.
    fn argument(
        &self,
        ty: &Type,
        slots: Option<Vec<Slot>>,
        free: &mut Registers,
        stack: &mut u64,
    ) -> Option<Argument> {
        let mut left = free.clone();
        let slots = slots.filter(|slots| slots.iter().all(|slot| slot.class != Class::X87));
        if let Some(parts) = slots.as_ref().and_then(|slots| self.assign(slots, &mut left)) {
            *free = left;
            return Some(Argument::Registers(parts));
        }
        // Thumb's stack is not described here, and compilers disagree on System V's 128-bit integers.
        let is_huge = matches!(ty.kind(), Kind::Integer { .. }) && ty.size()? > 8;
        let is_described = match self.architecture {
            Architecture::X86_64 => !is_huge,
            Architecture::Aarch64 => {
                // No later argument of its class takes the registers that are left.
                let is_float = slots?.first()?.class == Class::Float;
                (if is_float { &mut free.float } else { &mut free.integer }).clear();
                ty.alignment()? <= 8 || ty.is_scalar()
            }
            Architecture::Arm => false,
        };
        if !is_described || self.rust.is_some() {
            return None;
        }
        let entry = self.architecture.abi().frame_at_entry();
        let start = stack.checked_next_multiple_of(ty.alignment()?.max(self.word()))?;
        *stack = start.checked_add(ty.size()?)?;
        let offset = start.checked_add_signed(entry.offset)?;
        Some(Argument::Stack(entry.register, offset))
    }

    /// Where each parameter of a function is at its first instruction, as far as that is known.
    pub fn places(&self, signature: &Signature, when: When) -> Vec<Option<Place>> {
        let hard_float = match self.architecture {
            Architecture::X86_64 | Architecture::Aarch64 => true,
            // Arm passes no argument of a variadic function in a floating-point register.
            Architecture::Arm => self.hard_float && !signature.is_variadic,
        };
        let convention = Self { hard_float, ..*self };
        let result = convention.result(&signature.result).ok();
        let result = result.filter(|_| signature.is_complete && !signature.is_altered);
        let arguments = result.map(|result| convention.arguments(&signature.parameters, &result));
        arguments.iter().flatten().map(|argument| argument.place(self.word(), when)).collect()
    }

    fn assign(&self, slots: &[Slot], free: &mut Registers) -> Option<Vec<Part>> {
        let mut parts = Vec::new();
        for &Slot { offset, size, class } in slots {
            if class == Class::X87 {
                parts.push(Part { offset, size, register: Register(33), is_flag: false });
                continue;
            }
            let is_float = class == Class::Float && self.hard_float;
            let pool = if is_float { &mut free.float } else { &mut free.integer };
            // On Arm, a double word starts at an even register. Only float registers fill the gap later.
            let mut next = 0;
            let starts_even = match self.architecture {
                Architecture::X86_64 => false,
                Architecture::Aarch64 => size == 16,
                Architecture::Arm => size == 8,
            };
            if starts_even {
                next = pool.iter().position(|register| register.is_multiple_of(2))?;
                if !is_float {
                    pool.drain(..std::mem::take(&mut next));
                }
            }
            for start in (0..size).step_by(self.word() as usize) {
                let register = Register((next < pool.len()).then(|| pool.remove(next))?);
                let size = self.word().min(size - start);
                parts.push(Part {
                    offset: offset + start,
                    size,
                    register,
                    is_flag: class == Class::Flag,
                });
            }
        }
        Some(parts)
    }
}

impl Part {
    /// The place of a value whose `parts` are read by `read`, from each one's index and register.
    pub fn join(parts: &[Self], read: impl Fn(usize, Register) -> Expr) -> Place {
        let pieces = parts.iter().enumerate().map(|(index, part)| {
            let bits = read(index, part.register);
            let place = Place::Bits(if part.is_flag { bits.bits(0, 1, false) } else { bits });
            Piece { start: 8 * part.offset, width: 8 * part.size, place }
        });
        Place::Pieces(pieces.collect())
    }

    /// This part's bits of the `ty` at `place`. A small signed integer is extended, as callers expect.
    pub fn extended(&self, place: &Place, ty: &Type) -> Expr {
        let bits =
            place.slice(8 * self.offset, 8 * self.size).integer(0, 8 * self.size, ty.is_signed());
        if ty.is_signed() { bits.bits(0, 8 * ty.pointer_size(), false) } else { bits }
    }
}

impl Type {
    /// The multiple of bytes at which its values lie.
    pub(super) fn alignment(&self) -> Option<u64> {
        alignment(self, 0)
    }

    /// Whether its bytes are all there is to a value, so that they can be copied.
    pub fn is_plain(&self) -> bool {
        is_plain(self, 0)
    }
}

fn alignment(ty: &Type, depth: usize) -> Option<u64> {
    let stated = |id: Option<_>| ty.0.binary.die(id?)?.unsigned(gimli::DW_AT_alignment);
    if let Some(stated) = stated(ty.0.written).or_else(|| stated(ty.0.die)) {
        return Some(stated).filter(|stated| *stated > 0);
    }
    match ty.kind() {
        _ if depth > MAX_NESTING => None,
        _ if ty.is_scalar() => ty.size(),
        Kind::Void => Some(1),
        Kind::Array { .. } if ty.die().is_none() => alignment(ty.target(), depth + 1),
        Kind::Record | Kind::Union => {
            let mut largest = 1;
            for member in ty.members() {
                let own = member.alignment.or_else(|| alignment(&member.ty, depth + 1))?;
                let is_packed = member.width.is_none() && !(member.offset / 8).is_multiple_of(own);
                if is_packed || !ty.size()?.is_multiple_of(own) {
                    return Some(1);
                }
                largest = largest.max(own);
            }
            Some(largest)
        }
        _ => None,
    }
}

fn is_plain(ty: &Type, depth: usize) -> bool {
    let plain = |ty| is_plain(ty, depth + 1);
    match ty.kind() {
        _ if depth > MAX_NESTING => false,
        Kind::Pointer(_) | Kind::Function | Kind::Incomplete | Kind::Unsupported => false,
        Kind::Array { .. } => plain(ty.target()),
        Kind::Record | Kind::Union => ty.members().iter().all(|member| plain(&member.ty)),
        Kind::Variants => ty.variants().iter().all(|variant| plain(&variant.payload)),
        _ => true,
    }
}

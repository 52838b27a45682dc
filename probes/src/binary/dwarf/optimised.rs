//! Tells optimised code from unoptimised code.
//!
//! Only gcc records its options. Otherwise the sign is where variables live: without optimisation
//! each has a slot in its frame. In doubt the answer is "optimised", which refuses more nodes but
//! gives no wrong verdict.

use gimli::Operation;

use super::{Compiler, Die, Unit};
use crate::binary::{Architecture, Binary};

/// Unoptimised units have 97% or more of their variables in a slot, optimised ones up to 16%.
const MIN_PERCENT_IN_SLOTS: usize = 75;
/// With fewer variables than this, a Rust unit is judged together with the rest of its crate.
const FEW_VARIABLES: usize = 30;
/// More variables than this add nothing to the judgement.
const ENOUGH_VARIABLES: usize = 1000;

/// Where the local variables of some code live.
#[derive(Clone, Copy, Default)]
pub(super) struct Evidence {
    in_slots: usize,
    elsewhere: usize,
    /// An optimiser leaves a local in a slot if its address is taken, but rarely a parameter.
    parameters_in_slots: usize,
}

impl Evidence {
    fn total(self) -> usize {
        self.in_slots + self.elsewhere
    }

    fn plus(self, other: Self) -> Self {
        Self {
            in_slots: self.in_slots + other.in_slots,
            elsewhere: self.elsewhere + other.elsewhere,
            parameters_in_slots: self.parameters_in_slots + other.parameters_in_slots,
        }
    }

    fn mostly_in_slots(self) -> bool {
        self.in_slots * 100 >= self.total() * MIN_PERCENT_IN_SLOTS
    }

    fn shows_unoptimised(self) -> bool {
        self.mostly_in_slots() && (self.parameters_in_slots > 0 || self.in_slots >= FEW_VARIABLES)
    }

    fn add(&mut self, variable: Die<'_>) {
        if variable.is_declaration() {
            return;
        }
        let location = variable.fixed_expression(gimli::DW_AT_location);
        let abi = variable.binary().architecture().abi();
        let is_slot = |operation: &Operation<_>| match *operation {
            Operation::FrameOffset { .. } => true,
            // On ARMv6-M, LLVM reaches every slot from the stack pointer.
            Operation::RegisterOffset { register, .. } if register.0 == abi.stack_pointer.0 => {
                abi.has_slots_by_stack_pointer
                    && location.is_some_and(|location| {
                        location.bytes.last() != Some(&gimli::DW_OP_stack_value.0)
                    })
            }
            _ => false,
        };
        match location.and_then(|location| location.operations().next().ok()?) {
            Some(operation) if is_slot(&operation) => {
                self.in_slots += 1;
                self.parameters_in_slots +=
                    usize::from(variable.tag() == gimli::DW_TAG_formal_parameter);
            }
            // A static, or a slot in a realigned frame.
            Some(
                Operation::Address { .. }
                | Operation::AddressIndex { .. }
                | Operation::RegisterOffset { .. },
            ) if location.is_some_and(|location| {
                location.bytes.last() != Some(&gimli::DW_OP_stack_value.0)
            }) => {}
            _ => self.elsewhere += 1,
        }
    }
}

fn is_variable(tag: gimli::DwTag) -> bool {
    matches!(tag, gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter)
}

/// Whether gcc's recorded options ask for optimisation; `None` if it recorded none.
fn optimised_by_options(producer: &str) -> Option<bool> {
    let mut options = producer.split(' ').filter(|word| word.starts_with('-')).peekable();
    options.peek()?;
    Some(options.rfind(|option| option.starts_with("-O")).is_some_and(|level| level != "-O0"))
}

impl Binary {
    /// Whether any of its units is optimised.
    pub fn has_optimised_code(&self) -> bool {
        self.units().any(Unit::is_optimised)
    }
}

impl<'b> Unit<'b> {
    /// Whether the unit was compiled with optimisation, or cannot be shown not to be.
    pub fn is_optimised(self) -> bool {
        *self.data.optimised.get_or_init(|| match self.compiler() {
            Compiler::Gcc => optimised_by_options(self.producer())
                .unwrap_or_else(|| !self.evidence().shows_unoptimised()),
            Compiler::Clang => {
                let marked = |die: Die<'_>| {
                    die.has_own(gimli::DW_AT_call_all_calls)
                        || die.has_own(gimli::DW_AT_GNU_all_call_sites)
                };
                let evidence = self.evidence();
                // The mark is left out before DWARF 4, and in strict DWARF 4.
                self.functions().any(marked)
                    || self.functions().next().is_none()
                    || !match self.encoding().version {
                        5.. => true,
                        4 => evidence.mostly_in_slots(),
                        _ => evidence.shows_unoptimised(),
                    }
            }
            Compiler::Rustc if self.evidence().total() < FEW_VARIABLES => {
                !self.evidence_of_crate().shows_unoptimised()
            }
            Compiler::Rustc | Compiler::Other => !self.evidence().shows_unoptimised(),
        })
    }

    /// Its out-of-line functions, discarded ones too.
    pub fn functions(self) -> impl Iterator<Item = Die<'b>> {
        self.root()
            .descendants(|tag| tag == gimli::DW_TAG_subprogram)
            .filter(|die| die.states_code())
    }

    fn evidence(self) -> Evidence {
        *self.data.evidence.get_or_init(|| {
            let mut evidence = Evidence::default();
            let variables = self.functions().flat_map(|function| locals(function));
            variables.take(ENOUGH_VARIABLES).for_each(|variable| evidence.add(variable));
            evidence
        })
    }

    /// rustc names the units of one crate `ROOT/@/PART`, with backslashes on Windows.
    pub(super) fn crate_root(self) -> Option<(&'b [u8], &'b str)> {
        let name = self.root().name()?;
        Some((self.build_folder(), name.split_once("/@/").or(name.split_once(r"\@\"))?.0))
    }

    fn evidence_of_crate(self) -> Evidence {
        let Some(root) = self.crate_root() else { return self.evidence() };
        let mut evidence = self.evidence();
        for sibling in
            self.binary.units().filter(|unit| *unit != self && unit.crate_root() == Some(root))
        {
            evidence = evidence.plus(sibling.evidence());
            if evidence.total() >= 4 * FEW_VARIABLES {
                break;
            }
        }
        evidence
    }
}

/// A function's parameters and variables, without those of the types and declarations in it.
fn locals<'b>(function: Die<'b>) -> impl Iterator<Item = Die<'b>> {
    function.descendants(is_variable).filter(move |variable| {
        let mut around = variable.ancestors().skip(1);
        around.find(|die| {
            !matches!(die.tag(), gimli::DW_TAG_lexical_block | gimli::DW_TAG_inlined_subroutine)
        }) == Some(function)
    })
}

impl Die<'_> {
    /// Whether the out-of-line function that this entry is, or lies in, is optimised.
    pub fn is_optimised(self) -> bool {
        let unit = self.unit();
        if unit.is_optimised() {
            return true;
        }
        let Some(function) =
            self.host().filter(|host| unit.compiler() == Compiler::Gcc && host.states_code())
        else {
            return false;
        };
        let mut known = unit.data.optimised_functions.borrow_mut();
        *known.entry(function.id()).or_insert_with(|| optimised_by_attribute(function))
    }
}

/// gcc records neither `__attribute__((optimize))` nor its pragma, so look at what it made.
fn optimised_by_attribute(function: Die<'_>) -> bool {
    let binary = function.binary();
    let is_call = |tag| matches!(tag, gimli::DW_TAG_call_site | gimli::DW_TAG_GNU_call_site);
    let moved = |variable: Die<'_>| {
        let first = variable
            .fixed_expression(gimli::DW_AT_location)
            .and_then(|it| it.operations().next().ok()?);
        match first {
            // Even if `register` put it there, a call would overwrite it unnoticed.
            Some(Operation::Register { register }) => {
                variable.tag() == gimli::DW_TAG_formal_parameter
                    && !binary.architecture().preserves(register.0)
            }
            _ => variable.is_location_list(gimli::DW_AT_location),
        }
    };
    let keeps_frame_pointer = !function.unit().producer().contains("-fomit-frame-pointer");
    function.descendants(is_call).next().is_some()
        || locals(function).any(moved)
        || keeps_frame_pointer && !has_unoptimised_frame(binary, function)
}

fn has_unoptimised_frame(binary: &Binary, function: Die<'_>) -> bool {
    /// Room for `endbr64`, a realignment of the stack, or the spills of a variadic function.
    const PROLOGUE: usize = 48;
    let Some(code) = function.ranges().first().and_then(|range| binary.bytes(range.clone())) else {
        return true;
    };
    let prologue = code.get(..PROLOGUE).unwrap_or(code);
    match binary.architecture() {
        // push rbp; mov rbp, rsp
        Architecture::X86_64 => prologue.windows(4).any(|bytes| bytes == [0x55, 0x48, 0x89, 0xe5]),
        // A frame pointer is no sign here: all but leaf functions have one, optimised or not. But
        // only an optimiser leaves a variable without a slot.
        Architecture::Aarch64 => locals(function).all(|variable| {
            let location = variable.fixed_expression(gimli::DW_AT_location);
            match location.and_then(|it| it.operations().next().ok()?) {
                Some(Operation::Register { register }) => {
                    binary.architecture().preserves(register.0)
                }
                Some(_) => true,
                None => {
                    variable.is_declaration()
                        || variable.thread_local_offset().is_some()
                        || variable.flag(gimli::DW_AT_artificial)
                        || variable.attr(gimli::DW_AT_const_value).is_some()
                }
            }
        }),
        // add r7, sp, #n; or mov r7, sp
        Architecture::Arm => {
            prologue.chunks_exact(2).any(|half| matches!(half, [_, 0xaf] | [0x6f, 0x46]))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::optimised_by_options;

    #[test]
    fn the_last_level_among_the_options_decides() {
        assert_eq!(optimised_by_options("GNU C17 12.2.0 -g"), Some(false));
        assert_eq!(optimised_by_options("GNU C17 12.2.0 -g -O2 -O0"), Some(false));
        assert_eq!(optimised_by_options("GNU C17 12.2.0 -g -O0 -O"), Some(true));
        assert_eq!(optimised_by_options("GNU C17 12.2.0 -Og -g"), Some(true));
        assert_eq!(optimised_by_options("GNU C17 13.2.1 20231011 (Red Hat 13.2.1-4)"), None);
    }
}

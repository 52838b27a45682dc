//! What the source calls a place in memory, by the types of the variables that lead to it.

use std::ops::Range;

use gimli::Operation;

use super::flow::Flow;
use super::pointer::{Pointer, Root};
use crate::address::FileAddress;
use crate::binary::{Binary, Die, Symbol, SymbolKind, symbol_path};
use crate::machine::Register;

/// Types that nest deeper are not followed.
const MAX_DEPTH: usize = 48;

#[derive(Clone, Default)]
pub struct Shape<'b> {
    /// The variable and the members that hold the place. Assigning to one of them changes it.
    pub names: Vec<&'b str>,
    /// The variables and members that point to it, directly or not.
    pub pointers: Vec<&'b str>,
    /// The names of the types of the place and of what holds it.
    pub types: Vec<&'b str>,
    /// Whether `names` leads all the way to the place.
    pub is_complete: bool,
    /// Whether it is volatile or atomic, so that every store to it stays where it is.
    pub is_volatile: bool,
    pub is_bit_field: bool,
    /// The outermost array around it, by offsets from the pointer's root.
    pub array: Option<Range<i64>>,
    /// The type that it points to, if it is a pointer.
    target: Option<Die<'b>>,
}

/// A variable, and its bytes by offsets from some root.
pub struct Variable<'b> {
    pub die: Die<'b>,
    pub bytes: Range<i64>,
}

impl<'b> Variable<'b> {
    /// What the source calls its byte at `offset`.
    pub fn shape(&self, offset: i64) -> Shape<'b> {
        let mut shape = Shape { names: Vec::from_iter(self.die.name()), ..Shape::default() };
        shape.descend(self.die.type_of(), self.bytes.start, offset, 0);
        shape
    }
}

fn is_alias(ty: Die<'_>) -> bool {
    use gimli::{
        DW_TAG_atomic_type, DW_TAG_const_type, DW_TAG_restrict_type, DW_TAG_typedef,
        DW_TAG_volatile_type,
    };
    [
        DW_TAG_typedef,
        DW_TAG_const_type,
        DW_TAG_volatile_type,
        DW_TAG_restrict_type,
        DW_TAG_atomic_type,
    ]
    .contains(&ty.tag())
}

/// A type, and what each of its typedefs and qualifiers stands for.
pub fn aliases(ty: Option<Die<'_>>) -> impl Iterator<Item = Die<'_>> {
    std::iter::successors(ty, |&ty| ty.type_of().filter(|_| is_alias(ty))).take(MAX_DEPTH)
}

fn plain(ty: Option<Die<'_>>) -> Option<Die<'_>> {
    aliases(ty).last().filter(|&ty| !is_alias(ty))?.definition()
}

fn is_pointer(ty: Die<'_>) -> bool {
    use gimli::{DW_TAG_pointer_type, DW_TAG_reference_type, DW_TAG_rvalue_reference_type};
    [DW_TAG_pointer_type, DW_TAG_reference_type, DW_TAG_rvalue_reference_type].contains(&ty.tag())
}

/// Whether its result is an object, and none of its parameters hides in which register it arrives.
pub fn may_return_in_memory(function: Die<'_>) -> bool {
    let is_object = |ty: Die<'_>| {
        !is_pointer(ty)
            && ty.tag() != gimli::DW_TAG_base_type
            && ty.tag() != gimli::DW_TAG_enumeration_type
    };
    let is_hidden = |parameter: Die<'_>| {
        let location = function
            .ranges()
            .first()
            .and_then(|it| parameter.expression(gimli::DW_AT_location, it.start));
        location.is_some_and(|it| {
            matches!(it.operations().next(), Ok(Some(Operation::EntryValue { .. })))
        })
    };
    plain(function.type_of()).is_some_and(is_object) && !function.children().any(is_hidden)
}

pub fn size_of(ty: Option<Die<'_>>) -> Option<i64> {
    let (mut ty, mut count) = (plain(ty)?, 1_u64);
    for _ in 0..MAX_DEPTH {
        if ty.tag() != gimli::DW_TAG_array_type {
            let word = is_pointer(ty).then(|| ty.binary().address_size().into());
            return i64::try_from(
                ty.unsigned(gimli::DW_AT_byte_size).or(word)?.checked_mul(count)?,
            )
            .ok();
        }
        for range in ty.children() {
            let length = || range.unsigned(gimli::DW_AT_upper_bound)?.checked_add(1);
            count = count.checked_mul(range.unsigned(gimli::DW_AT_count).or_else(length)?)?;
        }
        ty = plain(ty.type_of())?;
    }
    None
}

/// The symbol of the static that holds a place. A thread-local's has its offset from the thread pointer.
pub fn static_symbol<'b>(
    binary: &'b Binary,
    pointer: &Pointer,
) -> Option<(Symbol<'b>, Range<i64>)> {
    let bytes = |symbol: Symbol<'b>, shift: i64| {
        let start = symbol.address.0.cast_signed().wrapping_add(shift);
        (symbol, start..start.saturating_add_unsigned(symbol.size))
    };
    match pointer.root {
        Root::Fixed => {
            let symbol = binary.symbol_at(FileAddress(pointer.offset.cast_unsigned()))?;
            (symbol.kind == SymbolKind::Data).then(|| bytes(symbol, 0))
        }
        Root::Thread => {
            let shift = thread_block(binary)?;
            let all = binary.symbols().filter(|symbol| symbol.kind == SymbolKind::ThreadLocal);
            all.map(|symbol| bytes(symbol, shift))
                .find(|(_, bytes)| bytes.contains(&pointer.offset))
        }
        _ => None,
    }
}

/// Where the thread-locals of a program begin, from the thread pointer.
pub fn thread_block(binary: &Binary) -> Option<i64> {
    let (block, linux) = (binary.tls_segment()?, binary.architecture().abi().linux?);
    Some(linux.thread_locals.program_block(block.address.0, block.size, block.align))
}

/// The static that holds a place.
pub fn static_at<'b>(binary: &'b Binary, pointer: &Pointer) -> Option<Variable<'b>> {
    let (symbol, bytes) = static_symbol(binary, pointer)?;
    let starts_there = |die: &Die<'_>| {
        let location = die.expression(gimli::DW_AT_location, FileAddress(0));
        // LLVM lays small statics out together, and counts their addresses from the first.
        let offset = match location.and_then(|it| it.operations().nth(1)?.ok()) {
            Some(Operation::PlusConstant { value }) => value,
            _ => 0,
        };
        let address = location.and_then(|it| it.static_address()?.checked_add(offset));
        pointer.root == Root::Thread || address == Some(symbol.address.0)
    };
    // gcc numbers the statics of functions after their names, and clang puts the function's name first.
    // LLVM numbers the parts into which it splits one.
    let whole = symbol.name.trim_end_matches(|it: char| it.is_ascii_digit()).strip_suffix('.');
    let names = symbol_path(whole.unwrap_or(symbol.name))
        .pop()
        .into_iter()
        .chain(symbol.name.split('.').skip(1).map(Into::into));
    let die = names.flat_map(|name| binary.find_statics(&name)).find(starts_there)?;
    Some(Variable { die, bytes })
}

impl Flow {
    pub fn function<'b>(&self, binary: &'b Binary) -> Option<Die<'b>> {
        binary.die(self.code.function.die)
    }

    /// The variable that lives at `offset` in the frame at the instruction `index`, with whether it
    /// does so for all of its life.
    pub fn variable_at<'b>(
        &self,
        binary: &'b Binary,
        index: usize,
        offset: i64,
    ) -> Option<(Variable<'b>, bool)> {
        let scopes = binary.scopes_at(self.code.instructions[index].address);
        let mut all = scopes.into_iter().rev().flat_map(Die::children);
        all.find_map(|die| {
            let variable = self.in_frame(binary, index, die)?;
            let is_lasting = !die.is_location_list(gimli::DW_AT_location);
            variable.bytes.contains(&offset).then_some((variable, is_lasting))
        })
    }

    /// Whether the code takes an address among these bytes of the frame.
    pub fn has_taken(&self, bytes: &Range<i64>) -> bool {
        self.taken.iter().any(|(offset, _)| bytes.contains(offset))
    }

    /// The bytes of the frame that the variable `die` has at the instruction `index`.
    pub fn in_frame<'b>(
        &self,
        binary: &'b Binary,
        index: usize,
        die: Die<'b>,
    ) -> Option<Variable<'b>> {
        let (start, is_value) = self.described_address(binary, index, die)?;
        (!is_value)
            .then_some(Variable { die, bytes: start..start.checked_add(size_of(die.type_of())?)? })
    }

    /// Whether a pointer that is in scope at `index` is said to lead into an object that holds `offset`.
    /// The code may take no such address, and keep the object's members elsewhere.
    pub fn is_pointed_at(&self, binary: &Binary, index: usize, offset: i64) -> bool {
        let scopes = binary.scopes_at(self.code.instructions[index].address);
        scopes.into_iter().flat_map(Die::children).any(|die| {
            matches!(self.described_address(binary, index, die), Some((start, true)) if start <= offset)
        })
    }

    /// The address in the frame that describes the variable `die`, and whether that is its value.
    fn described_address(
        &self,
        binary: &Binary,
        index: usize,
        die: Die<'_>,
    ) -> Option<(i64, bool)> {
        let (address, state) = (self.code.instructions[index].address, self.state(index)?);
        let in_frame =
            |register: gimli::Register| state.get(Register(register.0)).exactly_from(&Root::Frame);
        let base = || {
            let base = self.function(binary)?.expression(gimli::DW_AT_frame_base, address)?;
            match base.operations().next().ok()?? {
                Operation::CallFrameCFA => Some(0),
                Operation::Register { register } => in_frame(register),
                _ => None,
            }
        };
        let location = die.expression(gimli::DW_AT_location, address)?;
        let mut operations = location.operations();
        let start = match operations.next().ok()?? {
            Operation::FrameOffset { offset } => base()?.checked_add(offset)?,
            Operation::RegisterOffset { register, offset, .. } => {
                in_frame(register)?.checked_add(offset)?
            }
            _ => return None,
        };
        let mut rest = std::iter::from_fn(|| operations.next().ok()?);
        let end = rest.find(|it| {
            matches!(it, Operation::StackValue | Operation::Deref { .. } | Operation::Piece { .. })
        });
        Some((start, matches!(end, Some(Operation::StackValue))))
    }

    /// The parameter that arrives in `register`, with the offset of that part of it, or `None` if
    /// the register holds its address.
    pub fn parameter_in<'b>(
        &self,
        binary: &'b Binary,
        register: Register,
    ) -> Option<(Die<'b>, Option<i64>)> {
        let part = |die: Die<'b>| {
            let (mut offset, location) =
                (0, die.expression(gimli::DW_AT_location, self.code.function.entry)?);
            for operation in location.operations().map_while(Result::ok) {
                match operation {
                    Operation::Register { register: own } if own.0 == register.0 => {
                        return Some((die, Some(offset)));
                    }
                    Operation::RegisterOffset { register: own, offset: 0, .. }
                        if own.0 == register.0 =>
                    {
                        return Some((die, None));
                    }
                    Operation::Piece { size_in_bits, .. } => offset += (size_in_bits / 8) as i64,
                    _ => {}
                }
            }
            None
        };
        self.function(binary)?
            .children()
            .filter(|it| it.tag() == gimli::DW_TAG_formal_parameter)
            .find_map(part)
    }

    /// What the source calls the place at `pointer`, seen from the instruction `index`.
    pub fn shape<'b>(&self, binary: &'b Binary, index: usize, pointer: &Pointer) -> Shape<'b> {
        let of_variable = |variable: Option<Variable<'b>>| {
            variable.map(|variable| variable.shape(pointer.offset)).unwrap_or_default()
        };
        let holder = match &pointer.root {
            Root::Fixed | Root::Thread => return of_variable(static_at(binary, pointer)),
            Root::Frame => {
                return of_variable(
                    self.variable_at(binary, index, pointer.offset).map(|(it, _)| it),
                );
            }
            Root::Argument(register) => match self.parameter_in(binary, *register) {
                Some((die, Some(offset))) => Variable { die, bytes: 0..0 }.shape(offset),
                found => return of_variable(found.map(|(die, _)| Variable { die, bytes: 0..0 })),
            },
            Root::Loaded(from) => self.shape(binary, index, from),
            Root::Reached(from) => Shape { target: None, ..self.shape(binary, index, from) },
            Root::Made(..) | Root::Unknown => Shape::default(),
        };
        let mut shape =
            Shape { pointers: [holder.pointers, holder.names].concat(), ..Shape::default() };
        if let Some(size) = size_of(holder.target).filter(|&size| size > 0) {
            let element = pointer.offset - pointer.offset.rem_euclid(size);
            shape.descend(holder.target, element, pointer.offset, 0);
        }
        shape
    }
}

impl<'b> Shape<'b> {
    /// Adds what holds `offset` in a value of type `ty` that begins at `start`.
    fn descend(&mut self, ty: Option<Die<'b>>, start: i64, offset: i64, depth: usize) {
        let is_volatile = |ty: Die<'_>| {
            matches!(ty.tag(), gimli::DW_TAG_volatile_type | gimli::DW_TAG_atomic_type)
                || ty
                    .name()
                    .is_some_and(|name| name.starts_with("atomic<") || name.starts_with("Atomic"))
                    && ["std::", "core::"].iter().any(|library| ty.path().starts_with(library))
        };
        self.is_volatile |= aliases(ty).any(is_volatile);
        let Some(ty) = plain(ty).filter(|_| depth < MAX_DEPTH) else { return };
        self.types.push(ty.name().unwrap_or_default());
        match ty.tag() {
            gimli::DW_TAG_array_type => {
                let Some(stride) = size_of(ty.type_of()).filter(|&size| size > 0) else { return };
                let end = size_of(Some(ty)).map_or(i64::MAX, |size| start.saturating_add(size));
                self.array.get_or_insert(start..end);
                let element = offset.wrapping_sub(offset.wrapping_sub(start).rem_euclid(stride));
                self.descend(ty.type_of(), element, offset, depth + 1);
            }
            gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type => {
                self.descend_into_members(ty, start, offset, depth + 1);
            }
            _ => {
                self.is_complete = true;
                self.target = self.target.or(ty.type_of().filter(|_| is_pointer(ty)));
            }
        }
    }

    /// Where members overlap, as in a union or a Rust enum, all of them count.
    fn descend_into_members(&mut self, holder: Die<'b>, start: i64, offset: i64, depth: usize) {
        for member in
            holder.children().filter(|member| !member.is_declaration() && depth < MAX_DEPTH)
        {
            match member.tag() {
                gimli::DW_TAG_variant_part | gimli::DW_TAG_variant => {
                    self.descend_into_members(member, start, offset, depth + 1);
                }
                gimli::DW_TAG_member | gimli::DW_TAG_inheritance => {
                    let first_bit = member.unsigned(gimli::DW_AT_data_bit_offset);
                    let first = member
                        .unsigned(gimli::DW_AT_data_member_location)
                        .or(first_bit.map(|bit| bit / 8));
                    let first = start.wrapping_add_unsigned(first.unwrap_or(0));
                    let end = size_of(member.type_of())
                        .map_or(i64::MAX, |size| first.saturating_add(size));
                    let bits = member.unsigned(gimli::DW_AT_bit_size);
                    // The load of a bit-field may start before its first byte.
                    let slack =
                        if bits.is_some() { size_of(member.type_of()).unwrap_or(1) - 1 } else { 0 };
                    if (first.saturating_sub(slack)..end).contains(&offset) {
                        self.is_bit_field |= bits.is_some();
                        self.names.extend(member.name().map(|name| name.trim_start_matches("__")));
                        self.descend(member.type_of(), first, offset, depth);
                    }
                }
                _ => {}
            }
        }
    }
}

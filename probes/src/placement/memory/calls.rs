//! What the compiler of one function knew of those that it calls.

use std::rc::Rc;

use super::Memory;
use super::flow::Flow;
use super::pointer::{Pointer, Root};
use super::shape::static_symbol;
use crate::address::FileAddress;
use crate::binary::{Compiler, Die, Unit};
use crate::isa::Destination;
use crate::placement::callee::is_built_in;

/// How the names of the functions start that manage memory. Compilers know that they read none.
const ALLOCATORS: [&str; 11] = [
    "malloc",
    "calloc",
    "free",
    "aligned_alloc",
    "_Znw",
    "_Zna",
    "_Zdl",
    "_Zda",
    "__tls_get_addr",
    "__stack_chk",
    "__aeabi_",
];

/// Parts of the names of the library functions that read the arrays that they are given.
const READERS: [&str; 20] = [
    "memchr",
    "memcmp",
    "memcpy",
    "memmove",
    "mempcpy",
    "memrchr",
    "strcasecmp",
    "strcat",
    "strchr",
    "strcmp",
    "strcpy",
    "strcspn",
    "strdup",
    "strlen",
    "strn",
    "strpbrk",
    "strrchr",
    "strspn",
    "strstr",
    "strto",
];

/// What a call instruction leads to.
pub enum Target {
    /// A function whose body the compiler saw, and drew its conclusions from.
    Seen(Rc<Flow>),
    /// A library function that reads no more than the arrays that it is given, if it `reads` at all.
    Known { reads: bool },
    /// A function that may read whatever it can reach.
    Opaque,
    /// A function that the compiler may have seen, and that is not understood here.
    Unclear,
}

impl Memory<'_> {
    pub(super) fn target(&self, caller: &Flow, call: usize) -> Target {
        let Some(callee) = &caller.code.callees[call] else {
            return match caller.code.destination(call) {
                Some(Destination::Direct(_)) => Target::Unclear,
                _ => Target::Opaque,
            };
        };
        let name = callee.symbol.as_str();
        let is_allocator = ALLOCATORS.iter().any(|start| name.starts_with(start))
            || name.contains("__rust_") && name.contains("alloc");
        let function = callee.entry.and_then(|entry| self.binary.function_at(entry));
        // A program may bring its own `memcpy`, but `stream_send` only starts like a library's name.
        let is_one_word = name.bytes().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit());
        let is_library =
            function.as_ref().and_then(|it| self.binary.die(it.die)).is_none_or(|die| {
                die.is_standard()
                    || (is_one_word || name.starts_with('_'))
                        && Some(die.unit()) != caller.function(self.binary).map(Die::unit)
            });
        if is_library
            && (is_allocator || is_built_in(name.trim_start_matches('_')) || is_built_in(name))
        {
            return Target::Known { reads: READERS.iter().any(|reader| name.contains(reader)) };
        }
        match function.and_then(|function| self.binary.die(function.die).map(|die| (function, die)))
        {
            // A panic goes through a hook, which can be any function.
            Some(_) if caller.code.compiler == Compiler::Rustc && !callee.returns => Target::Opaque,
            Some((function, die)) if self.sees(caller, call, die) => {
                self.flow(function.entry).map_or(Target::Unclear, Target::Seen)
            }
            _ => Target::Opaque,
        }
    }

    /// Whether the optimiser of `caller` could look into `callee`.
    pub(super) fn sees(&self, caller: &Flow, call: usize, callee: Die<'_>) -> bool {
        let Some(own) = caller.function(self.binary).filter(|_| caller.code.optimised) else {
            return false;
        };
        let entry = callee.ranges().first().map_or(FileAddress(0), |range| range.start);
        let symbols = self.binary.symbols_starting_at(entry);
        let is_direct = caller.code.destination(call) == Some(Destination::Direct(entry));
        match (caller.code.compiler, callee.unit().compiler()) {
            (Compiler::Rustc, Compiler::Rustc) => callee.is_optimised(),
            // The linker may choose another unit's definition of a weak symbol, so callers assume nothing.
            _ if !symbols.is_empty() && symbols.iter().all(|symbol| symbol.weak) => false,
            (Compiler::Gcc, Compiler::Gcc) => {
                let is_linked = |die: Die<'_>| self.is_optimised_at_link_time(die);
                is_direct
                    && (own.unit() == callee.unit() || is_linked(own) && is_linked(callee))
                    && !self.placer.is_sealed(callee)
            }
            (Compiler::Clang | Compiler::Rustc, Compiler::Clang | Compiler::Rustc) => {
                own.unit() == callee.unit()
                    || self.is_optimised_at_link_time(own)
                    || self.may_be_linked_whole(callee.unit())
            }
            _ => own.unit() == callee.unit(),
        }
    }

    /// Whether the optimiser of `function` may have seen the other units.
    pub(super) fn is_optimised_at_link_time(&self, function: Die<'_>) -> bool {
        let unit = function.unit();
        match unit.compiler() {
            Compiler::Gcc => unit.producer().starts_with("GNU GIMPLE"),
            _ => {
                function.inlined_copies().any(|copy| copy.origin().unit() != unit)
                    || self.may_be_linked_whole(unit)
            }
        }
    }

    /// LLVM does not record link-time optimisation, but makes external functions local in it.
    fn may_be_linked_whole(&self, unit: Unit<'_>) -> bool {
        let is_made_local = |function: Die<'_>| {
            let symbols =
                function.ranges().first().map(|it| self.binary.symbols_starting_at(it.start));
            symbols.into_iter().flatten().any(|symbol| {
                !symbol.global && function.flag(gimli::DW_AT_external)
                    || symbol.unit == Some("ld-temp.o")
                    || symbol.name.contains(".llvm.")
            })
        };
        let mut known = self.cache.linked_whole.borrow_mut();
        *known.entry(unit.root().id()).or_insert_with(|| unit.functions().any(is_made_local))
    }

    /// The values that a call is known to pass. A register that only still holds one is no argument.
    pub(super) fn arguments(&self, caller: &Flow, call: usize) -> Vec<Pointer> {
        let Some(state) = caller.state(call) else { return Vec::new() };
        let callee = caller.code.callees[call].as_ref();
        let declared =
            callee.and_then(|callee| self.binary.integer_parameters(&callee.name, &callee.symbol));
        let through = caller
            .loads
            .iter()
            .filter(|load| callee.is_none() && load.index + 2 >= call && load.index <= call);
        let through: Vec<_> =
            through.flat_map(|load| load.place.start.chain()).map(|it| &it.root).collect();
        let registers = self.isa.all_argument_registers().iter().enumerate();
        let passed = registers.filter(|&(position, &register)| match declared {
            Some((count, is_variadic)) => {
                position < count || is_variadic && state.is_fresh(register)
            }
            // A virtual method gets the object that its address was loaded from.
            None => {
                state.is_fresh(register)
                    || position == 0 && through.contains(&&state.get(register).root)
            }
        });
        passed.map(|(_, &register)| state.get(register)).collect()
    }

    /// Whether `handed` points into the object that holds `pointer`, or one that leads to it.
    pub(super) fn leads_to(
        &self,
        flow: &Flow,
        index: usize,
        handed: &Pointer,
        pointer: &Pointer,
    ) -> bool {
        let Some(link) = pointer.chain().find(|link| link.root == handed.root) else {
            return false;
        };
        match handed.root {
            Root::Unknown => false,
            Root::Fixed | Root::Thread => static_symbol(self.binary, link)
                .is_some_and(|(_, bytes)| bytes.contains(&handed.offset)),
            Root::Frame => match flow.variable_at(self.binary, index, link.offset) {
                Some((variable, _)) => variable.bytes.contains(&handed.offset),
                None => {
                    let nearest = flow.taken.range(..=(link.offset, usize::MAX)).next_back();
                    nearest.is_some_and(|&(offset, _)| offset == handed.offset)
                }
            },
            _ => true,
        }
    }

    /// The ways in which the callee of `call` knows the address `pointer`.
    pub(super) fn in_callee(&self, caller: &Flow, call: usize, pointer: &Pointer) -> Vec<Pointer> {
        let Some(state) = caller.state(call) else { return Vec::new() };
        let by_argument = self.isa.abi().passing_registers().filter_map(|register| {
            let value =
                Some(state.get(register)).filter(|it| self.leads_to(caller, call, it, pointer))?;
            pointer.rebase(&value, &Root::Argument(register).into())
        });
        let is_static = matches!(pointer.origin().root, Root::Fixed | Root::Thread);
        by_argument.chain(is_static.then(|| pointer.clone())).collect()
    }

    /// How the caller knows what its callee knows as `pointer`.
    pub(super) fn in_caller(
        &self,
        caller: &Flow,
        call: usize,
        pointer: &Pointer,
    ) -> Option<Pointer> {
        let (state, root) = (caller.state(call)?, pointer.origin().root.clone());
        let value = match root {
            Root::Fixed | Root::Thread => return Some(pointer.clone()),
            Root::Argument(register) => state.get(register),
            Root::Frame if caller.code.is_tail_call(call) => return Some(pointer.clone()),
            Root::Frame => state.get(self.isa.stack_pointer()),
            _ => return None,
        };
        Some(state.resolve(&pointer.rebase(&root.into(), &value)?))
    }

    /// Each call of `callee` whose compiler could look into it. `None` if such a caller is not understood.
    pub(super) fn seeing_callers(&self, callee: &Flow) -> Option<Vec<(Rc<Flow>, usize)>> {
        let (die, entry) = (callee.function(self.binary)?, callee.code.function.entry);
        let mut holders: Vec<_> = self
            .placer
            .uses_of(entry)
            .into_iter()
            .filter_map(|at| self.binary.function_at(at))
            .collect();
        holders.retain(|holder| self.binary.die(holder.die).is_some_and(Die::is_optimised));
        holders.sort_by_key(|holder| holder.entry);
        holders.dedup();
        let mut calls = Vec::new();
        for holder in holders {
            let caller = self.flow(holder.entry)?;
            let is_ours = |&call: &usize| match &caller.code.callees[call] {
                Some(called) => called.entry == Some(entry),
                // LLVM keeps the address of a function that it calls often in a register.
                None => {
                    caller.code.compiler != Compiler::Gcc
                        && caller.calls_through_register(call, entry)
                }
            };
            let seeing =
                caller.calls().filter(is_ours).filter(|&call| self.sees(&caller, call, die));
            calls.extend(seeing.map(|call| (Rc::clone(&caller), call)).collect::<Vec<_>>());
        }
        Some(calls)
    }
}

impl Flow {
    fn calls_through_register(&self, call: usize, entry: FileAddress) -> bool {
        let is_entry = |value: Pointer| {
            value.exactly_from(&Root::Fixed).is_some_and(|it| it as u64 & !1 == entry.0 & !1)
        };
        let mut registers = (0..16).map(crate::machine::Register);
        self.state(call)
            .is_some_and(|state| registers.any(|register| is_entry(state.get(register))))
    }
}

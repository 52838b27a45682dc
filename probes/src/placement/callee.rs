//! What is known of the functions that code calls.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use crate::address::FileAddress;
use crate::binary::{Binary, symbol_path};
use crate::isa::{self, Destination, Effect, Flow};

/// Library functions that their standards say never return.
const NEVER_RETURN: &[&str] = &[
    "_Exit",
    "_Unwind_Resume",
    "__assert_fail",
    "__assert_func",
    "__cxa_bad_cast",
    "__cxa_bad_typeid",
    "__cxa_call_unexpected",
    "__cxa_rethrow",
    "__cxa_throw",
    "__cxa_throw_bad_array_new_length",
    "__longjmp_chk",
    "__stack_chk_fail",
    "_exit",
    "_longjmp",
    "abort",
    "err",
    "errx",
    "exit",
    "longjmp",
    "pthread_exit",
    "quick_exit",
    "siglongjmp",
    "thrd_exit",
    "_ZSt9terminatev",
];

/// How the names of library functions start that compilers move, merge or expand in line.
const BUILT_IN: &[&str] = &[
    "__ctype",
    "__errno",
    "abs",
    "acos",
    "asin",
    "atan",
    "ato",
    "bcmp",
    "cbrt",
    "ceil",
    "cos",
    "exp",
    "fabs",
    "floor",
    "fm",
    "hypot",
    "isa",
    "isd",
    "isl",
    "isp",
    "iss",
    "isu",
    "isx",
    "labs",
    "log",
    "lr",
    "mem",
    "pow",
    "pthread_self",
    "rint",
    "round",
    "sin",
    "sqrt",
    "str",
    "tan",
    "tolower",
    "toupper",
    "trunc",
];

/// Functions longer than this are taken to return, and to have effects.
const LARGEST_INSPECTED: u64 = 4096;

pub struct Callee {
    /// As in the symbol table.
    pub symbol: String,
    /// The last part of its path.
    pub name: String,
    /// Its first instruction, if it is in the same file.
    pub entry: Option<FileAddress>,
    pub returns: bool,
    /// Whether an optimiser might see no effect in it, and so move or merge its calls.
    pub may_be_pure: bool,
}

impl Callee {
    /// Whether LLVM made it of code that several statements had in common.
    pub fn is_outlined(&self) -> bool {
        self.symbol.starts_with("OUTLINED_FUNCTION")
    }

    /// Whether it may return a second time, as `setjmp` does.
    pub fn returns_twice(&self) -> bool {
        let is_import = |name: &str| self.entry.is_none() && self.name.ends_with(name);
        self.name.ends_with("setjmp") || is_import("vfork") || is_import("context")
    }
}

#[derive(Default)]
pub struct Callees(RefCell<HashMap<Destination, Option<Rc<Callee>>>>);

impl Callees {
    pub fn get(&self, binary: &Binary, destination: Destination) -> Option<Rc<Callee>> {
        self.0
            .borrow_mut()
            .entry(destination)
            .or_insert_with(|| describe(binary, destination).map(Rc::new))
            .clone()
    }
}

pub fn is_built_in(symbol: &str) -> bool {
    BUILT_IN.iter().any(|start| symbol.starts_with(start))
}

/// Where a PLT stub leads, if the file itself defines the function.
fn destination_in_file(binary: &Binary, destination: Destination) -> Option<FileAddress> {
    let Destination::Direct(stub) = destination else { return None };
    binary.pointer_at(binary.slot_of_stub(stub)?).filter(|&target| binary.is_code(target))
}

fn describe(binary: &Binary, destination: Destination) -> Option<Callee> {
    let starting_at =
        |address: FileAddress| binary.symbol_at(address).filter(|symbol| symbol.address == address);
    let (symbol, import) = match destination {
        Destination::Direct(address) => (starting_at(address), binary.import_name(address)),
        // Any other slot is a variable, which the program may change.
        Destination::Slot(slot) => {
            let import = binary.import_name(slot)?;
            (binary.pointer_at(slot).and_then(starting_at), Some(import))
        }
        Destination::Unknown => return None,
    };
    let raw = import.or(symbol.as_ref().map(|symbol| symbol.name))?;
    let name = symbol_path(raw).pop().unwrap_or_default();
    let mut callee = Callee {
        returns: !(NEVER_RETURN.contains(&raw)
            || raw.starts_with("_ZSt") && name.starts_with("__throw_")),
        may_be_pure: symbol.is_none() && is_built_in(raw),
        entry: symbol
            .map(|symbol| symbol.address)
            .or_else(|| destination_in_file(binary, destination)),
        symbol: raw.to_owned(),
        name,
    };
    let range = symbol.filter(|symbol| (1..=LARGEST_INSPECTED).contains(&symbol.size));
    let range = range.map(|symbol| symbol.address..symbol.address.offset(symbol.size as i64));
    if let Some((range, isa)) = range.zip(isa::of(binary.architecture()))
        && let Ok(code) = isa.decode(binary, std::slice::from_ref(&range))
    {
        let leaves = |flow: &Flow| match flow {
            Flow::Jump(Destination::Direct(target)) => !range.contains(target),
            _ => matches!(flow, Flow::Jump(_) | Flow::Return),
        };
        let calls_out = |flow: &Flow| match flow {
            Flow::Call(Destination::Direct(target)) | Flow::Jump(Destination::Direct(target)) => {
                binary.import_name(*target).is_some_and(|name| !is_built_in(name))
            }
            _ => matches!(flow, Flow::Call(Destination::Unknown)),
        };
        // Hand-written code may run on into the next function.
        let runs_on = code
            .last()
            .is_some_and(|last| last.flow == Flow::Next && last.effect != Effect::Nothing);
        callee.returns &= runs_on || code.iter().any(|instruction| leaves(&instruction.flow));
        callee.may_be_pure = !code.iter().any(|instruction| {
            instruction.effect == Effect::Memory || calls_out(&instruction.flow)
        });
    }
    Some(callee)
}

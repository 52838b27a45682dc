//! What a function takes and gives.

use gimli::{AttributeValue, Operation, constants as dw};

use super::{Type, Types, Variable};
use crate::address::FileAddress;
use crate::binary::{Die, DieId, Language};

/// What a function takes and gives.
#[derive(Clone, Debug)]
pub struct Signature {
    /// The types of its parameters, `this` included.
    pub parameters: Vec<Type>,
    /// The type of its result.
    pub result: Type,
    /// Whether it takes further arguments.
    pub is_variadic: bool,
    /// Whether the compiler says that it does not follow the calling convention.
    pub is_altered: bool,
    /// Its index in the virtual table, if it has one.
    pub virtual_index: Option<u64>,
    /// Whether `parameters` are all that a call passes, and as it passes them.
    pub is_complete: bool,
    entries: Vec<DieId>,
}

impl Types {
    /// The declarations of the methods of `class` that are called `name`.
    pub fn methods(&self, class: &Type, name: &str) -> Vec<Die<'_>> {
        let own = class
            .0
            .die
            .filter(|_| std::ptr::eq(&**class.0.binary, self.binary()) && !class.is_rust());
        let children = own.and_then(|id| self.binary().die(id)).into_iter().flat_map(Die::children);
        children
            .filter(|child| child.tag() == dw::DW_TAG_subprogram && child.name() == Some(name))
            .collect()
    }

    /// The declaration of the C function `name` in the unit of `near`.
    pub fn declaration<'b>(&self, near: Die<'b>, name: &str) -> Option<Die<'b>> {
        let is_described =
            |die: &Die| die.flag(dw::DW_AT_prototyped) || die.unit().language() == Language::Cpp;
        let mut functions = near
            .unit()
            .root()
            .children()
            .filter(|die| die.tag() == dw::DW_TAG_subprogram && die.is_declaration());
        functions
            .find(|die| die.name() == Some(name) && die.type_of().is_some() && is_described(die))
    }
}

impl Signature {
    /// Which of the parameters `variable` is.
    pub fn position(&self, variable: &Variable) -> Option<usize> {
        self.entries.iter().position(|entry| *entry == variable.die().origin().id())
    }

    /// That of a function, or of an inlined copy of one.
    pub fn of(types: &Types, function: Die) -> Self {
        let mut declared = function;
        for _ in 0..super::MAX_NESTING {
            declared = declared.abstract_origin().unwrap_or(declared);
        }
        let children = || {
            declared.children().flat_map(|child| match child.tag() {
                dw::DW_TAG_GNU_formal_parameter_pack => child.children().collect(),
                _ => vec![child],
            })
        };
        let parameters: Vec<_> =
            children().filter(|child| child.tag() == dw::DW_TAG_formal_parameter).collect();
        // Not listed are a Rust closure's environment and the promotions of a C function without a
        // prototype. Some variants of a constructor lack the parameters that gcc invents.
        let is_invented =
            |parameter: &Die| matches!(parameter.name(), Some("__in_chrg" | "__vtt_parm"));
        // Unoptimised, clang may leave out a class that is passed by value and never used.
        let written = parameters.iter().filter(|it| !it.flag(dw::DW_AT_artificial)).count();
        let is_cpp = function.unit().language() == Language::Cpp;
        let lacks_one = is_cpp && function.mangled_parameter_count() > Some(written);
        let is_complete = !lacks_one
            && !function.name().is_some_and(|name| name.starts_with('{'))
            && (function.unit().language() != Language::C || function.flag(dw::DW_AT_prototyped))
            && !parameters.iter().any(is_invented);
        let is_unusual = matches!(
            function.attr(dw::DW_AT_calling_convention),
            Some(AttributeValue::CallingConvention(convention)) if convention != dw::DW_CC_normal
                && !matches!(convention.0, 0xc3 | 0xc4) // LLVM's names for the Arm conventions
        );
        let is_clone =
            types.binary().function(function.id()).is_some_and(|function| function.clone.is_some());
        let slot = function.expression(dw::DW_AT_vtable_elem_location, FileAddress(0));
        Self {
            is_complete,
            entries: parameters.iter().map(|parameter| parameter.origin().id()).collect(),
            parameters: parameters.iter().map(|parameter| types.get(parameter.type_of())).collect(),
            result: types.get(function.type_of()),
            is_variadic: children().any(|child| child.tag() == dw::DW_TAG_unspecified_parameters),
            is_altered: is_unusual || is_clone,
            virtual_index: slot.and_then(|slot| match slot.operations().next() {
                Ok(Some(Operation::UnsignedConstant { value })) => Some(value),
                _ => None,
            }),
        }
    }
}

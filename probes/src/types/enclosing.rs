//! What the scopes around a C or C++ function say of a name, besides their own variables.

use gimli::constants as dw;

use super::{Type, Types, Variable};
use crate::binary::Die;

/// Where a name may come from.
pub enum Enclosing<'b> {
    /// A class, which may have it as a static member, or inherit it.
    Class(Type),
    /// A variable that `using` brings in.
    Import(Variable<'b>),
    /// A template's parameter or an enumerator, and its value.
    Constant(Type, Option<i128>),
}

impl Types {
    /// The meanings of `name` around `function`, nearest first, up to a namespace that has a static of that name.
    pub fn enclosing<'b>(&'b self, function: Die<'b>, name: &str) -> Vec<Enclosing<'b>> {
        let statics = self.binary().find_statics(name);
        let mut found = Vec::new();
        for scope in function.scopes().chain([function.unit().root()]) {
            let declared = |die: Die<'b>| self.declared(die, name);
            match scope.tag() {
                dw::DW_TAG_subprogram => {
                    let imports =
                        function.descendants(|tag| tag == dw::DW_TAG_imported_declaration);
                    let own = function.children().chain(scope.children()).chain(imports);
                    found.extend(own.filter_map(declared));
                }
                dw::DW_TAG_namespace | dw::DW_TAG_compile_unit | dw::DW_TAG_partial_unit => {
                    let is_root = scope.parent().is_none();
                    let path =
                        if is_root { name.to_owned() } else { format!("{}::{name}", scope.path()) };
                    // At the top, another unit's static may bear the name of this one's enumerator.
                    let is_here = |die: &Die| {
                        die.path() == path && (!is_root || die.unit() == function.unit())
                    };
                    // Without a static to mistake it for, the long lists of a unit need not be read.
                    if statics.is_empty() || statics.iter().any(is_here) {
                        break;
                    }
                    found.extend(scope.children().filter_map(declared));
                }
                _ => {
                    let class = self.get(Some(scope));
                    let classes = class.with_bases().into_iter().filter_map(Type::die);
                    let members = classes
                        .flat_map(Die::children)
                        .filter_map(|die| self.binary().die(die.id()));
                    let inherited = |die: &Die| die.tag() != dw::DW_TAG_template_value_parameter;
                    found.extend(
                        scope.children().chain(members.filter(inherited)).filter_map(declared),
                    );
                    found.push(Enclosing::Class(class));
                }
            }
        }
        found
    }

    fn declared<'b>(&self, die: Die<'b>, name: &str) -> Option<Enclosing<'b>> {
        match die.tag() {
            dw::DW_TAG_template_value_parameter if die.name() == Some(name) => {
                let ty = self.get(die.type_of());
                // Compilers give a negative value a signed form, and any other its plain bits.
                let plain = die.unsigned(dw::DW_AT_const_value).map(i128::from);
                let value = plain.or_else(|| die.signed(dw::DW_AT_const_value).map(i128::from));
                Some(Enclosing::Constant(ty, value))
            }
            dw::DW_TAG_enumeration_type
                if !die.is_scoped_enum() && die.children().any(|it| it.name() == Some(name)) =>
            {
                let ty = self.get(Some(die));
                let value = ty.enumerators().into_iter().find(|(own, _)| own == name);
                Some(Enclosing::Constant(ty, value.map(|(_, value)| value)))
            }
            dw::DW_TAG_imported_declaration => {
                let is_wanted =
                    |it: &Die| it.tag() == dw::DW_TAG_variable && it.name() == Some(name);
                let import = die.reference(dw::DW_AT_import).filter(is_wanted)?;
                Variable::of_static(import.definition().unwrap_or(import)).map(Enclosing::Import)
            }
            _ => None,
        }
    }
}

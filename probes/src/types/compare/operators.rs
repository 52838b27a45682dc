//! The program's own `==` and `<`, which may mean something else than a comparison of contents.

use std::cell::OnceCell;
use std::collections::HashMap;

use gimli::constants as dw;

use super::{MAX_DEPTH, MAX_PARTS};
use crate::binary::{Die, DieId, Language};
use crate::plan::Reason;
use crate::types::{Entries, Kind, Object, Type, View};

/// An operator by which a program tells whether two values are the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    /// `operator==`, or `PartialEq`.
    Equal,
    /// `operator<` and `operator<=>`, or `Ord`.
    Order,
}

/// What the definition of an operator says of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Equality {
    /// The compiler wrote it, and so it compares each member.
    Generated,
    /// It compares these members, each with `==`.
    Fields(Vec<String>),
    /// It does the same to both values and compares that, so equal contents are equal.
    Reflexive,
    /// It compares addresses, so that even equal contents may differ.
    Identity,
    /// It does something else, or its source cannot be read.
    Other,
}

/// The functions that define each operator, by the family of the type of their operands.
#[derive(Default)]
pub struct Operators([OnceCell<HashMap<String, Vec<DieId>>>; 2]);

impl Operator {
    /// The names of its functions, each with what a Rust symbol says of its trait.
    fn functions(self) -> &'static [(&'static str, Option<&'static str>)] {
        match self {
            Self::Equal => &[("operator==", None), ("eq", Some("PartialEq"))],
            Self::Order => &[
                ("operator<", None),
                ("operator<=>", None),
                ("cmp", Some("Ord")),
                ("partial_cmp", Some("Ord")),
            ],
        }
    }
}

impl Type {
    /// The family of the two operands of `function`, if they are alike.
    fn operand_family(&self, function: Die) -> Option<String> {
        let parameters = function.children().filter(|it| it.tag() == dw::DW_TAG_formal_parameter);
        let families: Vec<_> = parameters
            .map(|parameter| match self.related(parameter.type_of()) {
                ty if matches!(ty.kind(), Kind::Pointer(_)) => ty.target().family().to_owned(),
                ty => ty.family().to_owned(),
            })
            .collect();
        let [first, second] = families.as_slice() else { return None };
        (first == second).then(|| first.clone())
    }

    fn definitions(&self, operator: Operator) -> &[DieId] {
        let program = &self.0.binary;
        let all = program.operators.0[operator as usize].get_or_init(|| {
            let mut all = HashMap::<_, Vec<_>>::new();
            for &(name, of_trait) in operator.functions() {
                let is_operator = |function: &Die| match (function.unit().language(), of_trait) {
                    (Language::Rust, Some(name)) => {
                        function.linkage_name().is_none_or(|symbol| symbol.contains(name))
                    }
                    (language, of_trait) => language == Language::Cpp && of_trait.is_none(),
                };
                for function in program.own_functions_called(name).into_iter().filter(is_operator) {
                    if let Some(family) = self.operand_family(function) {
                        all.entry(family).or_default().push(function.id());
                    }
                }
            }
            all
        });
        all.get(self.family()).map_or(&[], Vec::as_slice)
    }

    /// What the program's `operator` for this type or its nearest base does, if the binary has one.
    pub(super) fn equality(&self, operator: Operator) -> Option<Equality> {
        let (program, die) = (&self.0.binary, self.die()?);
        let is_primitive = self.is_scalar() && !matches!(self.kind(), Kind::Enumeration { .. });
        if is_primitive || die.unit().language() == Language::C || self.is_standard(&[]) {
            return None;
        }
        let bases = self.with_bases();
        let functions =
            bases.iter().map(|it| it.definitions(operator)).find(|it| !it.is_empty())?;
        let mut each = functions.iter().filter_map(|id| program.die(*id)).map(|function| {
            match function.unsigned(dw::DW_AT_defaulted) {
                Some(1..) => Equality::Generated,
                _ => program.source.equality(function),
            }
        });
        let first = each.next()?;
        Some(if each.all(|other| other == first) { first } else { Equality::Other })
    }

    /// Whether the program has written a `<` of its own for it.
    pub fn has_own_order(&self) -> bool {
        self.equality(Operator::Order).is_some_and(|order| order != Equality::Generated)
    }
}

impl Entries {
    /// Why the program may find a key that equals none of these in its contents.
    pub fn doubt_of_absence(&self) -> Option<Reason> {
        let how = "which may find the key; use a query";
        if self.keys.are_custom {
            return Some(format!("the container has a comparator of its own, {how}").into());
        }
        let operator = self.keys.operator?;
        let own = part_with_own(&self.key, operator, 0, &mut MAX_PARTS.clone())?;
        Some(format!("the container compares keys of type `{own}` in its own way, {how}").into())
    }
}

/// A type within `key` whose `operator` is not known to go by its contents.
fn part_with_own(key: &Object, operator: Operator, depth: usize, left: &mut usize) -> Option<Type> {
    let (key, view) = key.held();
    if depth > MAX_DEPTH || *left == 0 {
        return Some(key.ty);
    }
    *left -= 1;
    let members = |record: &Object| -> Vec<Object> {
        record.ty.members().iter().map(|member| record.member(member)).collect()
    };
    let is_own = match key.ty.equality(operator) {
        Some(Equality::Generated) => false,
        Some(Equality::Fields(names)) => names.len() < key.ty.members().len(),
        Some(_) => true,
        // The container compares a class somehow, if only by a specialisation of `std::less`.
        None => matches!(view, View::Record) && !key.ty.is_rust() && !key.ty.is_standard(&[]),
    };
    let parts = match view {
        View::Record | View::Cases(_) | View::Scalar
            if is_own && !key.ty.is_empty() && key.ty.die().is_some() =>
        {
            return Some(key.ty);
        }
        View::Record => members(&key),
        View::Cases(cases) => cases.iter().flat_map(|case| members(&case.payload)).collect(),
        View::Either(options) => options.into_iter().map(|(_, option)| option).collect(),
        View::Sequence(sequence) => vec![sequence.first],
        View::Keyed(entries) => std::iter::once(entries.key).chain(entries.value).collect(),
        _ => Vec::new(),
    };
    parts.iter().find_map(|part| part_with_own(part, operator, depth + 1, left))
}

//! The macros that a unit records when it is built with `-g3`.

use std::collections::HashSet;

use gimli::{AttributeValue, DebugMacinfoOffset, DebugMacroOffset, MacroEntry};

use super::Unit;

impl<'b> Unit<'b> {
    /// Each distinct text that the unit defines `name` as, without parameters.
    /// `None` if it records no macros, or they cannot all be read.
    pub fn macro_texts(self, name: &str) -> Option<Vec<&'b str>> {
        let unit = self.data.dwarf.unit_ref(&self.data.sections);
        let offset = |attribute| match self.root().attr(attribute)? {
            AttributeValue::DebugMacroRef(DebugMacroOffset(offset))
            | AttributeValue::DebugMacinfoRef(DebugMacinfoOffset(offset))
            | AttributeValue::SecOffset(offset) => Some(offset),
            _ => None,
        };
        let first = match offset(gimli::DW_AT_macros).or(offset(gimli::DW_AT_GNU_macros)) {
            Some(offset) => unit.macros(DebugMacroOffset(offset)),
            None => unit.macinfo(DebugMacinfoOffset(offset(gimli::DW_AT_macro_info)?)),
        };
        let (mut lists, mut imported, mut texts) = (vec![first.ok()?], HashSet::new(), Vec::new());
        while let Some(list) = lists.pop() {
            for entry in list {
                match entry.ok()? {
                    MacroEntry::Define { text, .. } => {
                        let text = text.string(unit).ok()?.slice();
                        if let Some([] | [b' ', ..]) = text.strip_prefix(name.as_bytes()) {
                            texts.push(str::from_utf8(&text[name.len()..]).ok()?.trim());
                        }
                    }
                    // An import that was never linked leads to offset zero.
                    MacroEntry::Import { offset: DebugMacroOffset(0) }
                    | MacroEntry::ImportSup { .. } => return None,
                    MacroEntry::Import { offset } if imported.insert(offset.0) => {
                        lists.push(unit.macros(offset).ok()?);
                    }
                    _ => {}
                }
            }
        }
        texts.sort_unstable();
        texts.dedup();
        Some(texts)
    }
}

//! The macros that a unit records when it is built with `-g3`.

use std::collections::HashSet;

use gimli::{AttributeValue, DebugMacinfoOffset, DebugMacroOffset, MacroEntry};

use super::Unit;

impl<'b> Unit<'b> {
    /// Each distinct text that the unit defines `name` as, without parameters.
    /// `None` if it records no macros, or they cannot all be read.
    pub fn macro_texts(self, name: &str) -> Option<Vec<&'b str>> {
        let texts =
            self.macros()?.into_iter().filter_map(|(_, it)| it.strip_prefix(name.as_bytes()));
        let texts = texts.filter(|it| matches!(it, [] | [b' ', ..]));
        let mut texts: Vec<_> =
            texts.map(|it| str::from_utf8(it).ok().map(str::trim)).collect::<Option<_>>()?;
        texts.sort_unstable();
        texts.dedup();
        Some(texts)
    }

    /// Each `#define` that was compiled: its line, and its text from the macro's name on.
    pub fn macros(self) -> Option<Vec<(u64, &'b [u8])>> {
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
                    MacroEntry::Define { line, text } => {
                        texts.push((line, text.string(unit).ok()?.slice()))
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
        Some(texts)
    }
}

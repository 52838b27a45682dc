//! Finds the part of a C++ object that is of some class, as `dynamic_cast` does.
//!
//! In the Itanium ABI, the two words before a virtual table are the distance to the whole object and
//! the address of its `type_info`. That has a virtual table of its own, a mangled name, and its bases.

use std::rc::Rc;

use super::{Encoding, Evaluated, Expr, Interpreter, When};

/// No sound class has more bases, counting theirs.
const MAX_BASES: usize = 4096;
const DAMAGED: &str =
    "the object's real type cannot be read: it is not constructed, or is destroyed";

pub(super) struct Downcast<'d, 'a> {
    pub interpreter: &'d mut Interpreter<'a>,
    pub when: When,
    pub word: u8,
    pub class: &'d str,
}

impl Downcast<'_, '_> {
    /// The address of the wanted part, or zero.
    pub fn run(mut self, object: u64, table: u64) -> Evaluated<u64> {
        let info = self.word_at(table, -1)?;
        if info == 0 {
            return Err("the object's real type is not recorded; build without -fno-rtti".into());
        }
        let whole = object.wrapping_add_signed(self.signed_at(table, -2)?);
        let (mut pending, mut found) = (vec![(info, whole)], None);
        for _ in 0..MAX_BASES {
            let Some((info, part)) = pending.pop() else { return Ok(found.unwrap_or(0)) };
            let name = self.name(info)?;
            // gcc marks the name of a class that is private to its unit.
            if name.strip_prefix(b"*").unwrap_or(&name) != self.class.as_bytes() {
                pending.extend(self.bases(info, part)?);
            } else if *found.get_or_insert(part) != part {
                return Err("the object has several parts of that class".into());
            }
        }
        Err(DAMAGED.into())
    }

    /// The `type_info` and the address of each direct, public base of the part at `part`.
    fn bases(&mut self, info: u64, part: u64) -> Evaluated<Vec<(u64, u64)>> {
        let table = self.word_at(info, 0)?;
        let kind = self.word_at(table, -1)?;
        match &*self.name(kind)? {
            b"N10__cxxabiv117__class_type_infoE" => Ok(Vec::new()),
            b"N10__cxxabiv120__si_class_type_infoE" => Ok(vec![(self.word_at(info, 2)?, part)]),
            // Four bytes of flags and four of a count, then two words for each base.
            b"N10__cxxabiv121__vmi_class_type_infoE" => {
                let list = info.wrapping_add(2 * u64::from(self.word) + 8);
                let count = self.interpreter.load(self.when, list.wrapping_sub(4), 4)?;
                let count = count.min(MAX_BASES as i128) as i64;
                (0..count)
                    .filter_map(|index| self.listed_base(list, index, part).transpose())
                    .collect()
            }
            _ => Err(DAMAGED.into()),
        }
    }

    /// The lowest byte of a base's second word has flags. The rest is its offset, or for a virtual
    /// base where the virtual table has that.
    fn listed_base(&mut self, list: u64, index: i64, part: u64) -> Evaluated<Option<(u64, u64)>> {
        const VIRTUAL: i64 = 1;
        const PUBLIC: i64 = 2;
        let flags = self.signed_at(list, 2 * index + 1)?;
        let mut offset = flags >> 8;
        if flags & VIRTUAL != 0 {
            let table = self.word_at(part, 0)?;
            offset = self.signed_at(table.wrapping_add_signed(offset), 0)?;
        }
        let base = (self.word_at(list, 2 * index)?, part.wrapping_add_signed(offset));
        Ok((flags & PUBLIC != 0).then_some(base))
    }

    fn name(&mut self, info: u64) -> Evaluated<Rc<[u8]>> {
        let start = Expr::integer(self.word_at(info, 1)?);
        let text = start.read_text(self.when, Expr::integer(u64::MAX), Encoding::Terminated);
        Ok(self.interpreter.evaluate(&text)?.text()?.into())
    }

    fn word_at(&mut self, start: u64, index: i64) -> Evaluated<u64> {
        let address = start.wrapping_add_signed(index * i64::from(self.word));
        Ok(self.interpreter.load(self.when, address, self.word)? as u64)
    }

    fn signed_at(&mut self, start: u64, index: i64) -> Evaluated<i64> {
        let spare = 64 - 8 * self.word.clamp(1, 8);
        Ok((self.word_at(start, index)? << spare).cast_signed() >> spare)
    }
}

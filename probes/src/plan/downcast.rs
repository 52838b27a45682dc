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

/// An object, or one of its bases.
struct Part {
    /// The address of its `type_info`.
    info: u64,
    address: u64,
    is_public: bool,
}

impl Downcast<'_, '_> {
    /// The address of the wanted part, or zero.
    pub fn run(mut self, object: u64, table: u64) -> Evaluated<u64> {
        let info = self.word_at(table, -1)?;
        if info == 0 {
            return Err("the object's real type is not recorded; build without -fno-rtti".into());
        }
        let whole = object.wrapping_add_signed(self.signed_at(table, -2)?);
        // Each part comes with the wanted one of which it is a public base, if any.
        let mut pending = vec![(Part { info, address: whole, is_public: true }, None)];
        let mut found = None;
        for _ in 0..MAX_BASES {
            let Some((part, holder)) = pending.pop() else { return Ok(found.unwrap_or(0)) };
            let name = self.name(part.info)?;
            // gcc marks the name of a class that is private to its unit.
            let is_wanted = name.strip_prefix(b"*").unwrap_or(&name) == self.class.as_bytes();
            let holder = is_wanted.then_some(part.address).or(holder);
            // A private base counts only for a pointer that leads into it.
            match holder.filter(|_| is_wanted && part.is_public || part.address == object) {
                Some(wanted) if *found.get_or_insert(wanted) != wanted => {
                    return Err("the object has several parts of that class".into());
                }
                Some(_) => {}
                None => {
                    pending.extend(self.bases(part.info, part.address)?.into_iter().map(|base| {
                        let holder = holder.filter(|_| base.is_public);
                        (Part { is_public: base.is_public && part.is_public, ..base }, holder)
                    }))
                }
            }
        }
        Err(DAMAGED.into())
    }

    /// The direct bases of the part at `part`.
    fn bases(&mut self, info: u64, part: u64) -> Evaluated<Vec<Part>> {
        let table = self.word_at(info, 0)?;
        let kind = self.word_at(table, -1)?;
        match &*self.name(kind)? {
            b"N10__cxxabiv117__class_type_infoE" => Ok(Vec::new()),
            b"N10__cxxabiv120__si_class_type_infoE" => {
                Ok(vec![Part { info: self.word_at(info, 2)?, address: part, is_public: true }])
            }
            // Four bytes of flags and four of a count, then two words for each base.
            b"N10__cxxabiv121__vmi_class_type_infoE" => {
                let list = info.wrapping_add(2 * u64::from(self.word) + 8);
                let count = self.interpreter.load(self.when, list.wrapping_sub(4), 4)?;
                let count = count.min(MAX_BASES as i128) as i64;
                (0..count).map(|index| self.listed_base(list, index, part)).collect()
            }
            _ => Err(DAMAGED.into()),
        }
    }

    /// The lowest byte of a base's second word has flags. The rest is its offset, or for a virtual
    /// base where the virtual table has that.
    fn listed_base(&mut self, list: u64, index: i64, part: u64) -> Evaluated<Part> {
        const VIRTUAL: i64 = 1;
        const PUBLIC: i64 = 2;
        let flags = self.signed_at(list, 2 * index + 1)?;
        let mut offset = flags >> 8;
        if flags & VIRTUAL != 0 {
            let table = self.word_at(part, 0)?;
            offset = self.signed_at(table.wrapping_add_signed(offset), 0)?;
        }
        let (info, address) = (self.word_at(list, 2 * index)?, part.wrapping_add_signed(offset));
        Ok(Part { info, address, is_public: flags & PUBLIC != 0 })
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

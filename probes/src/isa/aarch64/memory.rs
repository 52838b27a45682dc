//! The encodings of loads and stores.

use super::operation::{Access, Control, FIRST_VECTOR, Operation, Word};

pub fn decode(word: Word, pc: u64) -> Operation {
    let at = Access { base: Some(word.register_or_sp(5)), ..Access::default() };
    let decoded = match word.bits(24, 6) {
        0b00_1000 => Some(exclusive_or_ordered(word, at)),
        0b00_1100 | 0b00_1101 => Some(structures(word, at)),
        0b01_1000 | 0b01_1100 => Some(literal(word, pc)),
        0b01_1001 | 0b01_1101 if word.is(0x0020_0400, 0) && word.flag(11) == word.flag(26) => {
            Some(single(word, Access { offset: word.signed(12, 9), ..at }))
        }
        0b10_1000 | 0b10_1001 | 0b10_1100 | 0b10_1101 => Some(pair(word, at)),
        0b11_1001 | 0b11_1101 => {
            Some(single(word, Access { offset: (word.bits(10, 12) * size_of(word)).into(), ..at }))
        }
        0b11_1000 | 0b11_1100 => unscaled(word, at),
        _ => None,
    };
    // What is left deals with memory tags, or copies whole blocks and moves its three registers on.
    decoded.unwrap_or_else(|| {
        let changed = Operation::of(Control::System).writing(at.base);
        changed.writing(word.register(0)).writing(word.register(16))
    })
}

/// Whether it is a compare-and-swap of one register.
pub fn is_compare_and_swap(word: Word) -> bool {
    word.is(0x3fa0_7c00, 0x08a0_7c00)
}

/// A load or a store of the scalable extension, whose length only the processor knows.
pub fn scalable(word: Word) -> Operation {
    let (base, stores) = (word.register_or_sp(5), word.bits(29, 2) == 0b11);
    let index = Some((base, true));
    let access =
        Access { loads: !stores, stores, base: Some(base), index, size: 16, ..Access::default() };
    Operation { access: Some(access), ..Operation::default() }
        .writing(word.vector(0).filter(|_| !stores))
}

fn operation(access: Access) -> Operation {
    let addressing = Operation { access: Some(access), ..Operation::default() }
        .reading(access.base)
        .reading(access.index.map(|(index, _)| index))
        .writing(access.write_back.and(access.base));
    let transfer = if access.loads { Operation::writing } else { Operation::reading };
    access.registers.into_iter().fold(addressing, transfer)
}

fn transferred(word: Word, low: u32) -> Option<u8> {
    if word.flag(26) { word.vector(low) } else { word.register(low) }
}

/// How many bytes a load or store of one register moves.
fn size_of(word: Word) -> u32 {
    if word.flag(26) && word.flag(23) { 16 } else { 1 << word.bits(30, 2) }
}

fn single(word: Word, at: Access) -> Operation {
    let (size, is_signed) = (size_of(word), !word.flag(26) && word.flag(23));
    if is_signed && size == 8 {
        // A prefetch.
        return Operation::default().reading(at.base);
    }
    let (loads, registers) = (is_signed || word.flag(22), [transferred(word, 0), None]);
    operation(Access { loads, stores: !loads, size, is_signed, registers, ..at })
}

fn unscaled(word: Word, at: Access) -> Option<Operation> {
    let distance = word.signed(12, 9);
    Some(match (word.flag(21), word.bits(10, 2)) {
        (false, 0b01) => single(word, Access { write_back: Some(distance), ..at }),
        (false, 0b11) => {
            single(word, Access { offset: distance, write_back: Some(distance), ..at })
        }
        (false, _) => single(word, Access { offset: distance, ..at }),
        (true, 0b10) => {
            let is_scaled = word.flag(12) || word.bits(13, 3) != 0b011;
            single(word, Access { index: word.register(16).map(|it| (it, is_scaled)), ..at })
        }
        // `ldapr`.
        (true, 0b00) if word.bits(12, 4) == 0b1100 => {
            let registers = [word.register(0), None];
            operation(Access { loads: true, size: size_of(word), registers, ..at })
        }
        // An atomic update, which gives the old value.
        (true, 0b00) if word.bits(12, 4) <= 0b1000 && !word.flag(26) => {
            operation(Access { loads: true, stores: true, size: size_of(word), ..at })
                .reading(word.register(16))
                .writing(word.register(0))
        }
        (true, _) => return None,
    })
}

fn literal(word: Word, pc: u64) -> Operation {
    let size = match (word.flag(26), word.bits(30, 2)) {
        (false, 0b11) => return Operation::default(),
        (false, 0b10) => 4,
        (_, scale) => 4 << scale,
    };
    let (offset, registers) =
        (word.relative(pc, 5, 19).cast_signed(), [transferred(word, 0), None]);
    operation(Access { loads: true, offset, size, registers, ..Access::default() })
}

fn pair(word: Word, at: Access) -> Operation {
    let loads = word.flag(22);
    let (size, scale) = match (word.flag(26), word.bits(30, 2)) {
        (false, 0b01) if loads => (4, 4),
        // `stgp`, which also sets a memory tag.
        (false, 0b01) => (8, 16),
        (false, 0b10..) => (8, 8),
        (_, scale) => (4 << scale, 4_i64 << scale),
    };
    let distance = word.signed(15, 7) * scale;
    operation(Access {
        loads,
        stores: !loads,
        offset: if word.bits(23, 2) == 0b01 { 0 } else { distance },
        size,
        is_pair: true,
        registers: [transferred(word, 0), transferred(word, 10)],
        write_back: word.flag(23).then_some(distance),
        ..at
    })
}

fn exclusive_or_ordered(word: Word, at: Access) -> Operation {
    let (is_exclusive, loads, is_pair) = (!word.flag(23), word.flag(22), word.flag(21));
    let size = if is_pair && is_exclusive { 4 << word.bits(30, 1) } else { 1 << word.bits(30, 2) };
    let other = word.register(16);
    if is_pair && !(is_exclusive && word.flag(31)) {
        // A compare-and-swap, of one register or of two.
        let second = other.filter(|_| is_exclusive).map(|first| first + 1).filter(|&it| it < 31);
        return operation(Access { loads: true, stores: true, size, is_pair: is_exclusive, ..at })
            .reading(word.register(0))
            .reading(other)
            .writing(other)
            .writing(second);
    }
    let registers = [word.register(0), word.register(10).filter(|_| is_pair)];
    operation(Access { loads, stores: !loads, size, is_pair, registers, is_exclusive, ..at })
        .writing(other.filter(|_| is_exclusive && !loads))
}

/// `ld1` to `ld4` and `st1` to `st4`, of whole vector registers or of one lane of each.
fn structures(word: Word, at: Access) -> Operation {
    let (count, each) = match (word.flag(24), word.bits(12, 4)) {
        (false, kind) => (
            [4, 4, 4, 4, 3, 3, 3, 1, 2, 2, 2].get(kind as usize).map_or(1, |it| *it),
            8 << word.bits(30, 1),
        ),
        (true, kind) => {
            let scale = match kind >> 2 {
                3 => word.bits(10, 2),
                2 => 2 + word.bits(10, 1),
                scale => scale,
            };
            ((word.bits(13, 1) << 1 | word.bits(21, 1)) + 1, 1 << scale)
        }
    };
    let (loads, size) = (word.flag(22), count * each);
    let write_back = (word.flag(23) && word.register(16).is_none()).then_some(size.into());
    let addressing = operation(Access { loads, stores: !loads, size, write_back, ..at })
        .writing(at.base.filter(|_| word.flag(23)));
    let vectors = (0..count).map(|next| Some(FIRST_VECTOR + ((word.bits(0, 5) + next) % 32) as u8));
    vectors.fold(addressing, if loads { Operation::writing } else { Operation::reading })
}

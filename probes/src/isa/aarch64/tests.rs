use super::*;
use crate::isa::Sum;
use crate::machine::FrameRule;

/// Instructions that start at address 0.
struct Words(Vec<u8>);

impl Words {
    fn of(words: &[u32]) -> Self {
        Self(words.iter().flat_map(|word| word.to_le_bytes()).collect())
    }

    fn code(&self) -> impl FnMut(u64, &mut [u8]) -> bool {
        |at, buffer| {
            buffer
                .iter_mut()
                .zip(at as usize..)
                .for_each(|(it, at)| *it = *self.0.get(at).unwrap_or(&0));
            true
        }
    }
}

impl Image for Words {
    fn bytes_from(&self, address: FileAddress) -> Option<&[u8]> {
        self.0.get(address.0 as usize..)
    }

    fn pointer_at(&self, _: FileAddress) -> Option<FileAddress> {
        None
    }

    fn data_in_code(&self, _: Range<FileAddress>) -> Vec<Range<FileAddress>> {
        Vec::new()
    }

    fn frame_rule(&self, _: FileAddress) -> Option<FrameRule> {
        None
    }

    fn is_in_function(&self, _: FileAddress) -> bool {
        false
    }
}

fn first(bytes: u64) -> Range<FileAddress> {
    FileAddress(0)..FileAddress(bytes)
}

#[test]
fn a_jump_table_of_signed_bytes_is_read() {
    let code = Words::of(&[
        0x1000_0102, // adr x2, 4f
        0x3860_4842, // ldrb w2, [x2, w0, uxtw]
        0x1400_0002, // b 2f
        0xd65f_03c0, // 1: ret
        0x1000_0060, // 2: adr x0, 3f
        0x8b22_8802, // add x2, x0, w2, sxtb #2
        0xd61f_0040, // br x2
        0xd65f_03c0, // 3: ret
        0x6400_fc00, // 4: .byte 0, -4, 0, 100
    ]);
    let instructions = Aarch64.decode(&code, &[first(32)]).unwrap();
    assert_eq!(instructions[6].flow, Flow::Table(vec![FileAddress(12), FileAddress(28)]));
}

#[test]
fn a_jump_to_a_veneer_is_the_instruction_there() {
    let code = Words::of(&[
        0x1400_0002, // b 2f
        0xd65f_03c0, // 1: ret
        0xf900_0020, // 2: str x0, [x1]
        0x17ff_fffe, // b 1b
    ]);
    let moved = &Aarch64.decode(&code, &[first(8)]).unwrap()[0];
    assert_eq!((&moved.flow, moved.effect), (&Flow::Next, Effect::Memory));
}

#[test]
fn the_base_of_a_pair_changes_last() {
    let code = Words::of(&[
        0xa940_0400, // ldp x0, x1, [x0]
    ]);
    let (x0, x1) = (Register(0), Register(1));
    assert_eq!(
        Aarch64.moves(&code, FileAddress(0)).unwrap(),
        [Move::Use(x0), Move::Load(x1, Sum::of(x0, 8)), Move::Load(x0, Sum::of(x0, 0))]
    );
}

#[test]
fn an_epilogue_that_is_not_described_is_followed() {
    let code = Words::of(&[
        0xd100_c3ff, // sub sp, sp, #48
        0xa902_7bfd, // stp x29, x30, [sp, #32]
        0x9100_83fd, // add x29, sp, #32
        0xd63f_0020, // blr x1
        0xa942_7bfd, // ldp x29, x30, [sp, #32]
        0x9100_c3ff, // add sp, sp, #48
        0xd61f_0000, // br x0
    ]);
    let rule = |register, offset| FrameRule { register: Register(register), offset, load: None };
    let described = |at: FileAddress| if at.0 < 12 { rule(31, 0) } else { rule(29, 16) };
    let frames = Frames::follow(&code, first(28), |at| Some(described(at))).unwrap();
    let found =
        [0, 4, 12, 20, 24].map(FileAddress).map(|at| frames.rule(at, described(at)).unwrap());
    assert_eq!(found, [rule(31, 0), rule(31, 48), rule(29, 16), rule(31, 48), rule(31, 0)]);
}

#[test]
fn an_atomic_update_takes_no_breakpoint_and_is_repeated_whole() {
    let code = Words::of(&[
        0x5280_0023, // mov w3, #1
        0x885f_fc02, // 1: ldaxr w2, [x0]
        0x6b01_005f, // cmp w2, w1
        0x5400_0061, // b.ne 2f
        0x8804_fc03, // stlxr w4, w3, [x0]
        0x35ff_ff84, // cbnz w4, 1b
        0xd65f_03c0, // 2: ret
    ]);
    let is_refused = |at| Aarch64.obstacle_to_breakpoint(&mut code.code(), at).is_some();
    assert_eq!(
        [0, 4, 8, 12, 16, 20, 24].map(is_refused),
        [false, true, true, true, true, false, false]
    );
    let repeat = Passage::Repeat { start: 4, exits: vec![20, 24], status: Register(4) };
    assert_eq!(Aarch64.way_past_store(&mut code.code(), 16), Some(repeat));

    let overwrites_its_operand = Words::of(&[
        0x885f_7c02, // ldxr w2, [x0]
        0x0b02_0021, // add w1, w1, w2
        0x8804_7c01, // stxr w4, w1, [x0]
    ]);
    assert_eq!(Aarch64.way_past_store(&mut overwrites_its_operand.code(), 8), None);
}

#[test]
fn no_word_makes_the_decoder_panic() {
    // The multiplier is odd, so the words differ in all their fields.
    for word in (0..100_000_u32).map(|count| count.wrapping_mul(0x9e37_79b1)) {
        let operation = decode::decode(Word(word), u64::MAX - 3);
        assert!(
            members(operation.writes).all(|it| it <= SP || (64..96).contains(&it)),
            "{word:#x}"
        );
        data::moves(&operation);
    }
}

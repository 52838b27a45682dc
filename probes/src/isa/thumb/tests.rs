//! The code in these tests was assembled by GNU as, to the address 0x1000.

use super::*;
use crate::isa::{Condition, Guard};

const START: u64 = 0x1000;

/// A file without call frame information, and without marks on its data.
struct Bare(Vec<u8>);

impl Image for Bare {
    fn bytes_from(&self, address: FileAddress) -> Option<&[u8]> {
        self.0.get(usize::try_from(address.0.checked_sub(START)?).ok()?..)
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
}

fn decoded(halfwords: &[u16]) -> (Bare, Result<Vec<Instruction>, DecodeError>) {
    let image = Bare(halfwords.iter().flat_map(|half| half.to_le_bytes()).collect());
    let range = FileAddress(START)..FileAddress(START + image.0.len() as u64);
    let function = Thumb.decode(&image, &[range]);
    (image, function)
}

fn flows(halfwords: &[u16]) -> Vec<Flow> {
    decoded(halfwords).1.unwrap().into_iter().map(|instruction| instruction.flow).collect()
}

/// Each instruction's frame, as a register and an offset.
fn frames(halfwords: &[u16]) -> Vec<(u16, i64)> {
    let (image, function) = decoded(halfwords);
    let function = function.unwrap();
    let rules =
        (0..function.len()).map(|index| Thumb.frame_rule(&image, &function, index).unwrap());
    rules.map(|rule| (rule.register.0, rule.offset)).collect()
}

fn table(offsets: &[u64]) -> Flow {
    Flow::Table(offsets.iter().map(|offset| FileAddress(START + offset)).collect())
}

#[test]
fn a_literal_is_not_taken_for_code() {
    // ldr r3, =0x2001; blx r3; bx lr; nop; .word 0x2001
    let call = Flow::Call(Destination::Direct(FileAddress(0x2000)));
    let expected = [Flow::Next, call, Flow::Return, Flow::Next];
    assert_eq!(flows(&[0x4b01, 0x4798, 0x4770, 0xbf00, 0x2001, 0x0000]), expected);
}

#[test]
fn tables_of_distances_are_read() {
    // tbb [pc, r0]; .byte 2, 3, 2, 0; bx lr; pop {pc}
    let expected = [table(&[8, 10]), Flow::Return, Flow::Return];
    assert_eq!(flows(&[0xe8df, 0xf000, 0x0302, 0x0002, 0x4770, 0xbd00]), expected);
    // tbh [pc, r0, lsl 1]; .short 3, 2; bx lr; pop {pc}
    assert_eq!(flows(&[0xe8df, 0xf010, 3, 2, 0x4770, 0xbd00]), expected);
    // add r2, pc; ldrb r2, [r2, 4]; lsls r2, 1; add pc, r2; .byte 0, 1; bx lr; bx lr
    assert_eq!(
        flows(&[0x447a, 0x7912, 0x0052, 0x4497, 0x0100, 0x4770, 0x4770])[3],
        table(&[10, 12])
    );
}

#[test]
fn tables_of_addresses_are_read() {
    // adr r2, table; ldr pc, [r2, r3, lsl 2]; nop; table: .word 0x1013, 0x1011; bx lr; bx lr
    let code = [0xa201, 0xf852, 0xf023, 0xbf00, 0x1013, 0, 0x1011, 0, 0x4770, 0x4770];
    assert_eq!(
        flows(&code),
        [Flow::Next, table(&[16, 18]), Flow::Next, Flow::Return, Flow::Return]
    );
}

#[test]
fn an_it_block_guards_its_instructions() {
    // ite lt; movlt r0, 3; popge {r4, pc}; bx lr
    let function = decoded(&[0xbfb4, 0x2003, 0xbd10, 0x4770]).1.unwrap();
    let less = |negated| {
        Some(Guard::Flags { condition: Condition::Less, negated, bits: [29, 30, 31, 28] })
    };
    let guards: Vec<_> = function.iter().map(|instruction| instruction.guard).collect();
    assert_eq!(guards, [None, less(false), less(true), None]);
}

#[test]
fn the_frame_is_followed_through_an_epilogue() {
    // push {r0-r3}; push {r7, lr}; sub sp, 8; add r7, sp, 0; sub sp, r0; mov sp, r7; add sp, 8;
    // pop {r7}; pop {r3}; add sp, 16; bx r3
    let code = [
        0xb40f, 0xb580, 0xb082, 0xaf00, 0xebad, 0x0d00, 0x46bd, 0xb002, 0xbc80, 0xbc08, 0xb004,
        0x4718,
    ];
    let offsets = [0, 16, 24, 32, 32, 32, 32, 24, 20, 16, 0];
    let registers = [13, 13, 13, 13, 13, 7, 13, 13, 13, 13, 13];
    assert_eq!(frames(&code), registers.into_iter().zip(offsets).collect::<Vec<_>>());
    assert_eq!(flows(&code).last(), Some(&Flow::Return));
}

#[test]
fn a_conditional_return_leaves_the_frame_of_the_other_path() {
    // push {r4, lr}; sub sp, 8; itt eq; addeq sp, 8; popeq {r4, pc}; add sp, 8; pop {r4, pc}
    let offsets = [0, 8, 16, 16, 8, 16, 8].map(|offset| (13, offset));
    assert_eq!(frames(&[0xb510, 0xb082, 0xbf04, 0xb002, 0xbd10, 0xb002, 0xbd10]), offsets);
}

#[test]
fn code_after_a_call_that_never_returns_keeps_its_own_frame() {
    // cbz r0, out; push {r7, lr}; bl elsewhere; out: movs r0, 0; bx lr
    assert_eq!(frames(&[0xb110, 0xb580, 0xf001, 0xf800, 0x2000, 0x4770])[3], (13, 0));
}

#[test]
fn no_bytes_make_it_panic() {
    let mut state = 1u32;
    for _ in 0..300 {
        let halfwords = [(); 24].map(|()| {
            state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            (state >> 16) as u16
        });
        if let (image, Ok(function)) = decoded(&halfwords) {
            assert!(function.is_sorted_by_key(|instruction| instruction.address));
            Thumb.frame_rule(&image, &function, function.len() / 2);
        }
    }
}

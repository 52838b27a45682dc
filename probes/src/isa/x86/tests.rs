use super::*;
use crate::address::Address;
use crate::isa::{Destination, Effect, Flow};
use crate::machine::{FrameRule, Machine, ReadError, Register};

/// Bytes that start at address 0.
struct Bytes(Vec<u8>);

impl Image for Bytes {
    fn bytes_from(&self, address: FileAddress) -> Option<&[u8]> {
        self.0.get(address.0 as usize..)
    }

    fn pointer_at(&self, address: FileAddress) -> Option<FileAddress> {
        Some(FileAddress(u64::from_le_bytes(*self.bytes_from(address)?.first_chunk()?)))
    }

    fn data_in_code(&self, _: Range<FileAddress>) -> Vec<Range<FileAddress>> {
        Vec::new()
    }

    fn frame_rule(&self, _: FileAddress) -> Option<FrameRule> {
        None
    }
}

fn decode(code: &[&[u8]], data: &[u8]) -> Result<Vec<Instruction>, DecodeError> {
    let code = code.concat();
    let range = FileAddress(0)..FileAddress(code.len() as u64);
    X86_64.decode(&Bytes([&code, data].concat()), &[range])
}

#[test]
fn a_relative_table_ends_at_the_first_entry_outside_the_function() {
    let code: [&[u8]; 6] = [
        &[0x48, 0x8d, 0x0d, 11, 0, 0, 0], // lea rcx, [table]
        &[0x48, 0x63, 0x04, 0x81],        // movsxd rax, [rcx + rax * 4]
        &[0x48, 0x01, 0xc8],              // add rax, rcx
        &[0xff, 0xe0],                    // jmp rax
        &[0xc3],
        &[0xc3],
    ];
    let table = [-2_i32, 0, -1, 500, -18].map(i32::to_le_bytes).concat();
    assert_eq!(
        decode(&code, &table).unwrap()[3].flow,
        Flow::Table(vec![FileAddress(16), FileAddress(17)])
    );
}

#[test]
fn a_call_through_a_register_names_its_slot_until_the_register_is_overwritten() {
    let load: &[u8] = &[0x48, 0x8b, 0x05, 0x10, 0, 0, 0]; // mov rax, [rip + 16]
    let call: &[u8] = &[0xff, 0xd0];
    let function = decode(&[load, call, call], &[]).unwrap();
    assert_eq!(function[1].flow, Flow::Call(Destination::Slot(FileAddress(23))));
    assert_eq!(function[2].flow, Flow::Call(Destination::Unknown));
}

#[test]
fn effects_tell_stores_from_loads() {
    let code: [&[u8]; 6] = [
        &[0x90],             // nop
        &[0x85, 0x07],       // test [rdi], eax
        &[0x0f, 0x11, 0x07], // movups [rdi], xmm0
        &[0x89, 0x45, 0xfc], // mov [rbp - 4], eax
        &[0x8b, 0x07],       // mov eax, [rdi]
        &[0xc9],             // leave
    ];
    let effects: Vec<_> =
        decode(&code, &[]).unwrap().iter().map(|instruction| instruction.effect).collect();
    use Effect::*;
    assert_eq!(effects, [Nothing, Registers, Memory, Frame, Registers, Teardown]);
}

#[test]
fn a_truncated_instruction_is_an_error() {
    assert_eq!(decode(&[&[0x90, 0x48, 0x8b]], &[]), Err(DecodeError(FileAddress(1))));
}

#[test]
fn guards_agree_with_the_comparison_that_set_the_flags() {
    struct Flags(u128);
    impl Machine for Flags {
        fn register(&mut self, _: Register) -> Result<u128, ReadError> {
            Ok(self.0)
        }

        fn read(&mut self, address: Address, _: &mut [u8]) -> Result<(), ReadError> {
            Err(ReadError::Memory(address))
        }
    }
    for (a, b) in [(0_i8, 0_i8), (1, 2), (2, 1), (-1, 1), (1, -1), (-128, 1), (127, -1)] {
        let (difference, overflow) = a.overflowing_sub(b);
        let (below, parity) = ((a as u8) < b as u8, difference.count_ones() % 2 == 0);
        let set = [(below, 0), (parity, 2), (a == b, 6), (difference < 0, 7), (overflow, 11)];
        let mut flags = Flags(set.iter().map(|&(set, bit)| u128::from(set) << bit).sum());
        // In opcode order; each odd opcode negates the one before it.
        let tests =
            [overflow, below, a == b, below || a == b, difference < 0, parity, a < b, a <= b];
        for opcode in 0..16 {
            let guard = decode(&[&[0x70 + opcode, 0]], &[]).unwrap()[0].guard.unwrap();
            assert_eq!(
                guard.holds(&mut flags),
                Ok(tests[usize::from(opcode / 2)] != (opcode % 2 == 1))
            );
        }
    }
}

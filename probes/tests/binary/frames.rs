//! Unwinding.

use reqprobe_probes::address::{Address, FileAddress, LoadBias};
use reqprobe_probes::binary::{Binary, LookupError, PROCESS_STACK_POINTER, StackFrame, backtrace};
use reqprobe_probes::machine::{Machine, ReadError, Register};

use crate::support::Workshop;
use harness::installed;

pub struct Snapshot {
    pub registers: Vec<(Register, u64)>,
    pub stack_start: u64,
    pub stack: Vec<u8>,
}

impl Machine for Snapshot {
    fn register(&mut self, register: Register) -> Result<u128, ReadError> {
        self.registers
            .iter()
            .find(|it| it.0 == register)
            .map(|it| it.1.into())
            .ok_or(ReadError::Register(register))
    }

    fn read(&mut self, address: Address, buffer: &mut [u8]) -> Result<(), ReadError> {
        let bytes = self
            .stack
            .get(address.0.wrapping_sub(self.stack_start) as usize..)
            .and_then(|rest| rest.get(..buffer.len()));
        bytes.map(|bytes| buffer.copy_from_slice(bytes)).ok_or(ReadError::Memory(address))
    }
}

impl Snapshot {
    pub fn backtrace(&mut self, binary: &Binary) -> Vec<StackFrame> {
        backtrace(self, &|_| Some((binary, LoadBias(0))), 30)
    }
}

#[test]
fn a_backtrace_crosses_a_signal_an_inlined_copy_and_a_realigned_frame() {
    for compiler in ["gcc", "gcc -O2", "gcc -fno-asynchronous-unwind-tables", "clang -O2"] {
        if !installed(compiler) {
            continue;
        }
        let shop = Workshop::new();
        let binary = shop.build(&format!("{compiler} -g -static dump.c"));
        let dump = shop.run("./program");
        let [pc, sp, bp] =
            [0, 8, 16].map(|at| u64::from_le_bytes(dump[at..at + 8].try_into().unwrap()));
        let registers = vec![(Register::PC, pc), (Register(7), sp), (Register(6), bp)];
        let frames =
            Snapshot { registers, stack_start: sp, stack: dump[24..].to_vec() }.backtrace(&binary);
        let own = frames.iter().filter_map(|frame| {
            Some((
                frame.function.as_deref()?,
                frame.location.as_ref().filter(|it| it.file.ends_with("dump.c"))?.line,
                frame.inlined,
            ))
        });
        assert_eq!(
            own.collect::<Vec<_>>(),
            [
                ("dump", 11, false),
                ("interrupt", 18, true),
                ("realigned", 23, false),
                ("main", 30, false)
            ]
        );
        assert_eq!(frames.last().unwrap().function.as_deref(), Some("_start"));
        if compiler == "gcc" {
            let call = frames.iter().find(|frame| frame.inlined).unwrap().address;
            assert_eq!(binary.frame_rule(FileAddress(call.0)).unwrap().load, Some(8));
        }
    }
}

#[test]
fn firmware_at_address_zero_unwinds_through_an_exception() {
    if !installed("arm-none-eabi-gcc") {
        return;
    }
    let shop = Workshop::new();
    let binary = shop.build("arm-none-eabi-gcc -g -mcpu=cortex-m3 -nostdlib -ffunction-sections -Wl,--gc-sections,-Ttext=0 firmware.c");
    let handler = binary.find_functions("tick_handler", None).unwrap().remove(0);
    assert_eq!(handler.entry, FileAddress(0));
    assert!(!binary.die(handler.die).unwrap().is_optimised() && !binary.hard_float());
    assert!(matches!(binary.find_functions("discarded", None), Err(LookupError::NoCode { .. })));
    assert!(binary.line_rows(handler.ranges[0].clone()).iter().all(|row| row.line == 3));
    let pool = binary.data_in_code(handler.ranges[0].clone()).remove(0);
    assert_eq!(binary.pointer_at(pool.start), Some(binary.symbol("ticks").unwrap().address));

    let stack = [0, 0, 0, 0, 0, u32::MAX, binary.entry().0 as u32, 0]
        .iter()
        .flat_map(|word| word.to_le_bytes())
        .collect::<Vec<_>>();
    for (exc_return, sp) in [(0xffff_fff9, 0x2000_0000), (0xffff_fffd, 0x2000_1000)] {
        let registers = vec![
            (Register::PC, 0),
            (Register(13), sp),
            (Register(14), exc_return),
            (PROCESS_STACK_POINTER, 0x2000_0000),
        ];
        let frames = Snapshot { registers, stack_start: 0x2000_0000, stack: stack.clone() }
            .backtrace(&binary);
        assert_eq!(
            frames.into_iter().filter_map(|frame| frame.function).collect::<Vec<_>>(),
            ["tick_handler", "_start"]
        );
    }
}

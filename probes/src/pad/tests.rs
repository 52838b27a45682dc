//! Runs compiled plans in this very process, against the interpreter.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use memmap2::MmapMut;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use super::assembler::{Assembler, Operand, RAX, RCX, RDX, TEMPORARIES};
use super::expression::{Compiler, GIVE_UP};
use crate::address::{Address, LoadBias};
use crate::machine::{Machine, ReadError, Register};
use crate::plan::{
    BinaryOp, Context, Encoding, EntryState, Expr, FloatFormat, Interpreter, Local, Op,
};
use crate::plan::{Scalar, UnaryOp, Walk, When};

/// Holds the address of the words, as the first argument of a call.
const RDI: Register = Register(5);
const WORDS: usize = 8;

/// Aligned, since the interpreter reads text in blocks.
#[repr(align(64))]
struct Words([u64; WORDS]);

impl Machine for Words {
    fn register(&mut self, _: Register) -> Result<u128, ReadError> {
        Ok(self.0.as_ptr() as u128)
    }

    fn read(&mut self, address: Address, buffer: &mut [u8]) -> Result<(), ReadError> {
        let (start, bytes) = (address.0 - self.0.as_ptr() as u64, self.0.map(u64::to_le_bytes));
        buffer.copy_from_slice(&bytes.as_flattened()[start as usize..][..buffer.len()]);
        Ok(())
    }
}

impl Context for Words {
    fn bias(&self) -> LoadBias {
        LoadBias(0)
    }
    fn call(
        &mut self,
        _: Address,
        _: &[(Register, u128)],
        _: &[Register],
    ) -> Result<Vec<u128>, String> {
        Err("no calls".into())
    }
}

#[repr(C)]
struct Answer {
    bits: u64,
    gave_up: u64,
}

/// What the compiled plan yields, unless it does not compile or gives up.
fn run(plan: &Expr, words: &Words) -> Option<Scalar> {
    const RETURN: u8 = 0xc3;
    let mut compiler = Compiler::new(0);
    let class = compiler.value(plan).ok()?;
    // A function whose first instructions are those for giving up, which a short jump leads to.
    let mut out = Assembler::default();
    out.constant(RDX, 1);
    out.bytes(&[RETURN]);
    let entry = out.code.len();
    out.constant(RCX, u64::MAX);
    out.load(RAX, Operand::Register(RCX));
    out.bytes(&[0xeb, GIVE_UP.unsigned_abs() as u8]);
    let back = -(out.here() + 2);
    out.bytes(&[0xeb, back as u8]);
    out.bytes(&[0xcc; GIVE_UP.unsigned_abs() as usize - 2]);
    out.bytes(&compiler.out.code);
    out.constant(RDX, 0);
    out.bytes(&[RETURN]);
    let mut memory = MmapMut::map_anon(out.code.len()).unwrap();
    memory.copy_from_slice(&out.code);
    let memory = memory.make_exec().unwrap();
    let mut area = [0u64; 1 + TEMPORARIES as usize];
    const ARCH_SET_GS: i32 = 0x1001;
    // SAFETY: the code follows the C convention. It reads only the words, and writes only the area,
    // which it finds through `gs`. Nothing else in this thread uses that register.
    let answer = unsafe {
        nix::libc::syscall(nix::libc::SYS_arch_prctl, ARCH_SET_GS, area.as_mut_ptr());
        let function: extern "C" fn(*const u64) -> Answer =
            std::mem::transmute(memory.as_ptr().add(entry));
        function(words.0.as_ptr())
    };
    (answer.gave_up == 0).then(|| class.scalar(answer.bits))
}

fn word() -> impl Strategy<Value = u64> {
    let floats = [0.0, -0.0, 1.5, -3.0, f64::NAN, f64::INFINITY, 1e300, 5e-324, 9.3e18, -9.3e18];
    let edges = [u64::MAX, 1 << 63, (1 << 63) - 1, 1 << 32, (1 << 53) + 1, 0x7fc0_0000, 63, 64];
    prop_oneof![
        4 => (-4i64..9).prop_map(i64::cast_unsigned),
        2 => prop::sample::select(edges.to_vec()),
        2 => prop::sample::select(floats.map(f64::to_bits).to_vec()),
        1 => any::<u64>(),
    ]
}

fn element(index: Expr, size: u8, signed: bool) -> Expr {
    let index = index.within(Expr::integer(WORDS as u64));
    Expr::register(When::Now, RDI).indexed(index, 8).load(When::Now, size, signed)
}

/// A question about some of the words' bytes, which are often those of the literal.
fn on_text() -> impl Strategy<Value = Expr> {
    use BinaryOp::*;
    let encoding = prop::sample::select(vec![Encoding::Counted, Encoding::Terminated]);
    let text = (0..8 * WORDS as u64 - 4, -1..5, encoding).prop_map(|(offset, length, encoding)| {
        let address = Expr::register(When::Now, RDI).indexed(Expr::integer(offset), 1);
        address.read_text(When::Now, Expr::integer(length), encoding)
    });
    let literal = prop::collection::vec(prop::sample::select(vec![0, 0xff, 1]), 0..3);
    let op = prop::option::of(prop::sample::select(vec![Equal, NotEqual, StartsWith, EndsWith]));
    (text, op, literal).prop_map(|(text, op, literal)| match op {
        Some(op) => text.binary(op, Expr::text(literal)),
        None => text.unary(UnaryOp::Length),
    })
}

fn plan() -> impl Strategy<Value = Expr> {
    use {BinaryOp::*, UnaryOp::*};
    let (index, size) = (0..WORDS as u64, prop::sample::select(vec![1u8, 2, 4, 8]));
    let leaf = prop_oneof![
        8 => (index.clone(), size, any::<bool>())
            .prop_map(|(index, size, signed)| element(Expr::integer(index), size, signed)),
        2 => index.prop_map(|index| {
            element(Expr::integer(index), 8, false).unary(FromBits(FloatFormat::Double))
        }),
        2 => word().prop_map(|bits| Expr::integer(bits.cast_signed())),
        1 => word().prop_map(Expr::integer),
        1 => word().prop_map(|bits| Expr::float(f64::from_bits(bits))),
        1 => Just(Expr::unknown("it is")),
        3 => on_text(),
    ];
    leaf.prop_recursive(3, 12, 3, |inner| {
        let unary = vec![Not, Negate, Abs, FromBits(FloatFormat::Single), ToSingle, ToDouble, Truncate];
        let binary = vec![
            Add, Subtract, Multiply, Divide, Remainder, BitAnd, BitOr, BitXor, ShiftLeft,
            ShiftRight, Min, Max, Equal, NotEqual, Less, LessOrEqual,
        ];
        let pair = || (inner.clone(), inner.clone());
        prop_oneof![
            12 => (prop::sample::select(binary), pair()).prop_map(|(op, (a, b))| a.binary(op, b)),
            4 => (prop::sample::select(unary), inner.clone()).prop_map(|(op, a)| a.unary(op)),
            2 => (inner.clone(), 0u8..40, 1u8..=64, any::<bool>())
                .prop_map(|(a, shift, width, signed)| a.bits(shift.min(64 - width), width, signed)),
            1 => pair().prop_map(|(a, b)| Expr::new(Op::And(a, b))),
            1 => pair().prop_map(|(a, b)| Expr::new(Op::Or(a, b))),
            1 => (inner.clone(), pair()).prop_map(|(test, (a, b))| test.select(a, b)),
            1 => pair().prop_map(|(a, b)| a.within(b)),
            1 => inner.clone().prop_map(|a| element(a.non_null("null"), 8, true)),
            1 => pair().prop_map(|(a, b)| {
                let local = Local::fresh();
                b.binary(Subtract, Expr::local(local)).given(local, a)
            }),
            1 => (inner.clone(), pair()).prop_map(|(limit, (start, count))| {
                let entry = [Local::fresh(), Local::fresh()];
                let sum = Expr::local(entry[0]).binary(Add, element(Expr::local(entry[1]), 1, true));
                Expr::exists(Walk::range(start, count), entry, limit.binary(Less, sum))
            }),
        ]
    })
}

#[test]
fn a_compiled_plan_gives_what_the_interpreter_gives_or_gives_up() {
    const CASES: u32 = 3_000;
    let config = Config { cases: CASES, failure_persistence: None, ..Config::default() };
    let random = TestRng::deterministic_rng(RngAlgorithm::default());
    let answered = std::cell::Cell::new(0);
    let inputs = (plan(), prop::array::uniform8(word()));
    let outcome = TestRunner::new_with_rng(config, random).run(&inputs, |(plan, words)| {
        let mut words = Words(words);
        let Some(compiled) = run(&plan, &words) else { return Ok(()) };
        answered.set(answered.get() + 1);
        match (compiled, Interpreter::new(&mut words, &[], &EntryState::default()).evaluate(&plan))
        {
            (Scalar::Float(ours), Ok(Scalar::Float(theirs))) => prop_assert!(
                ours.to_bits() == theirs.to_bits() || ours.is_nan() && theirs.is_nan(),
                "{ours} is not {theirs}"
            ),
            (ours, theirs) => prop_assert_eq!(Ok(ours), theirs),
        }
        Ok(())
    });
    outcome.unwrap();
    assert!(answered.get() > CASES / 3, "only {} plans gave an answer", answered.get());
}

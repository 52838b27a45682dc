use proptest::prelude::*;

use super::*;

const BASE: u64 = 0x1000;

/// A target with one mapping at `BASE`, whose one function doubles its argument.
#[derive(Default)]
struct Fake {
    memory: Vec<u8>,
    calls: usize,
}

impl Fake {
    fn with_words(words: &[u64]) -> Self {
        Self { memory: words.iter().flat_map(|word| word.to_le_bytes()).collect(), calls: 0 }
    }

    fn run(&mut self, plan: &Expr) -> Evaluated {
        Interpreter::new(self, &[], &EntryState::default()).evaluate(plan)
    }
}

impl Machine for Fake {
    fn register(&mut self, register: Register) -> Result<u128, ReadError> {
        Err(ReadError::Register(register))
    }

    fn read(&mut self, address: Address, buffer: &mut [u8]) -> Result<(), ReadError> {
        let start = address.0.checked_sub(BASE).ok_or(ReadError::Memory(address))? as usize;
        let bytes =
            self.memory.get(start..start + buffer.len()).ok_or(ReadError::Memory(address))?;
        buffer.copy_from_slice(bytes);
        Ok(())
    }
}

impl Context for Fake {
    fn bias(&self) -> LoadBias {
        LoadBias(0)
    }
    fn call(
        &mut self,
        _: Address,
        set: &[(Register, u128)],
        _: &[Register],
    ) -> Result<Vec<u128>, String> {
        self.calls += 1;
        Ok(vec![set[0].1 * 2])
    }
}

fn word(when: When, index: Expr) -> Expr {
    Expr::integer(BASE).indexed(index, 8).load(when, 8, false)
}

fn count_entries(fake: &mut Fake, shape: Shape, count: u64) -> Evaluated<usize> {
    let (start, extent, count) = (Expr::integer(BASE), Expr::integer(0), Expr::integer(count));
    let walk = Walk { shape, when: When::Now, pointer_size: 8, start, extent, count };
    Ok(Interpreter::new(fake, &[], &EntryState::default()).entries(&walk, usize::MAX)?.len())
}

#[test]
fn logic_is_three_valued_in_either_order() {
    let mut fake = Fake::with_words(&[0, 1]);
    let values = [Some(false), Some(true), None];
    let read = |index: usize| word(When::Now, Expr::integer(index as u64));
    for (i, left) in values.into_iter().enumerate() {
        for (j, right) in values.into_iter().enumerate() {
            let expect = |decisive| match (left, right) {
                _ if left == Some(decisive) || right == Some(decisive) => Some(decisive.into()),
                (Some(_), Some(_)) => Some(Scalar::from(!decisive)),
                _ => None,
            };
            assert_eq!(fake.run(&read(i).and(read(j))).ok(), expect(false));
            assert_eq!(fake.run(&read(i).or(read(j))).ok(), expect(true));
        }
    }
}

#[test]
fn integers_compare_exactly_with_floats() {
    let (odd, even) = (Expr::integer((1i64 << 53) + 1), Expr::float(2f64.powi(53)));
    assert_eq!(odd.clone().equals(even.clone()).as_integer(), Some(0));
    assert_eq!(even.binary(BinaryOp::Less, odd).as_integer(), Some(1));
}

#[test]
fn what_has_no_exact_result_is_unknown() {
    let of = |left: i128, op, right: i128| {
        Expr::integer(left).binary(op, Expr::integer(right)).constant()
    };
    assert!(matches!(of(i128::MAX, BinaryOp::Add, 1), Some(Err(_))));
    assert!(matches!(of(1, BinaryOp::ShiftLeft, 127), Some(Err(_))));
    assert!(matches!(of(-1, BinaryOp::ShiftLeft, 128), Some(Err(_))));
    assert!(matches!(of(1, BinaryOp::Remainder, 0), Some(Err(_))));
    assert!(matches!(Expr::integer(-1).bits(0, 128, false).constant(), Some(Err(_))));
}

#[test]
fn cyclic_and_short_containers_are_unknown() {
    let (chain, tree) = (Shape::Chain { next: 0 }, Shape::Tree { left: 0, right: 8 });
    assert_eq!(count_entries(&mut Fake::with_words(&[BASE + 8, 0]), chain, 2), Ok(2));
    assert!(count_entries(&mut Fake::with_words(&[BASE + 8, 0]), chain, 3).is_err());
    assert!(count_entries(&mut Fake::with_words(&[BASE + 8, BASE]), chain, 2).is_err());
    assert!(count_entries(&mut Fake::with_words(&[BASE, BASE]), tree, 100).is_err());
    assert!(count_entries(&mut Fake::with_words(&[0, 0]), tree, u64::MAX).is_err());
}

#[test]
fn text_may_end_at_the_end_of_a_mapping() {
    let mut fake = Fake { memory: [[b'x'; 61].as_slice(), b"ab\0"].concat(), calls: 0 };
    let text = Expr::integer(BASE + 61).read_text(
        When::Now,
        Expr::integer(u64::MAX),
        Encoding::Terminated,
    );
    assert_eq!(fake.run(&text), Ok(Scalar::Text(b"ab".as_slice().into())));
    fake.memory[63] = b'c';
    assert!(fake.run(&text).is_err());
}

#[test]
fn old_values_take_a_slot_or_come_from_the_snapshot() {
    let mut entry = EntryPlan::default();
    let first = || word(When::Entry, Expr::integer(0));
    let fixed = entry.hoist(&first().binary(BinaryOp::Add, first()));
    assert_eq!(entry.slots.len(), 1);
    assert!(!fixed.reads(When::Entry));
    let chosen_later = entry.hoist(&word(When::Entry, word(When::Now, Expr::integer(0))));
    assert!(chosen_later.reads(When::Entry));
    entry.copies.push(word(When::Entry, Expr::integer(1)));

    let state = entry.run(&mut Fake::with_words(&[5, 6, 7]), &[]);
    let at_end = |index, plan| {
        Interpreter::new(&mut Fake::with_words(&[index, 0, 0]), &[], &state).integer(plan).ok()
    };
    assert_eq!(at_end(1, &fixed), Some(10));
    assert_eq!(at_end(1, &chosen_later), Some(6));
    assert_eq!(at_end(2, &chosen_later), None);
}

#[test]
fn equal_queries_run_once() {
    let call = Expr::new(Op::Call(Call {
        when: When::Now,
        name: "double".into(),
        function: Expr::integer(BASE),
        arguments: vec![(Register(5), Expr::integer(4))],
        results: vec![Register(0)],
        result: 0,
    }));
    let mut fake = Fake::default();
    assert_eq!(fake.run(&call.clone().binary(BinaryOp::Add, call)), Ok(Scalar::Integer(16)));
    assert_eq!(fake.calls, 1);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn bits_of_bits_fold_to_the_same_value(
        value: u64,
        fields in [(0..64u8, 1..=64u8, any::<bool>()), (0..64u8, 1..=64u8, any::<bool>())],
    ) {
        let extract = |plan| fields.iter().fold(plan, |plan: Expr, &(s, w, signed)| plan.bits(s, w, signed));
        let read = Fake::with_words(&[value]).run(&extract(word(When::Now, Expr::integer(0))));
        prop_assert_eq!(Some(read), extract(Expr::integer(value)).constant());
    }
}

//! Rust's values, scopes and standard library. The conditions are in library.checks.
#![allow(dead_code)]

use std::borrow::Cow;
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, LinkedList, VecDeque};
use std::hint::black_box;
use std::num::{NonZeroU32, Wrapping};
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::ptr::NonNull;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::sync::{Arc, Mutex, RwLock};
use std::time::Duration;

mod config {
    pub const DEPTH: u32 = 4;
    pub static LIMIT: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(60);
}

thread_local! {
    static EAGER: Cell<u32> = const { Cell::new(1) };
    static LAZY: RefCell<String> = RefCell::new("lazy".to_owned());
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Mode {
    Off = -2,
    On = 5,
}

enum Shape {
    Dot,
    Circle { radius: f32 },
    Line(u8, i64),
    Label(String),
}

struct Chain {
    value: u8,
    next: Option<Box<Chain>>,
}

struct World<'a> {
    mode: Mode,
    letter: char,
    wide: Option<u128>,
    shapes: [Shape; 3],
    nested: Option<Option<bool>>,
    outcome: Result<u8, String>,
    sure: Result<u8, std::convert::Infallible>,
    chain: Chain,
    bytes: &'a [u8],
    boxed: Box<[i16]>,
    shared_text: Rc<str>,
    shared_run: Arc<[u64]>,
    cows: [Cow<'a, str>; 2],
    paths: (&'a Path, PathBuf),
    ring: VecDeque<i32>,
    list: LinkedList<u16>,
    by_mode: HashMap<Mode, Vec<u8>>,
    seen: HashSet<String>,
    squares: BTreeMap<u64, u64>,
    sorted: BTreeSet<char>,
    empty: BTreeMap<u8, u8>,
    pinned: Pin<Box<i8>>,
    raw: (*const u8, *const u8, NonNull<u8>),
    numbers: (NonZeroU32, Wrapping<u8>, Duration),
    lock: Arc<RwLock<Vec<i32>>>,
    once: OnceCell<u8>,
    atomics: (AtomicBool, AtomicI64),
    any: Rc<dyn Send>,
}

impl World<'_> {
    #[inline(never)]
    fn look(&self, guard: &std::sync::MutexGuard<u8>) {
        black_box((self, guard));
    }

    #[inline(never)]
    fn change(&mut self, mut owned: Vec<String>) -> usize {
        self.by_mode.insert(Mode::Off, vec![]);
        self.squares.insert(1, 0);
        self.ring.iter_mut().for_each(|item| *item += 1);
        self.chain.next = None;
        owned.clear();
        drop(black_box(owned));
        black_box(1)
    }

    #[inline(never)]
    fn weight(&self, scale: f64, unit: &str) -> (f64, usize) {
        (black_box(self).ring.len() as f64 * scale, unit.len())
    }
}

#[inline(never)]
fn parse(text: &str) -> Option<u32> {
    let count = black_box(7u32);
    let count = text.parse::<u32>().ok()? + count;
    let total = { let count = count * 2; count + 1 };
    if let Some(count) = count.checked_sub(1) {
        black_box(count);
    }
    let mut pair = (total, 0u32);
    let step = black_box(2);
    let mut bump = |(by, _): (u32, u32)| {
        pair.1 += by * step;
    };
    black_box(&mut bump as &mut dyn FnMut((u32, u32)))((1, 0));
    Some(pair.1)
}

#[inline(never)]
fn by_value(text: String, triple: [u64; 3], pair: (u8, f32), maybe: Option<i16>) {
    black_box((text, triple, pair, maybe));
}

#[inline(never)]
fn by_pattern((flag, count): (bool, u32), &byte: &u8) -> u32 {
    let sum = count + u32::from(byte);
    if flag {
        let _unused = black_box(sum);
    }
    black_box(if flag { sum } else { 0 })
}

fn main() {
    let byte = 9u8;
    let mut ring = VecDeque::with_capacity(4);
    ring.extend([1, 2]);
    ring.push_front(0);
    let mut world = World {
        mode: Mode::Off,
        letter: 'ß',
        wide: Some(1 << 100),
        shapes: [Shape::Dot, Shape::Circle { radius: 0.1 }, Shape::Line(1, -2)],
        nested: Some(None),
        outcome: Err("late".into()),
        sure: Ok(4),
        chain: Chain { value: 1, next: Some(Box::new(Chain { value: 2, next: None })) },
        bytes: b"a\0b",
        boxed: Box::new([-1, -2]),
        shared_text: "shared".into(),
        shared_run: Arc::new([5, 6]),
        cows: ["lent".into(), String::from("owned").into()],
        paths: (Path::new("/a"), PathBuf::from("/b")),
        ring,
        list: LinkedList::from([3, 4]),
        by_mode: HashMap::from([(Mode::On, vec![1, 2])]),
        seen: (0..50).map(|n| n.to_string()).collect(),
        squares: (0..500).map(|n| (n, n * n)).collect(),
        sorted: "cab".chars().collect(),
        empty: BTreeMap::new(),
        pinned: Box::pin(-8),
        raw: (&byte, std::ptr::null(), NonNull::from(&byte)),
        numbers: (NonZeroU32::MAX, Wrapping(200), Duration::from_millis(1500)),
        lock: Arc::new(RwLock::new(vec![7])),
        once: OnceCell::from(2),
        atomics: (AtomicBool::new(true), AtomicI64::new(-3)),
        any: Rc::new(0u8),
    };
    EAGER.set(black_box(2));
    LAZY.with_borrow_mut(|text| text.push('!'));
    config::LIMIT.fetch_add(config::DEPTH, Ordering::Relaxed);
    world.look(&Mutex::new(6).lock().unwrap());
    black_box(world.change(vec!["x".into(), "y".into()]));
    by_value("moved".into(), black_box([1, 2, 3]), black_box((4, 0.5)), black_box(Some(-6)));
    black_box(by_pattern(black_box((true, 20)), black_box(&byte)));
    let weight = world.weight(black_box(1.0), black_box("g"));
    println!("{weight:?} {:?} {:?} {}", parse(black_box("3")), parse(black_box("x")), EAGER.get());
}

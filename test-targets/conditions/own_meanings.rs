//! Types whose operators mean more than their bytes, and variables that an `await` leaves behind.

use std::collections::{BTreeSet, HashSet};
use std::future::Future;
use std::hash::{Hash, Hasher};
use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant, SystemTime};

trait State {}
struct Locked;
struct Open(u32);
impl State for Locked {}
impl State for Open {}

#[derive(Eq)]
struct NoCase(String);
impl PartialEq for NoCase {
    fn eq(&self, other: &Self) -> bool {
        self.0.eq_ignore_ascii_case(&other.0)
    }
}
impl Hash for NoCase {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

struct Shared(Rc<u8>);
impl PartialEq for Shared {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Id(u8);

#[derive(PartialEq)]
enum Priority {
    High,
    Low,
}
impl PartialOrd for Priority {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        (*self == Self::High).partial_cmp(&(*other == Self::High))
    }
}

#[derive(PartialEq, PartialOrd)]
enum Level {
    Quiet,
    Loud,
}

struct Door {
    alarm: (Priority, Level),
    state: Box<dyn State>,
    names: [NoCase; 2],
    guests: HashSet<NoCase>,
    ids: [Id; 2],
    hashed: HashSet<Id>,
    sorted: BTreeSet<Id>,
    shared: [Shared; 2],
    paths: [PathBuf; 3],
    known: HashSet<PathBuf>,
    opened: Instant,
    built: SystemTime,
}

#[inline(never)]
fn open(door: &mut Door, now: Instant, path: &Path, note: Rc<String>) {
    door.state = Box::new(Open(7));
    black_box((door.alarm.0 < Priority::Low, door.alarm.1 > Level::Quiet));
    black_box((now, path, note, door.shared[0] == door.shared[1]));
}

mod pump {
    pub struct Config(pub u64);

    #[inline(never)]
    pub fn start(raw: *const ()) -> u64 {
        unsafe { (*raw.cast::<Config>()).0 }
    }

    pub mod inner {
        use crate::valve::Config;

        #[inline(never)]
        pub fn borrow(raw: *const ()) -> u8 {
            unsafe { (*raw.cast::<Config>()).0 }
        }
    }
}

mod valve {
    pub struct Config(pub u8);
}

#[inline(never)]
fn log(number: u32) {
    black_box(number);
}

#[inline(never)]
fn erase() {
    black_box(());
}

async fn handle(id: u32) {
    let speed = id * 100;
    log(speed);
    let mut is_first = true;
    std::future::poll_fn(|_| match std::mem::take(&mut is_first) {
        true => Poll::Pending,
        false => Poll::Ready(()),
    })
    .await;
    let later = id + 1;
    log(later + id);
    erase();
    async { erase() }.await;
}

fn main() {
    let name = |text: &str| NoCase(text.to_owned());
    let opened = Instant::now();
    let mut door = Door {
        alarm: (Priority::High, Level::Loud),
        state: Box::new(Locked),
        names: [name("ada"), name("ADA")],
        guests: [name("ada")].into(),
        ids: [Id(1), Id(2)],
        hashed: [Id(1)].into(),
        sorted: [Id(1), Id(3)].into(),
        shared: [Shared(Rc::new(1)), Shared(Rc::new(1))],
        paths: ["a/b".into(), "a//b/".into(), "a.b".into()],
        known: ["a/b".into()].into(),
        opened,
        built: SystemTime::now(),
    };
    let note = Rc::new("dropped by the callee".to_owned());
    open(&mut door, opened + Duration::from_millis(1500), Path::new("a/./b"), note);
    let (first, second) = (pump::Config(700), valve::Config(8));
    black_box((pump::start((&raw const first).cast()), pump::inner::borrow((&raw const second).cast())));
    let mut tasks = [Box::pin(handle(9)), Box::pin(handle(1))];
    for _ in 0..2 {
        for task in &mut tasks {
            let _ = task.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        }
    }
}

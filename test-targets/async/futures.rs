//! Futures that are interleaved, moved between threads, dropped, forgotten and made to panic, with no runtime.

use std::cell::Cell;
use std::future::Future;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::task::{Context, Poll, Waker};

static BUSY: AtomicU32 = AtomicU32::new(0);
static TICKS: AtomicU32 = AtomicU32::new(0);

struct Pause(bool);

impl Future for Pause {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, _: &mut Context) -> Poll<()> {
        TICKS.fetch_add(1, SeqCst);
        if std::mem::replace(&mut self.0, true) { Poll::Ready(()) } else { Poll::Pending }
    }
}

fn poll<T>(future: Pin<&mut (impl Future<Output = T> + ?Sized)>) -> Poll<T> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

fn finish<T>(future: impl Future<Output = T>) -> T {
    let mut future = pin!(future);
    loop {
        if let Poll::Ready(result) = poll(future.as_mut()) {
            return result;
        }
    }
}

async fn fetch(key: u32) -> Result<u32, u8> {
    Pause(false).await;
    if key == 3 { Err(7) } else { Ok(key * 10) }
}

async fn handle(key: u32, name: String) -> Result<String, u8> {
    let first = fetch(key).await?;
    let mut sum = first;
    for _ in 0..2 {
        sum += fetch(1).await?;
    }
    Ok(format!("{name}={sum}"))
}

struct Busy;

impl Drop for Busy {
    fn drop(&mut self) {
        BUSY.fetch_sub(1, SeqCst);
    }
}

struct Account {
    balance: i32,
    reserved: i32,
}

impl Account {
    async fn careless(&mut self, amount: i32) {
        self.balance -= amount;
        Pause(false).await;
        self.reserved += amount;
    }

    async fn careful(&mut self, amount: i32) {
        BUSY.fetch_add(1, SeqCst);
        let _busy = Busy;
        Pause(false).await;
        self.balance -= amount;
        self.reserved += amount;
    }

    async fn pass_on(&mut self, amount: i32) {
        self.careless(amount).await;
    }
}

async fn brittle(fails: bool) -> bool {
    Pause(false).await;
    assert!(!fails);
    true
}

async fn endless(id: u32) -> u32 {
    Pause(false).await;
    id
}

async fn depth(n: u32) -> u32 {
    Pause(false).await;
    if n == 0 { 0 } else { 1 + Box::pin(depth(n - 1)).await }
}

async fn same<T>(value: T) -> T {
    Pause(false).await;
    value
}

async fn at_once(n: u8) -> (u8, f32) {
    (n + 1, 0.5)
}

async fn slow() {
    Pause(false).await;
}

/// Its poll has a frame of several pages.
async fn large(n: u8) -> u8 {
    let first = std::hint::black_box([n; 9000])[0];
    Pause(false).await;
    first
}

trait Scale {
    async fn scale(&self, amount: u32) -> u32;
}

impl Scale for u32 {
    async fn scale(&self, by: u32) -> u32 {
        Pause(false).await;
        self * by
    }
}

fn note(number: u32) {
    std::hint::black_box(number);
}

async fn call_once(closure: impl AsyncFnOnce(u32)) {
    closure(1).await;
}

fn closures() {
    let text = String::from("ab");
    let closure = async move |n: u32| {
        note(n + text.len() as u32);
        Pause(false).await;
    };
    finish(closure(0));
    finish(call_once(closure));
}

fn blocks() {
    let count = Cell::new(0);
    let label = String::from("abc");
    finish(async {
        Pause(false).await;
        count.set(count.get() + 1);
        count.get()
    });
    finish(async move {
        Pause(false).await;
        label.len()
    });
}

fn main() {
    // Four at once, polled in turn, each time on a new thread.
    let mut tasks: Vec<_> = (1..=4).map(|key| Box::pin(handle(key, format!("k{key}")))).collect();
    while !tasks.is_empty() {
        std::thread::scope(|scope| {
            scope.spawn(|| tasks.retain_mut(|task| poll(task.as_mut()).is_pending()));
        });
    }

    // Each takes the place of the last: one that is never polled, one that is dropped, one that completes.
    let mut account = Account { balance: 100, reserved: 0 };
    for polls in 0..3 {
        let mut task = pin!(account.careful(5));
        (0..polls).for_each(|_| _ = poll(task.as_mut()));
    }
    for polls in 0..3 {
        let mut task = pin!(account.pass_on(5));
        (0..polls).for_each(|_| _ = poll(task.as_mut()));
    }

    std::panic::set_hook(Box::new(|_| {}));
    for fails in [false, true, false] {
        println!("{}", catch_unwind(AssertUnwindSafe(|| finish(brittle(fails)))).is_ok());
    }

    let forgotten: u32 = std::env::var("FORGOTTEN").map_or(2, |count| count.parse().unwrap());
    for id in 0..forgotten {
        let mut task = Box::pin(endless(id));
        _ = poll(task.as_mut());
        std::mem::forget(task);
    }
    finish(endless(9));

    let mut task = pin!(slow());
    _ = poll(task.as_mut());
    std::thread::sleep(std::time::Duration::from_millis(30));
    _ = poll(task.as_mut());

    blocks();
    closures();
    println!("{} {}", finish(large(4)), finish(6.scale(7)));
    println!("{} {:?}", finish(depth(3)), finish(at_once(1)));
    println!("{} {} {}", finish(same(1u8)), finish(same(2.0f64)), finish(same(3u128)));
    finish(leave());
}

async fn leave() -> u32 {
    Pause(false).await;
    std::process::exit(0)
}

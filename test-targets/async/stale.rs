// Values that are gone by the time a condition asks for them, and constants that only look alike.
use std::cell::Cell;
use std::f64::consts::PI;
use std::future::Future;
use std::pin::pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

mod other {
    pub const PI: f64 = 3.0;
}

struct Order {
    id: u64,
    paid: bool,
}

trait Device {
    const MTU: u32 = 10;

    fn send(&self, size: u32) -> bool {
        size <= Self::MTU
    }
}
impl Device for u8 {}
impl Device for u16 {
    const MTU: u32 = 1500;
}

async fn pause() {
    let mut waited = false;
    std::future::poll_fn(|_| match std::mem::replace(&mut waited, true) {
        true => Poll::Ready(()),
        false => Poll::Pending,
    })
    .await
}

fn ship(order: Order) -> u64 {
    order.id + u64::from(order.paid)
}

fn log() {}

async fn moved() {
    let first = Order { id: 1, paid: false };
    pause().await;
    ship(first);
    let second = Order { id: 2, paid: true };
    pause().await;
    log();
    ship(second);
}

async fn borrows() -> u64 {
    let owned = vec![0; 3];
    let slice = &owned[..];
    pause().await;
    slice[0]
}

fn release(shared: Rc<Vec<u64>>, other: &mut Option<Rc<Vec<u64>>>) {
    *other = None;
    drop(shared);
}

fn keep(cell: Rc<Cell<u64>>, all: &mut Vec<Rc<Cell<u64>>>) {
    all.push(cell.clone());
    cell.set(9);
}

async fn keep_later(cell: Rc<Cell<u64>>, all: &mut Vec<Rc<Cell<u64>>>) {
    all.push(cell.clone());
    pause().await;
    cell.set(9);
}

fn use_up(cell: Rc<Cell<u64>>) {
    cell.set(9);
}

// The new cell takes the memory of the old one.
fn replace(cell: Rc<Cell<u64>>, all: &mut Vec<Rc<Cell<u64>>>) {
    drop(cell);
    all.push(Rc::new(Cell::new(9)));
}

fn store(cell: Rc<Cell<u64>>, all: &mut Vec<Rc<Cell<u64>>>) {
    all.push(cell);
}

fn turn(angle: f64) -> bool {
    angle < PI
}

fn poll(future: impl Future, times: u32) {
    let mut future = pin!(future);
    for _ in 0..times {
        let _ = future.as_mut().poll(&mut Context::from_waker(Waker::noop()));
    }
}

fn main() {
    poll(moved(), 3);
    poll(borrows(), 1);
    let shared = Rc::new(vec![5]);
    release(shared.clone(), &mut Some(shared));
    let (one, mut all) = (|| Rc::new(Cell::new(1)), Vec::with_capacity(8));
    keep(one(), &mut all);
    poll(keep_later(one(), &mut all), 2);
    use_up(one());
    replace(one(), &mut all);
    store(one(), &mut all);
    println!("{} {}", 1u8.send(100), turn(other::PI + 0.1));
}

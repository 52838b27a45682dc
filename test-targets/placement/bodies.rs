#![allow(dead_code, unused_mut)]
use std::future::Future;
use std::hint::black_box;
use std::task::{Context, Poll, Waker};

static mut STEPS: u32 = 0;

fn step(by: u32) -> u32 {
    unsafe {
        STEPS += by;
        STEPS
    }
}

macro_rules! two_steps {
    () => {
        step(1);
        step(1);
    };
}

async fn pause() {
    let mut paused = false;
    std::future::poll_fn(|_| if std::mem::replace(&mut paused, true) { Poll::Ready(()) } else { Poll::Pending }).await
}

async fn task() {
    for turn in 0..3 {
        step(turn);
        pause().await;
        async { step(10) }.await;
    }
}

fn hoisted((flag, count): (bool, u32)) {
    if flag {
        let mut constant = 5;
        black_box(&count);
        step(constant);
    }
    let count = count + 1;
    black_box(count);
}

fn with_macro() {
    two_steps!();
}

fn never_used() {
    step(0);
}

fn main() {
    let mut task = std::pin::pin!(task());
    while task.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {}
    for count in 0..4 {
        hoisted((count == 1, count));
    }
    with_macro();
    let curried = |a: u32| move |b: u32| step(a + b);
    let add = curried(1);
    println!("{} {}", add(2) + add(3), step(100));
}

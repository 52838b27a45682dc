//! Tasks on Embassy's executor: two of one kind that take turns, and one that gives up on a future.

#![no_std]
#![no_main]

#[path = "../robot/board/board.rs"]
mod board;

use core::future::{Future, poll_fn};
use core::mem::MaybeUninit;
use core::pin::pin;
use core::sync::atomic::{AtomicU32, Ordering::SeqCst};
use core::task::Poll;

use embassy_executor::raw::Executor;

static FINISHED: AtomicU32 = AtomicU32::new(0);

async fn take_turns() {
    let mut has_waited = false;
    poll_fn(|context| {
        context.waker().wake_by_ref();
        if core::mem::replace(&mut has_waited, true) { Poll::Ready(()) } else { Poll::Pending }
    })
    .await
}

async fn measure(channel: u32) -> [u32; 4] {
    take_turns().await;
    take_turns().await;
    [channel, 1, 2, channel * 100]
}

#[embassy_executor::task(pool_size = 2)]
async fn sensor(channel: u32) {
    for _ in 0..2 {
        let reading = measure(channel).await;
        board::print_number(reading[3]);
    }
    FINISHED.fetch_add(1, SeqCst);
}

#[embassy_executor::task]
async fn impatient() {
    let mut measuring = pin!(measure(9));
    _ = poll_fn(|context| Poll::Ready(measuring.as_mut().poll(context))).await;
    FINISHED.fetch_add(1, SeqCst);
}

/// The loop in `main` polls all the time.
#[unsafe(no_mangle)]
fn __pender(_: *mut ()) {}

extern "C" fn on_tick() {}

fn main() -> u32 {
    static mut EXECUTOR: MaybeUninit<Executor> = MaybeUninit::uninit();
    // SAFETY: this runs once.
    let executor = &*unsafe { &mut *&raw mut EXECUTOR }.write(Executor::new(core::ptr::null_mut()));
    executor.spawner().spawn(sensor(1).unwrap());
    executor.spawner().spawn(sensor(2).unwrap());
    executor.spawner().spawn(impatient().unwrap());
    while FINISHED.load(SeqCst) < 3 {
        // SAFETY: nothing else polls it.
        unsafe { executor.poll() };
    }
    0
}

//! Leaves by `?`, by `return` and by panics, also on another thread.
use std::panic::catch_unwind;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

static DROPPED: AtomicU32 = AtomicU32::new(0);

struct Noisy;

impl Drop for Noisy {
    fn drop(&mut self) {
        DROPPED.fetch_add(1, SeqCst);
    }
}

fn share(text: &str) -> Option<u32> {
    let _noisy = Noisy;
    // A frame of more than a page is described in another way.
    let _large = [0u8; 10_000];
    let people = text.parse::<u32>().ok()?;
    if people > 100 {
        return Some(0);
    }
    Some(100 / people)
}

fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    for text in ["4", "four", "400", "0"] {
        println!("{:?}", catch_unwind(|| share(text)).ok());
    }
    println!("{}", std::thread::spawn(|| share("0")).join().is_err());
}

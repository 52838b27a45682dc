//! A query that panics while it holds a lock and a borrow.
use std::cell::RefCell;
use std::sync::Mutex;

#[derive(Default)]
struct Queue {
    items: Mutex<Vec<u32>>,
    reads: RefCell<u32>,
}

impl Queue {
    fn first(&self) -> u32 {
        let _reads = self.reads.borrow_mut();
        self.items.lock().unwrap()[0]
    }

    fn push(&self, item: u32) {
        let is_free = self.items.try_lock().map(|mut items| items.push(item)).is_ok();
        println!("free {is_free}, unborrowed {}", self.reads.try_borrow().is_ok());
    }
}

fn main() {
    let queue = Queue::default();
    queue.push(1);
    if queue.items.try_lock().is_ok() {
        println!("{} {}", queue.first(), std::thread::panicking());
    }
}

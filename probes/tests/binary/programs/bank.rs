use std::hint::black_box;

static LIMIT: u32 = 5;

trait Store {
    fn put(&self, key: u32) -> u32;
    fn put_twice(&self, key: u32) -> u32 {
        self.put(key) + self.put(key)
    }
}

struct Disk;
struct Memory<T>(T);
struct Shelf;

impl Store for Disk {
    fn put(&self, key: u32) -> u32 {
        key
    }
}

mod elsewhere {
    impl<T> super::Store for super::Memory<T> {
        fn put(&self, key: u32) -> u32 {
            key + 1
        }
    }
}

impl Shelf {
    fn new() -> Self {
        Self
    }

    #[inline(never)]
    fn put(&self, key: u32) -> u32 {
        let add = |n: u32| {
            n + key
        };
        add(*black_box(&LIMIT))
    }
}

fn main() {
    let mut keys = Vec::new();
    keys.push(Disk.put_twice(1) + Memory(1u8).put_twice(2) + Memory(1u64).put(3));
    black_box((keys, Shelf::new().put(black_box(4))));
}

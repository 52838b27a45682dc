use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

struct Tank {
    level: i32,
    name: String,
}

static SERVED: AtomicU32 = AtomicU32::new(0);
static TANK: Mutex<Tank> = Mutex::new(Tank { level: 5, name: String::new() });

#[inline(never)]
fn serve() {
    SERVED.fetch_add(1, Ordering::SeqCst);
}

#[inline(never)]
fn drain(litres: i32) {
    let mut tank = TANK.lock().unwrap();
    tank.level -= litres;
    tank.name.push('x');
}

fn main() {
    (0..3).for_each(|_| serve());
    [2, 4].into_iter().for_each(drain);
    let tank = TANK.lock().unwrap();
    println!("{SERVED:?} {} {}", tank.level, tank.name);
}

//! Constants, trait objects and locks.
#![allow(dead_code)]

use std::collections::HashMap;
use std::convert::Infallible;
use std::rc::Rc;
use std::sync::{Arc, Mutex, RwLock};
use std::time::Duration;

const LIMIT: usize = 250;
const BUFFER: usize = 4 * 1024 + limits::DEPTH as usize;
const MASK: u8 = !(0x81 << 1);
const FLOOR: i32 = -(LIMIT as i32) / 3;
const GAIN: f32 = 0.1;
const NAME: &str = "fleet";
const PATIENCE: Duration = Duration::from_millis(LIMIT as u64 * 2);
const WIDTH: usize = size_of::<Circle>() * 2;
#[cfg(unix)]
const PORT: u16 = 1;
#[cfg(windows)]
const PORT: u16 = 2;
#[cfg(test)]
mod tests {
    const ROUNDS: u32 = 3;
}

mod limits {
    pub const DEPTH: u8 = 2;
    pub const LIMIT: usize = 9;

    pub fn inner(n: usize) -> bool {
        n < LIMIT
    }
}

trait Shape {
    fn area(&self) -> u32;
}

struct Circle {
    radius: u32,
}

#[repr(align(64))]
struct Square(u32);

impl Circle {
    const CORNERS: u32 = 0;
}

impl Square {
    const CORNERS: u32 = 4;
}

impl Shape for Circle {
    fn area(&self) -> u32 {
        3 * self.radius * self.radius + Self::CORNERS
    }
}

impl Shape for Square {
    fn area(&self) -> u32 {
        self.0 * self.0
    }
}

static FREE: Mutex<u32> = Mutex::new(1);
static TAKEN: Mutex<u32> = Mutex::new(2);
static SHARED: RwLock<u32> = RwLock::new(3);

fn values(mask: u8, floor: i32, gain: f32, buffer: usize, ages: &HashMap<String, u8>) {
    println!("{mask} {floor} {gain} {buffer} {}", ages.len());
}

fn draw(one: &dyn Shape, all: &[Box<dyn Shape>], counted: Rc<dyn Shape>, locked: &Arc<Mutex<dyn Shape>>) {
    println!("{}", one.area() + all[0].area() + counted.area() + locked.lock().unwrap().area());
}

fn set_high(pin: &mut bool) -> Result<(), Infallible> {
    *pin = true;
    Ok(())
}

fn main() {
    let _guards = (TAKEN.lock(), FREE.is_poisoned(), SHARED.is_poisoned());
    values(MASK, FLOOR, GAIN, BUFFER, &HashMap::from([("ada".into(), 36), ("bo".into(), 2)]));
    let shapes: [Box<dyn Shape>; 2] = [Box::new(Square(2)), Box::new(Circle { radius: 5 })];
    let counted: Rc<dyn Shape> = Rc::new(Square(7));
    let locked: Arc<Mutex<dyn Shape>> = Arc::new(Mutex::new(Square(1)));
    draw(&Circle { radius: 3 }, &shapes, counted.clone(), &locked);
    println!("{} {:?}", limits::inner(1), set_high(&mut false));
}

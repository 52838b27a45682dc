//! The rover's surroundings: a corridor with a low rock, and a beacon in front of the far wall.

use core::cell::Cell;

pub const ROCK: i32 = 60;
pub const BEACON: i32 = 150;
pub const WALL: i32 = 190;
const ACCELERATION: i32 = 20;
const DRIFT: i32 = 2;

pub struct Wheel {
    /// What its motor is told, in percent.
    pub drive: Cell<i32>,
    /// What it does. It follows with a lag.
    pub speed: Cell<i32>,
}

pub struct World {
    pub left: Wheel,
    pub right: Wheel,
    /// Centimetres along the corridor.
    pub position: Cell<i32>,
    /// Degrees. The corridor runs east.
    pub heading: Cell<i32>,
    pub rock_in_the_way: Cell<bool>,
    pub touching_rock: Cell<bool>,
    pub launcher_armed: Cell<bool>,
    pub balls_launched: Cell<u32>,
}

// SAFETY: there is one core, and `UNDER_WAY` gives the world to either `main` or the interrupt.
unsafe impl Sync for World {}

pub static WORLD: World = World {
    left: Wheel { drive: Cell::new(0), speed: Cell::new(0) },
    right: Wheel { drive: Cell::new(0), speed: Cell::new(0) },
    position: Cell::new(0),
    heading: Cell::new(0),
    rock_in_the_way: Cell::new(false),
    touching_rock: Cell::new(false),
    launcher_armed: Cell::new(false),
    balls_launched: Cell::new(0),
};

impl Wheel {
    fn turn(&self) -> i32 {
        let lag = self.drive.get() - self.speed.get();
        self.speed.set(self.speed.get() + lag.max(-ACCELERATION).min(ACCELERATION));
        self.speed.get()
    }
}

impl World {
    pub fn reset(&self) {
        self.position.set(0);
        self.heading.set(90);
        self.rock_in_the_way.set(true);
        self.balls_launched.set(0);
    }

    pub fn tick(&self) {
        let (left, right) = (self.left.turn(), self.right.turn());
        let advance = (left + right) / 10;
        self.position.set(self.position.get() + advance);
        // The floor slopes, and pulls a rover that drives forward to the right.
        let drift = if advance > 0 { DRIFT } else { 0 };
        self.heading.set(self.heading.get() + (left - right) / 8 + drift);

        // A bump knocks the rock aside.
        self.touching_rock.set(self.rock_in_the_way.get() && self.position.get() >= ROCK);
        if self.touching_rock.get() {
            self.position.set(ROCK);
            self.rock_in_the_way.set(false);
        }
    }
}

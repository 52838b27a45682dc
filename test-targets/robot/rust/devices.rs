//! The interfaces of the rover's devices, and their drivers in the simulated world.

use crate::world::{BEACON, WALL, WORLD};

pub trait Motor {
    /// In percent, from -100 to 100.
    fn set_speed(&self, speed: i32);
}

pub trait Compass {
    /// Degrees from north, unless the reading failed.
    fn bearing(&self) -> Option<i32>;
}

/// Each shot needs the launcher armed anew.
pub trait Launcher {
    fn arm(&self);
    fn fire(&self);
}

pub enum Side {
    Left,
    Right,
}

pub trait Bumpers {
    fn pressed(&self, side: Side) -> bool;
}

pub trait LightSensor {
    /// From 0 to 100.
    fn brightness(&self) -> i32;
}

pub trait Sonar {
    /// Centimetres to what lies ahead. The sonar looks over low obstacles.
    fn range(&self) -> i32;
}

/// A record may be written only when the storage is ready.
pub trait Storage {
    fn is_ready(&self) -> bool;
    fn write(&self, record: &[u8]);
}

pub struct LeftMotor;
pub struct RightMotor;
/// Every device but the motors.
pub struct Chassis;

impl Motor for LeftMotor {
    fn set_speed(&self, speed: i32) {
        WORLD.left.drive.set(speed);
    }
}

impl Motor for RightMotor {
    fn set_speed(&self, speed: i32) {
        WORLD.right.drive.set(speed);
    }
}

impl Compass for Chassis {
    fn bearing(&self) -> Option<i32> {
        Some(WORLD.heading.get().rem_euclid(360))
    }
}

impl Launcher for Chassis {
    fn arm(&self) {
        WORLD.launcher_armed.set(true);
    }

    fn fire(&self) {
        let launched = u32::from(WORLD.launcher_armed.replace(false));
        WORLD.balls_launched.set(WORLD.balls_launched.get() + launched);
    }
}

impl Bumpers for Chassis {
    fn pressed(&self, side: Side) -> bool {
        WORLD.touching_rock.get() && matches!(side, Side::Right)
    }
}

impl LightSensor for Chassis {
    fn brightness(&self) -> i32 {
        if WORLD.position.get() >= BEACON { 100 } else { 10 }
    }
}

impl Sonar for Chassis {
    fn range(&self) -> i32 {
        WALL - WORLD.position.get()
    }
}

impl Storage for Chassis {
    fn is_ready(&self) -> bool {
        true
    }

    fn write(&self, record: &[u8]) {
        core::hint::black_box(record);
    }
}

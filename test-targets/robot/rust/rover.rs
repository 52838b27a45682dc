//! The mission: drive east to the beacon, stop, and launch two balls.

use crate::devices::{
    Bumpers, Chassis, Compass, Launcher, LeftMotor, LightSensor, Motor, RightMotor, Side, Sonar,
    Storage,
};

const FAULTY: bool = cfg!(faults);
const CRUISE_SPEED: i32 = 60;
const APPROACH_SPEED: i32 = 30;
const NEAR: i32 = 80;
const BRIGHT: i32 = 50;
const BALLS: u8 = 2;

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    Cruising,
    BackingOff,
    Approaching,
    Launching,
    Done,
}

pub struct Rover {
    motors: [&'static dyn Motor; 2],
    pub phase: Phase,
    /// The heading to hold.
    course: i32,
    /// The compass's last good reading.
    heading: i32,
    ticks_in_phase: u32,
    bumps: u8,
    shots: u8,
}

impl Rover {
    pub const AT_START: Self = Self {
        motors: [&LeftMotor, &RightMotor],
        phase: Phase::Cruising,
        course: 90,
        heading: 90,
        ticks_in_phase: 0,
        bumps: 0,
        shots: 0,
    };

    /// One turn of the control loop.
    pub fn step(&mut self) {
        self.ticks_in_phase += 1;
        self.read_heading();
        if Chassis.pressed(Side::Left) || Chassis.pressed(Side::Right) {
            // Planted: only the left bumper stops the motors.
            if Chassis.pressed(Side::Left) || !FAULTY {
                self.drive(0, 0);
            }
            self.bumps += 1;
            return self.enter(Phase::BackingOff);
        }
        if self.phase == Phase::Cruising && Chassis.range() < NEAR {
            self.enter(Phase::Approaching);
        }
        if self.phase == Phase::Approaching && Chassis.brightness() > BRIGHT {
            self.enter(Phase::Launching);
        }
        match self.phase {
            Phase::Cruising => self.hold_course(CRUISE_SPEED),
            Phase::BackingOff => self.back_off(),
            Phase::Approaching => self.hold_course(APPROACH_SPEED),
            Phase::Launching => self.launch(),
            Phase::Done => {}
        }
    }

    pub fn save_log(&self) {
        // Planted: no wait for the storage.
        while !Chassis.is_ready() && !FAULTY {}
        Chassis.write(&[self.bumps, self.shots]);
    }

    fn drive(&self, left: i32, right: i32) {
        self.motors[0].set_speed(left);
        self.motors[1].set_speed(right);
    }

    fn enter(&mut self, phase: Phase) {
        self.phase = phase;
        self.ticks_in_phase = 0;
    }

    fn read_heading(&mut self) {
        // Planted: a failed reading is taken for north.
        let fallback = if FAULTY { 0 } else { self.heading };
        self.heading = Chassis.bearing().unwrap_or(fallback);
    }

    fn hold_course(&self, speed: i32) {
        let error = self.course - self.heading;
        // Planted: the correction is too weak for the slope.
        let correction = if FAULTY { error / 4 } else { error * 2 };
        self.drive(speed + correction, speed - correction);
    }

    fn back_off(&mut self) {
        // Planted: more than the motors can take.
        let speed = if FAULTY { -120 } else { -40 };
        self.drive(speed, speed);
        if self.ticks_in_phase == 4 {
            self.enter(Phase::Cruising);
        }
    }

    fn launch(&mut self) {
        self.drive(0, 0);
        // Planted: no wait for the wheels to stop.
        if self.ticks_in_phase < 3 && !FAULTY {
            return;
        }
        // Planted: the second shot is not armed.
        if self.shots == 0 || !FAULTY {
            Chassis.arm();
        }
        Chassis.fire();
        self.shots += 1;
        if self.shots == BALLS {
            self.enter(Phase::Done);
        }
    }
}

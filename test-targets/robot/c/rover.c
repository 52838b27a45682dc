#include "rover.h"

#include "devices.h"

#ifdef FAULTS
#define FAULTY true
#else
#define FAULTY false
#endif

enum { CRUISE_SPEED = 60, APPROACH_SPEED = 30, NEAR = 80, BRIGHT = 50, BALLS = 2 };

static void drive(int left, int right) {
    left_motor.set_speed(left);
    right_motor.set_speed(right);
}

static void enter(struct rover *rover, enum phase phase) {
    rover->phase = phase;
    rover->ticks_in_phase = 0;
}

static void read_heading(struct rover *rover) {
    int reading = compass_read();
    /* Planted: a failed reading is taken for a heading. */
    if (reading != COMPASS_FAILED || FAULTY) rover->heading = reading;
}

static void hold_course(const struct rover *rover, int speed) {
    /* Planted: the correction is too weak for the slope. */
    int correction = FAULTY ? (rover->course - rover->heading) / 4 : (rover->course - rover->heading) * 2;
    drive(speed + correction, speed - correction);
}

static void back_off(struct rover *rover) {
    /* Planted: more than the motors can take. */
    int speed = FAULTY ? -120 : -40;
    drive(speed, speed);
    if (rover->ticks_in_phase == 4) enter(rover, CRUISING);
}

static void launch(struct rover *rover) {
    drive(0, 0);
    /* Planted: no wait for the wheels to stop. */
    if (rover->ticks_in_phase < 3 && !FAULTY) return;
    /* Planted: the second shot is not armed. */
    if (rover->shots == 0 || !FAULTY) launcher_arm();
    launcher_fire();
    if (++rover->shots == BALLS) enter(rover, DONE);
}

void rover_start(struct rover *rover) {
    *rover = (struct rover){.phase = CRUISING, .course = 90, .heading = 90};
}

void rover_step(struct rover *rover) {
    rover->ticks_in_phase++;
    read_heading(rover);
    if (bumper_pressed(LEFT) || bumper_pressed(RIGHT)) {
        /* Planted: only the left bumper stops the motors. */
        if (bumper_pressed(LEFT) || !FAULTY) drive(0, 0);
        rover->bumps++;
        enter(rover, BACKING_OFF);
        return;
    }
    if (rover->phase == CRUISING && sonar_read() < NEAR) enter(rover, APPROACHING);
    if (rover->phase == APPROACHING && light_read() > BRIGHT) enter(rover, LAUNCHING);
    switch (rover->phase) {
    case CRUISING: hold_course(rover, CRUISE_SPEED); break;
    case BACKING_OFF: back_off(rover); break;
    case APPROACHING: hold_course(rover, APPROACH_SPEED); break;
    case LAUNCHING: launch(rover); break;
    case DONE: break;
    }
}

void rover_save_log(const struct rover *rover) {
    const uint8_t record[] = {rover->bumps, rover->shots};
    /* Planted: no wait for the storage. */
    while (!storage_is_ready() && !FAULTY) {}
    storage_write(record, sizeof record);
}

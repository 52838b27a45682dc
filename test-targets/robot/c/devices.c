/* Drivers for the devices of the simulated world. */
#include "devices.h"

#include "board.h"
#include "world.h"

static void motor_left_set_speed(int speed) {
    world.left_drive = speed;
}

static void motor_right_set_speed(int speed) {
    world.right_drive = speed;
}

const struct motor left_motor = {motor_left_set_speed}, right_motor = {motor_right_set_speed};

int compass_read(void) {
    return (world.heading % 360 + 360) % 360;
}

void launcher_arm(void) {
    world.launcher_armed = true;
}

void launcher_fire(void) {
    world.balls_launched += world.launcher_armed;
    world.launcher_armed = false;
}

bool bumper_pressed(enum side side) {
    return world.touching_rock && side == RIGHT;
}

int light_read(void) {
    return world.position >= WORLD_BEACON ? 100 : 10;
}

int sonar_read(void) {
    return WORLD_WALL - world.position;
}

static uint8_t storage[16];

bool storage_is_ready(void) {
    return true;
}

void storage_write(const uint8_t *record, uint32_t length) {
#ifdef TIMING_FAULTS
    /* Planted: it erases a page first, and waits for that. */
    for (int tick = 0; tick < 200; tick++) board_sleep();
#endif
    for (uint32_t i = 0; i < length && i < sizeof storage; i++) storage[i] = record[i];
}

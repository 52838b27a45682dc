#include "world.h"

enum { ACCELERATION = 20, DRIFT = 2 };

struct world world;

void world_reset(void) {
    world = (struct world){.heading = 90, .rock_in_the_way = true};
}

static int follow(int speed, int drive) {
    if (drive > speed + ACCELERATION) return speed + ACCELERATION;
    if (drive < speed - ACCELERATION) return speed - ACCELERATION;
    return drive;
}

void world_tick(void) {
    world.left_speed = follow(world.left_speed, world.left_drive);
    world.right_speed = follow(world.right_speed, world.right_drive);
    int advance = (world.left_speed + world.right_speed) / 10;
    world.position += advance;
    /* The floor slopes, and pulls a rover that drives forward to the right. */
    world.heading += (world.left_speed - world.right_speed) / 8 + (advance > 0 ? DRIFT : 0);

    /* A bump knocks the rock aside. */
    world.touching_rock = world.rock_in_the_way && world.position >= WORLD_ROCK;
    if (world.touching_rock) {
        world.position = WORLD_ROCK;
        world.rock_in_the_way = false;
    }
}

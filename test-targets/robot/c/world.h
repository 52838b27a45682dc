/* The rover's surroundings: a corridor with a low rock, and a beacon in front of the far wall. */
#pragma once
#include <stdbool.h>

struct world {
    int left_drive, right_drive; /* What the motors are told, in percent. */
    int left_speed, right_speed; /* What the wheels do. They follow with a lag. */
    int position;                /* Centimetres along the corridor. */
    int heading;                 /* Degrees. The corridor runs east. */
    bool rock_in_the_way;
    bool touching_rock;
    bool launcher_armed;
    int balls_launched;
};

enum { WORLD_ROCK = 60, WORLD_BEACON = 150, WORLD_WALL = 190 };

extern struct world world;

void world_reset(void);
void world_tick(void);

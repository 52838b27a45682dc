/* The interfaces of the rover's devices. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* A speed is in percent, from -100 to 100. */
struct motor {
    void (*set_speed)(int speed);
};
extern const struct motor left_motor, right_motor;

enum { COMPASS_FAILED = -1 };
/* Degrees from north, or COMPASS_FAILED. */
int compass_read(void);

/* Each shot needs the launcher armed anew. */
void launcher_arm(void);
void launcher_fire(void);

enum side { LEFT, RIGHT };
bool bumper_pressed(enum side side);

/* From 0 to 100. */
int light_read(void);

/* Centimetres to what lies ahead. The sonar looks over low obstacles. */
int sonar_read(void);

/* A record may be written only when the storage is ready. */
bool storage_is_ready(void);
void storage_write(const uint8_t *record, uint32_t length);

/* The mission: drive east to the beacon, stop, and launch two balls. */
#pragma once
#include <stdint.h>

enum phase { CRUISING, BACKING_OFF, APPROACHING, LAUNCHING, DONE };

struct rover {
    enum phase phase;
    int course;  /* The heading to hold. */
    int heading; /* The compass's last good reading. */
    int ticks_in_phase;
    int bumps, shots;
};

void rover_start(struct rover *rover);
/* One turn of the control loop. */
void rover_step(struct rover *rover);
void rover_save_log(const struct rover *rover);

/* A survey flight. Each message of the diagrams is a function of its receiver.
 *
 * usage: drone [calm | glitch | outage | full-card]
 */
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum { PICTURES = 3, CLEARED_METRES = 250, METRES_APART = 100 };

static int room_on_card = PICTURES;
static bool link_returns;

static void controller_cleared(void) { puts("controller: the plan is cleared"); }
static void controller_warned(void) { puts("controller: the drone is out of reach"); }
static void controller_notified(int picture, bool taken) {
    printf("controller: picture %d %s\n", picture, taken ? "taken" : "refused");
}

static void drone_hover(void) { puts("drone: hovering"); }
static void drone_resume(void) { puts("drone: under control again"); }
static void drone_land(void) { puts("drone: landed"); }
static void drone_descend(int site) { printf("drone: down at site %d\n", site); }
static bool drone_refuse(void) { return false; }
static bool drone_shoot(void) {
    room_on_card--;
    return true;
}

static void autonomy_site_assigned(int site);

static void traffic_file_plan(void) { controller_cleared(); }
static void traffic_loss_reported(void) { controller_warned(); }
static void traffic_find_site(void) { autonomy_site_assigned(7); }
static void traffic_down_reported(void) { puts("traffic manager: the airspace is free"); }

static void autonomy_engage(void) { puts("autonomous system: engaged"); }

static bool autonomy_aim(int metres) {
    return metres <= CLEARED_METRES ? drone_shoot() : drone_refuse();
}

static void autonomy_site_assigned(int site) {
    drone_descend(site);
    traffic_down_reported();
}

static void autonomy_link_lost(void) {
    traffic_loss_reported();
    drone_hover();
    if (!link_returns)
        traffic_find_site();
}

static void drone_take_off(void) { autonomy_engage(); }

static void drone_request(int picture) {
    if (room_on_card == 0)
        return; /* The fault: nobody tells the controller. */
    controller_notified(picture, autonomy_aim(picture * METRES_APART));
}

int main(int argc, char **argv) {
    const char *day = argc > 1 ? argv[1] : "calm";
    bool link_fails = !strcmp(day, "glitch") || !strcmp(day, "outage");
    link_returns = strcmp(day, "outage") != 0;
    if (!strcmp(day, "full-card"))
        room_on_card = 2;

    traffic_file_plan();
    drone_take_off();
    for (int picture = 1; picture <= PICTURES; picture++)
        drone_request(picture);
    if (link_fails)
        autonomy_link_lost();
    if (link_fails && link_returns)
        drone_resume();
    if (link_returns)
        drone_land();
    return 0;
}

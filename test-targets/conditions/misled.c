// Variables and memory that hold, once optimised, something else than their description says.

#include <stdbool.h>
#include <string.h>

#define NOINLINE __attribute__((noinline))

// These are in misled_other.c.
extern volatile int zero;
extern int door;
int step(int number);
void out(unsigned number);
void log_error(int code);
void set_door(int is_closed);
void start_motor(void);
void relay(int on);
void stream_send(const int *pair);

NOINLINE int assigned(int number) {
    int rc = 0;
    if (step(number) < 0) {
        rc = -2;
        goto out;
    }
    step(number + 1);
out:
    if (rc)
        log_error(rc);
    step(3);
    return rc;
}

struct config {
    int mode, level;
};

NOINLINE void reset(struct config *config) {
    config->mode = 0;
    zero = config->level;
}

NOINLINE void restart(struct config *config) {
    reset(config);
    zero = config->mode;
}

NOINLINE void reset_and_tell(struct config *config) {
    config->mode = 0;
    step(1);
}

NOINLINE void initialised(int level) {
    struct config first = {7, level};
    reset(&first);
    out(first.mode);
}

NOINLINE void initialised_deeper(int level) {
    struct config second = {7, level};
    restart(&second);
    out(second.mode);
}

NOINLINE void prepared(struct config *given) {
    given->mode = 7;
    reset_and_tell(given);
}

NOINLINE void get(int *value) {
    if (zero > 5)
        *value = 3;
}

NOINLINE void defaulted(void) {
    int value = -1;
    get(&value);
}

NOINLINE void hashed(unsigned hash) {
    unsigned slot = hash % 7;
    step(1);
    out(1);
    step(2);
}

NOINLINE void divided(int tenths) {
    int whole = tenths / 10, quarter = tenths >> 2, rest = tenths % 10;
    step(1);
    out(tenths);
    step(tenths);
}

NOINLINE void masked(unsigned number) {
    unsigned less = number - 2;
    out(less & 5);
    log_error(less & 1);
    step(2);
}

NOINLINE void plain(int number) {
    int answer = step(number);
    int sum = answer + number;
    log_error(sum);
    out(answer);
    step(number + answer);
}

NOINLINE void switched(bool off) {
    relay(!off);
    step(off);
}

static void set_door_here(int is_closed) {
    door = is_closed;
}

static const struct { void (*set)(int); } driver = {set_door_here};
static volatile int is_pumping;

NOINLINE void start_pump(void) {
    is_pumping = 1;
}

NOINLINE void pump(void) {
    driver.set(1);
    start_pump();
    driver.set(0);
}

NOINLINE void drive(void) {
    set_door(1);
    start_motor();
    set_door(0);
}

NOINLINE void streamed(int level) {
    int pair[2] = {level, 7};
    stream_send(pair);
    pair[1] = 8;
    out(pair[level & 1]);
}

int main(void) {
    static struct config kept;
    assigned(zero - 1);
    initialised(zero);
    initialised_deeper(zero);
    prepared(&kept);
    defaulted();
    hashed(0xf0000001);
    divided(zero - 125);
    masked(zero - 3);
    plain(zero + 4);
    switched(!zero);
    pump();
    streamed(zero);
    drive();
    out(door + kept.mode);
}

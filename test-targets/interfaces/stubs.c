/* Prints what its sensors said, so that a test sees what the stubs made of them. */
#include <stdbool.h>
#include <stdio.h>

enum mode { OFF, ON };
struct sensor { int reading; };

volatile int real_calls, offset;
const char *volatile label = "real";

#define OPAQUE __attribute__((noinline))

OPAQUE int read_sensor(struct sensor *sensor) { real_calls++; return sensor->reading; }
OPAQUE double ratio(void) { return offset + 0.5; }
OPAQUE float gain(void) { return offset + 1.5f; }
OPAQUE bool ready(void) { return !offset; }
OPAQUE enum mode mode(void) { return offset ? ON : OFF; }
OPAQUE const char *name(void) { return label; }
OPAQUE int fetch(long *out) { *out = offset; return offset; }
OPAQUE void beep(void) { real_calls += 100; }

int main(void) {
    struct sensor left = {10}, right = {20};
    for (int round = 0; round < 3; round++) {
        int first = read_sensor(&left);
        printf("%d %d, ", first, read_sensor(&right));
    }
    long out = 0;
    int status = fetch(&out);
    beep();
    printf("%g %g %d %d %d %ld %d %d\n", ratio(), gain(), ready(), mode(), !name(), out, status, real_calls);
}

/* What is particular to AArch64 in calls, returns and thread-locals. */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>

struct pose { double x, y, z, heading; };
struct tagged { int tag; float value; long stamp; };
struct frame { long words[5]; };

__thread int shared_depth = 3;
static __thread long own_depth;
static sigjmp_buf escape;

struct pose turn(struct pose from, float by) {
    from.heading += by;
    return from;
}

struct tagged tag(int number) { return (struct tagged){number, 0.5f, 7}; }

struct frame fill(long first, struct frame rest) {
    rest.words[0] = first;
    return rest;
}

long spill(int a, __int128 b, long c, long d, long e, struct tagged f, char g, long h) {
    return a + b + c + d + e + f.stamp + g + h;
}

double receive(void) { return 1; }

double distance(struct pose pose) { return pose.x + pose.y; }

int descend(void) {
    static __thread int visits;
    own_depth--;
    return ++visits + shared_depth++;
}

int choose(int key) {
    switch (key) {
    case 0: return 10;
    case 1: return 21;
    case 2: return descend();
    case 3: return 43;
    case 4: return 54;
    case 5: return 65;
    case 6: return 76;
    case 7: return 87;
    case 8: return 98;
    case 9: return 109;
    case 10: return 110;
    case 11: return 121;
    }
    return -1;
}

void leave(int signal) { siglongjmp(escape, signal); }

void interrupted(void) { raise(SIGUSR1); }

int main(void) {
    struct pose pose = turn((struct pose){1, 2, 3, 4}, 0.5f);
    struct frame frame = fill(9, (struct frame){{0, 1, 2, 3, 4}});
    long sum = spill(1, 2, 3, 4, 5, tag(6), 'a', 8);
    for (int key = 0; key < 13; key++)
        sum += choose(key);
    signal(SIGUSR1, leave);
    if (!sigsetjmp(escape, 1))
        interrupted();
    printf("%g %ld %ld %g\n", distance(pose), frame.words[0], sum, receive());
}

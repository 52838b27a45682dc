// Functions whose arguments reach their places late, or leave them early.

#include <stdarg.h>

const char *__asan_default_options(void) { return "detect_leaks=0"; }

struct wide { long cell[5]; };
struct mixed { float x; int y; double z; };

__attribute__((noinline)) void use(const void *pointer) { __asm__ volatile("" : : "r"(pointer) : "memory"); }
__attribute__((noinline)) int pass(int number) { return number; }

void take(int speed, struct mixed small, struct wide big, _Bool flag, long a, long b, long c, short last) {
    use(&speed), use(&small), use(&big), use(&last);
}

int sum(int count, double scale, ...) {
    va_list rest;
    va_start(rest, scale);
    use(&count);
    count = va_arg(rest, int);
    va_end(rest);
    return count;
}

static inline __attribute__((always_inline)) void folded(struct wide copy, int level) { use(&copy), use(&level); }

int reuse(int seed) {
    register int early = seed * 2;
    pass(early);
    register int late = seed * 3;
    pass(0);
    return pass(late);
}

int main(void) {
    struct wide big = {{1, 2, 3, 4, 5}};
    take(500, (struct mixed){0.5f, -2, 2.5}, big, 1, 6, 7, 8, -9);
    folded(big, 40);
    return sum(1, 0.25, 7) + reuse(5) - 22;
}

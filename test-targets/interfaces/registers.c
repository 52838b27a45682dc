/* Arguments that stubs set, and that optimised code has in registers. */
#include <stdio.h>

#define CALLED __attribute__((noinline))

struct point { int x, y; };
volatile int turns = 4, input = 3;

/* gcc keeps the caller's counter in the argument's register, since this leaves it alone. */
CALLED int scale(int n) { return 3 * n; }
CALLED void mixed(signed char small, double real, long last) { printf("| %d %g %ld ", small, real, last); }
CALLED void place(struct point at) { printf("| %d %d ", at.x, at.y); }
CALLED static int open_ended(int n) { return n * n + input; }
CALLED static int bounded(int n) { return n > 50 ? 0 : n + input; }
CALLED int first(const int *list) { return list ? *list + input : 0; }

int main(void) {
    int results[4] = {0};
    for (int n = 0; n < turns; n++) results[n] = scale(n);
    printf("%d %d %d %d ", results[0], results[1], results[2], results[3]);
    mixed(1, 2.5, 7);
    place((struct point){1, 2});
    printf("| %d\n", open_ended(turns));
    return bounded(input & 1) + bounded(input & 2) + first(results) - 12;
}

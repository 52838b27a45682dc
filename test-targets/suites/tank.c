/* A library under test. `fill` is wrong above 100, and `drain` crashes below 0. */
#include <stdlib.h>

int fill(int level) {
    return level + 1;
}

int drain(int level) {
    if (level < 0)
        abort();
    return level - 1;
}

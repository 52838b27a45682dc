/* Inlined functions and statements that clang leaves only their calls and stores. */
#include <stdio.h>

volatile int valve, ready, turns = 3;
int level, mode, last;

__attribute__((noinline)) void report(int value) { printf("%d\n", value + level); }

static void open_valve(int width) { valve = width; report(width); }
static void fill(int amount) { report(amount); level = amount; }
static void remember(int value) { last = value; }
static void wait_and_report(void) { while (ready < 2) ready = ready + 1; report(0); }
static void fast(void) { report(7); }
static void slow(void) { report(8); }

__attribute__((noinline)) void choose(int wanted) {
    if (wanted) fast(); else slow();
    valve = 0;
}

/* The store can be moved out of the loop, and is then made whether or not the statement ran. */
__attribute__((noinline)) void search(const int *restrict list, int count) {
    int found[1] = {0};
    for (int n = 0; n < count; n++) {
        if (list[n] < 0) mode = n;
        found[0] += list[n];
    }
    report(found[0]);
}

int main(void) {
    const int list[] = {1, 2, 3};
    for (int n = 1; n <= turns; n++) {
        open_valve(n * 10);
        fill(n);
    }
    remember(turns);
    report(last);
    wait_and_report();
    choose(1);
    choose(turns - 3);
    search(list, turns);
}

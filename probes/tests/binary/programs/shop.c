#include <stdio.h>

enum state { IDLE, BUSY };
struct basket { int items; enum state state; };
struct opaque;

extern int stock;
_Thread_local int visits;
struct opaque *handle;
int restock(int amount);

static int helper(int n) { return n + 1; }

static inline __attribute__((always_inline)) int twice(int n) {
    return helper(n) * 2;
}

int never_called(int n) { return n * stock; }

int add_item(struct basket *basket, int count) {
    static int calls;
    calls++;
    basket->items += twice(count) + twice(calls);
    return basket->items;
}

int main(int argc, char **argv) {
    struct basket basket = { 0, IDLE };
    visits += handle != 0;
    puts(argv[0]);
    return add_item(&basket, argc) + restock(stock);
}

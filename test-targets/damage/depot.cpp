// A program whose requirements get every verdict, for a test that damages its debug information.
#include "depot.h"

struct Shelf : Store {
    int put(int count) override { return held += count; }
};

struct Crate { short width, height; long weight; };
Crate largest = {1, 2, 30};
enum Door { SHUT, OPEN } door;

void open_door() { door = OPEN; }
void never_called() { door = SHUT; }

long load(Crate *crate, int extra) {
    long total = crate->weight + extra;
    if (total > largest.weight)
        largest = *crate;
    return clamp(total);
}

int main() {
    Shelf shelf;
    Crate small = {3, 4, 10}, big = {5, 6, 70};
    open_door();
    shelf.put(2);
    load(&small, 1);
    load(&big, -2);
    use_bin();
}

#include "shop.h"

struct Cellar : Store {
    int put(int amount) override {
        return capped(amount);
    }
};

struct Drawer : Till {
    int ring(int amount) override {
        return rounded(amount);
    }
};

// Has nothing to do with the program's function of this name.
static void prepare() {}

Store *linked_store() {
    prepare();
    return new Cellar;
}

Till *linked_till() {
    return new Drawer;
}

#include "shop.h"

struct Sieve : Store {
    int put(int amount) override {
        return capped(-amount);
    }
};

extern "C" Store *plugin_store() {
    return new Sieve;
}

#include "shop.h"

#include <dlfcn.h>

struct Shelf : Store {
    int put(int amount) override {
        int kept = capped(amount);
        return kept;
    }
};

static void prepare() {}

Store *own_store() {
    return new Shelf;
}

int main() {
    prepare();
    own_store()->put(1);
    linked_store()->put(2);
    linked_till()->ring(3);
    for (int round = 0; round < 2; round++) {
        void *plugin = dlopen("./libplugin.so", RTLD_NOW);
        Store *store = reinterpret_cast<Store *(*)()>(dlsym(plugin, "plugin_store"))();
        store->put(4);
        delete store;
        dlclose(plugin);
    }
}

// Overrides by way of the library's classes, and calls the plugin `graft.so` if there is one.
#include <dlfcn.h>

#include "tree.h"

struct Mine : Action {
    int tick() override { return 2; }
};
struct Deeper : Mine {
    int tick() override { return 3; }
    virtual int tick(int unrelated) { return unrelated; }
};

int main() {
    Deeper deeper;
    Mine().tick(), deeper.tick(), deeper.tick(0), run_builtin();
    if (void *plugin = dlopen("./graft.so", RTLD_NOW))
        reinterpret_cast<int (*)()>(dlsym(plugin, "run"))();
}

#include "common.h"
#include <dlfcn.h>

__thread long in_program __attribute__((aligned(64))) = 100;
const char *path;

void *visit(void *unused) {
    void *plugin = dlopen(path, RTLD_NOW);
    CHECK(plugin);
    void (*use)(void) = dlsym(plugin, "use_plugin");
    for (int n = 0; n < 2; n++) use(), in_program++;
    dlclose(plugin);
    return NULL;
}

int main(int argc, char **argv) {
    path = argv[1];
    visit(NULL);
    visit(NULL);
    pthread_join(start(visit), NULL);
}

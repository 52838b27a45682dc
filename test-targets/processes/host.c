/* Loads and unloads a plugin twice, and then crashes if it is asked to. */
#include <dlfcn.h>
#include <stdlib.h>

void use_plugin(void) {
    void *plugin = dlopen("./libplugin.so", RTLD_NOW);
    ((void (*)(void))dlsym(plugin, "turn"))();
    dlclose(plugin);
}

int main(void) {
    use_plugin();
    use_plugin();
    if (getenv("CRASH"))
        abort();
}

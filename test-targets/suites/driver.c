/* driver FUNCTION LEVEL [TIMES] calls a function of the library, which LIBRARY may name as a plugin. */
#include <dlfcn.h>
#include <stdlib.h>

int main(int count, char **words) {
    int (*function)(int) = dlsym(dlopen(getenv("LIBRARY"), RTLD_NOW), words[1]);
    for (int times = count > 3 ? atoi(words[3]) : 1; times > 0; times--)
        function(atoi(words[2]));
    return 0;
}

// Names and arrays that are not what their debug information suggests.
#include <stdlib.h>
#include <string.h>

struct entry { int size; char name[1]; };
struct flagged { char mark[1]; int size; } flagged = {"x"};
int level = 9, late = 4;

void see(int number) {}
void named(struct entry *full, struct entry *blank) {}
void callee(void) {}
void counted(void) {}

void shadowed(void) {
    int level = 1;
    see(level);
    {
        extern int level;
        see(level + 1);
    }
}

int main(void) {
    struct entry *full = calloc(1, 16), *blank = calloc(1, 16);
    memcpy((char *)full + sizeof(int), "root", 5);
    named(full, blank);
    shadowed();
    callee(); int late = 0;
    for (int turn = 7; turn < 8; turn++) counted();
    return late;
}

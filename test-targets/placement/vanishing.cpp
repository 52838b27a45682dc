// Calls that do not name their function, and that an optimiser removes. See `vanishing.c`.
#include <cstdio>
#include <cstdlib>
#define CALLED __attribute__((noinline))
volatile int input = 1;

struct Sample {
    int value;
    CALLED explicit Sample(int raw) { /*@constructor*/ value = raw * 3; }
    CALLED void scale(int factor) { /*@scale*/ value *= factor; }
    CALLED int get() const { /*@get*/ return value + 1; }
};

CALLED static int doubled(int raw) { /*@doubled*/ return raw * 2; }
CALLED static int halved(int raw) { /*@halved*/ return raw / 2; }
struct Reading {
    int value;
    explicit Reading(int raw) : value(doubled(raw)) {}
    int operator-() const { return halved(value); }
};

volatile unsigned long lamp;
CALLED void *take(unsigned long size) { /*@take*/ lamp = size; return std::malloc(size); }
CALLED void *operator new(unsigned long size) { return take(size); }
CALLED void operator delete(void *memory) noexcept { std::free(memory); }
CALLED void operator delete(void *memory, unsigned long) noexcept { std::free(memory); }
int *kept;

volatile int door;
struct Lock {
    ~Lock() { /*@destructor*/ door = 1; std::printf("%d %d\n", input, input); std::fflush(stdout); door = input; }
};

int main() {
    for (int n = 0; n < 4 * input; n++) {
        Sample used(n), unused(5000 + n);
        used.scale(n);
        unused.scale(n);
        Reading shown(n), hidden(n + 7);
        (void)-hidden;
        std::printf("%d\n", -shown);
        std::printf("%d\n", used.get());
        kept = new int(n);
        long *brief = new long(n);
        std::printf("%ld\n", *brief);
        delete brief;
        Lock outer, inner;
    }
}

// Throws through frames with and without destructors, rethrows, and throws while unwinding.
#include <cstdio>

int held, handled;

struct Lock {
    Lock() { held++; }
    ~Lock() { held--; }
};

void fail(int code) {
    if (code)
        throw code;
}

struct Careful {
    __attribute__((noinline)) ~Careful() {
        try {
            fail(9);
        } catch (int) {
            handled++;
        }
    }
};

void locked(int code) {
    Lock lock;
    fail(code);
}

void relay(int code) {
    try {
        locked(code);
    } catch (int) {
        handled++;
        throw;
    }
}

void choosy(int code) {
    try {
        relay(code);
    } catch (const char *) {
        handled += 100;
    }
}

void careful(int code) {
    Careful guard;
    choosy(code);
}

int main() {
    for (int code = 0; code < 3; code++) {
        try {
            careful(code);
        } catch (int caught) {
            std::printf("%d ", caught);
        }
    }
    std::printf("%d %d\n", held, handled);
}

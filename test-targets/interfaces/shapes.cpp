// An interface with three implementations, one of them wrong, and queries that misbehave.
#include <cerrno>
#include <cstdio>

struct Store {
    virtual bool put(int value) { return value >= 0; }
    virtual ~Store() = default;
};
struct Tagged { virtual void tag() {} long mark = 0; };
struct Disk : Tagged, Store { bool put(int value) override { return value >= 0; } };
struct Leaky : Store { bool put(int) override { return true; } };
struct Golf { bool put(int) { return false; } };

struct Counter {
    int count = 0;
    int value() const { errno = EDOM; return count; }
    void add(int amount) { count += amount; }
};

volatile bool misbehave = true;
int *volatile nowhere;
int crashes() { return misbehave ? *nowhere : 0; }
int throws() { if (misbehave) throw 1; return 0; }
int hangs() { while (misbehave) {} return 0; }
double scaled(double by, const Counter *counter) { return by * counter->count; }

void checkpoint() {}

int main() {
    Store plain;
    Disk disk;
    Leaky leaky;
    Store *stores[] = {&plain, &disk, &leaky};
    for (Store *store : stores)
        for (int value = 1; value >= -1; value -= 2)
            std::printf("%d", store->put(value));

    Counter counter;
    errno = 0;
    counter.add(2);
    counter.add(3);
    checkpoint();
    int error = errno;
    misbehave = false;
    std::printf(" %d %d %d %g %d\n", error, Golf().put(1), counter.value(), scaled(2, &counter), crashes() + throws() + hangs());
}

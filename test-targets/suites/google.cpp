#include <gtest/gtest.h>
#include <thread>

extern "C" int fill(int level), drain(int level);

TEST(Tank, FillsOftenEnoughForAPad) {
    for (int level = 0; level < 100; level++)
        fill(level);
}

TEST(Tank, FillsOnAThread) {
    std::thread([] { fill(1); }).join();
}

TEST(Tank, Drains) {
    drain(1);
}

TEST(Tank, Overflows) {
    fill(200);
}

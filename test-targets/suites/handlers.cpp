// A comment gives the count that LCOV must have for its line, and then those of the line's arms.
#include <cstdio>
#include <thread>

int total;

int clamp(int n) {
    if (n < 0)   // 1 1 1
        throw n; // 1
    return n;    // 1
}

template <class T> void add(T n) {
    if (n > 0)      // 1 1 1
        total += 1; // 1
    else
        total += 2; // 1
}

int main() {
    auto unused = [](int n) {
        return n + 1; // 0
    };
    std::thread([] {
        for (int i = 1; i < 1000; i++)
            clamp(1); // 1
    }).join();
    try {
        clamp(-1); // 1
        unused(1); // 0
    } catch (int n) { // 1
        add(n);       // 1
    }
    add(1.5);
    std::printf("%d\n", total);
}

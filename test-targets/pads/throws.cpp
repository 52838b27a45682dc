// Exceptions through hot functions and statements.
#include <cstdio>
#include <stdexcept>
#include <vector>

int total;

int checked(int n) {
    if (n % 50 == 49) throw std::range_error("no");
    return n;
}

int add(const std::vector<int> &values, int n) {
    if (n % 2) total += checked(n);
    total += values[n % values.size()];
    return total;
}

int main() {
    std::vector<int> values{1, 2, 3};
    int caught = 0;
    for (int n = 0; n < 1000; n++) {
        try {
            add(values, n);
        } catch (const std::range_error &) {
            caught++;
        }
    }
    std::printf("%d %d\n", total, caught);
}

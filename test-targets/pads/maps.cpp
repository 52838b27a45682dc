// Look-ups in maps, each with the program's own answer.
#include <map>
#include <set>
#include <string>
#include <unordered_map>

std::map<int, long> rising;
std::set<unsigned long, std::greater<unsigned long>> falling;
std::unordered_map<int, int> hashed;

void in_rising(int key, bool has, long value) {}
void in_falling(unsigned long key, bool has) {}
void in_hashed(int key, bool has, int value) {}

int main() {
    for (int key = -100; key < 100; key++) {
        bool has = key % 3 != 0;
        if (key == -90)
            for (int n = -3000; n < 3000; n++)
                if (n % 3 != 0) rising[n] = 2 * n, falling.insert(n), hashed[n * 77] = n;
        has &= key >= -90;
        in_rising(key, has, key == 50 ? 0 : 2 * key);
        in_falling(key, has);
        in_hashed(key * 77, has, key);
    }
}

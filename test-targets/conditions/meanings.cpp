// Types whose operators mean more than their bytes.

#include <strings.h>

#include <array>
#include <chrono>
#include <map>
#include <queue>
#include <set>
#include <string>
#include <unordered_map>

using namespace std::chrono;

namespace pump {
struct Config { int spare, rate; };
__attribute__((noinline)) int start(void *raw) { return static_cast<Config *>(raw)->rate; }
}

namespace valve {
struct Config { int rate, spare; };
__attribute__((noinline)) int open(void *raw) { return static_cast<Config *>(raw)->rate; }
}

__attribute__((noinline)) int borrow(void *raw) {
    using valve::Config;
    return static_cast<Config *>(raw)->rate;
}

template <class T> __attribute__((noinline)) int generic(void *raw) { return static_cast<T *>(raw)->rate; }

struct Shape {
    int id = 1;
    virtual ~Shape() {}
};
struct Circle : Shape { int radius = 1; };

struct Point {
    int x, y, cached;
    bool operator==(const Point &other) const { return x == other.x && y == other.y; }
};
struct Name {
    std::string text;
};
bool operator==(const Name &a, const Name &b) { return !strcasecmp(a.text.c_str(), b.text.c_str()); }
bool operator<(const Name &a, const Name &b) { return strcasecmp(a.text.c_str(), b.text.c_str()) < 0; }
struct Size {
    int length, width;
    bool operator<(const Size &other) const { return length < other.length; }
};
struct Ranked {
    int rank;
    auto operator<=>(const Ranked &) const = default;
};
struct NoCase {
    bool operator()(const std::string &a, const std::string &b) const { return strcasecmp(a.c_str(), b.c_str()) < 0; }
};
struct Folded : std::char_traits<char> {
    static int compare(const char *a, const char *b, size_t length) { return strncasecmp(a, b, length); }
};

Circle circle, other_circle;
Shape shape;
Point points[3] = {{1, 2, 0}, {1, 2, 9}, {1, 3, 0}};
Name names[3] = {{"ada"}, {"ADA"}, {"ada"}};
Ranked ranks[2] = {{1}, {2}};
std::set<Name> guests{{"ada"}};
Size sizes[2] = {{1, 1}, {1, 2}};
std::set<Size> by_length{sizes[0]};
std::set<Ranked> ranked{{1}};
std::map<std::string, int, NoCase> headers{{"Authorization", 1}};
std::basic_string<char, Folded> folded = "Ada";
std::multiset<int> coins{1, 1, 2};
std::multimap<int, int> orders{{1, 5}, {1, 6}, {2, 7}};
std::unordered_multimap<int, int> bag{{1, 5}, {1, 5}, {1, 6}}, same_bag{{1, 6}, {1, 5}, {1, 5}};
std::priority_queue<int> heap;
std::array<char, 4> tag{'a', 0, 'b', 0};
std::array<int, 2> low{1, 2}, high{3, 4};
milliseconds limit{500}, interval{1};
duration<int, std::ratio<1, 32768>> ticks{4096};
duration<double> seconds_left{4.35};
steady_clock::time_point started{5s}, ended{7500ms};
sys_seconds today{100s};

__attribute__((noinline)) void change(Shape &some, Shape &plain, Shape &other, seconds delay) {
    static_cast<Circle &>(some).radius++;
    coins.erase(coins.find(1));
    coins.insert(2);
    bag.erase(1);
    bag.insert({{1, 5}, {1, 6}, {1, 6}});
    heap.push(9);
    heap.pop();
}

int main() {
    pump::Config first{0, 7};
    valve::Config second{8, 0};
    for (int item : {4, 1, 3, 2, 0}) heap.push(item);
    change(circle, shape, other_circle, 30s);
    int sum = pump::start(&first) + valve::open(&second) + [&] { return borrow(&second); }();
    return sum + generic<pump::Config>(&first) + (points[0] == points[2]) + (names[0] == names[1]) - 31;
}

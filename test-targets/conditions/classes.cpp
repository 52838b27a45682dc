// C++'s classes and libstdc++. The conditions are in classes.checks.
#include <array>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <queue>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <variant>
#include <vector>

#define OPAQUE __attribute__((noinline))
#define ESCAPE(p) __asm__ volatile("" : : "r"(p) : "memory")

volatile int three = 3;

namespace shop {
enum class Size : unsigned char { Small, Large = 200 };
enum class Order { Large, Urgent };
int opened = 9;

struct Tagged { int tag = 1; virtual ~Tagged() = default; virtual int rank() const { return 1; } };
struct Priced : virtual Tagged { int price = 2; };
struct Weighed : virtual Tagged { int grams = 3; static inline int scales = 4; };
struct Item : Priced, Weighed {
    int price = 20;
    int rank() const override { return price; }
};

struct Stock {
    std::string name = "corner", motto = std::string("long enough for the heap\0!", 26);
    std::string_view brief = std::string_view(motto).substr(5, 6);
    std::vector<std::string> labels{"a", "bb"};
    std::vector<bool> flags{true, false, false, false, false, false, false, false, false, true};
    std::vector<int> none;
    std::array<short, 3> slots{7, 8, 9};
    std::span<short> tail = std::span(slots).subspan(1);
    std::deque<long> waiting;
    std::list<double> history{0.5, 1.5};
    std::queue<char> keys;
    std::map<int, std::string> shelves;
    std::set<Size> sizes{Size::Large};
    std::unordered_map<std::string, long double> rates{{"tea", 2}, {"jam", 3}};
    std::unordered_set<char> marks{'x'};
    std::pair<int, std::string> best{1, "tea"};
    std::tuple<char, double, int> triple{'t', 2.5, -1};
    std::optional<std::string> note = "fragile", blank;
    std::variant<int, std::string> code = "A1";
    std::unique_ptr<Item> item = std::make_unique<Item>();
    std::unique_ptr<int[]> block{new int[2]{5, 6}};
    std::shared_ptr<std::vector<int>> shared = std::make_shared<std::vector<int>>(2, 4), lost;
    std::atomic<bool> open{true};
    std::atomic<Item *> current{item.get()};
    std::chrono::milliseconds delay{250};
    Size size = Size::Large;

    OPAQUE void look(const Weighed &weighed, Tagged *tagged) { ESCAPE(this); ESCAPE(&weighed); ESCAPE(tagged); ESCAPE(&Weighed::scales); }

    OPAQUE int restock(std::vector<int> extra) {
        labels[1] = "changed";
        labels.push_back("ccc");
        shelves[1] = "moved";
        item->grams++;
        extra.assign(50, 0);
        ESCAPE(extra.data());
        return three - 2;
    }

    OPAQUE int total(int base) {
        int calls = 0;
        auto add = [&calls, base, this](int step) {
            calls += step;
            return base + slots[0];
        };
        std::function<int(int)> kept = add;
        ESCAPE(&kept);
        return kept(three) + calls;
    }

    OPAQUE bool is_open() const { return open; }
    OPAQUE std::string title(const char *prefix) const { return prefix + name; }
};
}

struct Counted { int value; ~Counted() { three = 3; } };
struct Copied { int value; Copied(int n) : value(n) {} Copied(const Copied &other) : value(other.value) {} };
struct Defaulted { int value; double share; Defaulted(int n) : value(n), share(n) {} Defaulted(const Defaulted &) = default; };
struct Wraps { Counted inner; };

OPAQUE Counted give_counted(int n) { return {n}; }
OPAQUE Copied give_copied(int n) { return {n}; }
OPAQUE Defaulted give_defaulted(int n) { return {n}; }
OPAQUE Wraps give_wraps(int n) { return {{n}}; }
OPAQUE std::optional<int> give_optional(int n) { return n; }
OPAQUE std::pair<int, float> give_pair(int n) { return {n, n / 2.0f}; }
OPAQUE std::tuple<int, int> give_tuple(int n) { return {n, -n}; }
OPAQUE std::string_view give_view(int n) { return {"abcdef", size_t(n)}; }
OPAQUE std::string give_string(int n) { return std::string(n, 'z'); }
OPAQUE std::unique_ptr<int> give_unique(int n) { return std::make_unique<int>(n); }
OPAQUE const volatile int &give_reference() { return three; }

int main() {
    shop::Stock stock;
    volatile shop::Order order = shop::Order::Urgent;
    for (long i = 0; i < 150; i++) {
        stock.waiting.push_front(i);
        stock.shelves[i] = std::to_string(i);
    }
    stock.keys.push('k');
    stock.look(*stock.item, stock.item.get());
    std::printf("%d %d %d %s\n", stock.restock({1, 2}), stock.total(three + 7), stock.is_open(), stock.title("").c_str());
    std::printf("%d %d %g %d\n", give_counted(three).value, give_copied(three).value, give_defaulted(three).share, give_wraps(three).inner.value);
    std::printf("%d %g %d\n", *give_optional(three), give_pair(three).second, std::get<1>(give_tuple(three)));
    std::printf("%zu %s %d %d\n", give_view(three).size(), give_string(three).c_str(), *give_unique(three), give_reference() + int(order));
}

#include <array>
#include <atomic>
#include <chrono>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <queue>
#include <set>
#include <span>
#include <stack>
#include <string>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <variant>
#include <vector>

using namespace std::chrono_literals;
using Text = std::string_view;

static int text_order(Text a, Text b) { return a.compare(b); }
static size_t text_length(Text a) { return a.size(); }
static bool contains(Text a, Text b) { return a.find(b) != Text::npos; }
static bool starts_with(Text a, Text b) { return a.starts_with(b); }
static bool ends_with(Text a, Text b) { return a.ends_with(b); }

enum class Mode : unsigned char { Off, On = 255 };

template <class A, class B> struct Two {
    A a;
    B b;
    bool operator==(const Two &) const = default;
};

template <class A> struct Base {
    A a;
    Base(A a) : a(a) {}
    virtual ~Base() {}
    bool operator==(const Base &other) const { return a == other.a; }
};

template <class A, class B> struct Derived : Base<A> {
    B b;
    Derived(A a, B b) : Base<A>(a), b(b) {}
    bool operator==(const Derived &) const = default;
};

// Its `==` leaves a member out.
template <class A, class B> struct Cached {
    A a;
    B b;
    bool operator==(const Cached &other) const { return a == other.a; }
};

template <class A> struct Atomic {
    std::atomic<A> value;
    Atomic(A a) : value(a) {}
    Atomic(const Atomic &other) : value(other.value.load()) {}
    Atomic &operator=(const Atomic &other) { value = other.value.load(); return *this; }
};

// It takes many keys for the same.
struct ByHash {
    template <class A> bool operator()(const A &a, const A &b) const { return std::hash<A>()(a) % 5 < std::hash<A>()(b) % 5; }
};

template <class A> A popped(A adaptor, size_t count) {
    while (count--) adaptor.pop();
    return adaptor;
}

// Its first element is no longer the first of its block.
template <class A> A shifted(A items) {
    for (size_t turn = 0; turn < 300 * items.size(); turn++) items.push_back(items.front()), items.pop_front();
    return items;
}

template <class A, class B> auto since(A a, B b) { return a - b; }

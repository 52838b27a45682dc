#include <cstdio>
#include <string>
#include <type_traits>

volatile int alive, steps;

int next() { return steps = steps + 1; }

struct Counted {
    int first = next(), second;
    Counted() : second{next() * 2} { alive = alive + 1; }
    ~Counted() { alive = alive - 1; }
    Counted &operator+=(int n) {
        second += n;
        return *this;
    }
};

struct Named {
    std::string name;
    Named() = default;
    explicit Named(int) { name = "one"; }
};

struct OnlyDestroyed {
    ~OnlyDestroyed() { next(); }
};

template <typename T> int size_of(T value) {
    if constexpr (std::is_integral_v<T>)
        steps = steps + value;
    else
        steps = steps + value.size();
    return steps;
}

int scoped(int n) {
    OnlyDestroyed trace;
    Counted counted;
    counted += n;
    return next();
}

void rounds(int n) {
    for (;;) {
        Counted counted;
        if (!(n-- > 0)) break;
    }
}

void sorted(int n) {
    try {
        try {
            if (n == 1) throw 1;
            if (n == 2) throw 'c';
            next();
        } catch (int) {
            alive = alive + 0;
        }
    } catch (char) {
        next();
    }
}

int main() {
    rounds(2);
    Named plain, named(1), copy = named;
    auto low = [](int n) { return n - 1; }; auto high = [](int n) { return n + 1; };
    for (int n = 0; n < 3; n++) {
        sorted(n);
        scoped(low(n));
    }
    std::printf("%d\n", size_of(high(1)) + size_of(std::string("abc")) + size_of('a'));
}

// Instances that differ only in their template arguments.
#include <vector>

template <class T, int N = 1> struct Box {
    T held[N];
    T get() { return held[0]; }
};

template <class T> void keep(T) {}

int main() {
    Box<int>{}.get();
    Box<unsigned long, 2>{}.get();
    Box<std::vector<char>>{}.get();
    Box<std::vector<char>>{}.get();
    keep("text");
    keep('c');
}

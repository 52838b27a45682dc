namespace shop {
struct Named { virtual ~Named() {} long id = 0; };
struct Store {
    static int opened;
    Store() { opened++; }
    virtual ~Store() { opened--; }
    virtual int put(int key) = 0;
};
int Store::opened;
struct Disk : Named, Store {
    Disk();
    ~Disk();
    int put(int key) override { return key; }
    int put(const char *key) { return *key; }
    bool operator<(const Disk &) const { return false; }
    int operator()(int n) { return n; }
    int operator*() { return 1; }
};
Disk::Disk() { id = 1; }
Disk::~Disk() { id = 2; }
struct Cache : Disk { int put(int key) override { return -key; } };
struct Shelf { virtual int put(int key) { return key + 1; } };
enum class Mode { Idle, Busy };

template <class T> T larger(T a, T b) { return a < b ? b : a; }
typedef unsigned long Size;
int resize(Size n) { return n; }
int resize(const Disk &) { return 0; }
namespace { int hidden() { return 3; } }
int risky(int n) { if (n > 5) throw n; return n; }
}

int main(int argc, char **) {
    using namespace shop;
    Store *store = new Cache;
    Disk disk;
    Shelf shelf;
    Mode mode = Mode::Idle;
    auto lambda = [&](int n) {
        return n + argc;
    };
    try { risky(argc); } catch (int) { return 1; }
    int sum = store->put(1) + disk.put("a") + shelf.put(2) + (disk < disk) + disk(1) + *disk + lambda(1);
    delete store;
    return sum + larger(1, 2) + larger(1.0, 2.0) + resize(1) + resize(disk) + hidden() + int(mode);
}

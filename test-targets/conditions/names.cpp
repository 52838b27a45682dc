// Each function has a name of its own that a static elsewhere shares.
#include <memory>

int cap = 100, limit = 100, quota = 100, depth = 100;

template <int cap> struct Ring {
    void put(int n) {}
};
struct Base {
    static int limit;
    enum Depth { depth = 5 };
    Depth own = depth;
};
int Base::limit = 5;
struct Derived : Base {
    static void take(int n) {}
};
namespace settings {
int quota = 5;
}
int spend(int n) {
    using settings::quota;
    return quota;
}

struct Device {
    bool open = false;
    virtual void write() {}
};
struct Uart : Device {
    bool open = true;
    void write() override {}
};

struct Token {
    bool valid;
    int value;
    bool operator==(const Token &other) const { return valid && other.valid && value == other.value; }
};
bool same(Token a, Token b) { return a == b; }

void sink(std::unique_ptr<int> only, std::shared_ptr<int> last, std::shared_ptr<int> kept) {
    only.reset();
    last.reset();
    *kept = 8;
}

std::shared_ptr<int> successor;

void replace(std::shared_ptr<int> first) {
    int *place = first.get();
    first.reset();
    successor = std::make_shared<int>(9);
    *successor += successor.get() != place;
}

struct Named {
    char *name;
};
void rename(Named *named) { named->name[0] = 'X'; }
struct Port {
    virtual void close() {}
};
struct Hidden : Device, private Port {};
struct Sensor : Device {};
struct Wrapped : private Sensor {
    Device *device() { return this; }
};

void poll(Device *device, bool is_sensor) {}
void wipe(char (&key)[4], Device *device) {}
void tick(unsigned now, unsigned fed) {}

int main() {
    Ring<5>().put(50);
    Derived derived;
    derived.take(50);
    spend(50);
    Uart uart;
    static_cast<Device &>(uart).write();
    same({false, 1}, {false, 1});
    replace(std::make_shared<int>(1));
    sink(std::make_unique<int>(4), std::shared_ptr<int>(new int(5)), std::make_shared<int>(6));
    char text[] = "abc";
    Named named{text};
    rename(&named);
    char key[4] = {0, 'k'};
    Hidden hidden;
    wipe(key, &hidden);
    Wrapped wrapped;
    poll(wrapped.device(), dynamic_cast<Sensor *>(wrapped.device()));
    tick(5, 4000000000u);
}

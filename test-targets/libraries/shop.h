// Shared by a program, the library that it is linked with, and a plugin.

struct Store {
    virtual int put(int amount) = 0;
    virtual ~Store() = default;
};

// Only the library implements it.
struct Till {
    virtual int ring(int amount) = 0;
    virtual ~Till() = default;
};

static inline int capped(int amount) {
    return amount > 10 ? 10 : amount;
}

// Only the library uses it.
inline int rounded(int amount) {
    return amount / 10 * 10;
}

Store *linked_store();
Till *linked_till();

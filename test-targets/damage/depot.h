struct Store {
    virtual int put(int count) = 0;
    int held = 0;
};
static inline long clamp(long weight) { return weight > 50 ? 50 : weight; }
void use_bin();

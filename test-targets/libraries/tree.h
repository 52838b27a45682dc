// An interface whose virtual tables, and so whose debug information, lie in a library.
struct Node {
    virtual ~Node();
    virtual int tick() = 0;
};
struct Action : Node {
    ~Action() override;
};
struct Logged {
    virtual void log() {}
    long lines = 0;
};
int run_builtin();

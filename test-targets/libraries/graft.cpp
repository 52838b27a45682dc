// A plugin. With OVERRIDES it breaks the contract of `Node::tick`; otherwise it only has a namesake.
#include "tree.h"

#ifdef OVERRIDES
struct Graft : Logged, virtual Action {
    int tick() override { return 0; }
};
#else
struct Graft : Logged {
    virtual int tick() { return 0; }
};
#endif

extern "C" __attribute__((visibility("default"))) int run() {
    Graft *volatile graft = new Graft;
    return graft->tick();
}

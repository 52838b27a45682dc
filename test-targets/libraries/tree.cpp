#include "tree.h"

Node::~Node() {}
Action::~Action() {}

#ifdef BUILTIN
struct Builtin : Action {
    int tick() override { return 1; }
};
int run_builtin() { return Builtin().tick(); }
#else
int run_builtin() { return 1; }
#endif

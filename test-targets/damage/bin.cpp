// The second unit of depot.cpp, which alone breaks two of its contracts.
#include "depot.h"

struct Bin : Store {
    int put(int count) override { return -count; }
};

void use_bin() {
    Bin bin;
    bin.put(clamp(900));
}

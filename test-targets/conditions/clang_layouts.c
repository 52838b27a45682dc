// Layouts that only clang has.

typedef float point __attribute__((ext_vector_type(3)));
point points[2] = {{1, 2, 3}, {4, 5, 6}};

struct colour {
    char red, green, blue;
};
_Atomic struct colour colours[2];
_Atomic int count = 3;

_BitInt(7) narrow = -2;

int main(void) {}

// gcc lists the registers in which these structs came as their places long after they have left.
struct Span { long length; };

[[gnu::noipa]] void keep(const void *address) {
    asm volatile("mov $77, %%ecx; mov $77, %%edx" : : "r"(address) : "rcx", "rdx", "memory");
}

[[gnu::noipa]] void mark(int number) { asm volatile("" : : "r"(number) : "memory"); }

[[gnu::noipa]] void compare(const int &a, const int &b, Span x, Span y, const int &c) {
    keep(&b);
    mark(1);
    Span first = x;
    keep(&first);
    Span second = y;
    keep(&second);
    keep(&c);
}

int main() {
    int number = 1;
    compare(number, number, Span{5}, Span{6}, number);
}

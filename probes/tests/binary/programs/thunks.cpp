struct First { virtual ~First() {} };
struct Second { virtual int copied(int n) = 0; virtual int jumped_to(int n) = 0; };
struct Both : First, Second {
    int copied(int n) override;
    int jumped_to(int n) override;
    int base = 1;
};
int Both::copied(int n) { return n; }
__attribute__((noinline)) int Both::jumped_to(int n) { return n * base; }

Second *volatile second = new Both;
int main() { return second->copied(0) + second->jumped_to(0); }

#include <stdarg.h>

__attribute__((optimize("O2"))) int fast(int n) { return n * 3; }

int plain(int n, ...) {
    _Alignas(64) char aligned[n];
    _Alignas(64) char fixed[8] = { 0 };
    va_list rest;
    va_start(rest, n);
    aligned[0] = va_arg(rest, int);
    va_end(rest);
    return fast(aligned[0] + fixed[0]);
}

int main(void) { return plain(1, 2); }

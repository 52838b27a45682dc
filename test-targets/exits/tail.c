/* Built with optimisation, these functions end in tail calls. */
#include <stdio.h>

volatile int visits;

int is_odd(unsigned n);

__attribute__((noinline)) int is_even(unsigned n) {
    visits++;
    return n == 0 ? 1 : is_odd(n - 1);
}

__attribute__((noinline)) int is_odd(unsigned n) {
    visits++;
    return n == 0 ? 0 : is_even(n - 1);
}

int main(void) {
    volatile unsigned four = 4, five = 5;
    int even = is_even(four);
    printf("%d %d\n", even, is_even(five));
}

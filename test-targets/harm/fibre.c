/* Hot functions on a stack with no room to spare, and then a heap that grows far. */
#include <stdio.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

struct { char below[1024]; _Alignas(16) char stack[128]; } fibre;
ucontext_t back, forth;
double sum;

double add(int n) { return sum += n; }
void bump(double *number) { ++*number; }

void body(void) {
    for (int n = 0; n < 100; n++)
        add(n), bump(&sum);
}

int main(void) {
    memset(fibre.below, 7, sizeof fibre.below);
    getcontext(&forth);
    forth.uc_stack = (stack_t){.ss_sp = fibre.stack, .ss_size = sizeof fibre.stack};
    forth.uc_link = &back;
    makecontext(&forth, body, 0);
    swapcontext(&back, &forth);
    int damaged = 0, grown = 0;
    for (size_t at = 0; at < sizeof fibre.below; at++)
        damaged += fibre.below[at] != 7;
    while (grown < 3000 && sbrk(1 << 20) != (void *)-1)
        grown++;
    printf("%d bytes damaged, and the heap grew by %d MiB\n", damaged, grown);
}

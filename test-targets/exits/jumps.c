/* Leaves its functions by every way that C has. */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

static jmp_buf top;
static sigjmp_buf after_fault;
int depth, cleaned, found;
int *volatile nowhere;

int search(const int *items, int count, int wanted) {
    int index = -1;
    for (int i = 0; i < count; i++) {
        if (items[i] < 0)
            goto done;
        if (items[i] == wanted) {
            found++;
            return i;
        }
    }
    index = count;
done:
    cleaned++;
    return index;
}

void descend(int levels) {
    depth++;
    if (levels == 0)
        longjmp(top, 1);
    descend(levels - 1);
    depth--;
}

void jump_within(void) {
    jmp_buf here;
    if (!setjmp(here))
        longjmp(here, 1);
    cleaned++;
}

void on_fault(int number) { siglongjmp(after_fault, number); }

void touch(int value) { *nowhere = value; }

void spin(int turns) {
    do {
        cleaned++;
    } while (--turns > 0);
    found++;
}

int main(void) {
    int items[] = {4, 7, -1, 9};
    printf("%d %d %d\n", search(items, 4, 7), search(items, 4, 9), search(items, 2, 9));
    for (volatile int round = 0; round < 2; round++)
        if (!setjmp(top))
            descend(3);
    jump_within();

    sigaltstack(&(stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16}, NULL);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_fault, .sa_flags = SA_ONSTACK}, NULL);
    if (!sigsetjmp(after_fault, 1))
        touch(5);

    spin(4);
    printf("%d %d %d\n", depth, cleaned, found);
}

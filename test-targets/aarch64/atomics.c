/* Atomic updates by `ldxr` and `stxr`, which any stop between the two makes start again. */
#include <pthread.h>
#include <stdio.h>

#define TURNS 20

int tickets, owner;
struct { long low, high, beyond[2]; } pair;

/* One statement whose first instruction is the exclusive load. */
void take_by_hand(void) {
    register int *place asm("x19") = &tickets;
    asm volatile("1: ldxr w9, [%0]" : : "r"(place) : "x9");
    asm volatile("add w9, w9, 1; stxr w10, w9, [x19]; cbnz w10, 1b" : : : "x9", "x10", "memory");
}

int claim(int expected, int wanted) {
    return __atomic_compare_exchange_n(&owner, &expected, wanted, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
}

void set_both(long low, long high) {
    void *place = &pair;
    asm volatile("stp %1, %2, [%0], 16" : "+r"(place) : "r"(low), "r"(high) : "memory");
}

void *work(void *unused) {
    for (int turn = 0; turn < TURNS; turn++)
        __atomic_fetch_add(&tickets, 1, __ATOMIC_SEQ_CST);
    return unused;
}

int main(void) {
    pthread_t other;
    pthread_create(&other, NULL, work, NULL);
    work(NULL);
    pthread_join(other, NULL);
    take_by_hand();
    int won = claim(0, 1), lost = claim(0, 2), again = claim(1, 3);
    set_both(1, 5);
    set_both(2, 5);
    /* QEMU 7 takes this for a write to what lies below it. */
    asm volatile("stur xzr, [%0, 1]" : : "r"(pair.beyond) : "memory");
    printf("%d tickets, %d %d %d, owner %d\n", tickets, won, lost, again, owner);
}

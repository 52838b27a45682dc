/* Hot functions that meet all that a pad must bear. What it prints does not depend on timing. */
#define _GNU_SOURCE
#include <fenv.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __clang__
#define KEPT __attribute__((noinline))
#else
#define KEPT __attribute__((noipa))
#endif
#define CALLS 1000

struct account { int balance, fee; };
volatile int sink;

KEPT int deposit(struct account *a, int amount) {
    a->balance += amount - a->fee;
    return a->balance;
}

KEPT int sign(long n) {
    if (n < 0) return -1;
    if (n > 0) return 1;
    return 0;
}

KEPT void note(int n) { sink = n; }

KEPT void ends_in_a_call(int n) {
    if (n % 3 == 0) return;
    note(n);
}

KEPT int depth(int n) {
    if (n == 0) return sink = 0;
    int below = depth(n - 1);
    sink = below;
    return below + 1;
}

KEPT double scale(double x, float by) { return x * by; }

KEPT int look(int *p) { return sink = p != NULL; }

KEPT int touch(int *p) { return *p; }

KEPT int obey(const char *command) { return sink = command != NULL; }

jmp_buf back;
KEPT int leap(int n) {
    if (n % 100 == 99) longjmp(back, 1);
    return sink = n;
}

KEPT int split(int n) {
    int child = n == CALLS - 1 ? fork() : 1;
    sink = n;
    return child;
}

KEPT int in_child(int n) { return sink = n; }

int *guarded;
void unprotect(int signal) { mprotect(guarded, 4096, PROT_READ); }

void *worker(void *unused) {
    sigset_t signals;
    sigfillset(&signals);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    struct account account = {0, 0};
    for (int n = 0; n < CALLS; n++) {
        account.fee = n == 700;
        deposit(&account, n != 500);
        look(n % 250 == 249 ? (int *)8 : &account.fee);
    }
    pthread_sigmask(SIG_BLOCK, NULL, &signals);
    printf("balance %d, blocked %d\n", account.balance, sigismember(&signals, SIGSEGV));
    return unused;
}

int main(void) {
    setvbuf(stdout, NULL, _IONBF, 0);
    signal(SIGSEGV, unprotect);
    pthread_t threads[4];
    for (int n = 0; n < 4; n++) pthread_create(&threads[n], NULL, worker, NULL);
    for (int n = 0; n < 4; n++) pthread_join(threads[n], NULL);

    guarded = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    static long sum;
    static double scaled;
    static int n;
    for (n = 0; n < CALLS; n++) {
        if (n % 300 == 299) mprotect(guarded, 4096, PROT_NONE);
        sum += touch(guarded) + sign(n - 400) + depth(n == 900 ? 200 : 3);
        ends_in_a_call(n);
        obey(n == 700 ? "sets" : n == 800 ? (char *)8 : n % 2 ? "get" : "set");
        fesetround(FE_DOWNWARD);
        feclearexcept(FE_ALL_EXCEPT);
        scaled += scale(n, 0.5f);
        sum += fetestexcept(FE_ALL_EXCEPT) + fegetround();
        if (!setjmp(back)) leap(n);
        in_child(n);
        if (split(n) == 0) {
            for (n = 0; n < CALLS; n++) in_child(n);
            raise(SIGKILL);
        }
    }
    wait(NULL);
    printf("sum %ld, scaled %g\n", sum, scaled);
}

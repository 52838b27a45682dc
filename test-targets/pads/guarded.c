/* A program that needs its SIGSEGV handler, while a hot condition follows a bad pointer. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>

static volatile char *page;
static volatile int faults, stop;
static int good;

void look(int *pointer) { (void)pointer; }

static void on_fault(int signal) {
    (void)signal;
    look((int *)8);
    faults++;
    mprotect((void *)page, 4096, PROT_WRITE);
}

static void *with_all_blocked(void *unused) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    for (int n = 0; n < 200; n++) look((int *)8);
    stop = 1;
    return unused;
}

static void fault(void) {
    mprotect((void *)page, 4096, PROT_NONE);
    *page = 1;
}

int main(void) {
    page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, on_fault);
    for (int n = 0; n < 200; n++) look(&good);
    for (int n = 0; n < 3; n++) fault();
    printf("%d faults\n", faults);

    pthread_t thread;
    pthread_create(&thread, NULL, with_all_blocked, NULL);
    while (!stop) fault();
    pthread_join(thread, NULL);
    puts("alive");
}

/* A boiler that is regulated without a pause. It answers each byte of its input, and overheats at a `!`. */
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

volatile struct { int temperature; } boiler = {20};
volatile struct { _Bool on; } heater = {1};
/* These are never open together, and each is open most of the time that the other is not. */
volatile int inlet, gap[32], outlet;
volatile unsigned word;
volatile int deaf_writes;

static void *regulate(void *unused) {
    for (;;) {
        inlet = 1, word = 0, inlet = 0;
        outlet = 1, word = ~0u, outlet = 0;
    }
    return unused;
}

__attribute__((noinline)) void answer(char byte) { (void)!write(1, &byte, 1); }

int main(void) {
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    pthread_t thread;
    pthread_create(&thread, NULL, regulate, NULL);
    sigset_t all;
    sigfillset(&all);
    for (char byte; read(0, &byte, 1) == 1; answer(byte)) {
        if (byte == '!') boiler.temperature = 95;
        if (byte == 'b') pthread_sigmask(SIG_BLOCK, &all, NULL), deaf_writes++;
        if (byte == 'u') pthread_sigmask(SIG_UNBLOCK, &all, NULL);
    }
}

/* The first instruction of `load` faults twice: one handler jumps out, and one mends and returns. */
#include <setjmp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>

static sigjmp_buf escape;
static int *page;

__attribute__((noipa)) int load(int *from) { return *from; }

static void jump_out(int signal) { siglongjmp(escape, signal); }
static void mend(int signal) { mprotect(page, 4096, signal ? PROT_READ : PROT_NONE); }

int main(void) {
    page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (volatile int round = 0; round < 3; round++) {
        signal(SIGSEGV, round == 0 ? jump_out : mend);
        if (!sigsetjmp(escape, 1)) load(page);
    }
}

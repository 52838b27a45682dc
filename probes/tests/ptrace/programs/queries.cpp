#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <unistd.h>

extern "C" {
long probed(long value) { return value + 1; }
long add(long a, long b) { return errno = EDOM, probed(a) + b; }
double halve(double value) { return value / 2; }
void crash() { *(volatile int *)8 = 0; }
void throws() { throw 1; }
void aborts() { abort(); }
void exits() { _exit(3); }
void forks() { fork(); }
void spins() { for (;;) probed(0); }
void spins_if(long so) { if (so) spins(); }
void sleeps() { for (;;) pause(); }
void overflows() { overflows(); }

/* Whether a vector register, the carry flag and the red zone are the same after `stop_here`. */
bool is_kept();
__asm__(".globl stop_here; is_kept: movq $-5, %rdi; movq %rdi, %xmm0; mov %rdi, -128(%rsp);"
        "xor %eax, %eax; stc; stop_here: jnc 1f; movq %xmm0, %rsi; cmp %rsi, %rdi; jne 1f;"
        "cmpq $-5, -128(%rsp); sete %al; 1: ret");
}

int main() {
    errno = EPIPE;
    return !(is_kept() && errno == EPIPE && std::uncaught_exceptions() == 0);
}

/* `tour` runs each of its instructions once, apart from the `ud2`s, which it must never reach. */
#include "common.h"
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>

long tour(void);
long counter;
char text[300];
volatile int traps;

#define TAKEN(condition) "j" condition " 1f; ud2; 1:"
#define NOT_TAKEN(condition) "j" condition " 9f;"

__asm__(".intel_syntax noprefix; .text; .globl tour; .type tour, @function; tour:"
        "push rbx; add qword ptr [rip + counter], 3; imul rax, [rip + counter], 1000;"
        "lea rbx, [rip + 7f]; call 6f; 7: cmp rax, rbx;" NOT_TAKEN("ne")
        "lea rbx, [rip + 5f]; call rbx;"
        "lea rbx, [rip + 4f]; push rbx; call [rsp]; pop rbx;"
        "lea rbx, [rip + 1f]; jmp rbx; ud2; 1:" TAKEN("mp")
        "mov eax, 1; cmp eax, 2;" TAKEN("l") TAKEN("le") TAKEN("b") TAKEN("be") TAKEN("s") TAKEN("p")
        TAKEN("ne") TAKEN("no") NOT_TAKEN("g") NOT_TAKEN("ge") NOT_TAKEN("a") NOT_TAKEN("ae")
        NOT_TAKEN("e") NOT_TAKEN("o") NOT_TAKEN("ns") NOT_TAKEN("np")
        "mov eax, 0x80000000; cmp eax, 1;" TAKEN("o") TAKEN("l") TAKEN("a") TAKEN("ns") NOT_TAKEN("g")
        "mov ecx, 2; loop 1f; ud2; 1: xor ecx, ecx;" TAKEN("rcxz")
        "pushfq; pop rax; test eax, 0x100;" NOT_TAKEN("nz")
        "lea rdi, [rip + text]; mov ecx, 299; mov al, 'x'; rep stosb;"
        "int3; mov eax, 39; syscall; pop rbx; ret;"
        "6: mov rax, [rsp]; ret; 5: ret; 4: ret; 9: ud2;"
        ".size tour, . - tour; .att_syntax");

void on_trap(void) { traps++; }
void on_tick(void) {}

static void plain(void) {}

static void interrupted(void) {
    handle(SIGALRM, on_tick, SA_RESTART);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 700}, {0, 700}}, NULL);
}

/* Any `mmap` or `munmap` is fatal. */
static void sandboxed(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_mmap, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_munmap, 1, 0),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS),
    };
    interrupted();
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){5, rules}) == 0);
}

pthread_barrier_t ready;

void *bystander(void *unused) {
    pthread_barrier_wait(&ready);
    pthread_barrier_wait(&ready);
    repeat(300);
    pthread_barrier_wait(&ready);
    for (;;) pause();
}

int main(int argc, char **argv) {
    handle(SIGTRAP, on_trap, 0);
    pthread_barrier_init(&ready, NULL, 2);
    start(bystander);
    pthread_barrier_wait(&ready);
    SCENE(plain);
    SCENE(interrupted);
    SCENE(sandboxed);
    read(0, text, 1);
    pthread_barrier_wait(&ready);
    for (int turn = 1; turn <= 50; turn++) {
        memset(text, 0, sizeof text);
        CHECK(tour() == getpid());
        CHECK(counter == 3 * turn && traps == turn && strlen(text) == 299);
    }
    pthread_barrier_wait(&ready);
    return tell_calls();
}

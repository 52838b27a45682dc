#include "common.h"
#include <poll.h>
#include <sys/epoll.h>

/* `load` and `wait_for_byte` are probed at their first instruction. */
int load(int *place);
long read_byte(int descriptor, char *byte, long count);
extern char wait_for_byte[], illegal[];
__asm__(".globl load, wait_for_byte, illegal; load: mov (%rdi), %eax; ret;"
        "read_byte: xor %eax, %eax; wait_for_byte: syscall; ret; illegal: ud2; ret");

#define PC(context) ((ucontext_t *)(context))->uc_mcontext.gregs[REG_RIP]

volatile int seen, done;
int *page, ends[2];
sigjmp_buf way_out;

void count(void) { probe(), seen++; }

static void timer(void) {
    handle(SIGALRM, count, SA_RESTART);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    while (seen < 100) probe();
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

void unprotect(int number, siginfo_t *info, void *context) {
    CHECK(PC(context) == (long)load && info->si_addr == page);
    if (seen++ % 2) siglongjmp(way_out, 1);
    mprotect(page, 4096, PROT_READ);
}

/* The handler by turns repairs the fault and leaves by `longjmp`. */
static void faults(void) {
    page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    handle(SIGSEGV, unprotect, 0);
    while (calls < 20) {
        mprotect(page, 4096, PROT_NONE);
        calls++;
        if (!sigsetjmp(way_out, 1)) load(page);
    }
}

void skip(int number, siginfo_t *info, void *context) {
    CHECK(PC(context) == (long)illegal && info->si_addr == illegal);
    PC(context) += 2;
}

static void skipped(void) {
    handle(SIGILL, skip, 0);
    for (; calls < 10; calls++) ((void (*)(void))illegal)();
}

void feed(int number, siginfo_t *info, void *context) {
    if (PC(context) == (long)wait_for_byte && ++seen % 4 == 0) write(ends[1], "x", 1);
}

static void restarted(void) {
    char byte;
    pipe(ends);
    handle(SIGALRM, feed, SA_RESTART);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 3000}, {0, 3000}}, NULL);
    for (; calls < 10; calls++) CHECK(read_byte(ends[0], &byte, 1) == 1);
}

void in_order(int number, siginfo_t *info, void *context) {
    CHECK(info->si_code == SI_QUEUE && info->si_value.sival_int == seen++);
}

static void queued(void) {
    handle(SIGRTMIN, in_order, SA_RESTART);
    pid_t parent = getpid(), child = fork();
    if (child == 0) {
        for (int n = 0; n < 300; usleep(100), n++) sigqueue(parent, SIGRTMIN, (union sigval){n});
        _exit(0);
    }
    while (seen < 300) probe();
    reap(child);
}

void *block_everything(void *unused) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    do {
        probe();
        CHECK(blocks(SIGTRAP));
    } while (!done);
    return NULL;
}

void on_trap(void) {
    count();
    CHECK(blocks(SIGTRAP));
}

static void own_traps(void) {
    handle(SIGTRAP, on_trap, 0);
    pthread_t blocker = start(block_everything);
    for (int turn = 1; turn <= 30; turn++) {
        raise(SIGTRAP);
        __asm__ volatile("int3");
        probe();
        CHECK(seen == 2 * turn && !blocks(SIGTRAP));
    }
    done = 1;
    pthread_join(blocker, NULL);
    struct sigaction action;
    sigaction(SIGTRAP, NULL, &action);
    CHECK(action.sa_handler == (void *)on_trap);
}

static void blocked_trap(void) {
    sigset_t trap;
    sigemptyset(&trap);
    sigaddset(&trap, SIGTRAP);
    handle(SIGTRAP, count, 0);
    sigprocmask(SIG_BLOCK, &trap, NULL);
    repeat(3);
    raise(SIGTRAP);
    repeat(3);
    CHECK(blocks(SIGTRAP) && seen == 0);
    sigprocmask(SIG_UNBLOCK, &trap, NULL);
    repeat(3);
    CHECK(!blocks(SIGTRAP) && seen == 1);
}

static void ignored_trap(void) {
    signal(SIGTRAP, SIG_IGN);
    repeat(3);
    raise(SIGTRAP);
    repeat(3);
    CHECK(system("kill -TRAP $$") == 0);
    CHECK(signal(SIGTRAP, SIG_DFL) == SIG_IGN);
}

/* The time-out has to come although signals keep coming sooner. */
static void ignored_signal(void) {
    struct epoll_event event;
    signal(SIGALRM, SIG_IGN);
    pid_t parent = getpid(), child = fork();
    while (child == 0) usleep(5000), kill(parent, SIGWINCH), kill(parent, SIGALRM);
    probe();
    int result = epoll_wait(epoll_create1(0), &event, 1, 100);
    kill(child, SIGKILL);
    CHECK(result == 0);
}

/* Stops end this call early even without a tracer. */
static void stopped_in_a_wait(void) {
    struct epoll_event event;
    pid_t parent = getpid();
    pipe(ends);
    if (fork() == 0) {
        close(ends[1]);
        while (poll(&(struct pollfd){ends[0]}, 1, 5) == 0)
            kill(parent, SIGSTOP), usleep(5000), kill(parent, SIGCONT);
        _exit(0);
    }
    probe();
    int result = epoll_wait(epoll_create1(0), &event, 1, -1), error = errno;
    close(ends[1]);
    wait(NULL);
    CHECK(result == -1 && error == EINTR);
}

static void job_control(void) {
    int status;
    pipe(ends);
    pid_t child = fork();
    if (child == 0) {
        repeat(5);
        raise(SIGSTOP);
        repeat(5);
        write(ends[1], "x", 1);
        _exit(0);
    }
    CHECK(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
    struct epoll_event event = {EPOLLIN};
    int watcher = epoll_create1(0);
    epoll_ctl(watcher, EPOLL_CTL_ADD, ends[0], &event);
    CHECK(epoll_wait(watcher, &event, 1, 50) == 0);
    kill(child, SIGCONT);
    reap(child);
    calls += 10;
}

static void crash(void) { load(NULL); }

int main(int argc, char **argv) {
    SCENE(timer);
    SCENE(faults);
    SCENE(skipped);
    SCENE(restarted);
    SCENE(queued);
    SCENE(own_traps);
    SCENE(blocked_trap);
    SCENE(ignored_trap);
    SCENE(ignored_signal);
    SCENE(job_control);
    SCENE(stopped_in_a_wait);
    SCENE(crash);
    return tell_calls();
}

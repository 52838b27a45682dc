/* Calls for every kind of verification, with faults that come long after the pads have gone in. */
#include <setjmp.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __clang__
#define KEPT __attribute__((noinline))
#else
#define KEPT __attribute__((noipa))
#endif

struct file { int id, size; char name[8]; };
struct file files[4] = {{0, 0, "a.log"}, {1, 0, "b.log"}, {2, 0, "c.log"}, {3, 0, "d.txt"}};
__thread volatile int budget = 7;
volatile int sink;
jmp_buf escape;

KEPT void file_open(struct file *f) { f->size = 0; }
KEPT int file_write(struct file *f, int bytes) { return f->size += bytes; }
KEPT void file_close(struct file *f) { sink = f->id; }
KEPT void push(int count) { sink = count; }
KEPT void pop(int count) { sink = -count; }
KEPT void greet(const char *name) { sink = name ? name[0] : 0; }
KEPT void spend(int amount) { sink = amount; }
KEPT void submit(int job, int size) { sink = job + size; }
KEPT void finish(int job, int size) { sink = job - size; }
KEPT void tick(int n) { sink = n; }

KEPT int descend(int depth, int jumps) {
    if (depth == 0 && jumps) longjmp(escape, 1);
    int below = depth ? descend(depth - 1, jumps) : 0;
    sink = below;
    return below + 1;
}

KEPT void use(struct file *f, int round) {
    file_open(f);
    file_write(f, 8);
    if (round != 299) file_close(f);
    if (round == 150) file_write(f, 1);
    sink = round;
}

KEPT void all(int round) {
    use(&files[round % 4], round);
    push(round == 200 ? 9 : 2);
    pop(2);
    greet(round == 250 ? "mallory" : round == 260 ? NULL : "dear friend");
    spend(round == 270 ? 8 : 1);
    submit(round, round * 2);
    finish(round, round == 280 ? round * 2 : -1);
    tick(round);
    if (!setjmp(escape)) descend(round == 100 ? 80 : 2, round % 50 == 49);
}

int main(void) {
    for (int round = 0; round < 300; round++) {
        all(round);
        if (round != 120) continue;
        /* The child inherits an open file, however soon its parent closes that. */
        file_open(&files[0]);
        if (fork() == 0) {
            for (int n = 0; n < 20; n++) file_write(&files[0], 1);
            _exit(0);
        }
        file_close(&files[0]);
        wait(NULL);
    }
    puts("done");
}

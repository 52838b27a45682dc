/* A comment gives the count that LCOV must have for its line, and then those of the line's arms. */
#include <setjmp.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static jmp_buf out;
int total;

void note(int n) {
    total += n; // 1
}

int clamp(int n) {
    if (n > 80)    // 1 1 1
        return 80; // 1
    if (n < 0)     // 1 0 1
        return 0;  // 0
    note(n);       // 1
    return n;      // 1
}

void sometimes(int n) {
    if (n)       // 1 1 1
        total++; // 1
    total++;     // 1
}

void always(int n) {
    if (n)       // 1 0 1
        total++; // 1
    total++;     // 1
}

void always_and_often(int n) {
    if (n)       // 1 1
        total++; // 1
    total++;     // 1
}

void escape(void) {
    longjmp(out, 1); // 1
}

void interrupted(void) {
    escape(); // 1
    total++;  // 0
}

void in_child(void) {
    total++; // 1
}

int unused(int n) {
    if (n)        // 0 - -
        return 1; // 0
    return 2;     // 0 <b>"text"</b> & </template><script>document.title = 1</script>
}

int main(void) {
    for (int i = 0; i < 1000; i++) {
        clamp(i / 10);
        always_and_often(1);
    }
    sometimes(1);
    sometimes(0);
    always(1);
    if (!setjmp(out))
        interrupted();
    if (fork() == 0) {
        in_child();
        _exit(0);
    }
    wait(NULL);
    printf("%d\n", total);
}

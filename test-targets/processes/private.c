// Forks after it has ceased to be dumpable, as programs that hold secrets do.

#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

int twice(int number) { return 2 * number; }

int main(void) {
    prctl(PR_SET_DUMPABLE, 0);
    pid_t child = fork();
    for (int number = 0; number < 50; number++)
        twice(number);
    if (child == 0)
        return prctl(PR_GET_DUMPABLE);
    int status;
    wait(&status);
    printf("the child's status is %d\n", status);
}

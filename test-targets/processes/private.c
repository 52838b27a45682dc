/* Answers its first byte. Then it ceases to be dumpable, and has a child answer each further one. */
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

int await_byte(char *byte) { return read(0, byte, 1) == 1; }

int answer(char byte) { return write(1, &byte, 1) != 1; }

int main(void) {
    char byte;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    int status = !await_byte(&byte) || answer(byte);
    while (status == 0 && await_byte(&byte)) {
        prctl(PR_SET_DUMPABLE, 0);
        if (fork() == 0)
            return answer(byte);
        wait(&status);
    }
    return 1;
}
